"""A statement that writes `t` has the same effect whether it reads `t` or the index.

Each statement visits the rows that it writes in a fixed order and only aggregates the rows that it
reads, so its result does not depend on the query plan. It runs enough lookups for the index to
build its in-memory join index, which the statement's own writes then make stale.
"""

import pytest
from differential_run import SEEDS, create_run
from index_harness import EQUALS, assert_statements_match, roll_back_changes, run_command
from support import build_series_sql, needs_sqlite
from table_layouts import SMALL_LAYOUTS

WRITTEN_ROW_COUNT = 130


class WriteGenerator:
    """Generates statements that write keys computed from `tag`, and look up those of other tags."""

    def __init__(self, run):
        self.layout, self.choose = run.layout, run.random.choice
        self.modulus = self.choose([7, 100, 10**6])
        self.key_prefix = self.choose(["'g' || ", "'G' || ", "50000 + "])
        self.operator = self.choose([EQUALS, EQUALS, EQUALS, "IS", "IN", "bloom_match"])
        if self.layout.is_catalog:
            self.column = "class_id"
        elif self.operator == "bloom_match":
            self.column = self.choose(self.layout.words_columns)
        else:
            self.column = self.choose(self.layout.value_columns)
        # The tags of `t` are 1 to row_count. The last range also inserts new tags.
        row_count = self.layout.row_count
        first_tag = self.choose([1, run.random.randrange(1, row_count), row_count - 90])
        self.tags = build_series_sql(first_tag, WRITTEN_ROW_COUNT)
        self.tag_range = f"BETWEEN {first_tag} AND {first_tag + WRITTEN_ROW_COUNT - 1}"

    def build_key(self, tag):
        return f"({self.key_prefix}(({tag}) % {self.modulus}))"

    def generate_lookup_term(self, tag):
        key = self.build_key(f"{tag} - {self.choose([1, 1, 1, 0, 5, -1])}")
        if self.layout.is_catalog:
            return f"«bloom_contains(x.bits, {key})»"
        if self.operator == "bloom_match":
            return f"«bloom_match(x.{self.column}, {key})»"
        if self.operator == "IN":
            return f"«x.{self.column} IN ({key}, {self.build_key(tag)})»"
        return f"«x.{self.column} {self.operator} {key}»"

    def generate_lookup(self, tag):
        aggregate = self.choose(["count(*)", "sum(x.tag)", "sum(x.total % 1000) + count(*)"])
        return f"(SELECT {aggregate} FROM {{t}} x WHERE {self.generate_lookup_term(tag)})"

    def build_update(self, assignments=""):
        key = self.build_key("t.tag")
        return f"UPDATE t SET {self.column} = {key}{assignments} WHERE t.tag {self.tag_range}"

    def build_insert(self, total="0", verb="INSERT", tag="n.i + 10000"):
        return (
            f"{verb} INTO t(tag, {self.column}, total)"
            f" SELECT {tag}, {self.build_key(tag)}, {total} FROM {self.tags} n WHERE true"
        )

    def generate_update(self):
        return [self.build_update(f", total = {self.generate_lookup('t.tag')}")]

    def generate_rowid_update(self):
        rowid = self.choose(["-t.rowid", "t.rowid + 100000"])
        return [self.build_update(f", rowid = {rowid}, total = {self.generate_lookup('t.tag')}")]

    def generate_upsert(self):
        return [
            f"{self.build_insert(tag='n.i')} ON CONFLICT(tag) DO UPDATE"
            f" SET {self.column} = excluded.{self.column}, total = {self.generate_lookup('t.tag')}"
        ]

    def generate_update_from(self):
        return [
            f"UPDATE t SET {self.column} = {self.build_key('t.tag + 1')},"
            f" total = match_count + coalesce({self.generate_lookup('t.tag')}, 0)"
            f" FROM (SELECT n.i AS source_tag, count(x.tag) AS match_count FROM {self.tags} n"
            f" LEFT JOIN {{t}} x ON {self.generate_lookup_term('n.i')} GROUP BY 1)"
            " WHERE t.tag = source_tag"
        ]

    def generate_insert_select(self):
        verb, tag = self.choose([("INSERT", "n.i + 10000"), ("REPLACE", "n.i")])
        return [self.build_insert(self.generate_lookup(tag), verb, tag)]

    def generate_delete(self):
        subquery = f"SELECT 1 FROM {{t}} x WHERE {self.generate_lookup_term('t.tag')}"
        operator = self.choose(["EXISTS", "NOT EXISTS"])
        return [f"DELETE FROM t WHERE t.tag {self.tag_range} AND {operator} ({subquery})"]

    def generate_write(self):
        """Returns a trigger event, and a statement of that kind that does not read the index."""
        delete = f"DELETE FROM t WHERE t.tag {self.tag_range}"
        return self.choose(
            [("UPDATE", self.build_update()), ("INSERT", self.build_insert()), ("DELETE", delete)]
        )

    def generate_returning(self):
        _, statement = self.generate_write()
        return [f"{statement} RETURNING tag, {self.generate_lookup('t.tag')}"]

    def generate_reading_trigger(self):
        event, statement = self.generate_write()
        tag = "old.tag" if event == "DELETE" else "new.tag"
        return [
            f"CREATE TRIGGER log_lookup {self.choose(['BEFORE', 'AFTER'])} {event} ON t"
            f" BEGIN INSERT INTO results VALUES ({tag}, {self.generate_lookup(tag)}); END",
            statement,
        ]

    def generate_writing_trigger(self):
        """The outer statement reads the index, and a trigger writes `t` between its lookups."""
        body = self.choose(
            [
                f"UPDATE t SET {self.column} = {self.build_key('new.tag')} WHERE tag = new.tag",
                f"REPLACE INTO t(tag, {self.column}) VALUES (new.tag, {self.build_key('new.tag')})",
                "DELETE FROM t WHERE tag = new.tag",
            ]
        )
        return [
            f"INSERT INTO results SELECT i, 0 FROM {self.tags}",
            f"CREATE TRIGGER write_table AFTER UPDATE ON results BEGIN {body}; END",
            f"UPDATE results SET total = {self.generate_lookup('results.tag')}",
        ]


FORMS = ["update", "rowid_update", "upsert", "insert_select", "delete"]
FORMS += ["reading_trigger", "writing_trigger"]
FORMS += [pytest.param("update_from", marks=needs_sqlite(3, 33))]
FORMS += [pytest.param("returning", marks=needs_sqlite(3, 35))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", SMALL_LAYOUTS)
def test_random_writes_that_read_the_index(db, name, form, seed):
    run = create_run(db, SMALL_LAYOUTS[name], f"writes {name} {form} {seed}")
    db.execute("CREATE TABLE results(tag, total)")
    for _ in range(4):
        generator = WriteGenerator(run)
        with roll_back_changes(db):
            if form == "delete" or run.random.random() < 0.5:
                # Some of the keys exist before the statement runs.
                db.execute(f"{generator.build_update()} AND tag % 3")
                run.refresh_index_randomly(db)
            templates = getattr(generator, f"generate_{form}")() + [
                f"SELECT rowid, tag, total, {generator.column} FROM t",
                "SELECT * FROM results",
                f"SELECT i, {generator.generate_lookup('n.i')} FROM {generator.tags} n LIMIT 10",
            ]
            assert_statements_match(db, templates)
    run_command(db, "check")

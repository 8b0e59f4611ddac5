"""After a schema change, a query on an index returns its table's rows or fails.

If the query has become invalid on the table, it may still succeed on the index with the rows that
it returned before the change, since SQLite need not read a table to answer a query.
"""

import re
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from differential_run import SEEDS, create_run, open_connection
from index_harness import assert_rows_equal, fetch_rows, format_statements
from query_generator import QueryGenerator
from support import needs_sqlite
from table_layouts import SMALL_LAYOUTS

# refresh=auto is omitted, since its triggers make some of the schema changes fail.
SCHEMA_LAYOUTS = {
    "key": replace(SMALL_LAYOUTS["manual"], row_count=700),
    "no_key": replace(SMALL_LAYOUTS["auto"], row_count=700, refresh="manual", unindexed=("r",)),
    "catalog": replace(SMALL_LAYOUTS["catalog"], row_count=100),
}
EXPECTED_ERROR = re.compile(r"bloom_(index|catalog) ix: |no such column: x\.")


class SchemaChanger:
    """Each public method applies one kind of schema change through `db`."""

    def __init__(self, run, db):
        self.layout, self.db, self.choose = run.layout, db, run.random.choice
        self.indexed_column = "bits" if self.layout.is_catalog else self.choose(["s", "nc", "i"])
        self.unindexed_column = "v" if self.layout.is_catalog else "r"

    def _drop_objects(self, *types):
        for object_type, name in self.db.execute(
            "SELECT type, name FROM sqlite_master WHERE name GLOB 'ix_*'"
        ).fetchall():
            if object_type in types:
                self.db.execute(f"DROP {object_type} {name}")

    def _rename_column(self, old_name, new_name):
        self.db.execute(f"ALTER TABLE t RENAME {old_name} TO {new_name}")

    def _copy_table(self, layout):
        """Replaces `t` with a table of `layout`, as migration tools do."""
        columns = ", ".join(["class_id", "tag", *layout.columns])
        self.db.execute(layout.build_table_sql().replace("TABLE t(", "TABLE copy("))
        self.db.execute(f"INSERT INTO copy({columns}) SELECT {columns} FROM t ORDER BY tag DESC")
        self.db.execute("DROP TABLE t")
        self.db.execute("ALTER TABLE copy RENAME TO t")

    def rename_indexed_column(self):
        self._rename_column(self.indexed_column, "renamed")

    def rename_unindexed_column(self):
        self._rename_column(self.unindexed_column, "renamed")

    def rename_column_and_revert(self):
        self._rename_column(self.indexed_column, "renamed")
        self._rename_column("renamed", self.indexed_column)

    def swap_column_names(self):
        self._rename_column("s", "renamed")
        self._rename_column("v", "s")
        self._rename_column("renamed", "v")

    def replace_column(self):
        self._rename_column("s", "renamed")
        self.db.execute("ALTER TABLE t ADD s TEXT COLLATE NOCASE")
        self.db.execute("UPDATE t SET s = v")

    def add_column(self):
        self.db.execute("ALTER TABLE t ADD added DEFAULT 7")

    def drop_unindexed_column(self):
        self.db.execute(f"ALTER TABLE t DROP {self.choose(['total', self.unindexed_column])}")

    def drop_indexed_column(self):
        self._drop_objects("trigger", "index")
        self.db.execute(f"ALTER TABLE t DROP {self.indexed_column}")

    def rename_table(self):
        self.db.execute("ALTER TABLE t RENAME TO renamed")

    def rename_and_recreate_table(self):
        self.rename_table()
        self.db.execute(self.layout.build_table_sql())
        columns = ", ".join(["class_id", "tag", *self.layout.columns])
        self.db.execute(f"INSERT INTO t({columns}) SELECT {columns} FROM renamed WHERE tag % 3")

    def drop_table(self):
        self.db.execute("DROP TABLE t")

    def replace_table_with_view(self):
        self.rename_table()
        self.db.execute("CREATE VIEW t AS SELECT rowid AS rowid, * FROM renamed WHERE tag % 3")

    def rebuild_table(self):
        self._copy_table(self.layout)

    def change_column_types(self):
        declarations = ["INT", "TEXT", "", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"]
        columns = {name: self.choose(declarations) for name in self.layout.columns}
        self._copy_table(replace(self.layout, columns=columns))

    def reorder_columns(self):
        self._copy_table(replace(self.layout, columns=dict(reversed(self.layout.columns.items()))))

    def drop_triggers(self):
        self._drop_objects("trigger")

    def drop_one_object(self):
        sql = "SELECT type, name FROM sqlite_master WHERE name GLOB 'ix_*' AND type <> 'table'"
        self.db.execute("DROP {} {}".format(*self.choose(self.db.execute(sql).fetchall())))

    def create_btree_index(self):
        self.db.execute(f"CREATE INDEX btree ON t({self.choose(self.layout.value_columns)})")
        self.db.execute("ANALYZE")

    def vacuum_database(self):
        self.db.execute("DELETE FROM t WHERE tag % 5 = 0")
        self.db.execute("VACUUM")


CHANGES = [
    pytest.param(name, marks=[needs_sqlite(3, 35)] * bool(re.fullmatch("drop_.*_column", name)))
    for name in vars(SchemaChanger)
    if not name.startswith("_")
]


class SchemaQueryGenerator(QueryGenerator):
    TERMS = QueryGenerator.TERMS | {QueryGenerator.generate_function_term: 6}


def generate_queries(run):
    """Returns two queries of each form, as arguments of fetch_rows."""
    queries = []
    for form in list(dict.fromkeys(QueryGenerator.QUERY_FORMS)) * 2:
        generator = SchemaQueryGenerator(run)
        queries.append(([form(generator)], generator.parameters, generator.ordered))
    # A lookup of an existing value in each column, and a query that reads no column.
    for column in run.layout.value_columns:
        sql = f"SELECT {column} FROM t WHERE rowid = ?"
        parameters = run.db.execute(sql, [run.choose_rowid()]).fetchone()
        term = run.random.choice(["= ?", "IS ?", "IN (?, 'absent')"])
        queries.append(
            ([f"SELECT count(*) FROM {{t}} x WHERE x.{column} {term}"], parameters, False)
        )
    return queries + [(["SELECT count(*) FROM {t}"], (), False)]


def rotate_values(db, layout):
    """Moves values to other rows, in the columns that `t` still has, so that an index that missed
    the update would lose rows."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 't' AND type = 'table'").fetchall():
        existing_columns = {row[1] for row in db.execute("PRAGMA table_info(t)")}
        columns = ", ".join(c for c in ["class_id", *layout.columns] if c in existing_columns)
        other_row = f"SELECT {columns} FROM t x WHERE x.tag = {layout.row_count} + 1 - t.tag"
        db.execute(f"UPDATE t SET ({columns}) = ({other_row}) WHERE tag % 2")


def assert_table_rows_or_error(db, query, previous_rows):
    """Returns whether `query` succeeded on the index."""
    templates, parameters, ordered = query
    try:
        actual = fetch_rows(db, templates, "ix", parameters, ordered)
    except sqlite3.Error as error:
        assert EXPECTED_ERROR.match(str(error)), format_statements(templates, parameters)
        return False
    try:
        expected = fetch_rows(db, templates, "t", parameters, ordered)
        if actual != expected:
            expected = fetch_rows(db, templates, "t", parameters, ordered, optimize=False)
    except sqlite3.OperationalError:
        expected = previous_rows
    assert_rows_equal(actual, expected, templates, parameters)
    return True


# The index must remain usable after these changes.
COMPATIBLE_CHANGES = {"rename_column_and_revert", "add_column", "rebuild_table", "drop_triggers"}
COMPATIBLE_CHANGES |= {"drop_one_object", "create_btree_index", "vacuum_database"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", SCHEMA_LAYOUTS)
def test_random_queries_after_a_schema_change(path, name, change, seed):
    with ExitStack() as stack:
        db, other_db = (stack.enter_context(closing(open_connection(path))) for _ in range(2))
        run = create_run(db, SCHEMA_LAYOUTS[name], f"schema {name} {change} {seed}")
        run.fill_joined_table(4)
        queries = generate_queries(run)
        previous_results = [fetch_rows(db, q[0], "ix", *q[1:]) for q in queries]
        other_db.execute("SELECT * FROM ix LIMIT 1").fetchall()

        getattr(SchemaChanger(run, db), change)()
        rotate_values(db, run.layout)

        new_db = stack.enter_context(closing(open_connection(path)))
        for connection in db, other_db, new_db:
            for query, previous_rows in zip(queries, previous_results):
                succeeded = assert_table_rows_or_error(connection, query, previous_rows)
                if change in COMPATIBLE_CHANGES and connection is new_db:
                    assert succeeded, format_statements(*query[:2])

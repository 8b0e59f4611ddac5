"""Queries return the same rows on an index as on its table under collations that the program
registers, or that replace built-in ones, before or after the index's first use."""

from contextlib import closing

import pytest
from differential_run import SEEDS, create_run, open_connection
from index_harness import EQUALS, assert_query_matches_table, register_collation, run_command
from query_generator import QueryGenerator
from table_layouts import SMALL_LAYOUTS
from value_classes import get_class_values

# The collation's name, its sort key, and the column of `o` that is declared with it.
COLLATION_CASES = {
    "registered": ("UNDASHED", lambda text: text.replace("-", ""), "custom"),
    "unicode_nocase": ("NOCASE", str.casefold, "nc"),
    "undashed_nocase": ("NOCASE", lambda text: text.replace("-", "").encode().lower(), "nc"),
    "trimming_rtrim": ("RTRIM", str.strip, "rt"),
}


def find_equal_texts(db, column, sort_key):
    """Returns texts that differ from a value in `column` but have its `sort_key`, in ways that no
    built-in collation ignores."""
    rows = db.execute(f"SELECT class_id, {column} FROM t WHERE typeof({column}) = 'text'")
    return [
        text
        for class_id, stored_text in rows
        for text in get_class_values(class_id)
        if isinstance(text, str)
        and sort_key(text) == sort_key(stored_text)
        and text.encode().lower().rstrip(b" ") != stored_text.encode().lower().rstrip(b" ")
    ]


class CollationGenerator(QueryGenerator):
    """Generates terms that compare `column` with `texts` under `collation`."""

    def __init__(self, run, collation, joined_column, column, texts):
        super().__init__(run)
        self.collate_clause = f"COLLATE {collation}"
        self.joined_column, self.column, self.texts = joined_column, f"x.{column}", texts

    def generate_collated_term(self):
        column, collate = self.column, self.collate_clause
        first, second = (self.bind_value(self.choose(self.texts)) for _ in range(2))
        return self.choose(
            [
                f"{column} {EQUALS} {first}",
                f"{column} IN ({first}, {second})",
                f"{column} {EQUALS} {first} {collate}",
                f"{column} {collate} IN ({first}, {second})",
                f"{column} IN (SELECT {first} {collate})",
                f"{column} IN (SELECT s {collate} FROM o)",
                f"{column} IN (SELECT {self.joined_column} FROM o)",
                f"{column} BETWEEN {first} {collate} AND {first} {collate}",
                f"({column} = {first} {collate} OR {column} = {second} {collate})",
                f"({column} = {first} OR {column} = {second} {collate})",
                f"({column} = {first} {collate} OR {self.generate_equality()})",
            ]
        )

    def generate_collated_query(self):
        if self.random.random() < 0.7:
            return f"SELECT x.tag FROM {{t}} x WHERE «{self.generate_collated_term()}»"
        # The left operand's declared collation applies.
        column, joined_column = self.column, f"o.{self.joined_column}"
        condition = self.choose(
            [
                f"{joined_column} {EQUALS} {column}",
                f"{column} {EQUALS} o.s",
                f"{joined_column} = {column} OR {joined_column} = {self.choose_column()}",
            ]
        )
        join = self.choose(["JOIN", "CROSS JOIN", "LEFT JOIN"])
        return f"SELECT o.rowid, x.tag FROM o {join} {{t}} x ON «{condition}»"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("timing", ["before_first_use", "after_first_use", "before_rebuild"])
@pytest.mark.parametrize("case", COLLATION_CASES)
def test_random_queries_under_a_custom_collation(path, case, timing, seed):
    collation, sort_key, joined_column = COLLATION_CASES[case]
    with closing(open_connection(path)) as db:
        run = create_run(db, SMALL_LAYOUTS["manual"], f"collations {case} {timing} {seed}")
    with closing(open_connection(path, register_collation=case != "registered")) as db:
        run.db = db
        columns = ["s", "v", "nc", "rt"]
        texts = {column: find_equal_texts(db, column, sort_key) for column in columns}
        # The connection caches these statements, which run again under the new collation.
        lookups = {
            f"SELECT tag FROM {{t}} WHERE {column} {EQUALS} ?": [run.random.choice(texts[column])]
            for column in columns
        }
        if timing == "after_first_use":
            for query, parameters in lookups.items():
                assert_query_matches_table(db, query, parameters)
        register_collation(db, collation, sort_key)
        if timing == "before_rebuild":
            run_command(db, "rebuild")
        for query, parameters in lookups.items():
            assert_query_matches_table(db, query, parameters)
        nonempty_count = 0
        for _ in range(40):
            column = run.random.choice(columns)
            db.execute("DELETE FROM o")
            rows = [(text, text) for text in run.random.sample(texts[column], 3)]
            db.executemany(f"INSERT INTO o(s, {joined_column}) VALUES (?, ?)", rows)
            generator = CollationGenerator(run, collation, joined_column, column, texts[column])
            query = generator.generate_collated_query()
            nonempty_count += assert_query_matches_table(db, query, generator.parameters) > 0
        assert nonempty_count > 10

"""Random outer joins return the same rows on an index or a catalog as on its table.

Before SQLite 3.51, xBestIndex is offered some ON terms of a LEFT JOIN for the left table, whose
rows they must not filter.
"""

import sqlite3

import pytest
from differential_run import SEEDS, create_run
from index_harness import allow_index_error, assert_statements_match
from query_generator import QueryGenerator
from table_layouts import SMALL_LAYOUTS

JOIN_OPERATORS = ["LEFT JOIN", "LEFT JOIN", "left outer join", "LEFT/* comment */\nJOIN"]
if sqlite3.sqlite_version_info >= (3, 39):
    JOIN_OPERATORS += ["RIGHT JOIN", "FULL JOIN"]

# Statements that run {query}, which reads the table or the index as {source}.
CONTEXTS = {
    "direct": ["{query}"],
    "cte": ["WITH joined AS ({query}) SELECT * FROM joined"],
    "source_cte": ["WITH source AS (SELECT * FROM {t}) {query}"],
    "view": ["CREATE VIEW joined AS {query}", "SELECT * FROM joined"],
    "source_view": ["CREATE VIEW source AS SELECT * FROM {t}", "{query}"],
    "nested_temp_view": [
        "CREATE TEMP VIEW joined AS {query}",
        "CREATE TEMP VIEW wrapper AS SELECT * FROM joined",
        "SELECT * FROM wrapper",
    ],
    "trigger": [
        "CREATE TRIGGER run_join AFTER INSERT ON events BEGIN INSERT INTO results {query}; END",
        "INSERT INTO events VALUES (1)",
        "SELECT * FROM results",
    ],
    "temp_trigger": [
        "CREATE TEMP TRIGGER run_join BEFORE INSERT ON events"
        " BEGIN INSERT INTO results {query}; END",
        "INSERT INTO events VALUES (1)",
        "SELECT * FROM results",
    ],
}


class OuterJoinGenerator(QueryGenerator):
    TERMS = {
        QueryGenerator.generate_function_term: 8,
        QueryGenerator.generate_equality: 2,
        QueryGenerator.generate_join_term: 2,
        QueryGenerator.generate_inequality: 3,
        QueryGenerator.generate_null_test: 2,
        QueryGenerator.generate_pattern_match: 3,
        QueryGenerator.generate_in_list: 1,
        QueryGenerator.generate_in_select: 1,
        QueryGenerator.generate_between: 1,
    }

    def generate_outer_join(self, source):
        """Returns the query, and whether it calls bloom_contains both in ON and in WHERE."""
        tables = [f"{source} x", "o"]
        if self.random.random() < 0.35:
            tables.reverse()
        on_clause = self.generate_condition(self.choose([0, 1, 2]))
        where_clause = self.generate_condition(1) if self.random.random() < 0.3 else "1"
        query = (
            "SELECT count(*), count(o.rowid), sum(x.tag), sum(x.tag * o.rowid)"
            f" FROM {tables[0]} {self.choose(JOIN_OPERATORS)} {tables[1]} ON «{on_clause}»"
            f" WHERE «{where_clause}»"
        )
        return query, all("bloom_contains" in clause for clause in (on_clause, where_clause))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", SMALL_LAYOUTS)
def test_random_outer_joins(db, name, seed):
    run = create_run(db, SMALL_LAYOUTS[name], f"outer joins {name} {seed}")
    db.execute("CREATE TABLE events(id)")
    db.execute("CREATE TABLE results(row_count, joined_count, tag_sum, product_sum)")
    for context, statements in CONTEXTS.items():
        run.update_rows(db)
        run.fill_joined_table(3)
        for _ in range(20):
            generator = OuterJoinGenerator(run, use_literals=context not in ("direct", "cte"))
            source = "source" if context.startswith("source") else "{t}"
            query, is_ambiguous = generator.generate_outer_join(source)
            templates = [statement.replace("{query}", query) for statement in statements]
            # SQLite copies an ON term into the WHERE clause of a subquery on the join's right.
            is_ambiguous |= "JOIN SOURCE" in query.upper()
            may_fail = is_ambiguous and sqlite3.sqlite_version_info < (3, 51)
            with allow_index_error("bloom_contains(+", may_fail):
                assert_statements_match(db, templates, generator.parameters)

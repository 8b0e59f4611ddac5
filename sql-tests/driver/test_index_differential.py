"""After random changes, random queries return the same rows on an index as on its table."""

from contextlib import closing

import pytest
from differential_run import SEEDS, DifferentialRun, open_connection
from index_harness import (
    EQUALS,
    assert_query_matches_table,
    assert_query_skips_blocks,
    get_status,
    run_command,
)
from query_generator import QueryGenerator
from support import needs_sqlite
from table_layouts import LAYOUTS


@pytest.fixture
def connections(path):
    with closing(open_connection(path)) as db:
        with closing(open_connection(path, load_extension=False)) as plain_connection:
            yield db, plain_connection


def run_round(run):
    """Applies changes and compares queries. Returns the number of queries that returned rows."""
    for _ in range(6):
        use_plain_connection = run.layout.refresh == "manual" and run.random.random() < 0.4
        run.apply_random_change(run.plain_connection if use_plain_connection else run.db)
    run.refresh_index_randomly(run.db)
    run.fill_joined_table(5)
    nonempty_count = run.compare_queries(24)
    run.fill_joined_table(60)
    return nonempty_count + run.compare_queries(1, [QueryGenerator.generate_long_join])


def assert_index_skips_blocks(run):
    """An index that always scanned would pass every comparison."""
    run_command(run.db, "check")
    run_command(run.db, "refresh")
    assert get_status(run.db)["waiting"] <= 1  # the maximum rowid is never indexed
    layout = run.layout
    for name in set(layout.value_columns) - {"custom", *layout.unindexed}:
        assert_query_skips_blocks(
            run.db, f"SELECT tag FROM {{t}} WHERE {name} {EQUALS} 'in no row'"
        )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_sqlite(3, 37)] * LAYOUTS[n].strict) for n in LAYOUTS]
)
def test_random_changes_and_queries(connections, name, seed):
    run = DifferentialRun(LAYOUTS[name], f"{name} {seed}", *connections)
    run.create_database()
    assert get_status(run.db)["groups"] > 1
    nonempty_count = 0
    for round_index in range(run.layout.round_count):
        nonempty_count += run_round(run)
        if round_index % 3 == 0:
            run_command(run.db, "check")
    assert nonempty_count > 5 * run.layout.round_count
    run.insert_rows(run.db, range(10**7, 10**7 + 1500))  # in case few rows are left
    assert_index_skips_blocks(run)
    assert_query_matches_table(run.db, "SELECT rowid, * FROM {t}")

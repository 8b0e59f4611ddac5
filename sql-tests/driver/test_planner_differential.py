"""The queries of the planner's benchmark return the same rows on an index as on its table."""

from collections import Counter
from contextlib import closing

import pytest
import workload
from differential_run import SEEDS
from index_harness import assert_rows_equal, get_status, roll_back_changes
from support import connect

ROW_COUNT = 6000
QUERIES_PER_WEIGHT = 12


@pytest.fixture(scope="module", params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def workload_db(seed):
    with closing(connect()) as db:
        workload.create_database(db, ROW_COUNT, seed)
        yield db


def assert_workload_query_matches_table(db, query, use_literals):
    """LIMIT and ties leave the choice of rows unspecified, but not their count or sort keys."""

    def fetch_rows(source, include_limit=True):
        statement = query.build_statement(
            source, use_literals=use_literals, include_limit=include_limit
        )
        return db.execute(*statement).fetchall()

    def assert_equal(actual, expected):
        sql, parameters = query.build_statement(query.table.index_name, use_literals=use_literals)
        assert_rows_equal(actual, expected, [sql], parameters)

    actual, expected = fetch_rows(query.table.index_name), fetch_rows(query.table.name)
    assert_equal(
        *([repr(row[: query.sort_key_count]) for row in rows] for rows in (actual, expected))
    )
    if Counter(map(repr, actual)) != Counter(map(repr, expected)):
        if query.limit:
            matches = fetch_rows(query.table.name, include_limit=False)
            expected = (Counter(matches) & Counter(actual)).elements()
        assert_equal(sorted(map(repr, actual)), sorted(map(repr, expected)))
    return len(actual)


def assert_index_fresh(db, table):
    assert table.has_pending_rows or get_status(db, table.index_name)["waiting"] <= 1


def add_pending_rows(db, table):
    """Copies values to other rows, deletes rows, and appends rows."""
    name, last_id = table.name, table.get_row_count(ROW_COUNT)
    columns = ", ".join(row[1] for row in db.execute(f"PRAGMA table_info({name})") if not row[5])
    db.execute(
        f"UPDATE {name} SET ({columns}) = (SELECT {columns} FROM {name} x"
        f" WHERE x.id = {last_id} + 1 - {name}.id) WHERE id % 17 = 3"
    )
    db.execute(f"DELETE FROM {name} WHERE id % 29 = 5")
    db.execute(f"INSERT INTO {name}({columns}) SELECT {columns} FROM {name} WHERE id % 11 = 0")
    assert get_status(db, table.index_name)["waiting"] > 0


def invalidate_index(db, table):
    sql = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    triggers = db.execute(sql, [table.name]).fetchall()
    add_pending_rows(db, table)
    for (trigger,) in triggers:
        db.execute(f"DROP TRIGGER {trigger}")
    db.execute(f"UPDATE {table.name} SET id = -id WHERE id % 13 = 1 AND id > 1")
    assert "bloom_refresh" in get_status(db, table.index_name)["scans"]


STATES = {"fresh": assert_index_fresh, "pending": add_pending_rows, "invalid": invalidate_index}


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("name", workload.TABLES)
def test_generated_queries(workload_db, seed, name, state):
    db, table = workload_db, workload.TABLES[name]
    query_count = QUERIES_PER_WEIGHT * max(table.weight, 2) // (1 if state == "fresh" else 2)
    with roll_back_changes(db):
        STATES[state](db, table)
        generator = workload.create_generator(db, table, f"{state} {seed}")
        nonempty_count = 0
        for _ in range(query_count):
            query = generator.generate_query()
            assert_workload_query_matches_table(db, query, use_literals=True)
            nonempty_count += assert_workload_query_matches_table(db, query, use_literals=False) > 0
        assert nonempty_count > query_count // 4


@pytest.mark.parametrize("use_literals", [True, False])
def test_fixed_queries(workload_db, use_literals):
    for query in workload.list_fixed_queries(workload_db):
        assert_workload_query_matches_table(workload_db, query, use_literals)

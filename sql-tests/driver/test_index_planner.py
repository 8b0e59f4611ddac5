"""The plans that SQLite chooses for an index, and the work that they take in VM steps."""

import pytest
from index_harness import assert_query_matches_table, count_query_steps, run_command
from support import build_series_sql, connect, needs_sqlite

pytestmark = needs_sqlite(3, 38)

ROW_COUNT = 60_000
SCAN_STEPS = 3 * ROW_COUNT


@pytest.fixture(scope="module")
def db():
    db = connect()
    db.executescript(
        f"""
        CREATE TABLE t(id INTEGER PRIMARY KEY, ts INT, trace TEXT, account INT, level TEXT,
                       zip TEXT, p TEXT, q INT, message TEXT);
        INSERT INTO t SELECT i, 2 * i, 't' || i, 7 * i, iif(i * i % 97 < 9, 'error', 'info'),
                             10000 + i % 5000, 'p' || (i % 3000), i % 100,
                             iif(i % 5, 'ok', 'Failed password') || ' job' || i
          FROM {build_series_sql(1, ROW_COUNT)};
        CREATE VIRTUAL TABLE ix USING bloom_index(t, trace, account, level, message WORDS);
        CREATE INDEX by_ts ON t(ts);
        CREATE INDEX by_zip ON t(zip);
        CREATE TABLE o AS SELECT id, trace, level, zip, p, q FROM t WHERE id % 20 = 0;
        CREATE TABLE few AS SELECT * FROM o LIMIT 5
        """
    )
    return db


def explain_query(db, query):
    return [row[3] for row in db.execute(f"EXPLAIN QUERY PLAN {query}")]


def count_steps_on_both(db, template, parameters=()):
    """Returns the steps on the index and on the table, once both statements have been prepared."""
    assert_query_matches_table(db, template, parameters)
    return [count_query_steps(db, template.format(t=name), parameters) for name in ("ix", "t")]


@pytest.mark.parametrize(
    "clauses, description",
    [
        ("WHERE trace = 't5'", "filters on trace = ?"),
        ("WHERE bloom_match(message, 'job5')", "filters on bloom_match(message, ?)"),
        ("WHERE account IN (7, 14) AND q = 1", "filters on account IN ?; where q = ?"),
        ("WHERE trace = 't5' AND ts > 9", "filters on trace = ?, or B-tree; where ts > ?"),
        ("WHERE ts IS NULL", "B-tree; where ts IS NULL"),
        ("ORDER BY ts DESC", "B-tree; ordered by ts DESC"),
        ("WHERE p LIKE '%7'", "scan; where p LIKE ?"),
        ("WHERE q % 2", "scan"),
    ],
)
def test_the_plan_says_whether_the_filters_are_used(db, clauses, description):
    [line] = explain_query(db, f"SELECT * FROM ix {clauses}")
    assert line.partition(":")[2] == description


@pytest.mark.parametrize(
    "condition, is_union",
    [
        ("(trace = 't5' OR account = 63) AND level = 'info'", True),
        ("ts < 10 OR trace = 't900'", True),
        ("p = 'p1' OR q = 2", False),
        ("level = 'info' OR trace = 't5' ORDER BY ts", False),
    ],
)
def test_an_or_is_a_union_only_if_every_arm_is_selective(db, condition, is_union):
    assert (
        "MULTI-INDEX OR" in explain_query(db, f"SELECT * FROM ix WHERE {condition}")
    ) == is_union


@pytest.mark.parametrize(
    "condition, outer_table",
    [
        ("x.trace = o.trace", "o"),
        ("x.id = o.id AND x.level = 'error'", "o"),
        ("x.q = o.rowid AND x.trace = 't5'", "x"),
        ("x.q = o.rowid", "x"),
    ],
)
@pytest.mark.parametrize("tables", ["ix x, o", "o, ix x"])
def test_the_join_order(db, tables, condition, outer_table):
    assert (
        explain_query(db, f"SELECT * FROM {tables} WHERE {condition}")[0].split()[1] == outer_table
    )


@pytest.mark.parametrize(
    "query",
    [
        "* FROM {t} WHERE id IN (SELECT id FROM few) AND level = 'error'",
        "* FROM {t} WHERE id = 7 AND level = 'info'",
        "* FROM few JOIN {t} x ON x.id = few.id AND x.level = 'error'",
        "* FROM {t} WHERE bloom_match(message, 'Failed password') AND ts BETWEEN 900 AND 1900",
        "* FROM {t} WHERE bloom_match(message, 'Failed password') ORDER BY ts DESC LIMIT 50",
        "* FROM {t} WHERE level = 'info' AND id < 1000 ORDER BY id DESC LIMIT 20",
        "* FROM {t} ORDER BY ts LIMIT 5",
        "max(ts) FROM {t}",
        "min(id) FROM {t}",
        "* FROM {t} WHERE ts IS NULL",
        "* FROM {t} WHERE ts IN (2, 90000)",
        "* FROM {t} WHERE zip = '10077'",
        "* FROM {t} WHERE zip = 10077",
        "* FROM {t} WHERE zip BETWEEN '10077' AND '10079'",
        "* FROM {t} WHERE zip GLOB '1007*'",
        "* FROM few JOIN {t} x ON x.zip = few.zip",
        "EXISTS (SELECT 1 FROM {t} x WHERE x.level = o.level) FROM o",
    ],
)
def test_a_query_keeps_the_shortcut_that_it_has_on_the_table(db, query):
    index_steps, table_steps = count_steps_on_both(db, f"SELECT {query}")
    assert index_steps < 4 * table_steps + 2000


@pytest.mark.parametrize(
    "condition",
    [
        "trace = 't5' AND ts > 0",
        "trace = 't5' AND level = 'info'",
        "trace = 't5' ORDER BY ts DESC LIMIT 50",
        "trace IN ('t5', 't30000') ORDER BY ts DESC",
        "bloom_match(message, 'job5') ORDER BY ts DESC LIMIT 50",
        "(trace = 't5' OR account = 70000) AND level = 'info'",
    ],
)
def test_a_rare_value_keeps_its_gain(db, condition):
    assert count_steps_on_both(db, f"SELECT * FROM {{t}} WHERE {condition}")[0] < SCAN_STEPS / 8


@pytest.mark.parametrize(
    "condition",
    [
        "x.level = o.level AND x.trace = o.trace",
        "x.trace = o.trace AND x.level = o.level",
        "x.q = o.q AND x.p = o.p",
        "x.p = 'none' AND x.q > o.q",
    ],
)
def test_a_join_is_linear(db, condition):
    """The reference is one table scan for each of the 3,000 rows of `o`."""
    query = f"SELECT count(x.id) FROM o LEFT JOIN ix x ON {condition}"
    assert count_query_steps(db, query) < 20 * SCAN_STEPS


def test_a_term_is_tested_before_a_row_is_copied(db):
    for condition in "p LIKE '%zz%'", "q IN (200, 300)", "p IS NULL", "q > 100":
        index_steps, table_steps = count_steps_on_both(db, f"SELECT * FROM {{t}} WHERE {condition}")
        assert index_steps < 1.6 * table_steps


def test_dense_dirty_rows_are_read_as_one_range(db):
    db.execute("BEGIN")
    db.execute("UPDATE t SET trace = 'new' WHERE id % 2")
    assert count_steps_on_both(db, "SELECT * FROM {t} WHERE trace = 't6'")[0] < 2 * SCAN_STEPS
    run_command(db, "refresh")
    db.execute("ROLLBACK")

"""Queries for which SQLite passes xBestIndex an incomplete or inaccurate constraint."""

import sqlite3

import pytest
from index_harness import (
    EQUALS,
    SUPPORTS_VTAB_IN,
    assert_query_matches_table,
    assert_query_skips_blocks,
    count_query_steps,
    register_undashed_collation,
    run_command,
)
from support import build_series_sql, needs_sqlite


def create_indexed_table(db, *values):
    """Stores the SQL expressions `values` at rowids 600, 1200 and so on, one per block."""
    register_undashed_collation(db)
    db.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, a TEXT, nc TEXT COLLATE NOCASE, v, one)")
    db.execute(
        f"INSERT INTO t SELECT i, 'a' || i, 'b' || i, -i, 1 FROM {build_series_sql(1, 4000)}"
    )
    for position, value in enumerate(values, 1):
        db.execute(
            f"UPDATE t SET a = {value}, nc = {value}, v = {value} WHERE id = {600 * position}"
        )
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, a, nc, v)")


@pytest.mark.parametrize("condition", ["v LIKE 'in%'", "v GLOB 'In*'"])
def test_a_pattern_matches_non_text_values(db, condition):
    """SQLite derives a range of text from the prefix, and numbers and BLOBs lie outside it."""
    create_indexed_table(db, "9e999", "CAST('Ink' AS BLOB)", "'Into'")
    assert assert_query_matches_table(db, f"SELECT id FROM {{t}} WHERE {condition}") >= 2


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize("text", ["a\ud83d", "\ud83da", "a\uffff", "\ufeffa", "\ufffea"], ids=ascii)
def test_utf16_that_does_not_survive_conversion(db, encoding, text):
    """A lone surrogate results when Java or JavaScript truncates a string."""
    db.execute(f"PRAGMA encoding = '{encoding}'")
    value = f"CAST(x'{text.encode(encoding, 'surrogatepass').hex()}' || '' AS TEXT)"
    create_indexed_table(db, value)
    db.execute("CREATE TABLE o AS SELECT a AS b FROM t WHERE id = 600")
    for join_term in "a = b", "a IS b", "a >= b", "a <= b", "a IN (b, 'c')":
        query = (
            f"SELECT id, hex(a), hex(b) FROM o CROSS JOIN {{t}} ON {join_term} AND id IN (1, 600)"
        )
        assert assert_query_matches_table(db, query) > 0


@pytest.mark.parametrize(
    "condition, row_count",
    [
        ("(a, one) IN (SELECT CAST(7 AS INT), 1)", 2),
        ("(a, one) IN (SELECT untyped, 1 FROM o)", 0),
        ("(v, one) IN (SELECT CAST(7 AS INT), 1)", 2),
        ("(a, one) IN (SELECT 'ADA' COLLATE NOCASE, 1)", 1),
        ("(nc, one) IN (SELECT 'ADA' COLLATE BINARY, 1)", 0),
    ],
)
def test_a_row_value_that_sqlite_would_recheck_wrongly_is_an_error(db, condition, row_count):
    """SQLite rechecks each field with the column's own affinity and collation."""
    create_indexed_table(db, "'007'", "'Ada'", "'7'")
    db.executescript("CREATE TABLE o(untyped); INSERT INTO o VALUES (7)")
    if SUPPORTS_VTAB_IN:
        with pytest.raises(sqlite3.OperationalError, match=r"write \+\(\(a, b\) IN \(SELECT"):
            db.execute(f"SELECT id FROM ix WHERE {condition}").fetchall()
    assert assert_query_matches_table(db, f"SELECT id FROM {{t}} WHERE +({condition})") == row_count


@pytest.mark.parametrize(
    "condition",
    [
        "(a, one) IN (SELECT 'Ada', 1)",
        "(a, nc) IN (SELECT 'Ada', 'ADA')",
        "(one, a COLLATE NOCASE) IN (SELECT 1, 'ADA')",
        "(one, a COLLATE UNDASHED) IN (SELECT 1, 'A-da')",
        "+((id, a) IN (SELECT '1200', 'Ada'))",
        "a IN (SELECT 'A-da' COLLATE UNDASHED)",
        "a IN (SELECT * FROM (SELECT 1) WHERE 0 UNION SELECT 'A-da' COLLATE \"undashed\")",
        "a = 'A-da' COLLATE UNDASHED OR a = 'c' COLLATE UNDASHED",
        "a COLLATE UNDASHED IN (SELECT 'A-da')",
        "a IS 'A-da' COLLATE UNDASHED",
    ],
)
def test_a_collation_that_sqlite_does_not_report(db, condition):
    create_indexed_table(db, "'007'", "'Ada'")
    assert assert_query_matches_table(db, f"SELECT id FROM {{t}} WHERE {condition}") == 1


def test_a_declared_collation_in_or_terms(db):
    create_indexed_table(db, "'Ada'")
    db.execute("ATTACH ':memory:' AS other")
    db.execute("CREATE TABLE other.o(p TEXT COLLATE UNDASHED, q TEXT COLLATE UNDASHED)")
    db.execute("INSERT INTO o VALUES ('A-da', 'x')")
    assert assert_query_matches_table(db, "SELECT id FROM o CROSS JOIN {t} ON p = a OR q = a") == 1


@needs_sqlite(3, 38)
@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM {t} WHERE a IN ('Ada', 'b') ORDER BY a COLLATE UNDASHED",
        "SELECT id FROM {t} WHERE a IN (SELECT 'Ada' WHERE 'a' = 'a-' COLLATE UNDASHED)",
        "SELECT id FROM {t} WHERE (a, nc) IN (SELECT 'Ada', 'ADA')",
        "SELECT id FROM {t} WHERE a = 'Ada' OR a = 'COLLATE UNDASHED' -- COLLATE UNDASHED",
    ],
)
def test_an_unrelated_collation_does_not_cause_a_scan(db, query):
    create_indexed_table(db, "'Ada'")
    assert assert_query_skips_blocks(db, query) == 1


@pytest.mark.parametrize("column", ["a", "v"])
def test_a_long_join_reads_the_table_once(db, column):
    """Every block has the fallback key, so without the join index each lookup would scan."""
    create_indexed_table(db, "'007'", "7.0", "'1e19'", "1e19")
    db.execute("UPDATE t SET a = 1e300, v = 1e300 WHERE id % 300 = 1")
    run_command(db, "refresh")
    db.execute("CREATE TABLE o(b NUMERIC)")
    db.execute(
        f"INSERT INTO o SELECT i FROM {build_series_sql(-100, 200)}"
        " UNION ALL VALUES (1e19), (1e300)"
    )
    query = f"SELECT b, id FROM o CROSS JOIN {{t}} ON {column} {EQUALS} b"
    db.execute("PRAGMA automatic_index = OFF")
    assert assert_query_matches_table(db, query) > 10
    scan_steps = count_query_steps(db, "SELECT id FROM t WHERE a = 'absent'")
    assert count_query_steps(db, query.format(t="ix")) < 40 * scan_steps


def test_columns_past_the_sixty_fourth(db):
    """colUsed has a single bit for all columns from the 64th on."""
    columns = ", ".join(f"c{n} AS (id * 100 + {n})" for n in range(1, 70))
    db.execute(f"CREATE TABLE t(id INTEGER PRIMARY KEY, {columns})")
    db.execute(f"INSERT INTO t(id) SELECT i FROM {build_series_sql(1, 4000)}")
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, c2, c66)")
    for result_columns in "*", "c62, c63, c64", "c69, c1", "count(*)":
        assert (
            assert_query_skips_blocks(
                db, f"SELECT {result_columns} FROM {{t}} WHERE c66 {EQUALS} 70066"
            )
            == 1
        )
        assert_query_matches_table(
            db, f"SELECT {result_columns} FROM {{t}} WHERE c2 IS 502 OR c66 IS 300066"
        )


@pytest.mark.parametrize("has_triggers", [True, False])
def test_copying_from_the_index_into_its_table(db, has_triggers):
    """SQLite cannot see that the statement reads the table that it writes."""
    create_indexed_table(db)
    triggers = db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall()
    for (name,) in [] if has_triggers else triggers:
        db.execute(f"DROP TRIGGER {name}")
    copied_count = db.execute("INSERT INTO t(a) SELECT a FROM ix WHERE a IS 'a9' LIMIT 50").rowcount
    assert copied_count == 1


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k FROM {t} WHERE s = i AND i = 7",
        "SELECT k FROM {t} WHERE rowid = 1 AND s > rowid",
        "WITH c AS (SELECT * FROM {t}) SELECT k FROM o CROSS JOIN c ON s BETWEEN s AND o.n",
        "SELECT k FROM o CROSS JOIN {t} ON s < o.word WHERE k = 1",
        "SELECT k FROM o CROSS JOIN {t} ON s > o.untyped WHERE k = 1",
        "SELECT k FROM {t} WHERE v COLLATE NOCASE LIKE 'In%'",
        "SELECT k FROM {t} WHERE (s, k) < (SELECT 'A' COLLATE NOCASE, 9) AND k = 2",
        "SELECT k FROM {t} WHERE (SELECT 'A' COLLATE NOCASE, 9) > (s, k) AND k = 2",
    ],
)
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_a_pushed_down_term_accepts_every_matching_row(db, encoding, query):
    db.executescript(
        f"""
        PRAGMA encoding = '{encoding}';
        CREATE TABLE t(k, s TEXT, i INT, v);
        INSERT INTO t VALUES (1, '007', 7, 9e999), (2, 'a', 0, NULL);
        CREATE TABLE o(n INT, word INT, untyped);
        INSERT INTO o VALUES (10, 'Ā', 5);
        CREATE VIRTUAL TABLE ix USING bloom_index(t, k)
        """
    )
    ignores_collation = "'A' COLLATE" in query and sqlite3.sqlite_version_info >= (3, 54)
    assert assert_query_matches_table(db, query) == (0 if ignores_collation else 1)

"""One regression test for each known way in which a block-skipping index can lose rows."""

import sqlite3
from contextlib import closing

import pytest
from index_harness import (
    EQUALS,
    assert_query_matches_table,
    assert_query_skips_blocks,
    bypass_tracking,
    run_command,
)
from support import build_series_sql, connect, needs_sqlite, query_scalar

ROW_COUNT = 4000


def create_indexed_table(db, kind, *values, key="id INTEGER PRIMARY KEY"):
    """Stores `values` in the column `a` at rowids 600, 1200 and so on, one per block."""
    db.execute(f"CREATE TABLE t({key}, a {kind})")
    db.execute(f"INSERT INTO t SELECT i, 'row' || i FROM {build_series_sql(1, ROW_COUNT)}")
    for position, value in enumerate(values, 1):
        db.execute("UPDATE t SET a = ? WHERE id = ?", (value, 600 * position))
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, a)")


def query_matching_ids(db, condition):
    query = f"SELECT id FROM {{t}} WHERE {condition}"
    assert_query_matches_table(db, query)
    return sorted(row[0] for row in db.execute(query.format(t="ix")))


@pytest.mark.parametrize("writer", [connect, sqlite3.connect], ids=["loaded", "not loaded"])
def test_an_update_is_visible_before_a_refresh(path, writer):
    with closing(connect(path)) as db, closing(writer(path)) as other:
        create_indexed_table(db, "TEXT", "old")
        assert query_matching_ids(db, f"a {EQUALS} 'new'") == []
        with other:
            other.execute("UPDATE t SET a = 'new' WHERE id = 600")
        for _ in "before the refresh", "after it":
            assert query_matching_ids(db, f"a {EQUALS} 'new'") == [600]
            assert query_matching_ids(db, f"a {EQUALS} 'old'") == []
            assert_query_skips_blocks(db, f"SELECT id FROM {{t}} WHERE a {EQUALS} 'new'")
            run_command(db, "refresh")


@pytest.mark.parametrize(
    "kind, stored, other_kind, probe, match_count",
    [
        ("TEXT", "01", "INTEGER", 1, 1),
        ("TEXT", " 1e0", "REAL", 1.0, 1),
        ("", "01", "NUMERIC", 1, 1),
        ("INTEGER", 1, "TEXT", "01", 1),
        ("REAL", 1.0, "", "01", 1),
        ("TEXT", "01", "TEXT", "1", 0),
        ("", "1", "", 1, 0),
    ],
)
def test_a_join_converts_as_it_does_on_the_table(db, kind, stored, other_kind, probe, match_count):
    create_indexed_table(db, kind, stored)
    db.execute(f"CREATE TABLE o(b {other_kind})")
    db.execute("INSERT INTO o VALUES (?)", (probe,))
    for join_term in f"a {EQUALS} b", f"b {EQUALS} a":
        assert (
            assert_query_skips_blocks(db, f"SELECT id, a FROM o CROSS JOIN {{t}} ON {join_term}")
            == match_count
        )
    assert len(query_matching_ids(db, "a IN (SELECT b FROM o)")) == match_count


@pytest.mark.parametrize(
    "condition, count",
    [
        ("NOT a = 'x'", ROW_COUNT - 2),
        ("a <> 'x'", ROW_COUNT - 2),
        ("(a = 'x') = 0", ROW_COUNT - 2),
        ("a IS NOT 'x'", ROW_COUNT - 1),
        ("(a = 'x') IS NOT TRUE", ROW_COUNT - 1),
        ("a NOT IN ('x', 'row1')", ROW_COUNT - 3),
        ("NOT (a IS 'x' OR a IS 'row1')", ROW_COUNT - 2),
        ("a NOT IN (SELECT 'absent')", ROW_COUNT - 1),
        ("a NOT IN ('x', NULL)", 0),
    ],
)
def test_a_negated_term_skips_nothing(db, condition, count):
    create_indexed_table(db, "TEXT", "x", None)
    assert len(query_matching_ids(db, condition)) == count


@pytest.mark.parametrize(
    "condition, expected",
    [
        ("a = NULL", []),
        ("a IS NULL", [1200]),
        ("a IN ()", []),
        ("a IN (NULL, 'x')", [600]),
        ("a = 9e999", []),
        ("a = zeroblob(3)", []),
        ("a = 0.1 + 0.2 AND id = 1", []),
        ("a = '0.12345678901234567'", [1800]),
        ("a > 'w'", [600]),
        ("a LIKE 'X%'", [600]),
        ("upper(a) = 'X'", [600]),
        ("a = 'row' || id AND id < 3", [1, 2]),
        ("(a, id) = ('x', 600)", [600]),
        pytest.param(" AND ".join(f"a IN ('x', {i})" for i in range(40)), [600], id="40 terms"),
        (f"a IN (SELECT 'x' UNION ALL SELECT i FROM {build_series_sql(1, 500)})", [600]),
    ],
)
def test_an_unusable_constraint_is_not_an_error(db, condition, expected):
    create_indexed_table(db, "TEXT", "x", None, "0.12345678901234567")
    assert query_matching_ids(db, condition) == expected


COLLATION_MATCHES = {"BINARY": [600], "NOCASE": [600, 1200], "RTRIM": [600, 1800]}


@pytest.mark.parametrize("declared", COLLATION_MATCHES)
def test_collations_apply_on_either_operand(db, declared):
    create_indexed_table(db, f"TEXT COLLATE {declared}", "Ada", "ADA", "Ada  ")
    assert query_matching_ids(db, "a IN ('Ada', 'Bob')") == COLLATION_MATCHES[declared]
    for name, expected in COLLATION_MATCHES.items():
        db.execute(f"CREATE TABLE {name}(b TEXT COLLATE {name})")
        db.execute(f"INSERT INTO {name} VALUES ('Ada')")
        for left, right in (f"a COLLATE {name}", "'Ada'"), ("a", f"'Ada' COLLATE {name}"):
            assert (
                query_matching_ids(db, f"{left} = {right}")
                == query_matching_ids(db, f"{right} = {left}")
                == expected
            )
        assert query_matching_ids(db, f"a IN (SELECT 'Ada' COLLATE {name})") == expected
        join = f"SELECT id FROM {name} CROSS JOIN {{t}} ON "
        assert assert_query_skips_blocks(db, join + f"b {EQUALS} a") == len(expected)
        assert assert_query_skips_blocks(db, join + f"a {EQUALS} b") == len(
            COLLATION_MATCHES[declared]
        )


def vacuum_database(db):
    db.execute("VACUUM")


def vacuum_without_indexes(db):
    """VACUUM renumbers rowids only in a table that has no index."""
    for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'index'").fetchall():
        db.execute(f"DROP INDEX {name}")
    vacuum_database(db)


def dump_and_restore(db):
    """Like .dump, copies every table without its rowids, then creates the other objects."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        copy.execute("PRAGMA writable_schema = ON")
        listing = db.execute("SELECT type, name, rootpage, sql FROM sqlite_master ORDER BY rowid")
        for kind, name, root_page, sql in sorted(listing, key=lambda row: row[0] != "table"):
            if kind == "table" and not root_page:
                copy.execute(
                    "INSERT INTO sqlite_master VALUES ('table', ?1, ?1, 0, ?2)", (name, sql)
                )
                continue
            copy.execute(sql)
            for row in db.execute(f"SELECT * FROM {name}") if kind == "table" else ():
                copy.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
        copy.backup(db)


def rebuild_table(db, recreate_objects=False):
    listing = "SELECT sql FROM sqlite_master WHERE tbl_name = 't' ORDER BY rowid"
    table, *object_definitions = [sql for (sql,) in db.execute(listing)]
    db.execute(table.replace("t(", "new(", 1))
    db.execute("INSERT INTO new SELECT * FROM t ORDER BY a")
    db.executescript("DROP TABLE t; ALTER TABLE new RENAME TO t")
    for sql in object_definitions if recreate_objects else ():
        db.execute(sql)


def rebuild_table_and_triggers(db):
    rebuild_table(db, recreate_objects=True)


@pytest.mark.parametrize("key", ["id INT", "id INTEGER PRIMARY KEY"])
@pytest.mark.parametrize(
    "migrate",
    [
        vacuum_database,
        vacuum_without_indexes,
        dump_and_restore,
        rebuild_table,
        rebuild_table_and_triggers,
    ],
)
def test_rows_are_found_after_rowids_are_renumbered(path, key, migrate):
    with closing(connect(path)) as db:
        create_indexed_table(db, "TEXT", key=key)
        db.execute("DELETE FROM t WHERE id <= 1000")
    with closing(sqlite3.connect(path, isolation_level=None)) as plain_connection:
        migrate(plain_connection)
        plain_connection.execute("UPDATE t SET a = 'new' WHERE id = 2000")
    with closing(connect(path)) as db:
        for number in range(1001, ROW_COUNT, 300):
            assert query_matching_ids(db, f"a {EQUALS} 'row{number}'") == [number]
        assert query_matching_ids(db, f"a {EQUALS} 'new'") == [2000]
        run_command(db, "rebuild")
        assert assert_query_skips_blocks(db, f"SELECT rowid FROM {{t}} WHERE a {EQUALS} 'new'") == 1


def create_stale_index(db):
    """Changes a covered row without leaving a dirty rowid."""
    create_indexed_table(db, "TEXT")
    with bypass_tracking(db):
        db.execute("UPDATE t SET a = 'new' WHERE id = 600")
        run_command(db, "check")


def test_check_detects_a_stale_block(db):
    create_stale_index(db)
    with pytest.raises(sqlite3.DatabaseError, match="row 600 .*'rebuild'"):
        run_command(db, "check")
    run_command(db, "rebuild")
    run_command(db, "check")
    assert query_matching_ids(db, f"a {EQUALS} 'new'") == [600]


@needs_sqlite(3, 44)
def test_integrity_check_detects_a_stale_block(db):
    create_stale_index(db)
    assert "row 600 " in query_scalar(db, "PRAGMA integrity_check")
    run_command(db, "rebuild")
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize("condition", ["1", "first LIKE 'abc%'", "first GLOB 'abc*'"])
def test_the_sentinel_table_has_no_rows(db, condition):
    create_indexed_table(db, "TEXT")
    assert db.execute(f"SELECT * FROM ix_seal WHERE {condition}").fetchall() == []

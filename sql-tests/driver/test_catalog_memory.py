"""A catalog's segments are written in bounded memory, however large they are."""

import ctypes
import sqlite3
from contextlib import closing

import pytest
from index_harness import assert_query_matches_table, disable_sync, get_status, run_command
from support import build_series_sql, connect, needs_sqlite, query_scalar

SQLITE = ctypes.CDLL("libsqlite3.so.0")
SQLITE.sqlite3_memory_highwater.restype = SQLITE.sqlite3_memory_used.restype = ctypes.c_int64
MAX_MEMORY_BYTES = 64_000_000
CREATE = "CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits)"
REFRESH = "INSERT INTO ix(ix) VALUES ('refresh')"
REBUILD = "INSERT INTO ix(ix) VALUES ('rebuild')"

# Expressions for the filter of row i. Each averages 1 MB, and contains the key i.
UNIFORM = "bloom_add(bloom_union(bloom_new(8000003, 3), (SELECT keys FROM inputs)), i)"
MIXED = "bloom_add(bloom_union(bloom_new(7000001 + i * 20011, 3), (SELECT keys FROM inputs)), i)"
KEY_LIST = "bloom_add((SELECT long_keys FROM inputs), i)"
EVERY_KIND = (
    f"CASE WHEN i % 20 = 0 THEN NULL WHEN i % 20 = 1 THEN {KEY_LIST}"
    f" WHEN i % 20 = 2 THEN bloom_add((SELECT layers FROM inputs), i) ELSE {MIXED} END"
)


@pytest.fixture(name="db")
def open_file_database(path):
    with closing(connect(path)) as db:
        disable_sync(db)
        db.execute(
            "CREATE TABLE inputs AS SELECT bloom_keys(-i) FILTER (WHERE i <= 20000) AS keys,"
            f" bloom_keys(-i) AS long_keys, NULL AS layers FROM {build_series_sql(1, 125_000)}"
        )
        db.execute(
            "UPDATE inputs SET layers = bloom_union(bloom_add(bloom_new(1e-6), 0), long_keys)"
        )
        yield db
    path.unlink()


def measure_peak_memory(db, sql):
    initial_bytes = SQLITE.sqlite3_memory_used()
    SQLITE.sqlite3_memory_highwater(1)
    db.execute(sql)
    return SQLITE.sqlite3_memory_highwater(0) - initial_bytes


def insert_filters(db, expression, first, count, column="bits"):
    """Inserts one row per statement, since INSERT ... SELECT may buffer all of its rows."""
    sql = f"INSERT INTO t(rowid, {column}) SELECT i, {expression} FROM (SELECT ? AS i)"
    db.executemany(sql, zip(range(first, first + count)))


def assert_one_exact_segment(db):
    assert get_status(db)["groups"] == 1 and get_status(db)["waiting"] == 0
    run_command(db, "check")  # compares every bit with the source table
    assert_query_matches_table(db, "SELECT rowid FROM {t} WHERE bloom_contains(bits, ?)", (7,))


@pytest.mark.parametrize(
    "expression", [UNIFORM, EVERY_KIND, KEY_LIST], ids=["uniform", "mixed", "key lists"]
)
def test_create_uses_bounded_memory(db, expression):
    db.execute("CREATE TABLE t(bits)")
    insert_filters(db, expression, 1, 70 if expression == KEY_LIST else 125)
    assert measure_peak_memory(db, CREATE) < MAX_MEMORY_BYTES
    assert_one_exact_segment(db)


def test_merges_and_rebuild_use_bounded_memory(db):
    db.execute("CREATE TABLE t(bits)")
    insert_filters(db, EVERY_KIND, 1, 60)
    db.execute(CREATE)
    insert_filters(db, EVERY_KIND, 61, 50)
    db.execute("DELETE FROM t WHERE rowid IN (30, 42)")
    assert measure_peak_memory(db, REFRESH) < MAX_MEMORY_BYTES
    assert_one_exact_segment(db)
    db.execute("UPDATE t SET bits = bloom_add(bits, 7) WHERE rowid % 7 = 0")
    assert measure_peak_memory(db, REFRESH) < MAX_MEMORY_BYTES
    assert_one_exact_segment(db)
    assert measure_peak_memory(db, REBUILD) < MAX_MEMORY_BYTES
    assert_one_exact_segment(db)


def test_a_large_filter_is_in_memory_once(db):
    db.execute("CREATE TABLE t(bits)")
    insert_filters(db, MIXED, 1, 20)
    insert_filters(db, "bloom_add(bloom_new(640000000, 3), 7)", 21, 1)
    assert measure_peak_memory(db, CREATE) < 80_000_000 + 4_000_000
    assert_one_exact_segment(db)


@needs_sqlite(3, 31)
@pytest.mark.parametrize(
    "columns, inserted_column",
    [("g AS (1), bits, other DEFAULT x'00'", "bits"), ("stored, bits AS (stored)", "stored")],
)
def test_generated_columns_are_read_without_blob_handles(db, columns, inserted_column):
    db.execute(f"CREATE TABLE t({columns})")
    insert_filters(db, EVERY_KIND, 1, 75, inserted_column)
    assert measure_peak_memory(db, CREATE) < MAX_MEMORY_BYTES
    assert_one_exact_segment(db)


def test_a_default_filter_that_no_row_stores_is_read(db):
    db.executescript("CREATE TABLE t(name); INSERT INTO t VALUES (1), (2)")
    default = query_scalar(db, "SELECT quote(bloom_build(7))")
    db.execute(f"ALTER TABLE t ADD COLUMN bits DEFAULT {default}")
    insert_filters(db, MIXED, 3, 70)
    db.execute(CREATE)
    assert_one_exact_segment(db)


def test_a_deferred_filter_is_verified_and_authorized(db):
    db.execute("CREATE TABLE t(bits)")
    insert_filters(db, MIXED, 1, 70)
    db.set_authorizer(lambda *args: sqlite3.SQLITE_IGNORE if args[1:3] == ("t", "bits") else 0)
    with pytest.raises(sqlite3.DatabaseError, match="authorizer"):
        db.execute(CREATE)
    db.set_authorizer(None)
    with db.blobopen("t", "bits", 69) as blob:
        blob[500_000] ^= 1
    with pytest.raises(sqlite3.OperationalError, match="rowid 69"):
        db.execute(CREATE)

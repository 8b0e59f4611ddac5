"""bloom_contains returns the same rows on a catalog as on its table, without reading filters."""

import random
import sqlite3

import pytest
from index_harness import (
    assert_query_matches_table,
    bypass_tracking,
    disable_sync,
    get_status,
    parametrize_refresh,
    run_command,
)
from support import build_series_sql, connect, needs_sqlite, query_scalar

KEY_COUNT = 3000


def generate_filter(db, rng, is_uniform):
    """Returns a small, overfilled filter, so that false positives are common."""
    series = build_series_sql(rng.randrange(KEY_COUNT), rng.choice([1, 9, 70, 400]))
    keys = f"(SELECT bloom_keys(i) FROM {series})"
    fixed = f"bloom_new({rng.choice([1, 7, 64, 999, 4096, 30011])}, {rng.choice([1, 2, 7, 40])})"
    kinds = [fixed, fixed, "bloom_new(0.2)", "bloom_new(1e-6)", "bloom_keys(NULL)"]
    kinds += ["bloom_add(bloom_new(0.1), 'first')"]  # which then grows
    if is_uniform:
        return query_scalar(db, f"SELECT bloom_union(bloom_new(1001, 3), {keys})")
    if rng.random() < 0.1:
        return query_scalar(db, "SELECT " + rng.choice(["NULL", *kinds]))
    return query_scalar(db, f"SELECT bloom_union({rng.choice(kinds)}, {keys})")


def apply_random_change(db, writer, rng, is_uniform):
    file = f"f{rng.randrange(400)}"
    action = rng.choices(range(6), [6, 4, 1, 1, 1, 0.3])[0]
    if action == 0:
        writer.execute("REPLACE INTO t VALUES (?, ?)", (file, generate_filter(db, rng, is_uniform)))
    elif action == 1:
        keys = f"(SELECT bloom_keys(i) FROM {build_series_sql(rng.randrange(KEY_COUNT), 50)})"
        sql = f"UPDATE t SET bits = bloom_union(bits, {keys}) WHERE file = ? AND bits NOT NULL"
        db.execute(sql, (file,))
    elif action == 2:
        writer.execute(
            "UPDATE t SET bits = ? WHERE file = ?", (generate_filter(db, rng, is_uniform), file)
        )
    elif action == 3:
        writer.execute(
            "DELETE FROM t WHERE file = ? OR rowid = (SELECT max(rowid) FROM t)", (file,)
        )
    elif action == 4:
        writer.execute(
            "UPDATE OR REPLACE t SET rowid = ? WHERE file = ?", (rng.randint(-9, 99), file)
        )
    else:
        writer.execute("DELETE FROM t WHERE file GLOB ?", (f"*{rng.randrange(10)}",))


def compare_random_query(db, rng):
    a = rng.randrange(KEY_COUNT)
    a, b = (rng.choice([n, n, n, f"{n}.0", "first", None]) for n in (a, a + rng.randrange(60)))
    first, second = "bloom_contains(bits, ?1)", "bloom_contains(bits, ?2)"
    template = rng.choice(
        [
            f"SELECT rowid, file FROM {{t}} WHERE {first} AND ?2 IS ?2",
            f"SELECT * FROM {{t}} WHERE {first} AND {second}",
            f"SELECT file FROM {{t}} WHERE {first} OR {second}",
            f"SELECT file FROM {{t}} WHERE {first} AND NOT {second}",
            f"SELECT file, {second} FROM {{t}} WHERE {first} AND file > 'f2'",
            f"SELECT file FROM {{t}} WHERE {first} AND {second} ORDER BY rowid DESC LIMIT 2",
            "SELECT column1, file FROM (VALUES (?1), (?2)) JOIN {t}"
            " ON bloom_contains(bits, column1)",
            f"SELECT i, count(file) FROM {build_series_sql(0, 60)} LEFT JOIN {{t}}"
            f" ON file = 'f' || i AND {first} AND ?2 IS ?2 GROUP BY 1",
        ]
    )
    return assert_query_matches_table(db, template, (a, b))


@parametrize_refresh
@pytest.mark.parametrize("is_uniform", [False, True], ids=["mixed", "uniform"])
def test_random_changes_and_queries(path, refresh, is_uniform):
    rng = random.Random(f"{refresh} {is_uniform}")
    db, plain_connection = connect(path), sqlite3.connect(path, isolation_level=None)
    for connection in db, plain_connection:
        disable_sync(connection)
    db.execute("CREATE TABLE t(file TEXT PRIMARY KEY, bits BLOB)")
    rows = [(f"f{i}", generate_filter(db, rng, is_uniform)) for i in range(150)]
    db.executemany("INSERT INTO t VALUES (?, ?)", rows)
    db.execute(f"CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits, refresh={refresh})")
    row_count = 0
    for _ in range(40):
        should_roll_back = rng.random() < 0.2
        db.execute("BEGIN" if should_roll_back else "")
        for _ in range(rng.randint(1, 12)):
            apply_random_change(
                db,
                plain_connection if refresh == "manual" and not should_roll_back else db,
                rng,
                is_uniform,
            )
        if rng.random() < 0.4 and refresh == "manual":
            run_command(db, "refresh")
        row_count += sum(compare_random_query(db, rng) for _ in range(8))
        run_command(db, "check")
        db.rollback()
    assert row_count > 1000 and get_status(db)["covered"] > 50


def create_shard_catalog(db, count, keys=2000):
    db.execute("CREATE TABLE t(file TEXT PRIMARY KEY, bits BLOB)")
    db.execute(
        f"INSERT INTO t SELECT i / {keys}, bloom_build(i, 1e-6)"
        f" FROM {build_series_sql(0, count * keys)} GROUP BY 1"
    )
    db.execute("INSERT INTO t SELECT 'list', bloom_keys('listed') UNION ALL SELECT 'none', NULL")
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits)")


@needs_sqlite(3, 40)  # older releases apply the length limit to the whole row
def test_a_search_reads_no_covered_filter(db):
    create_shard_catalog(db, 5)
    db.execute("SELECT * FROM ix").fetchall()
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 5000)  # reading a filter is now an error
    with pytest.raises(sqlite3.DataError):
        db.execute("SELECT file FROM t WHERE bloom_contains(bits, 4321)")
    for where, files in {
        "bloom_contains(bits, 4321)": "2,none",
        "bloom_contains(bits, 'listed')": "list,none",
        "bloom_contains(bits, 1) AND bloom_contains(bits, 2)": "0,none",
        "bloom_contains(bits, 1) OR bloom_contains(bits, 2001)": "0,1,none",
    }.items():
        assert sorted(
            query_scalar(db, f"SELECT group_concat(file) FROM ix WHERE {where}").split(",")
        ) == files.split(",")


def test_adding_keys_to_a_filter_rewrites_few_pages(db):
    create_shard_catalog(db, 100)
    page_count = query_scalar(db, "SELECT count(*) FROM ix_data")
    for key in range(20):
        db.execute("UPDATE t SET bits = bloom_add(bits, ?) WHERE file = '99'", (f"new {key}",))
        previous_changes = db.total_changes
        run_command(db, "refresh")
        assert db.total_changes - previous_changes < page_count / 8
    assert get_status(db)["bytes"] < 1.4 * query_scalar(db, "SELECT sum(length(bits)) FROM t")


@pytest.mark.parametrize("bits", ["bloom_add(bits, 'more')", "bloom_union(bits, bloom_keys(i))"])
def test_check_detects_an_untracked_filter_change(db, bits):
    create_shard_catalog(db, 2)
    new_bits = f"(SELECT {bits} FROM {build_series_sql(-900, 900)})"
    with bypass_tracking(db):
        db.execute(f"UPDATE t SET bits = {new_bits} WHERE file = '1'")
    with pytest.raises(sqlite3.DatabaseError, match="corrupt"):
        run_command(db, "check")


def test_an_invalid_filter_indexed_by_auto_refresh_fails_all_but_refresh(db):
    db.execute("CREATE TABLE f(bits)")
    db.execute("CREATE VIRTUAL TABLE f_ix USING bloom_catalog(f, bits, refresh=auto)")
    for value in "bloom_new()", "'junk'", "bloom_new()", "bloom_new()":
        db.execute(f"INSERT INTO f VALUES ({value})")
    run_command(db, "refresh", "f_ix")
    for sql in (
        "SELECT rowid FROM f_ix WHERE bloom_contains(bits, 1)",
        "INSERT INTO f_ix(f_ix) VALUES ('check')",
        "INSERT INTO f_ix(f_ix) VALUES ('rebuild')",
    ):
        with pytest.raises(sqlite3.OperationalError, match="rowid 2"):
            db.execute(sql).fetchall()

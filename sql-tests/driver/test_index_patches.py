"""Scattered dirty rows are indexed in patch segments, whose size and cost stay bounded."""

import random
import sqlite3

import pytest
from index_harness import (
    assert_index_valid,
    bypass_tracking,
    count_vm_steps,
    find_rows_by_trace,
    get_status,
    open_indexed_logs,
    parametrize_refresh,
    run_command,
)
from index_reader import Index
from support import build_series_sql, query_scalar


def update_random_rows(db, rng, row_count, update_count):
    db.executemany(
        "UPDATE logs SET trace = ? WHERE id = ?",
        [(f"t{rng.random()}", 3 * rng.randint(1, row_count)) for _ in range(update_count)],
    )


def assert_has_patches(db):
    segments = Index(dict(db.execute("SELECT id, bytes FROM ix_data"))).segments
    assert any(segment.is_patch for segment in segments)


def get_fresh_size(db):
    db.execute("CREATE VIRTUAL TABLE fresh USING bloom_index(logs, trace, user)")
    size = get_status(db, "fresh")["bytes"]
    db.execute("DROP TABLE fresh")
    return size


@parametrize_refresh
@pytest.mark.parametrize("seed", range(3))
def test_lookups_after_scattered_writes(refresh, seed):
    db, rng = open_indexed_logs(refresh=refresh, row_count=20000), random.Random(seed)
    db.execute("CREATE INDEX btree ON logs(trace)")
    statements = [
        "UPDATE logs SET trace = :trace WHERE id = :id",
        "REPLACE INTO logs(id, trace, user) VALUES (:id, :trace, :id)",
        "UPDATE OR REPLACE logs SET id = :id + 7 WHERE id = :id",
        "UPDATE logs SET trace = NULL, user = NULL WHERE id = :id",
        "DELETE FROM logs WHERE id = :id",
    ]
    hot_rowids, traces = [rng.randrange(-500, 61000) for _ in range(40)], []
    for _ in range(60):
        for _ in range(rng.choice([1, 20, 300])):
            rowid = rng.choice(hot_rowids) if rng.random() < 0.2 else rng.randrange(-500, 61000)
            traces.append(f"t{rng.randrange(25000)}")
            db.execute(
                rng.choices(statements, [4, 4, 1, 1, 1])[0], dict(id=rowid, trace=traces[-1])
            )
        if refresh == "manual" or rng.random() < 0.2:
            run_command(db, "refresh")
        sample = traces[-10:] + rng.choices(traces, k=20)
        for trace in sample:
            assert find_rows_by_trace(db, "ix", trace) == find_rows_by_trace(db, "logs", trace)
        for order in "ASC", "DESC":
            sql = f"SELECT id FROM {{}} WHERE trace IN ({','.join('?' * len(sample))})"
            actual, expected = (
                db.execute(f"{sql.format(source)} ORDER BY id {order}", sample).fetchall()
                for source in ("ix", "logs")
            )
            assert actual == expected
        run_command(db, "check")
    status = get_status(db)
    assert status["covered"] + status["waiting"] == query_scalar(db, "SELECT count(*) FROM logs")


def test_the_keys_of_a_row_are_in_its_latest_patch(db):
    """A conjunction needs all of a row's keys in one summary, including unchanged columns."""
    db.execute("CREATE TABLE t(a, b, line)")
    db.execute(f"INSERT INTO t SELECT i, -i, 'word ' || i FROM {build_series_sql(1, 20000)}")
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, a, b, line WORDS)")
    for assignment in "a = 'new'", "line = 'one two ' || line", "b = 1e300":
        db.execute(f"UPDATE t SET {assignment} WHERE rowid % 601 = 0")
        run_command(db, "refresh")
        assert_has_patches(db)
        for condition in [
            "a IS 'new' AND b IS -601",
            "a IS 'new' AND bloom_match(line, 'two word')",
            "b IS 1e300",
            "a IS 601",
        ]:
            sql = f"SELECT group_concat(rowid) FROM {{}} WHERE {condition}"
            assert query_scalar(db, sql.format("ix")) == query_scalar(db, sql.format("t"))
        run_command(db, "check")


def test_a_join_finds_patched_rows():
    db = open_indexed_logs(row_count=20000)
    db.execute("UPDATE logs SET user = -user WHERE user % 701 = 0")
    run_command(db, "refresh")
    assert_has_patches(db)
    sql = f"SELECT count(*) FROM {build_series_sql(-20000, 40001)} CROSS JOIN ix ON user IS i"
    assert query_scalar(db, sql) == 20000


def test_check_detects_a_stale_patched_row():
    db = open_indexed_logs(row_count=20000)
    db.execute("UPDATE logs SET trace = 'patched' WHERE id % 1800 = 0")
    run_command(db, "refresh")
    assert_has_patches(db)
    with bypass_tracking(db):
        db.execute("UPDATE logs SET trace = 'stale' WHERE id = 9000")
    with pytest.raises(sqlite3.DatabaseError, match="row 9000 has changed"):
        run_command(db, "check")


@parametrize_refresh
def test_the_size_stays_bounded_under_scattered_updates(refresh):
    db, rng = open_indexed_logs(refresh=refresh, row_count=20000), random.Random(1)
    fresh_size = get_fresh_size(db)
    for _ in range(300):
        update_random_rows(db, rng, 20000, 100)
        if refresh == "manual":
            run_command(db, "refresh")
        status = get_status(db)
        assert status["bytes"] <= 3 * fresh_size and status["groups"] <= 16
        assert status["waiting"] <= 5000
    assert_index_valid(db)


def test_a_scattered_update_does_not_read_its_block():
    """Reading a block of 512 rows takes more than 2,000 VM steps."""
    db = open_indexed_logs(row_count=200_000)
    update_random_rows(db, random.Random(1), 200_000, 200)
    assert count_vm_steps(db, lambda: run_command(db, "refresh")) < 200 * 200


def test_the_amortized_cost_of_an_update_is_independent_of_the_row_count():
    for row_count in 20_000, 200_000:
        db, rng = open_indexed_logs(refresh="auto", row_count=row_count), random.Random(1)
        step_count = count_vm_steps(db, lambda: update_random_rows(db, rng, row_count, 20000), 100)
        assert step_count < 500 * 20000


def test_a_refresh_frees_the_space_of_the_oldest_fifth():
    db = open_indexed_logs(row_count=100_000)
    previous_size = get_status(db)["bytes"]
    db.execute("DELETE FROM logs WHERE user <= 20000")
    run_command(db, "refresh")
    assert get_status(db)["bytes"] < 0.85 * previous_size
    assert_index_valid(db)

"""Compares bloom_index with a scan and a B-tree index, in files with default settings."""

import itertools
import random
import sqlite3
import time
from collections.abc import Iterator

from data import MILLION
from harness import (
    Bench,
    Job,
    create_query_job,
    get_used_bytes,
    query_scalar,
    time_job,
    track_peak_memory,
)

TABLE = "CREATE TABLE logs(id INTEGER PRIMARY KEY, time INTEGER, trace TEXT, level TEXT)"
APPEND = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?)"
    " INSERT INTO logs(time, trace, level)"
    " SELECT 1700000000 + i, lower(hex(randomblob(16))), iif(i % 50, 'info', 'warn') FROM n"
)
INSERT_EVEN_ROWIDS = APPEND.replace("logs(time", "logs(id, time").replace(
    "SELECT 1700000000", "SELECT 2 * i, 1700000000"
)
INDEX = "CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, refresh=auto)"
BTREE = "CREATE INDEX btree ON logs(trace)"
LOOKUP = "SELECT * FROM {} WHERE trace = ?"
SCAN = "logs NOT INDEXED"
SCATTERED_WRITES = {
    "update": "UPDATE logs SET trace = lower(hex(randomblob(16))) WHERE id = ?",
    "insert": "INSERT INTO logs VALUES (?, 1700000000, lower(hex(randomblob(16))), 'info')",
}
ROWS_PER_COMMIT = 1000


def create_logs(bench: Bench, name: str, rows: int) -> sqlite3.Connection:
    (bench.directory / name).unlink(missing_ok=True)
    db = bench.connect(name)
    db.execute(TABLE)
    db.execute(APPEND, (rows,))
    return db


def sample_traces(db: sqlite3.Connection, count: int) -> list[str]:
    first, last = (query_scalar(db, f"SELECT {end}(id) FROM logs") for end in ("min", "max"))
    rowids = random.Random(1).sample(range(first, last + 1), count)
    sql = "SELECT trace FROM logs WHERE id >= ? ORDER BY id LIMIT 1"
    return [query_scalar(db, sql, rowid) for rowid in rowids]


def create_lookup_job(db: sqlite3.Connection, table: str, traces: Iterator[str], count: int) -> Job:
    """Returns a job that looks up the next `count` of `traces`, so that no run repeats one."""

    def job() -> None:
        for trace in itertools.islice(traces, count):
            assert db.execute(LOOKUP.format(table), (trace,)).fetchall()

    return job


def create_cold_lookup_job(bench: Bench, name: str, traces: Iterator[str], count: int) -> Job:
    def job() -> None:
        for _ in range(count):
            db = bench.connect(name, load_baselines=False)
            create_lookup_job(db, "ix", traces, 1)()
            db.close()

    return job


def measure_build(
    db: sqlite3.Connection, sql: str, rows: int, undo: str = ""
) -> tuple[float, float]:
    """Returns the ns and bytes per row of `sql`. With `undo`, uses the faster of two runs."""
    before = get_used_bytes(db)
    best = time_job(create_query_job(db, sql))
    if undo:
        db.execute(undo)
        best = min(best, time_job(create_query_job(db, sql)))
    return best / rows, (get_used_bytes(db) - before) / rows


def measure_lookups(bench: Bench, rows: int) -> sqlite3.Connection:
    bench.print_heading(f"bloom_index, {rows:,} rows: ns")
    db = create_logs(bench, "logs.db", rows)
    traces = iter(sample_traces(db, 10_000))
    with track_peak_memory() as peak:
        bloom_result = measure_build(db, INDEX, rows, "DROP TABLE ix")
    bench.report_case("memory to build, MB", {"bloom": peak[0] / 1e6})
    jobs = {
        "bloom": create_lookup_job(db, "ix", traces, 500),
        "scan": create_lookup_job(db, SCAN, traces, 1),
    }
    bench.compare_jobs("find one id", {"bloom": 500, "scan": 1}, jobs, rounds=3)
    jobs["bloom"] = create_cold_lookup_job(bench, "logs.db", traces, 200)
    bench.compare_jobs("open the file and find one id", {"bloom": 200, "scan": 1}, jobs, rounds=3)
    if rows > 10 * MILLION:
        bench.report_case("build, a row", {"bloom": bloom_result[0]})
        return db
    btree_result = measure_build(db, BTREE, rows, "DROP INDEX btree")
    bench.report_case("build, a row", {"bloom": bloom_result[0], "B-tree": btree_result[0]})
    bench.report_case("bytes a row", {"bloom": bloom_result[1], "B-tree": btree_result[1]})
    jobs = {
        "bloom": create_lookup_job(db, "ix", traces, 500),
        "B-tree": create_lookup_job(db, "logs", traces, 500),
    }
    bench.compare_jobs("find one id, versus a B-tree", 500, jobs, rounds=3)
    db.execute("DROP INDEX btree")
    return db


def measure_appends(bench: Bench) -> None:
    bench.print_heading(
        "bloom_index with refresh=auto, 1,000 rows a commit onto 10,000,000: ns a row"
    )
    dbs = {
        name: create_logs(bench, f"{name}.db", 10 * MILLION) for name in ("bloom", "no", "btree")
    }
    dbs["bloom"].execute(INDEX)
    dbs["btree"].execute(BTREE)
    for mode in ("DELETE", "WAL"):
        for db in dbs.values():
            db.execute(f"PRAGMA journal_mode = {mode}")
        bloom_result = create_query_job(dbs["bloom"], APPEND, 1000, times=512)
        jobs = {
            "bloom": bloom_result,
            "no index": create_query_job(dbs["no"], APPEND, 1000, times=512),
        }
        bench.compare_jobs(f"append, {mode} journal", 512_000, jobs, rounds=3)
        jobs = {
            "bloom": bloom_result,
            "B-tree": create_query_job(dbs["btree"], APPEND, 1000, times=32),
        }
        units = {"bloom": 512_000, "B-tree": 32_000}
        bench.compare_jobs(f"append, {mode} journal, versus a B-tree", units, jobs, rounds=1)
    for name, db in dbs.items():
        db.close()
        (bench.directory / f"{name}.db").unlink()


def compare_with_new_index(bench: Bench, case: str, db: sqlite3.Connection) -> None:
    db.execute("CREATE VIRTUAL TABLE fresh USING bloom_index(logs, trace)")
    names = {"bloom": "ix", "fresh": "fresh"}
    size = "SELECT sum(length(bytes)) / 1e6 FROM {}_data"
    bench.report_case(
        f"{case}: MB", {name: query_scalar(db, size.format(t)) for name, t in names.items()}
    )
    traces = iter(sample_traces(db, 3000))
    jobs = {name: create_lookup_job(db, table, traces, 500) for name, table in names.items()}
    bench.compare_jobs(f"{case}: find one id", 500, jobs, rounds=3)
    db.execute("DROP TABLE fresh")


def measure_incremental_growth(bench: Bench) -> None:
    bench.print_heading("bloom_index, grown by commits of 1,000 rows: ns")
    db = create_logs(bench, "logs.db", 0)
    db.execute(INDEX)
    longest = 0
    for _ in range(10_000):
        start = time.perf_counter_ns()
        db.execute(APPEND, (1000,))
        longest = max(longest, time.perf_counter_ns() - start)
    bench.report_case("the longest of 10,000 commits, ms", {"bloom": longest / 1e6})
    compare_with_new_index(bench, "10,000,000 rows", db)
    db.close()
    db = create_logs(bench, "logs.db", 0)
    db.execute(INDEX)
    for _ in range(365):
        create_query_job(db, APPEND, 1000, times=30)()
        db.execute("DELETE FROM logs WHERE id <= (SELECT max(id) FROM logs) - 30 * 30000")
    compare_with_new_index(bench, "365 days of 30,000 rows, 30 kept", db)


def measure_index(bench: Bench) -> None:
    for rows in [100_000, 10 * MILLION] + [100 * MILLION] * bench.include_largest:
        measure_lookups(bench, rows).close()
    measure_appends(bench)
    measure_incremental_growth(bench)


def create_write_job(db: sqlite3.Connection, sql: str, rowids: list[int]) -> Job:
    """Returns a job that runs `sql` for each of `rowids`, committing every ROWS_PER_COMMIT."""

    def job() -> None:
        for start in range(0, len(rowids), ROWS_PER_COMMIT):
            db.execute("BEGIN")
            db.executemany(sql, zip(rowids[start : start + ROWS_PER_COMMIT]))
            db.execute("COMMIT")

    return job


def measure_scattered_writes(bench: Bench, operation: str, rows: int, write_count: int) -> None:
    """The table has even rowids, so that inserts with odd rowids fall between its rows."""
    positions = random.Random(1).sample(range(1, rows + 1), write_count)
    rowids = [2 * position - (operation == "insert") for position in positions]
    dbs = {name: create_logs(bench, f"{name}.db", 0) for name in ("bloom", "B-tree")}
    for db, index_sql in zip(dbs.values(), (INDEX, BTREE), strict=True):
        db.execute(INSERT_EVEN_ROWIDS, (rows,))
        db.execute(index_sql)
    sql = SCATTERED_WRITES[operation]
    jobs = {name: create_write_job(db, sql, rowids) for name, db in dbs.items()}
    case = f"{rows:,} rows, {write_count:,} {operation}s"
    bench.compare_jobs(f"{case}: a row", write_count, jobs, rounds=1)
    compare_with_new_index(bench, case, dbs["bloom"])
    for name, db in dbs.items():
        db.close()
        (bench.directory / f"{name}.db").unlink()


def measure_updates(bench: Bench) -> None:
    bench.print_heading("bloom_index with refresh=auto, random rowids, 1,000 a commit: ns")
    for rows, operation in itertools.product([500_000, 5 * MILLION], SCATTERED_WRITES):
        measure_scattered_writes(bench, operation, rows, 20_000)

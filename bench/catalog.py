"""Compares bloom_catalog with the same query on its source table."""

import itertools
import random
import sqlite3
from collections.abc import Iterator

from harness import Bench, Job, create_query_job, query_scalar, time_job, track_peak_memory
from index import measure_build

FILTER = (
    "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?2)"
    " SELECT bloom_build((?1 << 32) + i) FROM n)"
)
SEARCH = "SELECT file FROM {} WHERE bloom_contains(bits, ?)"
JOIN_SEARCH = "SELECT file FROM probe_keys JOIN {} ON bloom_contains(bits, v)"


def create_search_job(db: sqlite3.Connection, table: str, keys: Iterator[int], count: int) -> Job:
    def job() -> None:
        for key in itertools.islice(keys, count):
            assert db.execute(SEARCH.format(table), (key,)).fetchall()

    return job


def measure_catalog(
    bench: Bench, label: str, count: int, min_key_count: int, max_key_count: int
) -> None:
    """Uses `count` scalable filters of different sizes, with an FPR of 1%."""
    bench.print_heading(f"bloom_catalog, {label}: ns")
    rng = random.Random(1)
    db = bench.connect(f"{label}.db")
    db.executescript("CREATE TABLE shards(file TEXT PRIMARY KEY, bits BLOB); BEGIN")
    sizes = [(i, rng.randint(min_key_count, max_key_count)) for i in range(count)]
    db.executemany(f"INSERT INTO shards VALUES ('shard-' || ?1, {FILTER})", sizes)
    db.execute("COMMIT")
    size = query_scalar(db, "SELECT sum(length(bits)) FROM shards")
    create = "CREATE VIRTUAL TABLE ix USING bloom_catalog(shards, bits)"
    with track_peak_memory() as peak:
        build_time, catalog_bytes = measure_build(db, create, 1, "DROP TABLE ix")
    bench.report_case("build, MB/s", {"bloom": size / build_time * 1000})
    bench.report_case("memory to build, MB", {"bloom": peak[0] / 1e6})
    bench.report_case("size, MB", {"bloom": catalog_bytes / 1e6, "filters": size / 1e6})
    keys = iter(lambda: (rng.randrange(count) << 32) + rng.randint(1, min_key_count), 0)
    jobs = {
        "bloom": create_search_job(db, "ix", keys, 300),
        "table": create_search_job(db, "shards", keys, 3),
    }
    bench.compare_jobs("one value", {"bloom": 300, "table": 3}, jobs)
    db.execute("CREATE TEMP TABLE probe_keys(v)")
    db.executemany("INSERT INTO probe_keys VALUES (?)", zip(itertools.islice(keys, 50)))
    jobs = {
        "bloom": create_query_job(db, JOIN_SEARCH.format("ix")),
        "table": create_query_job(db, JOIN_SEARCH.format("shards")),
    }
    bench.compare_jobs("a list of 50 values", 1, jobs, rounds=2)
    db.execute("UPDATE shards SET bits = bloom_add(bits, 'new') WHERE rowid = ?", (count,))
    refresh = time_job(create_query_job(db, "INSERT INTO ix(ix) VALUES ('refresh')"))
    bench.report_case("refresh after adding a key", {"bloom": refresh, "build": build_time})
    db.close()
    (bench.directory / f"{label}.db").unlink()


def measure_catalogs(bench: Bench) -> None:
    measure_catalog(bench, "10,000 filters of about 12 KB", 10_000, 5000, 15_000)
    measure_catalog(bench, "365 filters of about 1.2 MB", 365, 800_000, 1_200_000)
    measure_catalog(bench, "100,000 filters of about 160 bytes", 100_000, 50, 150)

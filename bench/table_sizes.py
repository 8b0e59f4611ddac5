"""Measures bloom tables of a million to a billion URLs, beside a PRIMARY KEY table.

Each table is loaded to nearly its capacity without a journal. Its last keys are then added and
timed, in enough commits to pass through every step of a compaction.
"""

import itertools
import os
import random
import shutil
import sqlite3
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from data import MILLION, open_keys
from harness import Bench, Job, create_query_job, query_scalar, time_job, track_peak_memory
from table import INSERT, KINDS, LOOKUP

MAX_PRIMARY_KEY_COUNT = 20 * MILLION
TIMED_COMMIT_COUNT = 20
TIMED_SHARE = 0.04
MERGE = "INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(v) FROM {}"
MEGABYTE = 1_000_000


def build_url_sql(first: int, count: int) -> str:
    """Returns a subquery of the keys [first, first + count), which lie within one million."""
    copy, offset = divmod(first, MILLION)
    return (
        f"(SELECT v || '&{copy}' AS v FROM members"
        f" WHERE rowid BETWEEN {offset + 1} AND {offset + count})"
    )


def connect_with_urls(bench: Bench, path: Path) -> sqlite3.Connection:
    db = bench.connect(str(path))
    db.execute("PRAGMA synchronous = OFF")
    db.execute("ATTACH ? AS source", (str(bench.directory / open_keys(bench, "URLs").file),))
    db.execute("PRAGMA source.cache_size = -1000000")
    query_scalar(db, "SELECT max(v) FROM (SELECT v FROM members UNION ALL SELECT v FROM others)")
    return db


def add_urls(db: sqlite3.Connection, sql: str, first: int, end: int) -> None:
    while first < end:
        count = min(end - first, MILLION - first % MILLION)
        db.execute(sql.format(build_url_sql(first, count)))
        first += count


def count_loaded_keys(capacity: int) -> int:
    return capacity - min(round(capacity * TIMED_SHARE), TIMED_COMMIT_COUNT * MILLION)


def copy_loaded_table(bench: Bench, kind: str, capacity: int) -> Path:
    """Returns a copy of the file that has the first keys, which is created if it is missing."""
    path = bench.input_directory / f"loaded {kind} {capacity}.db"
    if not path.exists():
        partial_path = path.with_suffix(".partial")
        partial_path.unlink(missing_ok=True)
        db = connect_with_urls(bench, partial_path)
        db.execute("PRAGMA main.journal_mode = OFF")
        db.execute(KINDS[kind].format(f"capacity={capacity}"))
        if kind == "bloom":
            with track_peak_memory() as peak:
                add_urls(db, MERGE, 0, count_loaded_keys(capacity))
            bench.report_case(f"{capacity:,}: memory to load, MB", {"bloom": peak[0] / MEGABYTE})
        else:
            db.execute("PRAGMA main.cache_size = -2000000")
            add_urls(db, INSERT + "SELECT v FROM {}", 0, count_loaded_keys(capacity))
        db.close()
        partial_path.rename(path)
    copy = Path(shutil.copy(path, bench.directory / f"copy {kind}.db"))
    os.sync()  # so that the copy is not written to disk while it is timed
    return copy


def time_first_lookup(bench: Bench, path: Path, key: str, is_member: bool) -> int:
    def job() -> None:
        db = bench.connect(str(path), load_baselines=False)
        rows = db.execute("SELECT 1 FROM seen WHERE value = ?", (key,)).fetchall()
        db.close()
        assert rows or not is_member, f"{key!r} is missing from {path}"

    return time_job(job)


def measure_first_lookups(
    bench: Bench, paths: dict[str, Path], get_key: Callable[[int], str], key_indexes: range
) -> dict[str, float]:
    """Returns the median times. A negative index is an absent key."""
    rng = random.Random(key_indexes.start)
    times: dict[str, list[int]] = {kind: [] for kind in paths}
    for index in rng.choices(key_indexes, k=100):
        for kind, path in paths.items():
            kind_index = index if kind == "bloom" else rng.randrange(count_loaded_keys(MILLION))
            times[kind].append(time_first_lookup(bench, path, get_key(kind_index), kind_index >= 0))
    return {kind: statistics.median(values) / 1000 for kind, values in times.items()}


def measure_last_commits(bench: Bench, capacity: int) -> None:
    """Adds the last keys by 'merge', and times first lookups after each commit."""
    paths = {
        "bloom": copy_loaded_table(bench, "bloom", capacity),
        "PRIMARY KEY": copy_loaded_table(
            bench, "PRIMARY KEY", min(capacity, MAX_PRIMARY_KEY_COUNT)
        ),
    }
    db = connect_with_urls(bench, paths["bloom"])

    def get_key(index: int) -> str:
        url = query_scalar(db, "SELECT v FROM members WHERE rowid = ?", index % MILLION + 1)
        return f"{url}&{index // MILLION}"

    loaded_count = count_loaded_keys(capacity)
    batch_size = (capacity - loaded_count) // TIMED_COMMIT_COUNT
    commit_times = []
    lookup_times: dict[str, list[dict[str, float]]] = {"old": [], "newest": [], "absent": []}
    with track_peak_memory() as peak:
        for first in range(loaded_count, capacity, batch_size):
            commit_times.append(time_job(partial(add_urls, db, MERGE, first, first + batch_size)))
            key_indexes = range(first), range(first, first + batch_size), range(-first, 0)
            for samples, indexes in zip(lookup_times.values(), key_indexes, strict=True):
                samples.append(measure_first_lookups(bench, paths, get_key, indexes))
        misses = create_query_job(db, LOOKUP.format("others"))
        bench.compare_jobs(f"{capacity:,}: a miss, ns", MILLION, {"bloom": misses}, rounds=2)
    for name, samples in lookup_times.items():
        worst = max(samples, key=lambda times: times["bloom"] / times["PRIMARY KEY"])
        bench.report_case(f"{capacity:,}: first lookup, {name} key, at worst, µs", worst)
    for case, figure in {
        f"'merge' of {batch_size:,}, ns a key": statistics.mean(commit_times) / batch_size,
        "memory to merge and query, MB": peak[0] / MEGABYTE,
        "bytes a key": paths["bloom"].stat().st_size / capacity,
    }.items():
        bench.report_case(f"{capacity:,}: {case}", {"bloom": figure})
    db.close()


def measure_longest_commit(bench: Bench, capacity: int) -> None:
    """Runs commits of 1,000 keys, through at least one whole compaction."""
    db = connect_with_urls(bench, copy_loaded_table(bench, "bloom", capacity))
    first = count_loaded_keys(capacity)
    times, row_counts = [], []
    for start in range(first, capacity, 1000):
        change_count = db.total_changes
        times.append(time_job(partial(add_urls, db, MERGE, start, start + 1000)))
        row_counts.append(db.total_changes - change_count)
    bench.report_case(f"{capacity:,}: longest commit of 1,000, ms", {"bloom": max(times) / MILLION})
    bench.report_case(f"{capacity:,}: most rows that one writes", {"bloom": max(row_counts)})
    db.close()


def create_insert_job(db: sqlite3.Connection, first: int, count: int) -> Job:
    """Returns a job that inserts the next `count` keys each time it runs."""
    starts = itertools.count(first, count)
    return lambda: db.execute(f"{INSERT} SELECT v FROM {build_url_sql(next(starts), count)}")


def compare_warm_tables(bench: Bench, capacity: int) -> None:
    dbs = {
        kind: connect_with_urls(bench, copy_loaded_table(bench, kind, capacity)) for kind in KINDS
    }
    for name, table in [("hit", "members"), ("miss", "others")]:
        for db in dbs.values():
            db.execute("PRAGMA temp.cache_size = -1000000")
            db.execute(
                f"CREATE TEMP TABLE {name} AS SELECT v || '&' || (rowid % 19) v FROM {table}"
            )
        jobs = {kind: create_query_job(db, LOOKUP.format(name)) for kind, db in dbs.items()}
        bench.compare_jobs(f"{capacity:,}: a warm {name}, ns", MILLION, jobs, rounds=2)
    jobs = {
        kind: create_insert_job(db, count_loaded_keys(capacity), 200_000)
        for kind, db in dbs.items()
    }
    bench.compare_jobs(f"{capacity:,}: INSERT, ns a key", 200_000, jobs, rounds=4)
    for db in dbs.values():
        db.close()


def measure_table_sizes(bench: Bench) -> None:
    bench.print_heading("The table, by its number of URLs")
    compare_warm_tables(bench, MAX_PRIMARY_KEY_COUNT)
    for millions in [1, 20, 100] + [1000] * bench.include_largest:
        measure_last_commits(bench, millions * MILLION)
        measure_longest_commit(bench, millions * MILLION)

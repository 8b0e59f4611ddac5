"""Compares the bloom table with a PRIMARY KEY table, in files with default settings."""

import sqlite3
from functools import partial

from data import MILLION, open_keys
from harness import Bench, Job, create_query_job, get_used_bytes, time_job

KINDS = {
    "bloom": "CREATE VIRTUAL TABLE seen USING bloom({})",
    "PRIMARY KEY": "CREATE TABLE seen(value TEXT PRIMARY KEY) WITHOUT ROWID",
}
INSERT = "INSERT OR IGNORE INTO seen(value) "
LOOKUP = "SELECT count(*) FROM {} WHERE EXISTS (SELECT 1 FROM seen WHERE value = v)"


def connect_with_source(bench: Bench, kind: str) -> sqlite3.Connection:
    db = bench.connect(f"seen {kind}.db")
    db.execute("ATTACH ? AS source", (str(bench.directory / open_keys(bench, "URLs").file),))
    db.execute("PRAGMA source.cache_size = -1000000")
    return db


def fill_table(
    db: sqlite3.Connection, kind: str, options: str = "", source: str = "members"
) -> None:
    db.execute("DROP TABLE IF EXISTS seen")
    db.execute(KINDS[kind].format(options))
    db.execute(INSERT + f"SELECT v FROM {source}")


def fill_table_by_merge(db: sqlite3.Connection) -> None:
    fill_table(db, "bloom", source="members LIMIT 0")
    db.execute("INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(v) FROM members")


def create_commit_job(
    db: sqlite3.Connection, size: int, count: int, reader: Job | None = None
) -> Job:
    """Returns a job that makes `count` commits of `size` new keys, running `reader` after each."""

    def job() -> None:
        for _ in range(count):
            db.execute(INSERT + f"SELECT v || random() FROM others LIMIT {size}")
            if reader:
                reader()

    return job


def compare_with_primary_key(bench: Bench) -> None:
    bench.print_heading("The table, a million URLs: ns a key")
    dbs = {kind: connect_with_source(bench, kind) for kind in KINDS}
    jobs: dict[str, Job] = {kind: partial(fill_table, db, kind) for kind, db in dbs.items()}
    bench.compare_jobs(
        "bulk insert by 'merge'",
        MILLION,
        jobs | {"bloom": partial(fill_table_by_merge, dbs["bloom"])},
        rounds=2,
    )
    bench.compare_jobs("bulk insert", MILLION, jobs, rounds=2)
    bench.report_case(
        "bytes a key", {kind: get_used_bytes(db) / MILLION for kind, db in dbs.items()}
    )
    for name, table in [("hits", "members"), ("misses", "others")]:
        jobs = {kind: create_query_job(db, LOOKUP.format(table)) for kind, db in dbs.items()}
        bench.compare_jobs(f"lookup: {name}", MILLION, jobs, rounds=2)
    for mode in ("DELETE", "WAL"):
        for db in dbs.values():
            db.execute(f"PRAGMA main.journal_mode = {mode}")
        for size, count in [(1, 200), (100, 40)]:
            jobs = {kind: create_commit_job(db, size, count) for kind, db in dbs.items()}
            bench.compare_jobs(f"commits of {size}, {mode} journal", size * count, jobs, rounds=3)
    readers = {
        kind: create_query_job(connect_with_source(bench, kind), LOOKUP.format("(SELECT 'x' v)"))
        for kind in dbs
    }
    jobs = {kind: create_commit_job(db, 1, 200, readers[kind]) for kind, db in dbs.items()}
    bench.compare_jobs("commit of 1, then another connection's lookup", 200, jobs, rounds=3)


def measure_grown_table(bench: Bench) -> None:
    bench.print_heading("A table with 100 times its capacity: ns a key")
    base, db = connect_with_source(bench, "base"), connect_with_source(bench, "grown")
    jobs: dict[str, Job] = {
        "bloom": partial(fill_table, db, "bloom", "capacity=1e4"),
        "default": partial(fill_table, base, "bloom"),
    }
    bench.compare_jobs("grown: bulk insert", MILLION, jobs, rounds=2)
    bench.report_case("grown: bytes a key", {"bloom": get_used_bytes(db) / MILLION})
    misses = LOOKUP.format("others")
    jobs = {"bloom": create_query_job(db, misses), "default": create_query_job(base, misses)}
    bench.compare_jobs("grown: misses", MILLION, jobs, rounds=3)


def measure_generations(bench: Bench) -> None:
    bench.print_heading(
        "Seven generations, each of a seventh of a million URLs or of a million: ns a key"
    )
    plain, db = connect_with_source(bench, "base"), connect_with_source(bench, "generations")
    fill_table(plain, "bloom")
    for label, capacity, step in [
        ("a million in all", MILLION // 7, 7),
        ("a million each", MILLION, 1),
    ]:
        fill_table(db, "bloom", f"generations=7, capacity={capacity}", "members LIMIT 0")
        for day in range(7):
            db.execute("INSERT INTO seen(seen) VALUES ('rotate')")
            keys = f"bloom_keys(v || {day}) FROM members WHERE rowid % {step} = 0"
            db.execute(f"INSERT INTO seen(seen, filter) SELECT 'merge', {keys}")
        misses = LOOKUP.format("others")
        bench.compare_jobs(
            f"{label}: misses",
            MILLION,
            {"bloom": create_query_job(db, misses), "plain": create_query_job(plain, misses)},
        )


def measure_maintenance(bench: Bench) -> None:
    bench.print_heading("A million URLs in a table with a capacity of 100 million: ms")
    db, other = connect_with_source(bench, "high capacity"), bench.connect("seen high capacity.db")
    fill_table(db, "bloom", "capacity=1e8")
    lookup = create_query_job(db, "SELECT 1 FROM seen('x')")
    keys = "v || random() AS v FROM others LIMIT 1000"
    merge_few = f"INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(v) FROM (SELECT {keys})"
    jobs = {
        "bloom": create_query_job(db, merge_few),
        "INSERT": create_query_job(db, f"{INSERT} SELECT {keys}"),
    }
    bench.compare_jobs("'merge' of 1,000 keys", MILLION, jobs)

    def roll_back() -> None:
        db.executescript(f"BEGIN; {INSERT} VALUES (random()); ROLLBACK")
        lookup()

    def time_lookup_after_schema_change() -> float:
        other.executescript("CREATE TABLE scratch(x); DROP TABLE scratch")
        return time_job(lookup) / MILLION

    bench.compare_jobs("roll one key back, and look one up", MILLION, {"bloom": roll_back})
    bench.report_case(
        "a lookup after another's schema change",
        {"bloom": min(time_lookup_after_schema_change() for _ in range(5))},
    )

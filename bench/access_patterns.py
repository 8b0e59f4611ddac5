"""Methods of passing a filter to a query, and operations on whole filters."""

import sqlite3

from data import MILLION, KeyDatabase, open_keys
from harness import Bench, Job, create_jobs_with_baseline, create_query_job, query_scalar
from scans import build_probe_sql

STORED = "(SELECT bits FROM temp.filters WHERE id = 0)"
LOADED = "(SELECT bloom_load(bits) FROM temp.filters WHERE id = 0)"


def store_filters(keys: KeyDatabase, bits: int) -> bytes:
    """Stores the filter of `members` under the ids 0 to 3."""
    blob: bytes = query_scalar(keys.db, "SELECT bloom_build(v, ?, 7) FROM members", bits)
    keys.db.execute("DROP TABLE IF EXISTS temp.filters")
    keys.db.execute("CREATE TEMP TABLE filters(id INTEGER PRIMARY KEY, bits)")
    keys.db.executemany("INSERT INTO filters VALUES (?, ?)", [(i, blob) for i in range(4)])
    return blob


def measure_stored_filters(bench: Bench) -> None:
    bench.print_heading("Stored filters, integer misses: ns a row")
    keys = open_keys(bench, "integers")
    db = keys.db
    db.execute("PRAGMA temp_store = MEMORY")

    def compare_with_bound_filter(
        case: str, sql: str, bound: str, blob: bytes, rows: int = keys.count
    ) -> None:
        bench.compare_jobs(
            case,
            rows,
            {"bloom": create_query_job(db, sql), "bound": create_query_job(db, bound, blob)},
        )

    bound = build_probe_sql("bloom_contains")
    for label, bits in [("12 MB", 96_000_000), ("1.2 MB", 9_600_000)]:
        blob = store_filters(keys, bits)
        compare_with_bound_filter(
            f"{label}, loaded", build_probe_sql("bloom_contains", source=LOADED), bound, blob
        )
    db.execute(f"CREATE TEMP VIEW hits AS SELECT v FROM others WHERE bloom_contains({LOADED}, v)")
    compare_with_bound_filter("1.2 MB, loaded in a view", "SELECT count(*) FROM hits", bound, blob)
    # These match no row, so the table is the same in every round.
    for name, change in [("UPDATE", "UPDATE members SET v = 0"), ("DELETE", "DELETE FROM members")]:
        change += " WHERE NOT bloom_contains({}, v)"
        compare_with_bound_filter(
            f"1.2 MB, loaded in {name}", change.format(LOADED), change.format("?1"), blob
        )
    db.execute("CREATE TEMP TABLE fire(x)")
    body = build_probe_sql("bloom_contains", source=LOADED)
    db.execute(f"CREATE TEMP TRIGGER scan AFTER INSERT ON fire BEGIN {body}; END")
    compare_with_bound_filter(
        "1.2 MB, loaded in a trigger", "INSERT INTO fire VALUES (1)", bound, blob
    )

    four_filters_sql = (
        "WITH f AS MATERIALIZED (SELECT id, bloom_load(bits) AS h FROM filters) SELECT count(*)"
        " FROM others JOIN f ON id = (v >> 1) % 4 WHERE {}(h, v)"
    )
    jobs = create_jobs_with_baseline(db, four_filters_sql, "bloom_contains", "never")
    bench.compare_jobs("1.2 MB, each row picks one of four loaded", keys.count, jobs, rounds=3)
    row_limit = " AND rowid <= 5000"
    plain = build_probe_sql("bloom_contains", source=STORED) + row_limit
    compare_with_bound_filter(
        "1.2 MB, not loaded, 5,000 rows", plain, bound + row_limit, blob, 5000
    )


def measure_query_forms(bench: Bench) -> None:
    bench.print_heading("Slow and fast query forms, 50,000 URLs against a million: ms")
    db = open_keys(bench, "URLs").db
    db.executescript(
        "CREATE TEMP TABLE some AS SELECT v FROM others LIMIT 50000;"
        "CREATE TEMP TABLE exact(v PRIMARY KEY) WITHOUT ROWID;"
        "INSERT OR IGNORE INTO exact SELECT v FROM members ORDER BY v;"
        "CREATE VIRTUAL TABLE temp.known USING bloom;"
        "INSERT INTO known(known, filter) SELECT 'merge', bloom_keys(v) FROM members"
    )
    built = "WITH f AS (SELECT bloom_build(v) AS bits FROM members) SELECT count(*) FROM some"
    known = "EXISTS (SELECT 1 FROM known WHERE value = some.v)"
    exact = "EXISTS (SELECT 1 FROM exact WHERE exact.v = some.v)"
    for case, fast, slow in [
        (
            "a filter built in a CTE: loaded, or joined",
            f"{built} WHERE bloom_contains((SELECT bloom_load(bits) FROM f), v)",
            f"{built}, f WHERE bloom_contains(bits, v)",
        ),
        (
            "the table before an exact test: CASE, or AND",
            f"SELECT count(*) FROM some WHERE CASE WHEN {known} THEN {exact} END",
            f"SELECT count(*) FROM some WHERE {known} AND {exact}",
        ),
    ]:
        bench.compare_jobs(
            case,
            MILLION,
            {"bloom": create_query_job(db, fast), "slow": create_query_job(db, slow)},
            rounds=2,
        )
    bound = "SELECT count(*) FROM others WHERE bloom_contains({}, v)"
    blob = query_scalar(db, "SELECT filter FROM known")
    jobs = {
        "bloom": create_query_job(db, bound.format("bloom_load(?)"), blob),
        "bound": create_query_job(db, bound.format("?"), blob),
    }
    bench.compare_jobs("bloom_load for each of a million rows", MILLION, jobs)


def compare_with_sqlite(bench: Bench) -> None:
    bench.print_heading("A million probed against a million: ns a row")
    for family in ("integers", "URLs"):
        keys = open_keys(bench, family)
        db = keys.db
        exact = create_query_job(
            db, "SELECT count(*) FROM others WHERE v IN (SELECT v FROM members)"
        )
        for kind, call in [("fixed", "v, 9600000, 7"), ("scalable", "v")]:
            built = f"(SELECT bloom_load(bloom_build({call})) FROM members)"
            jobs = {
                "bloom": create_query_job(db, build_probe_sql("bloom_contains", source=built)),
                "IN (SELECT)": exact,
            }
            bench.compare_jobs(f"{family}: build {kind} and probe", keys.count, jobs, rounds=2)
        store_filters(keys, 9_600_000)
        db.execute("BEGIN")
        db.execute("CREATE INDEX by_v ON members(v)")
        jobs = {
            "bloom": create_query_job(db, build_probe_sql("bloom_contains", source=LOADED)),
            "index": exact,
        }
        bench.compare_jobs(f"{family}: probe a stored filter", keys.count, jobs, rounds=2)
        db.execute("ROLLBACK")


def create_per_row_job(db: sqlite3.Connection, sql: str, rows: list[tuple[object, ...]]) -> Job:
    """Returns a job that runs `sql` once for each parameter tuple in `rows`."""

    def job() -> None:
        for row in rows:
            db.execute(sql, row).fetchone()

    return job


def measure_single_lookups(bench: Bench) -> None:
    bench.print_heading("One statement for each lookup, from Python: ns a statement")
    keys = open_keys(bench, "URLs")
    db = keys.db
    urls = db.execute("SELECT v FROM others LIMIT 20000").fetchall()
    db.execute("BEGIN")
    db.execute("CREATE VIRTUAL TABLE seen USING bloom")
    db.execute("INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(v) FROM members")
    db.execute("CREATE INDEX by_v ON members(v)")
    index = "SELECT 1 FROM members WHERE v = ?"
    jobs = {
        "bloom": create_per_row_job(db, "SELECT 1 FROM seen(?)", urls),
        "index": create_per_row_job(db, index, urls),
    }
    bench.compare_jobs("bloom table", len(urls), jobs)
    for label, bits, count in [("1.2 KB", 9600, 20_000), ("1.2 MB", 9_600_000, 200)]:
        blob = store_filters(keys, bits)
        rows = [(blob, *url) for url in urls[:count]]
        jobs = {
            "bloom": create_per_row_job(db, "SELECT bloom_contains(?, ?)", rows),
            "floor": create_per_row_job(db, "SELECT never(?, ?)", rows),
        }
        bench.compare_jobs(f"{label} filter, bound each time", count, jobs)
    db.execute("ROLLBACK")


def measure_small_filters(bench: Bench) -> None:
    bench.print_heading("Many small filters: ns a row")
    db = open_keys(bench, "integers").db
    db.execute("CREATE TEMP TABLE grouped(g, v, PRIMARY KEY (g, v)) WITHOUT ROWID")
    db.execute("INSERT OR IGNORE INTO grouped SELECT rowid / 10, v FROM members")
    for kind, arguments in [("fixed", "v, 96, 7"), ("scalable", "v")]:
        sql = f"SELECT count(f) FROM (SELECT {{}}({arguments}) AS f FROM grouped GROUP BY g)"
        jobs = create_jobs_with_baseline(db, sql, "bloom_build", "skip")
        bench.compare_jobs(f"GROUP BY making 100,000 {kind}", MILLION, jobs)
    db.execute(
        "CREATE TEMP TABLE shards AS SELECT bloom_build(v) AS bits FROM grouped GROUP BY g / 10"
    )
    sql = "SELECT count(*) FROM shards WHERE {}(bits, 12345)"
    jobs = create_jobs_with_baseline(db, sql, "bloom_contains", "never", times=20)
    bench.compare_jobs("one value looked up in 10,000 stored", 20 * 10_000, jobs)


def measure_whole_filters(bench: Bench) -> None:
    db = open_keys(bench, "integers").db
    bench.print_heading("Whole filters: ns a KB read (1,000 is 1 GB/s)")
    for label, bits, times in [("1.2 MB", 9_600_000, 200), ("120 MB", 960_000_000, 8)]:
        blob = query_scalar(db, "SELECT bloom_build(v, ?, 7) FROM members", bits)
        # An argument that depends on the row makes SQLite run every call.
        rows = f"FROM (SELECT rowid AS r FROM members LIMIT {times})"
        for name, call, reads in [
            ("bloom_valid", "bloom_valid({0})", 1),
            ("bloom_count", "bloom_count({0})", 1),
            ("bloom_add of one key", "bloom_add({0}, r)", 1),
            ("bloom_union of two", "bloom_union({0}, {0})", 2),
            ("bloom_intersect of two", "bloom_intersect({0}, {0})", 2),
        ]:
            sql = f"SELECT count({call.format('iif(r, ?1, NULL)')}) {rows}"
            kilobytes = reads * times * len(blob) / 1000
            bench.compare_jobs(
                f"{label}: {name}", kilobytes, {"bloom": create_query_job(db, sql, blob)}, rounds=2
            )

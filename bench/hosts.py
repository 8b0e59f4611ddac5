"""Times one list of SQL cases in the sqlite3 shell, Python's sqlite3 and Node.js's node:sqlite.

Each case is compared with a baseline in the same host. Times are CPU times, since the shell's wall
clock has a resolution of 1 ms. The shell prepares a statement at every run; the others reuse it.
"""

import json
import re
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import Bench

ROW_COUNTS = (1000, 500_000)
ROUND_COUNT = 3
MIN_JOB_NS = 5_000_000
MAX_REPEAT_COUNT = 200
SETUP = "PRAGMA synchronous = OFF; PRAGMA cache_size = -64000; PRAGMA journal_mode = MEMORY;"

# `shards` has a filter for each 100 rows, and `whole` has filters of all rows. `logs` has no index,
# and each of its copies has one. `probes` has 100 of their values.
SCHEMA = """
BEGIN;
CREATE TABLE logs(id INTEGER PRIMARY KEY, trace TEXT, line TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {row_count})
INSERT INTO logs SELECT i, printf('%08x', i * 2654435761 % 4294967296),
  printf('GET /api/%d req=%08x ok', i % 50, i * 2654435761 % 4294967296) FROM n;
CREATE TABLE probes AS SELECT id AS n, trace AS v FROM logs WHERE id % ({row_count} / 100) = 0;
CREATE TABLE shards AS SELECT (id - 1) / 100 AS id, bloom_build(id) AS bits,
  bloom_build(id, 1024, 7) AS fixed FROM logs GROUP BY 1;
CREATE TABLE whole AS SELECT bloom_build(id) AS integers, bloom_build(trace) AS texts,
  bloom_keys(id) AS list FROM logs;
CREATE VIRTUAL TABLE seen USING bloom(capacity={row_count});
INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(trace) FROM logs;
CREATE TABLE seen_plain(value PRIMARY KEY) WITHOUT ROWID;
INSERT INTO seen_plain SELECT trace FROM logs ORDER BY 1;
CREATE VIRTUAL TABLE empty USING bloom(capacity={row_count});
CREATE TABLE empty_plain(value PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE shards_copy AS SELECT * FROM shards;
CREATE VIRTUAL TABLE catalog_ix USING bloom_catalog(shards_copy, bits);
"""
INDEXED_COPY = """
CREATE TABLE {kind}_logs(id INTEGER PRIMARY KEY, trace TEXT, line TEXT);
INSERT INTO {kind}_logs SELECT * FROM logs;
CREATE VIRTUAL TABLE {kind}_ix USING bloom_index({kind}_logs, {column});
"""
INDEX_COLUMNS = {"values": "trace", "words": "line WORDS", "substrings": "line SUBSTRINGS"}
TRACE = f"{777 * 2654435761 % 2**32:08x}"  # of row 777
SEARCH_CONDITIONS = {
    "values": f"trace = '{TRACE}'",
    "words": f"bloom_match(line, '{TRACE}')",
    "substrings": f"line LIKE '%{TRACE}%'",
}


@dataclass(frozen=True)
class Case:
    """`sql` and `baseline_sql` are statements that are separated by semicolons."""

    name: str
    sql: str
    baseline_name: str
    baseline_sql: str


@dataclass(frozen=True)
class HostJob:
    sql_statements: list[str]
    repeat_count: int


def create_function_case(call: str, table: str = "logs", *, is_aggregate: bool = False) -> Case:
    """The baseline passes the same arguments to a function that does nothing."""
    noop_function = "skip" if is_aggregate else "always"
    template = "SELECT length({}) FROM {}" if is_aggregate else "SELECT count({}) FROM {}"
    baseline_call = noop_function + call[call.index("(") :]
    name = re.sub(r"\(SELECT (\S+) FROM whole\)", r"\1", call) + f" over {table}"
    return Case(name, template.format(call, table), "no-op", template.format(baseline_call, table))


def create_table_case(name: str, template: str, table: str, baseline: tuple[str, str]) -> Case:
    """`baseline` is a name, and the table that replaces `table` as the {0} of `template`."""
    return Case(name, template.format(table), baseline[0], template.format(baseline[1]))


def wrap_in_rollback(sql: str) -> str:
    return f"BEGIN; {sql}; ROLLBACK"


def list_function_cases() -> list[Case]:
    aggregates = {
        "logs": [
            "bloom_build(id)",
            "bloom_build(trace)",
            "bloom_build(id, 0.001)",
            "bloom_build(id, 100000, 7)",
            "bloom_keys(id)",
        ],
        "shards": ["bloom_union(fixed)", "bloom_intersect(fixed)"],
    }
    scalars = {
        "logs": [
            "bloom_contains((SELECT bloom_load(texts) FROM whole), trace)",
            "bloom_contains((SELECT bloom_load(list) FROM whole), id)",
            "bloom_contains((SELECT bloom_load(integers) FROM whole), id)",
            "bloom_key(id, trace)",
            "bloom_match(line, 'absent')",
        ],
        # SQLite may copy a subquery's BLOB for each row, so this case has few rows.
        "probes": ["bloom_contains((SELECT integers FROM whole), n)"],
        "shards": [
            "bloom_contains(bits, 777)",
            "bloom_new(0.01 + id * 1e-9)",
            "bloom_new(1024 + id % 8, 7)",
            "bloom_add(bits, -id)",
            "bloom_add(fixed, -id)",
            "bloom_union(fixed, fixed)",
            "bloom_intersect(fixed, fixed)",
            "bloom_count(bits)",
            "bloom_fpr(bits)",
            "bloom_info(bits)",
            "bloom_valid(bits)",
            "bloom_fpr(id, 100000, 7)",
            "bloom_bits(id + 1, 0.01)",
            "bloom_hashes(0.01 + id * 1e-9)",
        ],
        "whole": [
            "bloom_load(integers)",
            "bloom_add(integers, 0)",
            "bloom_count(integers)",
            "bloom_valid(integers)",
            "bloom_version()",
        ],
    }
    return [
        create_function_case(call, table, is_aggregate=calls_by_table is aggregates)
        for calls_by_table in (aggregates, scalars)
        for table, calls in calls_by_table.items()
        for call in calls
    ]


def list_table_cases() -> list[Case]:
    insert = "INSERT OR IGNORE INTO {0}(value) SELECT "
    join = "SELECT count(*) FROM logs CROSS JOIN {0} ON value = trace"
    templates = [
        ("one lookup", f"SELECT 1 FROM {{0}} WHERE value = '{TRACE}'", "seen"),
        ("100 lookups", "SELECT count(*) FROM probes CROSS JOIN {0} ON value = v", "seen"),
        ("up to 100,000 lookups", join + " WHERE id <= 100000", "seen"),
        ("one insert", wrap_in_rollback(insert + "'new'"), "seen"),
        ("insert up to 20,000", wrap_in_rollback(insert + "trace FROM logs LIMIT 20000"), "empty"),
    ]
    return [
        create_table_case(
            f"bloom table: {name}", template, table, ("primary key", f"{table}_plain")
        )
        for name, template, table in templates
    ]


def list_index_cases() -> list[Case]:
    scan = "SELECT count(always(trace, line)) FROM logs"
    append = wrap_in_rollback("INSERT INTO {0}(trace, line) SELECT v, v FROM probes")
    cases = []
    for kind, column in INDEX_COLUMNS.items():
        create = f"CREATE VIRTUAL TABLE new_ix USING bloom_index(logs, {column})"
        search = f"SELECT id FROM {{0}} WHERE {SEARCH_CONDITIONS[kind]}"
        cases += [
            Case(f"{kind}: build", wrap_in_rollback(create), "scan", scan),
            create_table_case(f"{kind}: search", search, f"{kind}_ix", ("scan", "logs")),
            create_table_case(f"{kind}: append 100", append, f"{kind}_logs", ("table", "logs")),
        ]
    in_list = "SELECT count(*) FROM {0} WHERE trace IN (SELECT v FROM probes)"
    create = wrap_in_rollback("CREATE VIRTUAL TABLE new_ix USING bloom_catalog(shards, bits)")
    search = "SELECT id FROM {0} WHERE bloom_contains(bits, 777)"
    join = (
        "SELECT count(*) FROM probes CROSS JOIN {0} ON bloom_contains(bits, n)"
        " WHERE probes.rowid <= 20"
    )
    return [
        *cases,
        create_table_case("values: search for 100", in_list, "values_ix", ("scan", "logs")),
        Case("bloom_status", "SELECT bloom_status('values_ix')", "scan", scan),
        Case("bloom_refresh, no changes", "SELECT bloom_refresh('values_ix')", "scan", scan),
        Case("catalog: build", create, "scan", "SELECT count(always(bits)) FROM shards"),
        create_table_case("catalog: search", search, "catalog_ix", ("scan", "shards")),
        create_table_case("catalog: search for 20", join, "catalog_ix", ("scan", "shards")),
    ]


def run_python_job(db: sqlite3.Connection, job: HostJob) -> float:
    start = time.process_time_ns()
    for _ in range(job.repeat_count):
        for sql in job.sql_statements:
            db.execute(sql).fetchall()
    return time.process_time_ns() - start


def run_in_python(bench: Bench, path: Path, jobs: list[HostJob]) -> list[float]:
    with closing(bench.connect(path.name)) as db:
        db.executescript(SETUP)
        return [run_python_job(db, job) for job in jobs]


def run_in_shell(bench: Bench, path: Path, jobs: list[HostJob]) -> list[float]:
    """The shell's timer reports once for each line of input."""
    lines = [f".load '{bench.library}'", f".load '{bench.baseline_library}'", SETUP, ".timer on"]
    lines += ["; ".join(job.sql_statements * job.repeat_count) + ";" for job in jobs]
    output = subprocess.check_output(["sqlite3", "-bail", path], input="\n".join(lines), text=True)
    times = re.findall(r"^Run Time: real \S+ user (\S+) sys (\S+)", output, re.MULTILINE)
    return [(float(user) + float(system)) * 1e9 for user, system in times]


def run_in_node(bench: Bench, path: Path, jobs: list[HostJob]) -> list[float]:
    request = {
        "path": str(path),
        "libraries": [bench.library, bench.baseline_library],
        "setup": SETUP,
        "jobs": [asdict(job) for job in jobs],
    }
    command = ["node", str(Path(__file__).with_suffix(".mjs"))]
    return list(json.loads(subprocess.check_output(command, input=json.dumps(request), text=True)))


HOSTS: dict[str, Callable[[Bench, Path, list[HostJob]], list[float]]] = {
    "shell": run_in_shell,
    "Python": run_in_python,
    "Node.js": run_in_node,
}


def create_database(db: sqlite3.Connection, row_count: int) -> None:
    copies = (INDEXED_COPY.format(kind=k, column=column) for k, column in INDEX_COLUMNS.items())
    db.executescript(SETUP + SCHEMA.format(row_count=row_count) + "".join(copies) + "COMMIT")


def calibrate_job(db: sqlite3.Connection, sql: str) -> HostJob:
    """Returns a job that repeats `sql` for about MIN_JOB_NS."""
    job = HostJob(sql.split("; "), 1)
    duration = run_python_job(db, job)
    if duration < 4 * MIN_JOB_NS:  # the first run includes preparation and cache misses
        duration = run_python_job(db, job)
    return HostJob(job.sql_statements, min(int(MIN_JOB_NS / (duration + 1)) + 1, MAX_REPEAT_COUNT))


def measure_cases(bench: Bench, cases: list[Case], row_count: int) -> None:
    bench.print_heading(f"Hosts, {row_count:,} rows: µs of CPU time for each run")
    path = bench.directory / f"hosts-{row_count}.db"
    schedule = [sql for case in cases for sql in [case.sql, case.baseline_sql] * ROUND_COUNT]
    with closing(bench.connect(path.name)) as db:
        create_database(db, row_count)
        jobs = {sql: calibrate_job(db, sql) for sql in dict.fromkeys(schedule)}
    best_times: dict[tuple[str, str], float] = {}
    for host, run_jobs in HOSTS.items():
        durations = run_jobs(bench, path, [jobs[sql] for sql in schedule])
        for sql, duration in zip(schedule, durations, strict=True):
            run_time = duration / jobs[sql].repeat_count / 1000
            best_times[host, sql] = min(run_time, best_times.get((host, sql), run_time))
    for case in cases:
        for host in HOSTS:
            figures = {
                "bloom": best_times[host, case.sql],
                case.baseline_name: best_times[host, case.baseline_sql],
            }
            bench.report_case(f"{case.name}, {host}", figures)
    path.unlink()


def measure_hosts(bench: Bench) -> None:
    cases = list_function_cases() + list_table_cases() + list_index_cases()
    for row_count in ROW_COUNTS:
        measure_cases(bench, cases, row_count)

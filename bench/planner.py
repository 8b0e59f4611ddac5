"""Times generated queries on an index and on its table, and prints the worst ratios."""

import argparse
import itertools
import math
import sqlite3
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import workload
from harness import Bench
from workload import TABLES, Query, Value

ALLOWANCE = 0.0002  # seconds of the index's time that a ratio ignores
TARGET_RATIO = 3
ABORT_RATIO = 30
PROGRESS_PERIOD = 20_000  # VM instructions
DEFAULT_ROW_COUNT, LONG_ROW_COUNT = 200_000, 10_000_000
DEFAULT_QUERY_COUNT = 300
MAX_TABLE_TIME = 0.05  # seconds, on tables over DEFAULT_ROW_COUNT
WORST_QUERY_COUNT = 15


@dataclass
class Measurement:
    query: Query
    use_literals: bool
    table_time: float  # seconds
    index_time: float
    is_aborted: bool  # `index_time` is a lower bound

    @property
    def ratio(self) -> float:
        return max(self.index_time - ALLOWANCE, 0) / self.table_time


class QueryTimer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.run_numbers = itertools.count()
        scan = Query(TABLES["plain"], "SELECT * FROM {t} WHERE trace = ?1", ("absent",))
        self.scan_time = min(self.time_query(scan, "plain", False) for _ in range(3))

    def time_query(
        self, query: Query, source: str, use_literals: bool, timeout: float = math.inf
    ) -> float:
        """Returns seconds, or infinity after `timeout`. A statement with literals is prepared for
        every run, as in a program that formats its SQL; one with parameters is cached."""
        sql, parameters = query.build_statement(source, use_literals=use_literals)
        if use_literals:
            sql += f" -- {next(self.run_numbers)}"
        deadline = time.perf_counter() + timeout
        self.db.set_progress_handler(lambda: time.perf_counter() > deadline, PROGRESS_PERIOD)
        try:
            start = time.perf_counter()
            self.db.execute(sql, parameters).fetchall()
            return time.perf_counter() - start
        except sqlite3.OperationalError as error:
            if time.perf_counter() <= deadline:
                raise sqlite3.OperationalError(f"{error}: {sql}") from error
            return math.inf
        finally:
            self.db.set_progress_handler(None, 0)

    def measure_query(
        self, query: Query, use_literals: bool, table_timeout: float = math.inf
    ) -> Measurement | None:
        """Returns the best times of up to 5 interleaved runs, or None after `table_timeout`."""
        table, table_time, index_time = query.table, math.inf, math.inf
        start = time.perf_counter()
        for run_index in range(5):
            run_time = self.time_query(query, table.name, use_literals, table_timeout)
            table_time = min(table_time, run_time)
            if math.isinf(table_time):
                return None
            timeout = 0.02 + min(ABORT_RATIO * table_time, 2 * TARGET_RATIO * table_time + 0.5)
            run_time = self.time_query(query, table.index_name, use_literals, timeout)
            index_time = min(index_time, run_time)
            elapsed = time.perf_counter() - start
            is_near_table = index_time - ALLOWANCE < 2 * table_time
            if elapsed > (0.01 if is_near_table else 0.2) and (is_near_table or run_index > 0):
                break
        is_aborted = math.isinf(index_time)
        index_time = timeout if is_aborted else index_time
        return Measurement(query, use_literals, table_time, index_time, is_aborted)


def measure_workload(
    timer: QueryTimer, row_count: int, seed: int, query_count: int
) -> list[Measurement]:
    """Times each query with literals and with parameters. Omits those that take over 60 scans on
    the table, or over MAX_TABLE_TIME: a long scan's ratio is the same on a smaller table."""
    measurements = []
    queries = workload.list_fixed_queries(timer.db)
    queries += workload.generate_queries(timer.db, seed, query_count)
    timeout = 60 * timer.scan_time if row_count <= DEFAULT_ROW_COUNT else MAX_TABLE_TIME
    omitted_count = 0
    for query in queries:
        for use_literals in (True, False) if query.values else (True,):
            measurement = timer.measure_query(query, use_literals, timeout)
            if measurement is None:
                omitted_count += 1
                break
            measurements.append(measurement)
    print(f"{omitted_count} of {len(queries)} queries timed out on the table\n")
    return measurements


def shorten_text(text: str, length: int = 420) -> str:
    return text if len(text) <= length else f"{text[:length // 2]} ... {text[-length // 2:]}"


def print_measurement(db: sqlite3.Connection, measurement: Measurement) -> None:
    query, use_literals = measurement.query, measurement.use_literals
    print(
        f"{'over ' * measurement.is_aborted}{measurement.ratio:,.1f}:"
        f" index {measurement.index_time * 1000:.3f} ms,"
        f" table {measurement.table_time * 1000:.3f} ms,"
        f" with {'literals' if use_literals else 'parameters'}"
    )
    print("   ", shorten_text(query.build_statement(query.table.index_name, use_literals=True)[0]))
    for label, source in ("index", query.table.index_name), ("table", query.table.name):
        sql, parameters = query.build_statement(source, use_literals=use_literals)
        plan = "; ".join(row[3] for row in db.execute(f"EXPLAIN QUERY PLAN {sql}", parameters))
        print(f"    {label}: {shorten_text(plan)}")


def print_ratios(db: sqlite3.Connection, measurements: list[Measurement], worst_count: int) -> None:
    for label, use_literals in ("literals", True), ("parameters", False):
        ratios = [m.ratio for m in measurements if m.use_literals == use_literals]
        over_count = sum(ratio > TARGET_RATIO for ratio in ratios)
        print(
            f"{len(ratios)} queries with {label}: median ratio {statistics.median(ratios):.2f},"
            f" {over_count} ({over_count / len(ratios):.1%}) over {TARGET_RATIO},"
            f" worst {max(ratios):,.1f}"
        )
    print("\nThe worst ratios, (index time - 0.2 ms) / table time:")
    worst_by_query = {m.query: m for m in sorted(measurements, key=lambda m: m.ratio)}
    for measurement in sorted(worst_by_query.values(), key=lambda m: -m.ratio)[:worst_count]:
        print_measurement(db, measurement)


def print_gains(timer: QueryTimer, seed: int) -> None:
    """Each figure is the median over 15 rare values, each of which is looked up once."""
    print(f"\nGain over a scan of {timer.scan_time * 1000:.1f} ms, with literals / parameters:")
    cases = {
        "a rare value": "trace = ?1",
        "and a range": "trace = ?1 AND ts > ?2",
        "and a common value": "trace = ?1 AND level = 'info'",
        "or a rare value": "(trace = ?1 OR account = ?2)",
        "or a rare value, and a common one": "(trace = ?1 OR account = ?2) AND level = 'info'",
        "with ORDER BY": "trace = ?1 ORDER BY ts DESC LIMIT 50",
        "a rare word with ORDER BY": "bloom_match(message, ?1) ORDER BY ts DESC LIMIT 50",
    }
    for name, (case, condition) in itertools.product(("plain", "btrees"), cases.items()):
        if case == "a rare value":  # brings the files into the OS cache
            for source in name, f"{name}_ix_data":
                timer.db.execute(f"SELECT count(*) FROM {source} NOT INDEXED").fetchall()
        table, gains = TABLES[name], []
        read_value = workload.create_generator(timer.db, table, f"{seed} {case}").read_value
        for use_literals in True, False:
            times = []
            for _ in range(15):
                column = "message" if "message" in condition else "trace"
                values: list[Value] = [read_value(column).split()[-1]]
                if "?2" in condition:
                    is_range = "ts >" in condition
                    values.append(workload.FIRST_TIMESTAMP if is_range else read_value("account"))
                query = Query(table, f"SELECT * FROM {{t}} WHERE {condition}", tuple(values))
                timeout = 0.005 + timer.scan_time / 20
                times.append(timer.time_query(query, table.index_name, use_literals, timeout))
            gains.append(timer.scan_time / statistics.median(times))
        figures = " / ".join(f"{gain:,.0f}" if gain else "aborted" for gain in gains)
        print(f"    {case}, on {name}: {figures}")


def print_times(timer: QueryTimer, case: str, query: Query, use_literals: bool = True) -> None:
    measurement = timer.measure_query(query, use_literals, 40 * timer.scan_time)
    if measurement is None:
        index_time = timer.time_query(query, query.table.index_name, use_literals)
        print(f"    {case}: index {index_time * 1000:.1f} ms, table over 40 scans")
        return
    print(
        f"    {case}: index {'over ' * measurement.is_aborted}{measurement.index_time * 1000:.1f}"
        f" ms, table {measurement.table_time * 1000:.1f} ms, ratio {measurement.ratio:.2f}"
    )


def print_list_times(timer: QueryTimer, seed: int) -> None:
    print("\nA list of 1,000 ids:")
    table = TABLES["plain"]
    generator = workload.create_generator(timer.db, table, seed)
    for column, mode in ("trace", "literals"), ("account", "parameters"):
        items = ", ".join(generator.bind_value(generator.read_value(column)) for _ in range(1000))
        query = generator.create_query(f"SELECT sum(ts) FROM {{t}} WHERE {column} IN ({items})")
        print_times(timer, f"{column}, {mode}", query, use_literals=mode == "literals")


def print_join_times(timer: QueryTimer) -> None:
    print("\nA join on two columns:")
    table, terms = TABLES["plain"], ["x.level = o.level", "x.trace = o.trace"]
    for row_count in 7500, 30_000:
        workload.create_outer_table(timer.db, table, "temp.joined", row_count)
        for condition in " AND ".join(terms), " AND ".join(reversed(terms)):
            query = Query(table, f"SELECT sum(x.ts) FROM joined o JOIN {{t}} x ON {condition}")
            print_times(timer, f"{row_count:,} rows, {condition}", query)
        timer.db.execute("DROP TABLE temp.joined")


def open_database(library: str, directory: Path, row_count: int) -> sqlite3.Connection:
    """Generates the database unless `directory` has it. Its data depends only on `row_count`."""
    directory.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(directory / f"planner-{row_count}.db", isolation_level=None)
    db.enable_load_extension(True)
    db.load_extension(library)
    if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        workload.create_database(db, row_count, seed=0)
    return db


def run_benchmark(
    library: str,
    directory: Path,
    row_count: int,
    seed: int = 0,
    query_count: int = DEFAULT_QUERY_COUNT,
    worst_count: int = WORST_QUERY_COUNT,
) -> None:
    print(f"\nThe planner: SQLite {sqlite3.sqlite_version}, {row_count:,} rows, seed {seed}")
    db = open_database(library, directory, row_count)
    timer = QueryTimer(db)
    print_ratios(db, measure_workload(timer, row_count, seed, query_count), worst_count)
    print_gains(timer, seed)
    print_list_times(timer, seed)
    if row_count <= DEFAULT_ROW_COUNT:
        print_join_times(timer)
    print(flush=True)
    db.close()


def measure_planner(bench: Bench) -> None:
    for row_count in [DEFAULT_ROW_COUNT] + [LONG_ROW_COUNT] * bench.include_largest:
        run_benchmark(bench.library, bench.directory, row_count)
        (bench.directory / f"planner-{row_count}.db").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the extension")
    parser.add_argument("--rows", type=int, default=DEFAULT_ROW_COUNT, help="the table size")
    parser.add_argument("--long", dest="rows", action="store_const", const=LONG_ROW_COUNT)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the queries")
    parser.add_argument("--queries", type=int, default=DEFAULT_QUERY_COUNT, help="the query count")
    parser.add_argument("--worst", type=int, default=WORST_QUERY_COUNT, help="ratios to print")
    parser.add_argument("--directory", type=Path, help="where to keep and reuse the database")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.directory or Path(temporary_directory)
        run_benchmark(
            options.library, directory, options.rows, options.seed, options.queries, options.worst
        )


if __name__ == "__main__":
    main()

"""Connections, interleaved timing, and the results table."""

import ctypes
import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Job = Callable[[], object]
Results = dict[str, dict[str, float]]  # case name -> implementation name -> measurement

HEADINGS = (
    "case",
    "bloom",
    "against",
    "its figure",
    "ratio",
    "to bare",
    "libbloom",
    "peer",
    "own cost",
)
WIDTHS = (56, 9, 11, 13, 7, 7, 8, 8, 8)


def create_query_job(db: sqlite3.Connection, sql: str, *parameters: object, times: int = 1) -> Job:
    """Returns a job that runs `sql` to completion, `times` times."""

    def job() -> None:
        for _ in range(times):
            db.execute(sql, parameters).fetchall()

    return job


def create_jobs_with_baseline(
    db: sqlite3.Connection,
    sql: str,
    function: str,
    noop_function: str,
    *parameters: object,
    times: int = 1,
) -> dict[str, Job]:
    """Returns two jobs, in which the {} of `sql` is `function` and `noop_function`."""
    return {
        "bloom": create_query_job(db, sql.format(function), *parameters, times=times),
        "floor": create_query_job(db, sql.format(noop_function), *parameters, times=times),
    }


def query_scalar(db: sqlite3.Connection, sql: str, *parameters: object) -> Any:
    return db.execute(sql, parameters).fetchone()[0]


def get_used_bytes(db: sqlite3.Connection) -> int:
    pages = query_scalar(db, "PRAGMA page_count") - query_scalar(db, "PRAGMA freelist_count")
    return int(pages * query_scalar(db, "PRAGMA page_size"))


def time_job(job: Job) -> int:
    start = time.perf_counter_ns()
    job()
    return time.perf_counter_ns() - start


@contextmanager
def track_peak_memory() -> Iterator[list[int]]:
    """Yields a list whose item is set, on exit, to the peak of SQLite's allocated bytes."""
    highwater = ctypes.CDLL("libsqlite3.so.0").sqlite3_memory_highwater
    highwater.restype = ctypes.c_int64
    highwater(1)
    before, peak = highwater(0), [0]
    yield peak
    peak[0] = highwater(0) - before


def format_figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def print_row(*cells: str) -> None:
    padded = (
        cell.ljust(width) if column in (0, 2) else cell.rjust(width)
        for column, (cell, width) in enumerate(zip(cells, WIDTHS, strict=True))
    )
    print("| " + " | ".join(padded) + " |", flush=True)


@dataclass
class Bench:
    library: str
    baseline_library: str
    peer: str | None
    directory: Path
    input_directory: Path  # for inputs that take minutes to create
    include_largest: bool
    results: Results = field(default_factory=dict)

    def connect(
        self, name: str, *, as_peer: bool = False, load_baselines: bool = True
    ) -> sqlite3.Connection:
        db = sqlite3.connect(self.directory / name, isolation_level=None)
        db.enable_load_extension(True)
        libraries = [self.library] + [self.baseline_library] * load_baselines
        for library in [str(self.peer)] if as_peer else libraries:
            db.load_extension(library)
        return db

    def print_heading(self, text: str) -> None:
        if not self.results:
            print_row(*HEADINGS)
            print_row(
                *("-" * w if i in (0, 2) else "-" * (w - 1) + ":" for i, w in enumerate(WIDTHS))
            )
        print_row(f"**{text}**", *[""] * (len(WIDTHS) - 1))

    def compare_jobs(
        self, case: str, units: float | dict[str, int], jobs: dict[str, Job], rounds: int = 5
    ) -> None:
        """Runs `jobs` interleaved, and reports each job's minimum time in ns per unit of work."""
        best_times = dict.fromkeys(jobs, math.inf)
        for _ in range(rounds):
            for name, job in jobs.items():
                unit_count = units[name] if isinstance(units, dict) else units
                best_times[name] = min(best_times[name], time_job(job) / unit_count)
        self.report_case(case, best_times)

    def report_case(self, case: str, figures: dict[str, float], *, is_shown: bool = True) -> None:
        """Prints a row. `figures` has bloom first, then the baseline, then other libraries."""
        self.results[case] = figures
        if not is_shown:
            return
        bloom_figure = figures["bloom"]
        baseline_name, baseline = [*figures.items(), ("", math.nan)][1]
        library_figures = [figures[name] for name in ("libbloom", "peer") if name in figures]
        ratio = bloom_figure / baseline
        print_row(
            case,
            format_figure(bloom_figure),
            baseline_name,
            format_figure(baseline) if baseline_name else "",
            ""
            if not baseline_name
            else f"{ratio:.2f}"
            if ratio > 0.5
            else f"1/{format_figure(1 / ratio)}",
            f"{bloom_figure / figures['bare']:.2f}" if "bare" in figures else "",
            format_figure(figures.get("libbloom")),
            format_figure(figures.get("peer")),
            f"{(bloom_figure - baseline) / (min(library_figures) - baseline):.2f}"
            if library_figures
            else "",
        )

"""Runs the benchmark, and prints its results as one Markdown table."""

import argparse
import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path

import access_patterns
import catalog
import hosts
import index
import planner
import plots
import rates
import scans
import substrings
import table
import table_sizes
import words
from harness import Bench

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "keys": scans.measure_key_types,
    "sizes": scans.measure_filter_sizes,
    "kinds": scans.measure_filter_kinds,
    "stored": access_patterns.measure_stored_filters,
    "shapes": access_patterns.measure_query_forms,
    "sqlite": access_patterns.compare_with_sqlite,
    "driver": access_patterns.measure_single_lookups,
    "many": access_patterns.measure_small_filters,
    "whole": access_patterns.measure_whole_filters,
    "table": table.compare_with_primary_key,
    "grown": table.measure_grown_table,
    "paged": table_sizes.measure_table_sizes,
    "maintenance": table.measure_maintenance,
    "generations": table.measure_generations,
    "rates": rates.measure_fpr,
    "index": index.measure_index,
    "updates": index.measure_updates,
    "catalog": catalog.measure_catalogs,
    "words": words.measure_word_search,
    "substrings": substrings.measure_substring_search,
    "planner": planner.measure_planner,
    "hosts": hosts.measure_hosts,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the extension")
    parser.add_argument("baselines", help="the library built from baselines.c")
    parser.add_argument("--peer", help="a build of coleifer/sqlite3-bloomfilter")
    parser.add_argument("--long", action="store_true", help="add the largest sizes")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="run just these sections")
    parser.add_argument("--plots", type=Path, help="the output directory; needs keys and rates")
    parser.add_argument("--directory", type=Path, help="keeps the input files for another run")
    options = parser.parse_args()
    print(f"SQLite {sqlite3.sqlite_version}\n")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        bench = Bench(
            options.library,
            options.baselines,
            options.peer,
            directory,
            options.directory or directory,
            options.long,
        )
        for name in options.only or SECTIONS:
            SECTIONS[name](bench)
    if options.plots:
        plots.save_plots(bench.results, options.plots)


if __name__ == "__main__":
    main()

"""The memory, the reads and the writes of a large bloom table are bounded, whatever its size."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from compaction_steps import (
    FIRST_ABSENT_KEY,
    FIXED_OPTIONS,
    HASH_COUNT,
    STEPS,
    create_table,
    find_keys,
    iterate_steps,
    merge_keys,
    open_database,
    run_command,
)
from support import build_filter

MEGABYTE = 1_000_000


def count_first_lookup_reads(path, key):
    with closing(open_database(path)) as db:
        statements = []
        db.set_trace_callback(statements.append)
        find_keys(db, key, 1)
    return sum("seen_data" in sql for sql in statements)


def test_a_first_lookup_reads_a_bounded_number_of_rows_at_every_step(path):
    db, visited = create_table(path, FIXED_OPTIONS), []
    max_read_count = 1 + HASH_COUNT + 2 * 3  # the root, the pages, and a path in each tree
    for steps, key_count in iterate_steps(db, 0, 2, 4000):
        visited += steps
        for key in 0, key_count // 2, key_count - 1, FIRST_ABSENT_KEY:
            assert 1 < count_first_lookup_reads(path, key) <= max_read_count
    assert visited[:10] == 2 * STEPS


def measure_largest_commit(capacity):
    """Returns the most rows that a commit of 1000 keys writes, up to the end of a compaction."""
    db, row_counts = create_table(":memory:", f"capacity={capacity}"), []

    def merge_and_count(db, first, count):
        change_count = db.total_changes
        merge_keys(db, first, count)
        row_counts.append(db.total_changes - change_count)

    list(iterate_steps(db, 0, 1, 1000, merge_and_count))
    return max(row_counts)


def test_the_largest_commit_is_bounded_by_one_step():
    max_batch_row_count, max_tree_row_count = 3 * 2**21 // 4048, 150
    assert 512 < measure_largest_commit(4e6) <= 512 + max_tree_row_count
    assert 512 < measure_largest_commit(4e7) <= max_batch_row_count + max_tree_row_count


# Heap limits and the memory statistics are process-wide.
MEMORY_SCRIPT = """
import ctypes, json, sys
from compaction_steps import *

path, pragma, is_warm = sys.argv[1], sys.argv[2], sys.argv[3] == "warm"
library = ctypes.CDLL("libsqlite3.so.0")
library.sqlite3_memory_used.restype = library.sqlite3_memory_highwater.restype = ctypes.c_int64
db = open_database(path)
if is_warm:
    find_keys(db, FIRST_ABSENT_KEY, 1000)
initial_size = library.sqlite3_memory_used()
db.execute(pragma.format(tight_limit=initial_size + 500_000))
assert len(find_keys(db, 0, 1000)) == 1000
insert_keys(db, -1000, 1000)
library.sqlite3_memory_highwater(True)
visited = []
for steps, key_count in iterate_steps(db, 1000, 1, 20_000):
    visited += steps
    assert_keys_present(db, key_count, -1000)
assert "last window" in visited
print(json.dumps([initial_size, library.sqlite3_memory_highwater(False)]))
"""


def measure_memory(path, options, pragma, temperature="cold"):
    """Runs a compaction of a 40 MB filter. Returns the bytes in use before it, and their peak."""
    with closing(create_table(path, "bits=320000000, hashes=50" + options)) as db:
        run_command(db, "load", build_filter(db, "i, 320000000, 50", 1000))
    output = subprocess.check_output(
        [sys.executable, "-c", MEMORY_SCRIPT, path, pragma, temperature], cwd=Path(__file__).parent
    )
    return json.loads(output)


@pytest.mark.parametrize("cache_size", [1, 8 * MEGABYTE])
def test_peak_memory_is_the_cache_size_plus_a_constant(path, cache_size):
    _, peak_size = measure_memory(path, f", cache_size={cache_size}", "PRAGMA cache_size = -2000")
    assert cache_size / 2 < peak_size < cache_size + 14 * MEGABYTE


@pytest.mark.parametrize("kind, temperature", [("hard", "cold"), ("soft", "warm")])
def test_a_table_larger_than_the_heap_limit_is_usable(path, kind, temperature):
    limit = 24 * MEGABYTE
    pragma = f"PRAGMA {kind}_heap_limit = {limit}"
    initial_size, peak_size = measure_memory(path, "", pragma, temperature)
    assert (initial_size > limit) == (temperature == "warm")
    assert peak_size <= limit


def test_a_hard_limit_just_above_a_warm_cache_makes_it_shrink(path):
    """Under a hard limit below the bytes in use, SQLite itself cannot prepare a statement."""
    pragma = "PRAGMA hard_heap_limit = {tight_limit}"
    initial_size, peak_size = measure_memory(path, "", pragma, "warm")
    assert 40 * MEGABYTE < initial_size and peak_size < initial_size


READER_SCRIPT = """
import ctypes, sys
from compaction_steps import *

get_used_size = ctypes.CDLL("libsqlite3.so.0").sqlite3_memory_used
get_used_size.restype = ctypes.c_int64
db = open_database(sys.argv[1])
for pragma in "PRAGMA soft_heap_limit = 0", "PRAGMA soft_heap_limit = 4000000":
    db.execute(pragma)
    assert len(find_keys(db, 0, 1000)) == 1000
    print(get_used_size())
"""


def test_a_reader_shrinks_its_cache_when_the_soft_limit_is_lowered(path):
    with closing(create_table(path, "bits=80000000, hashes=7")) as db:
        run_command(db, "load", build_filter(db, "i, 80000000, 7", 1000))
    output = subprocess.check_output(
        [sys.executable, "-c", READER_SCRIPT, path], cwd=Path(__file__).parent
    )
    unlimited_size, limited_size = map(int, output.split())
    assert limited_size <= 4 * MEGABYTE < 10 * MEGABYTE < unlimited_size

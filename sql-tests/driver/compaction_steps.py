"""Drives the bloom table `seen` through the steps of an incremental compaction.

The table's keys are always range(key_count), so a key count is the whole model.
"""

import shutil
import struct
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from support import build_filter, build_series_sql, connect, query_scalar

BIT_COUNT, HASH_COUNT = 40_000_000, 7  # three windows and one batch
FIXED_OPTIONS = f"bits={BIT_COUNT}, hashes={HASH_COUNT}"
STEPS = ["freeze", "batch 1", "window 1", "window 2", "last window"]
BATCH_REGION = 3
FIRST_ABSENT_KEY = 10**9
INSERT_SQL = "INSERT INTO seen(value) VALUES (?)"


class RootState(NamedTuple):
    active_region: int
    frozen_region: int
    batch_count: int
    written_batch_count: int
    window_count: int
    next_seed: int
    layer_count: int  # of the newest generation


def read_root_state(db):
    root = query_scalar(db, "SELECT bytes FROM seen_data WHERE id = 0")
    words = struct.unpack_from("<79Q", root)
    return RootState(words[63] & 0xFF, words[67] & 0xFF, *words[71:74], words[75], words[78])


def list_steps_between(before, after):
    """Returns the names of the steps that a write ran. Of a compaction that it completed, only the
    last step is listed."""
    steps = []
    if before.next_seed != after.next_seed:
        steps += ["last window"] * bool(before.next_seed) + ["freeze"] * bool(after.next_seed)
        before = before._replace(written_batch_count=0, window_count=0)
    batches = range(before.written_batch_count, after.written_batch_count)
    windows = range(before.window_count, after.window_count)
    return steps + [f"batch {i + 1}" for i in batches] + [f"window {i + 1}" for i in windows]


def open_database(path):
    db = connect(path)
    db.execute("PRAGMA synchronous = OFF")
    return db


def create_table(path, options, journal_mode="delete"):
    db = open_database(path)
    db.execute(f"PRAGMA journal_mode = {journal_mode}")
    db.execute(f"CREATE VIRTUAL TABLE seen USING bloom({options})")
    return db


def insert_keys(db, first, count):
    db.execute(f"INSERT INTO seen(value) SELECT i FROM {build_series_sql(first, count)}")


def merge_keys(db, first, count):
    db.execute(
        "INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(i)"
        f" FROM {build_series_sql(first, count)}"
    )


def run_command(db, command, blob=None):
    db.execute("INSERT INTO seen(seen, filter) VALUES (?, ?)", (command, blob))


def iterate_steps(db, key_count=0, compaction_count=1, chunk_size=2000, write=merge_keys):
    """Adds the keys from `key_count` on, until `compaction_count` compactions have completed.
    Yields (steps, key_count) after each write that ran a step."""
    for _ in range(5000):
        before = read_root_state(db)
        write(db, key_count, chunk_size)
        key_count += chunk_size
        if steps := list_steps_between(before, read_root_state(db)):
            yield steps, key_count
            compaction_count -= "last window" in steps
            if compaction_count == 0:
                return
    raise AssertionError(f"{compaction_count} compactions remain after {key_count} keys")


def find_keys(db, first, count, stride=1):
    """Returns the keys of range(first, first + count, stride) that the table contains."""
    series = build_series_sql(0, len(range(0, count, stride)))
    rows = db.execute(f"SELECT value FROM {series}, seen({first} + {stride} * i)")
    return [key for (key,) in rows]


def assert_keys_present(db, key_count, first=0):
    """Looks up a sample of range(`first`, `key_count`), and its last 100 keys."""
    stride = (key_count - first) // 200 + 1
    assert find_keys(db, first, key_count - first, stride) == list(range(first, key_count, stride))
    assert len(find_keys(db, key_count - 100, 100)) == 100


def assert_filter_equals_build(db, key_count, bit_count=BIT_COUNT, hash_count=HASH_COUNT):
    expected = build_filter(db, f"i, {bit_count}, {hash_count}", key_count)
    assert query_scalar(db, "SELECT filter = ? FROM seen", expected)


class Snapshot(NamedTuple):
    """A database in which inserting the key `key_count` runs a step."""

    path: Path
    key_count: int

    def open_copy(self, path):
        shutil.copyfile(self.path, path)
        return open_database(path)


def insert_until_next_step(db, key_count):
    """Inserts every key before the one that runs a step. Returns (its steps, that key)."""
    before = read_root_state(db)
    db.execute("BEGIN")
    for chunk_size in 4096, 256, 16, 1:
        for _ in range(1000):
            db.execute("SAVEPOINT chunk")
            insert_keys(db, key_count, chunk_size)
            if steps := list_steps_between(before, read_root_state(db)):
                db.execute("ROLLBACK TO chunk")
                break
            db.execute("RELEASE chunk")
            key_count += chunk_size
    db.execute("COMMIT")
    assert steps
    return steps, key_count


def create_snapshots(directory):
    """Returns {step: Snapshot} for a fixed table's second compaction, which overwrites pages."""
    path, snapshots, key_count, freeze_count = directory / "source.db", {}, 0, 0
    with closing(create_table(path, FIXED_OPTIONS)) as db:
        while len(snapshots) < len(STEPS):
            steps, key_count = insert_until_next_step(db, key_count)
            for step in steps:
                freeze_count += step == "freeze"
                if freeze_count == 2:
                    snapshots[step] = Snapshot(shutil.copy(path, directory / step), key_count)
            assert freeze_count <= 2 or len(snapshots) == len(STEPS)
            db.execute(INSERT_SQL, (key_count,))
            key_count += 1
    assert list(snapshots) == STEPS
    return snapshots

"""Corruption, a full disk or a killed writer during a compaction loses no key of a bloom table,
and leaves no partial write."""

import hashlib
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from compaction_steps import (
    BATCH_REGION,
    BIT_COUNT,
    FIRST_ABSENT_KEY,
    FIXED_OPTIONS,
    HASH_COUNT,
    INSERT_SQL,
    STEPS,
    assert_filter_equals_build,
    assert_keys_present,
    create_snapshots,
    create_table,
    insert_keys,
    iterate_steps,
    list_steps_between,
    open_database,
    read_root_state,
)
from support import needs_sqlite, query_scalar

LAYER_REGION = 4
DAMAGE_KINDS = ["missing", "bit flip", "truncated", "earlier", "rolled back"]


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    return create_snapshots(tmp_path_factory.mktemp("snapshots"))


def read_region(db, region):
    return dict(db.execute("SELECT id, bytes FROM seen_data WHERE id >> 32 = ?", (region,)))


def hash_shadow_table(db):
    digest = hashlib.sha256()
    for row_id, data in db.execute("SELECT id, bytes FROM seen_data"):
        digest.update(b"%d:%b" % (row_id, data))
    return digest.digest()


def get_region(db, structure):
    state = read_root_state(db)
    return {
        "layer": LAYER_REGION,
        "active": state.active_region,
        "frozen": state.frozen_region,
        "batch": BATCH_REGION,
    }[structure]


def damage_rows(snapshots, db, structure, kind, indexes):
    """Damages the rows at `indexes` in the region of `structure`."""
    region = get_region(db, structure)
    rows = read_region(db, region)
    if kind == "earlier":
        with closing(open_database(snapshots["freeze"].path)) as earlier:
            replacements = read_region(earlier, region)
        if structure == "frozen":  # it was complete at its freeze, so take the previous tree's rows
            replacements = {
                row_id ^ 3 << 32: data for row_id, data in read_region(db, region ^ 3).items()
            }
    elif kind == "rolled back":
        db.execute("BEGIN")
        list(iterate_steps(db, FIRST_ABSENT_KEY, 3, 10_000))
        replacements = read_region(db, region)
        db.execute("ROLLBACK")
    elif kind == "bit flip":
        replacements = {row_id: bytes([data[0] ^ 1]) + data[1:] for row_id, data in rows.items()}
    else:
        replacements = {row_id: data[:-8] for row_id, data in rows.items()}
    for row_id in (region << 32 | index for index in indexes):
        assert replacements[row_id] != rows[row_id]
        if kind == "missing":
            db.execute("DELETE FROM seen_data WHERE id = ?", (row_id,))
        else:
            db.execute("REPLACE INTO seen_data VALUES (?, ?)", (row_id, replacements[row_id]))


def count_corruption_errors(path, keys):
    """Looks up the stored `keys` in a new connection. None may be reported as absent."""
    error_count = 0
    with closing(open_database(path)) as db:
        for key in keys:
            try:
                assert query_scalar(db, "SELECT count(*) FROM seen(?)", key) == 1
            except sqlite3.DatabaseError as error:
                assert error.sqlite_errorname == "SQLITE_CORRUPT_VTAB"
                error_count += 1
    return error_count


@pytest.mark.parametrize("kind", DAMAGE_KINDS)
@pytest.mark.parametrize("structure, index", [("layer", 7), ("active", 15), ("frozen", 15)])
def test_a_corrupt_row_never_makes_a_key_absent(snapshots, path, structure, index, kind):
    snapshot = snapshots["window 2"]
    damage_rows(snapshots, snapshot.open_copy(path), structure, kind, [index])
    assert count_corruption_errors(path, range(0, snapshot.key_count, 29)) > 0


@needs_sqlite(3, 44)
@pytest.mark.parametrize("kind", ["missing", "bit flip", "earlier"])
@pytest.mark.parametrize(
    "structure, index", [("layer", 7), ("active", 15), ("frozen", 15), ("batch", 200)]
)
def test_integrity_check_reports_a_corrupt_row(snapshots, path, structure, index, kind):
    db = snapshots["window 2"].open_copy(path)
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"
    assert_keys_present(db, snapshots["window 2"].key_count)  # fills the caches
    damage_rows(snapshots, db, structure, kind, [index])
    assert "seen" in query_scalar(db, "PRAGMA integrity_check")


@pytest.mark.parametrize("kind", DAMAGE_KINDS)
@pytest.mark.parametrize(
    "step, structure, index",
    [("batch 1", "frozen", 15), ("window 2", "batch", 200), ("last window", "batch", 290)],
)
def test_an_insert_that_reads_a_corrupt_row_has_no_effect(
    snapshots, path, step, structure, index, kind
):
    db = snapshots[step].open_copy(path)
    damage_rows(snapshots, db, structure, kind, [index])
    assert_insert_fails_atomically(path, snapshots[step].key_count)


@pytest.mark.parametrize("step, page", [("window 1", 500), ("last window", 1040)])
def test_a_compaction_does_not_overwrite_a_missing_page(snapshots, path, step, page):
    damage_rows(snapshots, snapshots[step].open_copy(path), "layer", "missing", [page])
    assert_insert_fails_atomically(path, snapshots[step].key_count)


def assert_insert_fails_atomically(path, key):
    """A single-row INSERT in a transaction has no statement journal."""
    with closing(open_database(path)) as db:
        expected = hash_shadow_table(db)
        db.execute("BEGIN")
        with pytest.raises(sqlite3.DatabaseError) as failure:
            db.execute(INSERT_SQL, (key,))
        assert failure.value.sqlite_errorname == "SQLITE_CORRUPT_VTAB"
        assert db.total_changes > 0, "the INSERT failed before its first write"
        db.commit()
        assert hash_shadow_table(db) == expected


@pytest.mark.parametrize(
    "other_options, other_first_key",
    [(FIXED_OPTIONS, FIRST_ABSENT_KEY), (f"bits={BIT_COUNT + 64_000}, hashes={HASH_COUNT}", 0)],
    ids=["other keys", "same keys"],
)
def test_a_page_of_another_table_is_rejected(path, other_options, other_first_key):
    db, other = create_table(path, FIXED_OPTIONS), create_table(":memory:", other_options)
    list(iterate_steps(db, chunk_size=10_000))
    list(iterate_steps(other, other_first_key, chunk_size=10_000))
    pages = list(read_region(other, LAYER_REGION).items())
    db.executemany("REPLACE INTO seen_data VALUES (?, ?)", pages[500:510])
    assert count_corruption_errors(path, range(2000)) > 0


def test_a_full_disk_at_every_step_leaves_the_table_unchanged(path):
    """The first compaction allocates the pages that later ones overwrite."""
    db, visited, failed = create_table(path, FIXED_OPTIONS), [], []

    def insert_after_full_disk(db, first, count):
        before, is_full = read_root_state(db), False
        db.execute(f"PRAGMA max_page_count = {query_scalar(db, 'PRAGMA page_count') + 5}")
        db.execute("BEGIN")
        try:
            db.executemany(INSERT_SQL, zip(range(first, first + count)))
        except sqlite3.OperationalError as error:
            assert error.sqlite_errorname == "SQLITE_FULL"
            is_full = True
        db.commit()
        db.execute("PRAGMA max_page_count = 1000000")
        if is_full:
            if first > 0:
                assert_keys_present(db, first)
            insert_keys(db, first, count)
            failed.extend(list_steps_between(before, read_root_state(db)))

    for steps, key_count in iterate_steps(db, 0, 1, 2000, insert_after_full_disk):
        visited += steps
        assert_filter_equals_build(db, key_count)
    assert visited[:5] == failed[:5] == STEPS


# Kills itself at the start of the statement on the shadow table that has the given index.
WRITER_SCRIPT = """
import itertools, os, signal, sys
from compaction_steps import INSERT_SQL, open_database

path, key, kill_index = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
db, indexes = open_database(path), itertools.count(1)
db.execute("PRAGMA cache_size = 10")  # dirty pages spill to the file before the commit

def kill_at_index(sql):
    if "REPLACE" in sql and next(indexes) == kill_index:
        os.kill(os.getpid(), signal.SIGKILL)

db.set_trace_callback(kill_at_index)
db.execute(INSERT_SQL, (key,))
"""


@pytest.mark.parametrize("journal_mode", ["wal", "delete"])
@pytest.mark.parametrize("step", STEPS)
def test_a_writer_killed_during_a_step_leaves_no_change(snapshots, path, step, journal_mode):
    db, key_count = snapshots[step].open_copy(path), snapshots[step].key_count
    db.execute(f"PRAGMA journal_mode = {journal_mode}")
    expected, before = hash_shadow_table(db), read_root_state(db)
    db.execute("BEGIN")
    db.execute(INSERT_SQL, (key_count,))
    db.execute("ROLLBACK")
    last_write_index = db.total_changes - 1  # total_changes also counts the virtual table's row
    arguments = [path, str(key_count), str(last_write_index)]
    status = subprocess.call(
        [sys.executable, "-c", WRITER_SCRIPT, *arguments], cwd=Path(__file__).parent
    )
    assert status == -signal.SIGKILL
    assert hash_shadow_table(db) == expected
    db.execute(INSERT_SQL, (key_count,))
    assert step in list_steps_between(before, read_root_state(db))
    assert_filter_equals_build(db, key_count + 1)

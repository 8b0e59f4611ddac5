"""A bloom table keeps its keys and its false-positive rate through every step of a compaction."""

from contextlib import closing

import pytest
from compaction_steps import (
    BIT_COUNT,
    FIRST_ABSENT_KEY,
    FIXED_OPTIONS,
    HASH_COUNT,
    STEPS,
    assert_filter_equals_build,
    assert_keys_present,
    create_table,
    find_keys,
    insert_keys,
    iterate_steps,
    list_steps_between,
    merge_keys,
    open_database,
    read_root_state,
    run_command,
)
from support import build_filter, compute_sampling_error, count_matches, query_scalar


def assert_connections_agree(path, connections, key_count):
    """Checks `connections` and a new one. Returns their common false positives."""
    with closing(open_database(path)) as new:
        expected = find_keys(new, FIRST_ABSENT_KEY, 1000)
        for db in [new, *connections]:
            assert_keys_present(db, key_count)
            assert find_keys(db, FIRST_ABSENT_KEY, 1000) == expected
    return expected


def assert_fpr_within_target(db, fpr=0.01):
    assert query_scalar(db, "SELECT bloom_fpr(filter) FROM seen") <= fpr


@pytest.mark.parametrize(
    "journal_mode, write, cache_option",
    [
        ("wal", merge_keys, ""),
        ("delete", insert_keys, ""),
        ("delete", merge_keys, ", cache_size=1"),
        ("wal", merge_keys, ", cache_size=5000"),
        ("wal", insert_keys, ", cache_size=3000000"),
    ],
)
def test_two_writers_match_the_model_at_every_step(path, journal_mode, write, cache_option):
    first = create_table(path, FIXED_OPTIONS + cache_option, journal_mode)
    connections, visited = [first, open_database(path)], []

    def write_alternately(_, first_key, count):
        connections.reverse()
        write(connections[0], first_key, count)

    for steps, key_count in iterate_steps(first, 0, 2, 4000, write_alternately):
        visited += steps
        assert_connections_agree(path, connections, key_count)
        assert_filter_equals_build(connections[1], key_count)
    assert visited[:10] == 2 * STEPS


def test_a_compaction_with_two_batches_matches_the_model(path):
    db, visited = create_table(path, "bits=130000000, hashes=100"), []
    for steps, key_count in iterate_steps(db, chunk_size=1000):
        visited += steps
        assert_filter_equals_build(db, key_count, 130_000_000, 100)
    windows = [f"window {i}" for i in range(1, 8)]
    assert visited[:11] == ["freeze", "batch 1", "batch 2", *windows, "last window"]
    assert_keys_present(open_database(path), key_count)


@pytest.mark.parametrize("journal_mode", ["wal", "delete"])
def test_a_rollback_across_steps_restores_the_table(path, journal_mode):
    db, visited = create_table(path, FIXED_OPTIONS, journal_mode), []
    for steps, key_count in iterate_steps(db, chunk_size=4000):
        visited += steps
        db.execute("BEGIN")
        for chunk_count in 2, 7:  # the next step, and more than a whole compaction
            before = read_root_state(db)
            db.execute("SAVEPOINT s")
            for chunk in range(chunk_count):
                merge_keys(db, FIRST_ABSENT_KEY + 9000 * chunk, 9000)
                assert len(find_keys(db, FIRST_ABSENT_KEY + 9000 * chunk, 1000)) == 1000
            assert list_steps_between(before, read_root_state(db))
            db.execute("ROLLBACK TO s" if chunk_count == 2 else "ROLLBACK")
            assert find_keys(db, FIRST_ABSENT_KEY, 1000) == []
            assert_keys_present(db, key_count)
        assert_filter_equals_build(db, key_count)
    assert visited[:5] == STEPS


def test_a_wal_reader_keeps_its_snapshot_during_a_compaction(path):
    writer = create_table(path, FIXED_OPTIONS + ", cache_size=1", "wal")
    reader, visited, snapshot_key_count = open_database(path), [], 0
    for steps, key_count in iterate_steps(writer):
        visited += steps
        if snapshot_key_count:
            assert_keys_present(reader, snapshot_key_count)
            assert find_keys(reader, snapshot_key_count, 1000) == []
            reader.execute("COMMIT")
        reader.execute("BEGIN")
        assert_keys_present(reader, key_count)
        snapshot_key_count = key_count
    assert visited[:5] == STEPS


def test_a_false_positive_stays_present_at_every_later_step(path):
    db, visited, ignored_keys = create_table(path, f"bits={BIT_COUNT}, hashes=1"), [], []
    candidates = iter(range(-1, -(10**6), -1))
    for steps, key_count in iterate_steps(db, 0, 2, 8000):
        visited += steps
        false_positives = assert_connections_agree(path, [db], key_count)
        with closing(open_database(path)) as new:
            assert all(find_keys(new, key, 1) for key in ignored_keys)
        db.execute("BEGIN")
        for _, key in zip(range(1500), candidates):
            if not db.execute("INSERT OR IGNORE INTO seen(value) VALUES (?)", (key,)).rowcount:
                ignored_keys.append(key)
        db.execute("COMMIT")
    assert visited[:10] == 2 * STEPS
    assert false_positives and len(ignored_keys) > 10


@pytest.mark.parametrize("command", ["merge", "load", "clear", "large key list"])
def test_a_command_at_every_step_matches_the_model(path, command):
    db, visited = create_table(path, FIXED_OPTIONS), []
    arguments = f"i, {BIT_COUNT}, {HASH_COUNT}"
    for steps, key_count in iterate_steps(db, chunk_size=4000):
        visited += steps
        assert_keys_present(db, key_count)
        db.execute("BEGIN")
        if command == "merge":
            run_command(db, command, build_filter(db, arguments, 500, key_count))
            key_count += 500
        elif command == "large key list":
            merge_keys(db, key_count, 20_000)
            key_count += 20_000
        else:
            run_command(db, command, build_filter(db, arguments, 99) if command == "load" else None)
            key_count = 99 * (command == "load")
        assert not read_root_state(db).frozen_region
        insert_keys(db, key_count, 200)
        assert_keys_present(db, key_count + 200)
        assert find_keys(db, key_count + 200, 1000) == []
        assert_filter_equals_build(db, key_count + 200)
        db.execute("ROLLBACK")
    assert visited[:5] == STEPS


def test_rotate_at_every_step_expires_only_the_oldest_generation(path):
    db, visited = create_table(path, "capacity=2e6, fpr=0.001, generations=2"), []
    for steps, key_count in iterate_steps(db, chunk_size=3000):
        visited += steps
        db.execute("BEGIN")
        run_command(db, "rotate")
        merge_keys(db, key_count, 1000)
        insert_keys(db, 0, 100)  # renews these keys
        assert_keys_present(db, key_count + 1000)
        blob = query_scalar(db, "SELECT filter FROM seen")
        assert count_matches(db, blob, key_count + 1000) == key_count + 1000
        run_command(db, "rotate")
        assert find_keys(db, 0, 2000) == list(range(100))
        assert_keys_present(db, key_count + 1000, key_count)
        db.execute("ROLLBACK")
        assert_connections_agree(path, [db], key_count)
    assert visited[:4] == ["freeze", "batch 1", "window 1", "last window"]


@pytest.mark.parametrize("cache_size", [3_000_000, 256_000_000])
def test_a_large_filter_grows_only_past_its_capacity(path, cache_size):
    capacity, fpr = 500_000, 1e-8  # two windows
    db = create_table(path, f"capacity={capacity}, fpr={fpr}, cache_size={cache_size}")
    merge_keys(db, 0, capacity - 50_000)
    for first in range(capacity - 50_000, capacity, 2000):
        merge_keys(db, first, 2000)
    for _ in range(2):
        merge_keys(db, capacity - 30_000, 30_000)
    assert read_root_state(db).layer_count == 1
    visited = []
    for steps, key_count in iterate_steps(db, capacity, 3):
        visited += steps
        assert_fpr_within_target(db, fpr)
    assert read_root_state(db).layer_count == 2 and visited.count("batch 1") >= 2
    size = query_scalar(db, "SELECT length(filter) FROM seen")
    for _ in range(3):
        merge_keys(db, key_count - 50_000, 50_000)
    assert query_scalar(db, "SELECT length(filter) FROM seen") == size
    assert_fpr_within_target(db, fpr)
    assert count_matches(db, query_scalar(db, "SELECT filter FROM seen"), key_count) == key_count
    assert_connections_agree(path, [db], key_count)


def test_the_measured_fpr_of_a_grown_filter_is_within_the_target(path):
    db = create_table(path, "capacity=2e6")
    merge_keys(db, 0, 1_950_000)
    for _, key_count in iterate_steps(db, 1_950_000, 4, 5000):
        assert_fpr_within_target(db)
    assert read_root_state(db).layer_count == 2
    false_positive_count = len(find_keys(db, FIRST_ABSENT_KEY, 100_000))
    assert 500 < false_positive_count < 1000 + compute_sampling_error(100_000, 0.01)
    assert_connections_agree(path, [db], key_count)


def test_merging_a_scalable_filter_at_every_step_keeps_all_keys(path):
    db, visited = create_table(path, "capacity=4e6"), []
    same_size = create_table(":memory:", "capacity=4e6")
    merge_keys(same_size, -500, 500)
    blobs = [
        build_filter(db, "i, 1e-4", 500, -500),
        query_scalar(same_size, "SELECT filter FROM seen"),
    ]
    for steps, key_count in iterate_steps(db, chunk_size=4000):
        visited += steps
        for blob in blobs:
            db.execute("BEGIN")
            run_command(db, "merge", blob)
            insert_keys(db, key_count, 200)
            assert_keys_present(db, key_count + 200, -500)
            exported = query_scalar(db, "SELECT filter FROM seen")
            assert count_matches(db, exported, key_count + 700, -500) == key_count + 700
            assert_fpr_within_target(db)
            db.execute("ROLLBACK")
    assert visited[:5] == STEPS


def test_a_table_too_large_to_export_takes_keys_and_filters(path):
    db = create_table(path, "capacity=1e9")
    run_command(db, "merge", build_filter(db, "i, 1e-4", 1000))
    merge_keys(db, 1000, 20_000)
    insert_keys(db, 21_000, 1000)
    assert len(assert_connections_agree(path, [db], 22_000)) < 20
    assert path.stat().st_size < 5_000_000
    with pytest.raises(db.DataError, match="exceeds the connection's length limit"):
        db.execute("SELECT filter FROM seen")

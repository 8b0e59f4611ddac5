"""Serialized filters match docs/format.md, and corrupt ones are rejected."""

import random
import shutil
import sqlite3
import struct

import pytest
from reader import Filter, Table, compute_key, read_shadow_rows, set_key_bits
from support import GOLDEN, build_filter, build_series_sql, connect, count_matches, query_scalar

ROOT_SQL = "SELECT bytes FROM t_data WHERE id = 0"
KINDS = {
    "fixed": "bloom_new(1001, 5)",
    "scalable": "bloom_new(0.2)",
    "grown": "bloom_add(bloom_new(0.2), 'first')",
    "key list": "bloom_keys(0)",
}


def build_filter_of_kind(db, kind):
    return query_scalar(
        db, f"SELECT bloom_union({KINDS[kind]}, bloom_keys(i)) FROM {build_series_sql(0, 150)}"
    )


def assert_lookups_match(db, name, table, first, count):
    """Compares the virtual table `name` with `table`, the reader's view of it."""
    rows = db.execute(f"SELECT i FROM {build_series_sql(first, count)}, {name}(i)")
    assert {i for i, in rows} == {i for i in range(first, first + count) if i in table}


def generate_value(rng):
    real = struct.unpack("<d", rng.randbytes(8))[0]
    digits = str(rng.getrandbits(rng.randint(1, 90)))
    point = rng.randint(0, len(digits))
    return rng.choice(
        [
            rng.getrandbits(64) - 2**63,
            real if real == real else 0.0,
            rng.random() * 10 ** rng.randint(-20, 20),
            rng.randrange(10**14, 10**15) + 0.5,
            rng.randint(1, 999) * (1 - rng.randint(0, 9) * 2.0**-52),
            rng.choice(["", "-", "+00"]) + digits,
            f"{digits[:point]}.{digits[point:]}e{rng.choice([0, 5, -5, 290, -320])}",
            "".join(rng.choices("0019..eE+- \t\0x", k=rng.randint(0, 7))),
            "é" * rng.randint(0, 300),
            rng.randbytes(rng.randint(0, 300)),
        ]
    )


def test_the_documented_key_rule_gives_the_same_keys(db):
    rng = random.Random(1)
    for value in (generate_value(rng) for _ in range(60_000)):
        assert query_scalar(db, "SELECT bloom_keys(?)", value)[32:] == struct.pack(
            "<Q", compute_key(value)
        ), value


@pytest.mark.parametrize("kind", KINDS)
def test_the_documented_format_gives_the_same_lookup_results(db, kind):
    blob = build_filter_of_kind(db, kind)
    parsed_filter = Filter(blob)
    assert len(parsed_filter.layers) == {"grown": 2, "key list": 0}.get(kind, 1)
    results = db.execute(f"SELECT bloom_contains(?, i) FROM {build_series_sql(0, 2000)}", (blob,))
    assert [i in parsed_filter for i in range(2000)] == [bool(result) for result, in results]


@pytest.mark.parametrize("options", ["bits=600000, hashes=3", "capacity=100"])
def test_the_documented_table_layout_gives_the_same_filter(db, options):
    db.execute(f"CREATE VIRTUAL TABLE t USING bloom({options})")
    db.execute(f"INSERT INTO t(value) SELECT i FROM {build_series_sql(0, 5555)}")
    table = Table(read_shadow_rows(db, "t"))
    assert table.pending_keys
    assert_lookups_match(db, "t", table, 0, 11_000)
    ((_, layers),) = table.generations
    set_key_bits(layers[-1], table.pending_keys)
    serialized_filter = Filter(query_scalar(db, "SELECT filter FROM t"))
    assert layers == serialized_filter.layers and all(i in serialized_filter for i in range(5555))


def test_the_documented_table_layout_covers_generations(db):
    db.execute("CREATE VIRTUAL TABLE t USING bloom(generations=3, capacity=500, fpr=0.2)")
    for first in range(0, 4000, 1000):
        db.execute("INSERT INTO t(t) VALUES ('rotate')")
        db.execute(f"INSERT INTO t(value) SELECT i FROM {build_series_sql(first, 1000)}")
    table = Table(read_shadow_rows(db, "t"))
    assert len(table.generations) == 3
    assert_lookups_match(db, "t", table, 0, 6000)


def test_the_documented_table_layout_covers_each_compaction_step(db):
    db.execute("CREATE VIRTUAL TABLE t USING bloom(bits=17000000, hashes=2)")
    states, key_count = [], 0
    while len(states) < 2 or states[-2][2] <= states[-1][2]:
        assert key_count < 300_000, "no compaction completed"
        db.execute(
            "INSERT INTO t(t, filter) SELECT 'merge', bloom_keys(i)"
            f" FROM {build_series_sql(key_count, 2000)}"
        )
        key_count += 2000
        # Words 71 to 73: the batch count, the written batch count and the compacted window count.
        state = struct.unpack_from("<3Q", query_scalar(db, ROOT_SQL), 8 * 71)
        if state not in states[-1:]:
            states.append(state)
            table = Table(read_shadow_rows(db, "t"))
            assert_lookups_match(db, "t", table, 0, 500)
            assert_lookups_match(db, "t", table, key_count - 500, 1000)
    assert any(written_count > 0 and window_count == 0 for _, written_count, window_count in states)
    assert any(window_count == 1 for _, _, window_count in states)


GOLDEN_TABLE_KEYS = {
    "fixed": range(5000),
    "grown": range(30_000),
    "aged": range(2000, 5000),
    "compacting": range(61_700),
}


def count_keys_in_range(db, name, keys):
    series = build_series_sql(keys.start, len(keys))
    return query_scalar(db, f"SELECT count(*) FROM {series}, {name}(i)")


@pytest.mark.parametrize("name", GOLDEN_TABLE_KEYS)
def test_a_golden_table_in_layout_3_is_readable(path, name):
    db = connect(f"file:{shutil.copy(GOLDEN / 'table3.db', path)}?mode=ro", uri=True)
    keys, table = GOLDEN_TABLE_KEYS[name], Table(read_shadow_rows(db, name))
    layer_counts = {"grown": [6], "aged": [1, 1, 1]}.get(name, [1])
    assert [len(generation.layers) for generation in table.generations] == layer_counts
    assert table.log and table.active.keys
    assert table.compacted_window_count == table.written_batch_count == (name == "compacting")
    assert count_keys_in_range(db, name, keys) == len(keys)
    assert_lookups_match(db, name, table, 0, 3000)
    assert_lookups_match(db, name, table, keys.stop - 2000, 5000)
    blob = query_scalar(db, f"SELECT filter FROM {name}")
    assert count_matches(db, blob, len(keys), keys.start) == len(keys)
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize("name", GOLDEN_TABLE_KEYS)
def test_a_golden_table_in_layout_3_stays_writable(path, name):
    db = connect(shutil.copy(GOLDEN / "table3.db", path))
    old_keys, old_table = GOLDEN_TABLE_KEYS[name], Table(read_shadow_rows(db, name))
    db.execute(f"INSERT INTO {name} SELECT i FROM {build_series_sql(old_keys.stop, 20_000)}")
    keys = range(old_keys.start, old_keys.stop + 20_000)
    assert count_keys_in_range(connect(path), name, keys) == len(keys)
    table = Table(read_shadow_rows(db, name))
    assert table.pending_keys.isdisjoint(old_table.frozen.keys)  # the compaction is complete
    if name == "compacting":
        expected = build_filter(db, "i, 16600000, 2", len(keys))
        assert query_scalar(db, "SELECT filter FROM compacting") == expected


@pytest.mark.parametrize("kind", KINDS)
def test_every_truncation_and_changed_header_byte_is_an_error(db, kind):
    blob = build_filter_of_kind(db, kind)
    assert query_scalar(db, "SELECT bloom_contains(?, 1)", blob) == 1
    header_size = 32 + 8 * blob[6] * (blob[5] == 2)
    corrupt_blobs = [blob[:size] for size in range(len(blob))] + [
        blob + bytes(n) for n in range(1, 17)
    ]
    for offset in range(header_size):
        corrupt_blobs += [
            blob[:offset] + bytes([b]) + blob[offset + 1 :] for b in range(256) if b != blob[offset]
        ]
    for corrupt_blob in corrupt_blobs:
        with pytest.raises(sqlite3.OperationalError, match="^bloom_contains: the filter, a"):
            query_scalar(db, "SELECT bloom_contains(?, 1)", corrupt_blob)


@pytest.mark.parametrize("kind", KINDS)
def test_every_changed_bit_makes_a_filter_invalid(db, kind):
    blob = build_filter_of_kind(db, kind)
    assert query_scalar(db, "SELECT bloom_valid(?)", blob) == 1
    bitmap = int.from_bytes(blob, "little")
    flipped = ((bitmap ^ 1 << bit).to_bytes(len(blob), "little") for bit in range(8 * len(blob)))
    assert not any(
        query_scalar(db, "SELECT bloom_valid(?)", corrupt_blob) for corrupt_blob in flipped
    )

"""Key derivation, with SQLite's = operator as the reference."""

import random
import struct

import pytest
from reader import compute_key
from support import (
    build_filter,
    build_series_sql,
    compute_sampling_error,
    connect,
    count_matches,
    query_scalar,
)
from xxhash import xxh3_64_intdigest

AFFINITIES = ["INTEGER", "REAL", "NUMERIC", "TEXT", "BLOB"]
EDGE_CASES = [
    0,
    -0.0,
    2**53,
    2**53 + 1,
    2**63 - 1,
    -(2**63),
    2.0**63,
    -(2.0**63),
    1e15,
    1e19,
    1e308,
    float("inf"),
    float("-inf"),
    "Inf",
    "",
    b"",
    " ",
    ".",
    "1e",
    "0x10",
    "1_000",
    "- 1",
    "1\0",
]


def generate_value_class(rng):
    """Returns representations of one integer, or of one REAL of up to 15 digits."""
    if rng.random() < 0.4:
        integer = rng.getrandbits(rng.randint(1, 63)) * rng.choice([1, -1])
        forms = [
            integer,
            float(integer),
            f"{integer}",
            f"{integer:+025}",
            f" {integer}\t",
            f"{integer}.",
        ]
        return forms + [f"{integer}.0", f"{integer}e0", f"{integer}00e-2", str(integer).encode()]
    digits = rng.randrange(10 ** rng.randint(1, 15)) * rng.choice([1, -1])
    exponent = rng.choice([rng.randint(-18, -1), rng.randint(-290, -20), rng.randint(20, 280)])
    real = float(f"{digits}e{exponent}")
    forms = [real, f"{digits}e{exponent}", f"{digits}0E{exponent - 1}", repr(real), f"{real:.18e}"]
    return forms + [
        f"{real:.15g}",
        f"\r\n{real:+.17g} ",
        f"{real:.25f}"[:40] if exponent < 0 else 0,
    ]


@pytest.mark.parametrize("seed", range(4))
def test_values_that_are_equal_in_any_columns_have_one_key(db, seed):
    rng = random.Random(seed)
    db.execute(f"CREATE TABLE t(class_id, {', '.join(f'c_{a} {a}' for a in AFFINITIES)})")
    value_classes = [EDGE_CASES] + [generate_value_class(rng) for _ in range(250)]
    rows = [(i, value) for i, value_class in enumerate(value_classes) for value in value_class]
    db.executemany("INSERT INTO t VALUES (?1, ?2, ?2, ?2, ?2, ?2)", rows)
    db.execute("CREATE INDEX by_class ON t(class_id)")
    for left in AFFINITIES:
        for right in AFFINITIES:
            a, b = f"a.c_{left}", f"b.c_{right}"
            pairs = f"FROM t a JOIN t b USING (class_id) WHERE {a} = {b}"
            assert query_scalar(db, f"SELECT count(*) {pairs}") > 400
            missed = f"bloom_contains(bloom_add(bloom_new(640, 20), {a}), {b}) IS NOT 1"
            assert db.execute(f"SELECT {a}, {b} {pairs} AND {missed}").fetchall() == []


@pytest.mark.parametrize(
    "key",
    [
        "printf('9400111899223%09d', i)",
        "printf('%08d', i)",
        "printf('%x', i * 40503 % 16777216)",
        "printf('%de%d', i % 90 + 10, 1000 + i / 90)",
        "9223372036854000000 + i",
        "1 + i * 1e-14",
    ],
)
def test_adjacent_identifiers_have_distinct_keys(db, key):
    count, probe_count = 20_000, 100_000
    blob = build_filter(db, f"{key}, 192000, 7", count)
    fpr = query_scalar(db, "SELECT bloom_fpr(?, 192000, 7)", count)
    assert count_matches(db, blob, count, key=key) == count
    assert abs(
        count_matches(db, blob, probe_count, count, key) - probe_count * fpr
    ) < compute_sampling_error(probe_count, fpr)


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_the_database_encoding_changes_no_key(db, encoding):
    def build_filters(connection):
        connection.execute("CREATE TABLE t(v)")
        values = ["naïve", "日本語", "😀", "007", "1.5", "", "a\0b", b"a\0", 7]
        connection.executemany("INSERT INTO t VALUES (?)", [(value,) for value in values])
        connection.execute("CREATE VIRTUAL TABLE seen USING bloom(bits=999, hashes=3)")
        connection.execute("INSERT INTO seen(value) SELECT v FROM t")
        connection.execute("INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys('é')")
        assert query_scalar(
            connection, "SELECT sum(bloom_contains(filter, v)) FROM t, seen"
        ) == len(values)
        sql = "SELECT bloom_keys(v), bloom_build(v, '999', 3), filter FROM t, seen"
        return connection.execute(sql).fetchall()

    other = connect()
    other.execute(f"PRAGMA encoding = '{encoding}'")
    assert build_filters(other) == build_filters(db)


def test_a_row_has_the_documented_key(db):
    for row in [(1,), ("a", 2), (1.5, b"\0", ""), ("007", "x" * 300, -(2**63), 1e300)]:
        key = 0
        for value in row:
            key = xxh3_64_intdigest(struct.pack("<QQ", key, compute_key(value)))
        assert (
            query_scalar(db, f"SELECT bloom_key({', '.join('?' * len(row))})", *row) % 2**64
            == key
        )


def test_each_salt_has_its_own_false_positives(db):
    def find_false_positives(salt):
        key = f"bloom_key({salt}, i)"
        blob = query_scalar(db, f"SELECT bloom_build({key}, 0.1) FROM {build_series_sql(0, 5000)}")
        return set(
            db.execute(
                f"SELECT i FROM {build_series_sql(5000, 50_000)} WHERE bloom_contains(?, {key})",
                (blob,),
            )
        )

    first, second = find_false_positives(1), find_false_positives(2)
    fpr = len(second) / 50_000
    assert len(first) > 4000
    assert abs(len(first & second) - len(first) * fpr) < compute_sampling_error(len(first), fpr)

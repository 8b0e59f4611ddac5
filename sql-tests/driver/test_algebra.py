"""Seeded properties of adding and merging."""

import random
import re
import sqlite3

import pytest
from support import (
    build_filter,
    build_series_sql,
    compute_sampling_error,
    count_matches,
    get_filter_info,
    needs_sqlite,
    query_scalar,
)

EMPTY_FILTERS = {
    "fixed": "bloom_new(20011, 4)",
    "scalable": "bloom_new(0.005)",
    "list": "bloom_keys(NULL)",
}


def store_keys(db, keys):
    db.execute("CREATE TEMP TABLE IF NOT EXISTS k(v)")
    db.execute("DELETE FROM k")
    db.executemany("INSERT INTO k VALUES (?)", [(key,) for key in keys])


def build_filter_from_keys(db, kind, keys):
    store_keys(db, keys)
    return query_scalar(db, f"SELECT bloom_union({EMPTY_FILTERS[kind]}, bloom_keys(v)) FROM k")


def contains_all_keys(db, blob, keys):
    store_keys(db, keys)
    return query_scalar(db, "SELECT count(*) FROM k WHERE bloom_contains(?, v)", blob) == len(keys)


def merge_filters(db, *blobs):
    """Returns the union of `blobs`. On an error, retries with the higher FPR that it suggests."""
    union = f"SELECT bloom_union({', '.join('?' * len(blobs))}{{}})"
    try:
        return query_scalar(db, union.format(""), *blobs)
    except sqlite3.OperationalError as error:
        hint = re.search(r"merge in (bloom_new\(.*\)) too", str(error))
        assert hint, error
        return query_scalar(db, union.format(f", {hint[1]}"), *blobs)


def generate_keys(rng):
    count = rng.choice([0, 1, 3, 64, 65, 1500])
    return {rng.choice([n, f"k{n}", n + 0.5, b"%d" % n]) for n in rng.sample(range(9000), count)}


@pytest.mark.parametrize("seed", range(10))
def test_no_sequence_of_adds_and_unions_loses_a_key(db, seed):
    rng = random.Random(seed)
    pool = []
    for kind in [*EMPTY_FILTERS] * 3:
        keys = generate_keys(rng)
        pool.append((kind, build_filter_from_keys(db, kind, keys), keys))
    for _ in range(30):
        if rng.random() < 0.3:
            kind, blob, keys = rng.choice(pool)
            added = sorted(generate_keys(rng), key=repr)[:100] + [None]
            blob = query_scalar(db, f"SELECT bloom_add(?{', ?' * len(added)})", blob, *added)
            keys = keys | set(added[:-1])
        else:
            kinds, blobs, key_sets = zip(*rng.choices(pool, k=rng.randint(2, 4)))
            union = f"SELECT bloom_union({', '.join('?' * len(blobs))})"
            non_list_kinds = [kind for kind in kinds if kind != "list"]
            if len(set(non_list_kinds)) > 1:
                with pytest.raises(sqlite3.OperationalError, match="cannot merge"):
                    query_scalar(db, union, *blobs)
                continue
            kind, blob, keys = (
                [*non_list_kinds, "list"][0],
                merge_filters(db, *blobs),
                set().union(*key_sets),
            )
        assert contains_all_keys(db, blob, keys)
        if kind == "scalable":
            assert get_filter_info(db, blob)["fpr"] <= get_filter_info(db, blob)["target_fpr"]
        else:
            assert blob == build_filter_from_keys(db, kind, keys)
        pool.append((kind, blob, keys))


@pytest.mark.parametrize("seed", range(5))
def test_an_intersection_contains_the_common_keys(db, seed):
    rng = random.Random(seed)
    common = generate_keys(rng)
    blobs = [build_filter_from_keys(db, "fixed", common | generate_keys(rng)) for _ in range(3)]
    blob = query_scalar(db, "SELECT bloom_intersect(?, ?, ?)", *blobs)
    assert contains_all_keys(db, blob, common)
    assert blob == query_scalar(db, "SELECT bloom_intersect(?3, ?1, ?2, ?1)", *blobs)
    assert all(
        query_scalar(db, "SELECT bloom_union(?, ?)", blob, operand) == operand for operand in blobs
    )


@pytest.mark.parametrize("count", [1, 2, 255, 256, 257, 5000])
def test_a_key_list_is_exact(db, count):
    blob = build_filter_from_keys(db, "list", range(0, 2 * count, 2))
    store_keys(db, range(2 * count + 2000))
    matches = db.execute("SELECT v FROM k WHERE bloom_contains(?, v)", (blob,))
    assert [v for v, in matches] == list(range(0, 2 * count, 2))


def test_a_handle_is_invalid_after_its_statement(db):
    sql = "SELECT bloom_load(bloom_new()), bloom_contains(?, 1)"
    handle = query_scalar(db, sql, None)
    with pytest.raises(sqlite3.OperationalError, match="made in this statement"):
        query_scalar(db, sql, handle)


@needs_sqlite(3, 35)
def test_handles_pass_through_a_materialized_cte(db):
    store_keys(db, range(1000))
    sql = """
        WITH f AS MATERIALIZED (
          SELECT v % 4 AS part, bloom_load(bloom_build(v, 1e-9)) AS handle FROM k GROUP BY 1)
        SELECT sum(bloom_contains(handle, v)), sum(bloom_contains(handle, v + 1))
        FROM k JOIN f ON part = v % 4"""
    assert db.execute(sql).fetchone() == (1000, 0)


@pytest.mark.parametrize("seed", range(6))
def test_a_union_of_scalable_filters_preserves_keys_and_fpr(db, seed):
    rng = random.Random(seed)
    size = rng.choice([50, 2000])
    parts = [
        (rng.randrange(10_000), rng.choice([size, size, rng.randint(1, 3000)]))
        for _ in range(rng.randint(2, 12))
    ]
    fprs = [rng.choice([0.001, 0.001, 0.01]) for _ in parts]
    blobs = [
        build_filter(db, f"i, {fpr}", count, first) for (first, count), fpr in zip(parts, fprs)
    ]
    blob = merge_filters(db, *blobs)
    assert len(blob) <= sum(map(len, blobs))
    assert query_scalar(db, "SELECT bloom_union(?, ?)", blob, rng.choice(blobs)) == blob
    fpr = get_filter_info(db, blob)["target_fpr"]
    assert fpr == max(fprs) or get_filter_info(db, blob)["fpr"] > 0.9 * max(fprs)
    for added_count in 1, 20_000:
        blob = query_scalar(
            db,
            f"SELECT bloom_union(?, bloom_keys(i)) FROM {build_series_sql(20_000, added_count)}",
            blob,
        )
        assert all(
            count_matches(db, blob, count, first) == count
            for first, count in [*parts, (20_000, added_count)]
        )
        assert get_filter_info(db, blob)["fpr"] <= fpr
        assert count_matches(db, blob, 50_000, -50_000) < 50_000 * fpr + compute_sampling_error(
            50_000, fpr
        )


def test_repeated_merges_of_two_tables_do_not_grow_them(db):
    for name in "ab":
        db.execute(f"CREATE VIRTUAL TABLE {name} USING bloom(capacity=20000)")
    size = query_scalar(db, "SELECT length(filter) FROM a")
    for round_index, key_count in enumerate([8000, 8000, *[100] * 40, *[0] * 10]):
        first = min(round_index, 2) * 8000 + max(round_index - 2, 0) * 100
        destination, source = "ab"[round_index % 2], "ba"[round_index % 2]
        db.execute(f"INSERT INTO {destination} SELECT i FROM {build_series_sql(first, key_count)}")
        db.execute(
            f"INSERT INTO {destination}({destination}, filter) SELECT 'merge', filter FROM {source}"
        )
        assert query_scalar(db, f"SELECT length(filter) FROM {destination}") == size
    assert (
        query_scalar(db, f"SELECT count(*) FROM {build_series_sql(0, 20_000)}, a(i), b(i)")
        == 20_000
    )
    with pytest.raises(sqlite3.OperationalError, match="where 0.01 is allowed"):
        db.execute(
            "INSERT INTO a(a, filter) SELECT 'merge', bloom_build(i, 0.1)"
            f" FROM {build_series_sql(-99, 99)}"
        )


def test_sparse_filters_with_equal_parameters_share_a_layer(db):
    db.execute("CREATE VIRTUAL TABLE t USING bloom(capacity=20000)")
    daily_filters_sql = "SELECT bloom_union((SELECT filter FROM t), bloom_keys(i)) AS bits"
    daily_filters_sql += f" FROM {build_series_sql(0, 20_000)} GROUP BY i % 100"
    blob = query_scalar(db, f"SELECT bloom_union(bits) FROM ({daily_filters_sql})")
    assert (
        len(get_filter_info(db, blob)["layers"]) == 1 and count_matches(db, blob, 20_000) == 20_000
    )


def test_a_table_merged_up_to_32_layers_keeps_its_keys_but_cannot_grow(db):
    db.execute("CREATE VIRTUAL TABLE t USING bloom(capacity=1000)")
    parts = [(10_000 * i, 500 + 37 * i) for i in range(31)]
    for first, count in parts:
        blob = build_filter(db, "i, 0.0001", count, first)
        db.execute("INSERT INTO t(t, filter) VALUES ('merge', ?)", (blob,))
    with pytest.raises(sqlite3.OperationalError, match="cannot grow"):
        db.execute(f"INSERT INTO t SELECT i FROM {build_series_sql(-5000, 5000)}")
    blob = query_scalar(db, "SELECT filter FROM t")
    assert len(get_filter_info(db, blob)["layers"]) == 32
    assert all(count_matches(db, blob, count, first) == count for first, count in parts)

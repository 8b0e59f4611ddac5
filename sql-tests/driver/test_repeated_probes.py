"""A filter that one statement probes many times is parsed once, and gives the same answers."""

import sqlite3

import pytest
from support import build_series_sql, query_scalar

PROBES = build_series_sql(0, 6000)
BUILDS = {
    "key list": "bloom_keys(i)",
    "fixed": "bloom_build(i, 200000, 20)",
    "two layers": "bloom_union(bloom_build(i, 1e-9), bloom_add(bloom_new(1e-9), -1))",
}


def build_filter(db, kind, first, count):
    return query_scalar(db, f"SELECT {BUILDS[kind]} FROM {build_series_sql(first, count)}")


def find_keys(db, argument, *parameters):
    sql = f"SELECT i FROM {PROBES} WHERE bloom_contains({argument}, i)"
    return [key for key, in db.execute(sql, parameters)]


@pytest.mark.parametrize("argument", ["?", "(SELECT bloom_load(?))"])
@pytest.mark.parametrize("kind", BUILDS)
def test_a_rebound_statement_probes_the_new_filter(db, kind, argument):
    for first, count in (2000, 3000), (5000, 1), (4000, 5), (1000, 2000):
        blob = build_filter(db, kind, first, count)
        assert find_keys(db, argument, blob) == list(range(first, first + count))
    assert find_keys(db, argument, build_filter(db, "key list", 0, 0)) == []


def test_each_row_can_choose_its_filter(db):
    blobs = [build_filter(db, kind, 2000 * i, 2000) for i, kind in enumerate(BUILDS)]
    actual = find_keys(db, "CASE i % 3 WHEN 0 THEN ? WHEN 1 THEN ? ELSE ? END", *blobs)
    assert actual == [i for i in range(6000) if i // 2000 == i % 3]


def test_a_corrupt_filter_after_many_valid_ones_is_an_error(db):
    blob = build_filter(db, "fixed", 0, 100)
    with pytest.raises(sqlite3.OperationalError, match="is corrupt"):
        find_keys(db, "CASE WHEN i < 5999 THEN ? ELSE ? END", blob, blob[:-1])


def test_an_unsorted_key_list_gives_only_its_own_keys(db):
    """bloom_contains does not verify the body, so it may miss keys, but must stay in bounds."""
    blob = build_filter(db, "key list", 0, 3000)
    keys = [blob[offset : offset + 8] for offset in range(32, len(blob), 8)]
    keys[::2] = keys[::2][::-1]
    assert 0 < len(actual := find_keys(db, "?", blob[:32] + b"".join(keys))) and max(actual) < 3000


def test_each_firing_of_a_trigger_probes_its_own_filter(db):
    db.executescript(
        f"""CREATE TABLE probes AS SELECT i FROM {PROBES};
        CREATE TABLE filters(bits);
        CREATE TABLE counts(key_count);
        CREATE TRIGGER count_keys AFTER INSERT ON filters BEGIN
          INSERT INTO counts SELECT count(*) FROM probes WHERE bloom_contains(new.bits, i);
        END"""
    )
    blobs = [build_filter(db, kind, 0, 1000 * (i + 1)) for i, kind in enumerate(BUILDS)]
    db.execute("INSERT INTO filters VALUES (?), (?), (?)", blobs)
    assert db.execute("SELECT * FROM counts").fetchall() == [(1000,), (2000,), (3000,)]

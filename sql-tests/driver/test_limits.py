"""Limits, and the largest sizes. Those marked large take minutes, and run in `make test-large`."""

import ctypes
import locale
import sqlite3

import subprocess

import pytest
from support import (
    build_filter,
    build_series_sql,
    compute_sampling_error,
    connect,
    count_matches,
    get_filter_info,
    query_scalar,
)

SQLITE = ctypes.CDLL("libsqlite3.so.0")
SQLITE.sqlite3_memory_highwater.restype = SQLITE.sqlite3_memory_used.restype = ctypes.c_int64
MILLION = 1_000_000


def measure_peak_memory(db, sql):
    """Returns the first value of `sql`, and its peak memory use in bytes."""
    initial_bytes = SQLITE.sqlite3_memory_used()
    SQLITE.sqlite3_memory_highwater(1)
    result = (db.execute(sql).fetchone() or [None])[0]
    return result, SQLITE.sqlite3_memory_highwater(0) - initial_bytes


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT bloom_build(1, 8e9, 3)",
        "SELECT bloom_new(9223372036854775807, 3)",
        "SELECT bloom_new(1e999, 3)",
        "SELECT filter FROM scalable",
        "SELECT filter FROM fixed",
    ],
)
def test_an_oversized_filter_is_rejected_before_allocation(db, sql):
    db.execute("CREATE VIRTUAL TABLE scalable USING bloom(capacity=1e9)")
    db.execute("CREATE VIRTUAL TABLE fixed USING bloom(bits=8e9, hashes=1)")
    initial_bytes = SQLITE.sqlite3_memory_used()
    SQLITE.sqlite3_memory_highwater(1)
    with pytest.raises(sqlite3.Error, match="length limit"):
        db.execute(sql)
    assert SQLITE.sqlite3_memory_highwater(0) - initial_bytes < 200_000


def test_a_layer_has_at_most_2_to_the_43_bits(db):
    for options in f"bits={2**43 + 1}, hashes=1", "capacity=9e15":
        with pytest.raises(sqlite3.Error, match=str(2**43)):
            db.execute(f"CREATE VIRTUAL TABLE t USING bloom({options})")
    db.execute(f"CREATE VIRTUAL TABLE t USING bloom(bits={2**43}, hashes=1)")
    _, peak_bytes = measure_peak_memory(
        db, f"INSERT INTO t SELECT i FROM {build_series_sql(0, 1000)}"
    )
    assert query_scalar(db, f"SELECT count(*) FROM {build_series_sql(0, 2000)}, t(i)") == 1000
    assert peak_bytes < 4 * MILLION


def test_the_length_limit_is_per_connection(db):
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1000)
    assert len(query_scalar(db, "SELECT bloom_new(7744, 3)")) == 1000
    for call in [
        "bloom_new(7745, 3)",
        "bloom_new(4294967312, 3)",
        "bloom_build(i)",
        "bloom_keys(i)",
    ]:
        with pytest.raises(sqlite3.Error, match="length limit"):
            query_scalar(db, f"SELECT {call} FROM {build_series_sql(0, 1000)}")


@pytest.mark.parametrize("count", [20_000, 31_000, 47_000, 70_000, 110_000])
def test_a_scalable_build_uses_under_24_bytes_per_key(db, count):
    blob, peak_bytes = measure_peak_memory(
        db, f"SELECT bloom_build(i) FROM {build_series_sql(0, count)}"
    )
    _, baseline_bytes = measure_peak_memory(db, f"SELECT max(i) FROM {build_series_sql(0, count)}")
    assert count_matches(db, blob, count) == count
    assert 0 < peak_bytes - baseline_bytes - len(blob) < 24 * count


def test_results_do_not_depend_on_the_numeric_locale(db, tmp_path, monkeypatch):
    def compute_results():
        db.execute("DROP TABLE IF EXISTS t")
        db.execute("CREATE VIRTUAL TABLE t USING bloom(capacity=1.5e1, fpr=0.25)")
        values = [1.5, "2.5", 1.5e-40, "2.5e-40", "0.12345678901234567890123", 1.5e300]
        blob = query_scalar(db, "SELECT bloom_add(filter, ?, ?, ?, ?, ?, ?) FROM t", *values)
        return blob, get_filter_info(db, blob), query_scalar(db, "SELECT bloom_new('0.5')")

    expected = compute_results()
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    locale.setlocale(locale.LC_NUMERIC, "de")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        assert compute_results() == expected
    finally:
        locale.setlocale(locale.LC_NUMERIC, "C")


def build_millions_sql(count):
    """Like build_series_sql(0, count * MILLION), but the subquery is several times faster."""
    series = build_series_sql(0, count)
    return f"(SELECT a.i * {MILLION} + b.i AS i FROM {series} a CROSS JOIN million b)"


@pytest.fixture
def large_db(db):
    db.execute(f"CREATE TABLE million AS SELECT i FROM {build_series_sql(0, MILLION)}")
    return db


@pytest.mark.large
def test_a_filter_of_more_than_four_billion_bits_has_the_predicted_fpr(large_db):
    bits, probe_count = 6 * 10**9, 10 * MILLION
    blob = query_scalar(large_db, f"SELECT bloom_build(i, {bits}, 1) FROM {build_millions_sql(60)}")
    fpr = query_scalar(large_db, "SELECT bloom_fpr(6e7, ?, 1)", bits)
    false_positives = count_matches(large_db, blob, probe_count, -probe_count)
    print(f"m = {bits:,}: measured {false_positives / probe_count:.6f}, predicted {fpr:.6f}")
    assert count_matches(large_db, blob, MILLION, 59 * MILLION) == MILLION
    assert abs(false_positives - probe_count * fpr) < compute_sampling_error(probe_count, fpr)


@pytest.mark.large
@pytest.mark.parametrize("count", [10, 100])
def test_memory_and_fpr_at_scale(large_db, count):
    blob, peak_bytes = measure_peak_memory(
        large_db, f"SELECT bloom_build(i) FROM {build_millions_sql(count)}"
    )
    false_positives = count_matches(large_db, blob, MILLION, -MILLION) / MILLION
    bytes_per_key = (peak_bytes - len(blob)) / count / MILLION
    print(
        f"{count} million keys: {bytes_per_key:.1f} bytes per key to build,"
        f" FPR {false_positives:.4f}"
    )
    assert (
        0 < bytes_per_key < 24 and false_positives < 0.01 and len(blob) * 8 < 10 * count * MILLION
    )
    assert (
        query_scalar(
            large_db, f"SELECT sum(bloom_contains(?, i)) FROM {build_millions_sql(10)}", blob
        )
        == 10 * MILLION
    )


@pytest.mark.large
def test_duplicate_keys_use_no_memory(large_db):
    blob, peak_bytes = measure_peak_memory(
        large_db, f"SELECT bloom_build(i % 1000) FROM {build_millions_sql(100)}"
    )
    print(f"100 million rows of 1,000 values: {peak_bytes:,} bytes")
    assert blob == build_filter(large_db, "i", 1000) and 0 < peak_bytes < MILLION


@pytest.mark.large
def test_too_many_distinct_keys_are_rejected(large_db):
    with pytest.raises(sqlite3.Error, match="more than 150000000 distinct keys"):
        query_scalar(large_db, f"SELECT bloom_build(i) FROM {build_millions_sql(1000)}")


@pytest.mark.large
def test_a_table_needs_little_more_memory_than_its_cache_size(path):
    db = connect(path)
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(capacity=1e7, cache_size=20e6)")
    _, peak_bytes = measure_peak_memory(
        db, f"INSERT INTO seen SELECT i FROM {build_series_sql(0, 10 * MILLION)}"
    )
    print(f"a table of 12 MB with a cache of 20 MB: {peak_bytes:,} bytes to fill")
    assert (
        0 < peak_bytes < 40 * MILLION
        and query_scalar(db, "SELECT value FROM seen(9999999)") == 9_999_999
    )

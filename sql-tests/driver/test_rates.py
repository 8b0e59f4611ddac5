"""Compares measured false-positive rates (FPR) with the predicted and target rates."""

import pytest
from support import (
    build_filter,
    build_series_sql,
    compute_sampling_error,
    count_matches,
    get_filter_info,
    query_scalar,
)

KEY_EXPRESSIONS = ["i", "i << 32", "i / 8.0", "'https://example.com/page/' || i", "CAST(i AS BLOB)"]
FIRST_ABSENT_KEY = 10**9


def assert_measured_fpr(db, blob, fpr, probe_count=200_000, key="i"):
    assert abs(
        count_matches(db, blob, probe_count, FIRST_ABSENT_KEY, key) - probe_count * fpr
    ) < compute_sampling_error(probe_count, fpr)


@pytest.mark.parametrize("key", KEY_EXPRESSIONS)
@pytest.mark.parametrize(
    "count, bits, hashes",
    [
        (100, 1009, 7),
        (5000, 2**16, 1),
        (5000, 20_000, 3),
        (5000, 40_000, 16),
        (50_000, 480_000, 7),
    ],
)
def test_a_fixed_filter_has_the_predicted_fpr(db, key, count, bits, hashes):
    blob = build_filter(db, f"{key}, {bits}, {hashes}", count)
    assert count_matches(db, blob, count, key=key) == count
    actual_fpr = query_scalar(db, "SELECT bloom_fpr(?)", blob)
    assert_measured_fpr(db, blob, actual_fpr, 100_000, key)
    # The number of bits set varies by at most 0.3 sqrt(m), and the rate with its k-th power.
    relative_tolerance = (
        4.5 * hashes * 0.3 * bits**0.5 / get_filter_info(db, blob)["layers"][0]["bits_set"]
    )
    assert actual_fpr == pytest.approx(
        query_scalar(db, "SELECT bloom_fpr(?, ?, ?)", count, bits, hashes), relative_tolerance
    )


@pytest.mark.parametrize(
    "count, bits, hashes, max_false_positives",
    [(1, 64, 23, 0), (32, 1024, 20, 5), (1_000_000, 64_000_000, 20, 0)],
    ids=["tiny filter", "double hashing", "32-bit hash"],
)
def test_hashing_imposes_no_lower_bound_on_the_fpr(db, count, bits, hashes, max_false_positives):
    blob = build_filter(db, f"i, {bits}, {hashes}", count)
    assert count_matches(db, blob, count) == count
    assert count_matches(db, blob, 1_000_000, FIRST_ABSENT_KEY) <= max_false_positives


@pytest.mark.parametrize("fpr", [0.99, 0.5, 0.01, 1e-4, 1e-9])
@pytest.mark.parametrize("count", [1, 2, 30, 1000, 100_000])
def test_a_scalable_filter_meets_its_target_fpr(db, count, fpr):
    blob = build_filter(db, f"i, {fpr}", count)
    assert count_matches(db, blob, count) == count
    actual_fpr = query_scalar(db, "SELECT bloom_fpr(?)", blob)
    assert actual_fpr <= fpr
    assert_measured_fpr(db, blob, actual_fpr, 100_000)


def test_every_small_filter_meets_its_target_fpr(db):
    filters = (
        f"SELECT bloom_build(i, 0.001) AS f FROM {build_series_sql(0, 200_000)} GROUP BY i % 33333"
    )
    assert 0 < query_scalar(db, f"SELECT max(bloom_fpr(f)) FROM ({filters})") <= 0.001


@pytest.mark.parametrize("count", [10_000, 12_345, 300_000])
def test_size_and_count_at_one_percent(db, count):
    scalable, fixed = build_filter(db, "i", count), build_filter(
        db, f"i, {count * 96 // 10}, 7", count
    )
    assert len(scalable) * 8 / count < 10
    assert get_filter_info(db, scalable)["count"] == pytest.approx(count, 0.02)
    assert get_filter_info(db, fixed)["count"] == pytest.approx(count, 0.02)


@pytest.mark.parametrize("fpr, step", [(0.01, 500), (0.01, 499_500), (0.3, 5000), (1e-4, 5000)])
def test_the_target_fpr_is_met_while_growing_a_thousandfold(db, fpr, step):
    blob, total = build_filter(db, f"i, {fpr}", 500), 500
    while total < 500_000:
        blob = query_scalar(
            db, f"SELECT bloom_union(?, bloom_keys(i)) FROM {build_series_sql(total, step)}", blob
        )
        total += step
        assert get_filter_info(db, blob)["fpr"] <= fpr
    filter_info = get_filter_info(db, blob)
    assert count_matches(db, blob, total) == total
    assert_measured_fpr(db, blob, filter_info["fpr"])
    assert filter_info["count"] == pytest.approx(total, 0.02)
    assert len(filter_info["layers"]) <= 12


def test_a_table_meets_its_target_fpr_far_past_its_capacity(db):
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(capacity=200)")
    db.execute(f"INSERT INTO seen(value) SELECT i FROM {build_series_sql(0, 200_000)}")
    assert (
        query_scalar(db, f"SELECT count(*) FROM {build_series_sql(0, 200_000)}, seen(i)") == 200_000
    )
    assert (
        query_scalar(
            db, f"SELECT count(*) FROM {build_series_sql(FIRST_ABSENT_KEY, 200_000)}, seen(i)"
        )
        < 2000 + 200
    )
    assert query_scalar(db, "SELECT bloom_fpr(filter) FROM seen") <= 0.01

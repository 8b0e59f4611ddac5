"""The golden indexes match docs/index-format.md as stored, refreshed, rebuilt and upgraded."""

import shutil

import pytest
from index_harness import (
    assert_query_skips_blocks,
    call_refresh,
    count_query_steps,
    get_status,
    run_command,
)
from index_reader import (
    Index,
    compute_repeat_count,
    compute_substring_keys,
    compute_token_keys,
    compute_value_key,
    salt_key_with_column,
)
from reader import compute_key
from support import GOLDEN, connect, query_scalar

INDEXES = ["logs_ix", "lines_ix", "filters_ix", "alike_ix"]


@pytest.fixture(params=["stored", "refreshed", "rebuilt", "upgraded"])
def golden_db(request, path):
    db = connect(shutil.copy(GOLDEN / "index1.db", path))
    if request.param == "upgraded":
        call_refresh(db)
    for name in INDEXES * (request.param in ("refreshed", "rebuilt")):
        run_command(db, "refresh" if request.param == "refreshed" else "rebuild", name)
    return db


def read_index_and_covered_rows(db, name, table, columns):
    index = Index(dict(db.execute(f"SELECT id, bytes FROM {name}_data")))
    watermark = index.watermark
    if index.layout == 2:
        sql = f"SELECT bloom_watermark FROM {name}_changed WHERE id = {2**63 - 1}"
        watermark = min(watermark, query_scalar(db, sql))
    sql = (
        f"SELECT rowid, {columns} FROM {table} WHERE rowid < ? AND rowid <> -1"
        f" AND rowid NOT IN (SELECT id FROM {name}_changed)"
    )
    return index, db.execute(sql, (watermark,)).fetchall()


def test_golden_indexes_are_valid_and_skip_blocks(golden_db):
    for name in INDEXES:
        index_status = get_status(golden_db, name)
        assert index_status["covered"] > 10 * index_status["waiting"]
        run_command(golden_db, "check", name)
    for rowid, value in golden_db.execute(
        "SELECT id, v FROM logs WHERE id % 97 = 0 OR id < 99"
    ).fetchall():
        assert (rowid,) in golden_db.execute("SELECT id FROM logs_ix WHERE v IS ?", (value,))
    search_sql = "SELECT count(*) FROM {} WHERE bloom_match(line, 'ID-79999')".format
    assert query_scalar(golden_db, search_sql("lines_ix")) == 1
    assert (
        count_query_steps(golden_db, search_sql("lines_ix"))
        < count_query_steps(golden_db, search_sql("lines")) / 2
    )


def test_values_have_the_documented_keys(golden_db):
    index, rows = read_index_and_covered_rows(golden_db, "logs_ix", "logs", "v")
    assert len(rows) > 16_000 and index.fallback_key_columns == 1
    for rowid, value in rows[:100] + rows[100::53]:
        assert value is None or index.contains_key(rowid, compute_value_key(value)), value
    assert (
        sum(index.contains_key(rowid, compute_value_key("absent")) for rowid, _ in rows[::512]) < 3
    )


def test_patches_have_the_documented_layout(golden_db):
    call_refresh(golden_db)
    golden_db.execute("UPDATE logs SET v = 'patched ' || id WHERE id % 401 = 0")
    run_command(golden_db, "refresh", "logs_ix")
    index, rows = read_index_and_covered_rows(golden_db, "logs_ix", "logs", "v")
    index.segments = [segment for segment in index.segments if segment.is_patch]
    patched_count = sum(
        index.contains_key(rowid, compute_value_key(value))
        for rowid, value in rows
        if rowid % 401 == 0
    )
    assert index.layout == 2
    assert patched_count == sum(len(segment.live_summaries) for segment in index.segments) > 16


def test_words_have_the_documented_keys(golden_db):
    index, rows = read_index_and_covered_rows(golden_db, "lines_ix", "lines", "n, line")
    assert len(rows) > 1000
    for rowid, n, line in rows[:20] + rows[20::37]:
        assert index.contains_key(rowid, compute_value_key(n))
        assert all(
            index.contains_key(rowid, salt_key_with_column(key, 1))
            for key in compute_token_keys(line)[:50]
        ), line


@pytest.mark.parametrize("table", ["filters", "alike"])
def test_a_catalog_has_the_documented_layout(golden_db, table):
    for key in range(0, 400, 13):
        index, rows = read_index_and_covered_rows(
            golden_db, f"{table}_ix", table, f"bloom_contains(bits, {key})"
        )
        assert [index.contains_key(rowid, compute_key(key)) for rowid, _ in rows] == [
            is_match for _, is_match in rows
        ]
        search_sql = f"SELECT group_concat(rowid) FROM {{}} WHERE bloom_contains(bits, {key})"
        assert query_scalar(golden_db, search_sql.format(f"{table}_ix")) == query_scalar(
            golden_db, search_sql.format(table)
        )


def test_golden_layout_2_is_valid_and_uses_its_patches():
    db = connect(f"file:{GOLDEN / 'index2.db'}?mode=ro", uri=True)
    for name, pending_count in [("patched_ix", 1), ("keyless_ix", 0)]:
        assert get_status(db, name)["waiting"] == pending_count
    for rowid, value in [(1041, "patch 1041"), (7, "dirty"), (9000, 9000)]:
        assert db.execute("SELECT id FROM patched_ix WHERE v IS ?", (value,)).fetchall() == [
            (rowid,)
        ]
    rows = db.execute("SELECT rowid FROM keyless_ix WHERE bloom_match(line, 'second')").fetchall()
    assert rows == [(2,)]


@pytest.fixture(params=["stored", "rebuilt"])
def substrings_db(request, path):
    db = connect(shutil.copy(GOLDEN / "substrings2.db", path))
    if request.param == "rebuilt":
        run_command(db, "rebuild")
    return db


def test_golden_substrings_index_is_valid_and_finds_rows(substrings_db):
    assert get_status(substrings_db)["covered"] == 1000
    run_command(substrings_db, "check")
    for condition, rowid in [
        ("line LIKE '%34.56%'", 100),
        ("line GLOB '*abc©de*'", 300),
        ("line LIKE '%oversized%'", 500),
        ("line LIKE '%日本語%'", 700),
        ("bloom_match(line, 'bytes')", 702),
        ("n IS 6300", 900),
        ("bloom_match(tag, 'w900')", 900),
    ]:
        assert substrings_db.execute(f"SELECT id FROM ix WHERE {condition}").fetchall() == [
            (rowid,)
        ]
    assert_query_skips_blocks(substrings_db, "SELECT id FROM {t} WHERE line GLOB '*absent text*'")


def test_substrings_have_the_documented_keys(substrings_db):
    substrings_db.text_factory = bytes
    index, rows = read_index_and_covered_rows(substrings_db, "ix", "t", "n, line, tag")
    repeat_count = compute_repeat_count(0.001)
    assert len(rows) == 1000 and index.fallback_key_columns == 1 << 1 | 1 << 33
    assert any(segment.is_oversized for segment in index.segments)
    assert not any(segment.is_patch for segment in index.segments)
    assert {params % 256 for segment in index.segments for params in segment.layer_params} == {2}
    for rowid, n, line, tag in rows[::23] + rows[99::200] + rows[700:705]:
        ngram_keys, other_keys = compute_substring_keys(line)
        assert all(index.contains_key(rowid, salt_key_with_column(key, 1)) for key in ngram_keys)
        for column, keys in enumerate(
            [[compute_value_key(n)], other_keys, compute_token_keys(tag)]
        ):
            for key in keys:
                assert index.contains_key(rowid, salt_key_with_column(key, column), repeat_count)


def test_substrings_index_sets_no_more_bits_than_documented(substrings_db):
    """A key passes a test of more bit positions than it set only as a false positive."""
    index, rows = read_index_and_covered_rows(substrings_db, "ix", "t", "n, CAST(line AS BLOB)")
    rows = rows[800:900]
    repeat_count = compute_repeat_count(0.001)
    ngram_results = [
        index.contains_key(rowid, salt_key_with_column(key, 1), 2)
        for rowid, _, line in rows
        for key in compute_substring_keys(line)[0]
    ]
    value_results = [
        index.contains_key(rowid, compute_value_key(n), repeat_count + 1) for rowid, n, _ in rows
    ]
    for results in (ngram_results, value_results):
        assert sum(results) < 0.25 * len(results)


def test_a_value_over_1_mib_has_only_the_fallback_key(db):
    db.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, a, b)")
    values = ["a" * 2**20, "b" * (2**20 + 1)]
    db.execute("INSERT INTO t VALUES (1, ?, ?)", values)
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, a SUBSTRINGS, b SUBSTRINGS)")
    index, _ = read_index_and_covered_rows(db, "ix", "t", "1")
    assert index.fallback_key_columns == 1 << 1
    for column, value in enumerate(values):
        (key,) = set.union(*compute_substring_keys(value))
        assert index.contains_key(1, salt_key_with_column(key, column))

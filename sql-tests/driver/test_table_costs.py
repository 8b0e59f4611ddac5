"""The cost of a change to a bloom table is proportional to the change, not to the table."""

import pytest
from support import build_series_sql, connect, count_present_keys, query_scalar


LAYER_ROWS_SQL = f"FROM seen_data WHERE id >= {4 << 32}"
KEY_COUNT = 100_000


def open_large_table(path):
    """The layer has about 300 pages, which hold the keys in range(-KEY_COUNT, 0)."""
    db = connect(path)
    db.execute("PRAGMA synchronous = OFF")
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(capacity=1e6)")
    merge_keys(db, -KEY_COUNT, KEY_COUNT)
    assert query_scalar(db, f"SELECT count(*) {LAYER_ROWS_SQL}") > 290
    return db


def merge_keys(db, first, count):
    db.execute(
        "INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(i)"
        f" FROM {build_series_sql(first, count)}"
    )


def delete_cached_layer(db):
    """Caches the layer in `db`, and then makes any later read of its pages fail."""
    assert (
        query_scalar(db, f"SELECT count(*) FROM {build_series_sql(-5000, 5000)}, seen(i)") == 5000
    )
    db.execute(f"DELETE {LAYER_ROWS_SQL}")


def count_instructions(db, sql):
    """Returns the number of VDBE instructions in `sql` and its nested statements, and its rows."""
    calls = []
    db.set_progress_handler(lambda: calls.append(None), 1)
    rows = db.execute(sql).fetchall()
    db.set_progress_handler(None, 1)
    return len(calls), rows


def test_an_empty_table_has_only_a_root_row(path):
    db = connect(path)
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(capacity=1e10)")
    assert query_scalar(db, "SELECT count(*) FROM seen_data") == 1
    db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(0, 100)}")
    assert count_present_keys(connect(path), 200) == 100
    assert query_scalar(db, "PRAGMA page_count") < 8


def test_a_small_merge_writes_few_rows(path):
    db = open_large_table(path)
    previous_changes = db.total_changes
    merge_keys(db, 0, 1000)
    assert db.total_changes - previous_changes < 25
    assert count_present_keys(connect(path), 2000) == 1000


def test_single_inserts_write_little_more_than_the_root(path):
    db = open_large_table(path)
    previous_changes = db.total_changes
    db.executemany("INSERT INTO seen VALUES (?)", [(i,) for i in range(1000)])
    shadow_change_count = db.total_changes - previous_changes - 1000
    assert 1000 <= shadow_change_count < 1100


@pytest.mark.parametrize("key", [-1, 1, 5000])
def test_a_first_lookup_reads_few_rows(path, key):
    merge_keys(open_large_table(path), 0, 3000)
    db = connect(path)
    assert count_instructions(db, "SELECT * FROM seen(NULL)")[1] == []  # connects the table
    lookup_cost, rows = count_instructions(db, f"SELECT value FROM seen({key})")
    assert rows == [(key,)] * (key < 3000)
    assert 10 * lookup_cost < count_instructions(db, "SELECT filter FROM seen")[0]


def test_the_file_stays_under_1_6_times_the_filter(path):
    db = open_large_table(path)
    size, first = query_scalar(db, "SELECT length(filter) FROM seen"), 0
    for count in [*[15_000] * 12, *[3000] * 30, 100_000]:
        merge_keys(db, first, count)
        first += count
        assert path.stat().st_size < 1.6 * size
    assert count_present_keys(connect(path), first) == first


def test_a_rollback_keeps_the_layer_cache(path):
    db = open_large_table(path)
    merge_keys(db, 0, 100)
    delete_cached_layer(db)
    expected = query_scalar(db, "SELECT filter FROM seen")
    for count in 1, 20, 200:
        db.execute("BEGIN")
        db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(100, count)}")
        db.execute("SAVEPOINT s")
        merge_keys(db, 500, count)
        db.execute("ROLLBACK TO s")
        assert count_present_keys(db, 1000) == 100 + count
        db.execute("ROLLBACK")
        assert query_scalar(db, "SELECT filter FROM seen") == expected


def test_a_schema_change_keeps_the_layer_cache(path):
    db, other = open_large_table(path), connect(path)
    merge_keys(db, 0, 100)
    delete_cached_layer(db)
    for i, connection in enumerate([other, db, other]):
        connection.execute(f"CREATE TABLE t{i}(x)")
        connection.execute(f"ALTER TABLE t{i} ADD COLUMN y")
        assert count_present_keys(db, 200 + i % 2) == 100


def test_tables_with_the_same_name_do_not_share_a_cache(path):
    db = connect()
    for key in 1, 2:
        db.execute("ATTACH ? AS aux", (f"{path}{key}",))
        db.execute("CREATE VIRTUAL TABLE aux.seen USING bloom(capacity=9)")
        db.execute("INSERT INTO seen VALUES (?)", (key,))
        db.execute("DETACH aux")
    for key in 1, 2:
        db.execute("ATTACH ? AS aux", (f"{path}{key}",))
        assert db.execute("SELECT value FROM seen WHERE value IN (1, 2)").fetchall() == [(key,)]
        db.execute("DETACH aux")

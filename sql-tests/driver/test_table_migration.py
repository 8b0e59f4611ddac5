"""Tables in layouts 1 and 2 are read as they are, and the first write migrates them to layout 3."""

import shutil
import sqlite3
from collections import namedtuple

import pytest
from reader import Filter, Table, read_old_table, read_shadow_rows
from support import GOLDEN, build_series_sql, connect, query_scalar

# `keys_sql` selects the stored keys, as the column v.
OldTable = namedtuple("OldTable", "file name layout keys_sql")
FIXED = OldTable("format1.db", "fixed", 1, "SELECT v FROM keys")
GROWN = OldTable("format1.db", "grown", 1, "SELECT v FROM keys")
AGED = OldTable("generations2.db", "seen", 2, f"SELECT i AS v FROM {build_series_sql(200, 300)}")
OLD_TABLES = [FIXED, GROWN, AGED]

# Each write, and whether the table then contains its old keys and the key 'new'.
WRITES = {
    "insert": ("INSERT INTO {t} VALUES ('new')", True, True),
    "merge keys": ("INSERT INTO {t}({t}, filter) SELECT 'merge', bloom_keys('new')", True, True),
    "merge filter": ("INSERT INTO {t}({t}, filter) VALUES ('merge', :filter)", True, True),
    "load keys": ("INSERT INTO {t}({t}, filter) SELECT 'load', bloom_keys('new')", False, True),
    "load filter": ("INSERT INTO {t}({t}, filter) VALUES ('load', :filter)", False, True),
    "clear": ("INSERT INTO {t}({t}) VALUES ('clear')", False, False),
    "rotate": ("INSERT INTO {t}({t}) VALUES ('rotate')", False, False),
}

parametrize_table = pytest.mark.parametrize("table", OLD_TABLES, ids=lambda table: table.name)
parametrize_write = pytest.mark.parametrize(
    "table, write",
    [
        pytest.param(table, write, id=f"{table.name}-{write}")
        for table in OLD_TABLES
        for write in WRITES
        if write != "rotate" or table is AGED
    ],
)


def open_copy(table, path):
    db = connect(shutil.copy(GOLDEN / table.file, path))
    db.execute("PRAGMA synchronous = OFF")
    return db


def get_layout(db, table):
    return read_shadow_rows(db, table.name)[0][0]


def read_filter(db, table):
    return query_scalar(db, f"SELECT filter FROM {table.name}")


def count_missing_keys(db, table):
    return query_scalar(
        db,
        f"SELECT sum(NOT EXISTS (SELECT 1 FROM {table.name}(k.v))) FROM ({table.keys_sql}) AS k",
    )


def contains_new_key(db, table):
    return query_scalar(db, f"SELECT count(*) FROM {table.name}('new')") == 1


def run_write(db, table, write):
    parameters = "530000, 3" if table is FIXED else "1e-9"
    blob = query_scalar(db, f"SELECT bloom_build('new', {parameters})")
    db.execute(WRITES[write][0].format(t=table.name), {"filter": blob})


def assert_write_is_visible(db, table, write):
    _, keeps_old_keys, adds_new_key = WRITES[write]
    assert get_layout(db, table) == 3
    assert contains_new_key(db, table) == adds_new_key
    key_count = query_scalar(db, f"SELECT count(*) FROM ({table.keys_sql})")
    expected = 0 if keeps_old_keys else 100 if write == "rotate" else key_count
    assert count_missing_keys(db, table) == expected


@parametrize_table
@pytest.mark.parametrize("mode", ["ro", "rw"])
def test_reading_does_not_change_the_file(path, table, mode):
    db = connect(f"file:{shutil.copy(GOLDEN / table.file, path)}?mode={mode}", uri=True)
    assert count_missing_keys(db, table) == 0 and not contains_new_key(db, table)
    assert query_scalar(db, f"SELECT count(*) FROM {table.name}") > 200
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"
    layers = Filter(read_filter(db, table)).layers
    if table.layout == 1:
        assert layers == read_old_table(read_shadow_rows(db, table.name)).layers
    if mode == "ro":
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            run_write(db, table, "insert")
        assert count_missing_keys(db, table) == 0
    db.close()
    assert path.read_bytes() == (GOLDEN / table.file).read_bytes()


@parametrize_table
def test_migration_preserves_the_filter_and_deletes_the_old_rows(path, table):
    db = open_copy(table, path)
    expected = read_filter(db, table)
    db.execute(f"INSERT OR IGNORE INTO {table.name} {table.keys_sql}")
    rows = read_shadow_rows(db, table.name)
    assert len(Table(rows).generations) == (3 if table is AGED else 1)
    assert [row_id for row_id in rows if row_id < 2**32] == [0]
    assert read_filter(db, table) == read_filter(connect(path), table) == expected


@parametrize_write
def test_each_write_migrates_and_other_connections_see_it(path, table, write):
    db, other = open_copy(table, path), connect(path)
    assert count_missing_keys(other, table) == 0
    run_write(db, table, write)
    assert not db.in_transaction
    for connection in db, other, connect(path):
        assert_write_is_visible(connection, table, write)
    other.execute(f"INSERT INTO {table.name} {table.keys_sql}")
    assert count_missing_keys(db, table) == 0
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"


@parametrize_write
@pytest.mark.parametrize("rollback", ["ROLLBACK", "ROLLBACK TO s"])
def test_a_rollback_restores_the_old_layout(path, table, write, rollback):
    db = open_copy(table, path)
    expected = read_shadow_rows(db, table.name), read_filter(db, table)
    db.execute("SAVEPOINT s")
    run_write(db, table, write)
    assert_write_is_visible(db, table, write)
    assert get_layout(connect(path), table) == table.layout
    db.execute(rollback)
    assert (read_shadow_rows(db, table.name), read_filter(db, table)) == expected
    run_write(db, table, write)
    db.commit()
    assert_write_is_visible(connect(path), table, write)


@parametrize_table
def test_a_write_directly_after_a_rollback_migrates_again(path, table):
    db = open_copy(table, path)
    db.execute("BEGIN")
    db.execute(f"INSERT INTO {table.name} VALUES ('first'), ('second')")
    db.execute("ROLLBACK")
    run_write(db, table, "insert")
    assert_write_is_visible(connect(path), table, "insert")


@parametrize_table
@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_a_rejected_merge_keeps_every_key(path, table, begin):
    db = open_copy(table, path)
    expected = read_filter(db, table)
    db.execute(begin)
    with pytest.raises(sqlite3.OperationalError, match=f"bloom table {table.name}"):
        db.execute(
            f"INSERT INTO {table.name}({table.name}, filter) VALUES ('merge', bloom_new(9, 1))"
        )
    assert db.in_transaction == (begin == "BEGIN")
    db.commit()
    assert read_filter(db, table) == read_filter(connect(path), table) == expected


@parametrize_table
@pytest.mark.parametrize("corruption", ["delete", "truncate", "flip a bit"])
def test_corruption_of_any_old_row_is_an_error(path, table, corruption):
    for row_id, data in read_shadow_rows(open_copy(table, path), table.name).items():
        db = connect(path)
        db.execute("BEGIN")
        db.execute(f"DELETE FROM {table.name}_data WHERE id = ?", (row_id,))
        if corruption != "delete":
            data = data[:-1] + (b"" if corruption == "truncate" else bytes([data[-1] ^ 1]))
            db.execute(f"INSERT INTO {table.name}_data VALUES (?, ?)", (row_id, data))
        corrupt_rows = read_shadow_rows(db, table.name)
        for sql in ["SELECT 1 FROM {t}(1)", "SELECT filter FROM {t}", WRITES["insert"][0]]:
            with pytest.raises(sqlite3.DatabaseError, match="corrupt shadow table"):
                db.execute(sql.format(t=table.name))
        assert read_shadow_rows(db, table.name) == corrupt_rows
        db.close()


@parametrize_table
def test_an_old_table_may_exceed_the_cache_size(path, table):
    db = open_copy(table, path)
    expected = read_filter(db, table)
    db.execute("PRAGMA writable_schema = ON")
    update_sql = (
        "UPDATE sqlite_master SET sql = replace(sql, ')', ', cache_size=1)') WHERE name = ?"
    )
    assert db.execute(update_sql, (table.name,)).rowcount == 1
    db = connect(path)
    assert count_missing_keys(db, table) == 0 and read_filter(db, table) == expected
    run_write(db, table, "insert")
    assert_write_is_visible(db, table, "insert")

"""Lookups and writes never use a cached filter that differs from the shadow table."""

import sqlite3

import pytest
from support import build_series_sql, connect, needs_sqlite, query_scalar

LOOKUP = "SELECT count(*) FROM seen(?)"
INSERT = "INSERT OR IGNORE INTO seen(value) VALUES (?)"


def open_table_with_keys(*keys, path=":memory:"):
    db = connect(path)
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(capacity=1000, fpr=1e-9)")
    db.executemany(INSERT, [(key,) for key in keys])
    return db


def get_present_keys(db):
    return [key for key in "abc" if query_scalar(db, LOOKUP, key)]


def read_shadow_rows(db):
    return db.execute("SELECT bytes, id FROM seen_data").fetchall()


def write_with_replace(db, rows):
    db.executemany("REPLACE INTO seen_data(bytes, id) VALUES (?, ?)", rows)


def write_with_blob_io(db, rows):
    for data, id in rows:
        with db.blobopen("seen_data", "bytes", id) as blob:
            blob.write(data)


@needs_sqlite(3, 36)
def test_a_deserialized_image_has_its_own_keys():
    db = connect()
    for key in "ab":  # each image starts at the same data version
        db.deserialize(open_table_with_keys(key).serialize())
        assert get_present_keys(db) == [key]
    db.deserialize(open_table_with_keys("a").serialize())
    db.execute(INSERT, "a")
    db.deserialize(open_table_with_keys("b").serialize())
    db.execute(INSERT, "c")
    copy = connect()
    copy.deserialize(db.serialize())
    assert get_present_keys(copy) == ["b", "c"]


@pytest.mark.parametrize("write", [write_with_replace, write_with_blob_io])
@pytest.mark.parametrize("undo", ["ROLLBACK", "ROLLBACK TO s"])
def test_a_shadow_table_write_and_its_rollback_are_visible(path, write, undo):
    db = open_table_with_keys("a", path=path)
    db.execute("SAVEPOINT s")
    write(db, read_shadow_rows(open_table_with_keys("b")))
    assert get_present_keys(db) == ["b"]
    db.execute(undo)
    db.execute(INSERT, "c")
    db.commit()
    assert get_present_keys(db) == get_present_keys(connect(path)) == ["a", "c"]


@pytest.mark.parametrize("write", [write_with_replace, write_with_blob_io])
def test_a_running_statement_sees_a_write_and_a_rollback(write):
    db = open_table_with_keys("a")
    cursor = db.execute(
        f"SELECT EXISTS (SELECT 1 FROM seen(char(97 + 0 * i))) FROM {build_series_sql(0, 99)}"
    )
    assert cursor.fetchmany(20)[-1] == (1,)
    db.execute("BEGIN")
    write(db, read_shadow_rows(open_table_with_keys("b")))
    assert cursor.fetchmany(20)[-1] == (0,)
    db.execute("ROLLBACK")
    assert cursor.fetchmany(20)[-1] == (1,)


def test_a_shared_cache_shows_uncommitted_keys(path):
    open_table_with_keys("a", path=path).close()
    writer, reader = (connect(f"file:{path}?cache=shared", uri=True) for _ in range(2))
    reader.execute("PRAGMA read_uncommitted = ON")
    assert get_present_keys(reader) == ["a"]
    writer.execute("BEGIN")
    writer.execute(INSERT, "b")
    assert get_present_keys(reader) == ["a", "b"]


def test_a_finished_statement_holds_no_lock(path):
    db = open_table_with_keys(1, path=path)
    assert query_scalar(db, f"SELECT count(*) FROM {build_series_sql(0, 99)}, seen(i)") == 1
    connect(path, timeout=0).execute("BEGIN EXCLUSIVE")


@pytest.mark.parametrize("action", ["READ", "INSERT", "UPDATE"])
def test_an_authorizer_denial_is_not_reported_as_corruption(path, action):
    open_table_with_keys("a", path=path)
    db = connect(path)
    assert db.execute("SELECT * FROM seen(NULL)").fetchall() == []
    denied = getattr(sqlite3, f"SQLITE_{action}")
    db.set_authorizer(
        lambda code, table, *_: (
            sqlite3.SQLITE_DENY if (code, table) == (denied, "seen_data") else sqlite3.SQLITE_OK
        )
    )
    with pytest.raises(
        sqlite3.DatabaseError, match="seen: (not authorized|access to .* prohibited)"
    ):
        db.executemany(INSERT, "bc")

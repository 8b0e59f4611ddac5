"""Corruption of an index causes an error that 'rebuild' repairs, and never a missing row."""

import shutil
import sqlite3

import pytest
from index_harness import (
    KEYLESS_COLUMNS,
    append_rows,
    assert_index_drops_cleanly,
    assert_index_valid,
    assert_lookup_skips_blocks,
    assert_lookups_match_table,
    bypass_tracking,
    get_status,
    modify_rows,
    open_indexed_logs,
    parametrize_refresh,
    run_command,
)
from support import GOLDEN, connect, needs_sqlite, query_scalar

REBUILD_ERROR = "bloom_index ix: .*; run the 'rebuild' command"


def flip_bit(row, offset):
    return row[:offset] + bytes([row[offset] ^ 0x10]) + row[offset + 1 :]


# Each function takes the bytes of a shadow table row and of the previous row.
CORRUPTIONS = {
    "flipped early": lambda row, _: flip_bit(row, 17),
    "flipped midway": lambda row, _: flip_bit(row, len(row) // 2),
    "flipped last": lambda row, _: flip_bit(row, len(row) - 1),
    "zeroed": lambda row, _: bytes(len(row)),
    "truncated": lambda row, _: row[:-1],
    "padded": lambda row, _: row + b"\0",
    "misplaced": lambda _, previous_row: previous_row,
    "empty": lambda *_: b"",
    "text": lambda *_: "text",
    "number": lambda *_: 7,
    "NULL": lambda *_: None,
}


def assert_lookups_match_or_fail(db):
    try:
        assert_lookups_match_table(db)
    except sqlite3.DatabaseError as error:
        assert str(error).endswith("run the 'rebuild' command")


def assert_corruption_detected_and_repaired(db):
    assert_lookups_match_or_fail(db)
    with pytest.raises(sqlite3.DatabaseError, match=REBUILD_ERROR):
        run_command(db, "check")
    run_command(db, "rebuild")
    assert_lookup_skips_blocks(db)
    assert_index_valid(db)


def assert_index_scans_until_rebuilt(db):
    assert_index_valid(db)
    run_command(db, "rebuild")
    assert_lookup_skips_blocks(db)
    assert_index_valid(db)


@pytest.mark.parametrize("corruption", [*CORRUPTIONS, "deleted"])
def test_corruption_of_each_shadow_table_row(corruption):
    db = open_indexed_logs(row_count=2100)
    append_rows(db, 10000, 500)
    run_command(db, "refresh")
    modify_rows(db, "changed")
    rows = db.execute("SELECT id, bytes FROM ix_data").fetchall()
    assert len(rows) > 4
    for row_index, (id, row) in enumerate(rows):
        db.execute("BEGIN")
        if corruption == "deleted":
            db.execute("DELETE FROM ix_data WHERE id = ?", (id,))
        else:
            corrupt_row = CORRUPTIONS[corruption](row, rows[row_index - 1][1])
            db.execute("UPDATE ix_data SET bytes = ? WHERE id = ?", (corrupt_row, id))
        if corruption == "deleted" and id == 0:  # a missing manifest only invalidates the index
            assert get_status(db)["scans"]
            assert_index_scans_until_rebuilt(db)
        else:
            assert_corruption_detected_and_repaired(db)
        db.execute("ROLLBACK")


def test_a_stale_page_from_an_earlier_build():
    db = open_indexed_logs()
    stale_page = query_scalar(db, "SELECT bytes FROM ix_data WHERE id = 2")
    modify_rows(db, "changed")
    run_command(db, "rebuild")
    db.execute("UPDATE ix_data SET bytes = ? WHERE id = 2", (stale_page,))
    assert_corruption_detected_and_repaired(db)


@parametrize_refresh
@pytest.mark.parametrize(
    "sql, assert_repaired",
    [
        ("DELETE FROM ix_data WHERE id > 0", assert_corruption_detected_and_repaired),
        ("UPDATE ix_data SET bytes = x'02' WHERE id = 0", assert_corruption_detected_and_repaired),
        ("DELETE FROM ix_data", assert_index_scans_until_rebuilt),
        ("DROP TABLE ix_data", assert_index_scans_until_rebuilt),
        ("DELETE FROM ix_changed", assert_index_scans_until_rebuilt),
        ("UPDATE ix_changed SET bloom_watermark = NULL", assert_index_scans_until_rebuilt),
    ],
)
def test_the_source_table_accepts_writes_while_its_index_is_corrupt(sql, assert_repaired, refresh):
    db = open_indexed_logs(refresh=refresh)
    modify_rows(db, "before")
    db.execute(sql)
    modify_rows(db, "after")
    append_rows(db, 10000, 1100)
    assert_repaired(db)
    db.execute(sql)
    assert_index_drops_cleanly(db)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM logs_ix_changed",
        "DELETE FROM logs_ix_state",
        "UPDATE logs_ix_state SET frontier = 5",
        "UPDATE logs_ix_state SET frontier = NULL",
        "INSERT INTO logs_ix_state(rowid, frontier) VALUES (0, 5)",
        "DROP VIEW logs_ix_seal",
    ],
)
def test_an_edit_of_the_tracking_objects_of_layout_1(path, sql):
    db = connect(shutil.copy(GOLDEN / "index1.db", path))
    lookup_sql = "SELECT id FROM logs_ix WHERE v IS 'replaced'"
    db.execute(sql)
    db.execute("REPLACE INTO logs(id, v) VALUES (900, 'replaced')")
    assert db.execute(lookup_sql).fetchall() == [(900,)]
    run_command(db, "rebuild", "logs_ix")
    assert db.execute(lookup_sql).fetchall() == [(900,)]
    assert get_status(db, "logs_ix")["scans"] is None


@pytest.mark.parametrize("table", ["ix_changed", "ix_state", "ix_seal"])
def test_rebuild_recreates_a_dropped_object(table):
    db = open_indexed_logs(":memory:", KEYLESS_COLUMNS)
    modify_rows(db, "changed")
    db.execute(f"DROP TABLE {table}")
    assert_index_scans_until_rebuilt(db)
    db.execute(f"DROP TABLE {table}")
    assert_index_drops_cleanly(db)


def test_check_detects_an_untracked_update():
    db = open_indexed_logs()
    with bypass_tracking(db):
        db.execute("UPDATE logs SET trace = 'changed' WHERE id = 33")
    with pytest.raises(sqlite3.DatabaseError, match="the row 33 has changed.*'rebuild'"):
        run_command(db, "check")
    run_command(db, "rebuild")
    assert_index_valid(db)


@needs_sqlite(3, 44)
def test_integrity_check_reports_corruption():
    db = open_indexed_logs()
    db.execute("DELETE FROM ix_data WHERE id = 2")
    assert query_scalar(db, "PRAGMA integrity_check").endswith("run the 'rebuild' command")


@parametrize_refresh
def test_a_newer_layout_reports_an_upgrade_hint(refresh):
    db = open_indexed_logs(refresh=refresh)
    newer_manifest = b"\3" + query_scalar(db, "SELECT bytes FROM ix_data WHERE id = 0")[1:]
    db.execute("UPDATE ix_data SET bytes = ? WHERE id = 0", (newer_manifest,))
    append_rows(db, 10000, 1100)
    for sql in [
        "SELECT * FROM ix WHERE trace IS 't5'",
        "SELECT bloom_status('ix')",
        "INSERT INTO ix(ix) VALUES ('refresh')",
    ]:
        with pytest.raises(sqlite3.DatabaseError, match="upgrade sqlite-bloom$"):
            db.execute(sql)
    assert query_scalar(db, "SELECT bytes FROM ix_data WHERE id = 0") == newer_manifest
    assert_index_drops_cleanly(db)

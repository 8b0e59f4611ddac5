"""No edit of an index's objects, and no user trigger, hides a row. bloom_refresh() repairs them."""

import contextlib
import re
import sqlite3
import threading

import pytest
from index_harness import (
    KEYED_COLUMNS,
    KEYLESS_COLUMNS,
    append_rows,
    assert_index_drops_cleanly,
    assert_index_valid,
    assert_lookups_match_table,
    assert_refresh_repairs_index,
    call_refresh,
    disable_sync,
    get_schema_objects,
    get_status,
    modify_rows,
    open_indexed_logs,
    parametrize_refresh,
    repair_index,
    run_command,
)
from shell import run_shell
from support import connect, query_scalar

WATERMARK_ROWID = 2**63 - 1
TRIGGERS = ["ix_on_insert", "ix_on_update", "ix_before_insert", "ix_before_update"]
TRIGGERS += ["ix_changed_delete", "ix_changed_update"]
TABLES = ["ix_data", "ix_changed", "ix_state"]

parametrize_columns = pytest.mark.parametrize(
    "columns", [KEYED_COLUMNS, KEYLESS_COLUMNS], ids=["keyed", "keyless"]
)


@parametrize_columns
def test_the_objects_of_a_new_index(columns):
    names = [name for _, name, _ in get_schema_objects(open_indexed_logs(":memory:", columns))]
    expected = {"ix", "ix_pin", "ix_seal", *TRIGGERS, *TABLES}
    assert set(names) == expected - ({"ix_state"} if columns == KEYED_COLUMNS else set())
    assert names[-1] == "ix_seal"


# Edits of one object


def normalize_objects(schema_objects):
    """Omits the text of `ix`, which a repair requotes, and of `ix_data`, which may gain columns."""
    return {name: None if name in ("ix", "ix_data") else sql for _, name, sql in schema_objects}


def generate_object_edits(object_type, name, sql):
    """Yields (script to run before a write, script to run after it)."""
    drop_sql = f"DROP {object_type} {name}"
    yield drop_sql, ""
    if object_type == "trigger":
        yield drop_sql, sql
        yield f"{drop_sql}; {re.sub('(?s)BEGIN.*', 'BEGIN SELECT 0; END', sql)}", ""
    elif object_type == "index":
        yield f"{drop_sql}; VACUUM", sql
        yield f"{drop_sql}; CREATE INDEX {name} ON logs(note)", ""
    elif name in TABLES:
        yield f"DELETE FROM {name}", ""
        yield "", f"DELETE FROM {name}"
        yield "", f"{drop_sql}; {sql}"
        yield f"ALTER TABLE {name} ADD extra", ""
        yield "", (
            f"CREATE TABLE copy AS SELECT * FROM {name}; {drop_sql}; {sql};"
            f"INSERT INTO {name} SELECT * FROM copy; DROP TABLE copy"
        )
    else:
        yield "", f"{drop_sql}; {sql}"


@parametrize_refresh
@parametrize_columns
@pytest.mark.parametrize("name", ["ix_pin", "ix_seal", *TRIGGERS, *TABLES])
def test_each_object_dropped_emptied_or_altered(name, columns, refresh):
    expected_objects = get_schema_objects(open_indexed_logs(":memory:", columns, refresh))
    for schema_object in (row for row in expected_objects if row[1] == name):
        for script_before, script_after in generate_object_edits(*schema_object):
            print(script_before, "|", script_after)
            db = open_indexed_logs(":memory:", columns, refresh)
            modify_rows(db, "before")
            assert_lookups_match_table(db)
            db.executescript(script_before)
            if script_before != "DROP table ix_changed":  # which the triggers write
                modify_rows(db, "during")
            db.executescript(script_after)
            assert_refresh_repairs_index(db)
            assert normalize_objects(get_schema_objects(db)) == normalize_objects(expected_objects)
            assert_index_drops_cleanly(db)


CHANGED_TABLE_EDITS = [
    "DELETE FROM ix_changed WHERE id = 15",
    "DELETE FROM ix_changed",
    f"DELETE FROM ix_changed WHERE id < {WATERMARK_ROWID}",
    f"DELETE FROM ix_changed WHERE id = {WATERMARK_ROWID}",
    "UPDATE ix_changed SET id = 16 WHERE id = 15",
    "UPDATE ix_changed SET rowid = 16 WHERE id = 15",
    "UPDATE ix_changed SET id = id - 1",
    f"UPDATE OR REPLACE ix_changed SET id = 15 WHERE id = {WATERMARK_ROWID}",
    f"UPDATE OR REPLACE ix_changed SET id = {WATERMARK_ROWID}, bloom_watermark = 9001"
    " WHERE id = 15",
    "UPDATE OR IGNORE ix_changed SET id = 16 WHERE id = 15",
    "INSERT INTO ix_changed(id) VALUES (15) ON CONFLICT(id) DO UPDATE SET id = 16",
    "DELETE FROM ix_changed WHERE id = 15; UPDATE ix_changed SET bloom_watermark = 9001",
    "UPDATE ix_changed SET bloom_watermark = 5",
    "UPDATE ix_changed SET bloom_watermark = 1e9",
    *(
        f"REPLACE INTO ix_changed VALUES ({WATERMARK_ROWID}, {watermark})"
        for watermark in ["5", "NULL", "'text'", "x'00'", "9000.5", "1000000"]
    ),
    "INSERT INTO ix_changed VALUES (-5, 1), (18, 2), (1000000, 3)",
]


@parametrize_refresh
@pytest.mark.parametrize("recursive_triggers", ["OFF", "ON"])
@pytest.mark.parametrize("script", CHANGED_TABLE_EDITS)
def test_an_edit_of_the_dirty_rowids(script, recursive_triggers, refresh):
    db = open_indexed_logs(refresh=refresh)
    db.execute(f"PRAGMA recursive_triggers = {recursive_triggers}")
    db.execute("UPDATE logs SET trace = 'new' WHERE id = 15")
    assert_lookups_match_table(db)
    with contextlib.suppress(sqlite3.IntegrityError):  # a guard may reinsert the watermark row
        db.executescript(script)
    assert_lookups_match_table(db)
    modify_rows(db, "after")
    append_rows(db, 10000, 1100)
    assert_refresh_repairs_index(db)


def test_dirty_rowids_restored_from_an_earlier_copy():
    """A fixture loader empties a table, and inserts the rows that it saved."""
    db = open_indexed_logs()
    db.execute("CREATE TABLE saved AS SELECT * FROM ix_changed")
    modify_rows(db, "new")
    db.executescript("DELETE FROM ix_changed; REPLACE INTO ix_changed SELECT * FROM saved")
    assert_refresh_repairs_index(db)


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM ix_state",
        "UPDATE ix_state SET rowid = rowid + 1",
        "INSERT INTO ix_state DEFAULT VALUES",
    ],
)
def test_an_edit_of_the_canary_before_renumbering(script):
    db = open_indexed_logs(":memory:", KEYLESS_COLUMNS)
    pin_sql = query_scalar(db, "SELECT sql FROM sqlite_master WHERE name = 'ix_pin'")
    db.executescript(f"{script}; DROP INDEX ix_pin; VACUUM; {pin_sql}")
    assert_refresh_repairs_index(db)


# Schema tools


@parametrize_refresh
@parametrize_columns
@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_cleaner_empties_every_ordinary_table(path, columns, refresh, is_reversed):
    db = open_indexed_logs(path, columns, refresh)
    modify_rows(db, "before")
    cleaner = disable_sync(sqlite3.connect(path, isolation_level=None))
    tables = cleaner.execute("SELECT name FROM sqlite_master WHERE sql GLOB 'CREATE TABLE*'")
    for (table,) in sorted(tables, reverse=is_reversed):
        cleaner.execute(f"DELETE FROM {table}")
    assert db.execute("SELECT * FROM ix WHERE trace IS 'before'").fetchall() == []
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"
    append_rows(db, 1, 2500)
    assert_refresh_repairs_index(db)


@parametrize_refresh
@parametrize_columns
def test_a_batch_migration_that_copies_the_pin(columns, refresh):
    db = open_indexed_logs(":memory:", columns, refresh)
    db.executescript(
        f"""
        CREATE TABLE copy({columns.replace(", note TEXT", "")});
        INSERT INTO copy SELECT id, trace, user FROM logs;
        DROP TABLE logs; ALTER TABLE copy RENAME TO logs;
        CREATE INDEX ix_pin ON logs (trace, user) WHERE 0;
        """
    )
    modify_rows(db, "migrated")
    assert_refresh_repairs_index(db)


@parametrize_refresh
@pytest.mark.parametrize("vacuum_sql", ["", "VACUUM"])
def test_every_trigger_and_view_dropped_and_recreated(refresh, vacuum_sql):
    db = open_indexed_logs(refresh=refresh)
    for trace in "unseen", "unseen again":
        schema_objects = [row for row in get_schema_objects(db) if row[0] in ("trigger", "view")]
        for object_type, name, _ in schema_objects:
            db.execute(f"DROP {object_type} {name}")
        modify_rows(db, trace)
        db.executescript(";".join([*(sql for _, _, sql in schema_objects), vacuum_sql]))
        assert get_status(db)["scans"]
        assert_refresh_repairs_index(db)


@parametrize_refresh
@parametrize_columns
@pytest.mark.parametrize("types", ["table", "table index", "table index trigger"])
@pytest.mark.parametrize("has_shadow_table", [False, True])
def test_a_schema_dump_that_creates_the_index_last(db, columns, refresh, types, has_shadow_table):
    source_objects = get_schema_objects(open_indexed_logs(":memory:", columns, refresh))
    db.execute(f"CREATE TABLE logs({columns})")
    for object_type, name, sql in source_objects:
        if object_type in types and "VIRTUAL" not in sql:
            db.execute(sql if has_shadow_table or name != "ix_data" else "")
    db.execute(next(sql for _, name, sql in source_objects if name == "ix"))
    assert sorted(get_schema_objects(db)) == sorted(source_objects)
    append_rows(db, 1, 3000)
    run_command(db, "refresh")
    assert get_status(db)["waiting"] == 0
    assert_refresh_repairs_index(db)


USER_OBJECTS = [
    *(f"CREATE TABLE {name}(mine)" for name in [*TABLES, "ix_seal", "ix_pin"]),
    "CREATE TABLE ix_changed(id INTEGER PRIMARY KEY, mine)",
    "CREATE VIEW ix_seal AS SELECT 'mine'",
    "CREATE VIEW ix_changed AS SELECT 'mine'",
    "CREATE VIRTUAL TABLE ix_seal USING bloom",
    "CREATE INDEX ix_pin ON logs(note)",
    *(f"CREATE TRIGGER {name} AFTER INSERT ON logs BEGIN SELECT 'mine'; END" for name in TRIGGERS),
]


@pytest.mark.parametrize("sql", USER_OBJECTS)
def test_creation_fails_on_a_user_object_of_the_same_name(db, sql):
    db.executescript(f"CREATE TABLE logs({KEYLESS_COLUMNS}); {sql}")
    schema_objects = get_schema_objects(db)
    with pytest.raises(sqlite3.OperationalError, match=schema_objects[0][1]):
        db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace)")
    assert get_schema_objects(db) == schema_objects


def test_a_user_table_named_like_an_object_that_the_index_lacks():
    db = open_indexed_logs()
    db.executescript("CREATE TABLE ix_state(mine); INSERT INTO ix_state VALUES (7)")
    db.execute("DROP INDEX ix_pin")
    repair_index(db)
    db.execute("DROP TABLE ix")
    assert query_scalar(db, "SELECT mine FROM ix_state") == 7


def test_an_invalid_index_logs_once_per_connection(path):
    db = open_indexed_logs(path)
    script = ".load ./bloom\n.log stdout\n" + "SELECT id FROM ix WHERE trace IS 't5';\n" * 3
    assert run_shell(script, path.parent, path.name) == "15\n" * 3
    db.execute("DROP TRIGGER ix_on_insert")
    output = run_shell(script, path.parent, path.name)
    assert len(re.findall(r"(?m)^\(\d+\) .*\bix\b.*bloom_refresh", output)) == 1, output
    assert output.endswith("15\n" * 3)


def test_begin_immediate_waits_for_another_writer(path):
    open_indexed_logs(path, refresh="auto").close()
    writer = connect(path, check_same_thread=False)
    writer.execute("BEGIN IMMEDIATE")
    timer = threading.Timer(0.1, writer.execute, ["COMMIT"])
    timer.start()
    db = connect(path, timeout=60)
    db.executescript("BEGIN IMMEDIATE; INSERT INTO logs(trace) VALUES ('new'); COMMIT")
    timer.join()
    assert_index_valid(db)


# User triggers

AUTOINCREMENT_COLUMNS = KEYED_COLUMNS.replace("KEY", "KEY AUTOINCREMENT")
INSERT_NEW_ROW = "INSERT INTO logs(trace) VALUES ('new')"
DELETE_LAST_ROWS = "DELETE FROM logs WHERE rowid > 6000"


def create_before_trigger(body, event="INSERT"):
    return f"CREATE TRIGGER early BEFORE {event} ON logs WHEN new.trace = 'new' BEGIN {body}; END"


# name -> (script to run before the index is created, statements to run after)
TRIGGER_SCENARIOS = {
    "rowid -1": ("", ["INSERT INTO logs(rowid, trace) VALUES (-1, 'new')"]),
    "rowid -1 replaced": (
        "INSERT INTO logs(rowid, trace) VALUES (-1, 'old')",
        ["REPLACE INTO logs(rowid, trace) VALUES (-1, 'new')"],
    ),
    "rowid after -2": (
        "",
        ["DELETE FROM logs", "INSERT INTO logs(rowid, trace) VALUES (-2, 'x')", INSERT_NEW_ROW],
    ),
    "emptied table": ("", ["DELETE FROM logs", INSERT_NEW_ROW, INSERT_NEW_ROW]),
    "reused rowid": ("", [DELETE_LAST_ROWS, INSERT_NEW_ROW, INSERT_NEW_ROW]),
    "rowid after a rowid change": (
        "UPDATE logs SET rowid = 20000 WHERE rowid = 9000",
        ["DELETE FROM logs WHERE rowid > 8000", INSERT_NEW_ROW],
    ),
    "random rowid": (
        f"INSERT INTO logs(rowid, trace) VALUES ({WATERMARK_ROWID}, 'last')",
        [INSERT_NEW_ROW] * 3,
    ),
    "upsert": (
        "CREATE UNIQUE INDEX users ON logs(user)",
        [
            "INSERT INTO logs(trace, user) VALUES ('new', 5)"
            " ON CONFLICT(user) DO UPDATE SET trace = 'new'"
        ],
    ),
}
for trigger_name, trigger_sql, statements in [
    (
        "inserts a row",
        create_before_trigger("INSERT INTO logs(trace) VALUES ('first')"),
        [DELETE_LAST_ROWS, INSERT_NEW_ROW],
    ),
    ("deletes the last rows", create_before_trigger(DELETE_LAST_ROWS), [INSERT_NEW_ROW]),
    (
        "moves the last row",
        create_before_trigger("UPDATE logs SET rowid = 1 WHERE rowid = 9000"),
        [INSERT_NEW_ROW],
    ),
]:
    TRIGGER_SCENARIOS[f"older trigger {trigger_name}"] = (trigger_sql, statements)
    TRIGGER_SCENARIOS[f"newer trigger {trigger_name}"] = ("", [trigger_sql, *statements])


@parametrize_refresh
@pytest.mark.parametrize(
    "columns", [KEYED_COLUMNS, KEYLESS_COLUMNS, AUTOINCREMENT_COLUMNS], ids=["key", "none", "auto"]
)
@pytest.mark.parametrize("scenario", TRIGGER_SCENARIOS)
def test_a_user_trigger_that_skips_the_after_triggers(db, scenario, columns, refresh):
    setup_script, statements = TRIGGER_SCENARIOS[scenario]
    db.execute(f"CREATE TABLE logs({columns})")
    append_rows(db, 1, 3000, "3 * i")
    db.executescript(setup_script)
    db.execute(f"CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, refresh={refresh})")
    for event in "INSERT", "UPDATE":
        db.execute(
            f"CREATE TRIGGER stop_{event} AFTER {event} ON logs BEGIN SELECT RAISE(IGNORE); END"
        )
    for sql in statements:
        try:
            db.execute(sql)
        except sqlite3.OperationalError as error:  # AUTOINCREMENT has no rowid after the largest
            assert scenario == "random rowid" and "full" in str(error)
    assert_index_valid(db)
    assert call_refresh(db) == 1
    assert_index_valid(db)


@pytest.mark.parametrize(
    "event, edit_sql",
    [
        ("BEFORE INSERT", ""),
        ("AFTER DELETE", "DELETE FROM ix_changed WHERE id = 15"),
        ("BEFORE UPDATE", "DELETE FROM ix_changed WHERE id = 15"),
        ("AFTER UPDATE", "UPDATE ix_changed SET id = 16 WHERE id = 15"),
    ],
)
def test_a_user_trigger_on_the_dirty_rowids(event, edit_sql):
    db = open_indexed_logs()
    db.execute(f"CREATE TRIGGER stop {event} ON ix_changed BEGIN SELECT RAISE(IGNORE); END")
    db.execute("UPDATE logs SET trace = 'new' WHERE id = 15")
    db.execute(edit_sql)
    assert_lookups_match_table(db)
    with contextlib.suppress(sqlite3.OperationalError):
        call_refresh(db)
    assert_lookups_match_table(db)


def test_a_trigger_that_only_mentions_failure_keeps_the_index_valid(db):
    db.executescript(
        """
        CREATE TABLE jobs(name); CREATE TABLE audit(message);
        CREATE TRIGGER older BEFORE INSERT ON jobs BEGIN SELECT 1; END;
        INSERT INTO jobs VALUES ('a');
        CREATE VIRTUAL TABLE jobs_ix USING bloom_index(jobs, name);
        CREATE TRIGGER newer AFTER INSERT ON jobs
        BEGIN INSERT OR IGNORE INTO audit VALUES ('raise or fail (ignore)'); END
        """
    )
    assert get_status(db, "jobs_ix")["waiting"] == 0

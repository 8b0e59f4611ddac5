"""bloom_refresh() refreshes, repairs and upgrades indexes, and is cheap on fresh ones."""

import shutil
import sqlite3

import pytest
from index_harness import (
    KEYED_COLUMNS,
    KEYLESS_COLUMNS,
    append_rows,
    assert_index_drops_cleanly,
    assert_index_valid,
    assert_lookup_skips_blocks,
    assert_lookups_match_table,
    assert_refresh_repairs_index,
    call_refresh,
    count_vm_steps,
    create_indexed_logs,
    disable_sync,
    get_schema_objects,
    get_status,
    modify_rows,
    open_indexed_logs,
    parametrize_refresh,
    run_command,
)
from shell import run_shell
from support import GOLDEN, build_series_sql, connect, query_scalar

GOLDEN_INDEXES = ["logs_ix", "lines_ix", "filters_ix", "alike_ix"]

parametrize_validity = pytest.mark.parametrize("is_valid", [True, False], ids=["valid", "invalid"])


def open_pending_logs(is_valid, path=":memory:", refresh="manual"):
    db = open_indexed_logs(path, refresh=refresh)
    if not is_valid:
        db.execute("DROP TRIGGER ix_on_update")
    modify_rows(db, "pending")
    return db


def create_other_index(db, name):
    db.execute(f"CREATE TABLE {name}_rows(trace)")
    db.execute(f"CREATE VIRTUAL TABLE {name} USING bloom_index({name}_rows, trace)")
    db.execute(f"INSERT INTO {name}_rows VALUES ('pending')")


# Arguments and result


def test_a_database_without_an_index(db):
    db.executescript("CREATE TABLE bloom_index(a); CREATE VIRTUAL TABLE seen USING bloom")
    db.execute("CREATE VIEW decoy AS SELECT 'CREATE VIRTUAL TABLE x USING bloom_index(t, a)'")
    assert call_refresh(db) == 0


def test_every_index_in_every_schema_is_refreshed(db):
    db.execute("""ATTACH ':memory:' AS "a ""side" """)
    schemas = {"main": "main", "temp": "temp", 'a "side': '"a ""side"'}
    for schema in schemas.values():
        create_indexed_logs(db, schema=schema)
        modify_rows(db, "pending", f"{schema}.logs")
    db.execute("DROP TRIGGER temp.ix_on_insert")
    db.execute('DROP INDEX "a ""side".ix_pin')
    assert call_refresh(db) == 3
    for name, schema in schemas.items():
        assert get_status(db, "ix", name)["waiting"] == 0
        assert_index_valid(db, f"{schema}.ix", f"{schema}.logs")


def test_the_arguments_select_one_index(db):
    db.execute("ATTACH ':memory:' AS side")
    for schema in "main", "side":
        create_indexed_logs(db, schema=schema)
        modify_rows(db, "pending", f"{schema}.logs")
    create_other_index(db, "other")

    def get_pending_counts():
        return [get_status(db, *names)["waiting"] for names in (["ix"], ["ix", "side"], ["other"])]

    assert call_refresh(db, "IX", "SIDE") == 1
    assert get_pending_counts() == [3, 0, 1]
    modify_rows(db, "pending again", "side.logs")
    assert call_refresh(db, "ix") == 1
    assert get_pending_counts() == [0, 3, 1]


@pytest.mark.parametrize(
    "statement",
    [
        'create virtual table if not exists main.[ix] using "BLOOM_INDEX" (logs, trace, user)',
        "CREATE VIRTUAL TABLE 'ix' /* USING fts5( */ USING -- c\n bloom_index(logs, trace) -- c",
        "CREATE VIRTUAL TABLE`ix`USING[bloom_index](logs, trace, user WORDS, fpr=0.001)",
    ],
)
def test_a_repair_keeps_the_definition_in_any_spelling(db, statement):
    db.execute(f"CREATE TABLE logs({KEYED_COLUMNS})")
    append_rows(db, 1, 3000)
    db.execute(statement)
    (_, *schema_objects), status = get_schema_objects(db), get_status(db)
    db.execute("DROP INDEX ix_pin")
    assert call_refresh(db) == 1
    (*_, definition), *repaired_objects = get_schema_objects(db)
    assert (repaired_objects, get_status(db)) == (schema_objects, status)
    assert statement[statement.index("(logs") : statement.rindex(")")] in definition


@pytest.mark.parametrize("name", ["absent", "logs", "seen", "ix_data", "ix_seal", "", "%s"])
def test_a_name_that_is_not_an_index(name):
    db = open_pending_logs(True)
    db.execute("CREATE VIRTUAL TABLE seen USING bloom")
    with pytest.raises(sqlite3.OperationalError, match=f"bloom_refresh.*'{name}' is not an index"):
        call_refresh(db, name)
    assert get_status(db)["waiting"] == 3


@pytest.mark.parametrize("arguments", [[None], [None, "main"], ["ix", None]])
def test_a_null_argument_returns_null(arguments):
    db = open_pending_logs(True)
    assert call_refresh(db, *arguments) is None
    assert get_status(db)["waiting"] == 3


@pytest.mark.parametrize("arguments", [[7], ["ix", "absent"], ["ix", "temp"], ["ix", "main", 1]])
def test_invalid_arguments_refresh_nothing(arguments):
    db = open_pending_logs(True)
    with pytest.raises(sqlite3.OperationalError, match="bloom_refresh"):
        call_refresh(db, *arguments)
    assert get_status(db)["waiting"] == 3


@pytest.mark.parametrize(
    "script",
    [
        "CREATE VIEW v AS SELECT bloom_refresh(); SELECT * FROM v",
        "CREATE TRIGGER r AFTER DELETE ON logs BEGIN SELECT bloom_refresh('ix'); END;"
        "DELETE FROM logs",
        "CREATE TABLE d(a DEFAULT (bloom_refresh('ix', 'main'))); INSERT INTO d DEFAULT VALUES",
    ],
    ids=["view", "trigger", "default"],
)
def test_the_function_is_direct_only(script):
    with pytest.raises(sqlite3.OperationalError, match="unsafe use of bloom_refresh"):
        open_indexed_logs().executescript(script)


@pytest.mark.parametrize(
    "migration, missing_name",
    [
        ("DROP TABLE logs", "no table 'logs'"),
        ("ALTER TABLE logs RENAME TO away", "no table 'logs'"),
        ("ALTER TABLE logs RENAME user TO person", "no column 'user'"),
    ],
)
@pytest.mark.parametrize("is_reopened", [False, True])
def test_a_missing_source_fails_after_the_other_indexes(path, migration, missing_name, is_reopened):
    db = disable_sync(connect(path))
    create_other_index(db, "a_first")
    create_indexed_logs(db)
    create_other_index(db, "z_last")
    db.execute("DROP INDEX z_last_pin")
    db.execute(migration)
    schema_objects = get_schema_objects(db)
    db = connect(path) if is_reopened else db
    with pytest.raises(sqlite3.OperationalError, match=f"ix.*{missing_name}.*DROP TABLE"):
        call_refresh(db)
    assert not db.in_transaction and get_schema_objects(db) == schema_objects
    assert [get_status(connect(path), name)["waiting"] for name in ("a_first", "z_last")] == [0, 0]
    assert_index_drops_cleanly(db)
    assert call_refresh(db) == 2


# Kinds of index and database


@parametrize_refresh
@parametrize_validity
def test_an_index_is_refreshed(refresh, is_valid):
    db = open_pending_logs(is_valid, refresh=refresh)
    assert_refresh_repairs_index(db)
    append_rows(db, 10000, 1100)
    assert (get_status(db)["waiting"] < 1100) == (refresh == "auto")


@parametrize_refresh
@parametrize_validity
def test_a_catalog_is_refreshed(db, refresh, is_valid):
    db.execute("CREATE TABLE t(bits)")
    db.execute(f"INSERT INTO t SELECT bloom_add(bloom_new(), i) FROM {build_series_sql(1, 50)}")
    db.execute(f"CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits, refresh={refresh})")
    if not is_valid:
        db.execute("DROP TRIGGER ix_on_update")
    db.execute("UPDATE t SET bits = bloom_add(bits, 'new') WHERE rowid = 7")
    assert call_refresh(db) == 1
    assert (get_status(db)["covered"], get_status(db)["waiting"]) == (50, 0)
    assert db.execute("SELECT rowid FROM ix WHERE bloom_contains(bits, 'new')").fetchall() == [(7,)]


def test_a_failed_repair_keeps_the_catalog(db):
    db.executescript(
        "CREATE TABLE t(bits); CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits);"
        "DROP INDEX ix_pin; INSERT INTO t VALUES ('not a filter')"
    )
    with pytest.raises(sqlite3.OperationalError, match="rowid 1"):
        call_refresh(db)
    assert not db.in_transaction and get_status(db)["waiting"] == 1
    db.execute("DELETE FROM t")
    assert call_refresh(db) == 1


@parametrize_validity
@pytest.mark.parametrize("mode", ["mode=ro", "immutable=1"])
def test_a_read_only_database_is_skipped_unless_named(db, path, mode, is_valid):
    open_pending_logs(is_valid, path).close()
    image = path.read_bytes()
    db = connect("file::memory:", uri=True)
    db.execute("ATTACH ? AS side", (f"file:{path}?{mode}",))
    create_other_index(db, "other")
    assert call_refresh(db) == 1
    with pytest.raises(sqlite3.OperationalError, match="read-?only"):
        call_refresh(db, "ix", "side")
    assert_lookups_match_table(db)
    assert not db.in_transaction and path.read_bytes() == image


def test_a_newer_layout_is_not_overwritten():
    db = open_pending_logs(True)
    manifest = b"\x7f" + query_scalar(db, "SELECT bytes FROM ix_data WHERE id = 0")[1:]
    db.execute("UPDATE ix_data SET bytes = ? WHERE id = 0", (manifest,))
    with pytest.raises(sqlite3.DatabaseError, match="upgrade sqlite-bloom"):
        call_refresh(db)
    assert query_scalar(db, "SELECT bytes FROM ix_data WHERE id = 0") == manifest


def test_a_corrupt_manifest_is_repaired():
    db = open_pending_logs(True)
    db.execute("UPDATE ix_data SET bytes = substr(bytes, 1, 60) WHERE id = 0")
    assert call_refresh(db) == 1
    assert_lookup_skips_blocks(db)
    assert_index_valid(db)


def test_a_repair_keeps_the_objects_that_use_the_index():
    db = open_pending_logs(False)
    db.execute("CREATE VIEW pending AS SELECT * FROM ix WHERE trace IS 'pending'")
    call_refresh(db)
    assert query_scalar(db, "SELECT count(*) FROM pending") == 3


@parametrize_refresh
def test_defensive_mode_with_an_untrusted_schema(tmp_path, refresh):
    script = f"""
.load ./bloom
.dbconfig defensive on
PRAGMA trusted_schema = OFF;
CREATE TABLE logs(trace);
INSERT INTO logs SELECT i FROM {build_series_sql(1, 1000)};
CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, refresh={refresh});
.print ready
"""
    migrations = [
        "",
        "DELETE FROM ix_changed;",
        "DROP INDEX ix_pin; VACUUM;",
        "DROP TABLE ix_seal;",
    ]
    for rowid, migration in enumerate(migrations, 1):
        script += f"""{migration} UPDATE logs SET trace = 'new' WHERE rowid = {rowid};
SELECT bloom_refresh();
SELECT count(*), json_extract(bloom_status('ix'), '$.waiting') FROM ix WHERE trace IS 'new';
"""
    output = run_shell(script, tmp_path, "test.db").split("ready\n")[1]
    assert output.split() == ["1", "1|0", "1", "2|0", "1", "3|0", "1", "4|0"]


def test_the_golden_indexes_are_upgraded(path):
    db = disable_sync(connect(shutil.copy(GOLDEN / "index1.db", path)))
    schema_sql = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
    assert call_refresh(db) == len(GOLDEN_INDEXES)
    upgraded_schema = db.execute(schema_sql).fetchall()
    for name in GOLDEN_INDEXES:
        assert get_status(db, name)["waiting"] == 0
        run_command(db, "check", name)
        definition = query_scalar(db, "SELECT sql FROM sqlite_master WHERE name = ?", name)
        db.execute(f"DROP TABLE {name}")
        assert not query_scalar(db, f"SELECT count(*) FROM sqlite_master WHERE name GLOB '{name}*'")
        db.execute(definition)
    assert db.execute(schema_sql).fetchall() == upgraded_schema


def test_the_golden_indexes_are_valid_in_a_read_only_file(path):
    db = connect(f"file:{shutil.copy(GOLDEN / 'index1.db', path)}?mode=ro", uri=True)
    assert call_refresh(db) == 0
    for name in GOLDEN_INDEXES:
        assert get_status(db, name)["covered"] > 10 * get_status(db, name)["waiting"]


@pytest.mark.parametrize("command", ["refresh", "rebuild"])
def test_commands_keep_the_golden_tracking_objects_working(path, command):
    db = disable_sync(connect(shutil.copy(GOLDEN / "index1.db", path)))
    schema_sql = "SELECT name, sql FROM sqlite_master ORDER BY name"
    stored_schema = db.execute(schema_sql).fetchall()
    for rowid in 3, 900, 9000:
        run_command(db, command, "logs_ix")
        db.execute("REPLACE INTO logs(id, v) VALUES (?, 'replaced')", (rowid,))
        assert get_status(db, "logs_ix")["waiting"] == 1
    assert query_scalar(db, "SELECT sum(id) FROM logs_ix WHERE v IS 'replaced'") == 9903
    assert db.execute(schema_sql).fetchall() == stored_schema


# Cost


@parametrize_refresh
@pytest.mark.parametrize("columns", [KEYED_COLUMNS, KEYLESS_COLUMNS], ids=["keyed", "keyless"])
def test_the_cost_on_a_fresh_index_is_independent_of_the_row_count(columns, refresh):
    def count_refresh_steps(row_count):
        db = open_indexed_logs(":memory:", columns, refresh, row_count)
        return count_vm_steps(db, lambda: call_refresh(db), period=1)

    assert count_refresh_steps(200_000) <= 1.2 * count_refresh_steps(10_000)


@parametrize_refresh
def test_the_pages_of_a_fresh_index_are_not_rewritten(refresh):
    db = open_indexed_logs(refresh=refresh)
    pages = db.execute("SELECT * FROM ix_data WHERE id > 0").fetchall()
    assert call_refresh(db) == 1
    assert db.execute("SELECT * FROM ix_data WHERE id > 0").fetchall() == pages


def test_pending_rows_do_not_change_the_schema():
    db = open_pending_logs(True)
    schema_version = query_scalar(db, "PRAGMA schema_version")
    call_refresh(db)
    assert query_scalar(db, "PRAGMA schema_version") == schema_version


# Transactions and interrupts


@parametrize_validity
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_call_inside_a_transaction(path, is_valid, ending):
    db = open_pending_logs(is_valid, path)
    previous_status = get_status(db)
    db.execute("BEGIN")
    modify_rows(db, "uncommitted")
    last_rowid = query_scalar(db, "SELECT last_insert_rowid()")
    assert call_refresh(db) == 1
    assert db.in_transaction and query_scalar(db, "SELECT last_insert_rowid()") == last_rowid
    assert get_status(connect(path)) == previous_status
    db.execute(ending)
    for reader in db, connect(path):
        assert get_status(reader)["waiting"] == (ending == "ROLLBACK") * previous_status["waiting"]
        assert_index_valid(reader)
    assert_refresh_repairs_index(db)


@parametrize_refresh
@parametrize_validity
@pytest.mark.parametrize("is_persistent", [False, True])
def test_an_interrupt_leaves_correct_rows(path, refresh, is_valid, is_persistent):
    """A persistent interrupt also fails the statements that follow it."""
    open_pending_logs(is_valid, path, refresh).close()
    image = path.read_bytes()
    db = disable_sync(connect(path))
    step_count = count_vm_steps(db, lambda: call_refresh(db), period=1)
    db.close()
    early_steps = range(1, min(step_count, 3000), 150)
    for step in [*early_steps, *range(step_count - 20, 1, -step_count // 15)]:
        path.write_bytes(image)
        db = disable_sync(connect(path))
        steps = iter(range(10**9))

        def should_interrupt():
            if next(steps) != step:
                return False
            if is_persistent:
                db.interrupt()
            return True

        db.set_progress_handler(should_interrupt, 1)
        try:
            call_refresh(db)
        except sqlite3.OperationalError as error:
            assert "interrupt" in str(error) or "vtable constructor" in str(error), step
        db.set_progress_handler(None, 0)
        assert not db.in_transaction, step
        assert_refresh_repairs_index(db)
        db.close()


@parametrize_validity
def test_a_locked_database(path, is_valid):
    writer = open_pending_logs(is_valid, path)
    db = connect(path, timeout=0)
    writer.execute("BEGIN IMMEDIATE")
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        call_refresh(db)
    assert not db.in_transaction
    writer.execute("COMMIT")
    assert_refresh_repairs_index(db)


def test_a_reader_that_blocks_the_commit(path):
    reader = open_pending_logs(False, path)
    db = connect(path, timeout=0)
    reader.execute("BEGIN")
    assert_lookups_match_table(reader)
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        call_refresh(db)
    assert not db.in_transaction
    reader.execute("COMMIT")
    assert_refresh_repairs_index(db)


def test_a_repair_during_an_open_query_fails_cleanly():
    db = open_pending_logs(False)
    cursor = db.execute("SELECT id FROM ix")
    cursor.fetchone()
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        call_refresh(db)
    assert len(cursor.fetchall()) == 3000 and not db.in_transaction
    assert_refresh_repairs_index(db)

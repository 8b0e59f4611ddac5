"""No migration makes an index lose a row, whether or not its connection loads the extension."""

import contextlib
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
    disable_sync,
    get_status,
    modify_rows,
    open_indexed_logs,
    run_command,
    repair_index,
)
from shell import run_shell
from support import connect, needs_sqlite, query_scalar

needs_blobopen = pytest.mark.skipif(
    not hasattr(sqlite3.Connection, "blobopen"), reason="requires Python 3.11"
)
needs_rowid_column_names = pytest.mark.skipif(
    sqlite3.sqlite_version_info >= (3, 54), reason="SQLite 3.54 rejects such a column"
)


class MigrationFixture:
    """A database with pending rows. `db` has the extension and has used the index; `migrator` is
    either that connection, or one without the extension."""

    def __init__(self, path, columns, migrator_kind):
        self.path, self.columns, self.has_extension = path, columns, migrator_kind != "plain"
        self.db = open_indexed_logs(path, columns, "auto" if migrator_kind == "auto" else "manual")
        modify_rows(self.db, "before")
        assert_lookups_match_table(self.db)
        self.migrator = self.db if self.has_extension else disable_sync(sqlite3.connect(path))
        self.migrator.isolation_level = None
        self.recovery_count = 0

    def run_statements(self, *statements):
        for sql in statements:
            self.migrator.execute(sql)

    def get_objects(self, *types):
        """Returns (type, name, sql) for the index's objects of `types`, in schema order."""
        rows = self.migrator.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE name GLOB 'ix_*' AND "
            "(tbl_name = 'logs' OR type = 'view') ORDER BY rowid"
        )
        return [row for row in rows if row[0] in types]

    def drop_objects(self, schema_objects):
        self.run_statements(
            *(f"DROP {object_type} IF EXISTS {name}" for object_type, name, _ in schema_objects)
        )

    def recreate_objects(self, schema_objects):
        self.run_statements(*(sql for _, _, sql in schema_objects))

    def run_shell(self, script, path=None):
        load = ".load ./bloom\n" if self.has_extension else ""
        return run_shell(load + script, self.path.parent, str(path or self.path))

    def switch_database(self, path):
        self.path = path
        self.db = self.migrator = disable_sync(connect(path))

    def assert_recovers(self):
        self.recovery_count += 1
        assert_lookups_match_table(self.db)
        assert_index_valid(connect(self.path))
        modify_rows(self.migrator, f"after {self.recovery_count}")
        assert_lookups_match_table(self.db)
        repair_index(self.db)
        modify_rows(self.migrator, f"recovered {self.recovery_count}")
        assert get_status(self.db)["waiting"] == 3
        assert_index_valid(self.db)

    def assert_index_fails(self, message):
        for db in self.db, connect(self.path):
            for sql in [
                "SELECT * FROM ix WHERE trace IS 't5'",
                "SELECT count(*) FROM ix",
                "SELECT bloom_status('ix')",
                "INSERT INTO ix(ix) VALUES ('refresh')",
                "INSERT INTO ix(ix) VALUES ('rebuild')",
            ]:
                with pytest.raises(sqlite3.OperationalError, match=f"bloom_index ix: .*{message}"):
                    db.execute(sql).fetchall()


@pytest.fixture(params=[KEYED_COLUMNS, KEYLESS_COLUMNS], ids=["keyed", "keyless"])
def columns(request):
    return request.param


@pytest.fixture(params=["plain", "loaded", "auto"])
def migration(request, path, columns):
    migration = MigrationFixture(path, columns, request.param)
    yield migration
    assert_index_drops_cleanly(migration.db)


# Copies of the whole database


def test_vacuum_leaves_the_index_valid_if_rowids_are_stable(migration):
    migration.run_statements("VACUUM")
    is_keyed = "PRIMARY KEY" in query_scalar(
        migration.db, "SELECT sql FROM sqlite_master WHERE name = 'logs'"
    )
    assert (get_status(migration.db)["waiting"] == 3) == is_keyed
    migration.assert_recovers()


def test_auto_refresh_repairs_the_index_after_a_vacuum():
    db = open_indexed_logs(":memory:", KEYLESS_COLUMNS, "auto")
    db.execute("VACUUM")
    append_rows(db, 10_000, 1100)
    assert get_status(db)["waiting"] < 1100
    assert_index_valid(db)


def test_vacuum_into(migration, tmp_path):
    migration.run_statements(f"VACUUM INTO '{tmp_path / 'copy.db'}'")
    migration.switch_database(tmp_path / "copy.db")
    migration.assert_recovers()


def test_dump_and_restore(migration, tmp_path):
    for name in "copy.db", "second copy.db":
        assert migration.run_shell(migration.run_shell(".dump\n"), tmp_path / name) == ""
        migration.switch_database(tmp_path / name)
        migration.assert_recovers()
        migration.run_statements("DELETE FROM logs WHERE rowid % 3 = 1")


def test_clone(migration, tmp_path):
    """The CLI writes the clone on a separate connection without the extension, so the clone has
    the index's shadow tables and tracking objects, but not the virtual table."""
    migration.run_shell(".clone copy.db\n")
    migration.switch_database(tmp_path / "copy.db")
    migration.run_statements("CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, user)")
    migration.assert_recovers()


# Changes while the triggers are dropped


def rebuild_table(migration, schema_objects, trace):
    migration.run_statements("BEGIN")
    migration.drop_objects(schema_objects)
    migration.run_statements(
        f"CREATE TABLE new_logs({migration.columns})",
        "INSERT INTO new_logs SELECT * FROM logs WHERE rowid % 5",
        f"UPDATE new_logs SET trace = '{trace}' WHERE user % 400 = 1",
        "DROP TABLE logs",
        "ALTER TABLE new_logs RENAME TO logs",
    )
    migration.recreate_objects(schema_objects)
    migration.run_statements("COMMIT")


@pytest.mark.parametrize("recreated_types", ["", "trigger", "index trigger"])
def test_a_table_rebuilt_by_copy_and_rename(migration, recreated_types):
    for trace in "copied", "copied again":
        rebuild_table(migration, migration.get_objects(*recreated_types.split()), trace)
        assert_lookups_match_table(migration.db)
        migration.run_statements("VACUUM")  # which sorts the schema by type
        migration.assert_recovers()


def test_a_table_rebuilt_with_every_view_recreated(migration):
    for trace in "copied", "copied again":
        rebuild_table(migration, migration.get_objects("index", "trigger", "view"), trace)
        migration.assert_recovers()


def test_triggers_and_views_dropped_and_recreated(migration):
    schema_objects = migration.get_objects("trigger", "view")
    migration.drop_objects(schema_objects)
    modify_rows(migration.migrator, "unseen")
    migration.recreate_objects(schema_objects)
    migration.assert_recovers()


@pytest.mark.parametrize("should_recreate", [False, True])
def test_dropped_triggers(migration, should_recreate):
    triggers = migration.get_objects("trigger")
    migration.drop_objects(triggers)
    modify_rows(migration.migrator, "unseen")
    migration.recreate_objects(triggers if should_recreate else [])
    assert_lookups_match_table(migration.db)
    migration.run_statements("VACUUM")
    assert "run SELECT bloom_refresh()" in get_status(migration.db)["scans"]
    migration.assert_recovers()


def vacuum_without_indexes(migration):
    indexes = migration.get_objects("index")
    migration.drop_objects(indexes)
    migration.run_statements("VACUUM")
    migration.recreate_objects(indexes)
    assert_lookups_match_table(migration.db)
    migration.run_statements("VACUUM")
    migration.assert_recovers()


def test_indexes_dropped_for_a_vacuum_and_recreated(migration):
    vacuum_without_indexes(migration)


def test_indexes_dropped_for_a_vacuum_twice(path):
    migration = MigrationFixture(path, KEYLESS_COLUMNS, "plain")
    vacuum_without_indexes(migration)
    migration.run_statements("DELETE FROM logs WHERE rowid % 3 = 0")
    vacuum_without_indexes(migration)


def test_a_migration_that_is_rolled_back(migration):
    migration.run_statements("BEGIN")
    migration.drop_objects(migration.get_objects("trigger"))
    modify_rows(migration.migrator, "unseen")
    assert_lookups_match_table(migration.db)
    migration.run_statements("ROLLBACK")
    assert_lookup_skips_blocks(migration.db)
    migration.assert_recovers()


def test_a_rebuild_that_is_rolled_back(migration):
    migration.drop_objects(migration.get_objects("trigger"))
    modify_rows(migration.migrator, "unseen")
    migration.db.execute("BEGIN")
    repair_index(migration.db)
    migration.db.execute("ROLLBACK")
    migration.assert_recovers()


# Renaming, adding and dropping


@pytest.mark.parametrize("legacy", ["OFF", "ON"])
def test_log_rotation(migration, legacy):
    migration.run_statements(f"PRAGMA legacy_alter_table = {legacy}")
    for old in "monday", "tuesday":
        migration.run_statements(
            f"ALTER TABLE logs RENAME TO {old}", f"CREATE TABLE logs({migration.columns})"
        )
        append_rows(migration.migrator, 1, 2000, "9000 - 4 * i")
        append_rows(migration.migrator, 10000, 1100, table=old)
        migration.assert_recovers()


def test_a_table_renamed_and_renamed_back(migration):
    migration.run_statements("ALTER TABLE logs RENAME TO away")
    migration.assert_index_fails("no table 'logs'")
    modify_rows(migration.migrator, "away", "away")
    append_rows(migration.migrator, 10000, 1100, table="away")
    migration.run_statements("ALTER TABLE away RENAME TO logs")
    migration.assert_recovers()


def test_a_renamed_table(migration):
    migration.run_statements("ALTER TABLE logs RENAME TO away")
    migration.assert_index_fails("no table 'logs'")


def test_a_dropped_table(migration):
    migration.run_statements("DROP TABLE logs")
    migration.assert_index_fails("no table 'logs'")


def test_a_table_dropped_and_recreated(migration):
    migration.run_statements("DROP TABLE logs", f"CREATE TABLE logs({migration.columns})")
    append_rows(migration.migrator, 1, 2000, "9000 - 4 * i")
    migration.assert_recovers()


def test_a_renamed_column(migration):
    migration.run_statements("ALTER TABLE logs RENAME user TO person")
    migration.assert_index_fails("no column 'user'")
    modify_rows(migration.migrator, "renamed")


def test_columns_that_swap_names(migration):
    migration.run_statements("UPDATE logs SET note = 't' || -user")
    run_command(migration.db, "refresh")
    for old, new in ("trace", "spare"), ("note", "trace"), ("spare", "note"):
        migration.run_statements(f"ALTER TABLE logs RENAME {old} TO {new}")
    migration.run_statements("UPDATE logs SET trace = 'none' WHERE trace IS NULL")
    migration.assert_recovers()


@pytest.mark.parametrize(
    "change",
    [
        "RENAME note TO remark",
        "ADD level DEFAULT 'info'",
        pytest.param("ADD _rowid_ DEFAULT 7", marks=needs_rowid_column_names),
        pytest.param("DROP note", marks=needs_sqlite(3, 35)),
    ],
)
def test_a_change_to_another_column(migration, change):
    migration.run_statements(f"ALTER TABLE logs {change}")
    migration.assert_recovers()


@needs_sqlite(3, 35)
def test_a_dropped_column(migration):
    with pytest.raises(sqlite3.OperationalError, match="ix_"):  # as under any index
        migration.run_statements("ALTER TABLE logs DROP user")
    assert_index_valid(migration.db)
    migration.drop_objects(migration.get_objects("index", "trigger"))
    migration.run_statements("ALTER TABLE logs DROP user")
    migration.assert_index_fails("no column 'user'")


# Writes that bypass the triggers


def write_with_aborting_triggers(migration, action, temp=""):
    """Writes rows while a newer trigger, which runs first, aborts the index's triggers."""
    raise_sql = "RAISE(FAIL, 'stop')" if action == "FAIL" else "RAISE(IGNORE)"
    for event in "INSERT", "UPDATE":
        migration.run_statements(
            f"CREATE {temp} TRIGGER stop_{event} AFTER {event} ON logs"
            f" BEGIN SELECT {raise_sql}; END"
        )
    for sql in [
        "DELETE FROM logs WHERE rowid > 8900",
        "INSERT INTO logs(trace) VALUES ('on a rowid used before')",
        "INSERT INTO logs(rowid, trace) VALUES (100, 'in a gap')",
        "UPDATE logs SET trace = 'updated' WHERE rowid = 3000",
        "UPDATE logs SET rowid = 5000, trace = 'moved' WHERE rowid = 6",
    ]:
        with contextlib.suppress(sqlite3.IntegrityError):
            migration.run_statements(sql)
    assert query_scalar(migration.db, "SELECT trace FROM logs WHERE rowid = 100") == "in a gap"


@pytest.mark.parametrize("action", ["IGNORE", "FAIL"])
def test_a_newer_trigger_that_aborts_the_index_triggers(migration, action):
    write_with_aborting_triggers(migration, action)
    assert_index_valid(migration.db)
    repair_index(migration.db)
    with contextlib.suppress(sqlite3.IntegrityError):
        migration.run_statements("INSERT INTO logs(rowid, trace) VALUES (101, 'later')")
    assert get_status(migration.db)["waiting"] == 1
    migration.run_statements("DROP TRIGGER stop_insert", "DROP TRIGGER stop_update")
    migration.assert_recovers()


@pytest.mark.parametrize("temp", ["", "TEMP"])
def test_an_aborting_trigger_that_has_been_dropped(migration, temp):
    write_with_aborting_triggers(migration, "IGNORE", temp)
    migration.run_statements("DROP TRIGGER stop_insert", "DROP TRIGGER stop_update")
    migration.assert_recovers()


@needs_blobopen
def test_blob_writes_are_limited_to_unindexed_columns(migration):
    migration.run_statements("UPDATE logs SET note = 'old' WHERE rowid = 30")
    with pytest.raises(sqlite3.OperationalError, match="indexed column"):
        migration.migrator.blobopen("logs", "trace", 30)
    with migration.migrator.blobopen("logs", "note", 30) as blob:
        blob.write(b"new")
    assert query_scalar(migration.db, "SELECT note FROM ix WHERE trace IS 't10'") == "new"


@needs_blobopen
def test_a_blob_write_after_the_guard_is_dropped(migration):
    migration.drop_objects(migration.get_objects("index"))
    with migration.migrator.blobopen("logs", "trace", 30) as blob:
        blob.write(b"new")
    migration.assert_recovers()


@needs_blobopen
def test_a_blob_write_cannot_change_a_generated_column(db):
    db.executescript(
        "CREATE TABLE logs(body, trace AS (upper(body))); INSERT INTO logs VALUES ('old');"
        "CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace)"
    )
    with pytest.raises(sqlite3.OperationalError, match="cannot open"):
        db.blobopen("logs", "body", 1)


def test_two_indexes_on_one_table(migration):
    migration.db.execute("CREATE VIRTUAL TABLE second USING bloom_index(logs, trace)")
    modify_rows(migration.migrator, "both")
    assert [get_status(migration.db, index)["waiting"] for index in ("ix", "second")] == [6, 3]
    rebuild_table(migration, [], "copied")
    for index in "second", "ix":
        assert_index_valid(migration.db, index)
        repair_index(migration.db, index)
    assert_lookup_skips_blocks(migration.db, "second")
    assert_index_drops_cleanly(migration.db, "second")
    assert_lookup_skips_blocks(migration.db)
    migration.assert_recovers()

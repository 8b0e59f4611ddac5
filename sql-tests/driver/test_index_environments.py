"""An index in each kind of database, with unusual names, and with concurrent connections."""

import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from index_harness import (
    KEYED_COLUMNS,
    KEYLESS_COLUMNS,
    append_rows,
    assert_index_drops_cleanly,
    assert_index_valid,
    assert_lookup_skips_blocks,
    assert_lookups_match_table,
    create_indexed_logs,
    disable_sync,
    find_rows_by_trace,
    get_status,
    modify_rows,
    open_indexed_logs,
    parametrize_refresh,
    run_command,
    repair_index,
)
from shell import run_shell
from support import build_series_sql, connect, query_scalar


@parametrize_refresh
@pytest.mark.parametrize("schema", ["main", "temp", "side"])
def test_an_index_uses_only_its_own_schema(db, schema, refresh):
    """The other databases have tables and indexes of the same names."""
    db.execute("ATTACH ':memory:' AS side")
    others = [name for name in ("main", "temp", "side") if name != schema]
    for other in others:
        create_indexed_logs(db, row_count=5, schema=other)
    create_indexed_logs(db, KEYLESS_COLUMNS, refresh, schema=schema)
    index, table = f"{schema}.ix", f"{schema}.logs"
    modify_rows(db, "changed", table)
    append_rows(db, 10000, 1100, table=table)
    assert (get_status(db, "ix", schema)["waiting"] == 1103) == (refresh == "manual")
    assert_index_valid(db, index, table)
    db.execute(f"DROP TRIGGER {schema}.ix_on_insert")
    modify_rows(db, "unseen", table)
    assert_index_valid(db, index, table)
    run_command(db, "rebuild", index)
    assert_lookup_skips_blocks(db, index)
    assert_index_drops_cleanly(db, schema=schema)
    for other in others:
        assert get_status(db, "ix", other)["covered"] == 5


@parametrize_refresh
def test_a_file_reattached_under_another_name(db, path, refresh):
    open_indexed_logs(path, refresh=refresh).close()
    for first, schema in (10000, "a"), (20000, "b"):
        db.execute(f"ATTACH ? AS {schema}", (str(path),))
        modify_rows(db, schema)
        append_rows(db, first, 1100)
        assert_index_valid(db)
        run_command(db, "refresh")
        assert_lookup_skips_blocks(db)
        db.execute(f"DETACH {schema}")
    assert_index_valid(connect(path))


def test_a_backup_restored_over_an_open_connection(path):
    db, other = open_indexed_logs(path), open_indexed_logs()
    assert_lookup_skips_blocks(db)
    other.execute("DROP TRIGGER ix_on_insert")
    modify_rows(other, "unseen")
    other.backup(db)
    assert_index_valid(db)


@parametrize_refresh
@pytest.mark.parametrize("read_only_mode", ["mode=ro", "immutable=1", "query_only"])
@pytest.mark.parametrize("is_invalid", [False, True])
def test_read_only(path, refresh, read_only_mode, is_invalid):
    writer = open_indexed_logs(path, refresh=refresh)
    if is_invalid:
        writer.execute("DROP TRIGGER ix_on_insert")
    modify_rows(writer, "changed")
    image = path.read_bytes()
    db = connect(f"file:{path}?{read_only_mode}", uri=True)
    db.execute(f"PRAGMA query_only = {read_only_mode == 'query_only'}")
    for command in "refresh", "rebuild":
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            run_command(db, command)
    assert_lookups_match_table(db)
    assert get_status(db)["waiting"] == (3001 if is_invalid else 3)
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"
    assert path.read_bytes() == image


def quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


UNUSUAL_NAMES = [
    'a"b',
    "it's",
    "a b",
    "select",
    "%s%n%w",
    "a.b",
    "[a]",
    "`a`",
    "a,b)",
    "fpr=1",
    "é日本",
]
UNUSUAL_NAMES += ["--", "/*", "a\nb", "1", "new", "old", "frontier", "upgrade", "n" * 300]


@pytest.mark.parametrize("name", UNUSUAL_NAMES, ids=lambda name: ascii(name[:10]))
@pytest.mark.parametrize("role", ["table and column", "index and schema"])
def test_unusual_identifiers(db, name, role):
    names = ["logs", "trace", name, name] if role[0] == "i" else [name, name, "ix", "side"]
    table, column, index, schema = map(quote_identifier, names)
    db.execute(f"ATTACH ':memory:' AS {schema}")
    db.execute(f"CREATE TABLE {schema}.{table}({column})")
    db.execute(f"INSERT INTO {table} SELECT i FROM {build_series_sql(1, 600)}")
    db.execute(
        f"CREATE VIRTUAL TABLE {schema}.{index} USING bloom_index({table}, {column}, refresh=auto)"
    )
    db.execute(f"INSERT INTO {table} SELECT i FROM {build_series_sql(601, 421)}")
    db.execute(f"UPDATE {table} SET {column} = 1021 WHERE rowid = 5")
    for command, pending_count in ("check", 1), ("refresh", 0), ("rebuild", 0):
        db.execute(f"INSERT INTO {index}({index}) VALUES (?)", (command,))
        assert get_status(db, *names[2:])["waiting"] == pending_count
        assert query_scalar(db, f"SELECT sum(rowid) FROM {index} WHERE {column} IS 1021") == 1026
    db.execute(f"DROP TABLE {index}")
    assert db.execute(f"SELECT name FROM {schema}.sqlite_master").fetchall() == [(names[0],)]


def test_columns_named_like_the_rowid(db):
    db.execute("CREATE TABLE logs(_rowid_, rowid, trace)")
    db.execute(f"INSERT INTO logs SELECT 7, -i, i FROM {build_series_sql(1, 1100)}")
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(LOGS, ROWID, [trace])")
    db.execute("UPDATE logs SET rowid = -1000 WHERE oid = 5")
    assert query_scalar(db, "SELECT sum(oid) FROM ix WHERE rowid IS -1000") == 1005


def test_a_name_conflict_leaves_the_existing_table_unchanged(db):
    db.executescript(
        "CREATE TABLE logs(trace); CREATE TABLE ix_state(mine); INSERT INTO ix_state VALUES (1)"
    )
    with pytest.raises(sqlite3.OperationalError, match="ix_state"):
        db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace)")
    assert query_scalar(db, "SELECT group_concat(name) FROM sqlite_master") == "logs,ix_state"
    assert query_scalar(db, "SELECT mine FROM ix_state") == 1


@parametrize_refresh
def test_defensive_mode_with_an_untrusted_schema(tmp_path, refresh):
    prelude = ".load ./bloom\n.dbconfig defensive on\nPRAGMA trusted_schema = OFF;\n.print ready\n"
    pending_sql = "SELECT json_extract(bloom_status('ix'), '$.waiting');"
    create_script = f"""
        CREATE TABLE logs(trace);
        INSERT INTO logs SELECT i FROM {build_series_sql(1, 1000)};
        CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, refresh={refresh});
        CREATE VIEW fives AS SELECT count(*) FROM ix WHERE trace IS 5;
    """
    workload_script = f"""
        INSERT INTO logs SELECT i FROM {build_series_sql(1001, 21)}; {pending_sql}
        UPDATE logs SET trace = 5 WHERE rowid = 600; SELECT * FROM fives;
        INSERT INTO ix(ix) VALUES ('refresh'); {pending_sql}
        DELETE FROM ix_data;
        DELETE FROM ix_state;
        DROP TRIGGER ix_on_update; DROP INDEX ix_pin; VACUUM; {pending_sql}
        INSERT INTO ix(ix) VALUES ('rebuild'); INSERT INTO ix(ix) VALUES ('check'); {pending_sql}
        DROP VIEW fives; DROP TABLE ix; SELECT name FROM sqlite_master;
    """
    assert run_shell(prelude + create_script, tmp_path, "test.db").endswith("ready\n")
    output = (
        run_shell(prelude + workload_script, tmp_path, "test.db").split("ready\n")[1].splitlines()
    )
    assert output[:3] == ["0" if refresh == "auto" else "21", "2", "0"]
    assert output[3:5] == [f"Error: table ix_{t} may not be modified" for t in ("data", "state")]
    assert output[5:] == ["1021", "0", "logs"]


@parametrize_refresh
def test_a_wal_reader_keeps_its_snapshot(path, refresh):
    writer = open_indexed_logs(path, refresh=refresh)
    writer.execute("PRAGMA journal_mode = WAL")
    reader = connect(path)
    for iteration, command in enumerate(["refresh", "rebuild", "refresh"], 1):
        modify_rows(writer, f"old {iteration}")
        reader.execute("BEGIN")
        previous_status = get_status(reader)
        if iteration == 3:
            writer.execute("DROP TRIGGER ix_on_insert")
        modify_rows(writer, f"new {iteration}")
        append_rows(writer, 10000 * iteration, 1100)
        run_command(writer, command)
        assert len(find_rows_by_trace(reader, "ix", f"old {iteration}")) == 3
        assert find_rows_by_trace(reader, "ix", f"new {iteration}") == []
        assert get_status(reader) == previous_status
        reader.execute("COMMIT")
        assert_lookups_match_table(reader)
        assert_lookup_skips_blocks(reader)


@pytest.mark.parametrize("command", ["refresh", "rebuild", "rebuild invalid"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM {} WHERE trace IS 'x' ORDER BY id",
        "SELECT id FROM {} WHERE trace IN ('x', 't7') ORDER BY id DESC",
        "SELECT id FROM " + build_series_sql(1, 40) + " CROSS JOIN {} WHERE user IS 70 * i",
    ],
    ids=["one key", "list", "join"],
)
def test_a_query_left_open_across_a_refresh(command, query):
    db = open_indexed_logs()
    db.execute("UPDATE logs SET trace = 'x' WHERE user % 1100 < 3")
    run_command(db, "refresh")
    db.execute("UPDATE logs SET trace = 'x' WHERE user % 500 = 0")
    expected = db.execute(query.format("logs")).fetchall()
    rows = []
    for row in db.execute(query.format("ix")):
        rows.append(row)
        if len(rows) < 10:
            append_rows(db, 10000 * len(rows), 300)
            db.execute("UPDATE logs SET trace = 'y' || ? WHERE user % 900 = 11", (len(rows),))
            if "invalid" in command:
                db.execute("DROP TRIGGER ix_on_insert")
            run_command(db, command.split()[0])
    assert rows == expected
    assert_index_valid(db)


def test_a_finished_query_holds_no_lock(path):
    db = open_indexed_logs(path)
    db.execute("SELECT * FROM ix WHERE trace IS 't5' LIMIT 1").fetchall()
    get_status(db)
    run_command(db, "check")
    connect(path, timeout=0).execute("BEGIN EXCLUSIVE")


WRITER_SCRIPT = """
import itertools, sys
from index_harness import append_rows, disable_sync, modify_rows, run_command
from support import connect
db = disable_sync(connect(sys.argv[1]))
db.execute("PRAGMA cache_size = 2")  # so that a transaction reaches the file before it commits
for iteration in itertools.count(int(sys.argv[2])):
    modify_rows(db, f"turn {iteration}")
    append_rows(db, 10000 * iteration, 400)
    print(iteration, flush=True)
    run_command(db, "refresh" if iteration % 3 else "rebuild")
"""


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_writer_that_is_killed(path, journal):
    db = open_indexed_logs(path, refresh="auto")
    db.execute(f"PRAGMA journal_mode = {journal}")
    for round_number in 1, 2:
        writer = subprocess.Popen(
            [sys.executable, "-c", WRITER_SCRIPT, path, str(10000 * round_number)],
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parent,
        )
        iterations = [writer.stdout.readline()]
        time.sleep(0.01 * round_number)
        writer.kill()
        for iteration in map(int, iterations + writer.communicate()[0].split()):
            assert len(find_rows_by_trace(db, "ix", f"t{10000 * iteration + 399}")) == 1
        assert_index_valid(db)
    repair_index(db)


@parametrize_refresh
@pytest.mark.parametrize("columns", [KEYED_COLUMNS, KEYLESS_COLUMNS], ids=["keyed", "keyless"])
def test_the_index_preserves_last_insert_rowid_and_changes(db, columns, refresh):
    def get_change_counters():
        return db.execute("SELECT last_insert_rowid(), changes()").fetchone()

    create_indexed_logs(db, columns, refresh)
    assert get_change_counters()[0] == 9000
    append_rows(db, 1, 5, "3 * i + 1")
    assert get_change_counters() == (16, 5)
    append_rows(db, 10000, 211)  # the last row triggers an incremental refresh
    assert get_change_counters() == (10210, 211)
    db.execute("UPDATE logs SET trace = 'x' WHERE rowid IN (3, 3063)")
    assert get_change_counters() == (10210, 2)
    assert_lookups_match_table(db)
    get_status(db)
    assert get_change_counters() == (10210, 2)
    db.execute("DROP TRIGGER ix_on_insert")
    for command in "check", "refresh", "rebuild", "refresh":
        run_command(db, command)
        assert get_change_counters()[0] == 10210


@pytest.mark.parametrize(
    "pragma", ["count_changes", "reverse_unordered_selects", "recursive_triggers", "foreign_keys"]
)
def test_pragmas_that_affect_internal_statements(db, pragma):
    disable_sync(db).execute(f"PRAGMA {pragma} = ON")
    create_indexed_logs(db, KEYLESS_COLUMNS, "auto")
    modify_rows(db, "changed")
    append_rows(db, 10000, 1100)
    assert_index_valid(db)
    repair_index(db)
    assert_index_drops_cleanly(db)

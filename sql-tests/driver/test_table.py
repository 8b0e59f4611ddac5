"""The bloom table in files, across connections and processes."""

import itertools
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from shell import run_shell
from support import (
    build_series_sql,
    connect,
    count_matches,
    count_present_keys,
    needs_sqlite,
    query_scalar,
)

parametrize_journal = pytest.mark.parametrize("journal", ["WAL", "DELETE"])
TREE_ROOT_ID = 1 << 32
FIRST_PAGE_ID = 4 << 32


def open_filled_table(path, count=1000, options="bits=600000, hashes=5"):
    """By default, all keys are pending, in the log and the key tree."""
    db = connect(path)
    db.execute(f"CREATE VIRTUAL TABLE seen USING bloom({options})")
    db.execute(f"INSERT INTO seen(value) SELECT i FROM {build_series_sql(0, count)}")
    return db


def merge_into_layer(db, count):
    """Sets the keys in range(`count`) in the layer of a default open_filled_table."""
    db.execute(
        "INSERT INTO seen(seen, filter) SELECT 'merge', bloom_build(i, 600000, 5)"
        f" FROM {build_series_sql(0, count)}"
    )


def apply_random_change(db, rng, savepoints):
    """Applies one change to `reference`, whose triggers propagate it to the bloom tables."""
    keys = build_series_sql(rng.randrange(10**6), rng.choice([1, 1, 5, 59, 61, 400]))
    action = rng.choices(range(8), [8, 2, 3, 3, 1, 1, 0.3, 1])[0]
    if action == 0:
        db.execute(f"INSERT INTO reference SELECT i FROM {keys}")
    elif action == 1:
        with pytest.raises(sqlite3.IntegrityError):
            db.execute(f"INSERT INTO reference SELECT i FROM {keys} UNION ALL SELECT NULL")
    elif action == 2:
        savepoints.append(f"s{len(savepoints)}")
        db.execute(f"SAVEPOINT {savepoints[-1]}")
    elif action == 3 and savepoints:
        del savepoints[rng.randrange(len(savepoints)) + 1 :]
        db.execute(f"ROLLBACK TO {savepoints[-1]}")
    elif action == 4 and savepoints:
        db.execute(f"RELEASE {savepoints.pop()}")
    elif action == 5:
        db.execute(f"INSERT INTO fixed(fixed, filter) SELECT 'merge', bloom_keys(i) FROM {keys}")
        db.execute(f"INSERT INTO reference SELECT i FROM {keys}")
    elif action == 6:
        for sql in [
            "DELETE FROM reference",
            *(f"INSERT INTO {t}({t}) VALUES ('clear')" for t in TABLES),
        ]:
            db.execute(sql)
    elif action == 7:
        db.execute("ALTER TABLE other RENAME COLUMN x TO x")


TABLES = {"fixed": "bits=40009, hashes=3", "growing": "capacity=50"}


def assert_filters_match_reference(db):
    expected = query_scalar(
        db, "SELECT bloom_union(bloom_new(40009, 3), bloom_build(v, 40009, 3)) FROM reference"
    )
    assert query_scalar(db, "SELECT filter FROM fixed") == expected
    assert (
        query_scalar(
            db, "SELECT count(*) FROM reference WHERE NOT EXISTS (SELECT 1 FROM growing(v))"
        )
        == 0
    )


@parametrize_journal
@pytest.mark.parametrize("seed", range(4))
def test_random_transactions_match_an_ordinary_table(path, journal, seed):
    rng = random.Random(seed)
    connections = [connect(path), connect(path)]
    connections[0].executescript(
        f"PRAGMA journal_mode={journal}; CREATE TABLE reference(v NOT NULL)"
    )
    connections[0].execute("CREATE TABLE other(x)")
    for name, options in TABLES.items():
        connections[0].execute(f"CREATE VIRTUAL TABLE {name} USING bloom({options})")
        insert_sql = f"INSERT INTO {name}(value) VALUES (new.v)"
        connections[0].execute(
            f"CREATE TRIGGER feed_{name} AFTER INSERT ON reference BEGIN {insert_sql}; END"
        )
    for db in connections:
        db.execute("PRAGMA synchronous = OFF")
    for _ in range(40):
        writer, reader = rng.sample(connections, 2)
        if journal == "WAL":  # the reader keeps its snapshot across the commit
            reader.execute("BEGIN")
            assert_filters_match_reference(reader)
        writer.execute("BEGIN")
        savepoints = []
        for _ in range(rng.randint(1, 10)):
            apply_random_change(writer, rng, savepoints)
            for db in rng.sample(connections, rng.randint(0, 2)):
                assert_filters_match_reference(db)
        writer.execute(rng.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
        assert_filters_match_reference(rng.choice(connections))
        reader.commit()
    assert query_scalar(connections[0], "SELECT filter FROM growing") == query_scalar(
        connect(path), "SELECT filter FROM growing"
    )


WRITER_SCRIPT = """
import sys, time
from support import count_present_keys, connect
db = connect(sys.argv[1], timeout=60)
db.execute("PRAGMA synchronous = OFF")
for batch in range(int(sys.argv[2]), 10**9, 100):
    db.execute("BEGIN IMMEDIATE")
    db.executemany("INSERT INTO seen VALUES (?)", [(batch * 50 + i,) for i in range(50)])
    db.execute("COMMIT")
    print(batch, flush=True)
    time.sleep(0.0005)  # lets the other writer acquire the lock
"""


@parametrize_journal
def test_committed_keys_persist_after_writers_are_killed(path, journal):
    db = open_filled_table(path, 0, "capacity=100")
    db.execute(f"PRAGMA journal_mode = {journal}")
    committed = []
    for round_index in range(3):
        writers = [
            subprocess.Popen(
                [sys.executable, "-c", WRITER_SCRIPT, path, str(2 * round_index + i)],
                stdout=subprocess.PIPE,
                cwd=Path(__file__).parent,
            )
            for i in range(2)
        ]
        committed.append(int(writers[0].stdout.readline()))
        time.sleep(0.05)
        for writer in writers:
            writer.kill()
            committed += map(int, writer.communicate()[0].split())
        for batch in committed:
            assert (
                query_scalar(
                    db, f"SELECT count(*) FROM {build_series_sql(batch * 50, 50)}, seen(i)"
                )
                == 50
            )


def test_a_reader_sees_new_keys_without_reloading_the_layer(path):
    writer, reader = open_filled_table(path, 0), connect(path)
    merge_into_layer(writer, 1000)
    assert count_present_keys(reader, 1000) == 1000
    # A reader that loaded the layer again would now find it corrupt.
    assert count_present_keys(writer, 1000) == 1000
    assert writer.execute(f"DELETE FROM seen_data WHERE id >= {FIRST_PAGE_ID}").rowcount > 0
    for key in range(1000, 1130):
        writer.execute("INSERT INTO seen VALUES (?)", (key,))
        assert query_scalar(reader, "SELECT value FROM seen(?)", key) == key


def test_a_shared_cache_sees_rollbacks(path):
    open_filled_table(path).close()
    writer, reader = (connect(f"file:{path}?cache=shared", uri=True) for _ in range(2))
    reader.execute("PRAGMA read_uncommitted = ON")
    writer.execute("BEGIN")
    writer.execute("INSERT INTO seen VALUES (1000)")
    assert count_present_keys(reader, 2000) == 1001
    writer.execute("ROLLBACK")
    assert count_present_keys(reader, 2000) == 1000
    writer.execute("INSERT INTO seen VALUES (1000), (1001)")
    assert count_present_keys(reader, 2000) == 1002


def test_copies_of_the_database_contain_the_same_filter(path, tmp_path):
    db = open_filled_table(path)
    db.execute("VACUUM INTO ?", (str(tmp_path / "vacuumed.db"),))
    backup = open_filled_table(tmp_path / "backup.db", 5, "capacity=10")
    db.backup(backup)
    dump = run_shell(".dump", tmp_path, path)
    assert run_shell(dump, tmp_path, "restored.db") == ""
    for copy in [backup, connect(tmp_path / "vacuumed.db"), connect(tmp_path / "restored.db")]:
        assert query_scalar(copy, "SELECT filter FROM seen") == query_scalar(
            db, "SELECT filter FROM seen"
        )
        copy.execute("INSERT INTO seen VALUES (1000)")
        assert count_present_keys(copy, 1001) == 1001


def test_defensive_mode_protects_the_shadow_table(tmp_path):
    script = """
.load bloom
.output settings.txt
.dbconfig defensive on
.output
PRAGMA trusted_schema = OFF;
CREATE VIRTUAL TABLE seen USING bloom(capacity=1);
CREATE TABLE pages(url);
CREATE TRIGGER feed AFTER INSERT ON pages BEGIN INSERT INTO seen VALUES (new.url); END;
CREATE VIEW known AS SELECT url FROM pages, seen(url);
DELETE FROM seen_data;
INSERT INTO pages VALUES ('a'), ('b');
ALTER TABLE seen RENAME TO renamed;
SELECT count(*) FROM known;
DROP TABLE renamed;
"""
    assert run_shell(script, tmp_path) == "Error: table seen_data may not be modified\n2\n"


def test_space_stays_under_three_bytes_a_key(path):
    db = open_filled_table(path, 0, "capacity=100000")
    for first in range(0, 100_000, 2000):
        db.execute(f"INSERT INTO seen(value) SELECT i FROM {build_series_sql(first, 2000)}")
        pages = query_scalar(db, "PRAGMA page_count") - query_scalar(db, "PRAGMA freelist_count")
        assert pages * query_scalar(db, "PRAGMA page_size") < 3 * 100_000


SHADOW_ROW_IDS = {
    "root": "0",
    "tree root": TREE_ROOT_ID,
    "tree leaf": TREE_ROOT_ID + 1,
    "first page": FIRST_PAGE_ID,
    "last page": "(SELECT max(id) FROM seen_data)",
}
ROW_CORRUPTIONS = [
    "DELETE FROM seen_data",
    "UPDATE seen_data SET bytes = NULL",
    "UPDATE seen_data SET bytes = 'text'",
    "UPDATE seen_data SET bytes = substr(bytes, 9)",
    "UPDATE seen_data SET bytes = CAST(substr(bytes, 1, 99) || 'x' || substr(bytes, 101) AS BLOB)",
    "UPDATE seen_data SET id = 999",
]
CORRUPTIONS = [
    f"{statement} WHERE id = {row}"
    for statement, row in itertools.product(ROW_CORRUPTIONS, SHADOW_ROW_IDS.values())
] + [
    "DELETE FROM seen_data",
    "DROP TABLE seen_data",
    "ALTER TABLE seen_data RENAME COLUMN bytes TO other",
    *(
        f"UPDATE seen_data SET bytes = (SELECT bytes FROM seen_data WHERE id = {row_id + 1})"
        f" WHERE id = {row_id}"
        for row_id in (TREE_ROOT_ID + 1, FIRST_PAGE_ID)
    ),
]


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corruption_is_an_error_and_never_a_false_negative(corruption, path):
    writer = open_filled_table(path, 0)
    merge_into_layer(writer, 1000)
    writer.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(1000, 1000)}")
    writer.execute(corruption)
    db = connect(path)
    for key in range(0, 2000, 40):  # a lookup fails only if it reads the corrupt row
        try:
            assert query_scalar(db, "SELECT count(*) FROM seen(?)", key) == 1
        except sqlite3.DatabaseError as error:
            assert "seen: corrupt shadow table" in str(error)
    db = connect(path)
    for sql in [
        f"SELECT count(*) FROM {build_series_sql(0, 2000)}, seen(i)",
        "SELECT filter FROM seen",
        f"INSERT INTO seen SELECT i FROM {build_series_sql(0, 2000)}",
    ]:
        with pytest.raises(sqlite3.DatabaseError, match="seen: corrupt shadow table") as error:
            db.execute(sql)
        assert error.value.sqlite_errorname.startswith("SQLITE_CORRUPT")
    if sqlite3.sqlite_version_info >= (3, 44):
        assert "seen: corrupt shadow table" in query_scalar(db, "PRAGMA integrity_check")
    db.execute("DROP TABLE seen")


def test_load_repairs_a_corrupt_table(path):
    open_filled_table(path).execute(f"DELETE FROM seen_data WHERE id IN (0, {TREE_ROOT_ID})")
    db = connect(path)
    db.execute("INSERT INTO seen(seen, filter) SELECT 'load', bloom_build(0)")
    assert (count_present_keys(db, 1), query_scalar(db, "SELECT count(*) FROM seen_data")) == (1, 2)
    assert query_scalar(db, "PRAGMA integrity_check") == "ok"


def test_a_newer_layout_reports_an_upgrade_hint(path):
    open_filled_table(path).execute("UPDATE seen_data SET bytes = x'0400000000000000' WHERE id = 0")
    with pytest.raises(sqlite3.DatabaseError, match="upgrade sqlite-bloom"):
        count_present_keys(connect(path), 1)


def test_the_length_limit_bounds_only_the_filter_column(path):
    db = open_filled_table(path, 0, "capacity=1000")
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10_000)
    db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(0, 20_000)}")
    assert count_present_keys(db, 20_000) == 20_000
    size = query_scalar(connect(path), "SELECT length(filter) FROM seen")
    with pytest.raises(sqlite3.DataError, match=f"{size} bytes.*length limit of 10000 bytes"):
        db.execute("SELECT filter FROM seen")


def test_a_table_that_cannot_grow_rejects_the_key_and_keeps_the_rest(path):
    db = open_filled_table(path, 0, "capacity=100")
    for i in range(31):  # layers of different sizes cannot be ORed together
        db.execute(
            "INSERT INTO seen(seen, filter) SELECT 'merge', bloom_build(-1 - i, 1e-6)"
            f" FROM {build_series_sql(1000 * i, 100 + 10 * i)}"
        )
    layer_count_sql = "SELECT hex(substr(filter, 7, 1)) FROM seen"
    db.execute("BEGIN")
    with pytest.raises(sqlite3.DatabaseError, match="the filter cannot grow"):
        for key in range(100_000):
            db.execute("INSERT INTO seen VALUES (?)", (key,))
    assert db.in_transaction and query_scalar(db, layer_count_sql) == f"{32:02X}"
    db.execute("COMMIT")
    assert count_present_keys(connect(path), key + 1) == key > 0
    assert count_matches(db, query_scalar(db, "SELECT filter FROM seen"), key) == key


@needs_sqlite(3, 35)
def test_returning_cannot_tell_which_keys_were_new(db):
    """This is a limitation of SQLite, which docs/table.md documents."""
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(capacity=10)")
    rows = db.execute("INSERT OR IGNORE INTO seen VALUES (1), (1) RETURNING value").fetchall()
    assert (rows, query_scalar(db, "SELECT changes()")) == ([(1,), (1,)], 1)

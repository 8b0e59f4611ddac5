"""Queries and commands that must return the table's rows or a specific error."""

import sqlite3

import pytest
from index_harness import (
    EQUALS,
    assert_query_matches_table,
    assert_query_skips_blocks,
    get_status,
    run_command,
)
from support import build_series_sql, connect, needs_sqlite, query_scalar


@pytest.fixture
def db(db):
    db.executescript(
        f"""
        CREATE TABLE t(id INTEGER PRIMARY KEY, a TEXT, b TEXT COLLATE NOCASE, n INT, e "", doc,
                       g AS (json_extract(doc, '$.x')));
        INSERT INTO t SELECT i, 'a' || i, 'B' || i, 0, i, json_object('x', json_array(i))
          FROM {build_series_sql(1, 5000)};
        CREATE VIRTUAL TABLE ix USING bloom_index(t, a, b, a WORDS)
        """
    )
    return db


@pytest.mark.parametrize("change", ["ALTER TABLE t RENAME a TO z", "DROP TABLE t"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM ix WHERE a = 'a5'",
        "SELECT count(*) FROM ix WHERE a = NULL",
        "SELECT count(*) FROM ix WHERE a IN ('a5', 'a6')",
        "SELECT count(*) FROM (SELECT 'a5' AS v) JOIN ix ON a = v",
    ],
)
def test_a_missing_column_is_an_error(db, change, query):
    db.execute(change)
    with pytest.raises(sqlite3.OperationalError, match="bloom_index ix: .* no (column|table)"):
        db.execute(query).fetchall()


@pytest.mark.parametrize(
    "source", ["ix('a5')", "ix(NULL)", "ix WHERE ix = 'a5'", "ix WHERE ix MATCH 'a5' AND a = NULL"]
)
def test_fts5_syntax_is_an_error_with_a_hint(db, source):
    with pytest.raises(sqlite3.OperationalError, match=r"write SELECT \* FROM ix WHERE a = value"):
        db.execute(f"SELECT * FROM {source}").fetchall()


def test_an_update_sees_its_own_writes(db):
    subquery = f"SELECT count(*) FROM ix x WHERE x.a {EQUALS} 'g' || (t.id - 1)"
    db.execute(f"UPDATE t SET a = 'g' || id, n = ({subquery}) WHERE id <= 600")
    assert query_scalar(db, "SELECT sum(n) FROM t") == 599


def test_a_subquery_sees_writes_by_a_function(db):
    def update_row(rowid):
        db.execute("UPDATE t SET n = ?1 WHERE id = ?1", (rowid,))
        return rowid

    db.create_function("update_row", 1, update_row)
    subquery = f"SELECT count(*) FROM ix WHERE n {EQUALS} i"
    assert (
        query_scalar(
            db, f"SELECT sum(update_row(i) AND ({subquery})) FROM {build_series_sql(1, 100)}"
        )
        == 100
    )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM {t} LEFT JOIN (SELECT 1) ON bloom_match(a, 'a5')",
        "SELECT id FROM {t} LEFT JOIN (SELECT 1) ON bloom_match(a, NULL)",
        "SELECT 1 FROM (SELECT bloom_match(a, 'a5') AS m FROM {t}) LEFT JOIN (SELECT 1) ON (m)",
        "SELECT x.id FROM {t} x LEFT JOIN {t} y ON bloom_match(x.a, 'a5') AND y.id = 1",
    ],
)
def test_an_on_clause_does_not_filter_the_left_table(db, query):
    assert assert_query_matches_table(db, query) == 5000


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM {t} LEFT JOIN (SELECT 1 AS v) ON v = n WHERE bloom_match(a, 'a5')",
        "SELECT id FROM (SELECT 'a5' AS v) LEFT JOIN {t} ON bloom_match(a, v)",
        "SELECT id FROM (SELECT 'a5' AS v) LEFT JOIN main.{t} x"
        " ON bloom_match(x.a, v) AND v LIKE v",
    ],
)
def test_other_outer_joins_use_the_filters(db, query):
    assert assert_query_skips_blocks(db, query) == 1


@pytest.mark.parametrize(
    "clauses, row_count",
    [
        ("ON bloom_contains(bits, 5)", 100),
        ("ON bloom_contains(bits, 5) WHERE v = 1", 1),  # SQLite makes this an inner join
        ("ON bloom_contains(+bits, 5) WHERE bloom_contains(bits, 6)", 1),
    ],
)
def test_an_on_clause_does_not_filter_a_catalog(clauses, row_count):
    db = connect()
    db.executescript(
        f"""
        CREATE TABLE t AS SELECT i, bloom_keys(i) AS bits
          FROM {build_series_sql(1, 100)} GROUP BY i;
        CREATE TABLE o AS SELECT 1 AS v;
        CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits)
        """
    )
    assert assert_query_matches_table(db, f"SELECT i FROM {{t}} LEFT JOIN o {clauses}") == row_count


def test_a_generated_column_keeps_its_json_subtype(db):
    assert assert_query_matches_table(db, "SELECT json_array(g) FROM {t} WHERE id = 5") == 1


def test_the_empty_type_name_has_numeric_affinity(db):
    assert assert_query_matches_table(db, "SELECT id FROM {t} WHERE +(e = '5')") == 1


def test_a_replaced_collation(db):
    db.execute("UPDATE t SET b = 'é' WHERE id = 7")
    run_command(db, "refresh")
    query = f"SELECT id FROM {{t}} WHERE b {EQUALS} 'É'"
    assert assert_query_skips_blocks(db, query) == 0
    db.create_collation("NOCASE", lambda x, y: (x.lower() > y.lower()) - (x.lower() < y.lower()))
    assert assert_query_matches_table(db, query) == 1
    assert assert_query_skips_blocks(db, f"SELECT id FROM {{t}} WHERE a {EQUALS} 'a5'") == 1


def ignore_action(db, *ignored):
    """Installs an authorizer, and returns a function that makes it allow everything."""
    actions = [ignored]

    def authorize(*arguments):
        is_ignored = any(arguments[: len(action)] == action for action in actions)
        return sqlite3.SQLITE_IGNORE if is_ignored else sqlite3.SQLITE_OK

    db.set_authorizer(authorize)
    return actions.clear


@pytest.mark.parametrize("name", ["refresh", "rebuild"])
@pytest.mark.parametrize(
    "ignored",
    [(sqlite3.SQLITE_READ, "t", "a"), (sqlite3.SQLITE_INSERT, "ix_data")],
    ids=["read", "insert"],
)
def test_a_command_fails_if_the_authorizer_ignores_what_it_needs(db, ignored, name):
    db.execute("UPDATE t SET a = 'new' WHERE id = 5")
    previous_status = get_status(db)
    allow_all = ignore_action(db, *ignored)
    with pytest.raises(sqlite3.DatabaseError, match="hides column 'a'|write .* was ignored"):
        run_command(db, name)
    allow_all()
    assert get_status(db) == previous_status
    assert assert_query_skips_blocks(db, f"SELECT id FROM {{t}} WHERE a {EQUALS} 'new'") == 1


def test_a_hidden_column_is_visible_once_the_authorizer_allows_it(db):
    allow_all = ignore_action(db, sqlite3.SQLITE_READ, "t", "n")
    assert query_scalar(db, "SELECT n FROM ix WHERE id = 5") is None
    run_command(db, "refresh")
    allow_all()
    assert query_scalar(db, "SELECT n FROM ix WHERE id = 6") == 0


def test_an_automatic_refresh_reports_an_unexpected_error(db):
    db.executescript(
        """
        CREATE VIRTUAL TABLE live USING bloom_index(t, a, refresh=auto);
        CREATE TRIGGER audit AFTER UPDATE ON live_changed BEGIN SELECT json('malformed'); END
        """
    )
    with pytest.raises(sqlite3.OperationalError, match="malformed JSON"):
        db.execute("INSERT INTO t(id, a) VALUES (5 * 1021, 'new')")


@pytest.mark.parametrize("name", ["upgrades_ix", "other_ix"])
def test_the_rebuild_hint_does_not_depend_on_the_name(db, name):
    db.execute(f"CREATE VIRTUAL TABLE {name} USING bloom_index(t, a)")
    db.execute(f"DELETE FROM {name}_data WHERE id > 0")
    with pytest.raises(sqlite3.DatabaseError, match="run the 'rebuild' command$"):
        db.execute(f"SELECT * FROM {name} WHERE a IS 'a5'").fetchall()


@pytest.mark.parametrize("name", ["interrupted_jobs", "bloom_jobs", "t", "seen"])
def test_status_of_anything_else_is_the_same_error(db, name):
    db.execute("CREATE VIRTUAL TABLE seen USING bloom")
    with pytest.raises(sqlite3.OperationalError, match=f"'{name}' is not an index"):
        db.execute("SELECT bloom_status(?)", (name,))


@pytest.mark.parametrize(
    "condition",
    [
        "value IN (SELECT 'A' COLLATE NOCASE)",
        "(value, 1) IN (SELECT 'A' COLLATE NOCASE, 1)",
        "value = 'A' COLLATE NOCASE OR value = 'B' COLLATE NOCASE",
    ],
)
def test_a_bloom_table_rejects_a_hidden_collation(db, condition):
    db.executescript("CREATE VIRTUAL TABLE seen USING bloom; INSERT INTO seen VALUES ('a')")
    with pytest.raises(sqlite3.OperationalError, match="the BINARY collation|cannot list"):
        db.execute(f"SELECT value FROM seen WHERE {condition}").fetchall()


@needs_sqlite(3, 38)
def test_a_bloom_table_accepts_an_unrelated_collation(db):
    db.executescript("CREATE VIRTUAL TABLE seen USING bloom; INSERT INTO seen VALUES ('B5')")
    for condition in [
        "value IN (SELECT b FROM t WHERE a = 'A5' COLLATE NOCASE OR id = 0)",
        "value = (SELECT b FROM t WHERE a IN (SELECT 'A5' COLLATE NOCASE))",
    ]:
        assert query_scalar(db, f"SELECT value FROM seen WHERE {condition}") == "B5"


@pytest.mark.parametrize("arguments", ["t, a NGRAMS", "t, a, future_option=1", ""])
def test_an_index_with_an_unknown_definition_can_be_dropped(path, arguments):
    db = connect(path)
    db.executescript("CREATE TABLE t(a); CREATE VIRTUAL TABLE ix USING bloom_index(t, a)")
    db.execute("PRAGMA writable_schema = ON")
    sql = f"CREATE VIRTUAL TABLE ix USING bloom_index({arguments})"
    db.execute("UPDATE sqlite_master SET sql = ? WHERE name = 'ix'", (sql,))
    db = connect(path)
    with pytest.raises(sqlite3.OperationalError, match="bloom_index ix: .*; write bloom_index"):
        db.execute("SELECT count(*) FROM ix").fetchall()
    db.execute("DROP TABLE ix")
    assert db.execute("SELECT name FROM sqlite_master").fetchall() == [("t",)]

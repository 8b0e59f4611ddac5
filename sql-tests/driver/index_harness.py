"""Helpers for the tests of bloom_index and bloom_catalog. The index is named `ix` by default.

Queries are written as SQL templates, which run on `ix` and on its source table `t`. In a template,
{t} is the table or the index. Conditions may be enclosed in « and », so that they can be hidden
from the query planner.

The tests of migrations, corruption and maintenance use the source table `logs` instead.
"""

import json
import sqlite3
import zlib
from collections import Counter
from contextlib import contextmanager, nullcontext

import pytest
from support import build_series_sql, connect, query_scalar

SUPPORTS_VTAB_IN = sqlite3.sqlite_version_info >= (3, 38)
# The equality operator with which a lookup skips blocks in this SQLite release.
EQUALS = "=" if SUPPORTS_VTAB_IN else "IS"

parametrize_refresh = pytest.mark.parametrize("refresh", ["manual", "auto"])


# Connections, commands and costs


def disable_sync(db):
    db.execute("PRAGMA synchronous = OFF")
    return db


def register_collation(db, name, sort_key):
    def compare_texts(left, right):
        left, right = sort_key(left), sort_key(right)
        return (left > right) - (left < right)

    db.create_collation(name, compare_texts)


def register_undashed_collation(db):
    """UNDASHED ignores hyphens, so it equates texts that no built-in collation does."""
    register_collation(db, "UNDASHED", lambda text: text.replace("-", ""))


def run_command(db, command, index="ix"):
    db.execute(f"INSERT INTO {index}({index.split('.')[-1]}) VALUES (?)", (command,))


def get_status(db, *names):
    """`names` are the arguments of bloom_status: the index, and optionally its schema."""
    names = names or ["ix"]
    return json.loads(
        query_scalar(db, f"SELECT bloom_status({', '.join('?' * len(names))})", *names)
    )


def count_vm_steps(db, action, period=10):
    """Returns the number of VM instructions that `action` runs on `db`, including those of the
    index's own statements, sampled every `period` instructions."""
    calls = []
    db.set_progress_handler(lambda: calls.append(None), period)
    try:
        action()
    finally:
        db.set_progress_handler(None, 0)
    return period * len(calls)


def count_query_steps(db, query, parameters=()):
    return count_vm_steps(db, lambda: db.execute(query, parameters).fetchall(), period=20)


# Comparison of `ix` with `t`


def expand_template(template, source, optimize=True):
    prefix, suffix = ("", "") if optimize else ("CASE WHEN ", " THEN 1 END")
    return template.replace("{t}", source).replace("«", prefix).replace("»", suffix)


@contextmanager
def roll_back_changes(db):
    db.execute("SAVEPOINT comparison")
    try:
        yield
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK TO comparison")
            db.execute("RELEASE comparison")


def fetch_rows(db, templates, source, parameters=(), ordered=False, optimize=True):
    """Returns the rows of all `templates` as text, since 1 == 1.0 in Python. Several templates run
    in a savepoint that is rolled back; a single one must be read-only."""
    rows = []
    with roll_back_changes(db) if len(templates) > 1 else nullcontext():
        for template in templates:
            rows += map(repr, db.execute(expand_template(template, source, optimize), parameters))
    return rows if ordered else sorted(rows)


def format_statements(templates, parameters):
    statements = "".join(f"{expand_template(template, 'ix')};\n" for template in templates)
    return f"{statements}parameters: {parameters!r:.600}"


def assert_rows_equal(actual, expected, templates, parameters):
    if actual != expected:
        missing, extra = Counter(expected) - Counter(actual), Counter(actual) - Counter(expected)
        raise AssertionError(
            f"{format_statements(templates, parameters)}\n"
            f"missing rows: {list(missing)[:5]}\nextra rows: {list(extra)[:5]}"
            + ("" if missing or extra else "\nthe row order differs")
        )


def assert_statements_match(db, templates, parameters=(), ordered=False):
    """Returns the row count. If the results differ, the unoptimized statements on `t` are the
    reference, since some of SQLite's plans lose rows of an ordinary table."""
    expected = fetch_rows(db, templates, "t", parameters, ordered)
    try:
        actual = fetch_rows(db, templates, "ix", parameters, ordered)
    except db.Error as error:
        raise IndexQueryError(f"{error}\n{format_statements(templates, parameters)}", error)
    if actual != expected:
        expected = fetch_rows(db, templates, "t", parameters, ordered, optimize=False)
    assert_rows_equal(actual, expected, templates, parameters)
    return len(actual)


class IndexQueryError(AssertionError):
    """Statements that succeeded on `t` failed on `ix`. `message` is SQLite's error message."""

    def __init__(self, description, error):
        super().__init__(description)
        self.message = str(error)


@contextmanager
def allow_index_error(substring, is_allowed):
    """If `is_allowed`, suppresses an IndexQueryError whose message contains `substring`."""
    try:
        yield
    except IndexQueryError as error:
        if not (is_allowed and substring in error.message):
            raise


def assert_query_matches_table(db, template, parameters=(), ordered=False):
    """Returns the row count."""
    return assert_statements_match(db, [template], parameters, ordered)


def assert_order_matches_table(db, clauses, sort_keys, limit, offset, parameters=()):
    """Compares `SELECT x.tag clauses ORDER BY sort_keys LIMIT limit OFFSET offset`, in which rows
    with equal sort keys may come in any order. Returns the row count."""
    template = f"SELECT x.tag {clauses} ORDER BY {sort_keys} LIMIT {limit} OFFSET {offset}"
    actual = fetch_rows(db, [template], "ix", parameters, ordered=True)
    if actual != fetch_rows(db, [template], "t", parameters, ordered=True):
        sql = f"SELECT x.tag, dense_rank() OVER (ORDER BY {sort_keys}) {clauses} ORDER BY 2"
        ranked_rows = db.execute(expand_template(sql, "t", optimize=False), parameters).fetchall()
        rows = [repr((tag,)) for tag, _ in ranked_rows]
        ranks = dict(zip(rows, (rank for _, rank in ranked_rows)))
        expected = rows[offset:][: None if limit < 0 else limit]
        has_extra_rows = Counter(actual) - Counter(rows)
        if has_extra_rows or list(map(ranks.get, actual)) != list(map(ranks.get, expected)):
            assert_rows_equal(actual, expected, [template], parameters)
    return len(actual)


def assert_query_skips_blocks(db, template, parameters=(), max_step_ratio=0.5):
    """Asserts that `ix` returns the rows of `t` in less than `max_step_ratio` times the VM steps.
    Returns the row count."""
    row_count = assert_query_matches_table(db, template, parameters)
    table_steps, index_steps = (
        count_query_steps(db, expand_template(template, name), parameters) for name in ("t", "ix")
    )
    assert (
        index_steps < max_step_ratio * table_steps
    ), f"{template} took {index_steps} steps on ix and {table_steps} on t"
    return row_count


# The source table `logs`

KEYED_COLUMNS = "id INTEGER PRIMARY KEY, trace TEXT, user INTEGER, note TEXT"
KEYLESS_COLUMNS = "id INTEGER, trace TEXT, user INTEGER, note TEXT"


def append_rows(db, first, count, rowid="i", table="logs"):
    db.execute(
        f"INSERT INTO {table}(rowid, trace, user) "
        f"SELECT {rowid}, 't' || i, i FROM {build_series_sql(first, count)}"
    )


def create_indexed_logs(db, columns=KEYED_COLUMNS, refresh="manual", row_count=3000, schema="main"):
    """The rowids are the multiples of 3, so renumbering moves most rows to another block."""
    db.execute(f"CREATE TABLE {schema}.logs({columns})")
    append_rows(db, 1, row_count, "3 * i", f"{schema}.logs")
    db.execute(
        f"CREATE VIRTUAL TABLE {schema}.ix USING bloom_index(logs, trace, user, refresh={refresh})"
    )
    return db


def open_indexed_logs(path=":memory:", *arguments, **options):
    return create_indexed_logs(disable_sync(connect(path)), *arguments, **options)


def modify_rows(db, trace, table="logs"):
    """Writes `trace` to three rows, by UPDATE, REPLACE and INSERT, which makes them pending. The
    rowids depend on `trace`, so that an earlier call's dirty rowids cannot mask a missing one."""
    row_offset = zlib.crc32(trace.encode()) % 500
    build_rowid_sql = f"(SELECT rowid FROM {table} ORDER BY 1 LIMIT 1 OFFSET {{}})".format
    db.execute(
        f"UPDATE {table} SET trace = ? WHERE rowid = {build_rowid_sql(row_offset)}", (trace,)
    )
    db.execute(
        f"REPLACE INTO {table}(rowid, trace) VALUES ({build_rowid_sql(row_offset + 700)}, ?)",
        (trace,),
    )
    db.execute(f"INSERT INTO {table}(trace) VALUES (?)", (trace,))


def find_rows_by_trace(db, source, trace):
    """Uses IS, with which a lookup skips blocks in every SQLite release."""
    return sorted(db.execute(f"SELECT rowid, * FROM {source} WHERE trace IS ?", (trace,)))


def assert_lookups_match_table(db, index="ix", table="logs"):
    """Looks up every trace that a test has modified, and a sample of the other traces."""
    traces = [trace for (trace,) in db.execute(f"SELECT trace FROM {table} ORDER BY rowid")]
    modified_traces = {trace for trace in traces if not trace.startswith("t")}
    for trace in sorted(modified_traces.union(traces[:: len(traces) // 6 + 1])):
        assert find_rows_by_trace(db, index, trace) == find_rows_by_trace(db, table, trace)
    assert query_scalar(db, f"SELECT count(*) FROM {index}") == len(traces)


def assert_lookup_skips_blocks(db, index="ix"):
    """A full scan takes three VM steps per row."""
    find_rows_by_trace(db, index, "absent")  # the first query also reads the schema
    assert count_vm_steps(db, lambda: find_rows_by_trace(db, index, "absent")) < 1000


def assert_index_valid(db, index="ix", table="logs"):
    assert_lookups_match_table(db, index, table)
    run_command(db, "check", index)


def call_refresh(db, *names):
    """`names` are the arguments of bloom_refresh. Returns its result."""
    return query_scalar(db, f"SELECT bloom_refresh({', '.join('?' * len(names))})", *names)


def repair_index(db, index="ix"):
    assert call_refresh(db, index) == 1
    assert get_status(db, index)["waiting"] == 0
    assert_lookup_skips_blocks(db, index)


def get_schema_objects(db, schema="main"):
    """Returns (type, name, sql) for `ix` and its objects, in schema order."""
    return db.execute(
        f"SELECT type, name, sql FROM {schema}.sqlite_master WHERE name GLOB 'ix*' ORDER BY rowid"
    ).fetchall()


def assert_refresh_repairs_index(db):
    """Asserts that `ix` is correct before bloom_refresh(), and fast and tracking after it."""
    assert_lookups_match_table(db)
    repair_index(db)
    assert_index_valid(db)
    modify_rows(db, "repaired")
    assert get_status(db)["waiting"] <= 3
    assert_lookup_skips_blocks(db)
    assert_index_valid(db)


@contextmanager
def bypass_tracking(db):
    """Leaves `ix` valid but stale for the enclosed updates, as if triggers had been disabled."""
    run_command(db, "refresh")
    shadow_rows = db.execute("SELECT id, bytes FROM ix_data").fetchall()
    yield
    run_command(db, "refresh")
    db.execute("DELETE FROM ix_data")
    db.executemany("INSERT INTO ix_data VALUES (?, ?)", shadow_rows)
    assert get_status(db)["waiting"] == 0


def assert_index_drops_cleanly(db, index="ix", schema="main"):
    db.execute(f"DROP TABLE {schema}.{index}")
    names = [name for (name,) in db.execute(f"SELECT name FROM {schema}.sqlite_master")]
    assert [name for name in names if name.startswith(index)] == []
    assert query_scalar(db, f"PRAGMA {schema}.integrity_check") == "ok"

"""A generated column has the JSON subtype on an index exactly when it has it on the table."""

import json
import random
import sqlite3

import pytest
from differential_run import SEEDS, disable_automatic_indexes
from index_harness import EQUALS, assert_query_matches_table, run_command
from support import build_series_sql

ROW_COUNT = 1200
EXPRESSIONS = ["json_extract(doc, '$.x')", "json(doc)", "json_array(k)", "json_quote(k)", "doc"]
if sqlite3.sqlite_version_info >= (3, 38):
    EXPRESSIONS += ["doc -> '$.x'", "doc ->> '$.x'"]
OTHER_DECLARATIONS = ["TEXT AS ({})", "NUMERIC AS ({})", "AS ({}) STORED"]
SUBTYPE_READERS = ["json_array({})", "json_object('k', {})", "json_quote({})"]
SUBTYPE_READERS += ["json_set('[]', '$[0]', {})", "json_array(coalesce({}, 0))"]


def generate_document(rng):
    number = rng.randrange(ROW_COUNT)
    values = [[number], {"y": number}, f"[{number}]", f"k{number}", number, number / 4, None, True]
    return json.dumps({"x": rng.choice(values)})


def generate_query(rng, columns):
    column = rng.choice(columns)
    result = rng.choice(SUBTYPE_READERS).format(f"x.{column}")
    rowid = rng.randrange(1, ROW_COUNT)
    condition = rng.choice(
        [
            f"x.id = {rowid}",
            f"x.id BETWEEN {rowid} AND {rowid + 20}",
            f"x.k {EQUALS} 'k{rowid}'",
            f"x.k IN ('k{rowid}', 'k{rowid // 2}')",
            f"x.k {EQUALS} 'k{rowid}' OR x.id = {rowid // 2}",
            f"x.k GLOB 'k{rowid // 10}*'",
            f"x.{column} {EQUALS} (SELECT {column} FROM t WHERE id = {rowid})",
        ]
    )
    keys, join_term = build_series_sql(rowid, 120), f"«x.k {EQUALS} 'k' || i»"
    return rng.choice(
        [
            f"SELECT x.id, {result} FROM {{t}} x WHERE «{condition}»",
            f"SELECT x.id, {result} FROM {{t}} x WHERE «{condition}» ORDER BY x.id DESC LIMIT 9",
            f"SELECT length(json_group_array(x.{column})) FROM {{t}} x WHERE «{condition}»",
            f"SELECT i, {result} FROM {keys} LEFT JOIN {{t}} x ON {join_term}",
            f"SELECT i, (SELECT {result} FROM {{t}} x WHERE {join_term}) FROM {keys}",
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_random_queries_on_json_columns(db, encoding, seed):
    rng = random.Random(f"json {encoding} {seed}")
    db.execute(f"PRAGMA encoding = '{encoding}'")
    disable_automatic_indexes(db)
    declarations = [f"AS ({expression})" for expression in EXPRESSIONS]
    declarations += [template.format(rng.choice(EXPRESSIONS)) for template in OTHER_DECLARATIONS]
    columns = {f"g{i}": declaration for i, declaration in enumerate(declarations)}
    definitions = ", ".join(f"{name} {declaration}" for name, declaration in columns.items())
    db.execute(f"CREATE TABLE t(id INTEGER PRIMARY KEY, k TEXT, doc, {definitions})")
    rows = [(f"k{i}", generate_document(rng)) for i in range(ROW_COUNT)]
    db.executemany("INSERT INTO t(k, doc) VALUES (?, ?)", rows)
    indexed_columns = ", ".join(rng.sample(list(columns), 4))
    db.execute(f"CREATE VIRTUAL TABLE ix USING bloom_index(t, k, {indexed_columns})")
    for _ in range(3):
        run_command(db, "refresh")
        sql = "UPDATE t SET doc = ? WHERE id % 9 = ?"
        db.execute(sql, (generate_document(rng), rng.randrange(9)))
        for _ in range(20):
            assert_query_matches_table(db, generate_query(rng, list(columns)))

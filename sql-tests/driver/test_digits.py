"""TEXT and REAL values have the same key up to 15 significant digits, but not always at 16."""

import random
import sqlite3

import pytest
from support import query_scalar


@pytest.mark.parametrize("column, input_type", [("TEXT", float), ("REAL", str)])
def test_fifteen_digits_keep_their_key_at_every_magnitude(db, column, input_type):
    rng = random.Random(1)
    numerals = [
        f"{rng.choice('+-')}{rng.randrange(10**14, 10**15)}e{exponent}"
        for exponent in [*range(-337, 294), *range(-2, 6)] * 20
    ]
    db.execute(f"CREATE TABLE t(given, stored {column})")
    db.executemany("INSERT INTO t VALUES (?1, ?1)", [(input_type(text),) for text in numerals])
    match_count_sql = (
        "SELECT sum(bloom_contains(bloom_add(bloom_new(640, 20), stored), given)) FROM t"
    )
    assert query_scalar(db, match_count_sql) == len(numerals)


@pytest.mark.parametrize("real", [1700000000123456.0, -1700000000123456.0, 998371001136156.5])
def test_sixteen_digits_can_need_a_cast(db, real):
    db.execute("CREATE TABLE t(id TEXT)")
    db.execute("INSERT INTO t VALUES (?)", [real])
    equal, as_real, as_text = db.execute(
        "SELECT id = ?1, bloom_contains(bloom_keys(id), ?1),"
        " bloom_contains(bloom_keys(id), CAST(?1 AS TEXT)) FROM t",
        [real],
    ).fetchone()
    assert equal and as_text
    assert as_real == (sqlite3.sqlite_version_info >= (3, 52))

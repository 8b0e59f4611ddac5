"""Random queries return the same rows on a bloom table as on an ordinary table."""

import random
import sqlite3
from collections import Counter

import pytest
from support import connect

TABLE_COUNT = 7


def create_database(definition, seed):
    rng = random.Random(seed)
    db = connect()
    db.execute(definition)
    db.executemany("INSERT INTO seen(value) VALUES (?)", [(i,) for i in range(0, 12, 2)])
    db.execute("CREATE VIEW known AS SELECT value FROM seen")
    for table in range(TABLE_COUNT):
        db.execute(f"CREATE TABLE t{table}(id INTEGER PRIMARY KEY, x, y)")
        values = [None, *range(10)]
        rows = [(i, rng.choice(values), rng.choice(values)) for i in rng.sample(range(10), 9)]
        db.executemany(f"INSERT INTO t{table} VALUES (?, ?, ?)", rows)
    if seed % 2:
        db.execute("ANALYZE")
    return db


def generate_lookup_term(rng, tables):
    a, b = (f"{rng.choice(tables)}.{rng.choice(['id', 'x', 'y'])}" for _ in range(2))
    return rng.choice(
        [f"s.value = {a}"] * 3
        + [f"{a} = s.value", f"s.value IN ({a}, {b})", f"(s.value = {a} OR s.value = {b})"]
        + [f"s.value = {a} + 1", f"s.value IS {a}", "s.value IN (SELECT x FROM t0)"]
    )


def generate_query(rng):
    tables = [f"t{i}" for i in range(rng.randint(1, TABLE_COUNT))]
    is_star_join = rng.random() < 0.6
    terms = [
        f"{table}.id = " + ("t0.x" if is_star_join else f"t{rng.randrange(i)}.{rng.choice('xy')}")
        for i, table in enumerate(tables)
        if i
    ]
    source = rng.choice(["seen s", "seen s", "known s", "(SELECT value FROM seen) s"])
    key = (
        "s.value = t0.x"
        if is_star_join and rng.random() < 0.5
        else generate_lookup_term(rng, tables)
    )
    columns = [f"{table}.id" for table in tables]
    form = rng.choice(["JOIN", "JOIN", "JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS", "IN"])
    left_join = ""
    if form == "JOIN":
        if rng.random() < 0.3:  # the other tables join on the value that was looked up
            key = generate_lookup_term(rng, ["t0"])
            terms = [f"{table}.id = s.value" for table in tables[1:]]
        tables, terms, columns = [*tables, source], [*terms, key], [*columns, "s.value"]
    elif form == "LEFT JOIN":
        flattens = sqlite3.sqlite_version_info >= (3, 53)
        left_join = f"LEFT JOIN {source if flattens else 'seen s'} ON {key}"
        columns.append("s.value")
    elif form == "IN":
        terms.append(f"t0.y IN (SELECT s.value FROM {source} WHERE {key})")
    else:
        terms.append(f"{form} (SELECT 1 FROM {source} WHERE {key})")
    rng.shuffle(tables)
    rng.shuffle(terms)
    where = " AND ".join(terms or ["1"])
    return f"SELECT {', '.join(columns)} FROM {' JOIN '.join(tables)} {left_join} WHERE {where}"


@pytest.mark.parametrize("seed", range(4))
def test_a_query_that_constrains_the_key_matches_an_ordinary_table(seed):
    bloom_db = create_database("CREATE VIRTUAL TABLE seen USING bloom(capacity=99, fpr=1e-9)", seed)
    reference_db = create_database("CREATE TABLE seen(value)", seed)
    rng = random.Random(seed)
    rows = 0
    for _ in range(1000):
        sql = generate_query(rng)
        expected = Counter(reference_db.execute(sql))
        try:
            assert Counter(bloom_db.execute(sql)) == expected, sql
        except sqlite3.Error as error:
            pytest.fail(f"{error}: {sql}")
        rows += len(expected)
    assert rows > 1000

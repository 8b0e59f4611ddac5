"""Compares bloom_match with a regular expression, and a WORDS index with bloom_match."""

import random
import re
from pathlib import Path

import pytest
from index_harness import (
    EQUALS,
    assert_query_matches_table,
    assert_query_skips_blocks,
    count_query_steps,
    get_status,
    run_command,
)
from support import build_series_sql, query_scalar

FRAGMENTS = [
    b"a",
    b"A",
    b"b",
    b"ab",
    b"Z",
    b"0",
    b"9",
    b" ",
    b".",
    b"-",
    b"_",
    b"@",
    b"`",
    b"[",
    b"{",
]
FRAGMENTS += [b"\0", b"\x10", b"\xff", b"\xc3", "é".encode(), "É".encode(), "“".encode(), b"a" * 17]
MATCH = "SELECT bloom_match(CAST(? AS TEXT), CAST(? AS TEXT))"


def match_with_regex(text, phrase):
    before = rb"(?<![a-z0-9])" if phrase[:1].isalnum() else b""
    after = rb"(?![a-z0-9])" if phrase[-1:].isalnum() else b""
    return re.search(before + re.escape(phrase) + after, text, re.IGNORECASE) is not None


def generate_text(rng, max_fragment_count):
    fragments = rng.sample(FRAGMENTS, rng.choice([2, 4, len(FRAGMENTS)]))
    return b"".join(rng.choices(fragments, k=rng.randint(1, max_fragment_count)))


def choose_substring(rng, text):
    size = rng.choice([1, 2, 5, 20, 70])
    start = rng.choice([0, max(0, len(text) - size), rng.randrange(len(text))])
    return rng.choice([bytes, bytes.swapcase])(text[start : start + size])


def read_dpkg_lines():
    """Returns lines of Debian's package database, as a sample of real text."""
    return [line for line in Path("/var/lib/dpkg/status").read_bytes().split(b"\n") if line][:20000]


@pytest.mark.parametrize("source", ["seeded", "real"])
def test_bloom_match_agrees_with_the_regular_expression(db, source):
    rng = random.Random(1)
    lines = read_dpkg_lines()
    results = []
    for _ in range(6000):
        text = rng.choice(lines) if source == "real" else generate_text(rng, 60)
        phrase = choose_substring(rng, text) if rng.random() < 0.8 else generate_text(rng, 3)
        results.append(query_scalar(db, MATCH, text, phrase))
        assert results[-1] == match_with_regex(text, phrase), (text, phrase)
    assert 0.1 < sum(results) / len(results) < 0.9


@pytest.mark.parametrize("unit, end", [("a", ""), ("a", "ba"), ("a ", "b a "), ("ab", "")])
def test_no_phrase_makes_a_match_quadratic(db, unit, end):
    """A backtracking search would take hours."""
    assert (
        query_scalar(db, "SELECT bloom_match(?, ?)", unit * 4_000_000, unit * 1_000_000 + end) == 0
    )


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
@pytest.mark.parametrize("source", ["seeded", "real"])
def test_an_index_returns_the_rows_of_its_table(db, source, encoding):
    rng = random.Random(2)
    db.execute(f"PRAGMA encoding = '{encoding}'")
    lines = read_dpkg_lines()[:4000]
    if source == "seeded":
        lines = [
            generate_text(rng, 9) + b"%x" % rng.getrandbits(24) + generate_text(rng, 9)
            for _ in lines
        ]

    def generate_value(line):
        text = line.decode(errors="replace")
        return rng.choices([text, line, None, len(line), len(line) / 7], [900, 50, 9, 9, 0.3])[0]

    db.execute("CREATE TABLE t(line, n)")
    db.executemany(
        "INSERT INTO t VALUES (?, ?)", [(generate_value(x), i % 900) for i, x in enumerate(lines)]
    )
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, line WORDS, n, line)")
    match = "bloom_match(line, :a)"
    terms = [match] * 3 + [f"{match} AND n = :n", f"{match} OR n = :n", f"{match} AND line = :line"]
    terms += [f"{match} {op} bloom_match(line, :b)" for op in ["AND", "OR", "AND NOT"]]
    nonempty_count = 0
    for iteration in range(150):
        row = rng.randrange(len(lines))
        if iteration % 5 == 0:
            lines[row] = rng.choice(lines)
            db.execute(
                "UPDATE t SET line = ? WHERE rowid = ?", (generate_value(lines[row]), row + 1)
            )
        if iteration % 20 == 0:
            run_command(db, "refresh")
        words = lines[row].split() or [b" "]
        a, b = (
            rng.choice([rng.choice(words), choose_substring(rng, lines[row])]) for _ in range(2)
        )
        parameters = {"a": a.decode(errors="replace"), "b": b, "n": row % 900}
        parameters["line"] = lines[row].decode(errors="replace")
        nonempty_count += 0 < assert_query_matches_table(
            db, f"SELECT rowid FROM {{t}} WHERE {rng.choice(terms)}", parameters
        )
    assert nonempty_count > 50
    run_command(db, "check")


def create_request_log(db, count):
    db.execute("CREATE TABLE t(line, n)")
    db.execute(
        f"INSERT INTO t SELECT 'GET req=r' || i || ' ok', i % 7 FROM {build_series_sql(0, count)}"
    )


def test_blocks_are_skipped_at_the_target_fpr(db):
    create_request_log(db, 100_000)
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, line WORDS, n, fpr=0.01)")
    query = "SELECT * FROM {t} WHERE bloom_match(line, 'REQ=r777')"
    assert (
        assert_query_skips_blocks(db, query, max_step_ratio=0.1)
        == assert_query_skips_blocks(db, f"{query} AND n {EQUALS} 0", max_step_ratio=0.1)
        == 1
    )
    series = build_series_sql(0, 200)
    absent = f"SELECT count(*) FROM {series} CROSS JOIN ix ON bloom_match(line, 'x' || i)"
    scan_steps = count_query_steps(db, "SELECT * FROM t WHERE bloom_match(line, 'absent')")
    assert count_query_steps(db, absent) < 0.01 * 200 * scan_steps


def test_a_row_of_a_million_words_does_not_slow_other_lookups(db):
    create_request_log(db, 40_000)
    query = "SELECT rowid FROM ix WHERE bloom_match(line, 'r20001')"
    db.execute("CREATE VIRTUAL TABLE ix USING bloom_index(t, line WORDS)")
    db.execute(query)
    before = count_query_steps(db, query)
    words = " ".join(f"w{i}" for i in range(1_000_000))
    db.execute("UPDATE t SET line = ? WHERE rowid = 20000", (words,))
    run_command(db, "refresh")
    assert count_query_steps(db, query) <= before and get_status(db)["waiting"] == 0
    absent_query = "SELECT rowid FROM ix WHERE bloom_match(line, 'absent')"
    db.execute(absent_query)  # the first run of a statement reads the schema's views
    assert count_query_steps(db, absent_query) < 100
    for phrase in ["w0", "w999998 W999999", "r20001", "r19998"]:
        assert (
            assert_query_matches_table(
                db, "SELECT rowid FROM {t} WHERE bloom_match(line, ?)", (phrase,)
            )
            == 1
        )

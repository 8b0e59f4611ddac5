"""A SUBSTRINGS column returns the rows of its source table, and skips blocks for rare patterns."""

import random

import pytest
from index_harness import (
    EQUALS,
    assert_query_matches_table,
    assert_query_skips_blocks,
    count_query_steps,
    expand_template,
    get_status,
    parametrize_refresh,
    run_command,
)

SELECT = "SELECT id FROM {t} WHERE "
TEXT = "CAST(? AS TEXT)"
CHARACTERS = [*"abcdefghijklmnopqrstuvwxyzABCDEFGH0123456789 .-%_*?[]^éÉ©日本😀"]
AMBIGUOUS_CHARACTERS = [*"\0\x80\ufffd\ufffe\uffff"]
# Each invalid sequence, and the character that SQLite decodes it as.
INVALID_SEQUENCES = {
    b"\xe0\x83\xa9": "é",
    b"\xf0\x80\x83\xa9": "é",
    b"\xa9": "©",
    b"\x80": "\x80",
    b"\xc1\x81": "\ufffd",
    b"\xed\xa0\x80": "\ufffd",
    b"\xc3": "\ufffd",
}
NON_TEXT_VALUES = [None, 123456789, -(2**63), 1234.5678, 1e100, 0.1 + 0.2, b"blob\0bytes", b""]


def generate_filler(rng, size=40):
    return rng.randbytes(size // 2).hex()


def create_index(db, rows, arguments="c SUBSTRINGS", spacing=150):
    """Inserts each (SQL expression, parameter) of `rows` after `spacing` filler rows. A block holds
    about 110 of those, so that one row's fallback key cannot mask another row's missing key."""
    rng = random.Random(0)
    db.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, c, n INTEGER, w TEXT)")
    insert_sql = "INSERT INTO t(c) VALUES ({})".format
    for expression, parameter in [*rows, ("?", "last")]:
        db.executemany(insert_sql("?"), [(generate_filler(rng),) for _ in range(spacing)])
        db.execute(insert_sql(expression), (parameter,))
    db.execute("UPDATE t SET n = 7 * id, w = 'word' || id || ' common'")
    db.execute(f"CREATE VIRTUAL TABLE ix USING bloom_index(t, {arguments})")
    assert get_status(db)["waiting"] == 0


def count_rows(db, condition, *parameters):
    """Also compares `ix` with `t`."""
    return assert_query_matches_table(db, SELECT + condition, parameters)


def generate_text(rng):
    alphabet = CHARACTERS + AMBIGUOUS_CHARACTERS * (rng.random() < 0.2)
    return "".join(rng.choices(alphabet, k=rng.randrange(3, 30)))


def generate_row(rng, text, encoding):
    """Returns an (SQL expression, parameter) whose value resembles `text`."""
    choice = rng.random()
    if choice < 0.1:
        return "?", text.encode()
    if choice < 0.3 and encoding == "UTF-8":
        data = text.encode()
        for sequence, character in rng.sample(sorted(INVALID_SEQUENCES.items()), 4):
            data = data.replace(character.encode(), sequence)
        return TEXT, data
    return "?", text


def generate_pattern(rng, text, operator):
    """Returns a pattern that is likely to match `text`."""
    any_text, any_character = "%_" if operator == "LIKE" else "*?"
    start = rng.choice([0, rng.randrange(len(text) // 2 + 1)])
    end = rng.choice([len(text), start + rng.randrange(3, 14)])
    parts = [any_text * (start > 0)]
    for character in text[start:end]:
        replacements = [any_text, any_character, character.swapcase()]
        if operator == "GLOB":
            replacements += [f"[{character}]", f"[]{character}wxyz]", "[^]~~~~]", "[^~~~~]"]
            replacements += ["[ -~]", "[", f"[{character}"]
        parts.append(rng.choice(replacements) if rng.random() < 0.12 else character)
    return "".join(parts) + any_text * (end < len(text))


def generate_term(rng, text):
    """Returns a condition and its parameters."""
    operator = rng.choice(["LIKE", "LIKE", "GLOB", "GLOB", "MATCH"])
    if operator == "MATCH":
        return "bloom_match(c, ?)", [text if rng.random() < 0.7 else text.encode()]
    pattern = generate_pattern(rng, text, operator)
    choice = rng.random()
    if choice < 0.3 and "\0" not in pattern:
        return f"c {operator} '{pattern}'", []
    return f"c {operator} ?", [pattern.encode() if choice > 0.95 else pattern]


def compare_random_queries(db, rng, texts, query_count):
    nonempty_count = 0
    for _ in range(query_count):
        text = rng.choice(texts)
        condition, parameters = generate_term(rng, text)
        choice = rng.random()
        if choice < 0.3:
            is_conjunction = choice < 0.15
            term, more_parameters = generate_term(
                rng, text if is_conjunction else rng.choice(texts)
            )
            condition += f" {'AND' if is_conjunction else 'OR'} {term}"
            parameters += more_parameters
        elif choice < 0.45:
            condition += rng.choice(
                [" AND id > 900", " AND bloom_match(w, 'common')", " OR n = 700", " AND n % 2"]
            )
        nonempty_count += count_rows(db, f"«{condition}»", *parameters) > 0
    assert nonempty_count > query_count / 3


@parametrize_refresh
@pytest.mark.parametrize(
    "encoding, arguments",
    [
        ("UTF-8", "c SUBSTRINGS"),
        ("UTF-8", "n, w WORDS, c SUBSTRINGS, fpr=0.0001"),
        ("UTF-8", "w SUBSTRINGS, c SUBSTRINGS, n, fpr=0.3"),
        ("UTF-16le", "c SUBSTRINGS, n, w WORDS"),
        ("UTF-16be", "n, c SUBSTRINGS, fpr=0.001"),
    ],
)
def test_random_patterns_match_table(db, encoding, arguments, refresh):
    rng = random.Random(f"{encoding} {arguments} {refresh}")
    db.execute(f"PRAGMA encoding = '{encoding}'")
    texts = [generate_text(rng) for _ in range(50)]
    rows = [generate_row(rng, text, encoding) for text in texts]
    rows += [("?", value) for value in NON_TEXT_VALUES]
    texts += ["123456789", str(-(2**63)), "1234.5678", "1.0e+100", "blob\0bytes"]
    create_index(db, rows, f"{arguments}, refresh={refresh}", spacing=60)
    compare_random_queries(db, rng, texts, 120)
    db.execute("PRAGMA case_sensitive_like = ON")
    compare_random_queries(db, rng, texts, 40)
    db.execute("PRAGMA case_sensitive_like = OFF")
    new_texts = [generate_text(rng) for _ in range(20)]
    for text in new_texts:
        expression, parameter = generate_row(rng, text, encoding)
        db.execute(
            f"REPLACE INTO t(id, c) VALUES (?, {expression})", (rng.randrange(4000), parameter)
        )
    db.execute("UPDATE t SET c = 'updated ' || id WHERE id % 500 = 1")
    db.execute("DELETE FROM t WHERE id % 700 = 2")
    for command in ["refresh", "check"]:
        compare_random_queries(db, rng, [*new_texts, *texts[:10], "updated 501"], 50)
        run_command(db, command)


@pytest.mark.parametrize("sequence, character", INVALID_SEQUENCES.items())
def test_invalid_utf8_matches_the_character_it_decodes_as(db, sequence, character):
    data = b"abc" + sequence + b"de"
    create_index(db, [(TEXT, data), ("?", f"abc{character}de")])
    for operator, wildcard in [("LIKE", "%"), ("GLOB", "*")]:
        for pattern in [f"{wildcard}bc{character}de", f"{wildcard}abc{character}d{wildcard}"]:
            assert count_rows(db, f"c {operator} ?", pattern) == 2
            assert count_rows(db, f"c {operator} '{pattern}'") == 2
        assert count_rows(db, f"c {operator} {TEXT}", wildcard.encode() + data) == 2
        count_rows(db, f"c {operator} ?", f"abc{wildcard}{character}de")
    assert count_rows(db, "bloom_match(c, ?)", data) == 1
    run_command(db, "check")


@pytest.mark.parametrize("operator", ["LIKE", "GLOB"])
def test_prefix_pattern_matches_invalid_utf8_outside_its_range(db, operator):
    """SQLite derives a range from a pattern's prefix, and byte A9 sorts outside that of C2 A9."""
    create_index(db, [(TEXT, bytes.fromhex("616263a96465"))])
    assert count_rows(db, f"c {operator} 'abc©de'") == 1
    assert count_rows(db, f"c {operator} ?", "abc©de") == 1


def test_ambiguous_characters_match_table(db):
    create_index(db, [("?", f"abcd{character}efgh") for character in AMBIGUOUS_CHARACTERS + ["À"]])
    for character in AMBIGUOUS_CHARACTERS:
        assert count_rows(db, "c LIKE ?", f"%bcd{character}efg%") > 0
        count_rows(db, "c LIKE ?", f"%{character}efgh")
        count_rows(db, "c GLOB ?", f"*{character}efgh")
    assert count_rows(db, "c GLOB ?", "*cd\uffffef*") > 0


@pytest.mark.parametrize(
    "pattern, row_count",
    [
        ("*left[]a]right*", 2),
        ("*left[]wxyz]right*", 1),
        ("*left[^]wxyz]right*", 2),
        ("*left[^wxyz]right*", 3),
        ("*left[[]right*", 1),
        ("*left]right*", 1),
        ("*left[right*", 0),
        ("*left[^", 0),
        ("*LEFT?right*", 0),
    ],
)
def test_character_classes_match_table(db, pattern, row_count):
    create_index(db, [("?", f"left{character}right") for character in "]a["])
    assert count_rows(db, "c GLOB ?", pattern) == row_count


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le", "UTF-16be"])
def test_non_text_values_and_patterns_match_table(db, encoding):
    db.execute(f"PRAGMA encoding = '{encoding}'")
    values = [*NON_TEXT_VALUES, "1234.5678", "encoded".encode(encoding), "encoded", b"bytes!"]
    create_index(db, [("?", value) for value in values])
    for pattern in [*values, "%3456%", "%34.56%", "%e+100", "%00000%", "%ncode%", "blob", "bytes!"]:
        count_rows(db, "c LIKE ?", pattern)
        count_rows(db, "c GLOB ?", pattern)
        if pattern and not isinstance(pattern, float):
            count_rows(db, "bloom_match(c, ?)", pattern)
    assert count_rows(db, "c LIKE '%34.56%'") == 2
    assert count_rows(db, "c LIKE 123456789") == 1


@pytest.mark.parametrize("size", [5000, 100_000, 2**20, 2**20 + 1])
def test_long_values_match_table(db, size):
    text = "head" + generate_filler(random.Random(size), size + 2)[: size - 8] + "tail"
    create_index(db, [("?", text)])
    for part in [text[:12], text[-12:], text[size // 2 :][:12], text[1000:1400]]:
        assert count_rows(db, "c LIKE ?", f"%{part.upper()}%") == 1
    assert count_rows(db, "c GLOB 'head*tail'") == 1
    run_command(db, "check")


@pytest.mark.parametrize("argument_count, is_prepared", [(2, False), (2, True), (-1, False)])
@pytest.mark.parametrize("operator", ["LIKE", "GLOB"])
def test_replaced_function_decides_the_rows(db, operator, argument_count, is_prepared):
    create_index(db, [("?", "desserts")])
    queries = [(f"c {operator} ?", "stressed"), (f"c {operator} 'stressed'",)]
    queries += [(f"c {operator} ?", None)]
    for query in queries * is_prepared:
        assert count_rows(db, *query) == 0
    db.create_function(
        operator, argument_count, lambda pattern, text: text == (pattern or "stressed")[::-1]
    )
    for query in queries:
        assert count_rows(db, *query) == 1


@pytest.mark.parametrize("operator", ["LIKE", "GLOB"])
def test_variadic_replacement_applies_after_a_null_pattern(db, operator):
    """A variadic function expires no statement, including those that the index has cached."""
    create_index(db, [("?", "desserts")])
    for pattern in ["stressed", None]:
        assert count_rows(db, f"c {operator} ?", pattern) == 0
    db.create_function(operator, -1, lambda pattern, text: text[::-1] == pattern)
    assert count_rows(db, f"c {operator} ?1", "stressed") == 1


@pytest.mark.parametrize("other_row", [("?", "text"), ("?", 1.5), (TEXT, b"invalid \xa9")])
@pytest.mark.parametrize("case_sensitive_like", ["ON", "OFF"])
def test_rare_patterns_skip_blocks(db, other_row, case_sensitive_like):
    create_index(db, [other_row, ("?", "the Needle-in 日本語の café")], spacing=2000)
    db.execute(f"PRAGMA case_sensitive_like = {case_sensitive_like}")
    for condition, *parameters in [
        ("c LIKE '%Needle-in%'",),
        ("c LIKE ?", "%Needle-in%"),
        ("c LIKE 'the Needle%'",),
        ("c LIKE '%日本語の%'",),
        ("c GLOB '*[MN]eedle-in*caf?'",),
        ("bloom_match(c, 'NEEDLE-IN')",),
        ("c LIKE '%e%' AND c GLOB '*eedle-in*' AND n > 0",),
        ("c LIKE '%Needle-in%' OR c GLOB '*missing text*'",),
    ]:
        assert assert_query_skips_blocks(db, SELECT + condition, parameters, 0.2) == 1


@pytest.mark.parametrize("fpr", [0.01, 0.0001])
def test_other_columns_of_a_mixed_index_keep_their_fpr(db, fpr):
    """With the false-positive rate of an n-gram, each lookup would read a tenth of the blocks."""
    create_index(db, [], f"c SUBSTRINGS, n, w WORDS, fpr={fpr}", spacing=10_000)
    for condition, value_format in [(f"n {EQUALS} ?", "{}"), ("bloom_match(w, ?)", "absent{}")]:
        assert count_rows(db, condition, 7000 if value_format == "{}" else "word1000") == 1
        steps = {
            source: sum(
                count_query_steps(
                    db, expand_template(SELECT + condition, source), [value_format.format(-value)]
                )
                for value in range(1, 31)
            )
            for source in ("t", "ix")
        }
        assert steps["ix"] < 0.04 * steps["t"]


@pytest.mark.parametrize(
    "condition, plan",
    [
        ("c LIKE '%abcd%'", "filters on c LIKE ?"),
        ("c GLOB '*abcd*'", "filters on c GLOB ?"),
        ("bloom_match(c, 'abcd')", "filters on bloom_match(c, ?)"),
        ("w LIKE '%abcd%'", "scan; where w LIKE ?"),
        ("c LIKE '%abcd%' ESCAPE '!'", "scan"),
        ("c NOT LIKE '%abcd%'", "scan"),
    ],
)
def test_query_plan_names_the_filters(db, condition, plan):
    create_index(db, [], "c SUBSTRINGS, n")
    rows = db.execute(f"EXPLAIN QUERY PLAN SELECT id FROM ix WHERE {condition}").fetchall()
    assert [row[-1].partition(":")[2] for row in rows] == [plan]

"""Compares bloom_match and a WORDS column with LIKE and FTS5, on synthetic 200-byte log lines."""

import itertools
import random
import sqlite3
from collections.abc import Iterator

from data import MILLION, read_dictionary
from harness import Bench, Job, query_scalar
from index import measure_build

ROW_COUNT = 3 * MILLION
FTS5 = "fts5(line, content=logs, detail=none, columnsize=0)"
MATCH = "SELECT line FROM {} WHERE bloom_match(line, ?)"
LIKE = "SELECT line FROM logs WHERE line LIKE '%' || ? || '%'"


def generate_lines(rng: random.Random) -> Iterator[tuple[str]]:
    vocabulary = rng.sample([word for word in read_dictionary() if word.isalpha()], 300)
    for i in range(ROW_COUNT):
        a, b, c, d = rng.choices(vocabulary, k=4)
        yield (
            f"2026-03-01T{i // 360000:02}:{i // 6000 % 60:02}:{i // 100 % 60:02}.{i % 100}0Z INFO"
            f" api-{rng.randrange(20)} req={rng.getrandbits(128):032x} user={rng.randrange(10**6)}"
            f" from 10.{rng.randrange(4)}.{rng.randrange(256)}.{rng.randrange(256)}"
            f' "GET /{a}/{b}/{rng.randrange(10**7)}" status=200 took {rng.randrange(900)} ms:'
            f" {c} {d}",
        )


def create_search_job(db: sqlite3.Connection, sql: str, ids: Iterator[str], count: int) -> Job:
    def job() -> None:
        for request in itertools.islice(ids, count):
            assert len(db.execute(sql, (request,)).fetchall()) == 1

    return job


def measure_word_search(bench: Bench) -> None:
    bench.print_heading(f"Words in {ROW_COUNT:,} log lines: ns")
    rng = random.Random(1)
    db = bench.connect("lines.db")
    db.executescript("CREATE TABLE logs(id INTEGER PRIMARY KEY, line TEXT); BEGIN")
    db.executemany("INSERT INTO logs(line) VALUES (?)", generate_lines(rng))
    db.execute("COMMIT")
    bench.report_case(
        "bytes a line", {"bloom": query_scalar(db, "SELECT avg(length(line)) FROM logs")}
    )
    sql = "SELECT substr(line, instr(line, 'req=') + 4, 32) FROM logs WHERE id = ?"
    ids = iter([query_scalar(db, sql, rng.randint(1, ROW_COUNT)) for _ in range(5000)])
    db.execute(f"CREATE VIRTUAL TABLE fts USING {FTS5}")
    bloom_result = measure_build(
        db, "CREATE VIRTUAL TABLE ix USING bloom_index(logs, line WORDS)", ROW_COUNT
    )
    fts_result = measure_build(db, "INSERT INTO fts(fts) VALUES ('rebuild')", ROW_COUNT)
    bench.report_case("build, a row", {"bloom": bloom_result[0], "FTS5": fts_result[0]})
    bench.report_case("index, bytes a row", {"bloom": bloom_result[1], "FTS5": fts_result[1]})
    indexed, like = create_search_job(db, MATCH.format("ix"), ids, 300), create_search_job(
        db, LIKE, ids, 1
    )
    bench.compare_jobs(
        "find a rare id", {"bloom": 300, "LIKE": 1}, {"bloom": indexed, "LIKE": like}
    )
    jobs = {"bloom": indexed, "FTS5": create_search_job(db, "SELECT line FROM fts(?)", ids, 300)}
    bench.compare_jobs("find a rare id, versus FTS5", 300, jobs)
    jobs = {"bloom": create_search_job(db, MATCH.format("logs"), ids, 1), "LIKE": like}
    bench.compare_jobs("bloom_match with no index, a row", ROW_COUNT, jobs)
    db.close()
    (bench.directory / "lines.db").unlink()

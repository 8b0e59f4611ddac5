"""Compares a SUBSTRINGS column with LIKE and FTS5's trigram index, on log lines of six formats."""

import random
import re
import sqlite3
import uuid
from collections.abc import Iterator

from data import MILLION, read_dictionary
from harness import Bench, Job, create_query_job, query_scalar, track_peak_memory
from index import measure_build

ROW_COUNT = 3 * MILLION
FTS5 = "fts5(line, content=logs, detail=none, columnsize=0, tokenize=trigram)"
SEARCH = "SELECT line FROM {} WHERE line LIKE ?"
HANZI = [chr(0x4E00 + i) for i in range(3000)]

# Each expression's first group is the text to search for.
RARE_NEEDLES = {
    "12 characters of an id": r"[0-9a-f]{7}([0-9a-f]{12})[0-9a-f]{7}",
    "6 hex digits": r"[0-9a-f]{9}([0-9a-f]{6})[0-9a-f]{9}",
    "an IP address": r"(\d+\.\d+\.\d+\.\d+)",
    "a name of 3 CJK characters": r"用户(...)",
}


def generate_line(rng: random.Random, index: int, vocabulary: list[str]) -> str:
    a, b, c, d = rng.choices(vocabulary, k=4)
    clock = f"{index // 180000:02}:{index // 3000 % 60:02}:{index // 50 % 60:02}"
    stamp = f"2026-03-01T{clock}.{index % 50 * 20:03}Z"
    address = ".".join(map(str, rng.randbytes(4)))
    number = rng.randrange(10**6)
    match rng.randrange(6):
        case 0:
            return (
                f'{address} - - [01/Mar/2026:{clock} +0000] "GET /{a}/{b}/{number}?q={c} HTTP/1.1"'
                f' 200 {number % 9000} "-" "Mozilla/5.0 (X11; Linux x86_64) Firefox/{number % 40}"'
            )
        case 1:
            return (
                f'{{"ts":"{stamp}","level":"info","service":"{a}","trace_id":'
                f'"{rng.getrandbits(128):032x}","msg":"{b} {c} {d}","duration_ms":{number % 900}}}'
            )
        case 2:
            return (
                f"Mar  1 {clock} host-{number % 30} sshd[{number % 32768}]: Failed password for"
                f" invalid user {a} from {address} port {rng.randrange(65536)} ssh2"
            )
        case 3:
            return (
                f"{stamp} WARN [pool-2-thread-{number % 16}] com.example.{a}.{b.title()}Service -"
                f" retrying order {uuid.UUID(int=rng.getrandbits(128))} after {c} timeout"
            )
        case 4:
            name = "".join(rng.choices(HANZI[:100]) + rng.choices(HANZI, k=2))
            return f"{stamp} INFO 用户{name}提交了订单{number}，金额{number % 5000}元，状态：等待付款"
        case _:
            return (
                f"I0301 {clock}.{number:06} 1 kubelet.go:{number % 2000}] pulled image"
                f" {a}/{b}@sha256:{rng.getrandbits(256):064x} in {number % 97}s"
            )


def sample_patterns(db: sqlite3.Connection, rng: random.Random, regex: str) -> list[str]:
    patterns: list[str] = []
    while len(patterns) < 1000:
        line = query_scalar(db, "SELECT line FROM logs WHERE id = ?", rng.randint(1, ROW_COUNT))
        if found := re.search(regex, line):
            patterns.append(f"%{found[1]}%")
    return patterns


def create_like_job(db: sqlite3.Connection, table: str, patterns: Iterator[str], count: int) -> Job:
    def job() -> None:
        for _ in range(count):
            assert db.execute(SEARCH.format(table), (next(patterns),)).fetchall()

    return job


def measure_builds(bench: Bench, db: sqlite3.Connection) -> None:
    db.execute(f"CREATE VIRTUAL TABLE fts USING {FTS5}")
    with track_peak_memory() as peak:
        ours = measure_build(
            db, "CREATE VIRTUAL TABLE ix USING bloom_index(logs, line SUBSTRINGS)", ROW_COUNT
        )
    words = measure_build(
        db, "CREATE VIRTUAL TABLE words USING bloom_index(logs, line WORDS)", ROW_COUNT
    )
    fts = measure_build(db, "INSERT INTO fts(fts) VALUES ('rebuild')", ROW_COUNT)
    bench.report_case("trigram build, a row", {"bloom": ours[0], "FTS5": fts[0]})
    bench.report_case("trigram index, bytes a row", {"bloom": ours[1], "FTS5": fts[1]})
    bench.report_case("versus WORDS, bytes a row", {"bloom": ours[1], "WORDS": words[1]})
    bench.report_case("memory to build n-grams, MB", {"bloom": peak[0] / 1e6})


def measure_substring_search(bench: Bench) -> None:
    bench.print_heading(f"Substrings of {ROW_COUNT:,} log lines: ns")
    rng = random.Random(1)
    vocabulary = rng.sample([word for word in read_dictionary() if word.isalpha()], 300)
    db = bench.connect("substrings.db")
    db.executescript("CREATE TABLE logs(id INTEGER PRIMARY KEY, line TEXT); BEGIN")
    lines = ((generate_line(rng, index, vocabulary),) for index in range(ROW_COUNT))
    db.executemany("INSERT INTO logs(line) VALUES (?)", lines)
    db.execute("COMMIT")
    line_size = query_scalar(db, "SELECT avg(length(CAST(line AS BLOB))) FROM logs")
    bench.report_case("bytes a log line", {"bloom": line_size})
    measure_builds(bench, db)
    with open(bench.directory / "substrings.db", "rb") as file:  # warms the OS cache
        while file.read(1 << 20):
            pass
    for name, regex in RARE_NEEDLES.items():
        patterns = iter(sample_patterns(db, rng, regex))
        for baseline, table, count in [("LIKE", "logs", 1), ("FTS5", "fts", 10)]:
            jobs = {
                "bloom": create_like_job(db, "ix", patterns, 20),
                baseline: create_like_job(db, table, patterns, count),
            }
            bench.compare_jobs(f"{name}, versus {baseline}", {"bloom": 20, baseline: count}, jobs)
    for pattern in ["%timeout%", "%2026%", "%ssh%"]:
        sql = "SELECT count(*) FROM {} WHERE line LIKE ?"
        jobs = {
            label: create_query_job(db, sql.format(table), pattern)
            for label, table in [("bloom", "ix"), ("LIKE", "logs")]
        }
        bench.compare_jobs(f"count {pattern}, a row", ROW_COUNT, jobs)
    db.close()
    (bench.directory / "substrings.db").unlink()

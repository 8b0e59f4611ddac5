"""The keys that the benchmark uses."""

import random
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import Bench

MILLION = 1_000_000


@cache
def read_dictionary() -> list[str]:
    return Path("/usr/share/dict/american-english-insane").read_text().splitlines()


def generate_url(rng: random.Random, i: int) -> str:
    path = "/".join(rng.choices(read_dictionary(), k=rng.randint(1, 3)))
    return f"https://www.{read_dictionary()[rng.randrange(5000) * 100]}.example/{path}?id={i}"


# Each function returns key i. Keys with an even i go in `members`, and the rest in `others`.
FAMILIES: dict[str, Callable[[random.Random, int], object]] = {
    "integers": lambda rng, i: rng.getrandbits(40) * 2 + i % 2,
    "URLs": generate_url,
    "numeric text": lambda rng, i: str(rng.getrandbits(32) * 2 + i % 2),
    "prices as text": lambda _, i: f"{i / 100:.2f}",
    "REALs": lambda rng, _: rng.random() * 1000,
    "REALs as text": lambda rng, _: repr(rng.random() * 1000),
    "words": lambda _, i: read_dictionary()[i],
    "UUID BLOBs": lambda rng, _: rng.randbytes(16),
    "1 KB text": lambda rng, _: "x" + rng.randbytes(512).hex(),
}


@dataclass
class KeyDatabase:
    """A database with the tables members(v) and others(v), all held in SQLite's page cache."""

    db: sqlite3.Connection
    peer: sqlite3.Connection | None
    file: str
    count: int


def open_keys(bench: Bench, family: str, count: int = MILLION) -> KeyDatabase:
    count = min(
        count, {"words": len(read_dictionary()) // 2, "1 KB text": 50_000}.get(family, count)
    )
    file = f"{family} {count}.db"
    is_new = not (bench.directory / file).exists()
    db = bench.connect(file)
    if is_new:
        rng = random.Random(1)
        db.execute("BEGIN")
        for parity, table in enumerate(["members", "others"]):
            db.execute(f"CREATE TABLE {table}(v)")
            rows = ((FAMILIES[family](rng, 2 * i + parity),) for i in range(count))
            db.executemany(f"INSERT INTO {table} VALUES (?)", rows)
        db.execute("COMMIT")
    peer = bench.connect(file, as_peer=True) if bench.peer else None
    for connection in filter(None, [db, peer]):
        connection.execute("PRAGMA cache_size = -1000000")
    return KeyDatabase(db, peer, file, count)


def build_key_source_sql(keys: KeyDatabase, count: int) -> str:
    """Returns a subquery of `count` distinct keys, which repeats `members` with offsets."""
    if count <= keys.count:
        return "members"
    offsets = ", ".join(f"({i << 44})" for i in range(count // keys.count))
    return f"(SELECT v + column1 AS v FROM (VALUES {offsets}) CROSS JOIN members)"

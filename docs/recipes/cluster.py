"""Finds the rows of sharded `visits` whose url is in the sharded table `blocked`."""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlite_bloom
from distributed import Client


def query(shard: str | None, sql: str, *parameters: object) -> list[Any]:
    """The first column of each row, from a shard that is opened read-only, or from no database."""
    uri = f"{Path(shard).absolute().as_uri()}?mode=ro" if shard else ":memory:"
    with closing(sqlite3.connect(uri, uri=True)) as db:
        sqlite_bloom.load(db)
        return [row[0] for row in db.execute(sql, parameters)]


def build(shard: str, keys: int, rate: float) -> Any:
    sql = "SELECT bloom_build(url, bloom_bits(?1, ?2), bloom_hashes(?2)) FROM blocked"
    return query(shard, sql, keys, rate)[0]


def merge(a: bytes, b: bytes) -> Any:
    return query(None, "SELECT bloom_union(?, ?)", a, b)[0]


def prefilter(shard: str, bits: bytes) -> list[Any]:
    return query(shard, "SELECT url FROM visits WHERE bloom_contains(?, url)", bits)


def run(client: Client, shards: list[str], rate: float) -> tuple[bytes, list[Any]]:
    """The filter of every shard's blocked urls, and the visits that pass it."""
    # The files may have changed since an earlier run, so Dask must not reuse its results.
    counts = [client.submit(query, s, "SELECT count(*) FROM blocked", pure=False) for s in shards]
    keys = sum(count for [count] in client.gather(counts))
    parts = client.map(build, shards, keys=keys, rate=rate, pure=False)
    while len(parts) > 1:  # in pairs, so that no merge needs more than two filters
        parts = parts[2:] + [client.submit(merge, *parts[:2])]
    passed = client.map(prefilter, shards, bits=parts[0], pure=False)
    return parts[0].result(), [url for urls in client.gather(passed) for url in urls]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", help="the cluster's address")
    parser.add_argument("shards", nargs="+", help="database files, as the workers see them")
    options = parser.parse_args()
    with Client(options.scheduler) as cluster:
        print(*run(cluster, options.shards, 0.001)[1], sep="\n")

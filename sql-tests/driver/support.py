"""Shared test helpers: paths, connections, SQL builders and false-positive statistics."""

import json
import math
import os
import re
import sqlite3
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
LIBRARY = BUILD / "bloom.so"
GOLDEN = ROOT / "sql-tests/golden"


def connect(path=":memory:", **options):
    db = sqlite3.connect(path, isolation_level=None, **options)
    db.enable_load_extension(True)
    db.load_extension(str(LIBRARY))
    return db


def query_scalar(db, sql, *parameters):
    return db.execute(sql, parameters).fetchone()[0]


def get_filter_info(db, blob):
    return json.loads(query_scalar(db, "SELECT bloom_info(?)", blob))


def needs_sqlite(*version):
    return pytest.mark.skipif(
        sqlite3.sqlite_version_info < version,
        reason="requires SQLite " + ".".join(map(str, version)),
    )


def compile_code_block_pattern(language):
    """Returns a pattern that matches the contents of a Markdown code block."""
    return re.compile(rf"(?ms)(?<=^```{language}\n).*?(?=^```$)")


def build_series_sql(first, count):
    """Returns a subquery with `count` rows, whose column i counts up from `first`."""
    return (
        f"(WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n LIMIT {count})"
        " SELECT i FROM n)"
    )


def build_filter(db, arguments, count, first=0):
    return query_scalar(
        db, f"SELECT bloom_build({arguments}) FROM {build_series_sql(first, count)}"
    )


def count_matches(db, blob, count, first=0, key="i"):
    return query_scalar(
        db, f"SELECT sum(bloom_contains(?, {key})) FROM {build_series_sql(first, count)}", blob
    )


def count_present_keys(db, count):
    """Returns how many keys in range(`count`) the bloom table `seen` contains."""
    return query_scalar(db, f"SELECT count(*) FROM {build_series_sql(0, count)}, seen(i)")


def compute_sampling_error(trial_count, fpr):
    """Returns the deviation of a false-positive count that has a probability of about 1e-5."""
    return 4.5 * math.sqrt(trial_count * fpr * (1 - fpr)) + 2

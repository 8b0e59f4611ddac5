"""Compares a bloom table with generations against a model: a list of key sets, newest last."""

import random
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from reader import Table, compute_key, layers_contain_key, read_old_generations, read_shadow_rows
from support import (
    GOLDEN,
    build_series_sql,
    compute_sampling_error,
    connect,
    count_matches,
    get_filter_info,
    query_scalar,
)

KEY_COUNT = 4000


def run_table_command(db, command, filter=None):
    db.execute("INSERT INTO seen(seen, filter) VALUES (?, ?)", (command, filter))


def get_present_keys(db, count=KEY_COUNT):
    return {i for i, in db.execute(f"SELECT i FROM {build_series_sql(0, count)}, seen(i)")}


def open_bloom_table(path, options):
    db = connect(path)
    db.execute("PRAGMA synchronous = OFF")
    db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS seen USING bloom({options})")
    return db


def apply_random_change(db, rng, model, generations):
    """Returns the new model."""
    first, count = rng.randrange(KEY_COUNT - 300), rng.choice([1, 59, 300])
    source, keys = build_series_sql(first, count), set(range(first, first + count))
    action = rng.choices(
        ["insert", "ignore", "rotate", "merge", "load", "clear"], [8, 4, 5, 2, 0.4, 0.2]
    )[0]
    if action == "rotate":
        run_table_command(db, action)
        return [*model, set()][-generations:]
    if action == "clear":
        run_table_command(db, action)
        return [set()]
    if action == "insert":
        db.execute(f"INSERT INTO seen SELECT i FROM {source}")
    elif action == "ignore":
        keys -= set().union(*model)
        assert db.execute(f"INSERT OR IGNORE INTO seen SELECT i FROM {source}").rowcount == len(
            keys
        )
    else:
        aggregate = rng.choice(["bloom_keys(i)", "bloom_build(i, 1e-9)"])
        run_table_command(db, action, query_scalar(db, f"SELECT {aggregate} FROM {source}"))
    return [keys] if action == "load" else [*model[:-1], model[-1] | keys]


@pytest.mark.parametrize("generations", [1, 2, 3, 7])
def test_random_transactions_match_the_model(path, generations):
    """`fpr` is too low for a false positive, and `capacity` is low enough that filters grow."""
    rng = random.Random(generations)
    connections = [
        open_bloom_table(path, f"generations={generations}, capacity=100, fpr=2e-7")
        for _ in range(2)
    ]
    model = [set()]
    for _ in range(40):
        writer, reader = rng.sample(connections, 2)
        writer.execute("BEGIN")
        committed_model = model
        for _ in range(rng.randint(1, 4)):
            writer.execute("SAVEPOINT s")
            new_model = apply_random_change(writer, rng, model, generations)
            if rng.random() < 0.2:
                writer.execute("ROLLBACK TO s")
            else:
                model = new_model
        assert get_present_keys(writer) == set().union(*model)
        if rng.random() < 0.2:
            model = committed_model
            writer.rollback()
        writer.commit()
        assert get_present_keys(rng.choice([reader, writer])) == set().union(*model)
    blob = query_scalar(reader, "SELECT filter FROM seen")
    assert count_matches(reader, blob, KEY_COUNT) == len(set().union(*model))


@pytest.mark.parametrize("generations", [7, 31])
def test_the_fpr_covers_all_generations_and_the_file_stops_growing(path, generations):
    db = open_bloom_table(path, f"generations={generations}, capacity=1000, fpr=0.02")
    sizes = []
    for day in range(3 * generations):
        previous_changes = db.total_changes
        run_table_command(db, "rotate")
        assert db.total_changes - previous_changes < 10, "'rotate' rewrote the older generations"
        db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(day * 1000, 1000)}")
        sizes.append(query_scalar(db, "PRAGMA page_count"))
    assert sizes[-1] <= 1.1 * sizes[generations + 1] + 1
    blob = query_scalar(db, "SELECT filter FROM seen")
    assert get_filter_info(db, blob)["fpr"] <= get_filter_info(db, blob)["target_fpr"] == 0.02
    assert count_matches(db, blob, generations * 1000, 2 * generations * 1000) == generations * 1000
    false_positive_count = query_scalar(
        db, f"SELECT count(*) FROM {build_series_sql(-50_000, 50_000)}, seen(i)"
    )
    assert 500 < false_positive_count < 1000 + compute_sampling_error(50_000, 0.02)
    assert abs(query_scalar(db, "SELECT count(*) FROM seen") / generations - 1000) < 50


def test_loading_a_tables_own_filter_preserves_its_fpr(db):
    db.execute("CREATE VIRTUAL TABLE seen USING bloom(generations=3, capacity=1000)")

    def rotate_and_fill(day):
        run_table_command(db, "rotate")
        db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(day * 1000, 1000)}")
        assert query_scalar(db, "SELECT bloom_fpr(filter) FROM seen") <= 0.01

    for day in range(3):
        rotate_and_fill(day)
    run_table_command(db, "load", query_scalar(db, "SELECT filter FROM seen"))
    for day in range(3, 5):
        rotate_and_fill(day)
        assert len(get_present_keys(db, 3000)) == 3000
    rotate_and_fill(5)
    assert len(get_present_keys(db, 3000)) < 60


WRITER_SCRIPT = """
import sys
from support import connect, build_series_sql, query_scalar
db = connect(sys.argv[1])
db.execute("PRAGMA synchronous = OFF")
for day in range(query_scalar(db, "SELECT day FROM clock") + 1, 10**9):
    db.executescript(
        f"BEGIN; INSERT INTO seen(seen) VALUES ('rotate'); UPDATE clock SET day = {day};"
        f"INSERT INTO seen SELECT i FROM {build_series_sql(day * 70, 70)}; COMMIT"
    )
    print(day, flush=True)
"""


def test_a_killed_writer_leaves_complete_generations(path):
    db = open_bloom_table(path, "generations=3, capacity=50, fpr=1e-8")
    db.execute("CREATE TABLE clock AS SELECT -1 AS day")
    for _ in range(3):
        arguments = [sys.executable, "-c", WRITER_SCRIPT, path]
        writer = subprocess.Popen(arguments, stdout=subprocess.PIPE, cwd=Path(__file__).parent)
        writer.stdout.readline()
        time.sleep(0.03)
        writer.kill()
        writer.communicate()
        end = 70 * (query_scalar(db, "SELECT day FROM clock") + 1)
        assert get_present_keys(db, end + 70) == set(range(max(0, end - 210), end))


def test_the_golden_table_matches_the_format_and_stays_writable(path):
    db = connect(shutil.copy(GOLDEN / "generations2.db", path))
    days = [set(range(day * 100, day * 100 + 100)) for day in range(6)]
    filters = read_old_generations(read_shadow_rows(db, "seen"))
    assert [{i for i in range(600) if i in f} for f in filters] == days[4:1:-1]
    assert get_present_keys(db) == set().union(*days[2:5])
    run_table_command(db, "rotate")
    db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(500, 100)}")
    table = Table(read_shadow_rows(db, "seen"))
    assert [
        {i for i in range(600) if layers_contain_key(generation.layers, compute_key(i))}
        for generation in table.generations[1:]
    ] == days[4:2:-1]
    assert get_present_keys(db) == {i for i in range(600) if i in table} == set().union(*days[3:])
    assert query_scalar(db, "SELECT sum(key = bloom_key(a, b)) FROM row_keys") == 4


def test_corruption_of_any_generation_is_an_error(path):
    db = open_bloom_table(path, "generations=3, capacity=1000, fpr=1e-6")
    for first in range(0, 3000, 1000):
        run_table_command(db, "rotate")
        db.execute(f"INSERT INTO seen SELECT i FROM {build_series_sql(first, 1000)}")
    row_ids = list(read_shadow_rows(db, "seen"))
    assert len({row_id >> 32 for row_id in row_ids}) == 5  # the root, a key tree and three layers
    for row_id in row_ids:
        db = connect(path)
        db.execute("BEGIN")
        db.execute("DELETE FROM seen_data WHERE id = ?", (row_id,))
        with pytest.raises(sqlite3.DatabaseError, match="corrupt shadow table"):
            get_present_keys(db)
        db.close()

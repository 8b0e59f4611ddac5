"""The Python package, its plugins, and the recipe that needs it."""

import json
import urllib.parse

import pytest
from hosts import (
    EXPECTED_RESULT,
    SMOKE_TEST_SQL,
    create_venv,
    find_package,
    read_install_example,
    run_command,
)
from support import ROOT, build_series_sql, connect, query_scalar

PROGRAM = """
import sqlite3, sys, sqlite_bloom
db = sqlite3.connect(":memory:")
sqlite_bloom.load(db)
print(db.execute(sys.argv[1]).fetchone()[0])
"""

LOAD_ERRORS_PROGRAM = """
import sqlite3, sqlite_bloom
db = sqlite3.connect(":memory:")
sqlite_bloom.load(db)
for attempt in [
    lambda: db.execute("SELECT load_extension(?)", [sqlite_bloom.loadable_path()]),
    lambda: sqlite_bloom.load(object()),  # as a connection is in a Python built without loading
]:
    try:
        attempt()
    except sqlite3.Error as error:
        print(error)
"""

CLUSTER = """
import subprocess, sys
from distributed import Client, LocalCluster
sys.path.insert(0, sys.argv[1])
import cluster
options = dict(n_workers=2, processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0")
with LocalCluster(**options) as local, Client(local) as client:
    print(cluster.run(client, sys.argv[2:], 0.001)[0].hex(), flush=True)
    subprocess.run([sys.executable, cluster.__file__, local.scheduler_address, *sys.argv[2:]])
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return create_venv(tmp_path_factory.mktemp("wheel"), find_package("*-py3-none-linux_*.whl"))


def test_the_wheel(python, tmp_path):
    assert run_command(tmp_path, python, "-c", read_install_example("python")) == "(1,)"
    assert run_command(tmp_path, python, "-c", PROGRAM, SMOKE_TEST_SQL) == EXPECTED_RESULT


def test_pip_from_git(tmp_path):
    url = f"git+{ROOT.as_uri()}#subdirectory=ext/python"
    python = create_venv(tmp_path, "--find-links=/usr/share/python-wheels", url)
    assert run_command(tmp_path, python, "-c", PROGRAM, SMOKE_TEST_SQL) == EXPECTED_RESULT


def test_load_errors(python, tmp_path):
    from_sql, from_python = run_command(tmp_path, python, "-c", LOAD_ERRORS_PROGRAM).splitlines()
    assert from_sql == "not authorized"
    assert "cannot load SQLite extensions. Use a Python that can" in from_python


def test_the_plugins(tmp_path):
    packages = ["python=3.12", "pip", "sqlite-utils>=3.34", "datasette"]
    run_command(
        tmp_path, "micromamba", "create", "-qy", "-p", "./env", "-c", "conda-forge", *packages
    )
    run_command(tmp_path, "env/bin/pip", "install", "--no-index", find_package("*.whl"))
    page = "/_memory.json?" + urllib.parse.urlencode({"sql": SMOKE_TEST_SQL, "_shape": "array"})
    for command in [
        ["env/bin/sqlite-utils", "memory", SMOKE_TEST_SQL],
        ["env/bin/datasette", "--get", page],
    ]:
        assert json.loads(run_command(tmp_path, *command)) == [{"result": EXPECTED_RESULT}]


def test_the_cluster_recipe_builds_the_filter_of_one_machine(python, db, tmp_path):
    shards = [tmp_path / f"shard #{i}.db" for i in range(5)]
    for i, shard in enumerate(shards):  # the first has no blocked urls
        connect(shard).executescript(
            f"CREATE TABLE blocked AS SELECT 'u' || i AS url FROM {build_series_sql(0, 8000)}"
            f" WHERE i % 4 + 1 = {i};"
            "CREATE TABLE visits AS SELECT 'u' || i AS url"
            f" FROM {build_series_sql(i * 20000, 20000)}"
        )
    output = run_command(tmp_path, python, "-c", CLUSTER, ROOT / "docs/recipes", *shards)
    merged, *passed = output.splitlines()
    parameters = "bloom_bits(8000, 0.001), bloom_hashes(0.001)"
    expected = query_scalar(
        db, f"SELECT bloom_build('u' || i, {parameters}) FROM {build_series_sql(0, 8000)}"
    )
    assert bytes.fromhex(merged) == expected
    assert {f"u{i}" for i in range(8000)} <= set(passed) and len(passed) < 8150

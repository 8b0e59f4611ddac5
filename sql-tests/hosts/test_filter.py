"""sqlite-bloom/filter, from the packed tarball: against SQL, in Node and in Chromium."""

import functools
import gzip
import http.server
import json
import math
import os
import random
import re
import shutil
import subprocess
import threading

import pytest
from hosts import find_package, run_command
from shell import run_shell
from support import (
    GOLDEN,
    ROOT,
    build_series_sql,
    compile_code_block_pattern,
    connect,
    query_scalar,
)
from test_format import generate_value

# For each filter: the result of contains for each key, and its bytes once they are all added.
PROGRAM = """
import { readFileSync } from "node:fs";
import { BloomFilter } from "sqlite-bloom/filter";
const read = { int: BigInt, float: Number, str: String, bytes: (hex) => Buffer.from(hex, "hex") };
const job = JSON.parse(readFileSync("job.json", "utf8"));
const keys = job.keys.map(([type, text]) => read[type](text));
console.log(JSON.stringify(job.filters.map((argument) => {
  const filter =
    typeof argument === "string"
      ? BloomFilter.from(read.bytes(argument))
      : new BloomFilter(argument);
  const probe_results = keys.map((key) => filter.contains(key));
  keys.forEach((key) => filter.add(key));
  return [probe_results, Buffer.from(filter.toBytes()).toString("hex")];
})));
"""

# Sets `output` to the JSON of the value that FUNCTION_BODY returns.
API_PROGRAM = """
import { BloomFilter, bloomKey } from "sqlite-bloom/filter";
const load = (hex) => BloomFilter.from(Uint8Array.fromHex(hex));
const output = JSON.stringify((() => { FUNCTION_BODY })());
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    run_command(directory, "npm", "init", "--yes")
    run_command(directory, "npm", "install", "--os=win32", "--cpu=arm64", find_package("*.tgz"))
    (directory / "node_modules/sqlite-bloom/bloom.so").unlink()
    return directory


def run_filters_in_node(project, filters, keys):
    def serialize_key(key):
        text = key.hex() if isinstance(key, bytes) else str(key)
        return (
            type(key).__name__,
            text.replace("inf", "Infinity") if key in (math.inf, -math.inf) else text,
        )

    filters = [argument.hex() if isinstance(argument, bytes) else argument for argument in filters]
    (project / "job.json").write_text(
        json.dumps({"filters": filters, "keys": [*map(serialize_key, keys)]})
    )
    results = json.loads(run_command(project, "node", "--input-type=module", "--eval", PROGRAM))
    return [(probe_results, bytes.fromhex(blob)) for probe_results, blob in results]


def test_javascript_unit_tests(project):
    shutil.copy(ROOT / "sql-tests/hosts/filter.mjs", project)
    command = ["node", "--expose-gc", "filter.mjs"]
    result = subprocess.run(command, cwd=project, text=True, stdout=subprocess.PIPE, check=False)
    assert result.returncode == 0 and "fail 0" in result.stdout, result.stdout


def test_every_type_of_key_is_as_in_sql(project, db):
    rng = random.Random(1)
    keys = [generate_value(rng) for _ in range(5000)]
    keys += [
        "",
        b"",
        "a\0b",
        "é" * 9,
        "😀" * 2000,
        "x" * 5000,
        bytes(5000),
        bytes(70000),
        "é" * 20000,
        math.inf,
        -0.0,
        -(2**63),
    ]
    db.execute("CREATE TABLE k(v)")
    db.executemany("INSERT INTO k VALUES (?)", zip(keys))
    calls = ["bloom_build(v, 9001, 3)", "bloom_build(v, 0.1)", "bloom_keys(v)"]
    halves = [query_scalar(db, f"SELECT {call} FROM k WHERE rowid % 2") for call in calls]
    results = run_filters_in_node(
        project, [{"bits": 99991, "hashes": 5}, {"rate": 0.02}, *halves], keys
    )
    for half, (probe_results, _) in zip(halves, results[2:]):
        assert probe_results == [
            hit for hit, in db.execute("SELECT bloom_contains(?, v) FROM k", (half,))
        ]
    fixed, scalable, extended, grown, key_list = (blob for _, blob in results)
    assert fixed == query_scalar(db, "SELECT bloom_build(v, 99991, 5) FROM k")
    assert (extended, key_list) == db.execute(f"SELECT {calls[0]}, {calls[2]} FROM k").fetchone()
    for blob, rate in (scalable, 0.02), (grown, 0.1):
        assert query_scalar(
            db, "SELECT min(bloom_contains(?1, v)) AND bloom_fpr(?1) <= ?2 FROM k", blob, rate
        )
    assert len(scalable) < 1.01 * len(query_scalar(db, "SELECT bloom_build(v, 0.02) FROM k"))


def evaluate_in_node(project, function_body):
    program = API_PROGRAM.replace("FUNCTION_BODY", function_body) + "console.log(output);"
    return json.loads(run_command(project, "node", "--input-type=module", "--eval", program))


def test_alternating_add_and_contains_on_a_key_list(project, db):
    """The key count is so large that a rebuild of the list per key would take many minutes."""
    rows = build_series_sql(0, 300_000)
    initial = query_scalar(db, f"SELECT bloom_keys(i) FROM {rows} WHERE i % 1000 = 0")
    expected = query_scalar(db, f"SELECT bloom_keys(i) FROM {rows}")
    empty = query_scalar(db, "SELECT bloom_build(1) WHERE 0")
    body = f"""
        return ["{empty.hex()}", "{initial.hex()}"].map((hex) => {{
          const filter = load(hex);
          let addedCount = 0;
          for (let i = 0; i < 300000; i++) {{
            for (const key of [i, i >> 1]) if (!filter.contains(key)) filter.add(key), addedCount++;
            if (i % 70000 === 0) filter.toBytes(), filter.add(0);
          }}
          return [addedCount, filter.count(), filter.toBytes().toHex()];
        }});"""
    assert evaluate_in_node(project, body) == [
        [added_count, 300_000, expected.hex()] for added_count in (300_000, 299_700)
    ]


def build_api_comparison(db):
    """Returns a JavaScript function body, and the result that SQL gives for the same calls."""
    calls = ["bloom_build(i, 9001, 3)", "bloom_build(i, 0.001)", "bloom_keys(i)"]
    fixed, scalable, key_list, fixed_2, scalable_2, key_list_2 = (
        query_scalar(db, f"SELECT {call} FROM {build_series_sql(*bounds)}")
        for bounds in ((0, 700), (500, 900))
        for call in calls
    )
    unions = [
        [fixed],
        [scalable],
        [key_list],
        [query_scalar(db, "SELECT bloom_build(1, 1, 1)")],
        [key_list, fixed, fixed_2],
        [key_list, key_list_2],
        [scalable, key_list_2],
        [scalable, scalable_2, query_scalar(db, "SELECT bloom_new(0.01)")],
    ]
    expected = [
        list(
            db.execute(
                "SELECT lower(hex(f)), bloom_count(f), bloom_fpr(f)"
                f" FROM (SELECT bloom_union({', '.join('?' * len(inputs))}) AS f)",
                inputs,
            ).fetchone()
        )
        for inputs in unions
    ]
    keys = ["7", "7, 'ann'", "'7', 'é', 1.5, -9223372036854775807, x'00'", "NULL, 1", "1, NULL"]
    expected += [query_scalar(db, f"SELECT CAST(bloom_key({key}) AS TEXT)") for key in keys]
    composite = query_scalar(
        db, "SELECT bloom_build(bloom_key(7, column1), 99, 3) FROM (VALUES ('a'), ('é'))"
    )
    strings = query_scalar(db, "SELECT bloom_build(column1, 99, 3) FROM (VALUES ('a'), ('é'))")
    expected += [True, False, strings.hex(), "the filter is disposed"]
    body = f"""
        const unions = {json.dumps([[blob.hex() for blob in inputs] for inputs in unions])};
        const results = unions.map((inputs) => {{
          using union = BloomFilter.union(...inputs.map(load));
          return [union.toBytes().toHex(), union.count(), union.fpr()];
        }});
        const mixedRow = ["7", "é", 1.5, -9223372036854775807n, new Uint8Array(1)];
        for (const row of [[7], [7n, "ann"], mixedRow, [null, 1], [1, NaN]])
          results.push(bloomKey(...row)?.toString() ?? null);
        for (const name of ["é", "b"])
          results.push(load("{composite.hex()}").contains(bloomKey(7, name)));
        const filter = new BloomFilter({{ bits: 99, hashes: 3 }});
        filter.addAll(["a", "é"]);
        results.push(filter.toBytes().toHex());
        filter[Symbol.dispose]();
        try {{ filter.count(); }} catch (error) {{ results.push(error.message); }}
        return results;"""
    return body, expected


def test_the_api_matches_sql_in_node(project, db):
    body, expected = build_api_comparison(db)
    assert evaluate_in_node(project, body) == expected


def test_the_api_matches_sql_in_a_browser(project, db, tmp_path):
    body, expected = build_api_comparison(db)
    program = API_PROGRAM.replace("FUNCTION_BODY", body).replace(
        "sqlite-bloom/filter", "./node_modules/sqlite-bloom/filter/index.js"
    )
    (project / "api.html").write_text(
        '<!doctype html><meta charset="utf-8"><output></output><script type="module">'
        f'{program}document.querySelector("output").textContent = output;</script>'
    )
    page = render_in_chromium(project, "api.html", tmp_path)
    assert json.loads(re.search("<output>(.*)</output>", page)[1]) == expected


def test_it_reads_every_golden_filter(project):
    db = connect(f"file:{GOLDEN / 'format1.db'}?mode=ro", uri=True)
    keys = [key for key, in db.execute("SELECT v FROM keys")]
    filters = [file.read_bytes() for file in sorted(GOLDEN.glob("*.bloom"))]
    results = run_filters_in_node(project, filters, keys)
    assert len(results) == 4 and all(
        probe_results == [True] * len(keys) for probe_results, _ in results
    )
    assert [blob for _, blob in results] == filters


def test_the_manuals_example_and_the_size(project):
    [example] = compile_code_block_pattern("js").findall((ROOT / "docs/javascript.md").read_text())
    assert run_command(project, "node", "--input-type=module", "--eval", example) == "true false"
    scripts = sorted(project.glob("node_modules/sqlite-bloom/filter/*.js"))
    assert sum(len(gzip.compress(script.read_bytes())) for script in scripts) < 45 * 1024


def render_in_chromium(directory, page, profile):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        )
        flags += " --disable-component-update --disable-sync --virtual-time-budget=10000 --dump-dom"
        flags += " --no-sandbox" * (os.geteuid() == 0)
        try:
            return run_command(
                directory,
                "chromium",
                *flags.split(),
                f"--user-data-dir={profile}",
                f"http://127.0.0.1:{server.server_port}/{page}",
            )
        finally:
            server.shutdown()


@pytest.mark.parametrize("bundled", [False, True], ids=["static", "vite"])
@pytest.mark.parametrize("name, expected", [("Mallory", "probably taken"), ("alice", "free")])
def test_the_recipes_page_in_a_browser(project, tmp_path, bundled, name, expected):
    page = (ROOT / "docs/recipes/names.html").read_text().replace("Mallory", name)
    if bundled:
        page = page.replace("./node_modules/sqlite-bloom/filter/index.js", "sqlite-bloom/filter")
    (project / "index.html").write_text(page)
    if bundled:
        run_command(project, "npm", "install", "vite")
        run_command(project, "npx", "vite", "build")
    site = project / "dist" if bundled else project
    script = compile_code_block_pattern("sql").search((ROOT / "docs/recipes/names.md").read_text())
    assert run_shell(script[0], site) == "1\n"
    assert f'<output id="answer">{expected}</output>' in render_in_chromium(
        site, "index.html", tmp_path
    )

"""The npm package, under better-sqlite3."""

import shutil
from pathlib import Path

from hosts import EXPECTED_RESULT, SMOKE_TEST_SQL, find_package, read_install_example, run_command

PROGRAM = """
import Database from "better-sqlite3";
import { load, getLoadablePath } from "sqlite-bloom";
const [a, b] = [new Database(), new Database()];
load(a);
b.loadExtension(getLoadablePath());
for (const db of [a, b]) console.log(db.prepare(process.argv[1]).get().result);
"""


def test_better_sqlite3(tmp_path):
    # It is compiled against the headers beside Node, so that nothing but the registry is needed.
    node = Path(shutil.which("node")).resolve().parents[1]
    settings = ["npm_config_build_from_source=true", f"npm_config_nodedir={node}"]
    run_command(tmp_path, "npm", "init", "--yes")
    run_command(
        tmp_path, "env", *settings, "npm", "install", "better-sqlite3@13", find_package("*.tgz")
    )
    output = run_command(tmp_path, "node", "--input-type=module", "--eval", PROGRAM, SMOKE_TEST_SQL)
    assert output.splitlines() == [EXPECTED_RESULT] * 2
    assert run_command(tmp_path, "node", "--eval", read_install_example("js")).endswith(": 1 }")

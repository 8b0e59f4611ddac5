"""Runs each script in sql/, and compares its transcript with the one in expected/."""

import shutil

import pytest
from shell import run_steps, split_script
from support import GOLDEN, ROOT

SCRIPTS = sorted((ROOT / "sql-tests/sql").glob("*.sql"))

# Every script can use the table numbers(i), which holds 1 to 100,000.
PRELUDE = """\
.load bloom
.nullvalue NULL
CREATE TEMP TABLE numbers(i INTEGER PRIMARY KEY);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000)
INSERT INTO numbers SELECT i FROM n;
"""


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_transcript(script, tmp_path, pytestconfig):
    shutil.copytree(GOLDEN, tmp_path / "golden")
    prelude, steps = split_script(PRELUDE), split_script(script.read_text())
    outputs = run_steps(prelude + steps, tmp_path)
    assert not any(outputs[: len(prelude)])
    transcript = "".join(text + out for (text, _), out in zip(steps, outputs[len(prelude) :]))
    expected = ROOT / f"sql-tests/expected/{script.stem}.out"
    if pytestconfig.getoption("rewrite"):
        expected.write_text(transcript)
    assert transcript == expected.read_text()

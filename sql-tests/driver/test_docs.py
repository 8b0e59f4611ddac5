"""Runs the examples in the manual.

The sql blocks of a page form one CLI script, with its output on the `--> ` lines.
"""

import re
import shutil

import pytest
from shell import run_shell, run_steps, split_script
from support import ROOT, compile_code_block_pattern, query_scalar

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
SQL_BLOCK = compile_code_block_pattern("sql")
OUTPUT_LINE = re.compile(r"(?m)^--> .*\n")


def get_relative_path(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if SQL_BLOCK.search(p.read_text())], ids=get_relative_path
)
def test_examples_produce_the_documented_output(page, tmp_path, pytestconfig):
    if "AS MATERIALIZED" in page.read_text():
        if "Error" in run_shell("WITH t AS MATERIALIZED (SELECT 1) SELECT 1;", tmp_path):
            pytest.skip("requires SQLite 3.35")
    for sample in "blocklist.csv", "app.log":
        shutil.copy(ROOT / "docs/recipes" / sample, tmp_path)
    blocks = [
        split_script(OUTPUT_LINE.sub("", block)) for block in SQL_BLOCK.findall(page.read_text())
    ]
    outputs = iter(run_steps(sum(blocks, []), tmp_path))
    transcripts = (
        "".join(text + re.sub(r"(?m)^(?=.)", "--> ", next(outputs)) for text, _ in steps)
        for steps in blocks
    )
    actual = SQL_BLOCK.sub(lambda _: next(transcripts), page.read_text())
    if pytestconfig.getoption("rewrite"):
        page.write_text(actual)
    assert actual == page.read_text()


def test_the_demo_produces_the_output_in_the_readme(tmp_path):
    output = run_shell((ROOT / "docs/demo.sql").read_text(), tmp_path)
    [expected] = compile_code_block_pattern("text").findall((ROOT / "README.md").read_text())
    timing_pattern = re.compile(r" *[\d.]+ ms")
    assert timing_pattern.sub("", output) == timing_pattern.sub("", expected)


def test_link_targets_exist():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{get_relative_path(page)}: {file}"
            if anchor:
                assert re.search(f"(?mi)^#+ {anchor.replace('-', ' ')}$", target.read_text())


def test_every_function_has_a_transcript_and_a_reference(db):
    sql = "SELECT group_concat(DISTINCT name) FROM pragma_function_list WHERE name GLOB 'bloom_*'"
    scripts = "".join(script.read_text() for script in ROOT.glob("sql-tests/sql/*.sql"))
    for function in query_scalar(db, sql).split(","):
        assert f"{function}(" in scripts
        assert f"`{function}(" in (ROOT / "docs/functions.md").read_text()

"""Runs the recipes that import a file on common variations of the file's format."""

import pytest
from shell import run_shell
from support import ROOT, compile_code_block_pattern

BLOCKLIST_CSV = (ROOT / "docs/recipes/blocklist.csv").read_text()
APP_LOG = (ROOT / "docs/recipes/app.log").read_text()


def run_blocklist_recipe(text, directory):
    (directory / "blocklist.csv").write_bytes(text.encode())
    page = (ROOT / "docs/recipes/blocklist.md").read_text()
    return run_shell("".join(compile_code_block_pattern("sql").findall(page)), directory)


@pytest.mark.parametrize(
    "old, new",
    [("\n", "\r\n"), ("007", " 7.0 "), ("007", '"7e0"'), ("SPAM", "\xa0sPaM"), ("acc", "ACC")],
)
def test_a_block_list_matches_equivalent_values(old, new, tmp_path):
    assert (
        run_blocklist_recipe(BLOCKLIST_CSV.replace(old, new), tmp_path) == "1\n3\n4\n5\n1,3,4,5\n"
    )


@pytest.mark.parametrize("old, new", [("\n", "\r"), (",", ";"), ("account", "Title\naccount")])
def test_a_malformed_block_list_is_rejected(old, new, tmp_path):
    output = run_blocklist_recipe(BLOCKLIST_CSV.replace(old, new), tmp_path)
    assert output.endswith("needs the header account,address and rows\n")


def run_log_recipe(text, directory):
    (directory / "app.log").write_bytes(text.encode())
    page = (ROOT / "docs/recipes/logs.md").read_text()
    return run_shell("".join(compile_code_block_pattern("sql").findall(page)), directory)


@pytest.mark.parametrize(
    "old, new", [("\n", "\r\n"), ("b04e11d8", "B04E11D8"), ("req=b04", "要求=\x1b[1mb04")]
)
def test_log_searches_find_the_same_lines(old, new, tmp_path):
    expected = run_log_recipe(APP_LOG, tmp_path)
    assert expected.endswith("\n1\n2\n3\n")
    assert run_log_recipe(APP_LOG.replace(old, new), tmp_path) == expected


def test_a_log_with_cr_line_endings_is_rejected(tmp_path):
    assert "lines that end in LF or CRLF" in run_log_recipe(APP_LOG.replace("\n", "\r"), tmp_path)

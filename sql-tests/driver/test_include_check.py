"""sql-tests/check_includes.py, on small source trees."""

import subprocess
import sys

import pytest
from support import ROOT


def run_check(directory, includes_by_path):
    """Writes the files into `directory`, checks them, and returns the lines of the errors."""
    for path, includes in includes_by_path.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text("".join(f'#include "{name}"\n' for name in includes))
    command = [sys.executable, ROOT / "sql-tests/check_includes.py", *includes_by_path]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr.splitlines()


def test_includes_of_the_same_and_lower_layers_pass(tmp_path):
    includes_by_path = {
        "core/a.c": ["a.h", "b.h"],
        "ext/index/query/plan.c": ["plan.h", "../kinds/kind.h", "../../../core/a.h"],
        "ext/index/module.c": ["module.h", "query/plan.h"],
        "ext/init.c": ["bloom.h", "index/module.h"],
    }
    assert run_check(tmp_path, includes_by_path) == []


@pytest.mark.parametrize(
    "path, include, layer, included_path",
    [
        ("core/a.c", "../ext/common/b.h", "core", "ext/common/b.h"),
        ("ext/storage/a.h", "../vtab/b.h", "ext/storage", "ext/vtab/b.h"),
        ("ext/index/source/a.c", "../kinds/b.h", "ext/index/source", "ext/index/kinds/b.h"),
        ("ext/index/query/a.c", "../module.h", "ext/index/query", "ext/index/module.h"),
        ("ext/table/a.c", "../unlisted/b.h", "ext/table", "ext/unlisted/b.h"),
    ],
)
def test_an_include_of_a_higher_layer_fails(tmp_path, path, include, layer, included_path):
    expected = f"{path}:1: layer {layer} must not include {included_path}"
    assert run_check(tmp_path, {path: [include]}) == [expected]


@pytest.mark.parametrize("path", ["ext/a.c", "ext/index/unlisted/a.c"])
def test_a_file_outside_the_layers_fails(tmp_path, path):
    [error] = run_check(tmp_path, {path: []})
    assert error.startswith(path) and "is not in LAYERS" in error


def test_direct_and_transitive_cycles_fail(tmp_path):
    cycle_edges = {"a.c": "b.h", "b.c": "a.h", "x.c": "y.h", "y.h": "z.h", "z.c": "x.h"}
    includes_by_path = {f"core/{name}": [include] for name, include in cycle_edges.items()}
    errors = run_check(tmp_path, {**includes_by_path, "core/acyclic.c": ["a.h", "x.h"]})
    expected = [f"  core/{name}:1: includes core/{other}" for name, other in cycle_edges.items()]
    assert sorted(errors) == expected + ["include cycle:"] * 2

"""Checks the quoted #include directives of C files. `make lint` runs it from the project's root.

Usage: check_includes.py FILE...

Prints each include of a higher layer and each cycle of modules, and exits with 1 if there are any.
A module is a .c file together with the .h file of the same name.
"""

import graphlib
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Lowest first. A file may include its own layer and lower ones. An entry is one file, or the files
# directly in one directory.
LAYERS = [
    "core",
    "ext/bloom.h",
    "ext/common",
    "ext/storage",
    "ext/vtab",
    "ext/functions",
    "ext/table",
    "ext/index/segment",
    "ext/index/source",
    "ext/index/kinds",
    "ext/index/maintenance",
    "ext/index/query",
    "ext/index",
    "ext/init.c",
]


class Include(NamedTuple):
    path: str
    line_number: int
    included_path: str


def get_layer(path: str) -> str:
    return path if path in LAYERS else posixpath.dirname(path)


def get_module(path: str) -> str:
    return posixpath.splitext(path)[0]


def read_includes(path: str) -> Iterator[Include]:
    for line_number, line in enumerate(Path(path).read_text("utf-8").splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*"([^"]+)"', line):
            included_path = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[1]))
            yield Include(path, line_number, included_path)


def find_layer_errors(paths: list[str], includes: list[Include]) -> Iterator[str]:
    for path in paths:
        if get_layer(path) not in LAYERS:
            yield f"{path}: directory {get_layer(path)} is not in LAYERS of check_includes.py"
    for path, line_number, included_path in includes:
        layer, included_layer = get_layer(path), get_layer(included_path)
        if layer in LAYERS and included_layer not in LAYERS[: LAYERS.index(layer) + 1]:
            yield f"{path}:{line_number}: layer {layer} must not include {included_path}"


def find_cycle_errors(includes: list[Include]) -> Iterator[str]:
    dependencies: dict[str, dict[str, Include]] = {}
    for include in includes:
        module, included_module = get_module(include.path), get_module(include.included_path)
        if module != included_module:
            dependencies.setdefault(module, {})[included_module] = include
    while True:
        try:
            graphlib.TopologicalSorter(dependencies).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]  # each module includes the next; the last is the first
        edges = [dependencies[module][included] for module, included in zip(cycle, cycle[1:])]
        yield "include cycle:" + "".join(
            f"\n  {edge.path}:{edge.line_number}: includes {edge.included_path}" for edge in edges
        )
        del dependencies[cycle[0]][cycle[1]]  # so that the next iteration finds another cycle


def check_files(paths: list[str]) -> int:
    includes = [include for path in paths for include in read_includes(path)]
    errors = [*find_layer_errors(paths, includes), *find_cycle_errors(includes)]
    for error in errors:
        print(error, file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(check_files(sys.argv[1:]) if sys.argv[1:] else __doc__)

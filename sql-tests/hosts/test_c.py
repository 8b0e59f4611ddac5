"""The source tarball and the single file."""

import shutil
import subprocess

import pytest
from hosts import DIST, EXPECTED_RESULT, SMOKE_TEST_SQL, VERSION, run_command
from support import ROOT


def assert_library_loads(library):
    directory = library.parent
    assert (
        run_command(directory, "sqlite3", "-cmd", ".load ./bloom", ":memory:", SMOKE_TEST_SQL)
        == EXPECTED_RESULT
    )
    assert (
        run_command(directory, "nm", "-D", "--defined-only", "-j", library) == "sqlite3_bloom_init"
    )
    assert b"Yann Collet" in library.read_bytes(), "xxHash's notice is missing"


def test_the_tarball_builds_and_installs(tmp_path):
    run_command(
        tmp_path, "tar", "xf", DIST / f"sqlite-bloom-{VERSION}.tar.gz", "--strip-components=1"
    )
    staged = tmp_path / "staged root"
    run_command(tmp_path, "make", "install", f"DESTDIR={staged}")
    assert_library_loads(staged / "usr/lib/bloom.so")
    run_command(tmp_path, "make", "uninstall", f"DESTDIR={staged}")
    assert not list(staged.glob("usr/lib/*"))


def test_the_single_file_is_a_loadable_extension(tmp_path):
    shutil.copy(DIST / "bloom.c", tmp_path)
    run_command(tmp_path, *"cc -std=c23 -O3 -shared -fPIC bloom.c -o bloom.so -lm".split())
    assert_library_loads(tmp_path / "bloom.so")


def test_the_single_file_links_statically(tmp_path):
    for source in [DIST / "bloom.c", DIST / "bloom.h", ROOT / "sql-tests/hosts/main.c"]:
        shutil.copy(source, tmp_path)
    run_command(tmp_path, *"cc -std=c23 -O3 -DSQLITE_CORE main.c bloom.c -lsqlite3 -lm".split())
    assert run_command(tmp_path, "./a.out", SMOKE_TEST_SQL) == EXPECTED_RESULT


def test_the_single_file_rejects_an_older_standard():
    command = ["cc", "-std=c17", "-E", DIST / "bloom.c"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0 and "compile it with -std=c23" in result.stderr


@pytest.mark.parametrize("macros", ["-D__GNUC__=15", "-D__GNUC__=4 -D__clang_major__=21"])
def test_make_stops_with_one_line_for_an_older_compiler(tmp_path, macros):
    compiler = f"cc -undef {macros}"
    command = ["make", "-s", "library", f"CC={compiler}", f"BUILD={tmp_path}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    [error] = result.stderr.splitlines()
    assert result.returncode != 0 and f"CC={compiler} is not GCC 16, clang 22 or later" in error

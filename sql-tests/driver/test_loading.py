"""Loading the library: twice, with a conflicting extension, and on an incompatible host."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys

import pytest
from support import LIBRARY, ROOT, connect, query_scalar

LIST_FUNCTIONS_SQL = (
    "SELECT name, narg FROM pragma_function_list WHERE name GLOB 'bloom_*' ORDER BY 1, 2"
)


@pytest.fixture
def plain_connection():
    """A connection without the extension."""
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.enable_load_extension(True)
    yield db
    db.close()


def load_from_sql(db):
    query_scalar(db, "SELECT load_extension(?)", str(LIBRARY))


def assert_fully_loaded(db):
    assert (
        db.execute(LIST_FUNCTIONS_SQL).fetchall()
        == connect().execute(LIST_FUNCTIONS_SQL).fetchall()
    )
    assert query_scalar(db, "SELECT bloom_contains(bloom_build(1), 1)") == 1
    db.execute("CREATE VIRTUAL TABLE seen USING bloom")


def assert_sql_load_fails_until_api_load(db):
    for _ in range(3):
        with pytest.raises(sqlite3.OperationalError, match="taken a function's name.*Load with"):
            load_from_sql(db)
    db.load_extension(str(LIBRARY))
    load_from_sql(db)
    assert_fully_loaded(db)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_a_second_load_succeeds(plain_connection, encoding):
    plain_connection.execute(f"PRAGMA encoding = '{encoding}'")
    load_from_sql(plain_connection)
    load_from_sql(plain_connection)
    assert_fully_loaded(plain_connection)


@pytest.mark.parametrize("name, arguments", connect().execute(LIST_FUNCTIONS_SQL).fetchall())
def test_a_function_name_conflict_fails_every_load(plain_connection, name, arguments):
    plain_connection.create_function(name, arguments, lambda *_: "another's")
    assert_sql_load_fails_until_api_load(plain_connection)


def test_another_extension_with_the_same_version_is_not_mistaken_for_this(plain_connection, db):
    version = query_scalar(db, "SELECT bloom_version()")
    plain_connection.create_function("bloom_version", 0, lambda: version)
    plain_connection.create_function("bloom_contains", 2, lambda *_: 0)
    assert_sql_load_fails_until_api_load(plain_connection)


def test_another_release_is_not_mistaken_for_this(db):
    db.create_function("bloom_version", 0, lambda: "0.0.1")
    assert_sql_load_fails_until_api_load(db)


def test_a_second_copy_of_sqlite_needs_its_own_copy_of_the_library(tmp_path):
    system_library = subprocess.check_output(
        ["cc", "-print-file-name=libsqlite3.so.0"], text=True
    ).strip()
    hosts = [shutil.copy(system_library, tmp_path / name) for name in ["first.so", "second.so"]]
    # A preloaded SQLite would intercept the calls that each copy makes to itself.
    preload = re.sub(r"[^: ]*libsqlite3[^: ]*", "", os.environ.get("LD_PRELOAD", ""))
    program = [sys.executable, ROOT / "sql-tests/driver/two_hosts.py"]
    error_message, *results = subprocess.check_output(
        [*program, *hosts, LIBRARY, shutil.copy(LIBRARY, tmp_path)],
        env={**os.environ, "LD_PRELOAD": preload},
        text=True,
    ).splitlines()
    assert re.search("already serves another copy of SQLite.*Copy the file", error_message)
    assert results == ["1", "no such module: bloom", "1", "1"]


def test_the_entry_point_is_the_only_exported_symbol():
    """SQLite loads with RTLD_GLOBAL, so any other symbol could conflict with the host's."""
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", LIBRARY], text=True)
    profiler = re.compile("__llvm_|^lprof")  # what `make coverage` adds
    assert [name for name in symbols.split() if not profiler.search(name)] == ["sqlite3_bloom_init"]


@pytest.mark.parametrize(
    "offset, message",
    [(18, "cannot open shared object file"), (4, "wrong ELF class"), (5, "ELF file data encoding")],
    ids=["processor", "word size", "byte order"],
)
def test_the_docs_list_the_error_for_an_incompatible_library(
    plain_connection, tmp_path, offset, message
):
    incompatible_library = bytearray(LIBRARY.read_bytes())
    incompatible_library[offset] ^= 3
    (tmp_path / "bloom.so").write_bytes(incompatible_library)
    with pytest.raises(sqlite3.OperationalError, match=message):
        plain_connection.load_extension(str(tmp_path / "bloom"))
    assert f"`{message}`" in (ROOT / "docs/install.md").read_text()

"""What the tests of the packages share. Each runs SMOKE_TEST_SQL, outside the checkout."""

import subprocess
import sys

from support import BUILD, ROOT, build_series_sql, compile_code_block_pattern

DIST = BUILD / "dist"
VERSION = subprocess.check_output(
    ["make", "-s", "--no-print-directory", "version"], cwd=ROOT, text=True
).strip()

# Returns the version, how many of 1,000 members are found, and whether the rate is within bounds.
SMOKE_TEST_SQL = (
    "SELECT bloom_version() || ' ' || sum(hit AND i < 1000) || ' ' || (sum(hit) < 2100) AS result"
    " FROM (SELECT i, bloom_contains((SELECT bloom_load(bloom_build(i))"
    f" FROM {build_series_sql(0, 1000)}), i) AS hit FROM {build_series_sql(0, 101000)})"
)
EXPECTED_RESULT = f"{VERSION} 1000 1"


def run_command(directory, *command):
    return subprocess.check_output(command, cwd=directory, text=True).strip()


def read_install_example(language):
    """Returns the only code block in `language` in docs/install.md."""
    [code] = compile_code_block_pattern(language).findall((ROOT / "docs/install.md").read_text())
    return code


def find_package(pattern):
    [path] = DIST.glob(pattern)
    return path


def create_venv(directory, *pip_arguments):
    """Creates a venv with the system's packages, runs pip install, and returns its Python."""
    run_command(directory, sys.executable, "-m", "venv", "--system-site-packages", "env")
    run_command(directory, "env/bin/pip", "install", "--no-index", *pip_arguments)
    return directory / "env/bin/python"

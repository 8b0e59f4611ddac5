"""The source packages hold all that a build needs."""

import sys

from hosts import EXPECTED_RESULT, SMOKE_TEST_SQL, VERSION, create_venv, run_command
from support import ROOT
from test_python import PROGRAM


def test_the_tarball_and_the_single_file_agree_on_uncommitted_changes(tmp_path):
    checkout = tmp_path / "checkout"
    run_command(tmp_path, "git", "clone", "-q", ROOT, checkout)
    with open(checkout / "ext/init.c", "a") as source:
        source.write("/* an edit */\n")
    (checkout / "core/added.c").write_text("/* a new source */\n")
    (checkout / "docs/demo.sql").unlink()
    (checkout / "private.txt").touch()
    status = run_command(checkout, "git", "status", "--short")
    run_command(checkout, "make", "dist", "BUILD=build")
    assert run_command(checkout, "git", "status", "--short") == status

    dist = checkout / "build/dist"
    single = (dist / "bloom.c").read_text()
    assert "/* an edit */" in single and "/* a new source */" in single
    run_command(
        tmp_path, "tar", "xf", dist / f"sqlite-bloom-{VERSION}.tar.gz", "--strip-components=1"
    )
    run_command(tmp_path, "make", "build/bloom.c", "BUILD=build")
    assert run_command(tmp_path, "grep", "-v", "^#line ", "build/bloom.c") == single.strip()
    assert not (tmp_path / "private.txt").exists() and not (tmp_path / "docs/demo.sql").exists()


def test_the_sdist_builds_a_wheel(tmp_path):
    run_command(
        ROOT, sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, "ext/python"
    )
    assert list(tmp_path.glob("*.tar.gz"))
    [wheel] = tmp_path.glob("*.whl")
    assert (
        run_command(tmp_path, create_venv(tmp_path, wheel), "-c", PROGRAM, SMOKE_TEST_SQL)
        == EXPECTED_RESULT
    )

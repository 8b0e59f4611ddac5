import pytest
from support import connect


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite", action="store_true", help="rewrite expected/*.out, to be reviewed"
    )


@pytest.fixture
def db():
    connection = connect()
    yield connection
    connection.close()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.db"


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = len(stats.get("failed", []) + stats.get("error", []))
    counts = {name: len(stats.get(name, [])) for name in ("passed", "skipped", "xfailed")}
    # An expected failure counts as skipped, since it verifies nothing.
    skipped = counts["skipped"] + counts["xfailed"]
    print(f"{counts['passed']} passed, {failed} failed, {skipped} skipped")

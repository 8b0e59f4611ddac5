"""A run that sets SQLITE_RELEASE uses that release, and not the system's SQLite."""

import os
import sqlite3

import pytest


@pytest.mark.skipif("SQLITE_RELEASE" not in os.environ, reason="SQLITE_RELEASE is not set")
def test_the_sqlite_version_matches_the_requested_release():
    assert sqlite3.sqlite_version == os.environ["SQLITE_RELEASE"]

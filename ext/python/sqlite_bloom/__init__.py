"""Bloom filters for SQLite."""

import sqlite3
import sys
from pathlib import Path

__all__ = ["load", "loadable_path"]


def loadable_path() -> str:
    """The path of the extension's library, for any host that can load one."""
    suffix = {"darwin": "dylib", "win32": "dll"}.get(sys.platform, "so")
    return str(Path(__file__).with_name(f"bloom.{suffix}"))


def load(connection: sqlite3.Connection) -> None:
    """Loads the extension. Loading is switched off afterwards, so that SQL cannot load others."""
    if not hasattr(connection, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            f"{sys.executable} cannot load SQLite extensions. Use a Python that can, such as "
            "Debian's, Homebrew's or conda-forge's, or build one with "
            "--enable-loadable-sqlite-extensions (for pyenv, put that in PYTHON_CONFIGURE_OPTS)."
        )
    connection.enable_load_extension(True)
    try:
        connection.load_extension(loadable_path())
    finally:
        connection.enable_load_extension(False)

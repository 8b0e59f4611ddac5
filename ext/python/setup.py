"""Has the project's Makefile build the library, and puts it in a wheel for this platform."""

import subprocess
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

SETUP_DIRECTORY = Path(__file__).resolve().parent
# An sdist has the Makefile and the C sources in this subdirectory; a checkout, two levels up.
SDIST_SOURCES = "library"
IS_SDIST = (SETUP_DIRECTORY / SDIST_SOURCES).is_dir()
PROJECT = SETUP_DIRECTORY / SDIST_SOURCES if IS_SDIST else SETUP_DIRECTORY.parents[1]
MAKE = ["make", "-s", "--no-print-directory", "-C", str(PROJECT)]


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        package = Path(self.build_lib, "sqlite_bloom").resolve()
        subprocess.run([*MAKE, "bundle", f"OUTPUT_DIRECTORY={package}"], check=True)


class SdistWithSources(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        sources = Path(base_dir, SDIST_SOURCES).resolve()
        subprocess.run([*MAKE, "sources", f"OUTPUT_DIRECTORY={sources}"], check=True)


setup(
    version=subprocess.check_output([*MAKE, "version"], text=True).strip(),
    cmdclass={"build_py": BuildWithLibrary, "sdist": SdistWithSources},
    options={"bdist_wheel": {"plat_name": sysconfig.get_platform()}},
)

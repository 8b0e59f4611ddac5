"""Runs the tests that are written in C."""

import hashlib
import os
import subprocess

import pytest
from support import BUILD, GOLDEN, LIBRARY

PROGRAMS = {
    "core": ["test_core"],
    "slices": ["test_slices"],
    "frozen": ["test_frozen", GOLDEN],
    "threads": ["threads", LIBRARY],
    **{f"faults {part}": ["faults", LIBRARY, str(part), "6"] for part in range(6)},
    **{
        f"compaction faults {part}": ["compaction_faults", LIBRARY, str(part), "2", GOLDEN]
        for part in range(2)
    },
    **{f"index faults {n}": ["index_faults", LIBRARY, str(n), "4", "60"] for n in range(4)},
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    program, *arguments = PROGRAMS[name]
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=1"}
    assert subprocess.call([BUILD / program, *arguments], cwd=tmp_path, env=environment) == 0


GOLDEN_DIGESTS = {
    "automatic.bloom fixed.bloom format1.db grown.bloom list.bloom": (
        "cefd37f02e151570cd0400d35bfb9426bf849e33535e5cc20ce2d4643d148547"
    ),
    "index1.db": "ffbe4bb8bc9bfc6506898bc63d12317f54209f5d43299be3ff4b5f2221055740",
    "index2.db": "51e2497caa05f00c8e834699ecc20728225e6f74958933bdc3eaaaedb08474a1",
    "generations2.db": "d76aeffbf842d16d8c27420e4ab01b49c1937d3f9fcb3440333b709975184823",
    "table3.db": "0e3b20c60f652576e347b139f97f8537ac6f61530f0c2d830425c036dcbbdac4",
    "substrings2.db": "a208aaaddb0a471057cd86b16f15f3787a6baba039e57a9f24f3d64498566b7e",
}


@pytest.mark.parametrize("names", GOLDEN_DIGESTS)
def test_the_golden_files_have_not_been_regenerated(names):
    contents = b"".join((GOLDEN / name).read_bytes() for name in names.split())
    assert hashlib.sha256(contents).hexdigest() == GOLDEN_DIGESTS[names]

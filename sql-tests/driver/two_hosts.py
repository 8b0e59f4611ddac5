"""Loads the extension into two copies of SQLite in one process, and prints each step's result.

two_hosts.py SQLITE OTHER_SQLITE LIBRARY OTHER_LIBRARY
"""

import ctypes
import sys

WORKLOAD_SQL = """
CREATE VIRTUAL TABLE seen USING bloom;
INSERT INTO seen VALUES (1);
SELECT bloom_contains(filter, 1) FROM seen;
DROP TABLE seen
"""


@ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_int, *[ctypes.POINTER(ctypes.c_char_p)] * 2
)
def print_row(_state, _count, values, _names):
    print(values[0].decode())
    return 0


class Host:
    def __init__(self, path):
        self.sqlite, self.db = ctypes.CDLL(path), ctypes.c_void_p()
        self.sqlite.sqlite3_open(b":memory:", ctypes.byref(self.db))
        self.sqlite.sqlite3_enable_load_extension(self.db, 1)

    def call_api(self, function, text, *arguments):
        message = ctypes.c_char_p()
        if function(self.db, text.encode(), *arguments, ctypes.byref(message)):
            print(message.value.decode())
            self.sqlite.sqlite3_free(message)

    def load_extension(self, library):
        self.call_api(self.sqlite.sqlite3_load_extension, library, None)

    def run_workload(self):
        self.call_api(self.sqlite.sqlite3_exec, WORKLOAD_SQL, print_row, None)


first, second = map(Host, sys.argv[1:3])
library, other_library = sys.argv[3:]
first.load_extension(library)
second.load_extension(library)
first.run_workload()
second.run_workload()
second.load_extension(other_library)
first.run_workload()
second.run_workload()

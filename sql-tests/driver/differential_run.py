"""A seeded database for the differential tests, and random changes to its table.

The seeds are fixed. For a longer search, set INDEX_SEEDS to a range, such as 100-200.
"""

import os
import random
import sqlite3

from index_harness import register_undashed_collation, run_command
from query_generator import QueryGenerator
from support import connect, query_scalar
from table_layouts import FREQUENT_CLASS_WEIGHTS, JOINED_COLUMNS
from value_classes import INT64_MAX, INT64_MIN, RARE_CLASS_COUNT, get_class_values

FIRST_SEED, _, LAST_SEED = os.environ.get("INDEX_SEEDS", "0").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)


class DifferentialRun:
    """Applies seeded changes to `t`, through `db` or `plain_connection`, which has no extension."""

    def __init__(self, layout, seed, db, plain_connection=None):
        self.layout, self.db, self.plain_connection = layout, db, plain_connection
        self.random = random.Random(seed)
        self.last_tag = 0
        self.recent_class_ids = [0]  # the classes that changes have written or deleted

    def create_database(self):
        layout = self.layout
        self.db.execute(f"PRAGMA encoding = '{layout.encoding}'")
        self.db.execute(layout.build_table_sql())
        self.db.execute(
            f"CREATE TABLE o({', '.join(f'{n} {k}' for n, k in JOINED_COLUMNS.items())})"
        )
        rowids = [layout.first_rowid + i * layout.stride for i in range(layout.row_count)]
        initial_row_count = layout.row_count * 85 // 100  # the rest form a second segment
        self.insert_rows(self.db, rowids[:initial_row_count])
        self.db.execute(layout.build_index_sql())
        self.insert_rows(self.db, rowids[initial_row_count:])
        run_command(self.db, "refresh")
        for statement in layout.build_btree_statements():
            self.db.execute(statement)
        for pragma in layout.pragmas:
            self.db.execute(f"PRAGMA {pragma}")

    # Choices

    def generate_class_id(self, rare_probability=0.3):
        if self.random.random() < rare_probability:
            return -self.random.randint(1, RARE_CLASS_COUNT)
        return self.random.randrange(30_000)

    def generate_frequent_class_id(self):
        return self.random.choices(list(FREQUENT_CLASS_WEIGHTS), FREQUENT_CLASS_WEIGHTS.values())[0]

    def generate_row_values(self, class_id, count):
        """With frequent classes, some values are from another class than the row's, so that
        the order of one column does not follow from a term on another."""
        values = self.choose_values(class_id, count)
        if self.layout.frequent_class_share and self.random.random() < 0.5:
            other_class_id = self.generate_frequent_class_id()
            values[self.random.randrange(count)] = self.choose_values(other_class_id, 1)[0]
        return values

    def choose_class_id(self):
        """Usually returns a class that is in `t`, or was recently deleted from it."""
        if self.random.random() < 0.5:
            return self.random.choice(self.recent_class_ids[-60:])
        row = self.db.execute(
            "SELECT class_id FROM t WHERE rowid = ?", (self.choose_rowid(),)
        ).fetchone()
        return row[0] if row else self.generate_class_id()

    def choose_values(self, class_id, count):
        return self.random.choices(get_class_values(class_id), k=count)

    def choose_rowid(self):
        """Returns a rowid that is in use, unless `t` is empty."""
        count = query_scalar(self.db, "SELECT count(*) FROM t")
        offset = self.random.choice([0, count - 1] + [self.random.randint(0, count)] * 8)
        sql = "SELECT coalesce((SELECT rowid FROM t ORDER BY 1 LIMIT 1 OFFSET ?), 1)"
        return query_scalar(self.db, sql, offset)

    def choose_unused_rowid(self):
        """Returns a rowid that is probably unused, if `t` has gaps. A multiple of 1021 triggers an
        incremental refresh under refresh=auto."""
        used_rowid = self.choose_rowid()
        choices = [
            used_rowid - 1,
            used_rowid + 1,
            used_rowid + 600,
            used_rowid - used_rowid % 1021,
            -used_rowid,
            0,
        ]
        choices += [INT64_MIN, INT64_MIN + 1, INT64_MAX - 1, INT64_MAX][
            : self.random.choice([0, 0, 4])
        ]
        return max(INT64_MIN, min(INT64_MAX, self.random.choice(choices)))

    def choose_rowid_range(self):
        first = self.choose_rowid()
        length = self.random.choice([3, 40, 700]) * self.layout.stride
        return first, min(INT64_MAX, first + length)

    # Changes

    def insert_rows(self, db, rowids, verb="INSERT OR IGNORE", tag=None, upsert=""):
        names = list(self.layout.columns)
        rows = []
        frequent_share = self.layout.frequent_class_share
        for rowid in rowids:
            class_id = self.generate_class_id(0.3 if len(rowids) < 10 else 0.001)
            if frequent_share and self.random.random() < frequent_share:
                # A class is either spread over the table, or clustered in runs of 700 rows.
                class_id = self.random.choice(
                    [self.generate_frequent_class_id(), 20_000 + self.last_tag // 700]
                )
            self.last_tag += 1
            values = self.generate_row_values(class_id, len(names))
            rows.append([rowid, class_id, tag or self.last_tag, *values])
        self.recent_class_ids += [row[1] for row in rows[:2] + rows[-2:]]
        placeholders = ", ?" * len(names)
        columns = ", ".join(["rowid", "class_id", "tag", *names])
        sql = f"{verb} INTO t({columns}) VALUES (?, ?, ?{placeholders}) {upsert}"
        db.execute("SAVEPOINT rows")
        db.executemany(sql, rows)
        db.execute("RELEASE rows")

    def append_rows(self, db):
        """Does nothing near the maximum rowid, after which SQLite picks unseeded random rowids."""
        count = self.random.choice([1, 5, 300, 1100])
        if query_scalar(db, "SELECT coalesce(max(rowid), 0) FROM t") < INT64_MAX - count:
            self.insert_rows(db, [None] * count)

    def insert_into_gaps(self, db):
        self.insert_rows(db, [self.choose_unused_rowid() for _ in range(4)])

    def replace_by_rowid(self, db):
        self.insert_rows(db, [self.choose_rowid()], "REPLACE")

    def replace_by_tag(self, db):
        self.insert_rows(
            db, [self.choose_unused_rowid()], "REPLACE", self.random.randint(1, self.last_tag)
        )

    def upsert_row(self, db):
        changes = ", ".join(
            f"{name} = excluded.{name}" for name in ["class_id", *self.layout.columns]
        )
        clause = f"ON CONFLICT(tag) DO UPDATE SET {changes}"
        self.insert_rows(
            db,
            [self.choose_unused_rowid()],
            tag=self.random.randint(1, self.last_tag),
            upsert=clause,
        )

    def update_rows(self, db):
        class_id = self.generate_class_id()
        self.recent_class_ids.append(class_id)
        names = list(self.layout.columns)
        names = self.random.sample(names, self.random.choice([1, len(names)]))
        changes = "".join(f", {name} = ?" for name in names)
        rowid_range = (
            self.choose_rowid_range() if self.random.random() < 0.2 else [self.choose_rowid()] * 2
        )
        sql = f"UPDATE t SET class_id = ?{changes} WHERE rowid BETWEEN ? AND ?"
        db.execute(sql, [class_id, *self.choose_values(class_id, len(names)), *rowid_range])

    def update_within_class(self, db):
        """The new value may compare equal to the old one."""
        class_id = self.choose_class_id()
        self.recent_class_ids.append(class_id)
        name = self.random.choice(list(self.layout.columns))
        db.execute(
            f"UPDATE t SET {name} = ? WHERE class_id = ?",
            [*self.choose_values(class_id, 1), class_id],
        )

    def record_class_ids(self, rowid_range):
        sql = "SELECT class_id FROM t WHERE rowid BETWEEN ? AND ? LIMIT 3"
        self.recent_class_ids += [class_id for (class_id,) in self.db.execute(sql, rowid_range)]

    def change_rowid(self, db):
        rowid = self.choose_rowid()
        self.record_class_ids((rowid, rowid))
        name = self.random.choice(["rowid", "id" if self.layout.has_key else "oid"])
        sql = f"UPDATE OR REPLACE t SET {name} = ? WHERE rowid = ?"
        db.execute(sql, (self.choose_unused_rowid(), rowid))

    def change_rowid_range(self, db):
        rowid_range = self.choose_rowid_range()
        self.record_class_ids(rowid_range)
        db.execute("UPDATE OR IGNORE t SET rowid = ~rowid WHERE rowid BETWEEN ? AND ?", rowid_range)

    def delete_rowid_range(self, db):
        rowid_range = self.choose_rowid_range()
        self.record_class_ids(rowid_range)
        modulus = self.random.choice([1, 2, 10**9])
        db.execute("DELETE FROM t WHERE rowid BETWEEN ? AND ? AND tag % ?", [*rowid_range, modulus])

    def delete_first_or_last_rows(self, db):
        order = self.random.choice(["ASC", "DESC", "DESC"])
        sql = f"DELETE FROM t WHERE rowid IN (SELECT rowid FROM t ORDER BY 1 {order} LIMIT ?)"
        db.execute(sql, [self.random.choice([1, 30, 600])])
        self.refresh_index_randomly(db)
        self.append_rows(db)

    def delete_all_rows(self, db):
        db.execute("DELETE FROM t")
        self.refresh_index_randomly(db)
        self.insert_rows(db, [None] * 2500)

    def refresh_index_randomly(self, db):
        if db is self.db and self.random.random() < 0.5:
            self.refresh_index(db)

    def refresh_index(self, db):
        if db is self.db:
            run_command(db, "rebuild" if self.random.random() < 0.1 else "refresh")

    def change_in_savepoint(self, db):
        db.execute("SAVEPOINT changes")
        for _ in range(2):
            self.apply_random_change(db)
        self.refresh_index_randomly(db)
        if db is self.db:
            self.compare_queries(2)
        if self.random.random() < 0.6:
            db.execute("ROLLBACK TO changes")
        db.execute("RELEASE changes")

    CHANGES = {
        append_rows: 4,
        insert_into_gaps: 4,
        replace_by_rowid: 3,
        replace_by_tag: 2,
        upsert_row: 3,
        update_rows: 8,
    }
    CHANGES |= {
        update_within_class: 3,
        change_rowid: 4,
        change_rowid_range: 2,
        delete_rowid_range: 3,
        delete_first_or_last_rows: 3,
        delete_all_rows: 0.3,
    }
    CHANGES |= {refresh_index: 3, change_in_savepoint: 3}

    def apply_random_change(self, db):
        self.random.choices(list(self.CHANGES), self.CHANGES.values())[0](self, db)

    def fill_joined_table(self, count):
        self.db.execute("DELETE FROM o")
        class_ids = [self.choose_class_id() for _ in range(min(count, 12))]
        class_ids += [self.generate_class_id(0.05) for _ in range(count - len(class_ids))]
        rows = [
            self.choose_values(class_id, len(JOINED_COLUMNS)) for class_id in reversed(class_ids)
        ]
        self.db.executemany(f"INSERT INTO o VALUES ({', '.join('?' * len(JOINED_COLUMNS))})", rows)

    def compare_queries(self, count, forms=None, generator_class=QueryGenerator):
        """Compares `count` random queries. Returns the number that returned rows."""
        forms = forms or generator_class.QUERY_FORMS
        return sum(generator_class(self).compare_query(forms) > 0 for _ in range(count))


def open_connection(path, load_extension=True, register_collation=True):
    db = connect(path) if load_extension else sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")
    db.execute("PRAGMA journal_mode = MEMORY")
    db.execute("PRAGMA cache_spill = OFF")  # a spill would lock out other connections
    disable_automatic_indexes(db)
    if register_collation:
        register_undashed_collation(db)
    return db


def disable_automatic_indexes(db):
    """SQLite's automatic indexes, on `o` too, lose rows under RTRIM in some releases."""
    db.execute("PRAGMA automatic_index = OFF")


def create_run(db, layout, seed):
    """Returns a DifferentialRun with a populated database and no plain connection."""
    disable_automatic_indexes(db)
    register_undashed_collation(db)
    run = DifferentialRun(layout, seed, db)
    run.create_database()
    return run

"""A seeded generator of tables and queries, for the planner's benchmark and differential test.

A query is a template in which {t} is a source table or its index. The queries are the ones that
users write on a table: nothing here depends on how the index plans them.
"""

import random
import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Value = int | float | str
Frequency = Literal["rare", "medium", "common"]
FREQUENCIES: tuple[Frequency, ...] = ("rare", "medium", "common")

FIRST_TIMESTAMP = 1_700_000_000
SECONDS_PER_ROW = 2
PRIME = 2**31 - 1
KEYS_PER_FILTER = 50
SMALL_OUTER_ROW_COUNT = 4
COMMON_KEY = -1000  # in half of a catalog's filters. Each of -1 to -100 is in 1% of them.


@dataclass(frozen=True)
class Table:
    """A source table. It has an index, a small outer table and a medium one."""

    name: str
    btrees: tuple[str, ...] = ()
    row_divisor: int = 1
    max_row_count: int = 2**62
    payload_bytes: int = 0
    is_analyzed: bool = False
    is_catalog: bool = False
    has_pending_rows: bool = False  # every other row is updated after the index is built
    weight: int = 1  # its relative share of the generated queries

    @property
    def index_name(self) -> str:
        return f"{self.name}_ix"

    def get_row_count(self, row_count: int) -> int:
        return max(40, min(row_count // self.row_divisor, self.max_row_count))

    def has_btree_on(self, column: str) -> bool:
        return column == "id" or any(btree.split(",")[0] == column for btree in self.btrees)


TABLES = {
    table.name: table
    for table in [
        Table("plain", weight=5),
        Table("btrees", ("ts", "zip", "path", "user_id, ts"), weight=7),
        Table(
            "composite",
            ("level, ts", "account", "service, status", "duration DESC"),
            max_row_count=1_000_000,
            is_analyzed=True,
            weight=4,
        ),
        Table("wide", ("ts",), 200, 4000, payload_bytes=80_000, weight=2),
        Table("pending", ("ts",), max_row_count=200_000, has_pending_rows=True),
        Table("shards", (), 20, 50_000, is_catalog=True),
        Table("keyed_shards", ("ts", "file"), 20, 50_000, is_catalog=True),
    ]
}

# Column name -> declared type and expression. i is the rowid; a, b, c and d are its hashes.
LOG_COLUMNS = {
    "id": ("INTEGER PRIMARY KEY", "i"),
    "ts": ("INTEGER", f"{FIRST_TIMESTAMP} + {SECONDS_PER_ROW} * i + a % 5"),
    "trace": ("TEXT", "printf('%08x%08x', a, b)"),
    "account": ("INTEGER", "c"),
    "level": (
        "TEXT",
        "CASE WHEN b % 1000 = 0 THEN 'fatal' WHEN b % 1000 < 20 THEN 'error'"
        " WHEN b % 1000 < 100 THEN 'warn' ELSE 'info' END",
    ),
    "service": ("TEXT", "'service-' || (200 / (1 + c % 200))"),
    "user_id": ("INTEGER", "CASE WHEN a % 10 THEN 1000000 / (1 + d % 1000000) END"),
    "zip": ("TEXT", "printf('%05d', 9000 + d % 5003)"),
    "status": ("INTEGER", "CASE a % 97 WHEN 0 THEN 500 WHEN 1 THEN 404 ELSE 200 END"),
    "duration": ("REAL", "b % 100003 / 100.0"),
    "path": ("TEXT", "'/api/' || char(97 + c % 23) || '/' || (a % 1009)"),
    "referrer": ("TEXT", "CASE WHEN d % 53 = 0 THEN 'site' || (b % 300) || '.example' END"),
    "message": (
        "TEXT",
        "CASE WHEN c % 7 = 0 THEN 'Failed password' WHEN c % 499 = 1 THEN 'Disk timeout'"
        " ELSE 'Request served' END || printf(' for job%x', d)",
    ),
}
INDEXED_COLUMNS = "trace, account, level, service, user_id, message WORDS"
CATALOG_COLUMNS = {
    "id": LOG_COLUMNS["id"],
    "ts": LOG_COLUMNS["ts"],
    "file": ("TEXT", "printf('shard-%08x', a)"),
    "service": LOG_COLUMNS["service"],
    "status": LOG_COLUMNS["status"],
    "referrer": LOG_COLUMNS["referrer"],
    "bits": (
        "BLOB",
        f"(SELECT bloom_build(CASE WHEN k = 0 AND a % 2 THEN {COMMON_KEY}"
        f" WHEN k = 1 THEN -1 - b % 100 ELSE i * {KEYS_PER_FILTER} + k END) FROM key_offsets)",
    ),
}


def build_series_sql(row_count: int, seed: int) -> str:
    """Returns the common table expressions `key_offsets` and `hashes`, which has i, a, b, c and d.
    The LIMIT of `states` prevents flattening, which would evaluate each state repeatedly."""
    rng = random.Random(seed)
    states = ", ".join(
        f"(i * {rng.randrange(PRIME // 2, PRIME)} + {rng.randrange(PRIME)}) % {PRIME} AS {name}"
        for name in "abcd"
    )
    hashes = ", ".join(f"({name} * {name} + i) % {PRIME} AS {name}" for name in "abcd")
    return (
        f"WITH RECURSIVE series(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM series"
        f" LIMIT {row_count}), key_offsets(k) AS (SELECT 0 UNION ALL SELECT k + 1"
        f" FROM key_offsets LIMIT {KEYS_PER_FILTER}),"
        f" states AS (SELECT i, {states} FROM series LIMIT -1 OFFSET 0),"
        f" hashes AS (SELECT i, {hashes} FROM states)"
    )


def create_outer_table(db: sqlite3.Connection, table: Table, name: str, row_count: int) -> None:
    """Samples `row_count` rows of `table`. A quarter of them get keys that are in no row."""
    last_id = db.execute(f"SELECT max(id) FROM {table.name}").fetchone()[0]
    miss = "(i % 4 = 0)"
    if table.is_catalog:
        columns = f"(id + {miss} * {last_id}) * {KEYS_PER_FILTER} + 7 AS key, file, service"
    else:
        columns = (
            f"CAST(trace || substr('-', 1, {miss}) AS TEXT) AS trace,"
            f" CAST(account + {miss} * {PRIME} AS INTEGER) AS account,"
            " level, service, user_id, zip, path"
        )
    db.execute(
        f"CREATE TABLE {name} AS {build_series_sql(row_count, row_count)}"
        f" SELECT CAST(id + {miss} * {last_id} AS INTEGER) AS id, ts, status, {columns}"
        f" FROM hashes CROSS JOIN {table.name} ON id = 1 + a % {last_id}"
    )


def create_table(db: sqlite3.Connection, table: Table, row_count: int, seed: int) -> None:
    name, row_count = table.name, table.get_row_count(row_count)
    columns = dict(CATALOG_COLUMNS if table.is_catalog else LOG_COLUMNS)
    if table.payload_bytes:
        columns["payload"] = ("BLOB", f"zeroblob({table.payload_bytes})")
    db.execute(f"CREATE TABLE {name}({', '.join(f'{n} {c[0]}' for n, c in columns.items())})")
    db.execute(
        f"{build_series_sql(row_count, seed)} INSERT INTO {name}"
        f" SELECT {', '.join(expression for _, expression in columns.values())} FROM hashes"
    )
    for number, btree in enumerate(table.btrees):
        db.execute(f"CREATE INDEX {name}_btree{number} ON {name}({btree})")
    if table.is_analyzed:
        db.execute(f"ANALYZE {name}")
    module = "bloom_catalog" if table.is_catalog else "bloom_index"
    arguments = "bits" if table.is_catalog else INDEXED_COLUMNS
    db.execute(f"CREATE VIRTUAL TABLE {table.index_name} USING {module}({name}, {arguments})")
    if table.has_pending_rows:
        db.execute(f"UPDATE {name} SET trace = 'f' || trace WHERE id % 2")
    create_outer_table(db, table, f"{name}_small", SMALL_OUTER_ROW_COUNT)
    create_outer_table(db, table, f"{name}_medium", max(20, min(row_count // 40, 30_000)))


def create_database(db: sqlite3.Connection, row_count: int, seed: int) -> None:
    db.execute("BEGIN")
    for table in TABLES.values():
        create_table(db, table, row_count, seed)
    db.execute("COMMIT")


def quote_value(value: Value) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


@dataclass(frozen=True)
class Query:
    """`template` has numbered parameters and no LIMIT. Its first `sort_key_count` result columns
    are its ORDER BY terms."""

    table: Table
    template: str
    values: tuple[Value, ...] = ()
    sort_key_count: int = 0
    limit: str = ""

    def build_statement(
        self, source: str, *, use_literals: bool, include_limit: bool = True
    ) -> tuple[str, tuple[Value, ...]]:
        """Returns the SQL that reads `source`, and its parameters."""
        sql = self.template.replace("{t}", source)
        if self.limit and include_limit:
            sql += f" LIMIT {self.limit}"
        if not use_literals:
            return sql, self.values
        return re.sub(r"\?(\d+)", lambda m: quote_value(self.values[int(m[1]) - 1]), sql), ()


class QueryGenerator:
    """Generates queries on a log table, whose alias is x. The alias of an outer table is o."""

    EQUALITY_COLUMNS: dict[Frequency, list[str]] = {
        "rare": ["trace", "trace", "account", "account", "id", "ts"],
        "medium": ["level", "service", "user_id", "zip", "path", "status", "referrer"],
        "common": ["level", "level", "service", "user_id", "status"],
    }
    RANGE_COLUMNS = ["ts", "ts", "ts", "id", "id", "duration", "zip", "path", "account", "trace"]
    NULLABLE_COLUMNS = ["referrer", "user_id", "ts"]
    PATTERN_COLUMNS = ["path", "path", "trace", "zip", "message"]
    SORT_KEYS = ["ts", "ts", "ts", "id", "id", "duration", "zip", "account", "level,ts", "ts,id"]
    GROUP_COLUMNS = ["level", "service", "status", "zip", "user_id"]
    JOIN_KEYS = ["trace", "trace", "account", "id", "ts"]  # nearly unique
    SECONDARY_JOIN_KEYS = ["level", "service", "status", "zip"]
    UNIQUE_TEXT_COLUMN = "trace"

    def __init__(self, db: sqlite3.Connection, table: Table, seed: int | str) -> None:
        self.db, self.table = db, table
        self.random = random.Random(f"{table.name} {seed}")
        self.choose = self.random.choice
        self.last_id: int = db.execute(f"SELECT max(id) FROM {table.name}").fetchone()[0]
        self.values: list[Value] = []
        self.anchor_id = 1  # most terms of a query match this row, so that an AND has results
        self.samples: dict[str, list[Any]] = {}

    # Values

    def bind_value(self, value: Value) -> str:
        self.values.append(value)
        return f"?{len(self.values)}"

    def read_value(self, column: str, row_id: int | None = None) -> Any:
        """Returns the first non-NULL value from `row_id` on. The default row is random."""
        sql = f"SELECT {column} FROM {self.table.name} WHERE id >= ? AND +{column} NOT NULL"
        start = row_id or self.random.randint(1, self.last_id)
        row = self.db.execute(f"{sql} ORDER BY id LIMIT 1", (start,)).fetchone()
        return row[0] if row else "absent"

    def get_sample(self, column: str) -> list[Any]:
        if column not in self.samples:
            values = [self.read_value(column) for _ in range(300)]
            self.samples[column] = sorted(values, key=lambda value: (isinstance(value, str), value))
        return self.samples[column]

    def choose_value(self, column: str, frequency: Frequency) -> Any:
        if frequency == "rare":
            value = self.read_value(column, self.choose([self.anchor_id, self.anchor_id, None]))
            is_absent = self.random.random() < 0.1
            return value if not is_absent else value + "0" if isinstance(value, str) else -value
        sample = self.get_sample(column)
        by_frequency = sorted(dict.fromkeys(sample), key=sample.count, reverse=True)
        if frequency == "common":
            return by_frequency[0]
        return self.choose(by_frequency[1:] or by_frequency)

    # Terms. `frequency` describes the share of the rows that a term matches.

    def generate_equality(self, frequency: Frequency) -> str:
        column = self.choose(self.EQUALITY_COLUMNS[frequency])
        return f"x.{column} = {self.bind_value(self.choose_value(column, frequency))}"

    def generate_in_list(self, frequency: Frequency) -> str:
        column = self.choose(self.EQUALITY_COLUMNS[frequency])
        values = [self.choose_value(column, frequency)]
        if frequency == "rare":
            values += [self.read_value(column) for _ in range(self.choose([1, 3, 20, 200]))]
        else:
            values += [self.choose_value(column, "medium") for _ in range(self.choose([1, 3]))]
        return f"x.{column} IN ({', '.join(map(self.bind_value, values))})"

    def generate_in_select(self, frequency: Frequency) -> str:
        column = self.choose(self.SECONDARY_JOIN_KEYS if frequency == "common" else self.JOIN_KEYS)
        size = "small" if frequency == "rare" else "medium"
        return f"x.{column} IN (SELECT {column} FROM {self.table.name}_{size})"

    def generate_range(self, frequency: Frequency) -> str:
        column = self.choose(self.RANGE_COLUMNS)
        if column in ("id", "ts"):
            width = {"rare": 20, "medium": self.last_id // self.choose([20, 100, 1000])}.get(
                frequency, self.last_id // 2
            )
            ids = [self.anchor_id - width // 2, self.anchor_id + width // 2]
            ids += [width, self.last_id - width]
            low, high, head, tail = (
                self.read_value(column, max(1, min(row_id, self.last_id))) for row_id in ids
            )
        else:
            sample = self.get_sample(column)
            width = {"rare": 0, "medium": self.choose([1, 10]), "common": 200}[frequency]
            start = self.random.randrange(len(sample) - width)
            low, high = sample[start], sample[start + width]
            head, tail = sample[width], sample[-1 - width]
        form = self.random.randrange(4)
        if form == 0:
            return f"x.{column} BETWEEN {self.bind_value(low)} AND {self.bind_value(high)}"
        if form == 1:
            return f"x.{column} >= {self.bind_value(low)} AND x.{column} < {self.bind_value(high)}"
        if form == 2:
            return f"x.{column} {self.choose(['<', '<='])} {self.bind_value(head)}"
        return f"x.{column} {self.choose(['>', '>='])} {self.bind_value(tail)}"

    def generate_null_test(self, frequency: Frequency) -> str:
        if frequency == "rare":
            return "x.ts IS NULL"
        return f"x.{self.choose(self.NULLABLE_COLUMNS)} {self.choose(['IS NULL', 'IS NOT NULL'])}"

    def generate_negation(self, frequency: Frequency) -> str:
        if frequency == "rare":
            return self.generate_equality(frequency)
        column = self.choose(self.EQUALITY_COLUMNS["common"])
        value = self.choose_value(column, "medium" if frequency == "common" else "common")
        form = self.choose(["<> {}", "<> {}", "IS NOT {}", "NOT IN ({})"])
        return f"x.{column} {form.format(self.bind_value(value))}"

    def generate_pattern_match(self, frequency: Frequency) -> str:
        column = self.choose(self.PATTERN_COLUMNS)
        text = self.read_value(column, self.anchor_id)
        length = {"rare": len(text) - 1, "medium": len(text) * 2 // 3, "common": 1}[frequency]
        operator, wildcard = self.choose([("LIKE", "%"), ("GLOB", "*")])
        pattern = self.choose([text[:length]] * 2 + [wildcard + text[-length:]]) + wildcard
        return f"x.{column} {operator} {self.bind_value(pattern)}"

    def generate_function_term(self, frequency: Frequency) -> str:
        words = {
            "rare": self.read_value("message", self.anchor_id).split()[-1],
            "medium": self.choose(["timeout", "Disk timeout"]),
            "common": self.choose(["Failed password", "served"]),
        }
        return f"bloom_match(x.message, {self.bind_value(words[frequency])})"

    def get_term_weights(self) -> dict[Callable[[Frequency], str], int]:
        return {
            self.generate_equality: 9,
            self.generate_in_list: 3,
            self.generate_in_select: 1,
            self.generate_range: 6,
            self.generate_null_test: 1,
            self.generate_negation: 1,
            self.generate_pattern_match: 2,
            self.generate_function_term: 20 if self.table.is_catalog else 3,
        }

    def generate_term(self, frequency: Frequency | None = None) -> str:
        weights = self.get_term_weights()
        generate = self.random.choices(list(weights), list(weights.values()))[0]
        return generate(self.choose(FREQUENCIES) if frequency is None else frequency)

    def generate_disjunction(self, frequency: Frequency | None) -> str:
        terms = [self.generate_term(frequency) for _ in range(self.choose([2, 2, 3, 5]))]
        return f"({' OR '.join(terms)})"

    def generate_condition(self, frequency: Frequency | None = None) -> str:
        """Returns a conjunction, one of whose terms has `frequency`."""
        if self.random.random() < 0.2:
            terms = [self.generate_disjunction(frequency or self.choose(["rare", None]))]
        else:
            terms = [self.generate_term(frequency)]
        for _ in range(self.choose([0, 0, 1, 1, 1, 2])):
            terms.append(self.generate_term(self.choose(FREQUENCIES[1:])))
        self.random.shuffle(terms)
        return " AND ".join(terms)

    def generate_where_clause(self, probability: float) -> str:
        return f" WHERE {self.generate_condition()}" if self.random.random() < probability else ""

    def generate_join_condition(self, key: str) -> str:
        terms = [f"x.{key} = o.{key}"]
        form = self.random.random()
        if form < 0.3:
            terms.append("x.{0} = o.{0}".format(self.choose(self.SECONDARY_JOIN_KEYS)))
        elif form < 0.55:
            terms.append(self.generate_term(self.choose(FREQUENCIES[1:])))
        elif form < 0.65:
            terms.append(f"x.ts {self.choose(['>=', '<'])} o.ts")
        self.random.shuffle(terms)
        return " AND ".join(terms)

    # Queries. Only those that match few rows return them, so that Python's time is negligible.

    def create_query(self, template: str, sort_key_count: int = 0, limit: str = "") -> Query:
        query = Query(self.table, template, tuple(self.values), sort_key_count, limit)
        self.values = []
        return query

    def choose_result_columns(self) -> str:
        return self.choose(["x.*", "x.*", "x.id", f"x.id, x.ts, x.{self.UNIQUE_TEXT_COLUMN}"])

    def choose_aggregates(self) -> str:
        choices = ["count(*)", "count(*), sum(x.status)", "sum(x.ts), count(x.referrer)"]
        if self.table.payload_bytes:
            choices += ["sum(length(x.payload))", "count(x.payload)"]
        return self.choose(choices)

    def generate_lookup(self) -> Query:
        columns, condition = self.choose_result_columns(), self.generate_condition("rare")
        return self.create_query(f"SELECT {columns} FROM {{t}} x WHERE {condition}")

    def generate_aggregate(self) -> Query:
        columns, condition = self.choose_aggregates(), self.generate_condition()
        return self.create_query(f"SELECT {columns} FROM {{t}} x WHERE {condition}")

    def generate_limited_select(self) -> Query:
        sql = f"SELECT {self.choose_result_columns()} FROM {{t}} x{self.generate_where_clause(0.9)}"
        return self.create_query(sql, limit=self.choose(["1", "10", "100"]))

    def generate_ordered_select(self) -> Query:
        keys = [f"x.{column}" for column in self.choose(self.SORT_KEYS).split(",")]
        direction = self.choose(["", " DESC"])
        is_limited = self.random.random() < 0.85
        where = (
            self.generate_where_clause(0.85)
            if is_limited
            else f" WHERE {self.generate_condition('rare')}"
        )
        return self.create_query(
            f"SELECT {', '.join(keys)}, {self.choose_result_columns()} FROM {{t}} x{where}"
            f" ORDER BY {', '.join(key + direction for key in keys)}",
            len(keys),
            self.choose(["1", "20", "50", "20 OFFSET 100"]) if is_limited else "",
        )

    def generate_extremum(self) -> Query:
        call = f"{self.choose(['min', 'max'])}(x.{self.choose(self.RANGE_COLUMNS)})"
        return self.create_query(f"SELECT {call} FROM {{t}} x{self.generate_where_clause(0.7)}")

    def generate_grouped_select(self) -> Query:
        column, where = self.choose(self.GROUP_COLUMNS), self.generate_where_clause(0.85)
        if self.random.random() < 0.2:
            return self.create_query(f"SELECT DISTINCT x.{column} FROM {{t}} x{where}")
        return self.create_query(
            f"SELECT x.{column}, {self.choose_aggregates()} FROM {{t}} x{where} GROUP BY x.{column}"
        )

    def generate_join(self) -> Query:
        size = self.choose(["small", "medium"])
        outer = f"{self.table.name}_{size} o"
        keys = self.JOIN_KEYS + self.SECONDARY_JOIN_KEYS[-1:] * (size == "small")
        condition = self.generate_join_condition(self.choose(keys))
        form = self.choose(["{o} JOIN {x}", "{x} JOIN {o}", "{o} LEFT JOIN {x}"] * 2 + [""])
        where = ""
        if not form:
            form, where = "{x} LEFT JOIN {o}", self.generate_where_clause(1)
        elif "LEFT" not in form:
            where = self.generate_where_clause(0.25)
        tables = form.format(o=outer, x="{t} x")
        columns = f"{self.choose_aggregates()}, sum(o.id), sum(x.id)"
        return self.create_query(f"SELECT {columns} FROM {tables} ON {condition}{where}")

    def generate_range_join(self) -> Query:
        column, join = self.choose(["ts", "id"]), self.choose(["JOIN", "LEFT JOIN"])
        size = self.choose(["small", "medium"]) if self.table.has_btree_on(column) else "small"
        condition = f"x.{column} BETWEEN o.{column} AND o.{column} + {self.bind_value(10)}"
        if self.random.random() < 0.5:
            condition += f" AND {self.generate_function_term('common')}"
        return self.create_query(
            f"SELECT count(*), sum(x.id) FROM {self.table.name}_{size} o {join} {{t}} x"
            f" ON {condition}"
        )

    def generate_correlated_select(self) -> Query:
        """Without a B-tree on the key, the table is scanned for each outer row."""
        key = self.choose(self.JOIN_KEYS)
        size = self.choose(["small", "medium"]) if self.table.has_btree_on(key) else "small"
        outer = f"{self.table.name}_{size} o"
        rows = f"FROM {{t}} x WHERE {self.generate_join_condition(key)}"
        if self.random.random() < 0.3:
            return self.create_query(f"SELECT sum((SELECT max(x.ts) {rows})) FROM {outer}")
        operator = self.choose(["EXISTS", "NOT EXISTS"])
        return self.create_query(
            f"SELECT count(*), sum(o.id) FROM {outer} WHERE {operator} (SELECT 1 {rows})"
        )

    def generate_exists(self) -> Query:
        return self.create_query(
            f"SELECT EXISTS (SELECT 1 FROM {{t}} x WHERE {self.generate_condition()})"
        )

    def get_query_weights(self) -> dict[Callable[[], Query], int]:
        return {
            self.generate_lookup: 5,
            self.generate_aggregate: 6,
            self.generate_limited_select: 2,
            self.generate_ordered_select: 7,
            self.generate_extremum: 3,
            self.generate_grouped_select: 2,
            self.generate_join: 4,
            self.generate_range_join: 1,
            self.generate_correlated_select: 2,
            self.generate_exists: 1,
        }

    def generate_query(self) -> Query:
        self.anchor_id = self.random.randint(1, self.last_id)
        weights = self.get_query_weights()
        return self.random.choices(list(weights), list(weights.values()))[0]()


class CatalogQueryGenerator(QueryGenerator):
    """Generates queries on a table of filters."""

    EQUALITY_COLUMNS = {
        "rare": ["file", "id", "ts"],
        "medium": ["service", "status"],
        "common": ["service", "status"],
    }
    RANGE_COLUMNS = ["ts", "ts", "id", "file"]
    NULLABLE_COLUMNS = ["referrer", "ts"]
    PATTERN_COLUMNS = ["file"]
    SORT_KEYS = ["ts", "ts", "id", "file"]
    GROUP_COLUMNS = ["service", "status"]
    JOIN_KEYS = ["file", "id", "ts"]
    SECONDARY_JOIN_KEYS = ["status", "service"]
    UNIQUE_TEXT_COLUMN = "file"

    def generate_function_term(self, frequency: Frequency) -> str:
        keys = {
            "rare": self.anchor_id * KEYS_PER_FILTER + self.random.randrange(2, KEYS_PER_FILTER),
            "medium": -self.random.randint(1, 100),
            "common": COMMON_KEY,
        }
        return f"bloom_contains(x.bits, {self.bind_value(keys[frequency])})"

    def generate_key_join(self) -> Query:
        condition = "bloom_contains(x.bits, o.key)"
        if self.random.random() < 0.5:
            condition += f" AND {self.generate_range(self.choose(FREQUENCIES))}"
        return self.create_query(
            f"SELECT count(*), sum(x.id) FROM {self.table.name}_small o"
            f" {self.choose(['JOIN', 'LEFT JOIN'])} {{t}} x ON {condition}"
        )

    def get_query_weights(self) -> dict[Callable[[], Query], int]:
        return super().get_query_weights() | {self.generate_key_join: 5}


def create_generator(db: sqlite3.Connection, table: Table, seed: int | str) -> QueryGenerator:
    return (CatalogQueryGenerator if table.is_catalog else QueryGenerator)(db, table, seed)


def generate_queries(db: sqlite3.Connection, seed: int, query_count: int) -> list[Query]:
    """A smaller `query_count` gives a prefix of the same queries."""
    generators = [create_generator(db, table, seed) for table in TABLES.values()]
    weights = [table.weight for table in TABLES.values()]
    chosen = random.Random(seed).choices(generators, weights, k=query_count)
    return [generator.generate_query() for generator in chosen]


def list_fixed_queries(db: sqlite3.Connection) -> list[Query]:
    """Returns queries that are far slower on an index that always probes its filters, or that
    does not pass terms and ORDER BY on to the table's B-trees."""
    queries = []
    generators = {name: QueryGenerator(db, table, "fixed") for name, table in TABLES.items()}

    def add_query(name: str, sql: str, *values: Value, keys: int = 0, limit: str = "") -> None:
        numbers = iter(range(1, len(values) + 1))
        template = re.sub(r"\?", lambda _: f"?{next(numbers)}", sql)
        queries.append(Query(TABLES[name], template, values, keys, limit))

    def add_list_query(name: str, sql: str, column: str, length: int, *values: Value) -> None:
        items = [generators[name].read_value(column) for _ in range(length)]
        add_query(name, sql.replace("(?)", f"({', '.join('?' * length)})"), *items, *values)

    read_value = generators["btrees"].read_value
    rows, total = "SELECT * FROM {t} WHERE", "SELECT count(*), sum(status) FROM {t} WHERE"
    ts, word = read_value("ts"), read_value("message").split()[-1]
    add_list_query("btrees", f"{rows} id IN (?) AND level = ?", "id", 200, "error")
    add_query("btrees", f"{rows} id = ? AND level = ?", 7, "error")
    join = "SELECT count(*), sum(x.ts) FROM btrees_medium o JOIN {t} x ON"
    add_query("btrees", f"{join} x.id = o.id AND x.level = ?", "error")
    match = "bloom_match(message, ?)"
    add_query("btrees", f"{rows} {match} AND ts BETWEEN ? AND ?", "Failed password", ts, ts + 3600)
    for words in ("Failed password", word):
        sql = f"SELECT ts, * FROM {{t}} WHERE {match} ORDER BY ts DESC"
        add_query("btrees", sql, words, keys=1, limit="50")
    sql = f"{rows} level = ? AND id < ? ORDER BY id DESC"
    add_query("btrees", sql, "info", 1000, keys=1, limit="20")
    add_query("btrees", "SELECT ts, * FROM {t} ORDER BY ts", keys=1, limit="5")
    add_query("btrees", "SELECT max(ts) FROM {t}")
    add_query("btrees", "SELECT min(id) FROM {t}")
    add_query("btrees", f"{rows} ts IS NULL")
    add_list_query("btrees", f"{rows} ts IN (?)", "ts", 5)
    add_list_query("btrees", f"{total} path IN (?)", "path", 3)
    add_query("btrees", f"{total} path < ?", "/api/a/10")
    add_query("btrees", f"{total} path BETWEEN ? AND ?", "/api/k/500", "/api/k/505")
    add_query("btrees", f"{total} zip BETWEEN ? AND ?", "10077", "10079")
    add_query("btrees", f"{total} path GLOB ?", "/api/k/50*")
    add_query("btrees", f"{total} zip = ?", "10077")
    add_query("btrees", f"{join} x.level = o.level AND x.trace = o.trace")
    add_query("btrees", f"{join} x.trace = o.trace AND x.level = o.level")
    sql = "SELECT count(*), sum(x.ts) FROM pending_medium o LEFT JOIN {t} x"
    add_query("pending", f"{sql} ON x.path = ? AND x.duration > o.status", "none")
    sql = f"{rows} (trace = ? OR account = ?) AND level = ?"
    add_query("btrees", sql, read_value("trace"), read_value("account"), "info")
    add_list_query("wide", f"{rows} trace IN (?)", "trace", 4)
    add_list_query("wide", f"{rows} path IN (?)", "path", 4)
    add_query("plain", f"{total} message LIKE ?", "%zz%")
    terms = " OR ".join(["path = ? OR duration = ?"] * 10)
    values = [read_value(column) for column in ["path", "duration"] * 10]
    add_query("plain", f"{total} {terms}", *values)
    add_query("pending", f"{rows} trace = ?", generators["pending"].read_value("trace"))
    add_list_query("plain", f"{total} trace IN (?)", "trace", 1000)
    return queries

"""The table and index schemas that the differential tests use."""

from dataclasses import dataclass, field
from functools import partial

from value_classes import INT64_MIN

AFFINITIES = {"i": "INTEGER", "r": "REAL", "n": "NUMERIC", "s": "TEXT", "b": "BLOB", "v": ""}
COLLATED = {
    "s": "TEXT",
    "nc": "TEXT COLLATE NOCASE",
    "rt": "TEXT COLLATE RTRIM",
    "vnc": "COLLATE NOCASE",
    "irt": "INT COLLATE RTRIM",
    "custom": "TEXT COLLATE UNDASHED",
}
GENERATED = {
    "gs": "TEXT AS (v) VIRTUAL",
    "gn": "NUMERIC AS (s) STORED",
    "gv": "COLLATE NOCASE AS (coalesce(s, v)) VIRTUAL",
}
WIDE = {"padded": "TEXT COLLATE RTRIM AS (s || printf('%5000s', '')) STORED"}
JOINED_COLUMNS = AFFINITIES | COLLATED  # the columns of `o`, which queries join to
COLLATIONS = ["BINARY", "NOCASE", "RTRIM", "UNDASHED"]
# Class id -> relative frequency. There is a class of each common generator, NULL, and a few
# other special classes.
FREQUENT_CLASS_WEIGHTS = {10_010 + i: 1 / (1 + i) ** 1.5 for i in range(22)} | {-13: 0.1}
FREQUENT_CLASS_WEIGHTS |= {-i: 0.01 for i in (2, 3, 7, 12, 14)}


@dataclass
class Layout:
    """The schema of the table `t` and of its index `ix`. `t` also has `class_id`, which identifies
    the equivalence class of the row's values, the unique `tag`, and the unindexed `total`."""

    columns: dict
    generated: dict = field(default_factory=dict)
    unindexed: tuple = ()
    words_columns: tuple = ()  # also indexed with WORDS
    is_catalog: bool = False  # `ix` is a bloom_catalog on `bits`, a filter that contains class_id
    has_key: bool = True
    strict: bool = False
    encoding: str = "UTF-8"
    refresh: str = "manual"
    row_count: int = 4000
    first_rowid: int = 1
    stride: int = 1
    round_count: int = 6
    btrees: tuple = ()  # the text after "ON t" of each CREATE INDEX. Those with `tag` are UNIQUE.
    is_analyzed: bool = False
    pragmas: tuple = ()
    frequent_class_share: float = 0  # the share of the rows that are in FREQUENT_CLASS_WEIGHTS

    @property
    def value_columns(self):
        return list(self.columns | self.generated)

    def build_table_sql(self):
        columns = ["id INTEGER PRIMARY KEY"] * self.has_key + [
            "class_id INT",
            "tag INT UNIQUE",
            "total INT",
        ]
        columns += [
            f"{name} {declaration}" for name, declaration in (self.columns | self.generated).items()
        ]
        if self.is_catalog:
            columns.append("bits BLOB AS (bloom_add(bloom_new(256, 2), class_id)) STORED")
        return f"CREATE TABLE t({', '.join(columns)}){' STRICT' * self.strict}"

    def build_btree_statements(self):
        return [
            f"CREATE {'UNIQUE ' * ('tag' in btree)}INDEX btree{number} ON t{btree}"
            for number, btree in enumerate(self.btrees)
        ] + ["ANALYZE t"] * self.is_analyzed

    def build_index_sql(self):
        module, arguments = "bloom_catalog", ["bits"]
        if not self.is_catalog:
            module = "bloom_index"
            arguments = [name for name in self.value_columns if name not in self.unindexed]
            arguments += [f"{name} WORDS" for name in self.words_columns]
        arguments.append(f"refresh={self.refresh}")
        return f"CREATE VIRTUAL TABLE ix USING {module}(t, {', '.join(arguments)})"


PAIR = {"s": "TEXT", "v": ""}
LAYOUTS = {
    "affinities": Layout(AFFINITIES, unindexed=("b",)),
    "collations": Layout(COLLATED, has_key=False, refresh="auto"),
    "generated": Layout(PAIR, GENERATED, ("s", "v"), first_rowid=-(10**6), stride=500),
    "utf16le": Layout(COLLATED, encoding="UTF-16le", first_rowid=INT64_MIN, stride=2**51),
    "utf16be": Layout(AFFINITIES, encoding="UTF-16be", has_key=False, refresh="auto", stride=7),
    "strict": Layout({"v": "ANY", "nc": "ANY COLLATE NOCASE"}, strict=True, refresh="auto"),
    "sliced": Layout(PAIR, has_key=False, row_count=20_000, round_count=3),
}

# Tables of a few blocks, for tests that run many statements or create many databases.
MIXED = {"i": "INTEGER", "r": "REAL", "s": "TEXT", "v": ""}
MIXED |= {name: COLLATED[name] for name in ("nc", "rt")}
SMALL_LAYOUTS = {
    "manual": Layout(MIXED, unindexed=("r",), words_columns=("s",), row_count=1200),
    "auto": Layout(
        MIXED, words_columns=("nc",), has_key=False, refresh="auto", row_count=1200, stride=3
    ),
    "catalog": Layout(PAIR, is_catalog=True, row_count=300),
}

# Tables with B-trees and values of every selectivity, on which the index has a choice of plans.
create_planner_layout = partial(Layout, frequent_class_share=0.5, row_count=2500, round_count=3)
PLANNER_LAYOUTS = {
    "single": create_planner_layout(
        AFFINITIES, unindexed=("n", "b"), btrees=tuple(f"({name})" for name in AFFINITIES)
    ),
    "unindexed": create_planner_layout(
        AFFINITIES | COLLATED,
        unindexed=("i", "r", "n", "s", "b", "nc", "rt"),
        btrees=("(s)", "(nc)", "(i DESC)"),
        pragmas=("case_sensitive_like = ON",),
        refresh="auto",
    ),
    "composite": create_planner_layout(
        AFFINITIES,
        unindexed=("r", "s"),
        words_columns=("v",),
        btrees=("(s, i)", "(i DESC, v)", "(r, tag)", "(b, n DESC)", "(v) WHERE v NOT NULL"),
        is_analyzed=True,
        pragmas=("reverse_unordered_selects = ON",),
        has_key=False,
        stride=3,
    ),
    "collated": create_planner_layout(
        COLLATED,
        unindexed=("rt", "vnc"),
        btrees=("(s COLLATE NOCASE)", "(nc DESC)", "(nc COLLATE BINARY, tag)", "(rt)", "(vnc)")
        + ("(custom)", "(irt) WHERE irt > 0"),
        first_rowid=-(10**6),
        stride=500,
    ),
    "utf16le": create_planner_layout(
        MIXED, unindexed=("s", "rt"), btrees=("(s)", "(nc)", "(v DESC)"), encoding="UTF-16le"
    ),
    "generated": create_planner_layout(
        PAIR, GENERATED, ("s", "gn"), btrees=("(gs)", "(gn DESC)", "(gv, s)"), encoding="UTF-16be"
    ),
    "wide": create_planner_layout(
        PAIR, WIDE, ("padded",), btrees=("(s)", "(v)"), row_count=600, first_rowid=-300
    ),
    "strict": create_planner_layout(
        {"v": "ANY", "nc": "ANY COLLATE NOCASE", "b": "ANY"},
        unindexed=("b",),
        btrees=("(b)", "(nc)"),
        strict=True,
    ),
    "catalog": create_planner_layout(
        MIXED, is_catalog=True, btrees=("(s)", "(i DESC)", "(nc, r)"), row_count=1500
    ),
    # Large enough for a query to switch from the table's plan to the filters after some rows.
    "large": create_planner_layout(
        {"i": "INTEGER", "s": "TEXT", "v": "", "nc": "TEXT COLLATE NOCASE"},
        unindexed=("nc",),
        words_columns=("s",),
        btrees=("(nc)", "(i DESC, nc)"),
        row_count=20_000,
        round_count=1,
    ),
}

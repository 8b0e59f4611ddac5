"""Random queries for the differential tests.

To cover another kind of column, add a Layout that has one, and its terms to QueryGenerator.TERMS.
"""

import re
import sqlite3

from index_harness import EQUALS, assert_order_matches_table, assert_query_matches_table
from support import query_scalar
from table_layouts import COLLATIONS, JOINED_COLUMNS
from value_classes import INT64_MIN, get_class_values


class QueryGenerator:
    """Generates one random query, in which x is the alias of the table or the index."""

    def __init__(self, run, use_literals=False):
        """Set `use_literals` for the body of a view or trigger, which cannot have parameters."""
        self.use_literals = use_literals
        self.run, self.random = run, run.random
        self.choose = run.random.choice
        self.class_id = run.choose_class_id()
        self.parameters = {}
        self.ordered = False

    def bind_value(self, value):
        if self.use_literals:
            return self.quote_value(value)
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f":{name}"

    def quote_value(self, value):
        """quote() truncates text at a NUL, and returns Inf for an infinite REAL."""
        if isinstance(value, str) and "\0" in value:
            return f"({' || char(0) || '.join(map(self.quote_value, value.split(chr(0))))})"
        literal = str(
            query_scalar(self.run.db, "SELECT quote(?)", value)
        )  # old releases return a number
        return literal.replace("Inf", "9e999") if isinstance(value, float) else literal

    # Operands

    def add_random_collation(self, operand):
        if self.random.random() < 0.15:
            return f"{operand} COLLATE {self.choose(COLLATIONS)}"
        return operand

    def choose_column(self):
        return "x." + self.choose(self.run.layout.value_columns)

    def choose_joined_column(self):
        return "o." + self.choose(list(JOINED_COLUMNS))

    def generate_value(self):
        class_id = self.class_id if self.random.random() < 0.8 else self.run.choose_class_id()
        value = self.choose(get_class_values(class_id))
        form = self.random.random()
        if form < 0.2:
            type_name = self.choose(["TEXT", "INT", "REAL", "NUMERIC"])
            return f"CAST({self.bind_value(value)} AS {type_name})"
        if form < 0.4 and "\0" not in str(value):
            return self.quote_value(value)
        return self.bind_value(value)

    def build_comparison(self, column, operators, other):
        sides = [self.add_random_collation(column), self.add_random_collation(other)]
        self.random.shuffle(sides)
        return f" {self.choose(operators)} ".join(sides)

    # Terms

    def generate_equality(self):
        return self.build_comparison(self.choose_column(), ["=", "IS"], self.generate_value())

    def generate_inequality(self):
        return self.build_comparison(
            self.choose_column(), ["<>", "IS NOT", "<", "<=", ">", ">="], self.generate_value()
        )

    def generate_between(self):
        column = self.add_random_collation(self.choose_column())
        return f"{column} BETWEEN {self.generate_value()} AND {self.generate_value()}"

    def generate_null_test(self):
        operator = self.choose(["IS NULL", "NOT NULL", f"IS {self.bind_value(None)}"])
        return f"{self.choose_column()} {operator}"

    def generate_pattern_match(self):
        prefix = "".join(filter(str.isalnum, str(self.choose(get_class_values(self.class_id)))))[:7]
        return self.choose_column() + self.choose([f" LIKE '{prefix}%'", f" GLOB '{prefix}*'"])

    def generate_in_operator(self):
        column = self.add_random_collation(self.choose_column())
        return f"{column} {self.choose(['IN'] * 5 + ['NOT IN'])}"

    def generate_in_list(self):
        values = [self.generate_value() for _ in range(self.choose([1, 2, 3, 8]))]
        return f"{self.generate_in_operator()} ({', '.join(values)})"

    def generate_in_select(self):
        collation = self.choose(["", ""] + [f" COLLATE {name}" for name in COLLATIONS])
        column = self.choose(list(JOINED_COLUMNS))
        return f"{self.generate_in_operator()} (SELECT {column}{collation} FROM o)"

    def generate_rowid_term(self):
        name = "x." + self.choose(["rowid", "id" if self.run.layout.has_key else "oid"])
        rowid = self.run.choose_rowid()
        forms = [rowid, rowid, float(rowid), rowid + 0.5, f" {rowid}", f"{rowid}.0", "a", None]
        if rowid < INT64_MIN + 1024:  # SQLite's seek misses -2^63 as a REAL, though `=` is true
            forms = [rowid, f" {rowid}"]
        first, second = (self.bind_value(self.choose(forms)) for _ in range(2))
        if self.random.random() < 0.3:
            return f"{name} IN ({first}, {second})"
        return self.build_comparison(name, ["=", "IS", "<", "<=", ">", ">="], first)

    def generate_function_term(self):
        """Calls bloom_contains on a catalog, and otherwise bloom_match."""
        layout = self.run.layout
        if layout.is_catalog:
            class_id = self.choose([self.class_id, self.run.choose_class_id()])
            return f"bloom_contains(x.bits, {self.bind_value(class_id)})"
        tokens = re.findall("[A-Za-z0-9]+", str(self.choose(get_class_values(self.class_id))))
        column = self.choose(layout.words_columns or layout.value_columns)
        return f"bloom_match(x.{column}, {self.bind_value(self.choose(tokens or ['absent']))})"

    TERMS = {
        generate_equality: 12,
        generate_in_list: 4,
        generate_in_select: 3,
        generate_inequality: 2,
        generate_between: 1,
        generate_rowid_term: 2,
        generate_null_test: 0.5,
        generate_pattern_match: 0.5,
        generate_function_term: 0.5,
    }

    def generate_condition(self, depth=2):
        form = self.random.random()
        if depth == 0 or form < 0.55:
            return self.random.choices(list(self.TERMS), self.TERMS.values())[0](self)
        if form < 0.58:
            return f"NOT ({self.generate_condition(depth - 1)})"
        operator = self.choose(["AND", "OR"])
        left, right = (self.generate_condition(depth - 1) for _ in range(2))
        return f"({left} {operator} {right})"

    def generate_join_term(self):
        return self.build_comparison(
            self.choose_column(), ["=", "=", "IS"], self.choose_joined_column()
        )

    def generate_join_condition(self):
        form = self.random.random()
        if form < 0.6:
            return self.generate_join_term()
        if form < 0.7:
            first, second = (self.choose_joined_column() for _ in range(2))
            return f"{self.choose_column()} IN ({first}, {second})"
        second = self.choose([self.generate_join_term, self.generate_equality])()
        return f"{self.generate_join_term()} {self.choose(['AND', 'OR'])} {second}"

    # Query forms. Each returns a template, as index_harness.py defines it.

    def generate_select(self):
        column = self.choose_column()
        return f"SELECT x.rowid, {column} FROM {{t}} x WHERE «{self.generate_condition()}»"

    def generate_aggregate(self):
        return f"SELECT count(*), sum(x.tag) FROM {{t}} x WHERE «{self.generate_condition()}»"

    def generate_ordered_select(self):
        self.ordered = True
        order = f"x.rowid {self.choose(['ASC', 'DESC'])} LIMIT {self.choose(['50', '3 OFFSET 1'])}"
        return (
            f"SELECT x.rowid, * FROM {{t}} x WHERE «{self.generate_condition()}» ORDER BY {order}"
        )

    def generate_join(self):
        join = self.choose(["JOIN", "CROSS JOIN", "LEFT JOIN"])
        return f"SELECT o.rowid, x.tag FROM o {join} {{t}} x ON «{self.generate_join_condition()}»"

    def generate_correlated_select(self):
        rows = f"FROM {{t}} x WHERE «{self.generate_join_condition()}»"
        return self.choose(
            [
                f"SELECT o.rowid, (SELECT sum(x.tag) {rows}) FROM o",
                f"SELECT o.rowid FROM o WHERE {self.choose(['', 'NOT'])} EXISTS (SELECT 1 {rows})",
            ]
        )

    def generate_long_join(self):
        """The classes that are in `t` come last in `o`, after the join index has been built."""
        column = self.choose([name for name in self.run.layout.value_columns if name != "custom"])
        other = self.choose([name for name in JOINED_COLUMNS if name != "custom"])
        term = f"x.{column} {self.choose([EQUALS, 'IS'])} o.{other}"
        return (
            f"SELECT o.rowid, x.rowid, {self.choose_column()} FROM o LEFT JOIN {{t}} x ON «{term}»"
        )

    QUERY_FORMS = [generate_select, generate_aggregate, generate_join] * 2
    QUERY_FORMS += [generate_ordered_select, generate_correlated_select]

    def compare_query(self, forms):
        """Compares a query of one of `forms` on `ix` and `t`. Returns its row count."""
        template = self.choose(forms)(self)
        return assert_query_matches_table(self.run.db, template, self.parameters, self.ordered)


class PlannerQueryGenerator(QueryGenerator):
    """Generates the terms and orderings that the index passes on to the B-trees of `t`."""

    OPERATORS = ["=", "IS", "<>", "IS NOT"] + ["<", "<=", ">", ">="] * 2
    CAST_TYPES = ["TEXT", "INT", "REAL", "NUMERIC", "BLOB"]

    def __init__(self, run):
        super().__init__(run, use_literals=run.random.random() < 0.3)
        self.order = None  # the sort keys, LIMIT and OFFSET, if the result may have ties

    # Terms

    def generate_joined_operand(self):
        column = self.choose_joined_column()
        cast = f"CAST({column} AS {self.choose(self.CAST_TYPES)})"
        return self.choose([column] * 4 + [cast, cast, f"+{column}", f"(SELECT {column})"])

    def generate_constant_operand(self):
        value = self.generate_value()
        subquery = f"(SELECT {self.choose_joined_column()} FROM o ORDER BY o.rowid DESC)"
        cast = f"CAST({value} AS {self.choose(self.CAST_TYPES)})"
        return self.choose([value, value, cast, subquery])

    def generate_comparison(self):
        operand = self.generate_constant_operand()
        return self.build_comparison(self.choose_column(), self.OPERATORS, operand)

    def generate_narrow_range(self):
        column = self.choose_column()
        low, high = (self.generate_constant_operand() for _ in range(2))
        lower, upper = self.choose([">", ">=", ">="]), self.choose(["<", "<=", "<="])
        return f"{column} {lower} {low} AND {column} {upper} {self.choose([low, high])}"

    def generate_prefix_match(self):
        value = self.choose(get_class_values(self.class_id))
        text = (value.decode() if isinstance(value, bytes) else str(value)).partition("\0")[0]
        prefix = text[: self.choose([1, 2, 4, 7, 30])]
        operator, wildcard, any_character = self.choose([("LIKE", "%", "_"), ("GLOB", "*", "?")])
        suffix = self.choose([wildcard] * 4 + ["", any_character + wildcard])
        pattern = self.choose(["", "", "", wildcard]) + prefix + suffix
        operand = self.choose([self.bind_value, self.quote_value])(pattern)
        negation = "NOT " * (self.random.random() < 0.05)
        return f"{self.add_random_collation(self.choose_column())} {negation}{operator} {operand}"

    def generate_row_value_range(self):
        """Keyset pagination. SQLite offers only the first field as a constraint."""
        value = self.add_random_collation(self.generate_constant_operand())
        tag = self.bind_value(self.random.randint(0, self.run.last_tag))
        sides = [
            f"({self.choose_column()}, x.tag)",
            f"({self.choose(['', 'SELECT '])}{value}, {tag})",
        ]
        self.random.shuffle(sides)
        return f" {self.choose(['<', '<=', '>', '>='])} ".join(sides)

    def generate_column_comparison(self):
        """Fixes a column to a constant, which SQLite propagates into a comparison with another."""
        column = self.choose([self.choose_column()] * 4 + ["x.rowid"])
        sql = f"SELECT {column} FROM t x WHERE rowid = ?"
        value = (self.run.db.execute(sql, [self.run.choose_rowid()]).fetchone() or [0])[0]
        term = self.build_comparison(self.choose_column(), self.OPERATORS + ["="] * 4, column)
        return f"{column} = {self.bind_value(value)} AND {term}"

    def generate_tag_range(self):
        """`tag` has a B-tree, and its order is close to that of the rowids."""
        low = self.random.randint(0, self.run.last_tag)
        high = low + self.choose([5, 300, 3000, 15_000])
        return f"x.tag BETWEEN {self.bind_value(low)} AND {self.bind_value(high)}"

    def generate_indexed_term(self):
        """Returns a term that the filters serve."""
        layout = self.run.layout
        if layout.is_catalog or (layout.words_columns and self.random.random() < 0.3):
            return self.generate_function_term()
        column = self.choose([n for n in layout.value_columns if n not in layout.unindexed])
        values = [self.generate_value() for _ in range(self.choose([1, 1, 3, 8]))]
        if len(values) == 1:
            return f"x.{column} {self.choose(['=', 'IS'])} {values[0]}"
        return f"x.{column} IN ({', '.join(values)})"

    TERMS = QueryGenerator.TERMS | {
        QueryGenerator.generate_equality: 5,
        QueryGenerator.generate_null_test: 2,
        generate_comparison: 8,
        generate_narrow_range: 4,
        generate_prefix_match: 5,
        generate_row_value_range: 2,
        generate_column_comparison: 3,
        generate_tag_range: 2,
        generate_indexed_term: 4,
    }

    def generate_planner_condition(self):
        """Half of the conditions leave a choice between the filters and the table's plan."""
        form = self.random.random()
        if form < 0.5:
            return self.generate_condition(self.choose([0, 1, 2]))
        if form < 0.7:
            return self.generate_indexed_term()
        return f"{self.generate_indexed_term()} AND {self.generate_condition(1)}"

    def generate_filtered_source(self):
        if self.random.random() < 0.1:
            return "FROM {t} x"
        return f"FROM {{t}} x WHERE «{self.generate_planner_condition()}»"

    def generate_joined_comparison(self):
        operand = self.generate_joined_operand()
        return self.build_comparison(self.choose_column(), self.OPERATORS, operand)

    def generate_joined_between(self):
        """A bound that is a column of the same row is no constraint."""
        bounds = [self.generate_joined_operand()]
        bounds.append(self.choose([self.generate_joined_operand, self.choose_column])())
        self.random.shuffle(bounds)
        return f"{self.choose_column()} BETWEEN {' AND '.join(bounds)}"

    def generate_join_condition(self):
        generators = [self.generate_joined_comparison, self.generate_join_term] * 2
        generators += [self.generate_joined_between]
        terms = [self.choose(generators)()]
        generators += [self.generate_planner_condition] * 2
        terms += [self.choose(generators)() for _ in range(self.choose([0, 1, 1, 2]))]
        self.random.shuffle(terms)
        return " AND ".join(terms)

    def choose_sort_keys(self):
        """Usually returns a prefix of the columns of a B-tree."""
        columns = [self.choose(self.run.layout.value_columns + ["tag", "rowid"])]
        if self.random.random() < 0.6:
            columns = re.match(r"\((.*?)\)", self.choose(self.run.layout.btrees))[1].split(", ")
            columns = columns[: self.choose([1, 2])]
        columns += self.choose([[], [], [], ["rowid"], ["tag"]])
        is_reversed, keys = self.random.random() < 0.5, []
        for column in columns:
            is_descending = (column.endswith(" DESC") != is_reversed) != (
                self.random.random() < 0.1
            )
            key = "x." + column.removesuffix(" DESC")
            if self.random.random() < 0.3:
                key = self.add_random_collation(key)
            nulls = self.choose([""] * 12 + [" NULLS FIRST", " NULLS LAST"])
            keys.append(key + " DESC" * is_descending + nulls)
        return ", ".join(keys)

    # Query forms

    def generate_filtered_aggregate(self):
        return f"SELECT count(*), sum(x.tag), sum(x.tag * x.tag) {self.generate_filtered_source()}"

    def generate_sorted_select(self):
        """Returns only the FROM and WHERE clauses."""
        limit, offset = self.choose([1, 5, 50, 400, -1]), self.choose([0, 0, 0, 3, 100])
        self.order = self.choose_sort_keys(), limit, offset
        return self.generate_filtered_source()

    def generate_extremum(self):
        """Returns the rows of `t` that equal the extremum, which can be any of several values."""
        column = self.choose(self.run.layout.value_columns + ["tag", "rowid"])
        extremum = f"SELECT {self.choose(['min', 'max'])}(x.{column})"
        return (
            f"SELECT count(*), sum(tag) FROM t"
            f" WHERE +{column} IS ({extremum} {self.generate_filtered_source()})"
        )

    def generate_grouped_select(self):
        """Omits the group's key, which can be any of several equal values."""
        keys = self.choose_sort_keys()
        columns = re.sub(r" DESC| NULLS \w+", "", keys)
        source = self.generate_filtered_source()
        form = self.random.random()
        if form < 0.25:
            return f"SELECT count(*) FROM (SELECT DISTINCT {columns} {source})"
        self.ordered = form < 0.6
        order = f" ORDER BY {keys} LIMIT {self.choose([3, 200])}" * self.ordered
        return f"SELECT count(*), sum(x.tag) {source} GROUP BY {columns}{order}"

    def generate_aggregated_join(self):
        join = self.choose(["JOIN", "CROSS JOIN", "LEFT JOIN"])
        return (
            f"SELECT o.rowid, count(*), sum(x.tag) FROM o {join} {{t}} x"
            f" ON «{self.generate_join_condition()}» GROUP BY 1"
        )

    def generate_propagated_constant(self):
        """SQLite replaces the column of `o` with the constant, but keeps the column's affinity."""
        column = self.choose_joined_column()
        value = self.choose(self.run.db.execute(f"SELECT {column} FROM o").fetchall())[0]
        operand = self.choose([self.bind_value, self.quote_value])(value)
        term = self.build_comparison(self.choose_column(), self.OPERATORS + ["="] * 6, column)
        tables = self.choose(["o, {t} x", "o CROSS JOIN {t} x", "{t} x CROSS JOIN o"])
        return f"SELECT count(*), sum(x.tag) FROM {tables} WHERE «{column} = {operand} AND {term}»"

    def generate_correlated_first_row(self):
        order = f"ORDER BY {self.choose_sort_keys()}, x.rowid LIMIT 1"
        rows = f"FROM {{t}} x WHERE «{self.generate_join_condition()}»"
        return f"SELECT o.rowid, (SELECT x.tag {rows} {order}) FROM o"

    def generate_shared_source(self):
        """The statement names the index once, but has two loops over it."""
        return (
            "WITH source AS NOT MATERIALIZED (SELECT * FROM {t})"
            f" SELECT count(*), sum(x.tag) FROM source x WHERE «{self.generate_narrow_range()}»"
            " UNION ALL SELECT count(*), sum(x.tag) FROM o CROSS JOIN source x"
            f" ON «{self.generate_joined_between()}»"
        ).replace(
            " NOT MATERIALIZED", " NOT MATERIALIZED" * (sqlite3.sqlite_version_info >= (3, 35))
        )

    def generate_long_composite_join(self):
        """Runs enough lookups for the index to build its join index, on up to three columns."""
        terms = [self.generate_join_term() for _ in range(self.choose([1, 2, 2, 3]))]
        generate_extra_term = self.choose(
            [self.generate_joined_comparison, self.generate_condition]
        )
        terms += [generate_extra_term() for _ in range(self.choose([0, 0, 1]))]
        self.random.shuffle(terms)
        condition = f"«{' AND '.join(terms)}»"
        order = self.choose(["x.rowid", "x.rowid DESC", f"{self.choose_sort_keys()}, x.rowid"])
        return self.choose(
            [
                f"SELECT o.rowid, (SELECT x.tag FROM {{t}} x WHERE {condition} ORDER BY {order})"
                " FROM o",
                f"SELECT o.rowid, count(*), sum(x.tag) FROM o LEFT JOIN {{t}} x ON {condition}"
                " GROUP BY 1",
                f"SELECT o.rowid, (SELECT sum(x.tag) FROM {{t}} x WHERE {condition}) FROM o",
                f"SELECT o.rowid FROM o WHERE EXISTS (SELECT 1 FROM {{t}} x WHERE {condition})",
            ]
        )

    QUERY_FORMS = [generate_filtered_aggregate, generate_sorted_select] * 4
    QUERY_FORMS += [generate_aggregated_join, generate_propagated_constant] * 2
    QUERY_FORMS += [generate_extremum, generate_grouped_select, generate_correlated_first_row]
    QUERY_FORMS += [QueryGenerator.generate_correlated_select, generate_shared_source]

    def compare_query(self, forms):
        template, db = self.choose(forms)(self), self.run.db
        if self.order:
            return assert_order_matches_table(db, template, *self.order, self.parameters)
        return assert_query_matches_table(db, template, self.parameters, self.ordered)

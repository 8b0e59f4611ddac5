"""Random row-value comparisons return the same rows on an index as on its table.

For `(a, b) IN (SELECT ...)`, SQLite rechecks each field of a virtual table's row with that column's
own affinity and collation. Where that would lose a row, the index may raise an error that suggests
`+((a, b) IN (SELECT ...))`, which must always return the table's rows.
"""

from dataclasses import replace

import pytest
from differential_run import SEEDS, create_run
from index_harness import allow_index_error, assert_query_matches_table
from query_generator import QueryGenerator
from table_layouts import COLLATIONS, JOINED_COLUMNS, LAYOUTS, SMALL_LAYOUTS
from value_classes import get_class_values

ROW_VALUE_LAYOUTS = {name: SMALL_LAYOUTS[name] for name in ("manual", "auto")}
ROW_VALUE_LAYOUTS["collations"] = replace(LAYOUTS["collations"], row_count=1200)


def get_affinity(declaration):
    """Returns NUMERIC for INTEGER and REAL too, since comparisons do not distinguish them."""
    if declaration.startswith(("INT", "REAL", "NUMERIC")):
        return "NUMERIC"
    return "TEXT" if declaration.startswith("TEXT") else "BLOB"


class RowValueGenerator(QueryGenerator):
    def __init__(self, run):
        super().__init__(run)
        self.columns = self.random.sample(run.layout.value_columns, self.choose([2, 2, 2, 3]))
        self.affinities = [get_affinity(run.layout.columns[name]) for name in self.columns]
        self.left_operand = f"({', '.join(f'x.{name}' for name in self.columns)})"
        self.may_fail = False  # whether the index may raise the error that suggests `+((`

    def choose_row_values(self):
        """Returns values that equal, or are in the class of, those of one row of `t`."""
        sql = f"SELECT class_id, {', '.join(self.columns)} FROM t WHERE rowid = ?"
        class_id, *values = self.run.db.execute(sql, [self.run.choose_rowid()]).fetchone()
        return [self.choose([value, self.choose(get_class_values(class_id))]) for value in values]

    def generate_comparison(self):
        fields = [self.add_random_collation(self.bind_value(v)) for v in self.choose_row_values()]
        right_operand = f"({self.choose(['', '', 'SELECT '])}{', '.join(fields)})"
        operands = self.random.sample([self.left_operand, right_operand], 2)
        return f" {self.choose(['=', '=', 'IS', '<>', '<', '<=', '>', '>='])} ".join(operands)

    def generate_in_values(self):
        rows = [self.choose_row_values() for _ in range(self.choose([1, 2, 5]))]
        self.may_fail = any(
            affinity != "NUMERIC" and isinstance(value, (int, float))
            for row in rows
            for affinity, value in zip(self.affinities, row)
        )
        rows = [", ".join(map(self.bind_value, row)) for row in rows]
        if self.random.random() < 0.3:
            return f"{self.left_operand} IN (SELECT {' UNION ALL SELECT '.join(rows)})"
        return f"{self.left_operand} IN (VALUES ({'), ('.join(rows)}))"

    def generate_in_subquery(self):
        fields = []
        for affinity in self.affinities:
            field = self.choose(list(JOINED_COLUMNS))
            field_affinity = get_affinity(JOINED_COLUMNS[field])
            self.may_fail |= affinity != "NUMERIC" and field_affinity != "TEXT"
            if self.random.random() < 0.15:
                field += f" COLLATE {self.choose(COLLATIONS)}"
                self.may_fail = True
            fields.append(field)
        subquery = f"SELECT {', '.join(fields)} FROM o"
        return f"{self.left_operand} {self.choose(['IN'] * 9 + ['NOT IN'])} ({subquery})"

    def generate_join_comparison(self):
        fields = [self.add_random_collation(self.choose_joined_column()) for _ in self.columns]
        operands = self.random.sample([self.left_operand, f"({', '.join(fields)})"], 2)
        return f" {self.choose(['=', '=', 'IS'])} ".join(operands)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["comparison", "in_values", "in_subquery", "join_comparison"])
@pytest.mark.parametrize("name", ROW_VALUE_LAYOUTS)
def test_random_row_values(db, name, form, seed):
    run = create_run(db, ROW_VALUE_LAYOUTS[name], f"row values {name} {form} {seed}")
    tables = "o CROSS JOIN {t} x" if form == "join_comparison" else "{t} x"
    nonempty_count = 0
    for _ in range(4):
        run.update_within_class(db)
        run.fill_joined_table(12)
        for _ in range(15):
            generator = RowValueGenerator(run)
            term = getattr(generator, f"generate_{form}")()
            query = f"SELECT x.tag FROM {tables} WHERE «{term}»"
            with allow_index_error("+((", generator.may_fail):
                nonempty_count += assert_query_matches_table(db, query, generator.parameters) > 0
            if form.startswith("in_"):
                query = f"SELECT x.tag FROM {tables} WHERE «+({term})»"
                assert_query_matches_table(db, query, generator.parameters)
    assert nonempty_count > 3

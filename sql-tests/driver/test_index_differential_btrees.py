"""Random queries return the same rows on an index as on a table that has B-trees, whether the
index runs the table's plan, probes its filters, or switches from one to the other."""

import pytest
from differential_run import SEEDS, create_run
from query_generator import PlannerQueryGenerator
from support import needs_sqlite
from table_layouts import PLANNER_LAYOUTS

QUERIES_PER_ROUND = 80


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_sqlite(3, 37)] * layout.strict)
        for name, layout in PLANNER_LAYOUTS.items()
    ],
)
def test_random_queries_on_a_table_with_btrees(db, name, seed):
    run = create_run(db, PLANNER_LAYOUTS[name], f"btrees {name} {seed}")
    long_forms = [PlannerQueryGenerator.generate_long_composite_join]
    for _ in range(run.layout.round_count):
        run.fill_joined_table(4)
        nonempty_count = run.compare_queries(QUERIES_PER_ROUND, None, PlannerQueryGenerator)
        assert nonempty_count > QUERIES_PER_ROUND // 3
        run.fill_joined_table(40)
        run.compare_queries(4, long_forms, PlannerQueryGenerator)
        for _ in range(3):
            run.apply_random_change(db)

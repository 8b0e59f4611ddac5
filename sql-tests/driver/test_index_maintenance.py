"""A maintained index stays near the size of a new one, and refresh cost follows the changes."""

import pytest
from index_harness import (
    append_rows,
    assert_index_valid,
    count_vm_steps,
    get_status,
    open_indexed_logs,
    parametrize_refresh,
    run_command,
)
from index_reader import Index
from support import query_scalar

SCATTERED_ROWID = "(i * 2654435761) % 4294967291"


def assert_compact(db):
    """Compares bytes per covered row, since refresh=auto leaves some rows pending. Patches have
    their own limit: the size of the other segments, plus 64 KiB."""
    db.execute("CREATE VIRTUAL TABLE fresh USING bloom_index(logs, trace, user)")
    grown_status, fresh_status = get_status(db), get_status(db, "fresh")
    db.execute("DROP TABLE fresh")
    segments = Index(dict(db.execute("SELECT id, bytes FROM ix_data"))).segments
    patch_size = sum(segment.stored_size for segment in segments if segment.is_patch)
    block_size = grown_status["bytes"] - patch_size
    assert patch_size <= block_size + 65536
    assert (
        block_size / grown_status["covered"] <= 2 * fresh_status["bytes"] / fresh_status["covered"]
    )
    assert grown_status["waiting"] <= fresh_status["covered"] / 4
    assert grown_status["groups"] <= 8
    assert grown_status["bytes"] == query_scalar(
        db, "SELECT sum(length(bytes)) FROM ix_data WHERE id > 0"
    )


def run_workload(refresh, initial_row_count, iteration_count, apply_changes):
    db = open_indexed_logs(refresh=refresh, row_count=initial_row_count)
    for iteration in range(1, iteration_count + 1):
        apply_changes(db, iteration)
        if refresh == "manual":
            run_command(db, "refresh")
        if iteration % (iteration_count // 2) == 0:
            assert_compact(db)
    assert_index_valid(db)


@parametrize_refresh
def test_many_small_appends(refresh):
    run_workload(refresh, 0, 200, lambda db, n: append_rows(db, 97 * n, 97))


@parametrize_refresh
@pytest.mark.parametrize(
    "deletion",
    [
        "rowid IN (SELECT rowid FROM logs ORDER BY 1 LIMIT 1000)",
        "rowid IN (SELECT rowid FROM logs ORDER BY 1 LIMIT 1000 OFFSET 1)",
        "(user * 2654435761 + {n} * 40503) % 65521 % 11 = 0",
    ],
    ids=["oldest first", "all but the first", "scattered"],
)
def test_appends_with_old_rows_deleted(refresh, deletion):
    def apply_changes(db, n):
        append_rows(db, 30000 + 1000 * n, 1000)
        db.execute(f"DELETE FROM logs WHERE {deletion.format(n=n)}")

    run_workload(refresh, 10000, 40, apply_changes)


@parametrize_refresh
@pytest.mark.parametrize(
    "rowid", [f"10000 + {SCATTERED_ROWID}", "-i"], ids=["random", "descending"]
)
def test_inserts_out_of_order(refresh, rowid):
    run_workload(refresh, 0, 40, lambda db, n: append_rows(db, 400 * n, 400, rowid))


def test_an_emptied_table_has_an_empty_index():
    db = open_indexed_logs()
    db.execute("DELETE FROM logs")
    run_command(db, "refresh")
    assert get_status(db)["bytes"] == 0
    append_rows(db, 1, 1000)
    assert query_scalar(db, "SELECT count(*) FROM ix_changed WHERE id <= 1000") == 0
    assert_index_valid(db)


@pytest.mark.parametrize(
    "change",
    [
        lambda db: None,
        lambda db: append_rows(db, 10**6, 1000),
        lambda db: db.execute("UPDATE logs SET trace = 'x' WHERE rowid IN (30, 9000)"),
        lambda db: db.execute("DELETE FROM logs WHERE rowid < 3000"),
    ],
    ids=["nothing", "appends", "updates", "deletes"],
)
def test_a_small_refresh_costs_no_more_on_a_large_table(change):
    def measure_refresh_cost(initial_row_count):
        db = open_indexed_logs(row_count=initial_row_count)
        change(db)
        previous_changes = db.total_changes
        return (
            count_vm_steps(db, lambda: run_command(db, "refresh")),
            db.total_changes - previous_changes,
        )

    small, large = measure_refresh_cost(16 * 512), measure_refresh_cost(128 * 512)
    assert large[0] <= 1.2 * small[0]
    assert large[1] <= small[1] + 2


def test_refresh_cost_is_proportional_to_the_pending_rows():
    db = open_indexed_logs(row_count=20000)
    for first, count in (10**5, 10), (10**6, 2000), (10**7, 20000):
        append_rows(db, first, count)
        assert count_vm_steps(db, lambda: run_command(db, "refresh")) <= 30000 + 12 * count


def test_an_append_writes_nothing_to_the_index():
    db = open_indexed_logs()
    previous_changes = db.total_changes
    append_rows(db, 10000, 2000)
    assert db.total_changes - previous_changes == 2000

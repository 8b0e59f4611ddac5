#include "cursor.h"

#include "../maintenance/functions.h"
#include "../source/stored_filter.h"

/* Costs are in rows of a scan. */
static constexpr unsigned VM_STEPS_PER_ROW = 3;
static constexpr int64_t BTREE_ROW_COST = 3;
static constexpr int64_t MIN_BUDGET = 8;
static constexpr int64_t NEGLIGIBLE_COST = 2000; /* 0.1 ms, if it is spent once */
static constexpr int64_t UNLIMITED_BUDGET = INT64_MAX;

/* Resets the current statement, and charges its work to the join index. */
static void stop_scan(bloom_index_cursor *cursor) {
  if (cursor->rows) {
    sqlite3_reset(cursor->rows);
    cursor->join_index.accumulated_cost +=
        (unsigned)sqlite3_stmt_status(cursor->rows, SQLITE_STMTSTATUS_VM_STEP, true) /
        VM_STEPS_PER_ROW;
  }
  cursor->rows = nullptr;
  cursor->is_on_row = false;
}

void bloom_index_cursor_stop(bloom_index_cursor *cursor) {
  stop_scan(cursor);
  bloom_lookup_clear(&cursor->lookup);
}

static void release_plan(bloom_index_cursor *cursor) {
  bloom_statement_cache *cache = &cursor->lookup.context->statements;
  stop_scan(cursor);
  for (int i = 0; i < BLOOM_SCAN_TYPE_COUNT; i++) {
    bloom_release_statement(cache, &cursor->scans[i].statement);
  }
  bloom_lookup_clear(&cursor->lookup);
  bloom_join_index_free(&cursor->join_index);
  cursor->lookup.plan = nullptr;
}

void bloom_index_cursor_free(bloom_index_cursor *cursor) {
  release_plan(cursor);
  bloom_release_statement(&cursor->lookup.context->statements, &cursor->lazy_statement);
  bloom_range_set_free(&cursor->candidates.ranges);
  bloom_range_set_free(&cursor->candidates.recheck_ranges);
  bloom_hash_set_free(&cursor->returned_rowids);
}

static bool start_scan(bloom_index_cursor *cursor, bloom_scan_type type, bloom_error *error) {
  if (!bloom_scan_start(&cursor->lookup, type, &cursor->scans[type], error)) {
    return false;
  }
  cursor->scan_type = type;
  cursor->rows = cursor->scans[type].statement;
  cursor->has_row_filter = cursor->lookup.needs_recheck || type == BLOOM_SCAN_BUDGETED ||
                           cursor->returned_rowids.capacity > 0;
  return true;
}

/* Candidates */

static bool find_candidates(bloom_index_cursor *cursor, bloom_error *error) {
  bloom_lookup *lookup = &cursor->lookup;
  bloom_candidates *candidates = &cursor->candidates;
  if (!(cursor->uses_join_index
            ? bloom_join_index_search(&cursor->join_index, lookup, candidates, error)
            : bloom_search(lookup, candidates, error))) {
    return false;
  }
  cursor->has_searched = true;
  cursor->join_index.accumulated_cost += candidates->search_cost;
  lookup->plan->expects_many_rows = !lookup->context->kinds->stores_filters &&
                                    candidates->read_cost > 8 * (candidates->search_cost + 100);
  return true;
}

/* Replaces the candidate ranges with their matching rows, in the plan's order. */
static bool sort_candidates(bloom_index_cursor *cursor, bloom_error *error) {
  bloom_range_set sorted = {};
  bloom_array array = {.ranges = &cursor->candidates.ranges};
  bool ok = start_scan(cursor, BLOOM_SCAN_SORTED, error);
  if (ok) {
    bloom_bind_array(cursor->rows, 1, &array);
  }
  while (ok && sqlite3_step(cursor->rows) == SQLITE_ROW) {
    int64_t rowid = bloom_index_cursor_get_rowid(cursor);
    ok = bloom_range_set_append(&sorted, (bloom_rowid_range){rowid, rowid}, error);
  }
  ok = ok && bloom_sql_reset(cursor->rows, error);
  stop_scan(cursor);
  bloom_range_set_free(&cursor->candidates.ranges);
  cursor->candidates.ranges = sorted;
  return ok;
}

/* Binds the next range, or stops the scan after the last. */
static void start_next_range(bloom_index_cursor *cursor) {
  const bloom_plan *plan = cursor->lookup.plan;
  const bloom_range_set *ranges = &cursor->candidates.ranges;
  if (cursor->next_range >= ranges->count || !ranges->items) {
    stop_scan(cursor);
    return;
  }
  bool is_reversed = plan->is_rowid_order && plan->order[0].is_descending;
  size_t index = cursor->next_range++;
  bloom_rowid_range range = ranges->items[is_reversed ? ranges->count - 1 - index : index];
  cursor->is_single_row_range = range.first == range.last;
  bloom_bind_range(cursor->rows, range);
}

static bool start_candidates(bloom_index_cursor *cursor, bloom_error *error) {
  if (!cursor->lookup.plan->is_rowid_order && !sort_candidates(cursor, error)) {
    return false;
  }
  if (cursor->candidates.ranges.count == 0) {
    return true;
  }
  if (!start_scan(cursor, BLOOM_SCAN_RANGE, error)) {
    return false;
  }
  cursor->next_range = 0;
  start_next_range(cursor);
  return true;
}

/* The table's plan */

/* Returns the budget of the table's plan once the candidates are known. */
static int64_t compute_remaining_budget(const bloom_index_cursor *cursor) {
  const bloom_candidates *candidates = &cursor->candidates;
  if (!cursor->lookup.plan->uses_btree) {
    return 0;
  }
  if (candidates->read_cost > NEGLIGIBLE_COST &&
      candidates->read_cost > candidates->scan_cost / 3) {
    return UNLIMITED_BUDGET;
  }
  int64_t cost = (int64_t)candidates->read_cost - (cursor->is_first_lookup ? NEGLIGIBLE_COST : 0);
  return cursor->lookup.context->kinds->stores_filters ? 0 : cost / 2;
}

[[gnu::noinline]] static void handle_exhausted_budget(bloom_index_cursor *cursor,
                                                      sqlite3_context *context) {
  bloom_plan *plan = cursor->lookup.plan;
  if (!cursor->has_searched) {
    cursor->has_search_error = !find_candidates(cursor, &cursor->search_error);
    cursor->budget = cursor->has_search_error ? 0 : compute_remaining_budget(cursor);
    plan->failed_searches += plan->failed_searches < 8;
  }
  if (cursor->budget == UNLIMITED_BUDGET) {
    bloom_hash_set_free(&cursor->returned_rowids);
    cursor->has_row_filter = cursor->lookup.needs_recheck;
  } else if (cursor->budget <= 0) {
    /* SQLite has no other way to stop one statement from within. */
    plan->failed_searches = plan->expects_many_rows ? plan->failed_searches : 0;
    cursor->is_over_budget = true;
    sqlite3_result_error(context, "sqlite-bloom switches from the table's plan to its filters", -1);
  }
}

static void visit_examined_row(void *state, sqlite3_context *context, sqlite3_value **) {
  bloom_index_cursor *cursor = state;
  if (cursor->budget != UNLIMITED_BUDGET && --cursor->budget < 0) {
    handle_exhausted_budget(cursor, context);
  }
}

static bool start_budgeted_scan(bloom_index_cursor *cursor, bloom_error *error) {
  bloom_lookup *lookup = &cursor->lookup;
  int64_t search_cost = (int64_t)(cursor->uses_join_index ? cursor->candidates.search_cost
                                                          : lookup->context->search_cost);
  if (lookup->context->kinds->stores_filters) { /* each row costs a read of its filter */
    cursor->budget = 1 + search_cost / 1000;
  } else {
    cursor->budget = MIN_BUDGET + search_cost / (lookup->plan->uses_btree ? BTREE_ROW_COST : 1);
  }
  cursor->budget <<= cursor->is_first_lookup ? 0 : lookup->plan->failed_searches;
  cursor->budget_visitor = (bloom_visitor){visit_examined_row, cursor};
  if (!bloom_lookup_copy_values(lookup, error) || !start_scan(cursor, BLOOM_SCAN_BUDGETED, error)) {
    return false;
  }
  bloom_bind_visitor(cursor->rows, 1, &cursor->budget_visitor);
  return true;
}

/* Rows */

/* Continues after the current statement has ended, with the next range or with the candidates. */
[[gnu::noinline]] static bool continue_scan(bloom_index_cursor *cursor, bloom_error *error) {
  if (cursor->is_over_budget) {
    cursor->is_over_budget = false;
    stop_scan(cursor);
    if (cursor->has_search_error) {
      *error = cursor->search_error;
      return false;
    }
    return start_candidates(cursor, error);
  }
  if (!bloom_sql_reset(cursor->rows, error)) {
    return false;
  }
  if (cursor->scan_type == BLOOM_SCAN_RANGE) {
    start_next_range(cursor);
  } else {
    stop_scan(cursor);
  }
  return true;
}

/* Sets *is_match unless the current row fails a constraint that SQLite will not test. */
static bool recheck_row(bloom_index_cursor *cursor, int64_t rowid, bool *is_match,
                        bloom_error *error) {
  const bloom_lookup *lookup = &cursor->lookup;
  uint64_t keys[BLOOM_MAX_CONSTRAINTS];
  int key_count = 0;
  for (int i = 0; i < lookup->count; i++) {
    const bloom_bound_constraint *bound = &lookup->bound[i];
    int column = bound->constraint.column;
    if (bound->rejects_text &&
        (bloom_is_lazy_column(lookup, column) ||
         sqlite3_column_type(cursor->rows, bloom_get_result_index(lookup->plan, column)) ==
             SQLITE_TEXT)) {
      return bloom_report_row_value(lookup->context, column, "affinity", error);
    }
    if (bound->constraint.op == BLOOM_CONTAINS) {
      keys[key_count++] = bound->key.key;
    }
  }
  const bloom_candidates *candidates = &cursor->candidates;
  if (key_count > 0 && cursor->has_searched &&
      !bloom_range_set_contains(&candidates->recheck_ranges, rowid)) {
    *is_match = cursor->scan_type == BLOOM_SCAN_RANGE ||
                bloom_range_set_contains(&candidates->ranges, rowid);
    return true;
  }
  return key_count == 0 || bloom_probe_stored_filter(&lookup->context->source->rows, rowid, keys,
                                                     key_count, is_match, error);
}

[[gnu::noinline]] static bool filter_row(bloom_index_cursor *cursor, bool *is_match,
                                         bloom_error *error) {
  int64_t rowid = bloom_index_cursor_get_rowid(cursor);
  if (cursor->scan_type == BLOOM_SCAN_RANGE) {
    *is_match = !bloom_hash_set_contains(&cursor->returned_rowids, (uint64_t)rowid);
  } else if (cursor->scan_type == BLOOM_SCAN_BUDGETED && cursor->budget != UNLIMITED_BUDGET &&
             !bloom_hash_set_add(&cursor->returned_rowids, (uint64_t)rowid, error)) {
    return false;
  }
  return !*is_match || !cursor->lookup.needs_recheck || recheck_row(cursor, rowid, is_match, error);
}

bool bloom_index_cursor_advance(bloom_index_cursor *cursor, bloom_error *error) {
  while (cursor->rows) {
    /* Stepping past a range's only row would often read another page. */
    cursor->is_on_row = !(cursor->is_on_row && cursor->is_single_row_range) &&
                        sqlite3_step(cursor->rows) == SQLITE_ROW;
    bool is_match = cursor->is_on_row;
    if (cursor->is_on_row ? cursor->has_row_filter && !filter_row(cursor, &is_match, error)
                          : !continue_scan(cursor, error)) {
      return false;
    }
    if (is_match) {
      break;
    }
  }
  return true;
}

static bool switch_plan(bloom_index_cursor *cursor, bloom_plan *plan, bloom_error *error) {
  bloom_lookup *lookup = &cursor->lookup;
  release_plan(cursor);
  /* Before 3.38, xBestIndex depends on the statistics that a cursor has loaded. */
  if (!bloom_validate_context(lookup->context, error) ||
      (!bloom_sqlite_supports_vtab_in() && !lookup->context->has_btree_indexes &&
       !bloom_load_statistics(lookup->context, error))) {
    return false;
  }
  lookup->plan = plan;
  lookup->hazards = plan->hazards;
  return true;
}

static bool start_lookup(bloom_index_cursor *cursor, bloom_error *error) {
  const bloom_lookup *lookup = &cursor->lookup;
  const bloom_plan *plan = lookup->plan;
  bool is_catalog = lookup->context->kinds->stores_filters;
  bool has_few_rowids =
      lookup->has_rowid_list || (uint64_t)lookup->rowids.last - (uint64_t)lookup->rowids.first <
                                    (is_catalog ? 2 : 256 + lookup->context->search_cost / 4);
  cursor->uses_join_index = false;
  if (!has_few_rowids &&
      !bloom_join_index_prepare(&cursor->join_index, lookup, &cursor->uses_join_index, error)) {
    return false;
  }
  if (has_few_rowids || !(lookup->is_served || cursor->uses_join_index)) {
    return start_scan(cursor, BLOOM_SCAN_TABLE, error);
  }
  if (plan->expects_many_rows || (plan->uses_btree && !cursor->uses_join_index)) {
    return start_budgeted_scan(cursor, error);
  }
  if (!find_candidates(cursor, error)) {
    return false;
  }
  if (plan->uses_btree && cursor->candidates.read_cost > 4 * BLOOM_SEEK_COST) {
    cursor->has_searched = false;
    return start_budgeted_scan(cursor, error);
  }
  return start_candidates(cursor, error);
}

bool bloom_index_cursor_start(bloom_index_cursor *cursor, bloom_plan *plan, sqlite3_value **argv,
                              bloom_error *error) {
  bloom_lookup *lookup = &cursor->lookup;
  stop_scan(cursor);
  cursor->is_first_lookup = lookup->plan != plan;
  if (cursor->is_first_lookup && !switch_plan(cursor, plan, error)) {
    return false;
  }
  for (int i = 0; i < plan->count; i++) {
    if (plan->constraints[i].op == BLOOM_REQUEST) {
      return bloom_serve_request(lookup->context->source, lookup->context->kinds, argv[i], error);
    }
  }
  cursor->has_searched = cursor->is_over_budget = cursor->is_single_row_range = false;
  bloom_hash_set_free(&cursor->returned_rowids);
  return bloom_lookup_bind(lookup, argv, error) &&
         (lookup->is_empty ||
          (start_lookup(cursor, error) && bloom_index_cursor_advance(cursor, error)));
}

/* Columns */

[[gnu::noinline]] static bool read_lazy_column(bloom_index_cursor *cursor, int column,
                                               sqlite3_context *result, bloom_error *error) {
  bloom_query_context *context = cursor->lookup.context;
  const bloom_source_table *table = &context->source->table;
  if (!cursor->lazy_statement || cursor->lazy_column != column) {
    sqlite3_str *sql = sqlite3_str_new(nullptr);
    sqlite3_str_appendf(sql, "SELECT s.\"%w\" FROM %s s WHERE s.%s = ?1",
                        table->columns[column].name, table->qualified_name, table->rowid_name);
    bloom_release_statement(&context->statements, &cursor->lazy_statement);
    cursor->lazy_column = column;
    if (!bloom_acquire_statement(&context->statements, context->source->shadow->db, sql,
                                 &cursor->lazy_statement, error)) {
      return false;
    }
  }
  sqlite3_bind_int64(cursor->lazy_statement, 1, bloom_index_cursor_get_rowid(cursor));
  if (sqlite3_step(cursor->lazy_statement) == SQLITE_ROW) {
    sqlite3_result_value(result, sqlite3_column_value(cursor->lazy_statement, 0));
  }
  return bloom_sql_reset(cursor->lazy_statement, error);
}

bool bloom_index_cursor_read_column(bloom_index_cursor *cursor, int column,
                                    sqlite3_context *context, bloom_error *error) {
  const bloom_lookup *lookup = &cursor->lookup;
  const bloom_source_table *table = &lookup->context->source->table;
  if (column >= table->column_count) {
    return true;
  }
  sqlite3_value *value =
      sqlite3_column_value(cursor->rows, bloom_get_result_index(lookup->plan, column));
  int type = sqlite3_value_type(value);
  /* sqlite3_result_value allocates for every text, which costs a scan a sixth of its time. Only a
   * generated column can have a subtype, such as JSON's, for it to preserve. */
  if (type == SQLITE_INTEGER) {
    sqlite3_result_int64(context, sqlite3_value_int64(value));
  } else if (type == SQLITE_TEXT && table->is_utf8 && !table->columns[column].is_generated) {
    const char *text = (const char *)sqlite3_value_text(value);
    sqlite3_result_text(context, text, sqlite3_value_bytes(value), SQLITE_TRANSIENT);
    return text || BLOOM_FAIL_NO_MEMORY(error);
  } else if (type == SQLITE_NULL && bloom_is_lazy_column(lookup, column)) {
    return read_lazy_column(cursor, column, context, error);
  } else {
    sqlite3_result_value(context, value);
  }
  return true;
}

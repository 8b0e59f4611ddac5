/* Runs a plan. There are two ways to find its rows: the table's own plan, and reading the candidate
 * ranges that the filters or the join index give. Which is cheaper depends on the values, and on
 * how soon the query stops, which SQLite does not say. So where both are possible they compete:
 *
 * 1. The table's plan runs for as many rows as a search costs.
 * 2. The search then says how many rows the candidates hold, and the plan may run for about as
 * many.
 * 3. If it has still not ended, the candidates take over, skipping the rows already returned.
 *
 * The total is a small multiple of the cheaper one's cost. */
#ifndef BLOOM_CURSOR_H
#define BLOOM_CURSOR_H

#include "join_index.h"
#include "scan.h"

/* Set lookup.context, and zero the rest. It must not move. */
typedef struct {
  bool is_on_row;
  bool has_row_filter; /* not every row of `scan` is returned as it is */
  bloom_scan_type scan_type;
  sqlite3_stmt *rows; /* the statement of scans[scan_type], if it has been started */
  size_t next_range;
  bool is_single_row_range;
  bloom_candidates candidates;

  int64_t budget; /* the rows that the table's plan may still examine */
  bool has_searched;
  bool is_over_budget;
  bool is_first_lookup;
  bool uses_join_index;
  bloom_visitor budget_visitor;
  bloom_hash_set returned_rowids; /* while the candidates may still take over */
  bool has_search_error;
  bloom_error search_error;

  bloom_scan scans[BLOOM_SCAN_TYPE_COUNT];
  sqlite3_stmt *lazy_statement;
  int lazy_column;
  bloom_join_index join_index;
  bloom_lookup lookup;
} bloom_index_cursor;

/* `argv` holds the value of each constraint of `plan`. A query with OR gives one cursor several
 * plans in turn. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_index_cursor_start(bloom_index_cursor *cursor,
                                                           bloom_plan *plan, sqlite3_value **argv,
                                                           bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_index_cursor_advance(bloom_index_cursor *cursor,
                                                             bloom_error *error);

/* Makes that column of the current row the result of `context`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_index_cursor_read_column(bloom_index_cursor *cursor,
                                                                 int column,
                                                                 sqlite3_context *context,
                                                                 bloom_error *error);

static inline int64_t bloom_index_cursor_get_rowid(const bloom_index_cursor *cursor) {
  return sqlite3_column_int64(cursor->rows, 0);
}

/* Ends the current lookup. Its plan is not read again unless it is passed to the next. */
BLOOM_INTERNAL void bloom_index_cursor_stop(bloom_index_cursor *cursor);

BLOOM_INTERNAL void bloom_index_cursor_free(bloom_index_cursor *cursor);

#endif

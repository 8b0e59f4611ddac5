/* The SELECT statements that read a lookup's rows from the source table. */
#ifndef BLOOM_SCAN_H
#define BLOOM_SCAN_H

#include "lookup.h"

/* Parameters 1 and 2 are the caller's to bind. */
typedef enum : uint8_t {
  BLOOM_SCAN_TABLE,    /* leaves the plan to SQLite */
  BLOOM_SCAN_BUDGETED, /* the same, and calls the visitor ?1 for each row that it examines */
  BLOOM_SCAN_RANGE,    /* reads the rowids from ?1 to ?2 */
  BLOOM_SCAN_SORTED,   /* returns only the rowids in the array of ranges ?1, in the plan's order */
  BLOOM_SCAN_TYPE_COUNT
} bloom_scan_type;

/* A zeroed struct has no statement. */
typedef struct {
  sqlite3_stmt *statement; /* returns the rowid, then each column that the plan uses */
  uint64_t forms;          /* the pushdown that it was built for */
} bloom_scan;

/* Prepares scan->statement, which must be reset, and binds the lookup's values. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_scan_start(bloom_lookup *lookup, bloom_scan_type type,
                                                   bloom_scan *scan, bloom_error *error);

/* Returns the index of `column` in the statement's result, or 0 if the plan does not use it. */
static inline int bloom_get_result_index(const bloom_plan *plan, int column) {
  int bit = column < 63 ? column : 63;
  return plan->used_columns >> bit & 1
             ? __builtin_popcountll(plan->used_columns << (63 - bit)) + column - bit
             : 0;
}

/* Whether the statement returns NULL for `column`, which is then read by its rowid on demand. */
static inline bool bloom_is_lazy_column(const bloom_lookup *lookup, int column) {
  const bloom_query_context *context = lookup->context;
  return (column < 63 && lookup->plan->lazy_columns >> column & 1) ||
         (context->kinds->stores_filters && column == context->source->table.indexed_columns[0]);
}

#endif

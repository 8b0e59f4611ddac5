/* A plan: the constraints and the order that xBestIndex has accepted for one loop of a statement.
 *
 * SQLite tests each constraint again on every row that it is given. So the index only has to return
 * all the rows that satisfy it. The exceptions are function calls, which it answers exactly where
 * it can, so that each runs once and a catalog reads no filter. */
#ifndef BLOOM_PLAN_H
#define BLOOM_PLAN_H

#include "../kinds/constraint.h"

constexpr int BLOOM_MAX_CONSTRAINTS = 15;
constexpr int BLOOM_MAX_ORDER_TERMS = 6;

typedef struct {
  int column;
  bool is_descending;
} bloom_order_term;

/* What the text of the plan's statement reveals; see hazards.h. */
typedef struct {
  unsigned list_collations; /* that an IN list may be compared with */
  unsigned named_collations;
  unsigned row_value_collations;
  unsigned misplaced_calls; /* a bit for each bloom_operator that may come from an ON clause */
  bool may_omit_contains;   /* as well, so SQLite may not evaluate an ignored bloom_contains */
  bool is_inspected;
  bool is_affinity_inspected;
  bool has_untyped_operands; /* no operand has an affinity */
  bool has_plain_operands;   /* no comparison on a non-numeric column has numeric affinity */
  bool has_row_value_in;
  bool may_misreport_range; /* a row value is compared under another collation */
  bool has_outer_join;
  bool may_hide_pattern; /* a LIKE with ESCAPE or COLLATE is not offered */
} bloom_hazards;

typedef struct {
  uint64_t used_columns; /* a bit for each column; the last stands for all from there on */
  uint64_t lazy_columns; /* those that are read only if SQLite asks for them */
  int count;
  bloom_constraint constraints[BLOOM_MAX_CONSTRAINTS];
  int order_count;
  bloom_order_term order[BLOOM_MAX_ORDER_TERMS];
  bool is_rowid_order; /* or has no order, so rowid ranges can be read one after another */
  bool uses_btree;     /* the table's own plan seeks or orders by a B-tree index */

  /* Cursors update the rest. It persists for the life of the prepared statement. */
  bloom_hazards hazards;
  bool expects_many_rows;   /* so a scan may find the first before a search would */
  unsigned failed_searches; /* consecutive ones that did not beat the table's plan */
} bloom_plan;

/* An idxStr is the plan's description, followed in the same allocation by the plan. */
static inline size_t bloom_get_plan_offset(const char *description) {
  return strlen(description) / 8 * 8 + 8;
}

static inline bloom_plan *bloom_get_plan(const char *description) {
  return (bloom_plan *)(description + bloom_get_plan_offset(description));
}

#endif

/* Estimates a plan's cost in the units of SQLite's planner, which takes a table without statistics
 * to have a million rows. The estimates choose the join order, and whether an OR runs as a union.
 */
#ifndef BLOOM_COST_H
#define BLOOM_COST_H

#include "context.h"
#include "plan.h"

typedef struct {
  double cost;
  double row_count;
  bool has_common_value; /* the filters serve only columns whose values are in most blocks */
} bloom_cost;

BLOOM_INTERNAL bloom_cost bloom_estimate_cost(const bloom_query_context *context,
                                              const bloom_plan *plan, bool is_offered_constraints);

#endif

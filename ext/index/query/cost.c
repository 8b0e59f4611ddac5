#include "cost.h"

#include <math.h>

static constexpr double TABLE_ROW_COUNT = 1e6;
static constexpr double ROW_COST = 4;
static constexpr double ROWS_PER_KEY = 4; /* of a rare value */
/* A value need not be rare. For fewer rows, SQLite would scan a joined table for each. */
static constexpr double MIN_FILTER_ROW_COUNT = 100;
static constexpr double LIST_SIZE = 4;

static bool can_seek(bloom_constraint constraint) {
  return constraint.uses_btree && !constraint.needs_skip_scan;
}

/* Returns the fraction of rows that hold any one value of `constraint`'s column, if the sample has
 * shown that to be large, or else 0. */
static double get_sampled_selectivity(const bloom_query_context *context,
                                      bloom_constraint constraint) {
  int column = bloom_find_serving_column(context, constraint.column, BLOOM_EQUAL, 0);
  return column >= 0 && constraint.op <= BLOOM_IN ? context->sample.selectivities[column] : 0;
}

static double estimate_selectivity(const bloom_query_context *context,
                                   bloom_constraint constraint) {
  bloom_operator op = constraint.op;
  double value_count = op == BLOOM_IN ? LIST_SIZE : 1;
  double sampled = get_sampled_selectivity(context, constraint);
  if (op == BLOOM_REQUEST ||
      (op <= BLOOM_IN && bloom_is_rowid(&context->source->table, constraint.column))) {
    return value_count / TABLE_ROW_COUNT;
  }
  if (sampled > 0) {
    return fmin(value_count * sampled, 1);
  }
  if (constraint.is_served || (can_seek(constraint) && (op <= BLOOM_IN || op == BLOOM_IS_NULL))) {
    return value_count * ROWS_PER_KEY / TABLE_ROW_COUNT;
  }
  return op <= BLOOM_IS_NULL || bloom_is_call(op) ? 0.25 : 1;
}

/* A plan reads the rows of its most selective access path, and each further constraint makes it a
 * little cheaper. A lookup is priced as low as a B-tree's: if a join turns out to need many, the
 * cursor builds a join index. */
bloom_cost bloom_estimate_cost(const bloom_query_context *context, const bloom_plan *plan,
                               bool is_offered_constraints) {
  double selectivity = 1;
  double filter_fraction = 1;
  double btree_fraction = 1;
  bool has_served = false;
  for (int i = 0; i < plan->count; i++) {
    bloom_constraint constraint = plan->constraints[i];
    double fraction = estimate_selectivity(context, constraint);
    selectivity *= fraction;
    has_served |= constraint.is_served;
    if (constraint.is_served && get_sampled_selectivity(context, constraint) == 0) {
      filter_fraction = fmin(filter_fraction, fraction);
    }
    if (can_seek(constraint) || constraint.op == BLOOM_REQUEST ||
        (constraint.op < BLOOM_IS_NULL &&
         bloom_is_rowid(&context->source->table, constraint.column))) {
      /* The two ends of a range multiply, as in SQLite's own estimates. */
      btree_fraction = bloom_is_range(constraint.op) && btree_fraction > 0.1
                           ? btree_fraction * btree_fraction * fraction
                           : fmin(btree_fraction, fraction);
    }
  }
  double read_count = TABLE_ROW_COUNT * fmin(filter_fraction, btree_fraction);
  /* A plain scan, and its sort, must cost no more than those for one arm of an OR. */
  selectivity = is_offered_constraints ? selectivity : 0.25;
  double term_count = is_offered_constraints ? fmin(plan->count, 4) : 2;
  return (bloom_cost){.cost = ROW_COST * read_count * pow(0.9, term_count),
                      .row_count =
                          fmax(TABLE_ROW_COUNT * selectivity,
                               filter_fraction < btree_fraction ? MIN_FILTER_ROW_COUNT : 1),
                      .has_common_value = has_served && filter_fraction == 1};
}

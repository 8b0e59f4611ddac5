/* The column of a bloom_catalog, whose values are filters, for bloom_contains. */
#include "column_kind.h"

static bool add_key_clause(const bloom_bound_constraint *bound, bloom_key_query *query,
                           bloom_error *error) {
  return bloom_key_query_add(query, bound->key.key, error) &&
         bloom_key_query_end_clause(query, false, error);
}

const bloom_column_kind *bloom_get_filters_kind(void) {
  static const bloom_column_kind kind = {
      .module_name = "bloom_catalog",
      .keyword = "",
      .example_format = "bloom_contains(%s, value)",
      .operators = 1 << BLOOM_CONTAINS,
      .max_rows_per_block = 1,
      .add_clauses = add_key_clause,
  };
  return &kind;
}

/* What the queries on one index share. */
#ifndef BLOOM_CONTEXT_H
#define BLOOM_CONTEXT_H

#include "../kinds/registry.h"
#include "../source/btree_indexes.h"
#include "../source/row_sample.h"
#include "../source/source.h"
#include "statement_cache.h"

/* Which constraints xBestIndex asks SQLite to omit. Only hazards.c changes it. */
typedef enum : uint8_t {
  BLOOM_OMIT_DEFAULT,
  BLOOM_OMIT_NONE,
  BLOOM_OMIT_CALLS,
  BLOOM_OMIT_TEXT_COMPARISONS, /* those on columns without numeric affinity */
} bloom_omit_policy;

/* Set the first two fields, and zero the rest. */
typedef struct {
  bloom_source *source;
  const bloom_column_kinds *kinds;
  bloom_omit_policy omit_policy;
  uint64_t search_cost; /* of the latest search of the filters, in rows of a scan */

  /* The rest is valid for this generation of the source's validation. */
  unsigned generation;
  bloom_statement_cache statements;
  bool has_btree_indexes;
  bloom_btree_indexes btree_indexes;
  bloom_row_sample sample;
} bloom_query_context;

/* Validates the source, and discards what a schema change has outdated. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_validate_context(bloom_query_context *context,
                                                         bloom_error *error);

/* Reads context->btree_indexes and context->sample, unless they are current. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_load_statistics(bloom_query_context *context,
                                                        bloom_error *error);

/* Whether `constraint` compares a value with a column that does not have numeric affinity. */
static inline bool bloom_is_text_comparison(const bloom_source_table *table,
                                            bloom_constraint constraint) {
  return (bloom_is_equality(constraint.op) || bloom_is_range(constraint.op)) &&
         bloom_get_affinity(table, constraint.column) != BLOOM_NUMERIC_AFFINITY;
}

BLOOM_INTERNAL void bloom_query_context_free(bloom_query_context *context);

/* Returns the first indexed column from number `first` on whose filters serve `op` on the source
 * table's `column`, or -1. */
BLOOM_INTERNAL int bloom_find_serving_column(const bloom_query_context *context, int column,
                                             bloom_operator op, int first);

#endif

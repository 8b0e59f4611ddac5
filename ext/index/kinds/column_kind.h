/* The interface of a column kind, which decides what an index stores for a column and which
 * constraints that serves. To add a kind, write one file and list it here and in registry.c. */
#ifndef BLOOM_COLUMN_KIND_H
#define BLOOM_COLUMN_KIND_H

#include "constraint.h"
#include "keys.h"

typedef struct {
  const char *module_name;
  const char *keyword;        /* follows the column's name in the definition; may be "" */
  const char *example_format; /* a search term, with %s for the column's name */
  unsigned operators;         /* a bit for each bloom_operator that it serves */

  /* Adds the keys of `value`, which is not NULL. nullptr for a kind whose values are filters: each
   * row then has its own summaries, which are copied from its filter. */
  bool (*extract_keys)(sqlite3_value *value, bloom_key_buffer *buffer, bloom_error *error);
  size_t keys_per_block;
  int64_t max_rows_per_block;
  unsigned recent_key_bits; /* see bloom_key_buffer; 0 unless its keys often repeat */
  bool has_ngrams;

  /* Adds clauses that the summary of every row that satisfies `bound` passes, or none. */
  bool (*add_clauses)(const bloom_bound_constraint *bound, bloom_key_query *query,
                      bloom_error *error);
} bloom_column_kind;

BLOOM_INTERNAL const bloom_column_kind *bloom_get_values_kind(void);
BLOOM_INTERNAL const bloom_column_kind *bloom_get_words_kind(void);
BLOOM_INTERNAL const bloom_column_kind *bloom_get_substrings_kind(void);
BLOOM_INTERNAL const bloom_column_kind *bloom_get_filters_kind(void);

#endif

/* Finds the kind of each column of a definition. */
#ifndef BLOOM_REGISTRY_H
#define BLOOM_REGISTRY_H

#include "../source/definition.h"
#include "column_kind.h"

typedef struct {
  const bloom_column_kind *items[BLOOM_MAX_INDEXED_COLUMNS];
  int count;
  /* For a block, which holds the keys of all the columns. */
  size_t keys_per_block;
  int64_t max_rows_per_block;
  unsigned recent_key_bits;
  unsigned repeat_count; /* of each key that is not an n-gram; see keys.h */
  bool has_ngrams;
  bool has_patches;    /* a row has few enough keys to be worth listing */
  bool stores_filters; /* the one column's values are filters, so there are no blocks */
} bloom_column_kinds;

[[nodiscard]] BLOOM_INTERNAL bool bloom_resolve_column_kinds(const bloom_definition *definition,
                                                             bloom_column_kinds *kinds,
                                                             bloom_error *error);

/* The caller frees *buffer, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_open_block_buffer(const bloom_column_kinds *kinds,
                                                          bool is_utf8, bloom_key_buffer *buffer,
                                                          bloom_error *error);

/* Adds the keys of the indexed columns, which `row` returns after the rowid. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_extract_row_keys(const bloom_column_kinds *kinds,
                                                         sqlite3_stmt *row,
                                                         bloom_key_buffer *buffer,
                                                         bloom_error *error);

#endif

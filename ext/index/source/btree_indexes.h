/* The source table's B-tree indexes, as far as they have plain columns. The planner uses them to
 * predict the table's own plan; no result depends on them. */
#ifndef BLOOM_BTREE_INDEXES_H
#define BLOOM_BTREE_INDEXES_H

#include "source_table.h"

constexpr int BLOOM_MAX_BTREE_COLUMNS = 6;

typedef struct {
  int columns[BLOOM_MAX_BTREE_COLUMNS];
  unsigned collations[BLOOM_MAX_BTREE_COLUMNS];
  int column_count;
} bloom_btree_index;

/* A zeroed struct is empty. The caller frees `items`. */
typedef struct {
  bloom_btree_index *items;
  size_t count;
  size_t capacity;
  bool may_skip_scan; /* ANALYZE has run, so SQLite may seek by a column that is not the first */
} bloom_btree_indexes;

/* Replaces the contents of *indexes. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_btree_indexes(const bloom_shadow *shadow,
                                                           const char *table_name,
                                                           bloom_btree_indexes *indexes,
                                                           bloom_error *error);

#endif

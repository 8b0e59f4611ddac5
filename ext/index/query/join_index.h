/* The counterpart of SQLite's automatic index, which a virtual table does not get. Once a cursor's
 * lookups have cost about as much as a scan, it reads into memory one key for each row, of all the
 * columns that the plan tests for equality. That takes 16 bytes a row until the statement ends. */
#ifndef BLOOM_JOIN_INDEX_H
#define BLOOM_JOIN_INDEX_H

#include "../../../core/key_set.h"
#include "search.h"

/* A zeroed struct is not built. */
typedef struct {
  uint64_t accumulated_cost; /* of the lookups so far, in rows of a scan */
  uint64_t build_threshold;  /* 0 until the table's size has been estimated */
  uint64_t table_row_count;  /* an estimate */
  unsigned constraints;      /* a bit for each one in the key; 0 if it is not built */
  unsigned fallback_columns; /* a bit for each key column that holds a non-canonical number */
  bool expires_on_write;
  int change_count;      /* sqlite3_total_changes when it was built */
  bloom_key_set entries; /* the high bits of each row's key, then the row's index in `rowids` */
  int64_t *rowids;
  size_t row_count;
  size_t capacity;
} bloom_join_index;

/* Builds the index if that has become worthwhile, and sets *is_usable if it can serve `lookup`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_join_index_prepare(bloom_join_index *index,
                                                           const bloom_lookup *lookup,
                                                           bool *is_usable, bloom_error *error);

/* As bloom_search. The index must be usable. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_join_index_search(const bloom_join_index *index,
                                                          const bloom_lookup *lookup,
                                                          bloom_candidates *candidates,
                                                          bloom_error *error);

BLOOM_INTERNAL void bloom_join_index_free(bloom_join_index *index);

#endif

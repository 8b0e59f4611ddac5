/* Sets of rowids, as ranges of consecutive rowids. A zeroed struct is the empty set. */
#ifndef BLOOM_ROWID_RANGES_H
#define BLOOM_ROWID_RANGES_H

#include "../../common/error.h"

/* Both ends are included. */
typedef struct {
  int64_t first;
  int64_t last;
} bloom_rowid_range;

#define BLOOM_ALL_ROWIDS ((bloom_rowid_range){INT64_MIN, INT64_MAX})

typedef struct {
  bloom_rowid_range *items;
  size_t count;
  size_t capacity;
} bloom_range_set;

/* Ranges may be added in any order, and may overlap. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_range_set_add(bloom_range_set *ranges,
                                                      bloom_rowid_range range, bloom_error *error);

/* The same, but never merges `range` with the previous one. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_range_set_append(bloom_range_set *ranges, bloom_rowid_range range, bloom_error *error);

/* Removes the rowids outside `bounds`. */
BLOOM_INTERNAL void bloom_range_set_clip(bloom_range_set *ranges, bloom_rowid_range bounds);

/* Sorts the ranges, and merges those that overlap or are adjacent. */
BLOOM_INTERNAL void bloom_range_set_normalize(bloom_range_set *ranges);

/* Keeps only the rowids that `other` has too. Normalizes intersection. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_range_set_intersect(bloom_range_set *ranges, bloom_range_set *other, bloom_error *error);

/* `ranges` must be normalized. */
BLOOM_INTERNAL bool bloom_range_set_contains(const bloom_range_set *ranges, int64_t rowid);

/* Binds its ends as ?1 and ?2. */
BLOOM_INTERNAL void bloom_bind_range(sqlite3_stmt *statement, bloom_rowid_range range);

BLOOM_INTERNAL void bloom_range_set_free(bloom_range_set *ranges);

#endif

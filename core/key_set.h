/* Collects keys, and returns them sorted and deduplicated.
 *
 * New keys are appended after the sorted prefix, and merged into it when the array is full. Memory
 * is at most 20 bytes per distinct key plus 16 KB, regardless of duplicates. Unlike a hash table,
 * it takes linear time for any keys. A zeroed struct is an empty set. */
#ifndef BLOOM_KEY_SET_H
#define BLOOM_KEY_SET_H

#include "base.h"

/* Keeps `keys`, including its unsorted tail, below SQLite's 2 GiB allocation limit. */
constexpr int BLOOM_MAX_KEYS = 150000000;

typedef struct {
  uint64_t *keys;
  size_t sorted_count; /* the length of the distinct, ascending prefix */
  size_t count;
  size_t capacity;
} bloom_key_set;

BLOOM_INTERNAL bloom_status bloom_key_set_add(bloom_key_set *set, const bloom_allocator *allocator,
                                              const uint64_t *keys, size_t count);

/* Merges the unsorted tail, so that all set->count keys are distinct and ascending. */
BLOOM_INTERNAL bloom_status bloom_key_set_sort_unique(bloom_key_set *set,
                                                      const bloom_allocator *allocator);

/* Sorts `count` keys into `output`, and returns how many are distinct. Clobbers `input`. */
BLOOM_INTERNAL size_t bloom_sort_unique_keys(uint64_t *output, uint64_t *input, size_t count);

BLOOM_INTERNAL void bloom_key_set_free(bloom_key_set *set, const bloom_allocator *allocator);

#endif

/* A parsed filter that is probed many times. A large key list gets a directory once its probes
 * have paid for one, so that a miss reads one word and not four scattered keys. */
#ifndef BLOOM_PREPARED_FILTER_H
#define BLOOM_PREPARED_FILTER_H

#include "format.h"

/* Set `view` and `allocator`, and zero the other fields. */
typedef struct {
  bloom_filter_view view;
  bloom_allocator allocator;
  size_t probe_count;
  /* For each range of keys, the index of its first key in the high half, and a 32-bit Bloom filter
   * of its keys in the low half. One more word ends the last range. nullptr until it is built. */
  uint64_t *buckets;
  size_t bucket_count;
} bloom_prepared_filter;

/* Equals bloom_view_contains. If the directory cannot be allocated, it works without one. */
BLOOM_INTERNAL bool bloom_prepared_filter_contains(bloom_prepared_filter *filter, uint64_t key);

/* Frees the directory, but not view.blob. */
BLOOM_INTERNAL void bloom_prepared_filter_free(bloom_prepared_filter *filter);

#endif

/* Tests whether a bloom table contains a key, and decides what to cache. */
#ifndef BLOOM_MEMBERSHIP_H
#define BLOOM_MEMBERSHIP_H

#include "store.h"

/* Both test the newest `generation_count` generations, or all if there are fewer. */

/* Reads nothing from the database. The result holds for the cached root. */
BLOOM_INTERNAL bloom_membership bloom_probe_cache(const bloom_cache *cache, size_t generation_count,
                                                  uint64_t key);

/* Requires a preceding bloom_store_refresh. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_contains(bloom_store *store, size_t generation_count,
                                                       uint64_t key, bool *is_present,
                                                       bloom_error *error);

#endif

/* Adds keys to a bloom table, and schedules the compactions that move them into its layers. */
#ifndef BLOOM_PENDING_KEYS_H
#define BLOOM_PENDING_KEYS_H

#include "store.h"

/* Adds `key` to the newest generation and sets *is_added, unless any generation contains it. With
 * `renew`, only the newest generation is tested. This is a whole write. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_add(bloom_store *store, uint64_t key, bool renew,
                                                  bool *is_added, bloom_error *error);

/* These two are parts of a write, which the caller begins and finishes. */

/* Adds the keys of a key list to the newest generation. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_store_add_key_list(bloom_store *store, const bloom_filter_view *list, bloom_error *error);

/* Moves all pending keys into the layers. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_compact(bloom_store *store, bloom_error *error);

#endif

/* Operations on a whole generation of a bloom table: creating and deleting it, and converting it
 * to and from a filter in memory. Each requires a current root. */
#ifndef BLOOM_GENERATIONS_H
#define BLOOM_GENERATIONS_H

#include "../../core/filter.h"
#include "store.h"

/* A subset of a generation's layers: bit i stands for layer i. */
typedef uint32_t bloom_layer_mask;

/* Appends an empty layer, which has no pages, to the newest generation. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_append_empty_layer(bloom_root *root, bloom_layer_params params, bloom_error *error);

/* Appends the layer that the growth policy chooses for `key_count` more keys. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_grow_newest_generation(bloom_root *root, uint64_t key_count,
                                                               bloom_error *error);

/* Deletes the generations after the first `count`, and the pages of the key trees, which must be
 * empty. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_delete_older_generations(bloom_store *store, size_t count,
                                                                 bloom_error *error);

/* Creates *filter from generation `index`, without the layers in `skipped`. The newest generation
 * also gets the pending keys, and then those in `keys`, which may be nullptr. The filter's
 * checksums are not updated. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_generation(bloom_store *store, size_t index,
                                                        bloom_layer_mask skipped,
                                                        bloom_key_array *keys, bloom_filter *filter,
                                                        bloom_error *error);

/* Replaces the pending keys and the newest generation's layers, except those in `retained`, with
 * the layers of `view`. Writes only the layers that differ. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_write_newest_generation(bloom_store *store,
                                                                const bloom_filter_view *view,
                                                                bloom_layer_mask retained,
                                                                bloom_error *error);

/* Sets *key_count to the estimate of all generations' keys, or to -1 if a layer is saturated. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_estimate_table_keys(bloom_store *store, int64_t *key_count,
                                                            bloom_error *error);

/* Reads and verifies every page in use, bypassing the caches. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_verify_table(bloom_store *store, bloom_error *error);

#endif

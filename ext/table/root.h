/* The root of a bloom table, which is row 0 of its shadow table, and the structures it describes.
 * docs/format.md is the specification.
 *
 * A key moves from the log to the active tree, and from there into the newest layer:
 *
 *   log -> active tree -> frozen tree -> position batches -> pages of the newest layer
 *
 * The log and the trees hold exact keys, called pending. The table contains a key if it is pending
 * or if all its bits are set in one layer, so every connection gives the same answer.
 *
 * Pending keys set no bits in the cached layers. Those bits would cause false positives that a new
 * connection does not see, so a key that INSERT skipped as present would be lost. */
#ifndef BLOOM_ROOT_H
#define BLOOM_ROOT_H

#include "../../core/probe.h"
#include "key_tree.h"

constexpr int BLOOM_ROOT_ID = 0;
constexpr int BLOOM_TABLE_LAYOUT = 3;
constexpr int BLOOM_MAX_GENERATIONS = 32;
constexpr int BLOOM_LOG_CAPACITY = 60;

/* A compaction rewrites this many bytes of a layer at a time. A bit's offset fits in 24 bits. */
constexpr int BLOOM_WINDOW_SIZE = 512 * BLOOM_PAGE_SIZE;
constexpr int BLOOM_MAX_BATCH_COUNT = 1 << 16;

/* One fixed or scalable filter. A table has one unless the `generations` option is set. */
typedef struct {
  double target_fpr; /* 0 for a fixed filter */
  unsigned layer_count;
  bloom_stored_layer layers[BLOOM_MAX_LAYERS]; /* the oldest first */
} bloom_generation;

/* A zeroed struct has no generation, which means that the root is not loaded. */
typedef struct {
  size_t generation_count;
  bloom_generation *generations[BLOOM_MAX_GENERATIONS]; /* the newest first */
  bloom_key_tree active;
  bloom_key_tree frozen; /* empty unless a compaction is in progress */
  uint64_t batch_count;  /* the position batches that the frozen tree needs */
  uint64_t written_batch_count;
  uint64_t compacted_bit_count; /* the set bits in the newest layer's compacted_size bytes */
  size_t log_count;
  uint64_t log[BLOOM_LOG_CAPACITY];
} bloom_root;

/* Fills in the zeroed *root. Free it also on failure. */
BLOOM_INTERNAL bloom_status bloom_root_parse(const uint8_t *bytes, size_t size, bloom_root *root);

BLOOM_INTERNAL size_t bloom_root_get_size(const bloom_root *root);
BLOOM_INTERNAL void bloom_root_serialize(const bloom_root *root, uint8_t *bytes);

/* Appends `key` to the log of a serialized root, which must not be full. */
BLOOM_INTERNAL void bloom_root_append_key(uint8_t *bytes, uint64_t key);

/* Inserts an empty generation at `index`. Returns nullptr if allocation fails. */
BLOOM_INTERNAL bloom_generation *bloom_root_insert_generation(bloom_root *root, size_t index,
                                                              double target_fpr);

/* Frees the generations after the first `count`. */
BLOOM_INTERNAL void bloom_root_truncate(bloom_root *root, size_t count);

/* Returns the lowest region that no layer uses. */
BLOOM_INTERNAL unsigned bloom_root_find_free_region(const bloom_root *root);

/* Returns the newest layer of the newest generation, which must have one. */
BLOOM_INTERNAL bloom_stored_layer *bloom_root_get_newest_layer(const bloom_root *root);

BLOOM_INTERNAL uint64_t bloom_root_count_pending_keys(const bloom_root *root);

/* Empties the frozen tree, and resets the state of its compaction. */
BLOOM_INTERNAL void bloom_root_clear_compaction(bloom_root *root);

BLOOM_INTERNAL void bloom_root_free(bloom_root *root);

/* Returns the target_fpr of a generation that stores the fixed or scalable `view`. */
static inline double bloom_get_generation_fpr(const bloom_filter_view *view) {
  return view->kind == BLOOM_SCALABLE ? bloom_view_get_target_fpr(view) : 0;
}

/* Returns the total bytes of the layers' bit arrays. */
BLOOM_INTERNAL uint64_t bloom_generation_get_size(const bloom_generation *generation);

/* Computes the statistics of the layers. They leave out the pending keys. */
BLOOM_INTERNAL void bloom_generation_compute_stats(const bloom_generation *generation,
                                                   bloom_filter_stats *stats);

#endif

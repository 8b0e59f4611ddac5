/* Membership tests and statistics for a filter of any kind. None allocates or modifies it. */
#ifndef BLOOM_PROBE_H
#define BLOOM_PROBE_H

#include "format.h"

/* Returns false if `key` is definitely absent. */
BLOOM_INTERNAL bool bloom_view_contains(const bloom_filter_view *view, uint64_t key);

/* Returns true if `key` is among the `count` keys of a key list from index `first`. */
BLOOM_INTERNAL bool bloom_search_key_list(const bloom_filter_view *list, size_t first, size_t count,
                                          uint64_t key);

typedef struct {
  double fpr;       /* the probability that an absent key is reported present */
  double key_count; /* estimated, but exact for a key list; not finite if a layer is saturated */
  double older_layers_fpr; /* the FPR without the newest layer */
  unsigned layer_count;
  bloom_layer_params newest_params;
  uint64_t set_bit_counts[BLOOM_MAX_LAYERS];
} bloom_filter_stats;

/* Adds the next newer layer to *stats, which is zeroed before the first. */
BLOOM_INTERNAL void bloom_add_layer_stats(bloom_filter_stats *stats, bloom_layer_params params,
                                          uint64_t set_bit_count);

/* Fills *stats, in time linear in view->size. */
BLOOM_INTERNAL void bloom_compute_filter_stats(const bloom_filter_view *view,
                                               bloom_filter_stats *stats);

/* Returns stats->key_count rounded to an integer, or -1 if it is out of range. */
BLOOM_INTERNAL int64_t bloom_round_key_count(const bloom_filter_stats *stats);

#endif

/* Builds one filter from keys and other filters, in any order.
 *
 * Zero the struct and set filter.allocator. To choose the kind, create `filter` before adding
 * anything. Otherwise the first fixed or scalable input sets the kind and parameters, and without
 * one the result is a key list. After a failure, only bloom_builder_free may be called. */
#ifndef BLOOM_BUILDER_H
#define BLOOM_BUILDER_H

#include "key_set.h"
#include "union.h"

constexpr int BLOOM_KEY_BATCH_SIZE = 64;

typedef struct {
  bloom_filter filter;
  bloom_key_set pending_keys;     /* buffered until the layer size can be chosen */
  bloom_union_state *union_state; /* allocated when a second scalable filter is merged */
  double target_fpr;              /* if nonzero, overrides the inputs' target FPRs */
  double fallback_fpr;            /* if nonzero, replaces a target FPR that is exceeded */
  bool is_empty_intersection;     /* an input of the intersection was the empty key list */
  size_t batch_count;
  uint64_t batch[BLOOM_KEY_BATCH_SIZE];
} bloom_builder;

BLOOM_INTERNAL bloom_status bloom_builder_add(bloom_builder *builder, uint64_t key);

/* Merges the verified `view`. The inputs may be any number of key lists, plus either fixed filters
 * with equal parameters or scalable filters. */
BLOOM_INTERNAL bloom_status bloom_builder_union(bloom_builder *builder,
                                                const bloom_filter_view *view);

/* Intersects with `view`: a fixed filter with equal parameters, or the empty key list. Must not be
 * mixed with bloom_builder_add or bloom_builder_union. */
BLOOM_INTERNAL bloom_status bloom_builder_intersect(bloom_builder *builder,
                                                    const bloom_filter_view *view);

/* Completes builder->filter so that it can be probed. Does not update its checksums. */
BLOOM_INTERNAL bloom_status bloom_builder_flush(bloom_builder *builder);

/* Calls bloom_builder_flush, then updates the checksums of builder->filter. */
BLOOM_INTERNAL bloom_status bloom_builder_finish(bloom_builder *builder);

BLOOM_INTERNAL void bloom_builder_free(bloom_builder *builder);

#endif

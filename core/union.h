/* The union of scalable filters. Layers with equal parameters are ORed where that adds little FPR,
 * and the others stay separate layers. */
#ifndef BLOOM_UNION_H
#define BLOOM_UNION_H

#include "filter.h"

typedef struct {
  bloom_layer_params params;
  uint8_t *bits;
  uint64_t set_bit_count;
} bloom_union_layer;

/* Set `allocator`, and zero the other fields. After a failure other than BLOOM_FPR_EXCEEDED, only
 * bloom_union_free may be called. */
typedef struct {
  bloom_allocator allocator;
  double target_fpr; /* of the result; the caller sets it, and may raise it */
  double actual_fpr; /* valid after BLOOM_FPR_EXCEEDED */
  bool has_first_filter;
  bool has_new_bits;   /* an input after the first added a bit */
  bool has_new_layers; /* an input after the first added a layer */
  unsigned layer_count;
  bloom_union_layer layers[BLOOM_MAX_LAYERS + 1];
} bloom_union_state;

/* Merges `view`, which is a verified scalable filter. */
BLOOM_INTERNAL bloom_status bloom_union_add(bloom_union_state *state,
                                            const bloom_filter_view *view);

/* Creates the union in *filter. Some of its FPR budget remains, so that keys can still be added. */
BLOOM_INTERNAL bloom_status bloom_union_finish(bloom_union_state *state, bloom_filter *filter);

BLOOM_INTERNAL void bloom_union_free(bloom_union_state *state);

#endif

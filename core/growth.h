/* The growth policy, which divides a scalable filter's target FPR among its layers.
 *
 * A layer is filled until its actual FPR reaches a share of the budget that older layers have left;
 * then a new layer is appended. The policy is not part of the format: readers do not depend on
 * it. */
#ifndef BLOOM_GROWTH_H
#define BLOOM_GROWTH_H

#include "probe.h"

/* Most filters never grow, so the first layer gets most of the budget: 9.8 bits per key at 1%. */
constexpr double BLOOM_FIRST_LAYER_FPR_SHARE = BLOOM_DOUBLE(0.9);

/* Returns how many more bits the newest layer may set within its FPR budget. */
BLOOM_INTERNAL uint64_t bloom_count_remaining_bits(const bloom_filter_stats *stats,
                                                   double target_fpr);

/* Returns false if no layer can be appended. */
BLOOM_INTERNAL bool bloom_can_grow(const bloom_filter_stats *stats, double target_fpr);

/* Returns twice the bits that a layer may set before it is half full; negative after that. */
static inline double bloom_compute_spare_bits(bloom_layer_params params, uint64_t set_bit_count) {
  return (double)params.bit_count - 2 * (double)set_bit_count;
}

/* Sets *params for the next layer, with a capacity of at least `key_count`. */
BLOOM_INTERNAL bloom_status bloom_size_next_layer(const bloom_filter_stats *stats,
                                                  double target_fpr, uint64_t key_count,
                                                  bloom_layer_params *params);

#endif

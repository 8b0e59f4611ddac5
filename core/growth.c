#include "growth.h"

#include "sizing.h"

#include <math.h>

/* Returns the FPR budget of `layer`, given the `used_fpr` of older layers. Each later layer takes
 * 15% of the remainder, and so needs a third of a bit per key more than its predecessor. */
static double compute_layer_fpr(double target_fpr, unsigned layer, double used_fpr) {
  return (layer == 0 ? BLOOM_FIRST_LAYER_FPR_SHARE : 0.15) * (target_fpr - used_fpr);
}

uint64_t bloom_count_remaining_bits(const bloom_filter_stats *stats, double target_fpr) {
  if (stats->layer_count == 0) {
    return 0;
  }
  unsigned last = stats->layer_count - 1;
  uint64_t max_bits_set = bloom_compute_max_bits_set(
      compute_layer_fpr(target_fpr, last, stats->older_layers_fpr), stats->newest_params);
  return max_bits_set > stats->set_bit_counts[last] ? max_bits_set - stats->set_bit_counts[last]
                                                    : 0;
}

bool bloom_can_grow(const bloom_filter_stats *stats, double target_fpr) {
  /* Only a crafted filter has so small a budget, which would make the layer needlessly large. */
  return stats->layer_count < BLOOM_MAX_LAYERS &&
         compute_layer_fpr(target_fpr, stats->layer_count, stats->fpr) >= 1e-5 * target_fpr;
}

bloom_status bloom_size_next_layer(const bloom_filter_stats *stats, double target_fpr,
                                   uint64_t key_count, bloom_layer_params *params) {
  double fpr = compute_layer_fpr(target_fpr, stats->layer_count, stats->fpr);
  if (!bloom_can_grow(stats, target_fpr)) {
    return BLOOM_CANNOT_GROW;
  }
  /* The second layer adds 25% capacity, since it is often the last. Each later layer doubles it. */
  double capacity = (double)key_count;
  if (stats->layer_count > 0) {
    capacity = fmax(capacity,
                    fmax(1024, stats->layer_count == 1 ? stats->key_count / 4 : stats->key_count));
  }
  /* The number of set bits is random. This margin is five standard deviations. */
  params->hash_count = bloom_compute_optimal_hashes(fpr);
  capacity += 1 + 3.5 * sqrt(capacity / params->hash_count);
  double bit_count = capacity * bloom_compute_bits_per_key(params->hash_count, fpr);
  if (bit_count > BLOOM_MAX_COUNT) {
    return BLOOM_TOO_BIG;
  }
  params->bit_count = ((uint64_t)bit_count / 64 + 1) * 64;
  return BLOOM_OK;
}

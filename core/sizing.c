#include "sizing.h"

#include <math.h>

double bloom_compute_expected_fpr(double key_count, bloom_layer_params params) {
  return pow(-expm1(-(key_count * params.hash_count / (double)params.bit_count)),
             params.hash_count);
}

double bloom_compute_bits_per_key(unsigned hash_count, double fpr) {
  return hash_count / -log1p(-pow(fpr, 1.0 / hash_count));
}

uint64_t bloom_compute_min_bits(double key_count, unsigned hash_count, double fpr) {
  double estimate = key_count * bloom_compute_bits_per_key(hash_count, fpr);
  if (estimate > BLOOM_MAX_COUNT) {
    return 0;
  }
  /* Search for the exact bound: `estimate` has rounding error, which is large if `fpr` is near
   * 1. */
  uint64_t lower_bound = 0;
  uint64_t upper_bound = (uint64_t)estimate + 1;
  while (bloom_compute_expected_fpr(key_count, (bloom_layer_params){upper_bound, hash_count}) >
         fpr) {
    lower_bound = upper_bound;
    upper_bound *= 2;
  }
  for (uint64_t step = 1; upper_bound - lower_bound > 1; step = (upper_bound - lower_bound) / 2) {
    if (bloom_compute_expected_fpr(key_count,
                                   (bloom_layer_params){upper_bound - step, hash_count}) <= fpr) {
      upper_bound -= step;
    } else {
      lower_bound = upper_bound - step;
    }
  }
  return upper_bound;
}

unsigned bloom_compute_optimal_hashes(double fpr) {
  unsigned floor_count = (unsigned)fmax(1, -log2(fpr));
  return bloom_compute_bits_per_key(floor_count, fpr) <=
                 bloom_compute_bits_per_key(floor_count + 1, fpr)
             ? floor_count
             : floor_count + 1;
}

double bloom_compute_actual_fpr(uint64_t bits_set, bloom_layer_params params) {
  return pow((double)bits_set / (double)params.bit_count, params.hash_count);
}

uint64_t bloom_compute_max_bits_set(double fpr, bloom_layer_params params) {
  return fpr > 0 ? (uint64_t)((double)params.bit_count * pow(fpr, 1.0 / params.hash_count)) : 0;
}

double bloom_estimate_key_count(uint64_t bits_set, bloom_layer_params params) {
  double bits = (double)params.bit_count;
  return -log1p(-(double)bits_set / bits) * bits / params.hash_count;
}

/* Formulas that relate a layer's key count n, bit count m, hash count k and false-positive rate
 * (FPR). */
#ifndef BLOOM_SIZING_H
#define BLOOM_SIZING_H

#include "layer.h"

/* The maximum key count or bit count. Doubles represent every integer up to it exactly. */
constexpr double BLOOM_MAX_COUNT = 9e15;

/* Returns the expected FPR for `key_count` keys: (1 - e^(-kn/m))^k. */
BLOOM_INTERNAL double bloom_compute_expected_fpr(double key_count, bloom_layer_params params);

/* Returns m / n for an expected FPR of `fpr`. */
BLOOM_INTERNAL double bloom_compute_bits_per_key(unsigned hash_count, double fpr);

/* Returns the minimum m whose expected FPR is at most `fpr`, or 0 if m exceeds BLOOM_MAX_COUNT. */
BLOOM_INTERNAL uint64_t bloom_compute_min_bits(double key_count, unsigned hash_count, double fpr);

/* Returns the k that achieves `fpr` with the fewest bits. */
BLOOM_INTERNAL unsigned bloom_compute_optimal_hashes(double fpr);

/* Returns the actual FPR of a layer: (bits_set / m)^k. */
BLOOM_INTERNAL double bloom_compute_actual_fpr(uint64_t bits_set, bloom_layer_params params);

/* Returns the maximum number of set bits whose actual FPR is at most `fpr`. */
BLOOM_INTERNAL uint64_t bloom_compute_max_bits_set(double fpr, bloom_layer_params params);

/* Returns the maximum-likelihood distinct key count for `bits_set`; infinite if all bits are
 * set. */
BLOOM_INTERNAL double bloom_estimate_key_count(uint64_t bits_set, bloom_layer_params params);

#endif

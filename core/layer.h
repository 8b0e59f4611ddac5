/* A layer is a standard Bloom filter: an array of m bits, of which each key sets k. Bit i is bit i
 * % 8 of byte i / 8. These functions neither allocate nor validate their arguments.
 *
 * A filter blocked by cache line would cause fewer cache misses, but has more false positives than
 * bloom_fpr predicts. */
#ifndef BLOOM_LAYER_H
#define BLOOM_LAYER_H

#include "base.h"

constexpr int BLOOM_MAX_HASHES = 255;

typedef struct {
  uint64_t bit_count;  /* m */
  unsigned hash_count; /* k */
} bloom_layer_params;

static inline uint64_t bloom_get_layer_size(bloom_layer_params params) {
  return (params.bit_count + 7) / 8;
}

static inline bool bloom_layer_params_equal(bloom_layer_params a, bloom_layer_params b) {
  return a.bit_count == b.bit_count && a.hash_count == b.hash_count;
}

/* Returns a key's next bit position, in [0, bit_count). Initialize *state to the key. */
BLOOM_INTERNAL uint64_t bloom_draw_position(uint64_t *state, uint64_t bit_count);

/* Returns true if all bits of `key` are set. */
BLOOM_INTERNAL bool bloom_layer_test(const uint8_t *layer, bloom_layer_params params, uint64_t key);

/* Sets the bits of `keys`. A batch is faster than single keys, because its cache misses overlap. */
BLOOM_INTERNAL void bloom_layer_set(uint8_t *layer, bloom_layer_params params, const uint64_t *keys,
                                    size_t count);

/* A layer of more bytes than this is assumed to miss the CPU cache, and so is prefetched. */
constexpr int BLOOM_CPU_CACHE_SIZE = 8 << 20;

/* Prefetches the bits of `key` into the CPU cache. */
BLOOM_INTERNAL void bloom_layer_prefetch(const uint8_t *layer, bloom_layer_params params,
                                         uint64_t key);

/* Returns the number of set bits in the `size` bytes of `layer`. */
BLOOM_INTERNAL uint64_t bloom_layer_count_bits(const uint8_t *layer, size_t size);

BLOOM_INTERNAL void bloom_layer_or(uint8_t *restrict layer, const uint8_t *restrict other,
                                   size_t size);
BLOOM_INTERNAL void bloom_layer_and(uint8_t *restrict layer, const uint8_t *restrict other,
                                    size_t size);

#endif

#include "layer.h"

/* The high bits of a multiplicative congruential generator. Every position depends on all 64 bits
 * of the key, which avoids the FPR floor of double hashing. */
uint64_t bloom_draw_position(uint64_t *state, uint64_t bit_count) {
  uint64_t position = bloom_scale_to_range(*state, bit_count);
  *state *= UINT64_C(0xf1357aea2e62a9c5);
  return position;
}

/* Returns true if the next `count` bits (at most 4) are all set. Does not branch on their
 * values. */
[[gnu::always_inline]] static inline bool test_next_bits(const uint8_t *layer, uint64_t bit_count,
                                                         uint64_t *state, unsigned count) {
  unsigned all_set = 1;
#pragma GCC unroll 4
  for (unsigned i = 0; i < count; i++) {
    uint64_t position = bloom_draw_position(state, bit_count);
    all_set &= (unsigned)layer[position / 8] >> position % 8;
  }
  return all_set;
}

/* Four bits reject 15 of 16 absent keys, so the branch after them is predictable. */
bool bloom_layer_test(const uint8_t *layer, bloom_layer_params params, uint64_t key) {
  unsigned remaining_hashes = params.hash_count;
  if (bloom_get_layer_size(params) > BLOOM_CPU_CACHE_SIZE) { /* misses are 33% faster at 120 MB */
    bloom_layer_prefetch(
        layer, (bloom_layer_params){params.bit_count, remaining_hashes < 8 ? remaining_hashes : 8},
        key);
  }
  for (; remaining_hashes >= 4; remaining_hashes -= 4) {
    if (!test_next_bits(layer, params.bit_count, &key, 4)) {
      return false;
    }
  }
  return test_next_bits(layer, params.bit_count, &key, remaining_hashes);
}

[[gnu::always_inline]] static inline void set_next_bits(uint8_t *layer, uint64_t bit_count,
                                                        uint64_t *state, unsigned count) {
#pragma GCC unroll 4
  for (unsigned i = 0; i < count; i++) {
    uint64_t position = bloom_draw_position(state, bit_count);
    layer[position / 8] |= (uint8_t)(1 << position % 8);
  }
}

void bloom_layer_set(uint8_t *layer, bloom_layer_params params, const uint64_t *keys,
                     size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t state = keys[i];
    unsigned remaining_hashes = params.hash_count;
    for (; remaining_hashes >= 4; remaining_hashes -= 4) {
      set_next_bits(layer, params.bit_count, &state, 4);
    }
    set_next_bits(layer, params.bit_count, &state, remaining_hashes);
  }
}

void bloom_layer_prefetch(const uint8_t *layer, bloom_layer_params params, uint64_t key) {
  for (unsigned i = 0; i < params.hash_count; i++) {
    __builtin_prefetch(layer + bloom_draw_position(&key, params.bit_count) / 8, 0, 2);
  }
}

static uint64_t count_set_bits(const uint8_t *layer, size_t size) {
  uint64_t count = 0;
  size_t offset = 0;
#pragma GCC unroll 4
  for (; offset + 8 <= size; offset += 8) {
    count += (uint64_t)__builtin_popcountll(bloom_load_u64(layer + offset));
  }
  for (; offset < size; offset++) {
    count += (uint64_t)__builtin_popcount(layer[offset]);
  }
  return count;
}

#ifdef __x86_64__
[[gnu::target("popcnt"), gnu::flatten]] static uint64_t count_with_popcnt(const uint8_t *layer,
                                                                          size_t size) {
  return count_set_bits(layer, size);
}
#endif

uint64_t bloom_layer_count_bits(const uint8_t *layer, size_t size) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("popcnt")) {
    return count_with_popcnt(layer, size);
  }
#endif
  return count_set_bits(layer, size);
}

void bloom_layer_or(uint8_t *restrict layer, const uint8_t *restrict other, size_t size) {
  for (size_t offset = 0; offset < size; offset++) {
    layer[offset] |= other[offset];
  }
}

void bloom_layer_and(uint8_t *restrict layer, const uint8_t *restrict other, size_t size) {
  for (size_t offset = 0; offset < size; offset++) {
    layer[offset] &= other[offset];
  }
}

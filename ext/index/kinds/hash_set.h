/* A set of 64-bit words, with open addressing. A zeroed struct is empty. */
#ifndef BLOOM_HASH_SET_H
#define BLOOM_HASH_SET_H

#include "../../common/error.h"

typedef struct {
  uint64_t *slots; /* 0 marks a free slot */
  size_t capacity; /* 0, or a power of two that is at least 4 times `count` */
  size_t count;
  bool has_zero;
} bloom_hash_set;

/* Returns the slot that holds `word`, or the free one for it. set->capacity must not be 0. */
static inline uint64_t *bloom_hash_set_find_slot(const bloom_hash_set *set, uint64_t word) {
  size_t index = (size_t)(word * BLOOM_HASH_MULTIPLIER >> 32);
  for (;; index++) {
    uint64_t *slot = &set->slots[index & (set->capacity - 1)];
    if (*slot == word || *slot == 0) {
      return slot;
    }
  }
}

static inline bool bloom_hash_set_contains(const bloom_hash_set *set, uint64_t word) {
  return word == 0 ? set->has_zero : set->count > 0 && *bloom_hash_set_find_slot(set, word) != 0;
}

[[nodiscard]] BLOOM_INTERNAL bool bloom_hash_set_add(bloom_hash_set *set, uint64_t word,
                                                     bloom_error *error);

/* Leaves `set` empty. */
BLOOM_INTERNAL void bloom_hash_set_free(bloom_hash_set *set);

#endif

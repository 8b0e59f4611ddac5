#include "hash_set.h"

static bool grow_hash_set(bloom_hash_set *set, bloom_error *error) {
  bloom_hash_set larger = *set;
  larger.capacity = set->capacity > 0 ? 2 * set->capacity : 32;
  larger.slots = bloom_allocate_zeroed(larger.capacity * sizeof *larger.slots);
  if (!larger.slots) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  for (size_t i = 0; i < set->capacity; i++) {
    *bloom_hash_set_find_slot(&larger, set->slots[i]) = set->slots[i];
  }
  sqlite3_free(set->slots);
  *set = larger;
  return true;
}

bool bloom_hash_set_add(bloom_hash_set *set, uint64_t word, bloom_error *error) {
  if (4 * set->count >= set->capacity && !grow_hash_set(set, error)) {
    return false;
  }
  uint64_t *slot = bloom_hash_set_find_slot(set, word);
  set->count += *slot != word;
  set->has_zero |= word == 0;
  *slot = word;
  return true;
}

void bloom_hash_set_free(bloom_hash_set *set) {
  if (set->slots) {
    sqlite3_free(set->slots);
    *set = (bloom_hash_set){};
  }
}

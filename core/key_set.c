#include "key_set.h"

static constexpr int MIN_UNSORTED_CAPACITY = 1024;
static constexpr int MAX_RADIX_BITS = 11;
static constexpr int MAX_INSERTION_SORT_COUNT = 24;

static bool are_keys_sorted(const uint64_t *keys, size_t count) {
  size_t i = 1;
  while (i < count && keys[i - 1] <= keys[i]) {
    i++;
  }
  return i >= count;
}

static void sort_by_insertion(uint64_t *keys, size_t count) {
  for (size_t i = 1; i < count; i++) {
    uint64_t key = keys[i];
    size_t index = i;
    for (; index > 0 && keys[index - 1] > key; index--) {
      keys[index] = keys[index - 1];
    }
    keys[index] = key;
  }
}

/* MSD radix sort of `input`, whose keys share their first `prefix_bits` bits, into `output`.
 * Clobbers `input`. Hashes are uniform, so two passes sort nearly all of them. */
static void sort_by_radix(uint64_t *output, uint64_t *input, size_t count, unsigned prefix_bits) {
  if (count <= MAX_INSERTION_SORT_COUNT || are_keys_sorted(input, count)) {
    sort_by_insertion(memcpy(output, input, count * sizeof *output), count);
    return;
  }
  unsigned radix_bits = 64 - (unsigned)__builtin_clzll(count);
  radix_bits = radix_bits < MAX_RADIX_BITS ? radix_bits : MAX_RADIX_BITS;
  size_t bucket_count = (size_t)1 << radix_bits;
  uint32_t offsets[(1 << MAX_RADIX_BITS) + 1];
  memset(offsets, 0, (bucket_count + 1) * sizeof *offsets);
  for (size_t i = 0; i < count; i++) {
    offsets[(input[i] << prefix_bits >> (64 - radix_bits)) + 1]++;
  }
  for (size_t bucket = 0; bucket < bucket_count; bucket++) {
    offsets[bucket + 1] += offsets[bucket];
  }
  for (size_t i = 0; i < count; i++) {
    output[offsets[input[i] << prefix_bits >> (64 - radix_bits)]++] = input[i];
  }
  for (size_t bucket = 0, start = 0; bucket < bucket_count; start = offsets[bucket++]) {
    size_t size = offsets[bucket] - start;
    if (size > MAX_INSERTION_SORT_COUNT) {
      memcpy(input + start, output + start, size * sizeof *output);
      sort_by_radix(output + start, input + start, size, prefix_bits + radix_bits);
    }
  }
  sort_by_insertion(output, count);
}

static size_t remove_duplicate_keys(uint64_t *keys, size_t count) {
  size_t unique_count = 1;
  for (size_t i = 1; i < count; i++) {
    uint64_t key = keys[i];
    bool differs = key != keys[i - 1];
    keys[unique_count] = key;
    unique_count += differs;
  }
  return unique_count;
}

size_t bloom_sort_unique_keys(uint64_t *output, uint64_t *input, size_t count) {
  sort_by_radix(output, input, count, 0);
  return count > 0 ? remove_duplicate_keys(output, count) : 0;
}

/* Merges the sorted `new_keys` in place from the end, then closes the gap left by duplicates. */
static void merge_sorted_keys(bloom_key_set *set, const uint64_t *new_keys, size_t count) {
  uint64_t *keys = set->keys;
  size_t old_count = set->sorted_count;
  size_t end = old_count + count;
  size_t output_index = end;
  while (old_count > 0 && count > 0) {
    uint64_t a = keys[old_count - 1];
    uint64_t b = new_keys[count - 1];
    keys[--output_index] = a > b ? a : b;
    old_count -= a >= b;
    count -= b >= a;
  }
  memcpy(keys, new_keys, count * sizeof *keys);
  size_t prefix_count = old_count + count;
  if (prefix_count < output_index) {
    memmove(keys + prefix_count, keys + output_index, (end - output_index) * sizeof *keys);
  }
  set->sorted_count = set->count = prefix_count + end - output_index;
}

bloom_status bloom_key_set_sort_unique(bloom_key_set *set, const bloom_allocator *allocator) {
  size_t count = set->count - set->sorted_count;
  if (count > 0) {
    uint64_t *new_keys = allocator->realloc(nullptr, count * sizeof *new_keys);
    if (!new_keys) {
      return BLOOM_NO_MEMORY;
    }
    merge_sorted_keys(set, new_keys,
                      bloom_sort_unique_keys(new_keys, set->keys + set->sorted_count, count));
    allocator->free(new_keys);
  }
  return set->count <= BLOOM_MAX_KEYS ? BLOOM_OK : BLOOM_TOO_MANY_KEYS;
}

static bloom_status grow_key_set(bloom_key_set *set, const bloom_allocator *allocator) {
  bloom_status status = bloom_key_set_sort_unique(set, allocator);
  size_t unsorted_capacity = set->count / 4 * 3;
  size_t capacity =
      set->count +
      (unsorted_capacity > MIN_UNSORTED_CAPACITY ? unsorted_capacity : MIN_UNSORTED_CAPACITY);
  if (status != BLOOM_OK || capacity <= set->capacity) {
    return status;
  }
  uint64_t *keys = allocator->realloc(set->keys, capacity * sizeof *keys);
  if (!keys) {
    return BLOOM_NO_MEMORY;
  }
  set->keys = keys;
  set->capacity = capacity;
  return BLOOM_OK;
}

bloom_status bloom_key_set_add(bloom_key_set *set, const bloom_allocator *allocator,
                               const uint64_t *keys, size_t count) {
  for (size_t i = 0; i < count; i++) {
    bloom_status status = set->count < set->capacity ? BLOOM_OK : grow_key_set(set, allocator);
    if (status != BLOOM_OK) {
      return status;
    }
    set->keys[set->count++] = keys[i];
  }
  return BLOOM_OK;
}

void bloom_key_set_free(bloom_key_set *set, const bloom_allocator *allocator) {
  if (set->keys) {
    allocator->free(set->keys);
  }
  *set = (bloom_key_set){};
}

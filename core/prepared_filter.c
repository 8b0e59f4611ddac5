#include "prepared_filter.h"

#include "probe.h"

static constexpr size_t KEYS_PER_BUCKET = 4; /* 5% of absent keys pass a bucket's filter */

/* Adding this many keys to the directory takes as long as it saves in one probe. */
static constexpr size_t DIRECTORY_KEYS_PER_PROBE = 32;
static constexpr size_t MIN_PROBES_BEFORE_DIRECTORY = 64;

static uint32_t get_bucket_mask(uint64_t key) {
  return UINT32_C(1) << key % 32 | UINT32_C(1) << key / 32 % 32;
}

/* The indexes ascend whatever the keys, so a corrupt list cannot cause a read out of bounds. */
[[gnu::noinline]] static void build_key_directory(bloom_prepared_filter *filter) {
  size_t key_count = bloom_view_count_keys(&filter->view);
  size_t bucket_count = key_count / KEYS_PER_BUCKET + 1;
  uint64_t *buckets = filter->allocator.realloc(nullptr, (bucket_count + 1) * sizeof *buckets);
  if (!buckets) {
    return;
  }
  memset(buckets, 0, (bucket_count + 1) * sizeof *buckets);
  for (size_t i = 0; i < key_count; i++) {
    uint64_t key = bloom_view_get_key(&filter->view, i);
    uint64_t *bucket = &buckets[bloom_scale_to_range(key, bucket_count)];
    *bucket = (*bucket | get_bucket_mask(key)) + (UINT64_C(1) << 32);
  }
  uint64_t first_index = 0;
  for (size_t i = 0; i <= bucket_count; i++) {
    uint64_t count = buckets[i] >> 32;
    buckets[i] = first_index << 32 | (uint32_t)buckets[i];
    first_index += count;
  }
  filter->buckets = buckets;
  filter->bucket_count = bucket_count;
}

bool bloom_prepared_filter_contains(bloom_prepared_filter *filter, uint64_t key) {
  if (filter->buckets) {
    const uint64_t *bucket = &filter->buckets[bloom_scale_to_range(key, filter->bucket_count)];
    size_t first = (size_t)(bucket[0] >> 32);
    return (get_bucket_mask(key) & ~bucket[0]) == 0 &&
           bloom_search_key_list(&filter->view, first, (size_t)(bucket[1] >> 32) - first, key);
  }
  if (filter->view.kind == BLOOM_KEY_LIST &&
      ++filter->probe_count == MIN_PROBES_BEFORE_DIRECTORY + bloom_view_count_keys(&filter->view) /
                                                                 DIRECTORY_KEYS_PER_PROBE) {
    build_key_directory(filter);
  }
  return bloom_view_contains(&filter->view, key);
}

void bloom_prepared_filter_free(bloom_prepared_filter *filter) {
  if (filter->buckets) {
    filter->allocator.free(filter->buckets);
  }
}

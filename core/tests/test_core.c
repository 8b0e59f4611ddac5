/* Tests of inputs that SQL cannot produce: huge layers, chosen key values and crafted filters. */
#include "../builder.h"
#include "../key.h"
#include "../probe.h"
#include "check.h"

static const bloom_allocator allocator = {realloc, free, 1 << 28};

/* Chi-squared over 100 bins: a mean of 99 and a standard deviation of 14. */
static void test_position_uniformity() {
  constexpr int BINS = 100;
  constexpr int KEYS = 100000;
  constexpr int HASHES = 10;
  constexpr uint64_t bits = UINT64_C(7500000000);
  double by_range[BINS] = {};
  double by_residue[BINS] = {};
  for (int64_t i = 0; i < KEYS; i++) {
    uint64_t state = bloom_hash_integer(i);
    for (int hash = 0; hash < HASHES; hash++) {
      uint64_t position = bloom_draw_position(&state, bits);
      CHECK(position < bits);
      by_range[position / (bits / BINS)]++;
      by_residue[position % BINS]++;
    }
  }
  const double mean = (double)KEYS * HASHES / BINS;
  double range_score = 0;
  double residue_score = 0;
  for (int bin = 0; bin < BINS; bin++) {
    range_score += (by_range[bin] - mean) * (by_range[bin] - mean) / mean;
    residue_score += (by_residue[bin] - mean) * (by_residue[bin] - mean) / mean;
  }
  CHECK(range_score < 170 && residue_score < 170);
}

static void test_scaling_carries() {
  CHECK(bloom_scale_to_range(UINT64_MAX, UINT64_MAX) == UINT64_MAX - 1);
  CHECK(bloom_scale_to_range(UINT64_MAX, UINT64_C(0x100000001)) == UINT64_C(0x100000000));
  CHECK(bloom_scale_to_range(UINT64_C(0x1ffffffff), UINT64_C(0x1ffffffff)) == 3);
}

static int compare_keys(const void *a, const void *b) {
  return (*(const uint64_t *)a > *(const uint64_t *)b) -
         (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The radix sort and interpolation search assume uniform keys, but must be correct for any keys. */
static void test_skewed_key_lists() {
  constexpr int COUNT = 30000;
  static uint64_t keys[COUNT];
  const uint64_t masks[] = {
      UINT64_MAX, 0xfffe, 6, UINT64_C(0xff000000000000fe), UINT64_C(0x8080808080808082), 0};
  uint64_t seed = 1;
  for (size_t m = 0; m < sizeof masks / sizeof *masks; m++) {
    bloom_builder builder = {.filter.allocator = allocator};
    for (size_t i = 0; i < COUNT; i++) {
      keys[i] = next_random(&seed) & masks[m] & ~UINT64_C(1);
      CHECK(bloom_builder_add(&builder, keys[i]) == BLOOM_OK);
    }
    CHECK(bloom_builder_finish(&builder) == BLOOM_OK);
    const bloom_filter_view *list = &builder.filter.view;
    qsort(keys, COUNT, sizeof *keys, compare_keys);
    size_t distinct = 0;
    for (size_t i = 0; i < COUNT; i++) {
      if (i == 0 || keys[i] != keys[i - 1]) {
        CHECK(distinct < bloom_view_count_keys(list) &&
              bloom_view_get_key(list, distinct++) == keys[i]);
      }
      CHECK(bloom_view_contains(list, keys[i]) && !bloom_view_contains(list, keys[i] + 1));
    }
    CHECK(distinct == bloom_view_count_keys(list));
    bloom_builder_free(&builder);
  }
}

/* Opens a copy of `original` with `byte` at `offset` and recomputed checksums. Returns the
 * status. */
static bloom_status open_modified_filter(const bloom_filter *original, size_t offset,
                                         uint8_t byte) {
  bloom_filter copy = {.allocator = allocator};
  CHECK(bloom_filter_copy(&copy, &original->view) == BLOOM_OK);
  copy.blob[offset] = byte;
  bloom_filter_update_checksums(&copy);
  bloom_status status = bloom_filter_open(&copy, copy.view.size);
  bloom_filter_free(&copy);
  return status;
}

static void test_invalid_fields_with_valid_checksums() {
  bloom_filter filter = {.allocator = allocator};
  CHECK(bloom_filter_create_fixed(&filter, (bloom_layer_params){12, 3}) == BLOOM_OK);
  CHECK(open_modified_filter(&filter, 33, 0x08) == BLOOM_OK);
  CHECK(open_modified_filter(&filter, 33, 0x10) == BLOOM_BAD_BODY);        /* a bit past m */
  CHECK(open_modified_filter(&filter, 5, 4) == BLOOM_UNSUPPORTED_VERSION); /* an unknown kind */
  CHECK(open_modified_filter(&filter, 7, 1) ==
        BLOOM_UNSUPPORTED_VERSION);                                /* a nonzero reserved byte */
  CHECK(open_modified_filter(&filter, 24, 0) == BLOOM_BAD_HEADER); /* k = 0 */
  CHECK(open_modified_filter(&filter, 25, 0) == BLOOM_BAD_HEADER); /* m = 0 */
  CHECK(open_modified_filter(&filter, 31, 0xff) == BLOOM_BAD_LENGTH);
  bloom_filter_free(&filter);
  CHECK(bloom_filter_create_scalable(&filter, 0.5, 1) == BLOOM_OK);
  CHECK(open_modified_filter(&filter, 5, 9) ==
        BLOOM_UNSUPPORTED_VERSION); /* an unknown kind with a longer header */
  CHECK(open_modified_filter(&filter, 31, 0x7f) == BLOOM_BAD_HEADER); /* an FPR above 1 */
  CHECK(open_modified_filter(&filter, 31, 0) == BLOOM_BAD_HEADER);    /* an FPR near 0 */
  bloom_filter_free(&filter);
  CHECK(bloom_filter_create_key_list(&filter, (const uint64_t[]){1, 2}, 2) == BLOOM_OK);
  CHECK(open_modified_filter(&filter, 32, 2) == BLOOM_BAD_BODY); /* out of order */
  CHECK(open_modified_filter(&filter, 31, 0x20) ==
        BLOOM_BAD_LENGTH); /* a count that wraps when multiplied by 8 */
  bloom_filter_free(&filter);
}

static void test_growth_with_exhausted_fpr() {
  bloom_filter filter = {.allocator = allocator};
  CHECK(bloom_filter_create_scalable(&filter, 0.01, 100) == BLOOM_OK);
  memset(filter.blob + filter.view.header_size, 0x7e, filter.view.size - filter.view.header_size);
  bloom_filter_update_checksums(&filter);
  CHECK(bloom_filter_open(&filter, filter.view.size) == BLOOM_OK);
  CHECK(bloom_filter_add(&filter, (const uint64_t[]){0}, 1) == BLOOM_CANNOT_GROW);
  bloom_filter_free(&filter);
}

int main() {
  test_position_uniformity();
  test_scaling_carries();
  test_skewed_key_lists();
  test_invalid_fields_with_valid_checksums();
  test_growth_with_exhausted_fpr();
  return 0;
}

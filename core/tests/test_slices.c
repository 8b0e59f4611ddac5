/* Tests that slices round-trip their layers, and store each bit at the offset that a probe
 * reads. */
#include "../slices.h"
#include "check.h"

static constexpr int MAX_SUMMARIES = 700;

static bool get_bit(const uint8_t *bytes, uint64_t bit) { return bytes[bit / 8] >> bit % 8 & 1; }

static void check_probes(const bloom_slice_layout *layout, const uint8_t *bytes,
                         const bloom_summary *summaries, size_t count, uint64_t state) {
  const uint8_t *slice =
      bytes + bloom_scale_to_range(state, layout->slice_count) * layout->slice_size;
  uint64_t offset = 0;
  for (size_t i = 0; i < count; i++) {
    bloom_layer_params params = summaries[i].params;
    bool is_uniform = layout->uniform_params.bit_count > 0;
    uint64_t bit = is_uniform ? i : offset + bloom_get_slice_bit(layout, params.bit_count, state);
    offset += is_uniform ? 0 : bloom_get_slice_width(layout, params);
    CHECK(get_bit(slice, bit) ==
          get_bit(summaries[i].bits, bloom_scale_to_range(state, params.bit_count)));
  }
}

/* Encodes `batch` again from exact copies of the byte ranges that it is documented to read. */
static void check_range_encoding(const bloom_slice_layout *layout, const bloom_summary *summaries,
                                 size_t count, bloom_slice_batch batch) {
  static bloom_summary parts[MAX_SUMMARIES];
  uint64_t total_size = 0;
  for (size_t i = 0; i < count; i++) {
    bloom_byte_range range = bloom_get_encoded_range(layout, summaries[i].params, batch);
    parts[i] = (bloom_summary){
        .params = summaries[i].params, .bits = malloc(range.size), .first_byte = range.offset};
    memcpy(parts[i].bits, summaries[i].bits + range.offset, range.size);
    total_size += range.size;
  }
  CHECK(total_size <= batch.count * layout->slice_size + count * BLOOM_RANGE_PADDING);
  const uint8_t *expected = batch.bytes;
  batch.bytes = calloc(batch.count, layout->slice_size);
  bloom_encode_slices(layout, parts, count, batch);
  CHECK(memcmp(batch.bytes, expected, batch.count * layout->slice_size) == 0);
  free(batch.bytes);
  for (size_t i = 0; i < count; i++) {
    free(parts[i].bits);
  }
}

static void test_round_trip(size_t count, bool is_uniform, uint64_t *seed) {
  static bloom_summary summaries[MAX_SUMMARIES];
  static bloom_summary copies[MAX_SUMMARIES];
  uint64_t max_bit_count = 1 + next_random(seed) % 3000;
  for (size_t i = 0; i < count; i++) {
    bloom_layer_params params = {is_uniform ? max_bit_count : 1 + next_random(seed) % max_bit_count,
                                 3};
    summaries[i] =
        (bloom_summary){.params = params, .bits = calloc(bloom_get_layer_size(params), 1)};
    copies[i] = (bloom_summary){.params = params, .bits = calloc(bloom_get_layer_size(params), 1)};
    for (uint64_t added = 0; added <= params.bit_count / 4; added++) {
      bloom_layer_set(summaries[i].bits, params, (uint64_t[]){next_random(seed)}, 1);
    }
  }
  bloom_slice_layout layout = bloom_choose_slice_layout(summaries, count);
  CHECK((layout.uniform_params.bit_count > 0) == (is_uniform && count >= 32));
  uint8_t *bytes = calloc(layout.slice_count, layout.slice_size);
  for (uint64_t first = 0; first < layout.slice_count; first += 24) {
    bloom_slice_batch batch = {first,
                               layout.slice_count - first < 24 ? layout.slice_count - first : 24,
                               bytes + first * layout.slice_size};
    bloom_encode_slices(&layout, summaries, count, batch);
    bloom_decode_slices(&layout, copies, count, batch);
    check_range_encoding(&layout, summaries, count, batch);
  }
  for (int i = 0; i < 200; i++) {
    check_probes(&layout, bytes, summaries, count, i < 2 ? 0 - (uint64_t)i : next_random(seed));
  }
  for (size_t i = 0; i < count; i++) {
    CHECK(memcmp(summaries[i].bits, copies[i].bits, bloom_get_layer_size(summaries[i].params)) ==
          0);
    free(summaries[i].bits);
    free(copies[i].bits);
  }
  free(bytes);
}

int main() {
  const size_t counts[] = {1, 2, 31, 32, 33, 100, MAX_SUMMARIES};
  uint64_t seed = 1;
  for (size_t i = 0; i < 70; i++) {
    test_round_trip(counts[i % 7], i % 2, &seed);
  }
  return 0;
}

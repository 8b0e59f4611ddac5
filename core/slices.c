#include "slices.h"

static constexpr int MIN_UNIFORM_SUMMARIES =
    32; /* with fewer, padding slices to bytes wastes too much */
static constexpr int MIN_SLICE_WIDTH =
    6; /* a layer wastes up to 2 bits per slice: a third of this */
static constexpr int MIN_SLICE_BITS = 4096;
static constexpr int MAX_BITS_PER_COPY = 56;

uint64_t bloom_get_slice_width(const bloom_slice_layout *layout, bloom_layer_params params) {
  return params.hash_count > 0
             ? ((params.bit_count - 1) >> __builtin_ctzll(layout->slice_count)) + 2
             : 0;
}

uint64_t bloom_get_slice_bit(const bloom_slice_layout *layout, uint64_t bits, uint64_t state) {
  uint64_t slice_start = state & ~(UINT64_MAX >> __builtin_ctzll(layout->slice_count));
  return bloom_scale_to_range(state, bits) - bloom_scale_to_range(slice_start, bits);
}

bloom_slice_layout bloom_choose_slice_layout(const bloom_summary *summaries, size_t count) {
  bloom_layer_params params = summaries[0].params;
  bool is_uniform = params.hash_count > 0;
  uint64_t total_bits = 0;
  uint64_t slice_bits = 0;
  for (size_t i = 0; i < count; i++) {
    bloom_layer_params other = summaries[i].params;
    is_uniform &= bloom_layer_params_equal(other, params);
    total_bits += other.hash_count > 0 ? other.bit_count : 0;
    slice_bits += other.hash_count > 0 ? MIN_SLICE_WIDTH : 0;
  }
  if (is_uniform && count >= MIN_UNIFORM_SUMMARIES) {
    return (bloom_slice_layout){params.bit_count, (count + 7) / 8, params};
  }
  slice_bits = slice_bits > MIN_SLICE_BITS ? slice_bits : MIN_SLICE_BITS;
  bloom_slice_layout layout = {.slice_count = 2};
  while (2 * layout.slice_count <= total_bits / slice_bits) {
    layout.slice_count *= 2;
  }
  uint64_t width = 0;
  for (size_t i = 0; i < count; i++) {
    width += bloom_get_slice_width(&layout, summaries[i].params);
  }
  layout.slice_size = (width + 7) / 8;
  return layout;
}

bloom_byte_range bloom_get_encoded_range(const bloom_slice_layout *layout,
                                         bloom_layer_params params, bloom_slice_batch batch) {
  if (layout->uniform_params.bit_count > 0) {
    return (bloom_byte_range){batch.first / 8, (batch.count + 7) / 8};
  }
  if (params.hash_count == 0) {
    return (bloom_byte_range){};
  }
  int shift = 64 - __builtin_ctzll(layout->slice_count);
  uint64_t offset = bloom_scale_to_range(batch.first << shift, params.bit_count) / 8;
  uint64_t end_bit =
      bloom_scale_to_range((batch.first + batch.count - 1) << shift, params.bit_count) +
      bloom_get_slice_width(layout, params);
  uint64_t end = end_bit / 8 + 8; /* bits are loaded as 8-byte words */
  uint64_t layer_size = bloom_get_layer_size(params);
  return (bloom_byte_range){offset, (end < layer_size ? end : layer_size) - offset};
}

/* Transposes an 8x8 bit matrix by swapping blocks of 1x1, 2x2 and 4x4 bits. */
static uint64_t transpose_bit_matrix(uint64_t matrix) {
  static const uint64_t swap_masks[] = {UINT64_C(0x00aa00aa00aa00aa), UINT64_C(0x0000cccc0000cccc),
                                        UINT64_C(0x00000000f0f0f0f0)};
  for (unsigned i = 0; i < 3; i++) {
    uint64_t differing = (matrix ^ matrix >> (7U << i)) & swap_masks[i];
    matrix ^= differing | differing << (7U << i);
  }
  return matrix;
}

/* Transposes one byte of each of up to 8 layers to or from one byte of each of up to 8 slices. */
static void copy_bit_matrix(uint8_t *const *layers, size_t layer_count, size_t position,
                            uint8_t *slice, size_t slice_count, size_t slice_size,
                            bool is_encoding) {
  uint64_t matrix = 0;
  for (size_t i = 0; i < (is_encoding ? layer_count : slice_count); i++) {
    matrix |= (uint64_t)(is_encoding ? layers[i][position] : slice[i * slice_size]) << 8 * i;
  }
  matrix = transpose_bit_matrix(matrix);
  for (size_t i = 0; i < (is_encoding ? slice_count : layer_count); i++) {
    *(is_encoding ? &slice[i * slice_size] : &layers[i][position]) = (uint8_t)(matrix >> 8 * i);
  }
}

static void copy_uniform_slices(size_t slice_size, const bloom_summary *summaries, size_t count,
                                bloom_slice_batch batch, bool is_encoding) {
  for (size_t i = 0; i < count; i += 8) {
    uint8_t *layers[8];
    size_t layer_count = count - i < 8 ? count - i : 8;
    for (size_t l = 0; l < layer_count; l++) {
      layers[l] = summaries[i + l].bits + (batch.first / 8 - summaries[i + l].first_byte);
    }
    for (size_t j = 0; j < batch.count; j += 8) {
      uint8_t *slice = batch.bytes + j * slice_size + i / 8;
      size_t slice_count = batch.count - j < 8 ? (size_t)batch.count - j : 8;
      if (layer_count == 8 && slice_count == 8) { /* constant counts let the loops unroll */
        copy_bit_matrix(layers, 8, j / 8, slice, 8, slice_size, is_encoding);
      } else {
        copy_bit_matrix(layers, layer_count, j / 8, slice, slice_count, slice_size, is_encoding);
      }
    }
  }
}

/* A position in a bit array of `size` bytes. Past the end, reads return 0 and writes are
 * ignored. */
typedef struct {
  uint8_t *bytes;
  uint64_t size;
  uint64_t bit;
} bit_cursor;

static uint64_t load_cursor_word(bit_cursor position) {
  if (position.bit / 8 + 8 <= position.size) {
    return bloom_load_u64(position.bytes + position.bit / 8);
  }
  uint64_t word = 0;
  for (uint64_t byte = position.size; byte > position.bit / 8; byte--) {
    word = word << 8 | position.bytes[byte - 1];
  }
  return word;
}

static void store_cursor_word(bit_cursor position, uint64_t word) {
  if (position.bit / 8 + 8 <= position.size) {
    bloom_store_u64(position.bytes + position.bit / 8, word);
    return;
  }
  for (uint64_t byte = position.bit / 8; byte < position.size; byte++, word >>= 8) {
    position.bytes[byte] = (uint8_t)word;
  }
}

static void or_bit_range(bit_cursor to, bit_cursor from, uint64_t count) {
  for (uint64_t step = 0; count > 0; count -= step, to.bit += step, from.bit += step) {
    step = count < MAX_BITS_PER_COPY ? count : MAX_BITS_PER_COPY;
    uint64_t bits = load_cursor_word(from) >> from.bit % 8 & ((UINT64_C(1) << step) - 1);
    store_cursor_word(to, load_cursor_word(to) | bits << to.bit % 8);
  }
}

/* Fast path (3 times faster) for slices in which the layer's `width` bits fit in one word that lies
 * within both arrays. Encodes that prefix of `batch`, and returns its slice count. */
static uint64_t encode_narrow_slices(bloom_summary summary, uint64_t width, int shift,
                                     bloom_slice_batch batch, uint64_t slice_size,
                                     uint64_t offset) {
  uint64_t layer_size = bloom_get_layer_size(summary.params);
  uint64_t mask = (UINT64_C(1) << width) - 1;
  uint64_t j = 0;
  for (uint64_t position = offset / 8; position + 8 <= batch.count * slice_size;
       position += slice_size, j++) {
    uint64_t bit = bloom_scale_to_range((batch.first + j) << shift, summary.params.bit_count);
    if (bit / 8 + 8 > layer_size) {
      break;
    }
    uint64_t part = bloom_load_u64(summary.bits + (bit / 8 - summary.first_byte)) >> bit % 8 & mask;
    bloom_store_u64(batch.bytes + position,
                    bloom_load_u64(batch.bytes + position) | part << offset % 8);
  }
  return j;
}

static void copy_mixed_slices(const bloom_slice_layout *layout, const bloom_summary *summaries,
                              size_t count, bloom_slice_batch batch, bool is_encoding) {
  int shift = 64 - __builtin_ctzll(layout->slice_count);
  uint64_t slice_size = layout->slice_size;
  uint64_t offset = 0;
  for (size_t i = 0; i < count; i++) {
    bloom_summary summary = summaries[i];
    uint64_t width = bloom_get_slice_width(layout, summary.params);
    if (i + 8 < count && is_encoding && summaries[i + 8].params.hash_count > 0) {
      const bloom_summary *next = &summaries[i + 8]; /* each layer's bytes are a cache miss */
      uint64_t byte = bloom_scale_to_range(batch.first << shift, next->params.bit_count) / 8;
      __builtin_prefetch(next->bits + (byte - next->first_byte) + 32);
    }
    uint64_t j = is_encoding && width > 0 && width <= MAX_BITS_PER_COPY
                     ? encode_narrow_slices(summary, width, shift, batch, slice_size, offset)
                     : 0;
    for (; width > 0 && j < batch.count; j++) {
      bit_cursor layer = {
          summary.bits, bloom_get_layer_size(summary.params) - summary.first_byte,
          bloom_scale_to_range((batch.first + j) << shift, summary.params.bit_count) -
              8 * summary.first_byte};
      bit_cursor slice = {batch.bytes, batch.count * slice_size, 8 * j * slice_size + offset};
      or_bit_range(is_encoding ? slice : layer, is_encoding ? layer : slice, width);
    }
    offset += width;
  }
}

static void copy_slices(const bloom_slice_layout *layout, const bloom_summary *summaries,
                        size_t count, bloom_slice_batch batch, bool is_encoding) {
  if (layout->uniform_params.bit_count > 0) {
    copy_uniform_slices((size_t)layout->slice_size, summaries, count, batch, is_encoding);
  } else {
    copy_mixed_slices(layout, summaries, count, batch, is_encoding);
  }
}

[[gnu::flatten]] void bloom_encode_slices(const bloom_slice_layout *layout,
                                          const bloom_summary *summaries, size_t count,
                                          bloom_slice_batch batch) {
  copy_slices(layout, summaries, count, batch, true);
}

[[gnu::flatten]] void bloom_decode_slices(const bloom_slice_layout *layout,
                                          const bloom_summary *summaries, size_t count,
                                          bloom_slice_batch batch) {
  copy_slices(layout, summaries, count, batch, false);
}

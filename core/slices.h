/* Bit-sliced storage of many layers, so that probing all of them for one key reads few bytes.
 *
 * A key's position is the same fraction of every layer, whatever its size. Each layer is divided
 * into P parts, and slice j concatenates part j of every layer, so each hash of the key reads one
 * slice. There are two layouts:
 *
 * - Uniform, for many layers with equal parameters. P is m, so a slice has one bit per layer.
 * - Mixed, otherwise. P is a power of two, and a layer has ceil(m / P) + 1 bits in each slice.
 *
 * Bits are packed as in a layer, and each slice is padded to whole bytes. */
#ifndef BLOOM_SLICES_H
#define BLOOM_SLICES_H

#include "layer.h"

typedef struct {
  uint64_t slice_count;              /* P */
  uint64_t slice_size;               /* in bytes */
  bloom_layer_params uniform_params; /* bit_count is 0 in the mixed layout */
} bloom_slice_layout;

/* A layer and the rowid range that it summarizes. If params.hash_count is 0, it is in no slice. */
typedef struct {
  bloom_layer_params params;
  uint8_t *bits;
  int64_t first_rowid;
  int64_t last_rowid;
  uint64_t metadata;
  uint64_t first_byte; /* the offset in the layer of bits[0]; nonzero only while encoding a range */
  /* For a caller that frees `bits` and reads them again later; unused by this module. */
  uint64_t source_offset;
  uint64_t content_hash;
} bloom_summary;

BLOOM_INTERNAL bloom_slice_layout bloom_choose_slice_layout(const bloom_summary *summaries,
                                                            size_t count);

/* For the mixed layout: return the number of bits that a layer has in each slice, and the index
 * among them that a key's `state` (see bloom_draw_position) selects in slice
 * bloom_scale_to_range(state, P). */
BLOOM_INTERNAL uint64_t bloom_get_slice_width(const bloom_slice_layout *layout,
                                              bloom_layer_params params);
BLOOM_INTERNAL uint64_t bloom_get_slice_bit(const bloom_slice_layout *layout, uint64_t bits,
                                            uint64_t state);

/* Consecutive slices. `first` is a multiple of 8, and so is `count` except in the last batch. */
typedef struct {
  uint64_t first;
  uint64_t count;
  uint8_t *bytes;
} bloom_slice_batch;

typedef struct {
  uint64_t offset;
  uint64_t size;
} bloom_byte_range;

/* Returns the bytes of a layer that bloom_encode_slices reads for the slices of `batch`, which is
 * not empty. For n layers, they total at most batch.count * slice_size + n * BLOOM_RANGE_PADDING.
 */
BLOOM_INTERNAL bloom_byte_range bloom_get_encoded_range(const bloom_slice_layout *layout,
                                                        bloom_layer_params params,
                                                        bloom_slice_batch batch);
constexpr int BLOOM_RANGE_PADDING = 10;

/* Copy the layers of `summaries` to `batch`, and back. The destination must be zeroed. */
BLOOM_INTERNAL void bloom_encode_slices(const bloom_slice_layout *layout,
                                        const bloom_summary *summaries, size_t count,
                                        bloom_slice_batch batch);
BLOOM_INTERNAL void bloom_decode_slices(const bloom_slice_layout *layout,
                                        const bloom_summary *summaries, size_t count,
                                        bloom_slice_batch batch);

#endif

/* The serialized form of a filter: its only parser, and the header writer.
 *
 *    0  magic (4 bytes), format version, kind, layer count, zero
 *    8  checksum of the rest of the header
 *   16  checksum of the body
 *   24  fixed: the layer parameters.  key list: the key count
 *       scalable: the target FPR, then each layer's parameters
 *       then the body: the layers' bit arrays, oldest first, or the keys in ascending order
 *
 * Words are 8 bytes, little-endian. docs/format.md is the specification. */
#ifndef BLOOM_FORMAT_H
#define BLOOM_FORMAT_H

#include "layer.h"

constexpr int BLOOM_FORMAT_VERSION = 1;
constexpr int BLOOM_HEADER_SIZE = 32;
constexpr int BLOOM_MAX_LAYERS = 32;

constexpr double BLOOM_MIN_FPR = BLOOM_DOUBLE(1e-9);

typedef enum { BLOOM_FIXED = 1, BLOOM_SCALABLE = 2, BLOOM_KEY_LIST = 3 } bloom_kind;

/* A non-owning view of a serialized filter. */
typedef struct {
  const uint8_t *blob;
  size_t size;
  size_t header_size; /* also the offset of the body */
  bloom_kind kind;
  unsigned layer_count;
} bloom_filter_view;

/* Validates the header and `size`, in time independent of the body's size. On success *view is safe
 * to read, although its body may be corrupt. */
BLOOM_INTERNAL bloom_status bloom_parse_filter(const uint8_t *blob, size_t size,
                                               bloom_filter_view *view);

/* Validates the body of a parsed filter: its checksum, padding bits and key order. */
BLOOM_INTERNAL bloom_status bloom_verify_filter(const bloom_filter_view *view);

/* Returns a predicate for a parse or verify `status`, such as "was not made by sqlite-bloom". */
BLOOM_INTERNAL const char *bloom_describe_corruption(bloom_status status);

BLOOM_INTERNAL bloom_layer_params bloom_view_get_layer_params(const bloom_filter_view *view,
                                                              unsigned layer);

/* Returns the target FPR of a scalable filter. */
BLOOM_INTERNAL double bloom_view_get_target_fpr(const bloom_filter_view *view);

/* Return the key count of a key list, and its key at `index`. */
BLOOM_INTERNAL size_t bloom_view_count_keys(const bloom_filter_view *view);
BLOOM_INTERNAL uint64_t bloom_view_get_key(const bloom_filter_view *view, size_t index);

/* Returns the header checksum, which covers the body checksum and therefore every byte. */
BLOOM_INTERNAL uint64_t bloom_view_get_header_checksum(const bloom_filter_view *view);

/* Writes the first BLOOM_HEADER_SIZE bytes of a filter of `size` bytes. `kind_data` is the word at
 * offset 24. A scalable filter starts with no layers. */
BLOOM_INTERNAL bloom_filter_view bloom_write_header(uint8_t *blob, size_t size, bloom_kind kind,
                                                    uint64_t kind_data);

/* Convert layer parameters to and from their serialized word. */
BLOOM_INTERNAL uint64_t bloom_encode_layer_params(bloom_layer_params params);
BLOOM_INTERNAL bloom_layer_params bloom_decode_layer_params(uint64_t word);

/* Returns the bytes that a layer with `params` adds to a scalable filter. */
BLOOM_INTERNAL uint64_t bloom_get_stored_layer_size(bloom_layer_params params);

/* Appends `count` empty layers. `blob` holds the bytes of `view`, followed by
 * bloom_get_stored_layer_size bytes of capacity for each new layer. */
BLOOM_INTERNAL void bloom_append_layers(uint8_t *blob, bloom_filter_view *view,
                                        const bloom_layer_params *layer_params, unsigned count);

/* Recomputes the body and header checksums. `blob` is a writable pointer to the bytes of `view`. */
BLOOM_INTERNAL void bloom_update_checksums(uint8_t *blob, const bloom_filter_view *view);

#endif

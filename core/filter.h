/* A mutable filter. Its one allocation has the serialized layout, so it is a valid BLOB after
 * bloom_filter_update_checksums.
 *
 * Zero the struct and set `allocator`. The create and copy functions require that `blob` is
 * nullptr. After a failure, only bloom_filter_free may be called. */
#ifndef BLOOM_FILTER_H
#define BLOOM_FILTER_H

#include "format.h"

typedef struct {
  bloom_allocator allocator;
  uint8_t *blob;                /* nullptr until the filter is created */
  bloom_filter_view view;       /* of `blob`, whose checksums may be stale */
  uint64_t remaining_bit_count; /* scalable: a lower bound on bloom_count_remaining_bits */
} bloom_filter;

BLOOM_INTERNAL bloom_status bloom_filter_create_fixed(bloom_filter *filter,
                                                      bloom_layer_params params);

/* If `capacity` is 0, the first bloom_filter_add sizes the first layer. */
BLOOM_INTERNAL bloom_status bloom_filter_create_scalable(bloom_filter *filter, double fpr,
                                                         uint64_t capacity);

/* Creates a scalable filter from copies of `count` layers. If `bits` is nullptr the layers are
 * empty, and the caller may fill them in. */
BLOOM_INTERNAL bloom_status bloom_filter_create_from_layers(bloom_filter *filter, double fpr,
                                                            const bloom_layer_params *layer_params,
                                                            const uint8_t *const *bits,
                                                            unsigned count);

/* `keys` must be distinct and ascending. */
BLOOM_INTERNAL bloom_status bloom_filter_create_key_list(bloom_filter *filter, const uint64_t *keys,
                                                         size_t count);

/* `view` must have passed bloom_verify_filter. */
BLOOM_INTERNAL bloom_status bloom_filter_copy(bloom_filter *filter, const bloom_filter_view *view);

/* To load a filter incrementally: call bloom_filter_allocate, write `size` bytes to filter->blob,
 * then call bloom_filter_open, which parses and verifies them. */
BLOOM_INTERNAL bloom_status bloom_filter_allocate(bloom_filter *filter, uint64_t size);
BLOOM_INTERNAL bloom_status bloom_filter_open(bloom_filter *filter, size_t size);

/* Adds `keys` to a fixed or scalable filter. A scalable filter appends layers as needed. */
BLOOM_INTERNAL bloom_status bloom_filter_add(bloom_filter *filter, const uint64_t *keys,
                                             size_t count);

/* Sets the bits of `keys` in the newest layer, which must exist. Ignores the growth policy. */
BLOOM_INTERNAL void bloom_filter_set(bloom_filter *filter, const uint64_t *keys, size_t count);

BLOOM_INTERNAL void bloom_filter_update_checksums(bloom_filter *filter);

/* Frees filter->blob, and zeroes every field but `allocator`. */
BLOOM_INTERNAL void bloom_filter_free(bloom_filter *filter);

#endif

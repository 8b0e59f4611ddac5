#include "filter.h"

#include "growth.h"
#include "probe.h"

bloom_status bloom_filter_allocate(bloom_filter *filter, uint64_t size) {
  if (size > filter->allocator.max_filter_size) {
    return BLOOM_TOO_BIG;
  }
  uint8_t *blob = filter->allocator.realloc(filter->blob, (size_t)size);
  if (!blob) {
    return BLOOM_NO_MEMORY;
  }
  filter->blob = blob;
  return BLOOM_OK;
}

/* Creates a filter whose body is `body_size` zero bytes. */
static bloom_status create_zeroed_filter(bloom_filter *filter, bloom_kind kind, uint64_t kind_data,
                                         uint64_t body_size) {
  uint64_t size = BLOOM_HEADER_SIZE + body_size;
  bloom_status status = bloom_filter_allocate(filter, size);
  if (status == BLOOM_OK) {
    filter->view = bloom_write_header(filter->blob, (size_t)size, kind, kind_data);
    memset(filter->blob + BLOOM_HEADER_SIZE, 0, (size_t)body_size);
  }
  return status;
}

static void update_remaining_bit_count(bloom_filter *filter) {
  filter->remaining_bit_count = 0;
  if (filter->view.kind == BLOOM_SCALABLE) {
    bloom_filter_stats stats;
    bloom_compute_filter_stats(&filter->view, &stats);
    filter->remaining_bit_count =
        bloom_count_remaining_bits(&stats, bloom_view_get_target_fpr(&filter->view));
  }
}

static bloom_status append_layer(bloom_filter *filter, uint64_t keys) {
  bloom_layer_params params;
  bloom_filter_stats stats;
  bloom_compute_filter_stats(&filter->view, &stats);
  bloom_status status =
      bloom_size_next_layer(&stats, bloom_view_get_target_fpr(&filter->view), keys, &params);
  if (status == BLOOM_OK) {
    status = bloom_filter_allocate(filter, filter->view.size + bloom_get_stored_layer_size(params));
  }
  if (status == BLOOM_OK) {
    bloom_append_layers(filter->blob, &filter->view, &params, 1);
    update_remaining_bit_count(filter);
  }
  return status;
}

bloom_status bloom_filter_create_fixed(bloom_filter *filter, bloom_layer_params params) {
  return create_zeroed_filter(filter, BLOOM_FIXED, bloom_encode_layer_params(params),
                              bloom_get_layer_size(params));
}

bloom_status bloom_filter_create_scalable(bloom_filter *filter, double fpr, uint64_t capacity) {
  bloom_status status =
      create_zeroed_filter(filter, BLOOM_SCALABLE, (bloom_binary64){.real = fpr}.word, 0);
  return status == BLOOM_OK && capacity > 0 ? append_layer(filter, capacity) : status;
}

bloom_status bloom_filter_create_from_layers(bloom_filter *filter, double fpr,
                                             const bloom_layer_params *layer_params,
                                             const uint8_t *const *bits, unsigned count) {
  uint64_t size = BLOOM_HEADER_SIZE;
  for (unsigned i = 0; i < count; i++) {
    size += bloom_get_stored_layer_size(layer_params[i]);
  }
  bloom_status status = bloom_filter_create_scalable(filter, fpr, 0);
  if (status != BLOOM_OK || (status = bloom_filter_allocate(filter, size)) != BLOOM_OK) {
    return status;
  }
  bloom_append_layers(filter->blob, &filter->view, layer_params, count);
  uint8_t *layer = filter->blob + filter->view.header_size;
  for (unsigned i = 0; bits && i < count; i++) {
    size_t layer_size = (size_t)bloom_get_layer_size(layer_params[i]);
    layer = (uint8_t *)memcpy(layer, bits[i], layer_size) + layer_size;
  }
  if (bits) {
    update_remaining_bit_count(filter);
  }
  return BLOOM_OK;
}

bloom_status bloom_filter_create_key_list(bloom_filter *filter, const uint64_t *keys,
                                          size_t count) {
  bloom_status status = create_zeroed_filter(filter, BLOOM_KEY_LIST, count, 8 * (uint64_t)count);
  for (size_t i = 0; status == BLOOM_OK && i < count; i++) {
    bloom_store_u64(filter->blob + BLOOM_HEADER_SIZE + 8 * i, keys[i]);
  }
  return status;
}

bloom_status bloom_filter_copy(bloom_filter *filter, const bloom_filter_view *view) {
  bloom_status status = bloom_filter_allocate(filter, view->size);
  if (status == BLOOM_OK) {
    filter->view = *view;
    filter->view.blob = memcpy(filter->blob, view->blob, view->size);
    update_remaining_bit_count(filter);
  }
  return status;
}

bloom_status bloom_filter_open(bloom_filter *filter, size_t size) {
  bloom_status status = bloom_parse_filter(filter->blob, size, &filter->view);
  if (status == BLOOM_OK) {
    status = bloom_verify_filter(&filter->view);
  }
  if (status == BLOOM_OK) {
    update_remaining_bit_count(filter);
  }
  return status;
}

static bloom_layer_params get_newest_layer_params(const bloom_filter *filter) {
  return bloom_view_get_layer_params(&filter->view, filter->view.layer_count - 1);
}

void bloom_filter_set(bloom_filter *filter, const uint64_t *keys, size_t count) {
  bloom_layer_params params = get_newest_layer_params(filter);
  uint8_t *layer = filter->blob + filter->view.size - bloom_get_layer_size(params);
  bloom_layer_set(layer, params, keys, count);
  uint64_t max_bits_set =
      (uint64_t)count * params.hash_count; /* an exact count would slow every key */
  filter->remaining_bit_count -=
      max_bits_set < filter->remaining_bit_count ? max_bits_set : filter->remaining_bit_count;
}

static uint64_t count_absent_keys(const bloom_filter *filter, const uint64_t *keys, size_t count) {
  uint64_t absent_count = count;
  for (size_t i = 0; filter->view.layer_count > 0 && i < count; i++) {
    absent_count -= bloom_view_contains(&filter->view, keys[i]);
  }
  return absent_count;
}

static uint64_t get_guaranteed_capacity(const bloom_filter *filter) {
  return filter->view.layer_count > 0
             ? filter->remaining_bit_count / get_newest_layer_params(filter).hash_count
             : 0;
}

/* Adds keys[0]. If that needs a new layer, the layer is sized for all `count` keys. */
static bloom_status add_first_key(bloom_filter *filter, const uint64_t *keys, size_t count) {
  if (bloom_view_contains(&filter->view, keys[0])) {
    return BLOOM_OK;
  }
  if (get_guaranteed_capacity(filter) == 0) {
    update_remaining_bit_count(filter);
  }
  bloom_status status = get_guaranteed_capacity(filter) > 0
                            ? BLOOM_OK
                            : append_layer(filter, count_absent_keys(filter, keys, count));
  if (status == BLOOM_OK) {
    bloom_filter_set(filter, keys, 1);
  }
  return status;
}

bloom_status bloom_filter_add(bloom_filter *filter, const uint64_t *keys, size_t count) {
  switch (filter->view.kind) {
  case BLOOM_FIXED:
    bloom_filter_set(filter, keys, count);
    return BLOOM_OK;
  case BLOOM_KEY_LIST:
    return BLOOM_MISMATCH;
  case BLOOM_SCALABLE:
    break;
  }
  bloom_status status = BLOOM_OK;
  for (size_t added_count = 0, batch_count = 0; added_count < count && status == BLOOM_OK;
       added_count += batch_count) {
    /* A single layer needs no membership test, so keys are added in batches while `capacity` is
     * large enough to amortize a recount of the set bits. */
    uint64_t capacity = filter->view.layer_count == 1 ? get_guaranteed_capacity(filter) : 0;
    if (capacity > filter->view.size / 256) {
      batch_count = capacity < count - added_count ? (size_t)capacity : count - added_count;
      bloom_filter_set(filter, keys + added_count, batch_count);
    } else {
      batch_count = 1;
      status = add_first_key(filter, keys + added_count, count - added_count);
    }
  }
  return status;
}

void bloom_filter_update_checksums(bloom_filter *filter) {
  bloom_update_checksums(filter->blob, &filter->view);
}

void bloom_filter_free(bloom_filter *filter) {
  if (filter->blob) {
    filter->allocator.free(filter->blob);
  }
  *filter = (bloom_filter){.allocator = filter->allocator};
}

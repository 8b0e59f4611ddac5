#include "builder.h"

#include <math.h>

[[gnu::noinline]] static bloom_status flush_key_batch(bloom_builder *builder) {
  size_t count = builder->batch_count;
  builder->batch_count = 0;
  if (builder->filter.view.kind == BLOOM_FIXED) {
    return bloom_filter_add(&builder->filter, builder->batch, count);
  }
  return bloom_key_set_add(&builder->pending_keys, &builder->filter.allocator, builder->batch,
                           count);
}

bloom_status bloom_builder_add(bloom_builder *builder, uint64_t key) {
  /* The prefetch overlaps with the caller's reading of the next rows. */
  const bloom_filter_view *view = &builder->filter.view;
  if (view->size > BLOOM_CPU_CACHE_SIZE && view->kind == BLOOM_FIXED) {
    bloom_layer_prefetch(view->blob + view->header_size, bloom_view_get_layer_params(view, 0), key);
  }
  builder->batch[builder->batch_count++] = key;
  return builder->batch_count < BLOOM_KEY_BATCH_SIZE ? BLOOM_OK : flush_key_batch(builder);
}

/* Copies `view` if `filter` is not yet created, or else applies the bitwise `operation` to both. */
static bloom_status combine_fixed_filter(bloom_filter *filter, const bloom_filter_view *view,
                                         void (*operation)(uint8_t *, const uint8_t *, size_t)) {
  if (!filter->blob) {
    return bloom_filter_copy(filter, view);
  }
  if (filter->view.kind != BLOOM_FIXED || view->kind != BLOOM_FIXED ||
      !bloom_layer_params_equal(bloom_view_get_layer_params(&filter->view, 0),
                                bloom_view_get_layer_params(view, 0))) {
    return BLOOM_MISMATCH;
  }
  operation(filter->blob + view->header_size, view->blob + view->header_size,
            view->size - view->header_size);
  return BLOOM_OK;
}

/* Moves builder->filter into a new union_state, and leaves an empty filter that records the
 * kind. */
static bloom_status start_scalable_union(bloom_builder *builder) {
  bloom_filter *filter = &builder->filter;
  builder->union_state = filter->allocator.realloc(nullptr, sizeof *builder->union_state);
  if (!builder->union_state) {
    return BLOOM_NO_MEMORY;
  }
  double fpr = bloom_view_get_target_fpr(&filter->view);
  *builder->union_state = (bloom_union_state){.allocator = filter->allocator, .target_fpr = fpr};
  bloom_status status = bloom_union_add(builder->union_state, &filter->view);
  bloom_filter_free(filter);
  return status == BLOOM_OK ? bloom_filter_create_scalable(filter, fpr, 0) : status;
}

static bloom_status merge_scalable_filter(bloom_builder *builder, const bloom_filter_view *view) {
  if (!builder->filter.blob) {
    return bloom_filter_copy(&builder->filter, view);
  }
  if (builder->filter.view.kind != BLOOM_SCALABLE) {
    return BLOOM_MISMATCH;
  }
  bloom_status status = builder->union_state ? BLOOM_OK : start_scalable_union(builder);
  if (status != BLOOM_OK) {
    return status;
  }
  bloom_union_state *state = builder->union_state;
  state->target_fpr = builder->target_fpr > 0
                          ? builder->target_fpr
                          : fmax(state->target_fpr, bloom_view_get_target_fpr(view));
  return bloom_union_add(state, view);
}

bloom_status bloom_builder_union(bloom_builder *builder, const bloom_filter_view *view) {
  switch (view->kind) {
  case BLOOM_FIXED:
    return combine_fixed_filter(&builder->filter, view, bloom_layer_or);
  case BLOOM_SCALABLE:
    return merge_scalable_filter(builder, view);
  case BLOOM_KEY_LIST:
    break;
  }
  bloom_status status = BLOOM_OK;
  for (size_t i = 0; i < bloom_view_count_keys(view) && status == BLOOM_OK; i++) {
    status = bloom_builder_add(builder, bloom_view_get_key(view, i));
  }
  return status;
}

bloom_status bloom_builder_intersect(bloom_builder *builder, const bloom_filter_view *view) {
  switch (view->kind) {
  case BLOOM_FIXED:
    return combine_fixed_filter(&builder->filter, view, bloom_layer_and);
  case BLOOM_KEY_LIST:
    builder->is_empty_intersection = bloom_view_count_keys(view) == 0;
    return builder->is_empty_intersection ? BLOOM_OK : BLOOM_MISMATCH;
  case BLOOM_SCALABLE:
    break;
  }
  return BLOOM_MISMATCH;
}

static bloom_status add_sorted_keys(bloom_filter *filter, const uint64_t *keys, size_t count) {
  return filter->blob ? bloom_filter_add(filter, keys, count)
                      : bloom_filter_create_key_list(filter, keys, count);
}

/* Keys that never left the batch are sorted without an allocation, as in most small groups. */
static bloom_status add_buffered_keys(bloom_builder *builder) {
  bloom_filter *filter = &builder->filter;
  bloom_key_set *pending_keys = &builder->pending_keys;
  if (filter->view.kind != BLOOM_FIXED && pending_keys->count == 0) {
    uint64_t keys[BLOOM_KEY_BATCH_SIZE];
    size_t count = bloom_sort_unique_keys(keys, builder->batch, builder->batch_count);
    builder->batch_count = 0;
    return add_sorted_keys(filter, keys, count);
  }
  bloom_status status = flush_key_batch(builder);
  if (status == BLOOM_OK) {
    status = bloom_key_set_sort_unique(pending_keys, &filter->allocator);
  }
  if (status == BLOOM_OK) {
    status = add_sorted_keys(filter, pending_keys->keys, pending_keys->count);
  }
  bloom_key_set_free(pending_keys, &filter->allocator);
  return status;
}

bloom_status bloom_builder_flush(bloom_builder *builder) {
  bloom_filter *filter = &builder->filter;
  bloom_status status = BLOOM_OK;
  if (builder->union_state) {
    bloom_filter_free(filter);
    status = bloom_union_finish(builder->union_state, filter);
    if (status == BLOOM_FPR_EXCEEDED && builder->fallback_fpr > builder->union_state->target_fpr) {
      builder->union_state->target_fpr = builder->fallback_fpr;
      status = bloom_union_finish(builder->union_state, filter);
    }
    bloom_union_free(builder->union_state);
  }
  if (status != BLOOM_OK || (status = add_buffered_keys(builder)) != BLOOM_OK) {
    return status;
  }
  if (builder->is_empty_intersection) {
    memset(filter->blob + BLOOM_HEADER_SIZE, 0, filter->view.size - BLOOM_HEADER_SIZE);
  }
  return BLOOM_OK;
}

bloom_status bloom_builder_finish(bloom_builder *builder) {
  bloom_status status = bloom_builder_flush(builder);
  if (status == BLOOM_OK) {
    bloom_filter_update_checksums(&builder->filter);
  }
  return status;
}

void bloom_builder_free(bloom_builder *builder) {
  if (builder->union_state) {
    bloom_union_free(builder->union_state);
    builder->filter.allocator.free(builder->union_state);
    builder->union_state = nullptr;
  }
  bloom_key_set_free(&builder->pending_keys, &builder->filter.allocator);
  bloom_filter_free(&builder->filter);
}

#include "generations.h"

#include "../../core/growth.h"
#include "compaction.h"

/* Up to this size, count(*) sets the pending keys' bits in a copy, and so equals
 * bloom_count(filter). */
static constexpr int MAX_EXACT_COUNT_SIZE = 16 << 20;

bool bloom_append_empty_layer(bloom_root *root, bloom_layer_params params, bloom_error *error) {
  if (params.bit_count > BLOOM_MAX_STORED_BITS) {
    bloom_set_error(error, BLOOM_ERROR_TOO_BIG,
                    "the filter would need %llu bits, and the limit for a table is %llu",
                    (sqlite3_uint64)params.bit_count, (sqlite3_uint64)BLOOM_MAX_STORED_BITS);
    return bloom_set_hint(error, "split the keys among several tables");
  }
  bloom_generation *generation = root->generations[0];
  unsigned region = bloom_root_find_free_region(root);
  generation->layers[generation->layer_count++] =
      (bloom_stored_layer){.params = params, .region = region};
  return true;
}

bool bloom_grow_newest_generation(bloom_root *root, uint64_t key_count, bloom_error *error) {
  bloom_filter_stats stats;
  bloom_layer_params params = {};
  bloom_generation_compute_stats(root->generations[0], &stats);
  bloom_status status =
      bloom_size_next_layer(&stats, root->generations[0]->target_fpr, key_count, &params);
  if (status == BLOOM_TOO_BIG) {
    return BLOOM_FAIL_AS(
        error, BLOOM_ERROR_TOO_BIG,
        "%llu keys would need more than the %llu bits that are the limit for a table",
        (sqlite3_uint64)key_count, (sqlite3_uint64)BLOOM_MAX_STORED_BITS);
  }
  return bloom_check_status(status, nullptr, error) &&
         bloom_append_empty_layer(root, params, error);
}

[[nodiscard]] static bool delete_layer(bloom_store *store, bloom_stored_layer *layer,
                                       bloom_error *error) {
  bloom_stored_layer_free_cache(layer);
  return bloom_shadow_delete(store->shadow, bloom_get_region_ids(layer->region), error);
}

bool bloom_delete_older_generations(bloom_store *store, size_t count, bloom_error *error) {
  bloom_root *root = &store->cache->root;
  bloom_id_range pending_ids = {bloom_get_region_ids(BLOOM_FIRST_TREE_REGION).first,
                                bloom_get_region_ids(BLOOM_BATCH_REGION).end};
  bool ok = bloom_shadow_delete(store->shadow, pending_ids, error);
  for (size_t i = count; ok && i < root->generation_count; i++) {
    for (unsigned j = 0; ok && j < root->generations[i]->layer_count; j++) {
      ok = delete_layer(store, &root->generations[i]->layers[j], error);
    }
  }
  bloom_root_truncate(root, count);
  return ok;
}

/* Reading */

static bool set_visited_keys(void *filter, const uint64_t *keys, size_t count, bloom_error *) {
  bloom_filter_set(filter, keys, count);
  return true;
}

/* The frozen keys are already committed to the newest layer. The others are added in one call, so
 * that they need at most one new layer. */
[[nodiscard]] static bool add_pending_keys(bloom_store *store, bloom_key_array *keys,
                                           bloom_filter *filter, bloom_error *error) {
  const bloom_root *root = &store->cache->root;
  return bloom_key_tree_visit(&root->frozen, store->shadow, 0, UINT64_MAX, set_visited_keys, filter,
                              error) &&
         bloom_key_tree_visit(&root->active, store->shadow, 0, UINT64_MAX, bloom_append_keys, keys,
                              error) &&
         bloom_append_keys(keys, root->log, root->log_count, error) &&
         bloom_check_status(bloom_filter_add(filter, keys->keys, keys->count), &filter->allocator,
                            error);
}

bool bloom_read_generation(bloom_store *store, size_t index, bloom_layer_mask skipped,
                           bloom_key_array *keys, bloom_filter *filter, bloom_error *error) {
  const bloom_generation *generation = store->cache->root.generations[index];
  bloom_layer_params params[BLOOM_MAX_LAYERS] = {};
  unsigned count = 0;
  for (unsigned i = 0; i < generation->layer_count; i++) {
    params[count] = generation->layers[i].params;
    count += !(skipped >> i & 1);
  }
  bloom_status status =
      generation->target_fpr > 0
          ? bloom_filter_create_from_layers(filter, generation->target_fpr, params, nullptr, count)
          : bloom_filter_create_fixed(filter, params[0]);
  bool ok = bloom_check_status(status, &filter->allocator, error);
  size_t offset = filter->view.header_size;
  for (unsigned i = 0; ok && i < generation->layer_count; i++) {
    size_t size = skipped >> i & 1 ? 0 : (size_t)bloom_get_layer_size(generation->layers[i].params);
    ok = bloom_stored_layer_read(&generation->layers[i], store->shadow, 0, size,
                                 filter->blob + offset, error);
    offset += size;
  }
  bloom_key_array own_keys = {};
  ok = ok && (index > 0 || add_pending_keys(store, keys ? keys : &own_keys, filter, error));
  sqlite3_free(own_keys.keys);
  return ok;
}

/* Writing */

/* Returns the old layer whose pages `layer` takes over: one with its contents, or else one with
 * its parameters, to overwrite in place. Returns nullptr if there is none. */
static bloom_stored_layer *find_reusable_layer(bloom_generation *old,
                                               const bloom_stored_layer *layer) {
  bloom_stored_layer *reusable = nullptr;
  for (unsigned i = 0; i < old->layer_count; i++) {
    bloom_stored_layer *other = &old->layers[i];
    if (bloom_layer_params_equal(other->params, layer->params) &&
        (other->seed == layer->seed || (!reusable && layer->seed != 0))) {
      reusable = other;
    }
  }
  return reusable;
}

/* Returns *layer, and zeroes it so that it is neither reused again nor deleted. */
static bloom_stored_layer take_old_layer(bloom_stored_layer *layer) {
  bloom_stored_layer taken = *layer;
  *layer = (bloom_stored_layer){};
  return taken;
}

/* Moves the layer that has the most remaining capacity last, where new keys go. */
static void move_least_full_stored_layer_last(bloom_generation *generation) {
  bloom_stored_layer *last = &generation->layers[generation->layer_count - 1];
  for (bloom_stored_layer *layer = generation->layers; layer < last; layer++) {
    if (bloom_compute_spare_bits(layer->params, layer->set_bit_count) >
        bloom_compute_spare_bits(last->params, last->set_bit_count)) {
      bloom_stored_layer swapped = *layer;
      *layer = *last;
      *last = swapped;
    }
  }
}

static void clear_pending_keys(bloom_root *root) {
  if (root->frozen.key_count > 0) {
    /* Its pages have two seeds, so it must be rewritten. An even seed matches no contents. */
    bloom_root_get_newest_layer(root)->seed = 2;
  }
  bloom_root_clear_compaction(root);
  bloom_key_tree_free_cache(&root->active);
  root->active = (bloom_key_tree){};
  root->log_count = 0;
}

bool bloom_write_newest_generation(bloom_store *store, const bloom_filter_view *view,
                                   bloom_layer_mask retained, bloom_error *error) {
  bloom_root *root = &store->cache->root;
  bloom_generation *generation = root->generations[0];
  if ((unsigned)__builtin_popcount(retained) + view->layer_count > BLOOM_MAX_LAYERS) {
    return bloom_check_status(BLOOM_TOO_MANY_LAYERS, nullptr, error);
  }
  clear_pending_keys(root);
  bloom_generation old = *generation;
  generation->layer_count = 0;
  for (unsigned i = 0; i < old.layer_count; i++) {
    if (retained >> i & 1) {
      generation->layers[generation->layer_count++] = take_old_layer(&old.layers[i]);
    }
  }
  const uint8_t *changed_bits[BLOOM_MAX_LAYERS] = {};
  const uint8_t *bits = view->blob + view->header_size;
  for (unsigned i = 0; i < view->layer_count; i++) {
    bloom_stored_layer layer = bloom_describe_layer(bloom_view_get_layer_params(view, i), bits);
    bloom_stored_layer *reusable = find_reusable_layer(&old, &layer);
    bloom_stored_layer previous = reusable ? take_old_layer(reusable) : (bloom_stored_layer){};
    layer.region = previous.region;
    layer.cache = previous.cache;
    changed_bits[generation->layer_count] = layer.seed != previous.seed ? bits : nullptr;
    generation->layers[generation->layer_count++] = layer;
    bits += bloom_get_layer_size(layer.params);
  }
  bool ok = true;
  for (unsigned i = 0; i < old.layer_count; i++) {
    ok = ok && (old.layers[i].region == 0 || delete_layer(store, &old.layers[i], error));
    bloom_stored_layer_free_cache(&old.layers[i]);
  }
  for (unsigned i = 0; ok && i < generation->layer_count; i++) {
    bloom_stored_layer *layer = &generation->layers[i];
    layer->region = layer->region > 0 ? layer->region : bloom_root_find_free_region(root);
    ok = !changed_bits[i] || bloom_stored_layer_write(layer, store->shadow, 0,
                                                      (size_t)bloom_get_layer_size(layer->params),
                                                      changed_bits[i], layer->seed, error);
  }
  if (retained && generation->layer_count > 1) {
    move_least_full_stored_layer_last(generation);
  }
  return ok;
}

/* Inspecting */

bool bloom_estimate_table_keys(bloom_store *store, int64_t *key_count, bloom_error *error) {
  const bloom_root *root = &store->cache->root;
  uint64_t pending_count = bloom_root_count_pending_keys(root);
  bloom_filter_stats total;
  if (pending_count > 0 &&
      bloom_generation_get_size(root->generations[0]) <= MAX_EXACT_COUNT_SIZE) {
    bloom_filter filter = {.allocator = bloom_get_internal_allocator()};
    bool ok = bloom_read_generation(store, 0, 0, nullptr, &filter, error);
    if (ok) {
      bloom_compute_filter_stats(&filter.view, &total);
    }
    bloom_filter_free(&filter);
    if (!ok) {
      return false;
    }
  } else {
    bloom_generation_compute_stats(root->generations[0], &total);
    total.key_count += (double)pending_count;
  }
  for (size_t i = 1; i < root->generation_count; i++) {
    bloom_filter_stats stats;
    bloom_generation_compute_stats(root->generations[i], &stats);
    total.key_count += stats.key_count;
  }
  *key_count = bloom_round_key_count(&total);
  return true;
}

[[nodiscard]] static bool verify_layer_pages(const bloom_stored_layer *layer, bloom_shadow *shadow,
                                             bloom_error *error) {
  uint64_t size = layer->seed != 0 ? bloom_get_layer_size(layer->params) : layer->compacted_size;
  uint8_t page[BLOOM_PAGE_SIZE];
  bool ok = true;
  for (uint64_t offset = 0; ok && offset < size; offset += sizeof page) {
    ok = bloom_stored_layer_read(layer, shadow, offset, bloom_clamp_to_page_size(size - offset),
                                 page, error);
  }
  return ok;
}

static bool ignore_visited_keys(void *, const uint64_t *, size_t, bloom_error *) { return true; }

bool bloom_verify_table(bloom_store *store, bloom_error *error) {
  const bloom_root *root = &store->cache->root;
  bloom_clear_cache(store->cache);
  bool ok = bloom_store_refresh(store, error);
  for (size_t i = 0; ok && i < root->generation_count; i++) {
    for (unsigned j = 0; ok && j < root->generations[i]->layer_count; j++) {
      ok = verify_layer_pages(&root->generations[i]->layers[j], store->shadow, error);
    }
  }
  return ok &&
         bloom_key_tree_visit(&root->active, store->shadow, 0, UINT64_MAX, ignore_visited_keys,
                              nullptr, error) &&
         bloom_key_tree_visit(&root->frozen, store->shadow, 0, UINT64_MAX, ignore_visited_keys,
                              nullptr, error) &&
         bloom_verify_batches(root, store->shadow, error);
}

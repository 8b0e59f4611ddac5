#include "store.h"

#include "old_layouts.h"

void bloom_clear_cache(bloom_cache *cache) {
  bloom_root_free(&cache->root);
  sqlite3_free(cache->stored);
  *cache = (bloom_cache){};
}

/* Cache sizes */

uint64_t bloom_store_sum_layer_caches(const bloom_store *store) {
  const bloom_root *root = &store->cache->root;
  uint64_t size = 0;
  for (size_t i = 0; i < root->generation_count; i++) {
    for (unsigned j = 0; j < root->generations[i]->layer_count; j++) {
      size += bloom_stored_layer_get_cache_size(&root->generations[i]->layers[j]);
    }
  }
  return size;
}

uint64_t bloom_store_sum_tree_caches(const bloom_store *store) {
  const bloom_root *root = &store->cache->root;
  return (uint64_t)root->active.cache.size + root->frozen.cache.size;
}

static uint64_t sum_cache_sizes(const bloom_store *store) {
  return bloom_store_sum_layer_caches(store) + bloom_store_sum_tree_caches(store);
}

/* The caches take at most half of what the rest of the process leaves of SQLite's soft heap limit,
 * which is never above the hard one. */
uint64_t bloom_store_get_cache_limit(const bloom_store *store) {
  int64_t heap_limit = sqlite3_soft_heap_limit64(-1);
  if (heap_limit <= 0) {
    return store->max_cache_size;
  }
  int64_t available_size = heap_limit - sqlite3_memory_used() + (int64_t)sum_cache_sizes(store);
  uint64_t limit = available_size > 0 ? (uint64_t)available_size / 2 : 0;
  return limit < store->max_cache_size ? limit : store->max_cache_size;
}

void bloom_store_trim_caches(bloom_store *store, uint64_t max_size) {
  bloom_root *root = &store->cache->root;
  if (store->cache->is_old_layout || sum_cache_sizes(store) <= max_size) {
    return;
  }
  bloom_key_tree_free_cache(&root->active);
  bloom_key_tree_free_cache(&root->frozen);
  for (size_t i = 0; i < root->generation_count; i++) {
    for (unsigned j = 0; j < root->generations[i]->layer_count; j++) {
      bloom_stored_layer_free_cache(&root->generations[i]->layers[j]);
    }
  }
}

/* Reading */

static void add_to_log_filter(bloom_cache *cache, uint64_t key) {
  cache->log_filter[key % BLOOM_LOG_FILTER_BITS / 8] |= (uint8_t)(1U << key % 8);
}

static void rebuild_log_filter(bloom_cache *cache) {
  memset(cache->log_filter, 0, sizeof cache->log_filter);
  for (size_t i = 0; i < cache->root.log_count; i++) {
    add_to_log_filter(cache, cache->root.log[i]);
  }
}

[[nodiscard]] static bool resize_stored_root(bloom_cache *cache, size_t size) {
  cache->stored_size = size;
  cache->max_log_count = 0;
  return bloom_reserve_array(&cache->stored, &cache->stored_capacity, 2 * size + 1, 1);
}

typedef struct {
  bloom_cache *cache;
  bool is_out_of_memory;
} root_row_reader;

static bool copy_root_row(void *state, const uint8_t *bytes, size_t size) {
  root_row_reader *reader = state;
  reader->is_out_of_memory = !resize_stored_root(reader->cache, size);
  if (!reader->is_out_of_memory && size > 0) {
    memcpy(reader->cache->stored, bytes, size);
  }
  return false;
}

/* Seeds and checksums are hashes of the contents, so what has the same one stays valid across a
 * rollback or another connection's commit. */
static void move_layer_cache(bloom_stored_layer *layer, bloom_root *old) {
  for (size_t i = 0; i < old->generation_count; i++) {
    for (unsigned j = 0; j < old->generations[i]->layer_count; j++) {
      bloom_stored_layer *other = &old->generations[i]->layers[j];
      if (other->region == layer->region &&
          bloom_layer_params_equal(other->params, layer->params)) {
        bloom_stored_layer_take_cache(layer, other);
        return;
      }
    }
  }
}

static void move_tree_cache(bloom_key_tree *tree, bloom_key_tree *other) {
  if (tree->root.checksum == other->root.checksum && tree->key_count == other->key_count) {
    tree->cache = other->cache;
    other->cache = (bloom_tree_cache){};
  }
}

[[nodiscard]] static bool parse_stored_root(bloom_cache *cache, bloom_root *old,
                                            bloom_error *error) {
  bloom_root *root = &cache->root;
  bloom_status status = bloom_root_parse(cache->stored, cache->stored_size, root);
  if (status != BLOOM_OK) {
    return status == BLOOM_NO_MEMORY ? BLOOM_FAIL_NO_MEMORY(error)
                                     : bloom_report_unreadable_row(status, "the root row", error);
  }
  move_tree_cache(&root->active, &old->active);
  move_tree_cache(&root->frozen, &old->frozen);
  for (size_t i = 0; i < root->generation_count; i++) {
    for (unsigned j = 0; j < root->generations[i]->layer_count; j++) {
      move_layer_cache(&root->generations[i]->layers[j], old);
    }
  }
  return true;
}

[[nodiscard, gnu::noinline]] static bool reload_root(bloom_store *store, bloom_error *error) {
  bloom_cache *cache = store->cache;
  bloom_root old = cache->root;
  root_row_reader reader = {.cache = cache};
  cache->root = (bloom_root){};
  cache->stored_size = 0;
  bool ok = bloom_shadow_get(store->shadow, BLOOM_ROOT_ID, copy_root_row, &reader, error) &&
            (!reader.is_out_of_memory || BLOOM_FAIL_NO_MEMORY(error));
  cache->is_old_layout = ok && bloom_is_old_layout(cache->stored, cache->stored_size);
  ok = ok && (cache->is_old_layout || parse_stored_root(cache, &old, error));
  bloom_root_free(&old);
  if (!ok || (cache->is_old_layout && !bloom_read_old_layout(store->shadow, &cache->root, error))) {
    bloom_clear_cache(cache);
    return false;
  }
  rebuild_log_filter(cache);
  return true;
}

bool bloom_store_refresh(bloom_store *store, bloom_error *error) {
  bool is_unchanged = false;
  bool ok = (store->cache->root.generation_count == 0 ||
             bloom_validate_row(&store->validator, store->shadow, BLOOM_ROOT_ID,
                                store->cache->stored, &is_unchanged, error)) &&
            (is_unchanged || reload_root(store, error));
  if (!store->validator.handle) { /* so not for each row of a join */
    bloom_store_trim_caches(store, bloom_store_get_cache_limit(store));
  }
  return ok;
}

/* Writing */

void bloom_store_mark_consistent(bloom_store *store) {
  store->change_count = sqlite3_total_changes(store->shadow->db);
}

bool bloom_store_delete_all(bloom_store *store, bloom_error *error) {
  return bloom_shadow_delete(store->shadow, (bloom_id_range){BLOOM_ROOT_ID + 1, INT64_MAX}, error);
}

/* Deletes the old rows first, so that the file does not grow by a second copy. */
[[nodiscard]] static bool migrate_old_layout(bloom_store *store, bloom_error *error) {
  const bloom_root *root = &store->cache->root;
  bool ok = bloom_store_delete_all(store, error);
  for (size_t i = 0; ok && i < root->generation_count; i++) {
    for (unsigned j = 0; ok && j < root->generations[i]->layer_count; j++) {
      const bloom_stored_layer *layer = &root->generations[i]->layers[j];
      ok = layer->seed == 0 ||
           bloom_stored_layer_write(
               &(bloom_stored_layer){.params = layer->params, .region = layer->region},
               store->shadow, 0, (size_t)bloom_get_layer_size(layer->params), layer->cache.bits,
               layer->seed, error);
    }
  }
  store->cache->is_old_layout = false;
  return bloom_store_finish_write(store, ok, error);
}

bool bloom_store_begin_write(bloom_store *store, bloom_error *error) {
  bloom_store_mark_consistent(store);
  return bloom_store_refresh(store, error) &&
         (!store->cache->is_old_layout || migrate_old_layout(store, error));
}

void bloom_store_begin_replacement(bloom_store *store) {
  bloom_store_mark_consistent(store);
  bloom_clear_cache(store->cache);
}

[[nodiscard]] static bool write_root(bloom_store *store, bloom_error *error) {
  bloom_cache *cache = store->cache;
  if (!resize_stored_root(cache, bloom_root_get_size(&cache->root))) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  bloom_root_serialize(&cache->root, cache->stored);
  rebuild_log_filter(cache);
  return bloom_shadow_put(store->shadow, BLOOM_ROOT_ID, cache->stored, cache->stored_size, error);
}

/* A single-row INSERT in a transaction has no statement journal, so SQLite keeps its partial
 * writes, except after these errors. */
static bool is_rolled_back_by_sqlite(int code) {
  return code == SQLITE_NOMEM || code == SQLITE_IOERR || code == SQLITE_FULL ||
         code == SQLITE_INTERRUPT;
}

bool bloom_store_finish_write(bloom_store *store, bool ok, bloom_error *error) {
  if (ok && write_root(store, error)) {
    bloom_store_mark_consistent(store);
    return true;
  }
  bloom_clear_cache(store->cache);
  if (store->change_count != sqlite3_total_changes(store->shadow->db) &&
      !is_rolled_back_by_sqlite(error->code & 0xff) && !bloom_shadow_roll_back(store->shadow)) {
    error->code = SQLITE_IOERR;
  }
  bloom_store_mark_consistent(store);
  return false;
}

bool bloom_store_append_key(bloom_store *store, uint64_t key, bool *is_appended,
                            bloom_error *error) {
  bloom_cache *cache = store->cache;
  uint8_t *bytes = memcpy(cache->stored + cache->stored_size, cache->stored, cache->stored_size);
  bloom_root_append_key(bytes, key);
  bool ok = bloom_shadow_compare_and_swap(store->shadow, BLOOM_ROOT_ID, bytes, cache->stored,
                                          cache->stored_size, is_appended, error);
  if (*is_appended) {
    bloom_root_append_key(cache->stored, key);
    cache->root.log[cache->root.log_count++] = key;
    add_to_log_filter(cache, key);
  }
  return ok;
}

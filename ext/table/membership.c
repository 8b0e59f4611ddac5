#include "membership.h"

/* A process that makes a few lookups and exits allocates no cache. */
static constexpr int READS_BEFORE_LAYER_CACHE = 32;

/* Loading this many keys into a tree's cache takes as long as reading one node. */
static constexpr int CACHED_KEYS_PER_READ = 200;

/* The trees' caches get one part in this many of the cache limit, and the layers' the rest. */
static constexpr int TREE_CACHE_DIVISOR = 4;

static bool is_in_log(const bloom_cache *cache, uint64_t key) {
  bool is_present = false;
  if (cache->log_filter[key % BLOOM_LOG_FILTER_BITS / 8] >> key % 8 & 1) {
    for (size_t i = 0; i < cache->root.log_count; i++) {
      is_present |= cache->root.log[i] == key;
    }
  }
  return is_present;
}

static void prefetch_tree_cache(const bloom_tree_cache *cache, uint64_t key) {
  if (cache->slots) {
    __builtin_prefetch(cache->slots + bloom_scale_to_range(key, cache->size / 8));
  }
}

bloom_membership bloom_probe_cache(const bloom_cache *cache, size_t generation_count,
                                   uint64_t key) {
  const bloom_root *root = &cache->root;
  prefetch_tree_cache(&root->active.cache, key);
  prefetch_tree_cache(&root->frozen.cache, key);
  for (size_t i = 0; i < generation_count && i < root->generation_count; i++) {
    const bloom_generation *generation = root->generations[i];
    for (unsigned j = generation->layer_count; j-- > 0;) {
      const bloom_stored_layer *layer = &generation->layers[j];
      if (layer->cache.is_complete) {
        if (bloom_layer_test(layer->cache.bits, layer->params, key)) {
          return BLOOM_PRESENT;
        }
      } else if (!bloom_stored_layer_is_empty(layer)) {
        return BLOOM_NOT_CACHED;
      }
    }
  }
  bloom_membership result =
      is_in_log(cache, key) ? BLOOM_PRESENT : bloom_probe_tree_cache(&root->active, key);
  return result == BLOOM_ABSENT ? bloom_probe_tree_cache(&root->frozen, key) : result;
}

static uint64_t subtract_or_zero(uint64_t limit, uint64_t used) {
  return limit > used ? limit - used : 0;
}

[[nodiscard]] static bool probe_stored_layer(bloom_store *store, bloom_stored_layer *layer,
                                             uint64_t key, bool *is_present, bloom_error *error) {
  if (!layer->cache.bits && layer->cache.read_count >= READS_BEFORE_LAYER_CACHE) {
    uint64_t limit = bloom_store_get_cache_limit(store);
    bloom_stored_layer_allocate_cache(layer, subtract_or_zero(limit - limit / TREE_CACHE_DIVISOR,
                                                              bloom_store_sum_layer_caches(store)));
  }
  return bloom_stored_layer_test(layer, store->shadow, key, is_present, error);
}

[[nodiscard]] static bool probe_stored_tree(bloom_store *store, bloom_key_tree *tree, uint64_t key,
                                            bool *is_present, bloom_error *error) {
  if (tree->cache.size == 0 &&
      tree->cache.read_count > READS_BEFORE_LAYER_CACHE + tree->key_count / CACHED_KEYS_PER_READ) {
    uint64_t max_size = subtract_or_zero(bloom_store_get_cache_limit(store) / TREE_CACHE_DIVISOR,
                                         bloom_store_sum_tree_caches(store));
    if (!bloom_key_tree_load_cache(tree, store->shadow, max_size, error)) {
      return false;
    }
  }
  return bloom_key_tree_contains(tree, store->shadow, key, is_present, error);
}

[[nodiscard, gnu::noinline]] static bool probe_stored_pages(bloom_store *store,
                                                            size_t generation_count, uint64_t key,
                                                            bool *is_present, bloom_error *error) {
  bloom_root *root = &store->cache->root;
  bool ok = true;
  *is_present = is_in_log(store->cache, key);
  for (size_t i = 0; i < generation_count && i < root->generation_count; i++) {
    bloom_generation *generation = root->generations[i];
    for (unsigned j = generation->layer_count; ok && !*is_present && j-- > 0;) {
      ok = probe_stored_layer(store, &generation->layers[j], key, is_present, error);
    }
  }
  ok = ok && (*is_present || probe_stored_tree(store, &root->active, key, is_present, error)) &&
       (*is_present || probe_stored_tree(store, &root->frozen, key, is_present, error));
  if (!ok && error->code == SQLITE_NOMEM) {
    bloom_store_trim_caches(store, 0);
  }
  return ok;
}

bool bloom_store_contains(bloom_store *store, size_t generation_count, uint64_t key,
                          bool *is_present, bloom_error *error) {
  bloom_membership result = bloom_probe_cache(store->cache, generation_count, key);
  *is_present = result == BLOOM_PRESENT;
  return result != BLOOM_NOT_CACHED ||
         probe_stored_pages(store, generation_count, key, is_present, error);
}

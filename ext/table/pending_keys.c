#include "pending_keys.h"

#include "../../core/growth.h"
#include "compaction.h"
#include "generations.h"
#include "membership.h"

#include <math.h>

/* A key list goes into the tree in parts of at most this many keys, which bounds the memory. */
static constexpr int MAX_KEYS_PER_TREE_UPDATE = 1 << 20;

/* The memory that a write may use beside the caches. */
static constexpr int MAX_WORKING_SIZE = 16 << 20;

/* A generation of one window is compacted in memory, in one step. */
static bool is_small_generation(const bloom_root *root) {
  return bloom_generation_get_size(root->generations[0]) <= BLOOM_WINDOW_SIZE;
}

/* A larger tree means fewer rewrites of the layer. With the pages that its compaction needs, it
 * takes at most 60% of the layers' size, so that a full table at 1% stays under 2 bytes a key. */
static bloom_key_tree plan_next_tree(const bloom_root *root) {
  constexpr unsigned tree_bytes_per_key = 12;
  uint64_t bytes_per_key =
      is_small_generation(root)
          ? 3 * tree_bytes_per_key / 2
          : 2 * tree_bytes_per_key + 3 * bloom_root_get_newest_layer(root)->params.hash_count;
  return bloom_key_tree_create(
      BLOOM_FIRST_TREE_REGION + (root->frozen.region == BLOOM_FIRST_TREE_REGION),
      bloom_generation_get_size(root->generations[0]) * 6 / 10 / bytes_per_key);
}

/* Returns how many more keys are certain to fit, which is unlimited while the filter can grow. */
static uint64_t count_acceptable_keys(const bloom_root *root) {
  const bloom_generation *generation = root->generations[0];
  bloom_filter_stats stats;
  bloom_generation_compute_stats(generation, &stats);
  if (generation->target_fpr == 0 || bloom_can_grow(&stats, generation->target_fpr)) {
    return UINT64_MAX;
  }
  uint64_t key_count =
      bloom_count_remaining_bits(&stats, generation->target_fpr) / stats.newest_params.hash_count;
  uint64_t pending_count = bloom_root_count_pending_keys(root);
  return key_count > pending_count ? key_count - pending_count : 0;
}

/* Returns true if the newest layer is expected to take `key_count` distinct keys within its FPR
 * budget. */
static bool has_layer_capacity(const bloom_root *root, uint64_t key_count) {
  const bloom_generation *generation = root->generations[0];
  if (generation->target_fpr == 0 || generation->layer_count == 0) {
    return generation->target_fpr == 0;
  }
  bloom_filter_stats stats;
  bloom_generation_compute_stats(generation, &stats);
  const bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  double new_bit_count =
      (double)(layer->params.bit_count - layer->set_bit_count) *
      -expm1(-(double)key_count * layer->params.hash_count / (double)layer->params.bit_count);
  return new_bit_count <= (double)bloom_count_remaining_bits(&stats, generation->target_fpr);
}

/* Adds `keys` and the pending keys to a copy of the newest generation, and writes that. */
[[nodiscard]] static bool compact_in_memory(bloom_store *store, bloom_key_array *keys,
                                            bloom_error *error) {
  if (bloom_generation_get_size(store->cache->root.generations[0]) > MAX_WORKING_SIZE) {
    bloom_store_trim_caches(store, 0);
  }
  bloom_filter filter = {.allocator = bloom_get_internal_allocator()};
  bool ok = bloom_read_generation(store, 0, 0, keys, &filter, error) &&
            bloom_write_newest_generation(store, &filter.view, 0, error);
  bloom_filter_free(&filter);
  return ok;
}

/* Empties the active tree, by compacting or freezing it. */
[[nodiscard]] static bool retire_active_tree(bloom_store *store, bloom_error *error) {
  bloom_root *root = &store->cache->root;
  if (is_small_generation(root)) {
    return compact_in_memory(store, nullptr, error);
  }
  if (!bloom_advance_compaction(root, store->shadow, 1, error) ||
      !(has_layer_capacity(root, root->active.key_count) ||
        bloom_grow_newest_generation(root, root->active.key_count, error))) {
    return false;
  }
  bloom_start_compaction(root);
  return true;
}

/* The compaction of the frozen tree advances in proportion as the active tree fills. So the work of
 * a commit depends on its own keys, and not on the table's size. */
[[nodiscard]] static bool add_to_active_tree(bloom_store *store, bloom_key_array *keys,
                                             bloom_error *error) {
  bloom_root *root = &store->cache->root;
  bloom_key_tree *tree = &root->active;
  if (keys->count == 0) {
    return true;
  }
  if (keys->count > count_acceptable_keys(root)) {
    return compact_in_memory(store, keys, error); /* it counts the bits exactly */
  }
  if (tree->key_count > 0 && tree->key_count + keys->count > bloom_key_tree_get_capacity(tree) &&
      !retire_active_tree(store, error)) {
    return false;
  }
  if (tree->key_count == 0) {
    *tree = plan_next_tree(root);
  }
  /* The margin of 10% leaves few steps for the write that finds the tree full. */
  double progress =
      1.1 * (double)(tree->key_count + keys->count) / (double)bloom_key_tree_get_capacity(tree);
  return bloom_key_tree_add(tree, store->shadow, keys->keys, keys->count, error) &&
         bloom_advance_compaction(root, store->shadow, progress, error);
}

/* Moves the log and `count` more `keys` to the active tree. */
[[nodiscard]] static bool flush_log(bloom_store *store, const uint64_t *keys, size_t count,
                                    bloom_error *error) {
  bloom_root *root = &store->cache->root;
  bloom_key_array array = {};
  bool ok = bloom_append_keys(&array, root->log, root->log_count, error) &&
            bloom_append_keys(&array, keys, count, error);
  root->log_count = 0;
  ok = ok && add_to_active_tree(store, &array, error);
  sqlite3_free(array.keys);
  return ok;
}

bool bloom_store_compact(bloom_store *store, bloom_error *error) {
  bloom_root *root = &store->cache->root;
  if (is_small_generation(root)) {
    return bloom_root_count_pending_keys(root) == 0 || compact_in_memory(store, nullptr, error);
  }
  return flush_log(store, nullptr, 0, error) &&
         (root->active.key_count == 0 || retire_active_tree(store, error)) &&
         bloom_advance_compaction(root, store->shadow, 1, error);
}

/* One key */

[[nodiscard, gnu::noinline]] static bool add_key_after_refresh(bloom_store *store,
                                                               size_t generation_count,
                                                               uint64_t key, bool *is_added,
                                                               bloom_error *error) {
  bloom_cache *cache = store->cache;
  bloom_root *root = &cache->root;
  bool is_present = false;
  if (!bloom_store_begin_write(store, error) ||
      !bloom_store_contains(store, generation_count, key, &is_present, error)) {
    return false;
  }
  *is_added = !is_present;
  if (is_present) {
    return true;
  }
  if (root->log_count < cache->max_log_count) {
    return bloom_store_append_key(store, key, is_added, error) &&
           (*is_added || bloom_report_ignored_write(store->shadow, error));
  }
  bool ok = true;
  if (root->log_count < BLOOM_LOG_CAPACITY && count_acceptable_keys(root) > 0) {
    root->log[root->log_count++] = key;
  } else {
    ok = flush_log(store, &key, 1, error);
  }
  if (!bloom_store_finish_write(store, ok, error)) {
    return false;
  }
  uint64_t acceptable_count = count_acceptable_keys(root);
  cache->max_log_count = acceptable_count < BLOOM_LOG_CAPACITY - root->log_count
                             ? root->log_count + (size_t)acceptable_count
                             : BLOOM_LOG_CAPACITY;
  return true;
}

bool bloom_store_add(bloom_store *store, uint64_t key, bool renew, bool *is_added,
                     bloom_error *error) {
  const bloom_cache *cache = store->cache;
  size_t generation_count = renew ? 1 : BLOOM_MAX_GENERATIONS;
  *is_added = false;
  if (cache->root.log_count < cache->max_log_count &&
      bloom_probe_cache(cache, generation_count, key) == BLOOM_ABSENT &&
      !bloom_store_append_key(store, key, is_added, error)) {
    return false;
  }
  return *is_added || add_key_after_refresh(store, generation_count, key, is_added, error);
}

/* Key lists */

/* Testing each key keeps duplicates from using up capacity, but reads pages at random. So it is
 * skipped in a large filter that has capacity for them all, unless it has grown and is cached:
 * there a key of an older layer would be added again. */
static bool should_test_keys(const bloom_store *store, size_t count) {
  const bloom_root *root = &store->cache->root;
  const bloom_generation *generation = root->generations[0];
  return is_small_generation(root) ||
         !has_layer_capacity(root, bloom_root_count_pending_keys(root) + count) ||
         (generation->layer_count > 1 &&
          bloom_generation_get_size(generation) <= store->max_cache_size);
}

/* Appends every `stride`th key of `list` from `first` to `keys`. The list is sorted, so a range of
 * it would fill only some leaves. */
[[nodiscard]] static bool select_list_keys(bloom_store *store, const bloom_filter_view *list,
                                           size_t first, size_t stride, bool skips_present,
                                           bloom_key_array *keys, bloom_error *error) {
  size_t count = bloom_view_count_keys(list);
  bool ok =
      bloom_reserve_array(&keys->keys, &keys->capacity, count / stride + 1, sizeof *keys->keys) ||
      BLOOM_FAIL_NO_MEMORY(error);
  keys->count = 0;
  for (size_t i = first; ok && i < count; i += stride) {
    bool is_present = false;
    keys->keys[keys->count] = bloom_view_get_key(list, i);
    ok = !skips_present ||
         bloom_store_contains(store, 1, keys->keys[keys->count], &is_present, error);
    keys->count += !is_present;
  }
  return ok;
}

/* A list that would fill a quarter of the tree is cheaper to add in memory, if a copy of the
 * generation fits there. Growth can triple its size. */
static bool should_add_in_memory(const bloom_store *store, size_t count, uint64_t tree_capacity) {
  const bloom_root *root = &store->cache->root;
  uint64_t size = bloom_generation_get_size(root->generations[0]) *
                  (has_layer_capacity(root, bloom_root_count_pending_keys(root) + count) ? 1 : 3);
  return count > count_acceptable_keys(root) ||
         (count >= tree_capacity / 4 &&
          (is_small_generation(root) || (size <= bloom_store_get_cache_limit(store) &&
                                         size < bloom_get_internal_allocator().max_filter_size)));
}

bool bloom_store_add_key_list(bloom_store *store, const bloom_filter_view *list,
                              bloom_error *error) {
  size_t count = bloom_view_count_keys(list);
  bloom_key_tree tree = plan_next_tree(&store->cache->root);
  uint64_t tree_capacity = bloom_key_tree_get_capacity(&tree);
  bloom_key_array keys = {};
  bool ok = true;
  if (should_add_in_memory(store, count, tree_capacity)) {
    ok = select_list_keys(store, list, 0, 1, false, &keys, error) &&
         compact_in_memory(store, &keys, error);
  } else {
    size_t part_size = tree_capacity / 4 < MAX_KEYS_PER_TREE_UPDATE ? (size_t)tree_capacity / 4
                                                                    : MAX_KEYS_PER_TREE_UPDATE;
    size_t part_count = (count + part_size - 1) / part_size;
    bool skips_present = should_test_keys(store, count);
    for (size_t part = 0; ok && part < part_count; part++) {
      ok = select_list_keys(store, list, part, part_count, skips_present, &keys, error) &&
           add_to_active_tree(store, &keys, error);
    }
  }
  sqlite3_free(keys.keys);
  return ok;
}

#include "key_tree.h"

#include "../../core/hash.h"

#include <math.h>

static constexpr int NODE_ROW_SIZE = BLOOM_PAGE_SIZE + 8;
/* A page holds 507 keys, which is over four standard deviations more. */
static constexpr int MEAN_LEAF_KEY_COUNT = 420;

static constexpr int SET_BYTES_PER_KEY = 16;        /* a load factor of a half */
static constexpr double FILTER_BYTES_PER_KEY = 1.5; /* under 1% false positives */

uint64_t bloom_key_tree_count_leaves(const bloom_key_tree *tree) {
  uint64_t leaf_count = 1;
  for (unsigned level = 0; level < tree->depth; level++) {
    leaf_count *= tree->fanout;
  }
  return leaf_count;
}

uint64_t bloom_key_tree_get_capacity(const bloom_key_tree *tree) {
  return bloom_key_tree_count_leaves(tree) * MEAN_LEAF_KEY_COUNT;
}

bloom_key_tree bloom_key_tree_create(unsigned region, uint64_t key_count) {
  bloom_key_tree best = {.region = region, .fanout = 2};
  for (unsigned depth = 1; depth <= BLOOM_MAX_TREE_DEPTH; depth++) {
    for (unsigned fanout = 2; fanout <= BLOOM_MAX_FANOUT; fanout++) {
      bloom_key_tree tree = {.region = region, .fanout = fanout, .depth = depth};
      uint64_t capacity = bloom_key_tree_get_capacity(&tree);
      /* A level adds a page read to every lookup, so it has to double the capacity. */
      if (capacity <= key_count &&
          capacity >= (depth > best.depth ? 2 : 1) * bloom_key_tree_get_capacity(&best)) {
        best = tree;
      }
    }
  }
  return best;
}

bool bloom_append_keys(void *state, const uint64_t *keys, size_t count, bloom_error *error) {
  bloom_key_array *array = state;
  if (!bloom_reserve_array(&array->keys, &array->capacity, array->count + count, sizeof *keys)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (count > 0) {
    memcpy(array->keys + array->count, keys, count * sizeof *keys);
    array->count += count;
  }
  return true;
}

/* Nodes */

/* A node's index in the region, in level order, and the leaves below it. */
typedef struct {
  uint64_t index;
  uint64_t first_leaf;
  uint64_t leaf_count;
} node_address;

/* A node's row is its children's references, its keys, and zeros up to NODE_ROW_SIZE. */
typedef struct {
  int64_t id;
  bloom_node_reference reference;
  size_t header_size;
  uint8_t *row; /* allocated, with capacity for the keys that will be added */
  size_t added_count;
  bool is_valid;
} tree_node;

static node_address get_root_address(const bloom_key_tree *tree) {
  return (node_address){0, 0, bloom_key_tree_count_leaves(tree)};
}

static node_address get_child_address(const bloom_key_tree *tree, node_address parent,
                                      unsigned child) {
  uint64_t leaf_count = parent.leaf_count / tree->fanout;
  return (node_address){parent.index * tree->fanout + 1 + child,
                        parent.first_leaf + child * leaf_count, leaf_count};
}

/* The children are chosen by the digits of key / 2^64 in base `fanout`. `scale` is `fanout` to the
 * power of the parent's level. */
static unsigned get_child_index(unsigned fanout, uint64_t scale, uint64_t key) {
  return (unsigned)bloom_scale_to_range(key * scale, fanout);
}

static uint64_t get_level_scale(const bloom_key_tree *tree, node_address address) {
  return bloom_key_tree_count_leaves(tree) / address.leaf_count;
}

static bloom_node_reference get_child_reference(const tree_node *node, unsigned child) {
  const uint8_t *bytes = node->row + 16 * (size_t)child;
  return (bloom_node_reference){bloom_load_u64(bytes), bloom_load_u64(bytes + 8)};
}

static uint64_t get_node_key(const tree_node *node, size_t index) {
  return bloom_load_u64(node->row + node->header_size + 8 * index);
}

static size_t get_used_size(const tree_node *node) {
  return node->header_size + 8 * (size_t)node->reference.key_count;
}

static size_t pad_row_size(size_t size) { return size > NODE_ROW_SIZE ? size : NODE_ROW_SIZE; }

static uint64_t compute_node_checksum(const uint8_t *row, size_t size) {
  return bloom_hash_bytes(row, size) | 1;
}

static void allocate_node_row(tree_node *node) {
  node->row = sqlite3_malloc64(pad_row_size(get_used_size(node) + 8 * node->added_count));
}

static bool copy_node_row(void *state, const uint8_t *row, size_t size) {
  tree_node *node = state;
  node->is_valid = node->reference.key_count <= size / 8 &&
                   size == pad_row_size(get_used_size(node)) &&
                   compute_node_checksum(row, size) == node->reference.checksum;
  if (node->is_valid) {
    allocate_node_row(node);
  }
  if (node->row) {
    memcpy(node->row, row, size);
  }
  return false;
}

/* Reads a node, with capacity for `added_count` more keys. The caller frees node->row, also on
 * failure. */
[[nodiscard]] static bool read_node(const bloom_key_tree *tree, bloom_shadow *shadow,
                                    node_address address, bloom_node_reference reference,
                                    size_t added_count, tree_node *node, bloom_error *error) {
  *node = (tree_node){.id = bloom_get_region_ids(tree->region).first + (int64_t)address.index,
                      .reference = reference,
                      .header_size = address.leaf_count > 1 ? 16 * tree->fanout : 0,
                      .added_count = added_count};
  if (reference.checksum == 0 && reference.key_count == 0) {
    node->is_valid = true;
    allocate_node_row(node);
    if (node->row) {
      memset(node->row, 0, node->header_size);
    }
  } else if (!bloom_shadow_get(shadow, node->id, copy_node_row, node, error)) {
    return false;
  }
  if (!node->is_valid) {
    return bloom_report_bad_page(node->id, error);
  }
  return node->row || BLOOM_FAIL_NO_MEMORY(error);
}

/* Rows have one size so that SQLite overwrites them in place. */
[[nodiscard]] static bool write_node(bloom_shadow *shadow, tree_node *node, bloom_error *error) {
  size_t used_size = get_used_size(node);
  size_t size = pad_row_size(used_size);
  memset(node->row + used_size, 0, size - used_size);
  node->reference.checksum = compute_node_checksum(node->row, size);
  return bloom_shadow_put(shadow, node->id, node->row, size, error);
}

/* Adding */

typedef struct {
  const bloom_key_tree *tree;
  bloom_shadow *shadow;
  bloom_error *error;
} tree_writer;

/* The keys that one node receives from its parent. */
typedef struct {
  const uint64_t *keys;
  size_t count;
  bool should_flush; /* the node passes these and its own keys to its children */
} node_update;

static uint64_t get_inner_node_capacity(const bloom_key_tree *tree) {
  return (NODE_ROW_SIZE - 16 * tree->fanout) / 8;
}

/* Keys are uniform, so siblings would all fill at once, and one commit would rewrite a whole level.
 * Flushing the fullest child whenever their mean passes 45% staggers them. */
static void choose_children_to_flush(const bloom_key_tree *tree, const tree_node *node,
                                     node_update *updates) {
  uint64_t capacity = get_inner_node_capacity(tree);
  for (;;) {
    uint64_t total_count = 0;
    uint64_t max_count = 0;
    unsigned fullest = 0;
    for (unsigned child = 0; child < tree->fanout; child++) {
      uint64_t count = updates[child].should_flush
                           ? 0
                           : get_child_reference(node, child).key_count + updates[child].count;
      total_count += count;
      fullest = count > max_count ? child : fullest;
      max_count = count > max_count ? count : max_count;
    }
    if (max_count <= capacity && total_count <= (tree->fanout - 1) * capacity * 45 / 100) {
      return;
    }
    updates[fullest].should_flush = true;
  }
}

/* Copies the keys of `node` and `update` to `keys`, grouped by child, and fills in `updates`. */
static void partition_node_keys(const bloom_key_tree *tree, node_address address,
                                const tree_node *node, node_update update, uint64_t *keys,
                                node_update *updates) {
  uint64_t scale = get_level_scale(tree, address);
  unsigned fanout = tree->fanout;
  size_t count = update.count + (size_t)node->reference.key_count;
  size_t offsets[BLOOM_MAX_FANOUT + 1] = {};
  for (size_t i = 0; i < count; i++) {
    uint64_t key = i < update.count ? update.keys[i] : get_node_key(node, i - update.count);
    offsets[get_child_index(fanout, scale, key) + 1]++;
  }
  for (unsigned child = 0; child < fanout; child++) {
    updates[child] = (node_update){.keys = keys + offsets[child], .count = offsets[child + 1]};
    offsets[child + 1] += offsets[child];
  }
  for (size_t i = 0; i < count; i++) {
    uint64_t key = i < update.count ? update.keys[i] : get_node_key(node, i - update.count);
    keys[offsets[get_child_index(fanout, scale, key)]++] = key;
  }
}

[[nodiscard]] static bool update_node(const tree_writer *writer, node_address address,
                                      bloom_node_reference *reference, node_update update);

[[nodiscard]] static bool flush_node(const tree_writer *writer, node_address address,
                                     tree_node *node, node_update update) {
  const bloom_key_tree *tree = writer->tree;
  uint64_t *keys = sqlite3_malloc64(8 * (update.count + node->reference.key_count));
  if (!keys) {
    return BLOOM_FAIL_NO_MEMORY(writer->error);
  }
  node_update updates[BLOOM_MAX_FANOUT] = {};
  partition_node_keys(tree, address, node, update, keys, updates);
  if (address.leaf_count > tree->fanout) {
    choose_children_to_flush(tree, node, updates);
  }
  bool ok = true;
  for (unsigned child = 0; ok && child < tree->fanout; child++) {
    bloom_node_reference reference = get_child_reference(node, child);
    ok = (updates[child].count == 0 && !updates[child].should_flush) ||
         update_node(writer, get_child_address(tree, address, child), &reference, updates[child]);
    bloom_store_u64(node->row + 16 * (size_t)child, reference.checksum);
    bloom_store_u64(node->row + 16 * (size_t)child + 8, reference.key_count);
  }
  node->reference.key_count = 0;
  sqlite3_free(keys);
  return ok;
}

static bool update_node(const tree_writer *writer, node_address address,
                        bloom_node_reference *reference, node_update update) {
  tree_node node;
  bool ok = read_node(writer->tree, writer->shadow, address, *reference,
                      update.should_flush ? 0 : update.count, &node, writer->error);
  if (ok && update.should_flush) {
    ok = flush_node(writer, address, &node, update);
  } else if (ok) {
    uint8_t *end = node.row + get_used_size(&node);
    for (size_t i = 0; i < update.count; i++) {
      bloom_store_u64(end + 8 * i, update.keys[i]);
    }
    node.reference.key_count += update.count;
  }
  ok = ok && write_node(writer->shadow, &node, writer->error);
  *reference = node.reference;
  sqlite3_free(node.row);
  return ok;
}

static bloom_layer_params get_cache_filter_params(const bloom_tree_cache *cache) {
  return (bloom_layer_params){8 * (uint64_t)cache->size, 4};
}

static void add_cached_keys(const bloom_tree_cache *cache, const uint64_t *keys, size_t count) {
  if (cache->filter) {
    bloom_layer_set(cache->filter, get_cache_filter_params(cache), keys, count);
  }
  for (size_t i = 0; cache->slots && i < count; i++) {
    *bloom_find_cache_slot(cache, keys[i]) = keys[i];
  }
}

bool bloom_key_tree_add(bloom_key_tree *tree, bloom_shadow *shadow, const uint64_t *keys,
                        size_t count, bloom_error *error) {
  tree->key_count += count;
  if (tree->cache.slots && tree->key_count > tree->cache.size / SET_BYTES_PER_KEY) {
    bloom_key_tree_free_cache(tree);
    tree->cache.read_count = tree->key_count; /* so that the next lookup loads a larger one */
  }
  add_cached_keys(&tree->cache, keys, count);
  bool should_flush =
      tree->depth > 0 && tree->root.key_count + count > get_inner_node_capacity(tree);
  return update_node(&(tree_writer){tree, shadow, error}, get_root_address(tree), &tree->root,
                     (node_update){keys, count, should_flush});
}

/* Reading */

bool bloom_key_tree_contains(bloom_key_tree *tree, bloom_shadow *shadow, uint64_t key,
                             bool *is_present, bloom_error *error) {
  bloom_membership cached = bloom_probe_tree_cache(tree, key);
  *is_present = cached == BLOOM_PRESENT;
  if (cached != BLOOM_NOT_CACHED) {
    return true;
  }
  if (tree->cache.filter &&
      !bloom_layer_test(tree->cache.filter, get_cache_filter_params(&tree->cache), key)) {
    return true;
  }
  node_address address = get_root_address(tree);
  bool ok = true;
  for (bloom_node_reference reference = tree->root;
       ok && reference.checksum != 0 && !*is_present;) {
    tree_node node;
    ok = read_node(tree, shadow, address, reference, 0, &node, error);
    tree->cache.read_count++;
    for (size_t i = 0; ok && i < reference.key_count; i++) {
      *is_present |= get_node_key(&node, i) == key;
    }
    reference.checksum = 0;
    if (ok && address.leaf_count > 1) {
      unsigned child = get_child_index(tree->fanout, get_level_scale(tree, address), key);
      reference = get_child_reference(&node, child);
      address = get_child_address(tree, address, child);
    }
    sqlite3_free(node.row);
  }
  return ok;
}

typedef struct {
  const bloom_key_tree *tree;
  bloom_shadow *shadow;
  uint64_t first_leaf;
  uint64_t end_leaf;
  bloom_key_visitor *visitor;
  void *state;
  uint64_t remaining_count; /* of the tree's keys, which bounds what a corrupt tree can yield */
} tree_visit;

[[nodiscard]] static bool visit_node_keys(tree_visit *visit, const tree_node *node,
                                          bloom_error *error) {
  if (node->reference.key_count > visit->remaining_count) {
    return bloom_report_bad_page(node->id, error);
  }
  visit->remaining_count -= node->reference.key_count;
  uint64_t leaf_count = bloom_key_tree_count_leaves(visit->tree);
  uint64_t keys[NODE_ROW_SIZE / 8];
  for (size_t i = 0; i < node->reference.key_count;) {
    size_t count = 0;
    for (; i < node->reference.key_count && count < sizeof keys / sizeof *keys; i++) {
      keys[count] = get_node_key(node, i);
      uint64_t leaf = bloom_scale_to_range(keys[count], leaf_count);
      count += leaf >= visit->first_leaf && leaf < visit->end_leaf;
    }
    if (!visit->visitor(visit->state, keys, count, error)) {
      return false;
    }
  }
  return true;
}

[[nodiscard]] static bool visit_subtree(tree_visit *visit, node_address address,
                                        bloom_node_reference reference, bloom_error *error) {
  if (reference.checksum == 0 || address.first_leaf >= visit->end_leaf ||
      address.first_leaf + address.leaf_count <= visit->first_leaf) {
    return true;
  }
  tree_node node;
  bool ok = read_node(visit->tree, visit->shadow, address, reference, 0, &node, error) &&
            visit_node_keys(visit, &node, error);
  for (unsigned child = 0; ok && address.leaf_count > 1 && child < visit->tree->fanout; child++) {
    ok = visit_subtree(visit, get_child_address(visit->tree, address, child),
                       get_child_reference(&node, child), error);
  }
  sqlite3_free(node.row);
  return ok;
}

bool bloom_key_tree_visit(const bloom_key_tree *tree, bloom_shadow *shadow, uint64_t first_leaf,
                          uint64_t end_leaf, bloom_key_visitor *visitor, void *state,
                          bloom_error *error) {
  tree_visit visit = {tree, shadow, first_leaf, end_leaf, visitor, state, tree->key_count};
  return visit_subtree(&visit, get_root_address(tree), tree->root, error);
}

static bool cache_visited_keys(void *cache, const uint64_t *keys, size_t count, bloom_error *) {
  add_cached_keys(cache, keys, count);
  return true;
}

bool bloom_key_tree_load_cache(bloom_key_tree *tree, bloom_shadow *shadow, uint64_t max_size,
                               bloom_error *error) {
  bloom_allocator allocator = bloom_get_internal_allocator();
  double key_count = (double)tree->key_count;
  double capacity = fmax(key_count, (double)bloom_key_tree_get_capacity(tree));
  double size_limit = fmin((double)max_size, (double)allocator.max_filter_size);
  /* A set has capacity for eight times the keys, up to the tree's capacity. */
  double size = SET_BYTES_PER_KEY * fmin(8 * key_count + 0x1p16, capacity);
  bool is_set = size <= size_limit;
  size = is_set ? size : fmin(size_limit, FILTER_BYTES_PER_KEY * capacity);
  void *memory = size >= key_count / 2 + 8 ? allocator.realloc(nullptr, (size_t)size) : nullptr;
  tree->cache = (bloom_tree_cache){};
  if (!memory) {
    return true;
  }
  memset(memory, 0, (size_t)size);
  tree->cache = (bloom_tree_cache){.slots = is_set ? memory : nullptr,
                                   .filter = is_set ? nullptr : memory,
                                   .size = (size_t)size};
  bool ok =
      bloom_key_tree_visit(tree, shadow, 0, UINT64_MAX, cache_visited_keys, &tree->cache, error);
  if (!ok) {
    bloom_key_tree_free_cache(tree);
  }
  return ok;
}

void bloom_key_tree_free_cache(bloom_key_tree *tree) {
  sqlite3_free(tree->cache.slots);
  sqlite3_free(tree->cache.filter);
  tree->cache = (bloom_tree_cache){};
}

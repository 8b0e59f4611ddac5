/* A buffer tree of the keys that are not yet in a table's layers.
 *
 * Each node is one page. A key belongs to one leaf, by its leading bits, and is stored in some node
 * on the path to that leaf. New keys go to the root node, and a full node flushes its keys to its
 * children. So a lookup reads one path, and a page write moves many keys. A parent holds its
 * children's checksums, which detects any missing, corrupt or stale node. */
#ifndef BLOOM_KEY_TREE_H
#define BLOOM_KEY_TREE_H

#include "stored_layer.h"

constexpr int BLOOM_MAX_FANOUT = 16;
constexpr int BLOOM_MAX_TREE_DEPTH = 5;

typedef struct {
  uint64_t checksum;  /* of the node, or 0 if it is not stored */
  uint64_t key_count; /* in the node itself */
} bloom_node_reference;

/* All of a tree's keys: a hash set or, if that would be too large, a Bloom filter. */
typedef struct {
  uint64_t *slots;     /* with linear probing; an empty slot is 0. nullptr if there is no set. */
  uint8_t *filter;     /* nullptr if there is no filter */
  size_t size;         /* of either, in bytes */
  uint64_t read_count; /* nodes that lookups have read without a cache */
} bloom_tree_cache;

/* A zeroed struct is an empty tree that has no shape yet. */
typedef struct {
  unsigned region;
  unsigned fanout;
  unsigned depth;     /* 0 if the root node is a leaf */
  uint64_t key_count; /* with any duplicates */
  bloom_node_reference root;
  bloom_tree_cache cache;
} bloom_key_tree;

/* Returns an empty tree in `region`, whose capacity is as near to `key_count` as a shape allows. */
BLOOM_INTERNAL bloom_key_tree bloom_key_tree_create(unsigned region, uint64_t key_count);

BLOOM_INTERNAL uint64_t bloom_key_tree_count_leaves(const bloom_key_tree *tree);

/* Returns the key count at which the leaves fill their pages. More keys only make longer rows. */
BLOOM_INTERNAL uint64_t bloom_key_tree_get_capacity(const bloom_key_tree *tree);

/* Adds `keys`, and updates the cache if it has the capacity. Otherwise frees the cache. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_key_tree_add(bloom_key_tree *tree, bloom_shadow *shadow,
                                                     const uint64_t *keys, size_t count,
                                                     bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_key_tree_contains(bloom_key_tree *tree,
                                                          bloom_shadow *shadow, uint64_t key,
                                                          bool *is_present, bloom_error *error);

/* Receives the keys of one node. Returns false after setting *error. */
typedef bool bloom_key_visitor(void *state, const uint64_t *keys, size_t count, bloom_error *error);

/* Calls `visitor` with the keys that belong to leaves [first_leaf, end_leaf). */
[[nodiscard]] BLOOM_INTERNAL bool bloom_key_tree_visit(const bloom_key_tree *tree,
                                                       bloom_shadow *shadow, uint64_t first_leaf,
                                                       uint64_t end_leaf,
                                                       bloom_key_visitor *visitor, void *state,
                                                       bloom_error *error);

/* A growing array of keys. A zeroed struct is empty. Free `keys` with sqlite3_free. */
typedef struct {
  uint64_t *keys;
  size_t count;
  size_t capacity;
} bloom_key_array;

/* A bloom_key_visitor whose `state` is a bloom_key_array. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_append_keys(void *state, const uint64_t *keys, size_t count,
                                                    bloom_error *error);

/* Reads the whole tree into a cache of at most `max_size` bytes. Leaves it without a cache if that
 * is too small, or if allocation fails. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_key_tree_load_cache(bloom_key_tree *tree,
                                                            bloom_shadow *shadow, uint64_t max_size,
                                                            bloom_error *error);

/* Returns the slot that holds `key`, or else the empty slot where it belongs. */
static inline uint64_t *bloom_find_cache_slot(const bloom_tree_cache *cache, uint64_t key) {
  size_t slot_count = cache->size / 8;
  size_t index = (size_t)bloom_scale_to_range(key, slot_count);
  while (cache->slots[index] != 0 && cache->slots[index] != key) {
    index = index + 1 < slot_count ? index + 1 : 0;
  }
  return &cache->slots[index];
}

typedef enum { BLOOM_ABSENT, BLOOM_PRESENT, BLOOM_NOT_CACHED } bloom_membership;

/* Tests `key` against the hash set, in which 0 cannot be stored. Reads no node. */
static inline bloom_membership bloom_probe_tree_cache(const bloom_key_tree *tree, uint64_t key) {
  if (tree->key_count == 0) {
    return BLOOM_ABSENT;
  }
  if (!tree->cache.slots || key == 0) {
    return BLOOM_NOT_CACHED;
  }
  return *bloom_find_cache_slot(&tree->cache, key) == key ? BLOOM_PRESENT : BLOOM_ABSENT;
}

BLOOM_INTERNAL void bloom_key_tree_free_cache(bloom_key_tree *tree);

#endif

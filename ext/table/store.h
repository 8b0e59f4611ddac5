/* Loads and saves the root of a bloom table (root.h), and keeps its caches valid.
 *
 * Two invariants make SQLite's transactions sufficient:
 * - The caches are write-through, and each use first validates them against the stored root.
 * - A write changes pages, and then the root. If it fails in between, SQLite or
 *   bloom_store_finish_write rolls the pages back.
 *
 * Buffering keys would save one statement per key, but SQLite's savepoint callbacks are not
 * reliable enough to trigger a flush, and one connection can have two instances of a table. */
#ifndef BLOOM_STORE_H
#define BLOOM_STORE_H

#include "../storage/cache_validator.h"
#include "root.h"

constexpr int BLOOM_LOG_FILTER_BITS = 4096;

typedef struct {
  bloom_root root;
  bool is_old_layout; /* the layers exist only in their caches, which must not be freed */
  uint8_t *stored;    /* the serialized root, and as many bytes of working space */
  size_t stored_size;
  size_t stored_capacity;
  size_t max_log_count; /* up to which a key is appended with no other check; 0 if unknown */
  uint8_t log_filter[BLOOM_LOG_FILTER_BITS /
                     8]; /* the bit key % BLOOM_LOG_FILTER_BITS of each logged key */
} bloom_cache;

typedef struct {
  bloom_shadow *shadow;
  bloom_cache *cache;
  uint64_t max_cache_size;
  bloom_cache_validator validator;
  int change_count; /* sqlite3_total_changes when the stored rows were last consistent */
} bloom_store;

/* Updates the cached root from the shadow table. Must run inside a statement that uses the table.
 */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_refresh(bloom_store *store, bloom_error *error);

/* Records that the stored rows are consistent, so that only a later change needs a rollback. */
BLOOM_INTERNAL void bloom_store_mark_consistent(bloom_store *store);

/* Starts a write: refreshes the root, and migrates an old layout. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_begin_write(bloom_store *store, bloom_error *error);

/* Starts a write that replaces the whole table, with a root that has no generation. Reads nothing,
 * so it works on a corrupt table. Call bloom_store_delete_all before writing a page. */
BLOOM_INTERNAL void bloom_store_begin_replacement(bloom_store *store);
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_delete_all(bloom_store *store, bloom_error *error);

/* Writes the root if `ok`, after which the write may continue. Otherwise makes sure that the write
 * has no effect, and returns false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_finish_write(bloom_store *store, bool ok,
                                                           bloom_error *error);

/* Appends `key` to the log, which must not be full, if the stored root still equals the cached one.
 * That validates the cache and writes in one statement, a third faster than two. Sets *is_appended.
 */
[[nodiscard]] BLOOM_INTERNAL bool bloom_store_append_key(bloom_store *store, uint64_t key,
                                                         bool *is_appended, bloom_error *error);

/* Returns the bytes that the caches may hold in all: the `cache_size` option, or less under a heap
 * limit. */
BLOOM_INTERNAL uint64_t bloom_store_get_cache_limit(const bloom_store *store);

/* Return the bytes that the caches of the layers and of the trees hold. */
BLOOM_INTERNAL uint64_t bloom_store_sum_layer_caches(const bloom_store *store);
BLOOM_INTERNAL uint64_t bloom_store_sum_tree_caches(const bloom_store *store);

/* Frees the caches of the layers and the trees if they exceed `max_size` bytes. */
BLOOM_INTERNAL void bloom_store_trim_caches(bloom_store *store, uint64_t max_size);

/* Frees everything, so that the next refresh reads the root again. */
BLOOM_INTERNAL void bloom_clear_cache(bloom_cache *cache);

#endif

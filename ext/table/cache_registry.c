#include "cache_registry.h"

static constexpr int MAX_IDLE_CACHES = 16;

typedef struct cache_entry {
  bloom_cache cache;
  struct cache_entry *next; /* the next older entry */
  unsigned ref_count;
  char *name;
  char schema[]; /* followed by the bytes of `name` */
} cache_entry;

struct bloom_cache_registry {
  cache_entry *newest;
  unsigned ref_count; /* one for each acquired cache, and one for the module */
};

bloom_cache_registry *bloom_create_cache_registry() {
  bloom_cache_registry *registry = bloom_allocate_zeroed(sizeof *registry);
  if (registry) {
    registry->ref_count = 1;
  }
  return registry;
}

/* Frees the unreferenced caches that are empty, detached or beyond MAX_IDLE_CACHES, or all of them
 * if `db` is nullptr. */
static void evict_idle_caches(bloom_cache_registry *registry, sqlite3 *db) {
  unsigned idle_count = 0;
  for (cache_entry **link = &registry->newest; *link;) {
    cache_entry *entry = *link;
    if (entry->ref_count > 0 ||
        (db && entry->cache.root.generation_count > 0 &&
         sqlite3_db_readonly(db, entry->schema) >= 0 && ++idle_count <= MAX_IDLE_CACHES)) {
      link = &entry->next;
    } else {
      *link = entry->next;
      bloom_clear_cache(&entry->cache);
      sqlite3_free(entry);
    }
  }
}

void bloom_release_cache_registry(void *registry) {
  if (--((bloom_cache_registry *)registry)->ref_count == 0) {
    evict_idle_caches(registry, nullptr);
    sqlite3_free(registry);
  }
}

bloom_cache *bloom_acquire_cache(bloom_cache_registry *registry, const bloom_shadow *shadow) {
  cache_entry *entry = registry->newest;
  while (entry &&
         (strcmp(entry->schema, shadow->schema) != 0 || strcmp(entry->name, shadow->name) != 0)) {
    entry = entry->next;
  }
  if (!entry) {
    size_t schema_size = strlen(shadow->schema) + 1;
    size_t name_size = strlen(shadow->name) + 1;
    entry = bloom_allocate_zeroed(sizeof *entry + schema_size + name_size);
    if (!entry) {
      return nullptr;
    }
    memcpy(entry->schema, shadow->schema, schema_size);
    entry->name = memcpy(entry->schema + schema_size, shadow->name, name_size);
    entry->next = registry->newest;
    registry->newest = entry;
  }
  entry->ref_count++;
  registry->ref_count++;
  return &entry->cache;
}

void bloom_release_cache(bloom_cache_registry *registry, bloom_cache *cache, sqlite3 *db) {
  ((cache_entry *)cache)->ref_count--;
  evict_idle_caches(registry, db);
  bloom_release_cache_registry(registry);
}

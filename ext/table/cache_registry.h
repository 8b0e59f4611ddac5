/* The reference-counted caches of a connection's bloom tables, keyed by schema and table name.
 *
 * After a schema change SQLite reconnects each table, and the new instance reuses the cache. That
 * is safe, since every use validates the cache. */
#ifndef BLOOM_CACHE_REGISTRY_H
#define BLOOM_CACHE_REGISTRY_H

#include "store.h"

typedef struct bloom_cache_registry bloom_cache_registry;

/* Returns nullptr if allocation fails. The registry is freed once it and all its caches are
 * released. */
BLOOM_INTERNAL bloom_cache_registry *bloom_create_cache_registry();
BLOOM_INTERNAL void bloom_release_cache_registry(void *registry);

/* Returns the cache of the table that `shadow` names, or nullptr if allocation fails. */
BLOOM_INTERNAL bloom_cache *bloom_acquire_cache(bloom_cache_registry *registry,
                                                const bloom_shadow *shadow);

/* Releases `cache`. A few unreferenced caches are retained while their database is attached. */
BLOOM_INTERNAL void bloom_release_cache(bloom_cache_registry *registry, bloom_cache *cache,
                                        sqlite3 *db);

#endif

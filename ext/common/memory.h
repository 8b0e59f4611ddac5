/* Memory allocation through SQLite's allocator, so that its heap limits apply. */
#ifndef BLOOM_MEMORY_H
#define BLOOM_MEMORY_H

#include "sqlite_api.h"

/* Returns an allocator that obeys SQLite's heap limits and the length limit of `db`. */
BLOOM_INTERNAL bloom_allocator bloom_get_allocator(sqlite3 *db);

/* Returns the same without the length limit, for memory that never becomes an SQL value. */
BLOOM_INTERNAL bloom_allocator bloom_get_internal_allocator();

/* Grows a dynamic array to at least `min_capacity` items. `array` is the address of its pointer.
 * Returns false if allocation fails. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_reserve_array(void *array, size_t *capacity,
                                                      size_t min_capacity, size_t item_size);

/* Returns `size` zeroed bytes to be freed with sqlite3_free, or nullptr if allocation fails. */
BLOOM_INTERNAL void *bloom_allocate_zeroed(size_t size);

#endif

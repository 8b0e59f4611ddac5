#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* NOLINT: the feature test macro for madvise */
#endif
#include "memory.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

/* Large filters are probed at random offsets. Huge pages make a probe of 120 MB 12% faster. */
static void *reallocate_memory(void *memory, size_t size) {
  uint8_t *bytes = sqlite3_realloc64(memory, size);
#ifdef MADV_HUGEPAGE
  constexpr size_t huge_page_size = (size_t)2 << 20;
  if (bytes && size >= 2 * huge_page_size) {
    size_t alignment_offset = -(uintptr_t)bytes % huge_page_size;
    madvise(bytes + alignment_offset, (size - alignment_offset) / huge_page_size * huge_page_size,
            MADV_HUGEPAGE);
  }
#endif
  return bytes;
}

bloom_allocator bloom_get_internal_allocator() {
  constexpr size_t max_allocation_size = 0x7ffffeff;
  return (bloom_allocator){reallocate_memory, sqlite3_free, max_allocation_size};
}

bloom_allocator bloom_get_allocator(sqlite3 *db) {
  bloom_allocator allocator = bloom_get_internal_allocator();
  size_t limit = (size_t)sqlite3_limit(db, SQLITE_LIMIT_LENGTH, -1);
  allocator.max_filter_size = limit < allocator.max_filter_size ? limit : allocator.max_filter_size;
  return allocator;
}

void *bloom_allocate_zeroed(size_t size) {
  void *memory = sqlite3_malloc64(size > 0 ? size : 1);
  return memory ? memset(memory, 0, size) : nullptr;
}

bool bloom_reserve_array(void *array, size_t *capacity, size_t min_capacity, size_t item_size) {
  if (min_capacity <= *capacity) {
    return true;
  }
  void *items = nullptr;
  memcpy(&items, array, sizeof items);
  size_t new_capacity = min_capacity + min_capacity / 2 + 16;
  items = sqlite3_realloc64(items, (sqlite3_uint64)new_capacity * item_size);
  if (items) {
    memcpy(array, &items, sizeof items);
    *capacity = new_capacity;
  }
  return items != nullptr;
}

#include "handles.h"

#include "../../core/key.h"

/* Auxiliary data under a negative index belongs to the whole statement, not to one call site. */
static constexpr int HANDLE_TABLE_AUXDATA = -0x626c6d;

typedef struct {
  sqlite3_int64 handle;         /* 0 in a free slot */
  bloom_prepared_filter filter; /* owns a copy of the filter's bytes */
} handle_slot;

/* A hash table with linear probing, at most half full. */
typedef struct {
  uint64_t salt;
  size_t count;
  size_t capacity; /* a power of two */
  handle_slot *slots;
} handle_table;

/* Returns the slot of `handle`, or the free slot in which to insert it. */
static handle_slot *find_handle_slot(const handle_table *table, sqlite3_int64 handle) {
  for (size_t i = (size_t)handle;; i++) {
    handle_slot *slot = &table->slots[i & (table->capacity - 1)];
    if (slot->handle == handle || slot->handle == 0) {
      return slot;
    }
  }
}

static void free_handle_table(void *data) {
  handle_table *table = data;
  for (size_t i = 0; i < table->capacity; i++) {
    bloom_prepared_filter_free(&table->slots[i].filter);
    sqlite3_free((void *)table->slots[i].filter.view.blob);
  }
  sqlite3_free(table->slots);
  sqlite3_free(table);
}

static bool reserve_handle_slot(handle_table *table) {
  if (2 * table->count < table->capacity) {
    return true;
  }
  handle_table old = *table;
  size_t capacity = old.capacity > 0 ? 2 * old.capacity : 16;
  handle_slot *slots = bloom_allocate_zeroed(capacity * sizeof *slots);
  if (!slots) {
    return false;
  }
  table->slots = slots;
  table->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++) {
    if (old.slots[i].handle != 0) {
      *find_handle_slot(table, old.slots[i].handle) = old.slots[i];
    }
  }
  sqlite3_free(old.slots);
  return true;
}

/* Returns the statement's handle table with capacity for one more, or nullptr if allocation
 * fails. */
static handle_table *prepare_handle_table(sqlite3_context *context) {
  handle_table *table = sqlite3_get_auxdata(context, HANDLE_TABLE_AUXDATA);
  if (table) {
    return reserve_handle_slot(table) ? table : nullptr;
  }
  table = bloom_allocate_zeroed(sizeof *table);
  if (!table || !reserve_handle_slot(table)) {
    sqlite3_free(table);
    return nullptr;
  }
  sqlite3_randomness(sizeof table->salt, &table->salt);
  sqlite3_set_auxdata(context, HANDLE_TABLE_AUXDATA, table,
                      free_handle_table); /* frees on failure */
  return sqlite3_get_auxdata(context, HANDLE_TABLE_AUXDATA);
}

bool bloom_handle_create(sqlite3_context *context, sqlite3_value *filter, sqlite3_int64 *handle,
                         bloom_error *error) {
  bloom_filter_view view;
  if (sqlite3_value_type(filter) != SQLITE_BLOB || bloom_parse_value(filter, &view) != BLOOM_OK) {
    return bloom_read_filter(filter, &view, error) && BLOOM_FAIL_NO_MEMORY(error);
  }
  handle_table *table = prepare_handle_table(context);
  if (!table) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  uint64_t hash = bloom_view_get_header_checksum(&view) ^ table->salt;
  handle_slot *slot = nullptr;
  do { /* repeats only if `handle` collides with another filter's */
    hash = bloom_hash_integer((int64_t)hash);
    *handle = (sqlite3_int64)(hash >> 2 | UINT64_C(1) << 62);
    slot = find_handle_slot(table, *handle);
  } while (slot->handle != 0 && (slot->filter.view.size != view.size ||
                                 memcmp(slot->filter.view.blob, view.blob, view.header_size) != 0));
  if (slot->handle == 0) {
    bloom_filter copy = {.allocator = bloom_get_allocator(sqlite3_context_db_handle(context))};
    if (!bloom_read_filter(filter, &view, error) ||
        !bloom_check_status(bloom_filter_copy(&copy, &view), &copy.allocator, error)) {
      return false;
    }
    *slot = (handle_slot){*handle, {.view = copy.view, .allocator = copy.allocator}};
    table->count++;
  }
  return true;
}

bloom_prepared_filter *bloom_handle_find(sqlite3_context *context, sqlite3_int64 handle) {
  const handle_table *table = sqlite3_get_auxdata(context, HANDLE_TABLE_AUXDATA);
  handle_slot *slot = table ? find_handle_slot(table, handle) : nullptr;
  return slot && slot->handle != 0 ? &slot->filter : nullptr;
}

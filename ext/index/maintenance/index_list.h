/* Finds indexes in sqlite_schema, for the functions that take an index's name. */
#ifndef BLOOM_INDEX_LIST_H
#define BLOOM_INDEX_LIST_H

#include "../../common/error.h"

typedef struct {
  char *schema;
  char *name;
} bloom_index_entry;

typedef struct {
  bloom_index_entry *items;
  size_t count;
  size_t capacity;
} bloom_index_list;

/* `argv` is (), (name) or (name, database), with no NULL. Lists every index, or the named one. The
 * caller frees *list, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_list_indexes(sqlite3_context *context, int argc,
                                                     sqlite3_value **argv, bloom_index_list *list,
                                                     bloom_error *error);
BLOOM_INTERNAL void bloom_index_list_free(bloom_index_list *list);

#endif

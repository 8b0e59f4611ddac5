/* The state of a bloom virtual table, which exposes a store (store.h) as three columns.
 * docs/table.md is its manual. */
#ifndef BLOOM_TABLE_H
#define BLOOM_TABLE_H

#include "../vtab/vtab.h"
#include "cache_registry.h"
#include "settings.h"

/* The command column is hidden and has the table's name. It also receives the x of `table(x)`. */
enum { BLOOM_VALUE_COLUMN, BLOOM_COMMAND_COLUMN, BLOOM_FILTER_COLUMN };

typedef struct {
  bloom_vtab vtab;
  bloom_settings settings;
  bloom_cache_registry *registry;
  bloom_store store;
  sqlite3_vtab_cursor *cached_cursor; /* kept for reuse, since EXISTS opens one for every row */
} bloom_table;

#endif

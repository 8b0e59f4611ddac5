/* Keeps the statements of closed cursors, for the next cursor that needs the same SQL. */
#ifndef BLOOM_STATEMENT_CACHE_H
#define BLOOM_STATEMENT_CACHE_H

#include "../../common/statement.h"

constexpr int BLOOM_STATEMENT_CACHE_SIZE = 16;

/* A zeroed struct is empty. */
typedef struct {
  sqlite3_stmt *statements[BLOOM_STATEMENT_CACHE_SIZE]; /* most recently released first */
} bloom_statement_cache;

/* Sets *statement, which is nullptr, to a cached or a new statement for `sql`, which it frees. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_acquire_statement(bloom_statement_cache *cache, sqlite3 *db,
                                                          sqlite3_str *sql,
                                                          sqlite3_stmt **statement,
                                                          bloom_error *error);

/* Moves *statement, if there is one, into the cache. */
BLOOM_INTERNAL void bloom_release_statement(bloom_statement_cache *cache, sqlite3_stmt **statement);

BLOOM_INTERNAL void bloom_statement_cache_clear(bloom_statement_cache *cache);

#endif

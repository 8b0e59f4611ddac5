#include "statement_cache.h"

bool bloom_acquire_statement(bloom_statement_cache *cache, sqlite3 *db, sqlite3_str *sql,
                             sqlite3_stmt **statement, bloom_error *error) {
  const char *text = sqlite3_str_errcode(sql) == SQLITE_OK ? sqlite3_str_value(sql) : nullptr;
  for (int i = 0; text && i < BLOOM_STATEMENT_CACHE_SIZE; i++) {
    if (cache->statements[i] && strcmp(sqlite3_sql(cache->statements[i]), text) == 0) {
      *statement = cache->statements[i];
      cache->statements[i] = nullptr;
      break;
    }
  }
  return bloom_sql_prepare_built(db, statement, sql, error);
}

/* A program can replace like() or glob() without expiring any statement. SQLite compiles such a
 * statement again for each pattern, so keeping it would save nothing. */
static bool has_pattern(sqlite3_stmt *statement) {
  const char *sql = sqlite3_sql(statement);
  return strstr(sql, "\" LIKE ") || strstr(sql, "\" GLOB ");
}

void bloom_release_statement(bloom_statement_cache *cache, sqlite3_stmt **statement) {
  sqlite3_stmt *moved = *statement;
  *statement = nullptr;
  if (moved && has_pattern(moved)) {
    sqlite3_finalize(moved);
    return;
  }
  if (moved) {
    sqlite3_reset(moved);
    sqlite3_clear_bindings(moved);
    sqlite3_stmt_status(moved, SQLITE_STMTSTATUS_VM_STEP, true); /* cursors measure cost by it */
  }
  for (int i = 0; moved && i < BLOOM_STATEMENT_CACHE_SIZE; i++) {
    sqlite3_stmt *older = cache->statements[i];
    cache->statements[i] = moved;
    moved = older;
  }
  sqlite3_finalize(moved);
}

void bloom_statement_cache_clear(bloom_statement_cache *cache) {
  for (int i = 0; i < BLOOM_STATEMENT_CACHE_SIZE; i++) {
    sqlite3_finalize(cache->statements[i]);
  }
  *cache = (bloom_statement_cache){};
}

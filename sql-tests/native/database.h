/* Connections for the test programs that load the library. */
#ifndef BLOOM_TEST_DATABASE_H
#define BLOOM_TEST_DATABASE_H

#include "../../core/tests/check.h"

#include <sqlite3.h>

/* A subquery whose column i counts up from `first`. */
#define NUMBERS(first, count)                                                                      \
  "(WITH RECURSIVE n(i) AS (SELECT " #first " UNION ALL SELECT i + 1 FROM n LIMIT " #count         \
  ") SELECT i FROM n)"

/* Runs `sql`, sets *digest to a hash of its rows, and returns the result code. */
static inline int run_and_hash(sqlite3 *db, const char *sql, uint64_t *digest) {
  int code = SQLITE_OK;
  *digest = 0;
  while (code == SQLITE_OK && *sql) {
    sqlite3_stmt *statement = nullptr;
    code = sqlite3_prepare_v2(db, sql, -1, &statement, &sql);
    while (statement && sqlite3_step(statement) == SQLITE_ROW) {
      for (int column = 0; column < sqlite3_column_count(statement); column++) {
        const uint8_t *bytes = sqlite3_column_blob(statement, column);
        for (int i = 0; bytes && i < sqlite3_column_bytes(statement, column); i++) {
          *digest = *digest * 1000003 + bytes[i] + 1;
        }
      }
    }
    code = statement ? sqlite3_finalize(statement) : code;
  }
  return code;
}

static inline uint64_t run_checked(sqlite3 *db, const char *sql) {
  uint64_t digest = 0;
  if (run_and_hash(db, sql, &digest) != SQLITE_OK) {
    check_failed(sql, 0, sqlite3_errmsg(db));
  }
  return digest;
}

static inline sqlite3 *open_database(const char *library, const char *path) {
  sqlite3 *db = nullptr;
  CHECK(sqlite3_open(path, &db) == SQLITE_OK);
  sqlite3_busy_timeout(db, 60000);
  sqlite3_enable_load_extension(db, 1);
  CHECK(sqlite3_load_extension(db, library, nullptr, nullptr) == SQLITE_OK);
  run_checked(db, "PRAGMA synchronous = OFF");
  return db;
}

#endif

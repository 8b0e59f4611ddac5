/* Helpers for the fuzz targets. Each target includes the whole extension, and can call its
 * internals. */
#ifndef BLOOM_FUZZ_H
#define BLOOM_FUZZ_H

#include "bloom.c"

#include "../../core/tests/check.h"

/* Inputs are at most 4 KB, so reaching the 16 MB heap limit is a bug. */
static inline sqlite3 *fuzz_database() {
  sqlite3 *db = nullptr;
  sqlite3_hard_heap_limit64(16 << 20);
  CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
  CHECK(sqlite3_bloom_init(db, nullptr, nullptr) == SQLITE_OK);
  return db;
}

/* Runs `sql`, cached in *statement, with `bytes` as ?1. Checks that every row is 1, and that any
 * error is the extension's own. Returns false on an error. */
static inline bool check_property(sqlite3 *db, sqlite3_stmt **statement, const char *sql,
                                  const uint8_t *bytes, size_t size) {
  CHECK(*statement || sqlite3_prepare_v2(db, sql, -1, statement, nullptr) == SQLITE_OK);
  sqlite3_bind_blob(*statement, 1, bytes, (int)size, SQLITE_STATIC);
  (void)snprintf(check_context, sizeof check_context, "%s", sql);
  while (sqlite3_step(*statement) == SQLITE_ROW) {
    CHECK(sqlite3_column_int(*statement, 0) == 1);
  }
  int code = sqlite3_reset(*statement);
  CHECK(code == SQLITE_OK || (code != SQLITE_NOMEM && !strncmp(sqlite3_errmsg(db), "bloom", 5)));
  return code == SQLITE_OK;
}

/* Writes a valid magic, version and checksums to `bytes`, so that the other fields are parsed. */
static inline void repair_filter(uint8_t *bytes, size_t size) {
  if (size >= BLOOM_HEADER_SIZE) {
    memcpy(bytes, "\211BLM\1", 5);
    size_t layer_count =
        bytes[HEADER_KIND_OFFSET] == BLOOM_SCALABLE ? bytes[HEADER_LAYERS_OFFSET] : 0;
    bloom_filter_view view = {
        .blob = bytes, .size = size, .header_size = BLOOM_HEADER_SIZE + 8 * layer_count};
    if (view.header_size <= size) {
      bloom_update_checksums(bytes, &view);
    }
  }
}

#endif

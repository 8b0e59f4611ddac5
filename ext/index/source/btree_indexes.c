#include "btree_indexes.h"

static bool read_btree_index(const bloom_shadow *shadow, const unsigned char *name,
                             bloom_btree_index *index, bloom_error *error) {
  enum { COLUMN = 1, COLLATION = 4, IS_KEY = 5 };
  sqlite3_stmt *info = nullptr;
  *index = (bloom_btree_index){};
  bool ok = bloom_sql_prepare(shadow->db, &info, error, "PRAGMA \"%w\".index_xinfo(\"%w\")",
                              shadow->schema, name);
  while (ok && index->column_count < BLOOM_MAX_BTREE_COLUMNS && sqlite3_step(info) == SQLITE_ROW &&
         sqlite3_column_int(info, IS_KEY) && sqlite3_column_int(info, COLUMN) >= 0) {
    const char *collation = (const char *)sqlite3_column_text(info, COLLATION);
    ok = collation || BLOOM_FAIL_NO_MEMORY(error);
    index->columns[index->column_count] = sqlite3_column_int(info, COLUMN);
    index->collations[index->column_count++] = ok ? bloom_classify_collation(collation) : 0;
  }
  ok = ok && bloom_sql_reset(info, error);
  sqlite3_finalize(info);
  return ok;
}

bool bloom_read_btree_indexes(const bloom_shadow *shadow, const char *table_name,
                              bloom_btree_indexes *indexes, bloom_error *error) {
  sqlite3_stmt *names = nullptr;
  indexes->count = 0;
  indexes->may_skip_scan =
      sqlite3_table_column_metadata(shadow->db, shadow->schema, "sqlite_stat1", nullptr, nullptr,
                                    nullptr, nullptr, nullptr, nullptr) == SQLITE_OK;
  /* An index WHERE 0 is a BLOB write guard. */
  bool ok = bloom_sql_prepare(shadow->db, &names, error,
                              "SELECT name FROM \"%w\".sqlite_master WHERE type = 'index' AND "
                              "tbl_name = %Q COLLATE NOCASE AND substr(sql, -8) IS NOT ' WHERE 0'",
                              shadow->schema, table_name);
  while (ok && sqlite3_step(names) == SQLITE_ROW) {
    const unsigned char *name = sqlite3_column_text(names, 0);
    ok = ((name && bloom_reserve_array(&indexes->items, &indexes->capacity, indexes->count + 1,
                                       sizeof *indexes->items)) ||
          BLOOM_FAIL_NO_MEMORY(error)) &&
         read_btree_index(shadow, name, &indexes->items[indexes->count], error);
    indexes->count += ok;
  }
  ok = ok && bloom_sql_reset(names, error);
  sqlite3_finalize(names);
  return ok;
}

#include "source_rows.h"

void bloom_source_rows_reset(bloom_source_rows *rows) {
  sqlite3_finalize(rows->select_extent);
  sqlite3_finalize(rows->count_range);
  sqlite3_finalize(rows->select_range);
  sqlite3_finalize(rows->select_value);
  *rows = (bloom_source_rows){.db = rows->db, .definition = rows->definition, .table = rows->table};
}

bool bloom_read_rowid_extent(bloom_source_rows *rows, bloom_rowid_range *extent,
                             bloom_error *error) {
  const bloom_source_table *table = rows->table;
  if (!bloom_sql_prepare(rows->db, &rows->select_extent, error,
                         "SELECT (SELECT min(%s) FROM %s), (SELECT max(%s) FROM %s)",
                         table->rowid_name, table->qualified_name, table->rowid_name,
                         table->qualified_name)) {
    return false;
  }
  sqlite3_stmt *row = rows->select_extent;
  *extent = sqlite3_step(row) == SQLITE_ROW && sqlite3_column_type(row, 0) != SQLITE_NULL
                ? (bloom_rowid_range){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)}
                : (bloom_rowid_range){INT64_MAX, INT64_MIN};
  return bloom_sql_reset(row, error);
}

bool bloom_count_rows(bloom_source_rows *rows, bloom_rowid_range range, int64_t *row_count,
                      bloom_error *error) {
  if (!bloom_sql_prepare(rows->db, &rows->count_range, error,
                         "SELECT count(*) FROM %s WHERE %s BETWEEN ?1 AND ?2",
                         rows->table->qualified_name, rows->table->rowid_name)) {
    return false;
  }
  bloom_bind_range(rows->count_range, range);
  return bloom_sql_run(rows->count_range, row_count, error);
}

bool bloom_select_range(bloom_source_rows *rows, bloom_rowid_range range, const char *function,
                        sqlite3_stmt **statement, bloom_error *error) {
  if (!rows->select_range) {
    sqlite3_str *sql = sqlite3_str_new(nullptr);
    sqlite3_str_appendf(sql, "SELECT %s", rows->table->rowid_name);
    for (int i = 0; i < rows->definition->column_count; i++) {
      sqlite3_str_appendf(sql, ", %s(\"%w\")", function, rows->definition->columns[i].name);
    }
    sqlite3_str_appendf(sql, " FROM %s WHERE %s BETWEEN ?1 AND ?2 ORDER BY 1",
                        rows->table->qualified_name, rows->table->rowid_name);
    if (!bloom_sql_prepare_built(rows->db, &rows->select_range, sql, error)) {
      return false;
    }
  }
  *statement = rows->select_range;
  bloom_bind_range(*statement, range);
  return true;
}

bool bloom_fetch_value(bloom_source_rows *rows, int64_t rowid, sqlite3_value **value,
                       bloom_error *error) {
  *value = nullptr;
  if (!bloom_sql_prepare(rows->db, &rows->select_value, error,
                         "SELECT \"%w\" FROM %s WHERE %s = ?1", rows->definition->columns[0].name,
                         rows->table->qualified_name, rows->table->rowid_name)) {
    return false;
  }
  sqlite3_bind_int64(rows->select_value, 1, rowid);
  if (sqlite3_step(rows->select_value) != SQLITE_ROW) {
    return bloom_sql_reset(rows->select_value, error);
  }
  *value = sqlite3_column_value(rows->select_value, 0);
  return true;
}

void bloom_release_value(bloom_source_rows *rows) { sqlite3_reset(rows->select_value); }

bool bloom_check_columns_readable(bloom_source_rows *rows, bloom_error *error) {
  const char *hidden_name = nullptr;
  if (!bloom_find_hidden_column(rows->db, rows->table, rows->table->indexed_columns,
                                rows->definition->column_count, &hidden_name, error)) {
    return false;
  }
  if (hidden_name) {
    bloom_set_error(error, BLOOM_ERROR_HIDDEN_COLUMN,
                    "the authorizer hides column %!.60Q of %!.60Q", hidden_name,
                    rows->definition->table_name);
    return bloom_set_hint(error, "use a connection that may read it");
  }
  return true;
}

#include "statement.h"

#include <stdarg.h>

bool bloom_sql_check(sqlite3 *db, int code, bloom_error *error) {
  if (code != SQLITE_OK) {
    bool has_message = (sqlite3_errcode(db) & 0xff) == (code & 0xff);
    bloom_set_error(error, BLOOM_ERROR_SQLITE, "%s",
                    has_message ? sqlite3_errmsg(db) : sqlite3_errstr(code));
    error->code = code;
  }
  return code == SQLITE_OK;
}

[[nodiscard]] static bool prepare_formatted(sqlite3 *db, sqlite3_stmt **statement,
                                            bloom_error *error, const char *format,
                                            va_list arguments) {
  char *sql = sqlite3_vmprintf(format, arguments);
  int code = sql ? sqlite3_prepare_v3(db, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, nullptr)
                 : SQLITE_NOMEM;
  sqlite3_free(sql);
  return bloom_sql_check(db, code, error);
}

bool bloom_sql_prepare(sqlite3 *db, sqlite3_stmt **statement, bloom_error *error,
                       const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  bool ok = *statement || prepare_formatted(db, statement, error, format, arguments);
  va_end(arguments);
  return ok;
}

bool bloom_sql_prepare_built(sqlite3 *db, sqlite3_stmt **statement, sqlite3_str *sql,
                             bloom_error *error) {
  char *text = sqlite3_str_finish(sql);
  bool ok =
      text ? bloom_sql_prepare(db, statement, error, "%s", text) : BLOOM_FAIL_NO_MEMORY(error);
  sqlite3_free(text);
  return ok;
}

bool bloom_sql_reset(sqlite3_stmt *statement, bloom_error *error) {
  int code = sqlite3_reset(statement);
  return code == SQLITE_OK || bloom_sql_check(sqlite3_db_handle(statement), code, error);
}

bool bloom_sql_run(sqlite3_stmt *statement, int64_t *result, bloom_error *error) {
  bool has_row = sqlite3_step(statement) == SQLITE_ROW;
  if (result) {
    *result = has_row ? sqlite3_column_int64(statement, 0) : 0;
  }
  return bloom_sql_reset(statement, error);
}

bool bloom_sql_execute(sqlite3 *db, int64_t *result, bloom_error *error, const char *format, ...) {
  sqlite3_stmt *statement = nullptr;
  va_list arguments;
  va_start(arguments, format);
  bool ok = prepare_formatted(db, &statement, error, format, arguments) &&
            bloom_sql_run(statement, result, error);
  va_end(arguments);
  sqlite3_finalize(statement);
  return ok;
}

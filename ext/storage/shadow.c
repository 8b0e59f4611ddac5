#include "shadow.h"

#define SHADOW "\"%w\".\"%w_" BLOOM_SHADOW_SUFFIX "\""

typedef enum {
  READ_ROW,
  READ_ROWS,
  SUM_SIZES,
  PUT_ROW,
  SWAP_ROW,
  DELETE_ROWS
} shadow_statement_kind;
static_assert(DELETE_ROWS + 1 == BLOOM_SHADOW_STATEMENT_COUNT);

static const char *const shadow_statement_sql[BLOOM_SHADOW_STATEMENT_COUNT] = {
    [READ_ROW] = "SELECT bytes FROM " SHADOW " WHERE id = ?1",
    [READ_ROWS] = "SELECT bytes FROM " SHADOW " WHERE id >= ?1 AND id < ?2 ORDER BY id",
    [SUM_SIZES] = "SELECT sum(length(bytes)) FROM " SHADOW " WHERE id >= ?1 AND id < ?2",
    [PUT_ROW] = "REPLACE INTO " SHADOW "(id, bytes) VALUES (?1, ?2)",
    [SWAP_ROW] = "UPDATE " SHADOW " SET bytes = ?2 WHERE id = ?1 AND bytes = ?3",
    [DELETE_ROWS] = "DELETE FROM " SHADOW " WHERE id >= ?1 AND id < ?2",
};

/* Makes `error` a corruption error if the shadow table has been dropped or altered. Other errors,
 * such as an authorizer's or an interrupt, are left unchanged. Returns false. */
[[nodiscard]] static bool classify_shadow_error(const bloom_shadow *shadow, bloom_error *error) {
  int code = error->code & 0xff;
  bool is_altered = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH;
  char *table =
      code == SQLITE_ERROR ? sqlite3_mprintf("%s_" BLOOM_SHADOW_SUFFIX, shadow->name) : nullptr;
  for (int i = 0; table && i < 2; i++) {
    is_altered |=
        sqlite3_table_column_metadata(shadow->db, shadow->schema, table, i == 0 ? "id" : "bytes",
                                      nullptr, nullptr, nullptr, nullptr, nullptr) == SQLITE_ERROR;
  }
  sqlite3_free(table);
  if (is_altered) {
    bloom_error cause = *error;
    return BLOOM_FAIL_CORRUPT(error, "%s", cause.message);
  }
  return code == SQLITE_ERROR && !table && BLOOM_FAIL_NO_MEMORY(error);
}

/* Statements are prepared on first use: in defensive mode, only a statement that is prepared inside
 * another may write to a shadow table. */
[[nodiscard]] static bool prepare_shadow_statement(bloom_shadow *shadow, shadow_statement_kind kind,
                                                   sqlite3_stmt **statement, bloom_error *error) {
  bool ok = bloom_sql_prepare(shadow->db, &shadow->statements[kind], error,
                              shadow_statement_sql[kind], shadow->schema, shadow->name);
  *statement = shadow->statements[kind];
  return ok || classify_shadow_error(shadow, error);
}

[[nodiscard]] static bool prepare_range_statement(bloom_shadow *shadow, shadow_statement_kind kind,
                                                  bloom_id_range ids, sqlite3_stmt **statement,
                                                  bloom_error *error) {
  if (!prepare_shadow_statement(shadow, kind, statement, error)) {
    return false;
  }
  sqlite3_bind_int64(*statement, 1, ids.first);
  sqlite3_bind_int64(*statement, 2, ids.end);
  return true;
}

[[nodiscard]] static bool run_shadow_statement(const bloom_shadow *shadow, sqlite3_stmt *statement,
                                               int64_t *result, bloom_error *error) {
  return bloom_sql_run(statement, result, error) || classify_shadow_error(shadow, error);
}

bool bloom_report_unreadable_row(bloom_status status, const char *row_name, bloom_error *error) {
  return status == BLOOM_UNSUPPORTED_VERSION
             ? BLOOM_FAIL_AS(error, BLOOM_ERROR_NEWER_FORMAT, "%s %s", row_name,
                             bloom_describe_corruption(status))
             : BLOOM_FAIL_CORRUPT(error, "%s is missing or invalid", row_name);
}

bool bloom_shadow_open(bloom_shadow *shadow, sqlite3 *db, const char *schema, const char *name,
                       bloom_error *error) {
  *shadow = (bloom_shadow){
      .db = db, .schema = sqlite3_mprintf("%s", schema), .name = sqlite3_mprintf("%s", name)};
  return (shadow->schema && shadow->name) || BLOOM_FAIL_NO_MEMORY(error);
}

void bloom_shadow_close(bloom_shadow *shadow) {
  for (int i = 0; i < BLOOM_SHADOW_STATEMENT_COUNT; i++) {
    sqlite3_finalize(shadow->statements[i]);
  }
  sqlite3_free(shadow->schema);
  sqlite3_free(shadow->name);
}

bool bloom_shadow_create(bloom_shadow *shadow, bool may_exist, bloom_error *error) {
  return bloom_sql_execute(shadow->db, nullptr, error,
                           "CREATE TABLE %s" SHADOW "(id INTEGER PRIMARY KEY, bytes BLOB)",
                           may_exist ? "IF NOT EXISTS " : "", shadow->schema, shadow->name);
}

bool bloom_shadow_drop(bloom_shadow *shadow, bloom_error *error) {
  return bloom_sql_execute(shadow->db, nullptr, error, "DROP TABLE IF EXISTS " SHADOW,
                           shadow->schema, shadow->name);
}

/* SQLite reconnects the virtual table under the new `name`, so shadow->name is left unchanged. */
bool bloom_shadow_rename(bloom_shadow *shadow, const char *name, bloom_error *error) {
  return bloom_sql_execute(shadow->db, nullptr, error,
                           "ALTER TABLE " SHADOW " RENAME TO \"%w_" BLOOM_SHADOW_SUFFIX "\"",
                           shadow->schema, shadow->name, name);
}

[[nodiscard]] static bool visit_shadow_rows(const bloom_shadow *shadow, sqlite3_stmt *statement,
                                            bloom_row_visitor *visitor, void *state,
                                            bloom_error *error) {
  for (bool should_continue = true; should_continue && sqlite3_step(statement) == SQLITE_ROW;) {
    bool is_blob = sqlite3_column_type(statement, 0) == SQLITE_BLOB;
    const uint8_t *bytes = is_blob ? sqlite3_column_blob(statement, 0) : nullptr;
    should_continue = visitor(state, bytes, bytes ? (size_t)sqlite3_column_bytes(statement, 0) : 0);
  }
  return bloom_sql_reset(statement, error) || classify_shadow_error(shadow, error);
}

bool bloom_shadow_read(bloom_shadow *shadow, bloom_id_range ids, bloom_row_visitor *visitor,
                       void *state, bloom_error *error) {
  sqlite3_stmt *statement = nullptr;
  return prepare_range_statement(shadow, READ_ROWS, ids, &statement, error) &&
         visit_shadow_rows(shadow, statement, visitor, state, error);
}

bool bloom_shadow_get(bloom_shadow *shadow, int64_t id, bloom_row_visitor *visitor, void *state,
                      bloom_error *error) {
  sqlite3_stmt *statement = nullptr;
  if (!prepare_shadow_statement(shadow, READ_ROW, &statement, error)) {
    return false;
  }
  sqlite3_bind_int64(statement, 1, id);
  return visit_shadow_rows(shadow, statement, visitor, state, error);
}

bool bloom_shadow_open_row(bloom_shadow *shadow, int64_t id, sqlite3_blob **handle,
                           bloom_error *error) {
  int code = SQLITE_NOMEM;
  if (*handle) {
    code = sqlite3_blob_reopen(*handle, id);
  } else {
    char *table = sqlite3_mprintf("%s_" BLOOM_SHADOW_SUFFIX, shadow->name);
    code =
        table ? sqlite3_blob_open(shadow->db, shadow->schema, table, "bytes", id, 0, handle) : code;
    sqlite3_free(table);
  }
  if (code == SQLITE_ERROR) { /* the table or row is missing, or the value is not a BLOB */
    return BLOOM_FAIL_CORRUPT(error, "%s", sqlite3_errmsg(shadow->db));
  }
  return bloom_sql_check(shadow->db, code, error);
}

bool bloom_shadow_sum_sizes(bloom_shadow *shadow, bloom_id_range ids, int64_t *size,
                            bloom_error *error) {
  sqlite3_stmt *statement = nullptr;
  return prepare_range_statement(shadow, SUM_SIZES, ids, &statement, error) &&
         run_shadow_statement(shadow, statement, size, error);
}

/* Binds `id` as ?1, `bytes` as ?2 and any `extra_bytes` as ?3, and runs `statement`. The buffers
 * are borrowed, so the bindings are cleared afterwards. */
[[nodiscard]] static bool write_shadow_row(bloom_shadow *shadow, sqlite3_stmt *statement,
                                           int64_t id, const uint8_t *bytes, size_t size,
                                           const uint8_t *extra_bytes, size_t extra_size,
                                           bloom_error *error) {
  sqlite3_int64 saved_rowid = sqlite3_last_insert_rowid(shadow->db);
  sqlite3_bind_int64(statement, 1, id);
  int code = sqlite3_bind_blob(statement, 2, bytes, (int)size, SQLITE_STATIC);
  if (extra_bytes && code == SQLITE_OK) {
    code = sqlite3_bind_blob(statement, 3, extra_bytes, (int)extra_size, SQLITE_STATIC);
  }
  bool ok = bloom_sql_check(shadow->db, code, error) &&
            run_shadow_statement(shadow, statement, nullptr, error);
  sqlite3_clear_bindings(statement);
  sqlite3_set_last_insert_rowid(shadow->db, saved_rowid);
  return ok;
}

bool bloom_report_ignored_write(const bloom_shadow *shadow, bloom_error *error) {
  return BLOOM_FAIL_AS(error, BLOOM_ERROR_HIDDEN_COLUMN,
                       "a write to shadow table %!.60s_" BLOOM_SHADOW_SUFFIX " was ignored",
                       shadow->name);
}

bool bloom_shadow_put(bloom_shadow *shadow, int64_t id, const uint8_t *bytes, size_t size,
                      bloom_error *error) {
  sqlite3_stmt *statement = nullptr;
  int change_count = sqlite3_total_changes(shadow->db);
  return prepare_shadow_statement(shadow, PUT_ROW, &statement, error) &&
         write_shadow_row(shadow, statement, id, bytes, size, nullptr, 0, error) &&
         (sqlite3_total_changes(shadow->db) != change_count ||
          bloom_report_ignored_write(shadow, error));
}

bool bloom_shadow_compare_and_swap(bloom_shadow *shadow, int64_t id, const uint8_t *bytes,
                                   const uint8_t *expected, size_t size, bool *swapped,
                                   bloom_error *error) {
  sqlite3_stmt *statement = nullptr;
  bool ok = prepare_shadow_statement(shadow, SWAP_ROW, &statement, error) &&
            write_shadow_row(shadow, statement, id, bytes, size, expected, size, error);
  *swapped = ok && sqlite3_changes(shadow->db) == 1;
  return ok;
}

bool bloom_shadow_delete(bloom_shadow *shadow, bloom_id_range ids, bloom_error *error) {
  sqlite3_stmt *statement = nullptr;
  return prepare_range_statement(shadow, DELETE_ROWS, ids, &statement, error) &&
         run_shadow_statement(shadow, statement, nullptr, error);
}

bool bloom_shadow_roll_back(bloom_shadow *shadow) {
  bloom_error error;
  return !bloom_sql_execute(shadow->db, nullptr, &error,
                            "INSERT OR ROLLBACK INTO " SHADOW "(id) VALUES (0), (0)",
                            shadow->schema, shadow->name) &&
         (error.code & 0xff) == SQLITE_CONSTRAINT;
}

#include "vtab.h"

bool bloom_vtab_init(bloom_vtab *vtab, sqlite3 *db, const char *kind, const char *const *argv,
                     bloom_error *error) {
  vtab->kind = kind;
  return bloom_shadow_open(&vtab->shadow, db, argv[BLOOM_SCHEMA_ARGUMENT],
                           argv[BLOOM_NAME_ARGUMENT], error);
}

void bloom_vtab_free(bloom_vtab *vtab) {
  bloom_shadow_close(&vtab->shadow);
  sqlite3_free(vtab->base.zErrMsg);
  sqlite3_free(vtab);
}

bool bloom_vtab_declare(bloom_vtab *vtab, const char *sql, bloom_error *error) {
  sqlite3 *db = vtab->shadow.db;
  sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
  return bloom_sql_check(db, sql ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM, error);
}

/* Uses shadow.name, since a rollback after the failure may have freed SQLite's copy of the name. */
char *bloom_vtab_format_error(const bloom_vtab *vtab, const bloom_error *error) {
  return bloom_format_error(error, "%s %s", vtab->kind, vtab->shadow.name);
}

int bloom_vtab_report(bloom_vtab *vtab, bool ok, const bloom_error *error) {
  if (ok) {
    return SQLITE_OK;
  }
  sqlite3_free(vtab->base.zErrMsg);
  vtab->base.zErrMsg = bloom_vtab_format_error(vtab, error);
  return error->code;
}

int bloom_vtab_report_integrity(const bloom_vtab *vtab, bool ok, const bloom_error *error,
                                char **problem) {
  if (ok || error->code != SQLITE_CORRUPT_VTAB) {
    return ok ? SQLITE_OK : error->code; /* SQLite ignores the message of a failure */
  }
  *problem = bloom_vtab_format_error(vtab, error);
  return *problem ? SQLITE_OK : SQLITE_NOMEM;
}

bool bloom_has_literal_operand(sqlite3_index_info *info, int constraint_index) {
  sqlite3_value *value = nullptr;
  return bloom_sqlite_supports_vtab_in() &&
         sqlite3_vtab_rhs_value(info, constraint_index, &value) == SQLITE_OK;
}

bool bloom_read_command(sqlite3_value *value, const char *const *commands, const char *usage,
                        int *command, bloom_error *error) {
  if (sqlite3_value_type(value) == SQLITE_TEXT) {
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text) {
      return BLOOM_FAIL_NO_MEMORY(error);
    }
    bool has_no_nul = strlen(text) == (size_t)sqlite3_value_bytes(value);
    for (*command = 0; has_no_nul && commands[*command]; ++*command) {
      if (sqlite3_stricmp(text, commands[*command]) == 0) {
        return true;
      }
    }
  }
  return BLOOM_FAIL(error, "the command must be %s; got %s", usage,
                    bloom_describe_value(value).text);
}

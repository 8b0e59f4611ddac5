/* The entry point, which registers the SQL functions and the virtual table modules. */
#include "functions/functions.h"
#include "index/module.h"
#include "table/table_module.h"

#pragma GCC visibility push(default)
#include "bloom.h"
#pragma GCC visibility pop

static constexpr int VARIADIC = -1;

static void sql_version(sqlite3_context *context, int, sqlite3_value **) {
  sqlite3_result_text(context, BLOOM_VERSION, -1, SQLITE_STATIC);
}

static const struct {
  const char *name;
  int argument_count;
  bloom_function *call;
  void (*final)(sqlite3_context *context); /* aggregates only */
} sql_functions[] = {
    {"bloom_build", 1, bloom_step_build, bloom_final_filter},
    {"bloom_build", 2, bloom_step_build, bloom_final_filter},
    {"bloom_build", 3, bloom_step_build, bloom_final_filter},
    {"bloom_keys", 1, bloom_step_keys, bloom_final_filter},
    {"bloom_new", 0, bloom_sql_new, nullptr},
    {"bloom_new", 1, bloom_sql_new, nullptr},
    {"bloom_new", 2, bloom_sql_new, nullptr},
    {"bloom_add", VARIADIC, bloom_sql_add, nullptr},
    {"bloom_union", 1, bloom_step_union, bloom_final_filter},
    {"bloom_union", VARIADIC, bloom_sql_union, nullptr},
    {"bloom_intersect", 1, bloom_step_intersect, bloom_final_intersect},
    {"bloom_intersect", VARIADIC, bloom_sql_intersect, nullptr},
    {"bloom_contains", 2, bloom_sql_contains, nullptr},
    {"bloom_key", VARIADIC, bloom_sql_key, nullptr},
    {"bloom_match", 2, bloom_sql_match, nullptr},
    {"bloom_load", 1, bloom_sql_load, nullptr},
    {"bloom_fpr", 1, bloom_sql_filter_fpr, nullptr},
    {"bloom_count", 1, bloom_sql_count, nullptr},
    {"bloom_info", 1, bloom_sql_info, nullptr},
    {"bloom_valid", 1, bloom_sql_valid, nullptr},
    {"bloom_fpr", 3, bloom_sql_fpr, nullptr},
    {"bloom_bits", 2, bloom_sql_bits, nullptr},
    {"bloom_status", 1, bloom_sql_status, nullptr},
    {"bloom_status", 2, bloom_sql_status, nullptr},
    {"bloom_refresh", 0, bloom_sql_refresh, nullptr},
    {"bloom_refresh", 1, bloom_sql_refresh, nullptr},
    {"bloom_refresh", 2, bloom_sql_refresh, nullptr},
    /* These two stay last, for is_extension_loaded. */
    {"bloom_hashes", 1, bloom_sql_hashes, nullptr},
    {"bloom_version", 0, sql_version, nullptr},
};

static constexpr int FUNCTION_COUNT = sizeof sql_functions / sizeof *sql_functions;

static int register_function(sqlite3 *db, int index) {
  bloom_function *call = sql_functions[index].call;
  bool is_aggregate = sql_functions[index].final != nullptr;
  int flags = SQLITE_UTF8 | SQLITE_INNOCUOUS | (call == bloom_sql_load ? 0 : SQLITE_DETERMINISTIC);
  flags = call == bloom_sql_status ? SQLITE_UTF8 : flags; /* it reads the database */
  flags = call == bloom_sql_refresh ? SQLITE_UTF8 | SQLITE_DIRECTONLY : flags;
  return sqlite3_create_function(db, sql_functions[index].name, sql_functions[index].argument_count,
                                 flags, (void *)sql_functions[index].name,
                                 is_aggregate ? nullptr : call, is_aggregate ? call : nullptr,
                                 sql_functions[index].final);
}

/* Stops at the first failure. Inside a running statement, redefining a function is SQLITE_BUSY. */
static int register_extension(sqlite3 *db) {
  int code = SQLITE_OK;
  for (int i = 0; code == SQLITE_OK && i < FUNCTION_COUNT - 1; i++) {
    code = register_function(db, i);
  }
  if (code == SQLITE_OK) {
    code = bloom_register_table(db);
  }
  if (code == SQLITE_OK) {
    code = bloom_register_indexes(db);
  }
  return code == SQLITE_OK ? register_function(db, FUNCTION_COUNT - 1) : code;
}

/* Returns true if this release is fully registered on `db`. Tests the last two functions, since
 * another extension may define a bloom_version with the same result. */
static bool is_extension_loaded(sqlite3 *db) {
  sqlite3_stmt *statement = nullptr;
  sqlite3_prepare_v2(db, "SELECT bloom_version(), bloom_hashes(0.5)", -1, &statement, nullptr);
  bool has_row = statement && sqlite3_step(statement) == SQLITE_ROW;
  const char *version = has_row ? (const char *)sqlite3_column_text(statement, 0) : nullptr;
  bool is_loaded = version && strcmp(version, BLOOM_VERSION) == 0;
  sqlite3_finalize(statement);
  return is_loaded;
}

/* SQLite unloads a library whose entry point fails, but the connection keeps the functions that it
 * registered. pin_library keeps their code mapped on Windows; on Linux, `-z nodelete` does. */
#if defined(_WIN32) && !defined(SQLITE_CORE)
/* Declared here because <windows.h> would define its macros in the rest of the amalgamation. */
__declspec(dllimport) int __stdcall GetModuleHandleExA(unsigned long flags, const char *address,
                                                       void **module);

static void pin_library() {
  constexpr unsigned long pin_flag = 1;          /* GET_MODULE_HANDLE_EX_FLAG_PIN */
  constexpr unsigned long from_address_flag = 4; /* GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS */
  void *module = nullptr;
  /* It fails only for an address outside every module. */
  (void)GetModuleHandleExA(pin_flag | from_address_flag, (const char *)sql_functions, &module);
}
#else
static void pin_library() {}
#endif

int sqlite3_bloom_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
  if (!bloom_bind_sqlite_api(api, message)) {
    return SQLITE_ERROR;
  }
  pin_library();
  int code = register_extension(db);
  if (code == SQLITE_BUSY && is_extension_loaded(db)) {
    return SQLITE_OK;
  }
  if (code == SQLITE_BUSY) {
    *message = sqlite3_mprintf(
        "sqlite-bloom: another extension or release has taken a function's name, and SQLite cannot "
        "replace it while a statement runs. Load with .load or the host's own call, not from SQL");
  } else if (code != SQLITE_OK) {
    *message = sqlite3_mprintf("sqlite-bloom: %s", sqlite3_errmsg(db));
  }
  return code;
}

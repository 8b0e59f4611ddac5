#include "table_module.h"

#include "commands.h"
#include "generations.h"
#include "insert.h"
#include "lookup.h"

/* The `value` column has no declared type, so that SQLite applies no affinity to keys. */
[[nodiscard]] static bool declare_table_columns(bloom_vtab *vtab, bloom_error *error) {
  const char *name = vtab->shadow.name;
  bool is_column_name = sqlite3_stricmp(name, "value") == 0 || sqlite3_stricmp(name, "filter") == 0;
  char *sql = sqlite3_mprintf("CREATE TABLE x(value, \"%w\" HIDDEN, \"filter\" HIDDEN)",
                              is_column_name ? "bloom" : name);
  sqlite3_vtab_config(vtab->shadow.db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
  bool ok = bloom_vtab_declare(vtab, sql, error);
  sqlite3_free(sql);
  return ok;
}

static int disconnect_table(sqlite3_vtab *base) {
  bloom_table *table = (bloom_table *)base;
  if (table->store.cache) {
    bloom_release_cache(table->registry, table->store.cache, table->vtab.shadow.db);
  }
  sqlite3_free(table->cached_cursor);
  bloom_vtab_free(&table->vtab);
  return SQLITE_OK;
}

[[nodiscard]] static bool open_store(bloom_table *table, bloom_error *error) {
  table->store.shadow = &table->vtab.shadow;
  table->store.max_cache_size = table->settings.cache_size;
  table->store.cache = bloom_acquire_cache(table->registry, table->store.shadow);
  return table->store.cache || BLOOM_FAIL_NO_MEMORY(error);
}

/* xConnect reads no data and checks no size limit, so that any table can be dropped. */
static int open_table(sqlite3 *db, bloom_cache_registry *registry, bool create, int argc,
                      const char *const *argv, sqlite3_vtab **result, char **message) {
  bloom_table *table = bloom_allocate_zeroed(sizeof *table);
  if (!table) {
    return SQLITE_NOMEM;
  }
  bloom_error error;
  table->registry = registry;
  if (bloom_vtab_init(&table->vtab, db, "bloom table", argv, &error) &&
      bloom_read_settings(argc - BLOOM_FIRST_ARGUMENT, argv + BLOOM_FIRST_ARGUMENT,
                          &table->settings, &error) &&
      open_store(table, &error) && declare_table_columns(&table->vtab, &error) &&
      (!create || (bloom_shadow_create(&table->vtab.shadow, false, &error) &&
                   bloom_table_initialize(table, &error)))) {
    *result = &table->vtab.base;
    return SQLITE_OK;
  }
  *message = bloom_vtab_format_error(&table->vtab, &error);
  disconnect_table(&table->vtab.base);
  return error.code;
}

static int create_table(sqlite3 *db, void *registry, int argc, const char *const *argv,
                        sqlite3_vtab **result, char **message) {
  return open_table(db, registry, true, argc, argv, result, message);
}

static int connect_table(sqlite3 *db, void *registry, int argc, const char *const *argv,
                         sqlite3_vtab **result, char **message) {
  return open_table(db, registry, false, argc, argv, result, message);
}

static int destroy_table(sqlite3_vtab *base) {
  bloom_table *table = (bloom_table *)base;
  bloom_error error;
  bloom_clear_cache(table->store.cache);
  return bloom_shadow_drop(&table->vtab.shadow, &error) ? disconnect_table(base) : error.code;
}

static int rename_table(sqlite3_vtab *base, const char *name) {
  bloom_table *table = (bloom_table *)base;
  bloom_error error;
  bloom_clear_cache(table->store.cache);
  return bloom_vtab_report(&table->vtab, bloom_shadow_rename(&table->vtab.shadow, name, &error),
                           &error);
}

static int is_table_shadow_suffix(const char *suffix) {
  return sqlite3_stricmp(suffix, BLOOM_SHADOW_SUFFIX) == 0;
}

static int check_table_integrity(sqlite3_vtab *base, const char *, const char *, int,
                                 char **problem) {
  bloom_table *table = (bloom_table *)base;
  bloom_error error;
  return bloom_vtab_report_integrity(&table->vtab, bloom_verify_table(&table->store, &error),
                                     &error, problem);
}

static const bloom_module table_module = {
    .methods.iVersion = 4,
    .methods.xCreate = create_table,
    .methods.xConnect = connect_table,
    .methods.xDisconnect = disconnect_table,
    .methods.xDestroy = destroy_table,
    .methods.xRename = rename_table,
    .methods.xShadowName = is_table_shadow_suffix,
    .methods.xBestIndex = bloom_table_plan,
    .methods.xOpen = bloom_table_open_cursor,
    .methods.xClose = bloom_table_close_cursor,
    .methods.xFilter = bloom_table_start_query,
    .methods.xNext = bloom_table_advance_cursor,
    .methods.xEof = bloom_table_is_eof,
    .methods.xColumn = bloom_table_get_column,
    .methods.xRowid = bloom_table_get_rowid,
    .methods.xUpdate = bloom_table_update,
    .BLOOM_INTEGRITY = check_table_integrity,
};

int bloom_register_table(sqlite3 *db) {
  bloom_cache_registry *registry = bloom_create_cache_registry();
  return registry ? sqlite3_create_module_v2(db, "bloom", &table_module.methods, registry,
                                             bloom_release_cache_registry)
                  : SQLITE_NOMEM;
}

#include "index_list.h"

#include "../../common/statement.h"
#include "../source/definition.h"

static bool add_index_entry(const char *schema, sqlite3_stmt *row, bloom_index_list *list,
                            bloom_error *error) {
  const unsigned char *name = sqlite3_column_text(row, 0);
  const char *sql = (const char *)sqlite3_column_text(row, 1);
  if (!name || !sql ||
      !bloom_reserve_array(&list->items, &list->capacity, list->count + 1, sizeof *list->items)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (!bloom_is_index_definition(sql)) {
    return true;
  }
  bloom_index_entry entry = {sqlite3_mprintf("%s", schema), sqlite3_mprintf("%s", name)};
  list->items[list->count++] = entry;
  return (entry.schema && entry.name) || BLOOM_FAIL_NO_MEMORY(error);
}

/* A `name` means the first table or view that has it, in SQLite's order of resolution: the
 * temporary database, then the others. `schema` and `name` may be nullptr. */
static bool read_index_entries(sqlite3 *db, const char *schema, const char *name,
                               bloom_index_list *list, bloom_error *error) {
  sqlite3_stmt *schemas = nullptr;
  bool ok =
      bloom_sql_prepare(db, &schemas, error,
                        "SELECT name FROM pragma_database_list WHERE name = coalesce(%Q, name) "
                        "COLLATE NOCASE ORDER BY seq <> 1, seq",
                        schema);
  for (bool is_found = false; ok && !is_found && sqlite3_step(schemas) == SQLITE_ROW;) {
    sqlite3_stmt *rows = nullptr;
    const char *schema_name = (const char *)sqlite3_column_text(schemas, 0);
    ok = (schema_name || BLOOM_FAIL_NO_MEMORY(error)) &&
         bloom_sql_prepare(db, &rows, error,
                           "SELECT name, sql FROM \"%w\".sqlite_master WHERE name = coalesce(%Q, "
                           "name) COLLATE NOCASE AND type IN ('table', 'view') AND sql NOT NULL",
                           schema_name, name);
    while (ok && sqlite3_step(rows) == SQLITE_ROW) {
      is_found = name != nullptr;
      ok = add_index_entry(schema_name, rows, list, error);
    }
    ok = ok && bloom_sql_reset(rows, error);
    sqlite3_finalize(rows);
  }
  ok = ok && bloom_sql_reset(schemas, error);
  sqlite3_finalize(schemas);
  return ok;
}

bool bloom_list_indexes(sqlite3_context *context, int argc, sqlite3_value **argv,
                        bloom_index_list *list, bloom_error *error) {
  const char *name = argc > 0 ? (const char *)sqlite3_value_text(argv[0]) : nullptr;
  const char *schema = argc > 1 ? (const char *)sqlite3_value_text(argv[1]) : nullptr;
  *list = (bloom_index_list){};
  if ((argc > 0 && !name) || (argc > 1 && !schema)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (!read_index_entries(sqlite3_context_db_handle(context), schema, name, list, error)) {
    return false;
  }
  if (name && list->count == 0) {
    const char *function = sqlite3_user_data(context);
    bloom_set_error(error, BLOOM_ERROR_INVALID, "%!.60Q is not an index", name);
    return bloom_set_hint(error, "write %s('name'), or %s('name', 'database')", function, function);
  }
  return true;
}

void bloom_index_list_free(bloom_index_list *list) {
  for (size_t i = 0; i < list->count; i++) {
    sqlite3_free(list->items[i].schema);
    sqlite3_free(list->items[i].name);
  }
  sqlite3_free(list->items);
}

#include "insert.h"

#include "../common/value.h"
#include "commands.h"
#include "pending_keys.h"

bool bloom_table_report_unsupported_update(bloom_error *error) {
  bloom_set_error(error, BLOOM_ERROR_INVALID, "a filter cannot delete or update a key");
  return bloom_set_hint(error, "INSERT adds a key, and the 'clear' command deletes all keys");
}

[[nodiscard]] static bool insert_key(bloom_table *table, sqlite3_value *value, bool *changed,
                                     bloom_error *error) {
  if (bloom_is_filter(value)) {
    bloom_set_error(error, BLOOM_ERROR_INVALID, "the value is a filter, not a key");
    return bloom_set_hint(
        error, "to add its keys, insert it into the filter column with the 'merge' command");
  }
  uint64_t key = 0;
  bloom_key_result key_result = bloom_read_key(value, &key);
  if (key_result != BLOOM_KEY_READ) {
    *changed = false;
    return key_result == BLOOM_KEY_NULL || BLOOM_FAIL_NO_MEMORY(error);
  }
  bool renew = table->settings.generations > 0 &&
               sqlite3_vtab_on_conflict(table->vtab.shadow.db) != SQLITE_IGNORE;
  return bloom_store_add(&table->store, key, renew, changed, error);
}

/* `argv` holds the old rowid (NULL for an INSERT), the new rowid, and then the columns. */
[[nodiscard]] static bool apply_table_change(bloom_table *table, int argc, sqlite3_value **argv,
                                             bool *changed, bloom_error *error) {
  if (argc == 1 || sqlite3_value_type(argv[0]) != SQLITE_NULL) {
    return bloom_table_report_unsupported_update(error);
  }
  if (sqlite3_value_type(argv[1]) != SQLITE_NULL) {
    bloom_set_error(error, BLOOM_ERROR_INVALID, "a key has no rowid");
    return bloom_set_hint(error, "insert into the value column only");
  }
  sqlite3_value **columns = argv + 2;
  if (sqlite3_value_type(columns[BLOOM_COMMAND_COLUMN]) != SQLITE_NULL ||
      sqlite3_value_type(columns[BLOOM_FILTER_COLUMN]) != SQLITE_NULL) {
    return sqlite3_value_type(columns[BLOOM_VALUE_COLUMN]) == SQLITE_NULL
               ? bloom_table_run_command(table, columns[BLOOM_COMMAND_COLUMN],
                                         columns[BLOOM_FILTER_COLUMN], error)
               : BLOOM_FAIL(error, "insert either a value, or a command and its filter");
  }
  return insert_key(table, columns[BLOOM_VALUE_COLUMN], changed, error);
}

int bloom_table_update(sqlite3_vtab *base, int argc, sqlite3_value **argv, sqlite3_int64 *rowid) {
  bloom_table *table = (bloom_table *)base;
  sqlite3 *db = table->vtab.shadow.db;
  bloom_error error;
  bool changed = true;
  *rowid = sqlite3_last_insert_rowid(db); /* preserves last_insert_rowid() */
  if (!apply_table_change(table, argc, argv, &changed, &error)) {
    return bloom_vtab_report(&table->vtab, false, &error);
  }
  /* Under OR IGNORE, SQLITE_CONSTRAINT excludes the row from changes(). */
  return !changed && sqlite3_vtab_on_conflict(db) == SQLITE_IGNORE ? SQLITE_CONSTRAINT : SQLITE_OK;
}

#include "stored_filter.h"

#include "../../../core/probe.h"
#include "../../common/value.h"

bool bloom_parse_stored_filter(int64_t rowid, sqlite3_value *value, bloom_filter_view *view,
                               bloom_error *error) {
  bloom_error cause;
  *view = (bloom_filter_view){};
  if (sqlite3_value_type(value) == SQLITE_NULL || bloom_read_filter(value, view, &cause)) {
    return true;
  }
  bloom_set_error(error, cause.kind, "in the row with rowid %lld, %s", (sqlite3_int64)rowid,
                  cause.message);
  return bloom_set_hint(error, "%s", cause.hint);
}

bool bloom_probe_stored_filter(bloom_source_rows *rows, int64_t rowid, const uint64_t *keys,
                               int key_count, bool *contains, bloom_error *error) {
  sqlite3_value *value = nullptr;
  bloom_filter_view view = {};
  bool ok = bloom_fetch_value(rows, rowid, &value, error) &&
            (!value || bloom_parse_stored_filter(rowid, value, &view, error));
  *contains = ok;
  for (int i = 0; *contains && view.blob && i < key_count; i++) {
    *contains = bloom_view_contains(&view, keys[i]);
  }
  bloom_release_value(rows);
  return ok;
}

void bloom_filter_reader_close(bloom_filter_reader *reader) {
  sqlite3_blob_close(reader->handle);
  reader->handle = nullptr;
  bloom_source_rows_reset(&reader->rows);
}

/* In a table with a generated column, sqlite3_blob_open either fails or opens another column. */
static bool has_generated_column(const bloom_source_table *table) {
  for (int i = 0; i < table->column_count; i++) {
    if (table->columns[i].is_generated) {
      return true;
    }
  }
  return false;
}

/* Leaves reader->handle as nullptr if the value is not stored in the row, as when it is the default
 * of a column that was added later. */
static bool open_filter_handle(bloom_filter_reader *reader, int64_t rowid, bloom_error *error) {
  const bloom_source_rows *rows = &reader->rows;
  int code = SQLITE_OK;
  if (reader->handle) {
    code = reader->handle_rowid == rowid ? SQLITE_OK : sqlite3_blob_reopen(reader->handle, rowid);
  } else if (!has_generated_column(rows->table)) {
    code = sqlite3_blob_open(rows->db, reader->schema, rows->definition->table_name,
                             rows->definition->columns[0].name, rowid, 0, &reader->handle);
  }
  reader->handle_rowid = rowid;
  bool ok = code == SQLITE_ERROR || bloom_sql_check(rows->db, code, error);
  if (code != SQLITE_OK) {
    sqlite3_blob_close(reader->handle);
    reader->handle = nullptr;
  }
  return ok;
}

bool bloom_read_filter_bytes(bloom_filter_reader *reader, int64_t rowid, uint64_t offset,
                             uint8_t *bytes, size_t size, bloom_error *error) {
  if (!open_filter_handle(reader, rowid, error)) {
    return false;
  }
  if (reader->handle) {
    return bloom_sql_check(reader->rows.db,
                           sqlite3_blob_read(reader->handle, bytes, (int)size, (int)offset), error);
  }
  sqlite3_value *value = nullptr;
  bool ok = bloom_fetch_value(&reader->rows, rowid, &value, error);
  if (ok && (!value || sqlite3_value_type(value) != SQLITE_BLOB ||
             (uint64_t)sqlite3_value_bytes(value) < offset + size)) {
    ok = BLOOM_FAIL_CORRUPT(error, "the row %lld has changed during the refresh",
                            (sqlite3_int64)rowid);
  }
  const uint8_t *blob = ok ? sqlite3_value_blob(value) : nullptr;
  if (blob) {
    memcpy(bytes, blob + offset, size);
  }
  bloom_release_value(&reader->rows);
  return ok && (blob || BLOOM_FAIL_NO_MEMORY(error));
}

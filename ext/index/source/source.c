#include "source.h"

#include "schema_check.h"

void bloom_source_init(bloom_source *source, bloom_shadow *shadow,
                       const bloom_definition *definition) {
  *source =
      (bloom_source){.shadow = shadow,
                     .definition = definition,
                     .is_table_stale = true,
                     .ddl = {shadow, definition, &source->table, BLOOM_INDEX_LAYOUT},
                     .rows = {.db = shadow->db, .definition = definition, .table = &source->table},
                     .dirty.ddl = &source->ddl};
}

void bloom_source_free(bloom_source *source) {
  bloom_source_rows_reset(&source->rows);
  bloom_dirty_rowids_reset(&source->dirty);
  sqlite3_finalize(source->schema_probe);
  bloom_source_table_free(&source->table);
}

static bool prepare_schema_probe(bloom_source *source, bloom_error *error) {
  return bloom_sql_prepare(source->shadow->db, &source->schema_probe, error,
                           "SELECT 1 FROM \"%w\".sqlite_master WHERE 0", source->shadow->schema);
}

/* During log rotation the source table is missing, and SQLite will not connect again when the new
 * one is created. It probably has the columns of the renamed one, which kept the BLOB write guard.
 */
static bool read_renamed_table(bloom_source *source, bloom_error *error) {
  const bloom_shadow *shadow = source->shadow;
  bloom_source_table *table = &source->table;
  sqlite3_stmt *guard = nullptr;
  bloom_source_table_free(table);
  bool ok = bloom_sql_prepare(shadow->db, &guard, error,
                              "SELECT coalesce(max(tbl_name), %Q) FROM \"%w\".sqlite_master WHERE "
                              "name = '%q_%s' COLLATE NOCASE",
                              source->definition->table_name, shadow->schema, shadow->name,
                              bloom_get_object_suffix(BLOOM_BLOB_WRITE_GUARD));
  char *table_name = ok && sqlite3_step(guard) == SQLITE_ROW
                         ? sqlite3_mprintf("%s", sqlite3_column_text(guard, 0))
                         : nullptr;
  ok = ok && bloom_sql_reset(guard, error) && (table_name || BLOOM_FAIL_NO_MEMORY(error)) &&
       bloom_source_table_read(shadow, table_name, source->definition, table, error);
  sqlite3_finalize(guard);
  sqlite3_free(table_name);
  return ok;
}

bool bloom_source_connect(bloom_source *source, bool is_new, bloom_error *error) {
  const bloom_definition *definition = source->definition;
  if (!bloom_source_table_read(source->shadow, definition->table_name, definition, &source->table,
                               error)) {
    return !is_new && error->kind == BLOOM_ERROR_SCHEMA && read_renamed_table(source, error);
  }
  source->is_table_stale = is_new;
  return is_new || prepare_schema_probe(source, error);
}

void bloom_source_disable(bloom_source *source, const bloom_error *error) {
  bloom_source_table_free(&source->table);
  source->connect_error = *error;
  source->is_table_stale = true;
}

/* SQLite reconnects after ALTER TABLE, but not after this connection's DROP and CREATE. */
static bool check_source_table(bloom_source *source, bloom_error *error) {
  if (source->connect_error.kind == BLOOM_ERROR_INVALID) { /* the definition was not parsed */
    *error = source->connect_error;
    return false;
  }
  const char *table_name = source->definition->table_name;
  bloom_source_table current = {};
  bool ok =
      bloom_source_table_read(source->shadow, table_name, source->definition, &current, error);
  if (ok && !bloom_source_tables_match(&source->table, &current)) {
    bloom_set_error(error, BLOOM_ERROR_SCHEMA,
                    "the schema of source table %!.60Q changed after this connection opened the "
                    "index (%s)",
                    table_name,
                    source->table.declaration ? "the columns have changed"
                                              : source->connect_error.message);
    ok = bloom_set_hint(error, "run SELECT bloom_refresh(), or open the database again");
  }
  bloom_source_table_free(&current);
  return ok;
}

bool bloom_source_validate(bloom_source *source, bloom_error *error) {
  sqlite3 *db = source->shadow->db;
  bloom_source_validation *previous = &source->validation;
  if (previous->has_hidden_columns) { /* removing an authorizer expires no statement */
    bloom_source_rows_reset(&source->rows);
    bloom_dirty_rowids_reset(&source->dirty);
  }
  if (!prepare_schema_probe(source, error) ||
      !bloom_sql_run(source->schema_probe, nullptr, error)) {
    return false;
  }
  bloom_source_validation next = {
      .generation = previous->generation + 1,
      .reprepare_count = sqlite3_stmt_status(source->schema_probe, SQLITE_STMTSTATUS_REPREPARE, 0)};
  if (previous->generation > 0 && previous->reprepare_count == next.reprepare_count &&
      !previous->has_hidden_columns) {
    return true;
  }
  source->is_table_stale |= next.reprepare_count > 0;
  bloom_tracking_schema schema;
  if ((source->is_table_stale && !check_source_table(source, error)) ||
      !bloom_read_tracking_schema(&source->ddl, &schema, error) ||
      !bloom_find_unreplaced_collations(db, &next.builtin_collations, error)) {
    return false;
  }
  /* A column that the authorizer denies fails only the queries that read it. */
  const char *hidden_name = nullptr;
  if (!bloom_find_hidden_column(db, &source->table, nullptr, source->table.column_count,
                                &hidden_name, error) &&
      error->code != SQLITE_AUTH) {
    return false;
  }
  next.has_hidden_columns = hidden_name != nullptr;
  if (schema.layout != source->ddl.layout) {
    source->ddl.layout = schema.layout;
    bloom_dirty_rowids_reset(&source->dirty);
  }
  next.invalid_reason = bloom_get_invalid_reason(&source->ddl, &schema);
  next.is_schema_current = bloom_is_schema_current(&source->ddl, &schema);
  next.table_follows_index = schema.table_position > schema.positions[BLOOM_CHANGED_TABLE];
  *previous = next;
  return true;
}

/* VACUUM and .dump keep the order of tables, so a table that has come to follow its index has been
 * recreated. */
uint64_t bloom_compute_schema_fingerprint(const bloom_source *source, int64_t state_rowid) {
  return 2 * (uint64_t)state_rowid + source->validation.table_follows_index;
}

bool bloom_load_index_state(bloom_source *source, bloom_manifest *manifest,
                            const char **invalid_reason, bloom_error *error) {
  *manifest = (bloom_manifest){};
  if (!bloom_source_validate(source, error) ||
      !bloom_manifest_read(source->shadow, manifest, error)) {
    return false;
  }
  *invalid_reason = source->validation.invalid_reason;
  if (*invalid_reason) {
    return true;
  }
  bloom_tracking_state state;
  if (!bloom_read_tracking_state(&source->dirty, &state, error)) {
    return false;
  }
  if (!state.is_valid || manifest->layout != source->ddl.layout) {
    *invalid_reason = "one of its tables has been emptied or edited";
  } else if (manifest->schema_fingerprint !=
             bloom_compute_schema_fingerprint(source, state.state_rowid)) {
    *invalid_reason = "the table has been rebuilt, or its rowids may have been renumbered";
  } else if (state.watermark < manifest->watermark) {
    manifest->watermark = state.watermark;
  }
  return true;
}

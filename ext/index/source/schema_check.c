#include "schema_check.h"

#include "../../common/sql_tokenizer.h"
#include "../segment/manifest.h"

typedef struct {
  const char *type;
  const char *name;
  const char *sql;
  bool is_on_source_table;
  int position;
} schema_row;

static bool matches_like(const char *pattern, const char *sql) {
  return sqlite3_strlike(pattern, sql, '\\') == 0;
}

/* Whether `sql` has text that only a tracking object of some index would have. */
static bool has_tracking_marker(const char *sql) {
  return strstr(sql, BLOOM_WATERMARK_COLUMN) || strstr(sql, BLOOM_CANARY_COLUMN) ||
         strstr(sql, BLOOM_SENTINEL_MODULE) || strstr(sql, "\"(frontier INTEGER)") ||
         strstr(sql, "(SELECT frontier FROM \"") || strstr(sql, " BEGIN SELECT 0; END") ||
         strstr(sql, "'part of a sqlite-bloom index'");
}

static bool is_after_trigger(const char *sql) {
  bloom_sql_token token = bloom_read_token(sql);
  while (token.type != BLOOM_TOKEN_END && !bloom_token_is(token, "AFTER") &&
         !bloom_token_is(token, "ON")) {
    token = bloom_read_next_token(token);
  }
  return bloom_token_is(token, "AFTER");
}

/* Whether a trigger has RAISE(IGNORE), RAISE(FAIL, ...) or OR FAIL. */
static bool may_raise(const char *sql) {
  bool is_found = false;
  for (bloom_sql_token token = bloom_read_token(sql); token.type != BLOOM_TOKEN_END;) {
    bloom_sql_token next = bloom_read_next_token(token);
    is_found |=
        (*token.text == '(' && bloom_token_is(next, "IGNORE")) ||
        ((*token.text == '(' || bloom_token_is(token, "OR")) && bloom_token_is(next, "FAIL"));
    token = next;
  }
  return is_found;
}

/* Returns the part of `name` after NAME_, or "". */
static const char *get_name_suffix(const bloom_tracking_ddl *ddl, const char *name) {
  size_t length = strlen(ddl->shadow->name);
  return sqlite3_strnicmp(name, ddl->shadow->name, (int)length) == 0 && name[length] == '_'
             ? name + length + 1
             : "";
}

static void record_user_trigger(const schema_row *row, bloom_tracking_schema *schema) {
  if (!is_after_trigger(row->sql)) {
    schema->first_before_trigger =
        schema->first_before_trigger ? schema->first_before_trigger : row->position;
  } else if (may_raise(row->sql)) {
    schema->last_raising_trigger = row->position;
  }
}

/* Any B-tree index on a stored column bars BLOB writes to it. */
static bool covers_indexed_columns(const bloom_tracking_ddl *ddl, const char *sql) {
  bloom_sql_token list = bloom_read_token(sql);
  while (list.type != BLOOM_TOKEN_END && *list.text != '(') {
    list = bloom_read_next_token(list);
  }
  for (int i = 0; i < ddl->definition->column_count; i++) {
    bloom_sql_token token = list;
    while (token.type != BLOOM_TOKEN_END && *token.text != ')' &&
           !bloom_token_names(token, ddl->definition->columns[i].name)) {
      token = bloom_read_next_token(token);
    }
    if (token.type == BLOOM_TOKEN_END || *token.text == ')' ||
        ddl->table->columns[ddl->table->indexed_columns[i]].is_generated) {
      return false;
    }
  }
  return true;
}

/* Schema dumps and migration tools write tables and indexes again, in their own style. */
static bool is_equivalent(const bloom_tracking_ddl *ddl, bloom_tracking_object object,
                          const schema_row *row) {
  switch (object) {
  case BLOOM_CHANGED_TABLE:
    return matches_like("%(%id%INTEGER%,"
                        "%" BLOOM_WATERMARK_COLUMN "%",
                        row->sql) &&
           matches_like("%PRIMARY KEY%", row->sql);
  case BLOOM_STATE_TABLE:
    return ddl->layout > 1 && strstr(row->sql, BLOOM_CANARY_COLUMN) &&
           !matches_like("%PRIMARY KEY%", row->sql);
  case BLOOM_BLOB_WRITE_GUARD:
    return row->is_on_source_table && covers_indexed_columns(ddl, row->sql);
  default:
    return false;
  }
}

static bool record_object(const bloom_tracking_ddl *ddl, bloom_tracking_object object,
                          const schema_row *row, bloom_tracking_schema *schema,
                          bloom_error *error) {
  schema->positions[object] = row->position;
  schema->states[object] =
      has_tracking_marker(row->sql) ? BLOOM_OBJECT_ALTERED : BLOOM_OBJECT_FOREIGN;
  if (!ddl->table->declaration) {
    return true;
  }
  char *expected_sql = bloom_build_object_sql(ddl, object, false);
  if (!expected_sql) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (sqlite3_stricmp(row->sql, expected_sql) == 0) {
    schema->states[object] = BLOOM_OBJECT_EXACT;
  } else if (is_equivalent(ddl, object, row)) {
    schema->states[object] = BLOOM_OBJECT_EQUIVALENT;
  }
  sqlite3_free(expected_sql);
  return true;
}

static bool record_row(const bloom_tracking_ddl *ddl, sqlite3_stmt *rows, int position,
                       bloom_tracking_schema *schema, bloom_error *error) {
  const char *table_name = (const char *)sqlite3_column_text(rows, 3);
  schema_row row = {.type = (const char *)sqlite3_column_text(rows, 0),
                    .name = (const char *)sqlite3_column_text(rows, 1),
                    .sql = (const char *)sqlite3_column_text(rows, 2),
                    .position = position};
  if (!row.type || !row.name || !row.sql || !table_name) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  row.is_on_source_table = sqlite3_stricmp(table_name, ddl->definition->table_name) == 0;
  if (row.is_on_source_table && strcmp(row.type, "table") == 0) {
    schema->table_position = position;
  }
  if (row.is_on_source_table && strcmp(row.type, "trigger") == 0 && !has_tracking_marker(row.sql)) {
    record_user_trigger(&row, schema);
  }
  schema->has_intercepted_writes |=
      sqlite3_stricmp(get_name_suffix(ddl, table_name), "changed") == 0 &&
      strcmp(row.type, "trigger") == 0 && may_raise(row.sql) && !has_tracking_marker(row.sql);
  const char *suffix = get_name_suffix(ddl, row.name);
  for (bloom_tracking_object object = 0; *suffix && object < BLOOM_TRACKING_OBJECT_COUNT;
       object++) {
    if (sqlite3_stricmp(suffix, bloom_get_object_suffix(object)) == 0 &&
        sqlite3_stricmp(row.type, bloom_get_object_type(object)) == 0) {
      return record_object(ddl, object, &row, schema, error);
    }
  }
  return true;
}

static bool read_schema_as(bloom_tracking_ddl ddl, unsigned layout, sqlite3_stmt *rows,
                           bloom_tracking_schema *schema, bloom_error *error) {
  ddl.layout = layout;
  *schema = (bloom_tracking_schema){.layout = layout};
  bool ok = true;
  for (int position = 1; ok && sqlite3_step(rows) == SQLITE_ROW; position++) {
    ok = record_row(&ddl, rows, position, schema, error);
  }
  return ok && bloom_sql_reset(rows, error);
}

/* Layout 1 is recognized by its NAME_state or its view, unless NAME_changed is a later one. */
static bool is_layout1(const bloom_tracking_ddl *ddl, const bloom_tracking_schema *schema) {
  bloom_object_state changed = schema->states[BLOOM_CHANGED_TABLE];
  return ddl->table->declaration && changed <= BLOOM_OBJECT_FOREIGN &&
         (schema->states[BLOOM_STATE_TABLE] == BLOOM_OBJECT_ALTERED ||
          schema->states[BLOOM_SENTINEL_VIEW] == BLOOM_OBJECT_EXACT);
}

bool bloom_read_tracking_schema(const bloom_tracking_ddl *ddl, bloom_tracking_schema *schema,
                                bloom_error *error) {
  sqlite3_stmt *rows = nullptr;
  *schema = (bloom_tracking_schema){};
  bool ok = bloom_sql_prepare(ddl->shadow->db, &rows, error,
                              "SELECT type, name, sql, tbl_name FROM \"%w\".sqlite_master WHERE "
                              "sql NOT NULL ORDER BY rowid",
                              ddl->shadow->schema) &&
            read_schema_as(*ddl, BLOOM_INDEX_LAYOUT, rows, schema, error) &&
            (!is_layout1(ddl, schema) || read_schema_as(*ddl, 1, rows, schema, error));
  sqlite3_finalize(rows);
  return ok;
}

const char *bloom_get_invalid_reason(const bloom_tracking_ddl *ddl,
                                     const bloom_tracking_schema *schema) {
  bool is_reordered = false;
  int last_position = 0; /* of the objects that are not sentinels */
  for (bloom_tracking_object object = 0; object < BLOOM_TRACKING_OBJECT_COUNT; object++) {
    int position = schema->positions[object];
    if (!bloom_has_object(ddl, object)) {
      continue;
    }
    if (schema->states[object] < BLOOM_OBJECT_EQUIVALENT) {
      return "its triggers, or other parts of its schema, have been dropped or changed";
    }
    is_reordered |= object >= BLOOM_SENTINEL_TRIGGER && position < last_position;
    last_position = position > last_position ? position : last_position;
  }
  if (schema->has_intercepted_writes) {
    return "a trigger on its table of dirty rowids can raise IGNORE or FAIL, and must be dropped";
  }
  if (is_reordered) {
    return "its triggers, or other parts of its schema, have been restored or put back";
  }
  /* Triggers fire newest first. The older one can change which rowid is written after it has been
   * recorded, and the newer one can then keep the AFTER triggers from recording it again. */
  return schema->first_before_trigger > 0 &&
                 schema->first_before_trigger < schema->positions[BLOOM_BEFORE_INSERT] &&
                 schema->last_raising_trigger > schema->positions[BLOOM_AFTER_INSERT]
             ? "a newer AFTER trigger of the table can keep its triggers from running"
             : nullptr;
}

bool bloom_is_schema_current(const bloom_tracking_ddl *ddl, const bloom_tracking_schema *schema) {
  bool is_current = schema->layout == BLOOM_INDEX_LAYOUT;
  for (bloom_tracking_object object = 0; object < BLOOM_TRACKING_OBJECT_COUNT; object++) {
    is_current &= !bloom_has_object(ddl, object) || schema->states[object] == BLOOM_OBJECT_EXACT;
  }
  return is_current;
}

#include "tracking_ddl.h"

#define SELECT_WATERMARK                                                                           \
  "(SELECT " BLOOM_WATERMARK_COLUMN " FROM \"%w_changed\" WHERE " BLOOM_WATERMARK_ROW ")"

#define LOWER_BOUND                                                                                \
  "\n  ON CONFLICT (id) DO UPDATE SET " BLOOM_WATERMARK_COLUMN                                     \
  " = excluded." BLOOM_WATERMARK_COLUMN "\n  WHERE excluded." BLOOM_WATERMARK_COLUMN               \
  " < coalesce(" BLOOM_WATERMARK_COLUMN ", 1e99);\nEND"

static const struct {
  const char *type;
  const char *suffix;
  unsigned only_layout; /* 0 if every layout has it */
} tracking_objects[BLOOM_TRACKING_OBJECT_COUNT] = {
    [BLOOM_CHANGED_TABLE] = {"TABLE", "changed", 0},
    [BLOOM_STATE_TABLE] = {"TABLE", "state", 0},
    [BLOOM_BLOB_WRITE_GUARD] = {"INDEX", "pin", 0},
    [BLOOM_AFTER_INSERT] = {"TRIGGER", "on_insert", 0},
    [BLOOM_AFTER_UPDATE] = {"TRIGGER", "on_update", 0},
    [BLOOM_BEFORE_UPDATE] = {"TRIGGER", "before_update", 0},
    [BLOOM_BEFORE_INSERT] = {"TRIGGER", "before_insert", 0},
    [BLOOM_DELETE_GUARD] = {"TRIGGER", "changed_delete", 2},
    [BLOOM_UPDATE_GUARD] = {"TRIGGER", "changed_update", 2},
    [BLOOM_SENTINEL_TRIGGER] = {"TRIGGER", "trigger_seal", 1},
    [BLOOM_SENTINEL_VIEW] = {"VIEW", "seal", 1},
    [BLOOM_SENTINEL_TABLE] = {"TABLE", "seal", 2},
};

/* Nothing renumbers an INTEGER PRIMARY KEY, but layout 1 keeps its watermark in NAME_state. */
bool bloom_has_object(const bloom_tracking_ddl *ddl, bloom_tracking_object object) {
  unsigned only_layout = tracking_objects[object].only_layout;
  return object == BLOOM_STATE_TABLE ? ddl->layout == 1 || ddl->table->rowid_alias == BLOOM_ROWID
                                     : only_layout == 0 || only_layout == ddl->layout;
}

const char *bloom_get_object_type(bloom_tracking_object object) {
  return tracking_objects[object].type;
}

const char *bloom_get_object_suffix(bloom_tracking_object object) {
  return tracking_objects[object].suffix;
}

static bool is_generated(const bloom_tracking_ddl *ddl, int column) {
  return ddl->table->columns[ddl->table->indexed_columns[column]].is_generated;
}

/* A generated column goes in as an expression, which bars BLOB writes to every column. BINARY
 * spares other programs the need for the column's own collation. */
static void append_blob_write_guard(sqlite3_str *sql, const bloom_tracking_ddl *ddl) {
  const bloom_definition *definition = ddl->definition;
  sqlite3_str_appendf(sql, " ON \"%w\"(", definition->table_name);
  for (int i = 0; i < definition->column_count; i++) {
    sqlite3_str_appendf(sql, "%s%s\"%w\" COLLATE BINARY", i > 0 ? ", " : "",
                        is_generated(ddl, i) ? "+" : "", definition->columns[i].name);
  }
  sqlite3_str_appendall(sql, ") WHERE 0");
}

/* Types are compared because 1 equals 1.0, but their text differs. */
static void append_change_condition(sqlite3_str *sql, const bloom_tracking_ddl *ddl) {
  sqlite3_str_appendf(sql, "(new.%s <> old.%s", ddl->table->rowid_name, ddl->table->rowid_name);
  for (int i = 0; i < ddl->definition->column_count; i++) {
    const char *name = ddl->definition->columns[i].name;
    sqlite3_str_appendf(sql,
                        " OR new.\"%w\" IS NOT old.\"%w\" COLLATE BINARY OR typeof(new.\"%w\") <> "
                        "typeof(old.\"%w\")",
                        name, name, name, name);
  }
  sqlite3_str_appendall(sql, ") AND ");
}

/* The INSERT has no OR IGNORE, which the user's own OR ABORT would override. */
static void append_trigger(sqlite3_str *sql, const bloom_tracking_ddl *ddl,
                           bloom_tracking_object object) {
  const char *name = ddl->shadow->name;
  const char *rowid = ddl->table->rowid_name;
  int period = ddl->definition->type->refresh_period;
  bool refreshes = ddl->definition->refreshes_automatically && object != BLOOM_BEFORE_UPDATE;
  sqlite3_str_appendf(
      sql, " %s %s ON \"%w\"\nWHEN ", object == BLOOM_BEFORE_UPDATE ? "BEFORE" : "AFTER",
      object == BLOOM_AFTER_INSERT ? "INSERT" : "UPDATE", ddl->definition->table_name);
  if (object != BLOOM_AFTER_INSERT) {
    append_change_condition(sql, ddl);
  }
  sqlite3_str_appendf(sql,
                      ddl->layout == 1 ? "(new.%s < (SELECT frontier FROM \"%w_state\")"
                                       : "(new.%s < " SELECT_WATERMARK,
                      rowid, name);
  if (refreshes) {
    sqlite3_str_appendf(sql, " OR new.%s %% %d = 0", rowid, period);
  }
  sqlite3_str_appendf(sql, ")\nBEGIN\n  INSERT INTO \"%w_changed\"", name);
  sqlite3_str_appendf(sql,
                      ddl->layout == 1 ? " SELECT new.%s FROM \"%w_state\" WHERE new.%s < frontier"
                                       : "(id) VALUES (new.%s)",
                      rowid, name, rowid);
  sqlite3_str_appendall(sql, " ON CONFLICT DO NOTHING;\n");
  if (refreshes) {
    sqlite3_str_appendf(sql,
                        "  INSERT INTO \"%w\"(\"%w\") SELECT '" BLOOM_STEP_COMMAND
                        "' WHERE new.%s %% %d = 0;\n",
                        name, name, rowid, period);
  }
  sqlite3_str_appendall(sql, "END");
}

/* A rowid that SQLite has yet to choose reads as -1. It will be at least one past the last or, if
 * that is the maximum, any positive one. */
static void append_next_rowid(sqlite3_str *sql, const bloom_tracking_ddl *ddl) {
  const char *rowid = ddl->table->rowid_name;
  sqlite3_str_appendf(sql, "coalesce(nullif(new.%s, -1), (SELECT max(%s) FROM \"%w\")%s + 1, 1)",
                      rowid, rowid, ddl->definition->table_name,
                      ddl->layout == 1 ? "" : " % 9223372036854775807");
}

static void append_layout1_before_insert(sqlite3_str *sql, const bloom_tracking_ddl *ddl) {
  const char *name = ddl->shadow->name;
  sqlite3_str_appendf(
      sql, " < (SELECT frontier FROM \"%w_state\")\nBEGIN\n  INSERT INTO \"%w_changed\" VALUES (",
      name, name);
  append_next_rowid(sql, ddl);
  sqlite3_str_appendall(sql, ") ON CONFLICT DO NOTHING;\nEND");
}

/* AUTOINCREMENT, or another trigger's INSERT, can make the chosen rowid larger than one past the
 * last. So one upsert either records a given rowid, or lowers the bound on the watermark. */
static void append_before_insert(sqlite3_str *sql, const bloom_tracking_ddl *ddl) {
  const char *name = ddl->shadow->name;
  const char *rowid = ddl->table->rowid_name;
  sqlite3_str_appendf(sql, " BEFORE INSERT ON \"%w\"\nWHEN ", ddl->definition->table_name);
  append_next_rowid(sql, ddl);
  if (ddl->layout == 1) {
    append_layout1_before_insert(sql, ddl);
    return;
  }
  sqlite3_str_appendf(
      sql,
      " < " SELECT_WATERMARK "\nBEGIN\n  INSERT INTO \"%w_changed\"(id, " BLOOM_WATERMARK_COLUMN
      ") VALUES "
      "(coalesce(nullif(new.%s, -1), " BLOOM_BOUND_ID "), CASE new.%s WHEN -1 THEN ",
      name, name, rowid, rowid);
  append_next_rowid(sql, ddl);
  sqlite3_str_appendall(sql, " END)" LOWER_BOUND);
}

/* A bound that is not an integer makes the index invalid. */
static void append_edit_guard(sqlite3_str *sql, const char *name, bool is_update) {
  sqlite3_str_appendf(sql, " AFTER %s ON \"%w_changed\"\nWHEN ", is_update ? "UPDATE" : "DELETE",
                      name);
  sqlite3_str_appendf(sql,
                      is_update ? "new.id <> old.id OR NOT coalesce(" BLOOM_UNGUARDED
                                  " IN (old." BLOOM_WATERMARK_COLUMN ", new." BLOOM_WATERMARK_COLUMN
                                  ") OR new." BLOOM_WATERMARK_COLUMN
                                  " <= old." BLOOM_WATERMARK_COLUMN ", 0)"
                                : SELECT_WATERMARK " IS NOT " BLOOM_UNGUARDED,
                      name);
  sqlite3_str_appendf(sql,
                      "\nBEGIN\n  INSERT INTO \"%w_changed\"(id, " BLOOM_WATERMARK_COLUMN
                      ") VALUES (" BLOOM_BOUND_ID ", -1e99)" LOWER_BOUND,
                      name);
}

char *bloom_build_object_sql(const bloom_tracking_ddl *ddl, bloom_tracking_object object,
                             bool is_qualified) {
  const bloom_shadow *shadow = ddl->shadow;
  sqlite3_str *sql = sqlite3_str_new(nullptr);
  sqlite3_str_appendf(sql, is_qualified ? "CREATE %s%s \"%w\"." : "CREATE %s%s ",
                      object == BLOOM_SENTINEL_TABLE ? "VIRTUAL " : "",
                      tracking_objects[object].type, shadow->schema);
  sqlite3_str_appendf(sql, "\"%w_%s\"", shadow->name, tracking_objects[object].suffix);
  switch (object) {
  case BLOOM_CHANGED_TABLE:
    sqlite3_str_appendall(sql, ddl->layout == 1 ? "(id INTEGER PRIMARY KEY)"
                                                : "(id INTEGER PRIMARY KEY, " BLOOM_WATERMARK_COLUMN
                                                  " INTEGER)");
    break;
  case BLOOM_STATE_TABLE:
    sqlite3_str_appendall(sql, ddl->layout == 1 ? "(frontier INTEGER)"
                                                : "(" BLOOM_CANARY_COLUMN " INTEGER)");
    break;
  case BLOOM_BLOB_WRITE_GUARD:
    append_blob_write_guard(sql, ddl);
    break;
  case BLOOM_BEFORE_INSERT:
    append_before_insert(sql, ddl);
    break;
  case BLOOM_DELETE_GUARD:
  case BLOOM_UPDATE_GUARD:
    append_edit_guard(sql, shadow->name, object == BLOOM_UPDATE_GUARD);
    break;
  case BLOOM_SENTINEL_TABLE:
    sqlite3_str_appendall(sql, " USING " BLOOM_SENTINEL_MODULE);
    break;
  case BLOOM_SENTINEL_TRIGGER:
    sqlite3_str_appendf(sql, " AFTER UPDATE ON \"%w_changed\" BEGIN SELECT 0; END", shadow->name);
    break;
  case BLOOM_SENTINEL_VIEW:
    sqlite3_str_appendall(sql, " AS SELECT 'part of a sqlite-bloom index' AS note");
    break;
  default:
    append_trigger(sql, ddl, object);
  }
  return sqlite3_str_finish(sql);
}

bool bloom_create_object(const bloom_tracking_ddl *ddl, bloom_tracking_object object,
                         bloom_error *error) {
  char *sql = bloom_build_object_sql(ddl, object, true);
  bool ok = sql ? bloom_sql_execute(ddl->shadow->db, nullptr, error, "%s", sql)
                : BLOOM_FAIL_NO_MEMORY(error);
  sqlite3_free(sql);
  return ok;
}

bool bloom_drop_object(const bloom_shadow *shadow, bloom_tracking_object object,
                       bloom_error *error) {
  return bloom_sql_execute(shadow->db, nullptr, error, "DROP %s IF EXISTS \"%w\".\"%w_%s\"",
                           tracking_objects[object].type, shadow->schema, shadow->name,
                           tracking_objects[object].suffix);
}

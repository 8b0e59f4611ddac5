#include "running_statements.h"

/* A statement, or the definition of a view or a trigger. */
typedef struct {
  char *sql;
  char *name; /* of the view, or of the trigger's table */
  bool is_trigger;
  bool is_reached;
} sql_text;

typedef struct {
  sql_text *items;
  size_t count;
  size_t capacity;
} sql_texts;

[[nodiscard]] static bool read_definitions(sqlite3 *db, const char *schema, bool with_triggers,
                                           sql_texts *texts, bloom_error *error) {
  sqlite3_stmt *rows = nullptr;
  bool ok = bloom_sql_prepare(db, &rows, error,
                              "SELECT sql, tbl_name, type = 'trigger' FROM \"%w\".sqlite_master "
                              "WHERE type = 'view' %s",
                              schema, with_triggers ? "OR type = 'trigger'" : "");
  while (ok && sqlite3_step(rows) == SQLITE_ROW) {
    const char *sql = (const char *)sqlite3_column_text(rows, 0);
    const char *name = (const char *)sqlite3_column_text(rows, 1);
    ok = sql && name &&
         bloom_reserve_array(&texts->items, &texts->capacity, texts->count + 1,
                             sizeof *texts->items);
    if (ok) {
      sql_text *text = &texts->items[texts->count++];
      *text = (sql_text){sqlite3_mprintf("%s", sql), sqlite3_mprintf("%s", name),
                         sqlite3_column_int(rows, 2) != 0, false};
      ok = text->sql && text->name;
    }
    ok = ok || BLOOM_FAIL_NO_MEMORY(error);
  }
  ok = ok && bloom_sql_reset(rows, error);
  sqlite3_finalize(rows);
  return ok;
}

static bool contains_name(const char *sql, const char *name) {
  bloom_sql_token token = bloom_read_token(sql);
  while (token.type != BLOOM_TOKEN_END && !bloom_token_names(token, name)) {
    token = bloom_read_next_token(token);
  }
  return token.type != BLOOM_TOKEN_END;
}

/* Marks the definitions that `sql` may use. A write may fire any trigger, through a foreign key. */
static void mark_reached(const char *sql, bool is_writing, sql_texts *definitions) {
  for (size_t i = 0; i < definitions->count; i++) {
    sql_text *definition = &definitions->items[i];
    if (!definition->is_reached &&
        (definition->is_trigger ? is_writing : contains_name(sql, definition->name))) {
      definition->is_reached = true;
      mark_reached(definition->sql, false, definitions);
    }
  }
}

/* Adds the declared collation of each column of `table` that `sql` names. */
static bool add_column_collations(sqlite3 *db, const char *table, const char *sql,
                                  unsigned *collations) {
  for (bloom_sql_token token = bloom_read_token(sql); token.type != BLOOM_TOKEN_END;
       token = bloom_read_next_token(token)) {
    if (token.type == BLOOM_TOKEN_SYMBOL || token.text[0] == '\'') {
      continue;
    }
    const char *collation = nullptr;
    char *column = bloom_unquote_token(token);
    int code = column ? sqlite3_table_column_metadata(db, nullptr, table, column, nullptr,
                                                      &collation, nullptr, nullptr, nullptr)
                      : SQLITE_NOMEM;
    sqlite3_free(column);
    if (code == SQLITE_NOMEM) {
      return false;
    }
    *collations |= code == SQLITE_OK ? bloom_classify_collation(collation) : 0;
  }
  return true;
}

/* Adds the declared collations of the columns that `sql` names, in the tables that it names. */
static bool add_declared_collations(sqlite3 *db, const char *sql, unsigned *collations) {
  bool ok = true;
  for (bloom_sql_token token = bloom_read_token(sql); ok && token.type != BLOOM_TOKEN_END;
       token = bloom_read_next_token(token)) {
    if (token.type != BLOOM_TOKEN_SYMBOL &&
        !bloom_token_is(bloom_read_next_token(token), ".")) { /* a qualifier repeats a name */
      char *table = bloom_unquote_token(token);
      int code = table ? sqlite3_table_column_metadata(db, nullptr, table, nullptr, nullptr,
                                                       nullptr, nullptr, nullptr, nullptr)
                       : SQLITE_NOMEM;
      ok = code == SQLITE_OK ? add_column_collations(db, table, sql, collations)
                             : code != SQLITE_NOMEM;
      sqlite3_free(table);
    }
  }
  return ok;
}

/* Whether `definition` can affect the virtual table's constraints. Each trigger is planned apart
 * from its statement, so it matters only if it reaches the virtual table itself. */
static bool is_relevant(const sql_text *definition, const sql_texts *definitions,
                        const char *table_name) {
  bool is_relevant = !definition->is_trigger || contains_name(definition->sql, table_name);
  for (size_t i = 0; !is_relevant && i < definitions->count; i++) {
    is_relevant = !definitions->items[i].is_trigger &&
                  contains_name(definition->sql, definitions->items[i].name);
  }
  return is_relevant;
}

static bool inspect_statement(const bloom_shadow *shadow, const char *source_table,
                              sqlite3_stmt *statement, sql_texts *definitions,
                              bloom_running_statements *statements) {
  const char *sql = sqlite3_sql(statement);
  bool is_writing = !sqlite3_stmt_readonly(statement);
  for (size_t i = 0; i < definitions->count; i++) {
    definitions->items[i].is_reached = false;
  }
  mark_reached(sql, is_writing, definitions);

  bloom_sql_features features = statements->features;
  sqlite3_str *all_sql = sqlite3_str_new(nullptr);
  bloom_scan_sql_features(sql, false, shadow->name, &features);
  sqlite3_str_appendall(all_sql, sql);
  for (size_t i = 0; i < definitions->count; i++) {
    const sql_text *definition = &definitions->items[i];
    if (definition->is_reached && is_relevant(definition, definitions, shadow->name)) {
      bloom_scan_sql_features(definition->sql, true, shadow->name, &features);
      sqlite3_str_appendf(all_sql, "\n/**/;%s", definition->sql); /* ends any open comment */
    }
  }
  char *text = sqlite3_str_finish(all_sql);
  bool ok = text != nullptr;
  if (ok && features.table_references > statements->features.table_references) {
    statements->count++;
    statements->sql = sql;
    statements->is_writing |= is_writing;
    statements->names_source_table |= source_table && contains_name(text, source_table);
    statements->features = features;
    if (features.has_or && sqlite3_libversion_number() < 3054000) {
      statements->or_collations |= features.collations;
      ok = add_declared_collations(shadow->db, text, &statements->or_collations);
    }
  }
  sqlite3_free(text);
  return ok;
}

bool bloom_inspect_running_statements(const bloom_shadow *shadow, const char *source_table,
                                      bloom_running_statements *statements, bloom_error *error) {
  sqlite3 *db = shadow->db;
  sql_texts definitions = {};
  *statements = (bloom_running_statements){};
  bool has_writer = false;
  for (sqlite3_stmt *statement = nullptr; (statement = sqlite3_next_stmt(db, statement));) {
    has_writer |= sqlite3_stmt_busy(statement) && !sqlite3_stmt_readonly(statement);
  }
  /* Only the views and triggers of its own database, and temporary ones, can name a table. */
  bool has_temp = sqlite3_db_readonly(db, "temp") >= 0 && sqlite3_stricmp(shadow->schema, "temp");
  bool ok = read_definitions(db, shadow->schema, has_writer, &definitions, error) &&
            (!has_temp || read_definitions(db, "temp", has_writer, &definitions, error));
  for (sqlite3_stmt *statement = nullptr; ok && (statement = sqlite3_next_stmt(db, statement));) {
    ok = !sqlite3_stmt_busy(statement) || !sqlite3_sql(statement) ||
         inspect_statement(shadow, source_table, statement, &definitions, statements) ||
         BLOOM_FAIL_NO_MEMORY(error);
  }
  for (size_t i = 0; i < definitions.count; i++) {
    sqlite3_free(definitions.items[i].sql);
    sqlite3_free(definitions.items[i].name);
  }
  sqlite3_free(definitions.items);
  return ok;
}

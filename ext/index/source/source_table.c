#include "source_table.h"

static bool check_ordinary_table(const bloom_shadow *shadow, const char *table_name,
                                 bloom_error *error) {
  enum { MISSING, ORDINARY };
  int64_t table_type = MISSING;
  if (!bloom_sql_execute(shadow->db, &table_type, error,
                         "SELECT 1 + (rootpage = 0) FROM \"%w\".sqlite_master "
                         "WHERE name = %Q COLLATE NOCASE AND type IN ('table', 'view')",
                         shadow->schema, table_name)) {
    return false;
  }
  if (table_type == MISSING) {
    return BLOOM_FAIL_AS(
        error, BLOOM_ERROR_SCHEMA,
        "there is no table %!.60Q in the database %!.30Q; an index needs its table beside it, "
        "so create the index there, or drop it if the table has gone",
        table_name, shadow->schema);
  }
  return table_type == ORDINARY ||
         BLOOM_FAIL_AS(error, BLOOM_ERROR_SCHEMA,
                       "%!.60Q is a view or a virtual table; name an ordinary table", table_name);
}

static bool matches_type(const char *type, const char *pattern) {
  return type && sqlite3_strlike(pattern, type, 0) == 0;
}

static bloom_affinity compute_affinity(const char *type) {
  if (!type) {
    return BLOOM_NO_AFFINITY;
  }
  if (matches_type(type, "%int%")) {
    return BLOOM_NUMERIC_AFFINITY;
  }
  if (matches_type(type, "%char%") || matches_type(type, "%clob%") ||
      matches_type(type, "%text%")) {
    return BLOOM_TEXT_AFFINITY;
  }
  return matches_type(type, "%blob%") ? BLOOM_NO_AFFINITY : BLOOM_NUMERIC_AFFINITY;
}

/* Two types would mean something else in the index's declaration: ANY, which converts nothing in a
 * STRICT table, and one with the word HIDDEN. */
static bool get_declared_type(const bloom_shadow *shadow, const char *table_name, const char **type,
                              bloom_error *error) {
  static const char *const plain_types[] = {[BLOOM_NO_AFFINITY] = nullptr,
                                            [BLOOM_TEXT_AFFINITY] = "TEXT",
                                            [BLOOM_NUMERIC_AFFINITY] = "NUMERIC"};
  int64_t is_strict = 0;
  if (matches_type(*type, "any") && sqlite3_libversion_number() >= 3037000 &&
      !bloom_sql_execute(shadow->db, &is_strict, error,
                         "SELECT strict FROM pragma_table_list(%Q) WHERE schema = %Q", table_name,
                         shadow->schema)) {
    return false;
  }
  *type = is_strict ? nullptr : *type;
  *type = matches_type(*type, "%hidden%") ? plain_types[compute_affinity(*type)] : *type;
  return true;
}

static bool add_source_column(const bloom_shadow *shadow, const char *table_name,
                              sqlite3_stmt *info, bool is_rowid_alias, bloom_source_table *table,
                              sqlite3_str *declaration, bloom_error *error) {
  enum { NAME = 1, IS_NOT_NULL = 3, HIDDEN = 6 };
  const char *name = (const char *)sqlite3_column_text(info, NAME);
  const char *type = nullptr; /* NULL for none. The pragma does not tell that from the type "". */
  const char *collation = nullptr;
  if (!name || !bloom_reserve_array(&table->columns, &table->column_capacity,
                                    (size_t)table->column_count + 1, sizeof *table->columns)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (!bloom_sql_check(shadow->db,
                       sqlite3_table_column_metadata(shadow->db, shadow->schema, table_name, name,
                                                     &type, &collation, nullptr, nullptr, nullptr),
                       error)) {
    return false;
  }
  if (!get_declared_type(shadow, table_name, &type, error)) {
    return false;
  }
  if (sqlite3_stricmp(name, shadow->name) == 0) {
    return BLOOM_FAIL_AS(error, BLOOM_ERROR_SCHEMA,
                         "the table has a column with the index's name; give the index another");
  }
  sqlite3_str_appendf(declaration, type ? "\"%w\" \"%w\"" : "\"%w\"", name, type);
  /* SQLite offers min(c) as an ORDER BY only if c is NOT NULL. */
  sqlite3_str_appendf(declaration, " COLLATE \"%w\"%s, ", collation,
                      is_rowid_alias || sqlite3_column_int(info, IS_NOT_NULL) ? " NOT NULL" : "");
  bloom_source_column *column = &table->columns[table->column_count++];
  *column = (bloom_source_column){sqlite3_mprintf("%s", name), compute_affinity(type),
                                  bloom_classify_collation(collation),
                                  sqlite3_column_int(info, HIDDEN) != 0};
  return column->name || BLOOM_FAIL_NO_MEMORY(error);
}

/* A primary key is the rowid unless SQLite has made an index for it. */
static bool find_key_index(const bloom_shadow *shadow, const char *table_name, bool *has_key_index,
                           bloom_error *error) {
  enum { ORIGIN = 3 };
  sqlite3_stmt *list = nullptr;
  bool ok = bloom_sql_prepare(shadow->db, &list, error, "PRAGMA \"%w\".index_list(\"%w\")",
                              shadow->schema, table_name);
  while (ok && sqlite3_step(list) == SQLITE_ROW) {
    const char *origin = (const char *)sqlite3_column_text(list, ORIGIN);
    ok = origin || BLOOM_FAIL_NO_MEMORY(error);
    *has_key_index |= ok && strcmp(origin, "pk") == 0;
  }
  ok = ok && bloom_sql_reset(list, error);
  sqlite3_finalize(list);
  return ok;
}

static bool read_source_columns(const bloom_shadow *shadow, const char *table_name,
                                bloom_source_table *table, bloom_error *error) {
  enum { PRIMARY_KEY = 5 };
  sqlite3_stmt *info = nullptr;
  sqlite3_str *declaration = sqlite3_str_new(nullptr);
  sqlite3_str_appendall(declaration, "CREATE TABLE x(");
  table->rowid_alias = BLOOM_ROWID;
  bool has_key_index = false;
  bool ok = find_key_index(shadow, table_name, &has_key_index, error) &&
            bloom_sql_prepare(shadow->db, &info, error, "PRAGMA \"%w\".table_xinfo(\"%w\")",
                              shadow->schema, table_name);
  while (ok && sqlite3_step(info) == SQLITE_ROW) {
    bool is_rowid_alias = !has_key_index && sqlite3_column_int(info, PRIMARY_KEY);
    table->rowid_alias = is_rowid_alias ? table->column_count : table->rowid_alias;
    ok = add_source_column(shadow, table_name, info, is_rowid_alias, table, declaration, error);
  }
  ok = ok && bloom_sql_reset(info, error);
  sqlite3_finalize(info);
  sqlite3_str_appendf(declaration, "\"%w\" HIDDEN)", shadow->name);
  table->declaration = sqlite3_str_finish(declaration);
  return ok && ((table->declaration && table->qualified_name) || BLOOM_FAIL_NO_MEMORY(error));
}

static int find_source_column(const bloom_source_table *table, const char *name) {
  int column = table->column_count - 1;
  while (column >= 0 && sqlite3_stricmp(table->columns[column].name, name) != 0) {
    column--;
  }
  return column;
}

static bool find_rowid_name(const bloom_shadow *shadow, const char *table_name,
                            bloom_source_table *table, bloom_error *error) {
  static const char *const names[] = {"_rowid_", "oid", "rowid"};
  for (int i = 0; i < 3 && !table->rowid_name; i++) {
    table->rowid_name = find_source_column(table, names[i]) < 0 ? names[i] : nullptr;
  }
  if (!table->rowid_name) {
    return BLOOM_FAIL_AS(error, BLOOM_ERROR_SCHEMA,
                         "the table's columns hide its rowid; rename _rowid_, oid or rowid");
  }
  int code =
      sqlite3_table_column_metadata(shadow->db, shadow->schema, table_name, table->rowid_name,
                                    nullptr, nullptr, nullptr, nullptr, nullptr);
  return code == SQLITE_ERROR
             ? BLOOM_FAIL_AS(error, BLOOM_ERROR_SCHEMA,
                             "%!.60Q is a WITHOUT ROWID table; name one that has rowids",
                             table_name)
             : bloom_sql_check(shadow->db, code, error);
}

bool bloom_source_table_read(const bloom_shadow *shadow, const char *table_name,
                             const bloom_definition *definition, bloom_source_table *table,
                             bloom_error *error) {
  table->qualified_name = sqlite3_mprintf("\"%w\".\"%w\"", shadow->schema, definition->table_name);
  if (!check_ordinary_table(shadow, table_name, error) ||
      !read_source_columns(shadow, table_name, table, error) ||
      !find_rowid_name(shadow, table_name, table, error)) {
    return false;
  }

  int64_t character_size = 0;
  if (!bloom_sql_execute(shadow->db, &character_size, error, "SELECT length(CAST('a' AS BLOB))")) {
    return false;
  }
  table->is_utf8 = character_size == 1;
  for (int i = 0; i < definition->column_count; i++) {
    table->indexed_columns[i] = find_source_column(table, definition->columns[i].name);
    if (table->indexed_columns[i] < 0) {
      return BLOOM_FAIL_AS(
          error, BLOOM_ERROR_SCHEMA,
          "the table %!.60Q has no column %!.60Q; create the index on columns that it has",
          table_name, definition->columns[i].name);
    }
  }
  return true;
}

/* An aggregate belongs to the query whose columns it reads. So each subquery here is an aggregate
 * query, which returns 0, unless the authorizer has replaced its column with NULL. */
bool bloom_find_hidden_column(sqlite3 *db, const bloom_source_table *table, const int *columns,
                              int column_count, const char **hidden_name, bloom_error *error) {
  sqlite3_str *sql = sqlite3_str_new(nullptr);
  for (int i = 0; i < column_count; i++) {
    sqlite3_str_appendf(sql, "%s(SELECT (SELECT count(s.\"%w\")) FROM %s s WHERE 0)",
                        i > 0 ? ", " : "SELECT ", table->columns[columns ? columns[i] : i].name,
                        table->qualified_name);
  }
  sqlite3_stmt *counts = nullptr;
  bool ok = bloom_sql_prepare_built(db, &counts, sql, error);
  bool has_row = ok && sqlite3_step(counts) == SQLITE_ROW;
  *hidden_name = nullptr;
  for (int i = 0; has_row && i < column_count; i++) {
    if (sqlite3_column_type(counts, i) == SQLITE_NULL) {
      *hidden_name = table->columns[columns ? columns[i] : i].name;
    }
  }
  ok = ok && bloom_sql_reset(counts, error);
  sqlite3_finalize(counts);
  return ok;
}

bool bloom_source_tables_match(const bloom_source_table *a, const bloom_source_table *b) {
  bool is_match = a->declaration && strcmp(a->declaration, b->declaration) == 0 &&
                  a->rowid_alias == b->rowid_alias;
  for (int i = 0; is_match && i < a->column_count; i++) {
    is_match = a->columns[i].is_generated == b->columns[i].is_generated;
  }
  return is_match;
}

void bloom_source_table_free(bloom_source_table *table) {
  for (int i = 0; i < table->column_count; i++) {
    sqlite3_free(table->columns[i].name);
  }
  sqlite3_free(table->columns);
  sqlite3_free(table->qualified_name);
  sqlite3_free(table->declaration);
  *table = (bloom_source_table){};
}

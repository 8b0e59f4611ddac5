#include "internal_sql.h"

#include "../source/tracking_ddl.h"

/* SQLite compares a pointer's type on every call, so these are short. */
static constexpr char VISITOR_TYPE[] = "blmv";
static constexpr char ARRAY_TYPE[] = "blma";

void bloom_bind_visitor(sqlite3_stmt *statement, int index, bloom_visitor *visitor) {
  sqlite3_bind_pointer(statement, index, visitor, VISITOR_TYPE, nullptr);
}

void bloom_bind_array(sqlite3_stmt *statement, int index, bloom_array *array) {
  sqlite3_bind_pointer(statement, index, array, ARRAY_TYPE, nullptr);
}

static void sql_visit(sqlite3_context *context, int argc, sqlite3_value **argv) {
  const bloom_visitor *visitor = argc > 0 ? sqlite3_value_pointer(argv[0], VISITOR_TYPE) : nullptr;
  if (visitor) {
    visitor->visit(visitor->state, context, argv + 1);
  }
}

enum { FIRST_COLUMN, LAST_COLUMN, ARRAY_COLUMN };

typedef struct {
  sqlite3_vtab_cursor base;
  const bloom_array *array;
  size_t index;
  size_t count;
} array_cursor;

static int array_connect(sqlite3 *db, void *, int, const char *const *, sqlite3_vtab **result,
                         char **) {
  int code = sqlite3_declare_vtab(db, "CREATE TABLE x(first, last, array HIDDEN)");
  *result = code == SQLITE_OK ? bloom_allocate_zeroed(sizeof **result) : nullptr;
  return code == SQLITE_OK && !*result ? SQLITE_NOMEM : code;
}

static int array_disconnect(sqlite3_vtab *base) {
  sqlite3_free(base);
  return SQLITE_OK;
}

/* Whether a pattern is offered together with the range of its prefix. */
static bool has_prefix_range(const sqlite3_index_info *info) {
  bool has_pattern = false;
  bool has_range = false;
  for (int i = 0; i < info->nConstraint; i++) {
    unsigned char op = info->aConstraint[i].op;
    has_pattern |= op == SQLITE_INDEX_CONSTRAINT_LIKE || op == SQLITE_INDEX_CONSTRAINT_GLOB;
    has_range |= op == SQLITE_INDEX_CONSTRAINT_GE;
  }
  return has_pattern && has_range;
}

static int plan_array_scan(sqlite3_index_info *info, bool has_one_row) {
  info->idxNum = has_one_row;
  for (int i = 0, count = 0; i < info->nConstraint; i++) {
    if (info->aConstraint[i].usable &&
        (info->idxNum || info->aConstraint[i].iColumn == ARRAY_COLUMN)) {
      info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++count, true};
    }
  }
  info->estimatedCost = 1;
  return SQLITE_OK;
}

/* The one row of a pattern with a prefix range is for bloom_is_builtin_pattern. */
static int array_best_index(sqlite3_vtab *, sqlite3_index_info *info) {
  return plan_array_scan(info, has_prefix_range(info));
}

static int array_open(sqlite3_vtab *, sqlite3_vtab_cursor **cursor) {
  *cursor = bloom_allocate_zeroed(sizeof(array_cursor));
  return *cursor ? SQLITE_OK : SQLITE_NOMEM;
}

static int array_close(sqlite3_vtab_cursor *base) {
  sqlite3_free(base);
  return SQLITE_OK;
}

static int array_filter(sqlite3_vtab_cursor *base, int has_one_row, const char *, int argc,
                        sqlite3_value **argv) {
  array_cursor *cursor = (array_cursor *)base;
  cursor->array = argc > 0 ? sqlite3_value_pointer(argv[0], ARRAY_TYPE) : nullptr;
  cursor->index = 0;
  cursor->count = (size_t)has_one_row;
  if (cursor->array) {
    cursor->count =
        cursor->array->ranges ? cursor->array->ranges->count : cursor->array->list->value_count;
  }
  return SQLITE_OK;
}

static int array_next(sqlite3_vtab_cursor *base) {
  ((array_cursor *)base)->index++;
  return SQLITE_OK;
}

static int array_eof(sqlite3_vtab_cursor *base) {
  const array_cursor *cursor = (array_cursor *)base;
  return cursor->index >= cursor->count;
}

static int array_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const array_cursor *cursor = (array_cursor *)base;
  if (!cursor->array) { /* some builds test the pattern of bloom_is_builtin_pattern again */
    sqlite3_result_text(context, "abc", -1, SQLITE_STATIC);
  } else if (cursor->array->ranges) {
    bloom_rowid_range range = cursor->array->ranges->items[cursor->index];
    sqlite3_result_int64(context, column == FIRST_COLUMN ? range.first : range.last);
  } else {
    sqlite3_result_value(context, cursor->array->list->values[cursor->index]);
  }
  return SQLITE_OK;
}

static int array_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = (sqlite3_int64)((array_cursor *)base)->index;
  return SQLITE_OK;
}

/* SQLite derives a range from a pattern's prefix only for its own function. The statement is not
 * kept, since some replacements expire no statement. */
bool bloom_is_builtin_pattern(sqlite3 *db, bloom_operator op, bool *is_builtin,
                              bloom_error *error) {
  int64_t row_count = 0;
  bool ok = bloom_sql_execute(db, &row_count, error, "SELECT 1 FROM _bloom_array WHERE first %s",
                              op == BLOOM_LIKE ? "LIKE 'abc%'" : "GLOB 'abc*'");
  *is_builtin = row_count > 0;
  return ok;
}

#define ARRAY_METHODS                                                                              \
  .xDisconnect = array_disconnect, .xOpen = array_open, .xClose = array_close,                     \
  .xFilter = array_filter, .xNext = array_next, .xEof = array_eof, .xColumn = array_column,        \
  .xRowid = array_rowid

/* A sentinel is an array that is never bound, so it has no rows. SQLite would also create an
 * eponymous table if xCreate and xConnect were one function. */
static int sentinel_create(sqlite3 *db, void *user_data, int argc, const char *const *argv,
                           sqlite3_vtab **result, char **message) {
  return array_connect(db, user_data, argc, argv, result, message);
}

static int sentinel_best_index(sqlite3_vtab *, sqlite3_index_info *info) {
  return plan_array_scan(info, false);
}

/* Lets a test cleaner run DELETE on every table. It is called only for an INSERT. */
static int sentinel_update(sqlite3_vtab *, int, sqlite3_value **, sqlite3_int64 *) {
  return SQLITE_READONLY;
}

int bloom_register_internal_sql(sqlite3 *db) {
  static const sqlite3_module array_module = {
      .xConnect = array_connect, .xBestIndex = array_best_index, ARRAY_METHODS};
  static const sqlite3_module sentinel_module = {.xCreate = sentinel_create,
                                                 .xConnect = array_connect,
                                                 .xDestroy = array_disconnect,
                                                 .xBestIndex = sentinel_best_index,
                                                 .xUpdate = sentinel_update,
                                                 ARRAY_METHODS};
  int code = sqlite3_create_function(db, "_bloom_visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                     nullptr, sql_visit, nullptr, nullptr);
  code =
      code == SQLITE_OK ? sqlite3_create_module(db, "_bloom_array", &array_module, nullptr) : code;
  return code == SQLITE_OK
             ? sqlite3_create_module(db, BLOOM_SENTINEL_MODULE, &sentinel_module, nullptr)
             : code;
}

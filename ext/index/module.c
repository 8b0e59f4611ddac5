#include "module.h"

#include "../vtab/vtab.h"
#include "maintenance/refresh.h"
#include "maintenance/status.h"
#include "query/cursor.h"
#include "query/planner.h"
#include "source/tracking.h"

typedef struct {
  sqlite3_vtab_cursor base;
  bloom_index_cursor *cursor; /* allocated by the first xFilter */
} index_vtab_cursor;

typedef struct {
  bloom_vtab vtab;
  bloom_definition definition;
  bloom_column_kinds kinds;
  bloom_source source;
  bloom_query_context queries;
  index_vtab_cursor *unstarted_cursor; /* the latest one opened, until it is started or closed */
} index_vtab;

static void add_rebuild_hint(bloom_error *error) {
  if (error->kind == BLOOM_ERROR_CORRUPT) {
    (void)bloom_set_hint(error, "run the 'rebuild' command");
  }
}

[[gnu::noinline]] static int report_index_error(sqlite3_vtab *base, bloom_error *error) {
  add_rebuild_hint(error);
  return bloom_vtab_report(&((index_vtab *)base)->vtab, false, error);
}

/* Life cycle */

static int index_disconnect(sqlite3_vtab *base) {
  index_vtab *index = (index_vtab *)base;
  bloom_query_context_free(&index->queries);
  bloom_source_free(&index->source);
  bloom_definition_free(&index->definition);
  bloom_vtab_free(&index->vtab);
  return SQLITE_OK;
}

/* An index whose table is missing, or whose definition cannot be parsed, must still connect so that
 * it can be dropped. It declares the columns that it knows, so that a query on them reaches
 * `error`. */
static bool connect_disabled(index_vtab *index, bloom_error *error) {
  const bloom_column_definition *columns = index->definition.columns;
  bloom_source_disable(&index->source, error);
  sqlite3_str *sql = sqlite3_str_new(nullptr);
  sqlite3_str_appendall(sql, "CREATE TABLE x(");
  for (int i = 0; i < index->definition.column_count; i++) {
    bool is_repeated = false;
    for (int j = 0; j < i; j++) {
      is_repeated |= sqlite3_stricmp(columns[i].name, columns[j].name) == 0;
    }
    sqlite3_str_appendf(sql, is_repeated ? "" : "\"%w\", ", columns[i].name);
  }
  sqlite3_str_appendf(sql, "\"%w\" HIDDEN)", index->vtab.shadow.name);
  char *declaration = sqlite3_str_finish(sql);
  bool ok = bloom_vtab_declare(&index->vtab, declaration, error);
  sqlite3_free(declaration);
  return ok;
}

static bool start_index(index_vtab *index, const bloom_index_type *type, bool is_new, int argc,
                        const char *const *argv, bloom_error *error) {
  bloom_source *source = &index->source;
  bloom_source_init(source, &index->vtab.shadow, &index->definition);
  index->queries = (bloom_query_context){.source = source, .kinds = &index->kinds};
  if (!bloom_definition_parse(type, argc, argv, &index->definition, error) ||
      !bloom_resolve_column_kinds(&index->definition, &index->kinds, error) ||
      !bloom_source_connect(source, is_new, error)) {
    return !is_new && (error->kind == BLOOM_ERROR_INVALID || error->kind == BLOOM_ERROR_SCHEMA) &&
           connect_disabled(index, error);
  }
  if (!bloom_vtab_declare(&index->vtab, source->table.declaration, error)) {
    return !is_new && (error->code & 0xff) == SQLITE_ERROR && connect_disabled(index, error);
  }
  bool has_tracking = false;
  return !is_new || (bloom_find_tracking(source, &has_tracking, error) &&
                     bloom_build_index(source, &index->kinds, has_tracking, error));
}

static int open_index(sqlite3 *db, const bloom_index_type *type, bool is_new, int argc,
                      const char *const *argv, sqlite3_vtab **result, char **message) {
  index_vtab *index = bloom_allocate_zeroed(sizeof *index);
  if (!index) {
    return SQLITE_NOMEM;
  }
  bloom_error error;
  if (bloom_vtab_init(&index->vtab, db, type->module_name, argv, &error) &&
      start_index(index, type, is_new, argc - BLOOM_FIRST_ARGUMENT, argv + BLOOM_FIRST_ARGUMENT,
                  &error)) {
    *result = &index->vtab.base;
    return SQLITE_OK;
  }
  *message = bloom_vtab_format_error(&index->vtab, &error);
  index_disconnect(&index->vtab.base);
  return error.code;
}

static int index_create(sqlite3 *db, void *type, int argc, const char *const *argv,
                        sqlite3_vtab **result, char **message) {
  return open_index(db, type, true, argc, argv, result, message);
}

static int index_connect(sqlite3 *db, void *type, int argc, const char *const *argv,
                         sqlite3_vtab **result, char **message) {
  return open_index(db, type, false, argc, argv, result, message);
}

static int index_destroy(sqlite3_vtab *base) {
  bloom_shadow *shadow = &((index_vtab *)base)->vtab.shadow;
  bloom_error error;
  return bloom_remove_tracking(shadow, &error) && bloom_shadow_drop(shadow, &error)
             ? index_disconnect(base)
             : error.code;
}

/* SQLite cannot rename the BLOB write guard, which is a B-tree index. */
static int index_rename(sqlite3_vtab *base, const char *) {
  bloom_error error;
  bloom_set_error(&error, BLOOM_ERROR_INVALID, "an index cannot be renamed");
  (void)bloom_set_hint(&error, "drop it, and create it again");
  return report_index_error(base, &error);
}

static int index_shadow_name(const char *suffix) {
  return sqlite3_stricmp(suffix, BLOOM_SHADOW_SUFFIX) == 0 || sqlite3_stricmp(suffix, "state") == 0;
}

/* Commands */

static int index_integrity(sqlite3_vtab *base, const char *, const char *, int flags,
                           char **problem) {
  index_vtab *index = (index_vtab *)base;
  bloom_error error;
  bool is_quick_check = flags & 1; /* which compares no index with its table */
  bool ok = is_quick_check || bloom_check_index(&index->source, &index->kinds, &error);
  if (!ok) {
    add_rebuild_hint(&error);
    bool is_finding = error.kind == BLOOM_ERROR_SCHEMA || error.kind == BLOOM_ERROR_INVALID;
    error.code = is_finding ? SQLITE_CORRUPT_VTAB : error.code;
  }
  return bloom_vtab_report_integrity(&index->vtab, ok, &error, problem);
}

/* `argv` holds the old rowid, which is NULL for an INSERT, the new rowid, and then the columns. */
static bool run_index_command(index_vtab *index, int argc, sqlite3_value **argv,
                              bloom_error *error) {
  enum { REFRESH, REBUILD, CHECK, STEP };
  static const char *const commands[] = {"refresh", "rebuild", "check", BLOOM_STEP_COMMAND,
                                         nullptr};
  bool is_command = argc > 1 && sqlite3_value_type(argv[argc - 1]) != SQLITE_NULL;
  for (int i = 0; is_command && i < argc - 1; i++) {
    is_command = sqlite3_value_type(argv[i]) == SQLITE_NULL;
  }
  if (!is_command) {
    const char *name = index->vtab.shadow.name;
    bloom_set_error(error, BLOOM_ERROR_INVALID, "it is read-only");
    return bloom_set_hint(
        error, "write to the table %!.60Q, then run INSERT INTO %!.60s(%!.60s) VALUES ('refresh')",
        index->definition.table_name, name, name);
  }
  int command = 0;
  if (!bloom_read_command(argv[argc - 1], commands, "'refresh', 'rebuild' or 'check'", &command,
                          error)) {
    return false;
  }
  switch (command) {
  case REFRESH:
    return bloom_refresh_index(&index->source, &index->kinds, error);
  case REBUILD:
    return bloom_build_index(&index->source, &index->kinds, true, error);
  case CHECK:
    return bloom_check_index(&index->source, &index->kinds, error);
  default:
    return bloom_refresh_incrementally(&index->source, &index->kinds, error);
  }
}

static int index_update(sqlite3_vtab *base, int argc, sqlite3_value **argv, sqlite3_int64 *rowid) {
  index_vtab *index = (index_vtab *)base;
  bloom_error error;
  *rowid = sqlite3_last_insert_rowid(index->vtab.shadow.db); /* SQLite then sets it to *rowid */
  return run_index_command(index, argc, argv, &error) ? SQLITE_OK
                                                      : report_index_error(base, &error);
}

/* Queries */

static bloom_index_cursor *get_cursor(sqlite3_vtab_cursor *base) {
  return ((index_vtab_cursor *)base)->cursor;
}

static int index_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
  return bloom_choose_plan(&((index_vtab *)base)->queries, info);
}

static int index_find_function(sqlite3_vtab *, int argc, const char *name,
                               bloom_function **function, void **user_data) {
  return bloom_find_constraint_function(argc, name, function, user_data);
}

static int index_open(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor) {
  *cursor = bloom_allocate_zeroed(sizeof(index_vtab_cursor));
  ((index_vtab *)base)->unstarted_cursor = (index_vtab_cursor *)*cursor;
  return *cursor ? SQLITE_OK : SQLITE_NOMEM;
}

/* For each run of a correlated subquery, SQLite before 3.51 opens a new cursor and then closes the
 * previous one. The new one inherits its statements and its join index. That is safe for any other
 * cursor too, which discards them since its plan is another. */
static int index_close(sqlite3_vtab_cursor *base) {
  index_vtab *index = (index_vtab *)base->pVtab;
  bloom_index_cursor *cursor = get_cursor(base);
  if (cursor && index->unstarted_cursor) {
    bloom_index_cursor_stop(cursor);
    index->unstarted_cursor->cursor = cursor;
  } else if (cursor) {
    bloom_index_cursor_free(cursor);
    sqlite3_free(cursor);
  }
  index->unstarted_cursor = nullptr;
  sqlite3_free(base);
  return SQLITE_OK;
}

static int index_filter(sqlite3_vtab_cursor *base, int, const char *plan_text, int,
                        sqlite3_value **argv) {
  index_vtab *index = (index_vtab *)base->pVtab;
  index_vtab_cursor *wrapper = (index_vtab_cursor *)base;
  index->unstarted_cursor = nullptr;
  if (!wrapper->cursor) {
    wrapper->cursor = bloom_allocate_zeroed(sizeof *wrapper->cursor);
    if (!wrapper->cursor) {
      return SQLITE_NOMEM;
    }
    wrapper->cursor->lookup.context = &index->queries;
  }
  bloom_error error;
  return bloom_index_cursor_start(get_cursor(base), bloom_get_plan(plan_text), argv, &error)
             ? SQLITE_OK
             : report_index_error(base->pVtab, &error);
}

static int index_next(sqlite3_vtab_cursor *base) {
  bloom_error error;
  return bloom_index_cursor_advance(get_cursor(base), &error)
             ? SQLITE_OK
             : report_index_error(base->pVtab, &error);
}

static int index_eof(sqlite3_vtab_cursor *base) { return !get_cursor(base)->is_on_row; }

static int index_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  bloom_error error;
  return bloom_index_cursor_read_column(get_cursor(base), column, context, &error)
             ? SQLITE_OK
             : report_index_error(base->pVtab, &error);
}

static int index_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = bloom_index_cursor_get_rowid(get_cursor(base));
  return SQLITE_OK;
}

static const bloom_module index_module = {
    .methods.iVersion = 4,
    .methods.xCreate = index_create,
    .methods.xConnect = index_connect,
    .methods.xDisconnect = index_disconnect,
    .methods.xDestroy = index_destroy,
    .methods.xRename = index_rename,
    .methods.xShadowName = index_shadow_name,
    .methods.xBestIndex = index_best_index,
    .methods.xOpen = index_open,
    .methods.xClose = index_close,
    .methods.xFilter = index_filter,
    .methods.xNext = index_next,
    .methods.xEof = index_eof,
    .methods.xColumn = index_column,
    .methods.xRowid = index_rowid,
    .methods.xFindFunction = index_find_function,
    .methods.xUpdate = index_update,
    .BLOOM_INTEGRITY = index_integrity,
};

int bloom_register_indexes(sqlite3 *db) {
  int code = bloom_register_internal_sql(db);
  for (size_t i = 0; code == SQLITE_OK && bloom_get_index_type(i); i++) {
    const bloom_index_type *type = bloom_get_index_type(i);
    code = sqlite3_create_module(db, type->module_name, &index_module.methods, (void *)type);
  }
  return code;
}

#include "functions.h"

#include "../../common/value.h"
#include "../source/tracking.h"
#include "index_list.h"
#include "status.h"

static constexpr char REQUEST_TYPE[] = "bloom_request";

typedef struct {
  sqlite3_str *json; /* receives the status; nullptr asks for `is_refreshable` */
  bool is_received;
  bool is_refreshable;
} index_request;

bool bloom_serve_request(bloom_source *source, const bloom_column_kinds *kinds,
                         sqlite3_value *value, bloom_error *error) {
  index_request *request = sqlite3_value_pointer(value, REQUEST_TYPE);
  if (request) {
    request->is_received = true;
    return request->json ? bloom_append_status(source, kinds, request->json, error)
                         : bloom_check_refreshable(source, &request->is_refreshable, error);
  }
  bloom_short_string example;
  sqlite3_snprintf(sizeof example.text, example.text, kinds->items[0]->example_format,
                   source->definition->columns[0].name);
  bloom_set_error(error, BLOOM_ERROR_INVALID, "an index takes no search argument");
  return bloom_set_hint(error, "write SELECT * FROM %!.60s WHERE %s", source->shadow->name,
                        example.text);
}

static bool send_request(sqlite3 *db, const bloom_index_entry *index, index_request *request,
                         bloom_error *error) {
  sqlite3_stmt *query = nullptr;
  bool ok = bloom_sql_prepare(db, &query, error, "SELECT 1 FROM \"%w\".\"%w\"(?1)", index->schema,
                              index->name);
  if (ok) {
    sqlite3_bind_pointer(query, 1, request, REQUEST_TYPE, nullptr);
    ok = bloom_sql_run(query, nullptr, error);
  }
  sqlite3_finalize(query);
  return ok;
}

void bloom_sql_status(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  index_request request = {.json = sqlite3_str_new(nullptr)};
  bloom_index_list indexes;
  bloom_error error;
  if (bloom_list_indexes(context, argc, argv, &indexes, &error) &&
      send_request(sqlite3_context_db_handle(context), indexes.items, &request, &error) &&
      (sqlite3_str_errcode(request.json) == SQLITE_OK || BLOOM_FAIL_NO_MEMORY(&error))) {
    sqlite3_result_text(context, sqlite3_str_value(request.json), -1, SQLITE_TRANSIENT);
  } else {
    bloom_report_error(context, &error);
  }
  bloom_index_list_free(&indexes);
  sqlite3_free(sqlite3_str_finish(request.json));
}

static bool run_command(sqlite3 *db, const bloom_index_entry *index, const char *command,
                        bloom_error *error) {
  return bloom_sql_execute(db, nullptr, error, "INSERT INTO \"%w\".\"%w\"(\"%w\") VALUES (%Q)",
                           index->schema, index->name, index->name, command);
}

/* A command cannot drop a table. This opens no savepoint, which could not be rolled back after an
 * interrupt or a failed allocation: each step leaves an invalid index, whose rows are right. */
static bool recreate_parts(sqlite3 *db, const bloom_index_entry *index, bloom_error *error) {
  bloom_shadow shadow;
  bool ok = bloom_shadow_open(&shadow, db, index->schema, index->name, error) &&
            bloom_remove_tracking(&shadow, error) && bloom_shadow_drop(&shadow, error);
  bloom_shadow_close(&shadow);
  if (!ok && error->code == SQLITE_LOCKED) {
    return bloom_set_hint(error,
                          "finish other statements, then run SELECT bloom_refresh() by itself");
  }
  return ok && run_command(db, index, "rebuild", error);
}

/* If the source table's columns have changed, reloading the schema makes the index declare them
 * again. */
static bool inspect_index(sqlite3 *db, const bloom_index_entry *index, index_request *request,
                          bloom_error *error) {
  if (send_request(db, index, request, error)) {
    return true;
  }
  if (error->code == SQLITE_ERROR &&
      bloom_sql_execute(db, nullptr, error, "PRAGMA writable_schema = RESET") &&
      send_request(db, index, request, error)) {
    return true;
  }
  return error->code == SQLITE_ERROR && !request->is_received &&
         bloom_set_hint(error, "to drop the index, run DROP TABLE \"%w\".\"%w\"", index->schema,
                        index->name);
}

static bool refresh_listed_index(sqlite3 *db, const bloom_index_entry *index, bloom_error *error) {
  index_request request = {};
  if (!inspect_index(db, index, &request, error)) {
    return false;
  }
  if (request.is_refreshable && run_command(db, index, "refresh", error)) {
    return true;
  }
  return (!request.is_refreshable || (error->code & 0xff) == SQLITE_CORRUPT) &&
         recreate_parts(db, index, error);
}

void bloom_sql_refresh(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  sqlite3 *db = sqlite3_context_db_handle(context);
  bloom_index_list indexes;
  bloom_error first_error;
  bool ok = bloom_list_indexes(context, argc, argv, &indexes, &first_error);
  int refreshed_count = 0;
  for (size_t i = 0, count = ok ? indexes.count : 0; i < count; i++) {
    bloom_error error;
    if (argc == 0 && sqlite3_db_readonly(db, indexes.items[i].schema)) {
      continue;
    }
    if (refresh_listed_index(db, &indexes.items[i], &error)) {
      refreshed_count++;
      continue;
    }
    if (ok || error.code != SQLITE_ERROR) {
      first_error = error;
      sqlite3_snprintf(sizeof error.message, first_error.message, "cannot refresh index %!.60Q: %s",
                       indexes.items[i].name, error.message);
    }
    ok = false;
    if (error.code != SQLITE_ERROR) { /* it may have rolled back the caller's transaction */
      break;
    }
  }
  if (ok) {
    sqlite3_result_int(context, refreshed_count);
  } else {
    bloom_report_error(context, &first_error);
  }
  bloom_index_list_free(&indexes);
}

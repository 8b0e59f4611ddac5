/* The SQL functions bloom_contains and bloom_load. */
#include "../../core/probe.h"
#include "functions.h"
#include "handles.h"

/* Reports why argv[0] is neither a filter nor a handle. */
[[gnu::noinline]] static void report_invalid_filter(sqlite3_context *context,
                                                    sqlite3_value **argv) {
  int type = sqlite3_value_type(argv[0]);

  bloom_error error;
  bloom_filter_view view;
  if (bloom_is_filter(argv[1])) {
    bloom_set_error(&error, BLOOM_ERROR_INVALID, "the arguments are the wrong way round");
    bloom_set_hint(&error, "write bloom_contains(filter, value)");
  } else if (type == SQLITE_INTEGER) {
    bloom_set_error(&error, BLOOM_ERROR_INVALID,
                    "the first argument must be a filter, or a handle that bloom_load made in "
                    "this statement; got %s",
                    bloom_describe_value(argv[0]).text);
  } else if (bloom_read_filter(argv[0], &view, &error)) {
    bloom_set_error(&error, BLOOM_ERROR_NO_MEMORY,
                    ""); /* a retry succeeded, so allocation had failed */
  }
  bloom_report_error(context, &error);
}

static void free_prepared_argument(void *filter) {
  bloom_prepared_filter_free(filter);
  sqlite3_free(filter);
}

/* SQLite keeps auxiliary data only if the argument is constant, and does not say whether it is. So
 * one call in 256 tries, which costs little when each row has its own filter. */
static void try_to_prepare_argument(sqlite3_context *context, const bloom_filter_view *view,
                                    uint64_t key) {
  bloom_prepared_filter *filter = (key ^ bloom_view_get_header_checksum(view)) % 256 == 0
                                      ? sqlite3_malloc(sizeof *filter)
                                      : nullptr;
  if (filter) {
    *filter = (bloom_prepared_filter){.view = *view, .allocator = bloom_get_internal_allocator()};
    sqlite3_set_auxdata(context, 0, filter, free_prepared_argument);
  }
}

/* Returns false if `filter` is not a filter, a handle or NULL, which may contain any key. */
static bool probe_filter_argument(sqlite3_context *context, sqlite3_value *filter, uint64_t key,
                                  bool *is_present) {
  int type = sqlite3_value_type(filter);
  bloom_prepared_filter *prepared = nullptr;
  if (type == SQLITE_BLOB && (prepared = sqlite3_get_auxdata(context, 0))) {
    /* Constant contents need not have a constant address. */
    prepared->view.blob = sqlite3_value_blob(filter);
  } else if (type == SQLITE_BLOB) {
    bloom_filter_view view;
    if (bloom_parse_value(filter, &view) != BLOOM_OK) {
      return false;
    }
    *is_present = bloom_view_contains(&view, key);
    try_to_prepare_argument(context, &view, key);
    return true;
  } else if (type == SQLITE_INTEGER) {
    prepared = bloom_handle_find(context, sqlite3_value_int64(filter));
  }
  *is_present = !prepared || bloom_prepared_filter_contains(prepared, key);
  return prepared || type == SQLITE_NULL;
}

[[gnu::flatten]] void bloom_sql_contains(sqlite3_context *context, int, sqlite3_value **argv) {
  /* The key is hashed first, so that the CPU overlaps hashing with the header validation. */
  uint64_t key = 0;
  bloom_key_result key_result = bloom_read_key(argv[1], &key);
  bool is_present = false;
  if (!probe_filter_argument(context, argv[0], key, &is_present)) {
    report_invalid_filter(context, argv);
  } else if (key_result == BLOOM_KEY_READ) {
    sqlite3_result_int(context, is_present);
  } else if (key_result == BLOOM_KEY_NO_MEMORY) {
    sqlite3_result_error_nomem(context);
  }
}

void bloom_sql_load(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  bloom_error error;
  sqlite3_int64 handle = 0;
  if (bloom_handle_create(context, argv[0], &handle, &error)) {
    sqlite3_result_int64(context, handle);
  } else {
    bloom_report_error(context, &error);
  }
}

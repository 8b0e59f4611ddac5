/* The baselines of the benchmark, as a loadable extension.
 *
 *   always(...), never(...)        do nothing, and return 1 or 0
 *   skip(...)                      an aggregate that does nothing
 *   bare_contains(filter, value)   probes a filter of one layer, and checks nothing
 *   libbloom_build(value, n, rate) an aggregate that fills the global libbloom filter
 *   libbloom_contains(any, value)  probes it
 *
 * The wrapper has minimal overhead: libbloom's filter is not passed in, checked or returned. */
#define BLOOM_INTERNAL [[maybe_unused]] static
#include "../core/key.c"
#include "../core/layer.c"
#include "../core/numeric_text.c"

#include <bloom.h>
#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT1

static struct bloom filter;

static void return_true(sqlite3_context *context, int, sqlite3_value **) {
  sqlite3_result_int(context, 1);
}

static void return_false(sqlite3_context *context, int, sqlite3_value **) {
  sqlite3_result_int(context, 0);
}

static void skip_row(sqlite3_context *, int, sqlite3_value **) {}

static void finish_aggregate(sqlite3_context *context) { sqlite3_result_null(context); }

static uint64_t hash_value(sqlite3_value *value) {
  switch (sqlite3_value_type(value)) {
  case SQLITE_INTEGER:
    return bloom_hash_integer(sqlite3_value_int64(value));
  case SQLITE_FLOAT:
    return bloom_hash_real(sqlite3_value_double(value));
  case SQLITE_TEXT: {
    const char *text = (const char *)sqlite3_value_text(value);
    return bloom_hash_text(text, (size_t)sqlite3_value_bytes(value));
  }
  default: {
    const void *bytes = sqlite3_value_blob(value);
    return bloom_hash_blob(bytes, (size_t)sqlite3_value_bytes(value));
  }
  }
}

/* The least that a function can do through SQLite's API. Byte 5 is 2 in a scalable filter, whose
 * header has one more word. */
[[gnu::flatten]] static void probe_bare(sqlite3_context *context, int, sqlite3_value **argv) {
  uint64_t key = hash_value(argv[1]);
  const uint8_t *blob = sqlite3_value_blob(argv[0]);
  const uint8_t *bits = blob + (blob[5] == 2 ? 40 : 32);
  uint64_t word = bloom_load_u64(bits - 8);
  sqlite3_result_int(context,
                     bloom_layer_test(bits, (bloom_layer_params){word >> 8, word & 0xff}, key));
}

static int apply_to_value_bytes(sqlite3_value *value,
                                int (*operation)(struct bloom *, const void *, int)) {
  int type = sqlite3_value_type(value);
  if (type == SQLITE_INTEGER) {
    sqlite3_int64 integer = sqlite3_value_int64(value);
    return operation(&filter, &integer, sizeof integer);
  }
  if (type == SQLITE_FLOAT) {
    double real = sqlite3_value_double(value);
    return operation(&filter, &real, sizeof real);
  }
  const void *bytes = sqlite3_value_blob(value);
  return operation(&filter, bytes, sqlite3_value_bytes(value));
}

static void add_libbloom_value(sqlite3_context *context, int, sqlite3_value **argv) {
  char *is_initialized = sqlite3_aggregate_context(context, 1);
  if (is_initialized && !*is_initialized) {
    bloom_free(&filter);
    *is_initialized =
        !bloom_init(&filter, sqlite3_value_int(argv[1]), sqlite3_value_double(argv[2]));
  }
  if (is_initialized && *is_initialized) {
    apply_to_value_bytes(argv[0], bloom_add);
  } else {
    sqlite3_result_error(context, "libbloom_build: bloom_init failed for the given n and rate", -1);
  }
}

static void probe_libbloom(sqlite3_context *context, int, sqlite3_value **argv) {
  sqlite3_result_int(context, apply_to_value_bytes(argv[1], bloom_check));
}

int sqlite3_baselines_init(sqlite3 *db, char **, const sqlite3_api_routines *api) {
  SQLITE_EXTENSION_INIT2(api)
  int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
  return sqlite3_create_function(db, "always", -1, flags, 0, return_true, 0, 0) ||
         sqlite3_create_function(db, "never", -1, flags, 0, return_false, 0, 0) ||
         sqlite3_create_function(db, "bare_contains", 2, flags, 0, probe_bare, 0, 0) ||
         sqlite3_create_function(db, "skip", -1, flags, 0, 0, skip_row, finish_aggregate) ||
         sqlite3_create_function(db, "libbloom_build", 3, flags, 0, 0, add_libbloom_value,
                                 finish_aggregate) ||
         sqlite3_create_function(db, "libbloom_contains", 2, flags, 0, probe_libbloom, 0, 0);
}

#include "error.h"

#include "../../core/key_set.h"

#include <stdarg.h>

[[gnu::noinline]] void bloom_set_error(bloom_error *error, bloom_error_kind kind,
                                       const char *format, ...) {
  static const int codes[] = {
      [BLOOM_ERROR_SQLITE] = SQLITE_ERROR,         [BLOOM_ERROR_INVALID] = SQLITE_ERROR,
      [BLOOM_ERROR_SCHEMA] = SQLITE_ERROR,         [BLOOM_ERROR_HIDDEN_COLUMN] = SQLITE_AUTH,
      [BLOOM_ERROR_CORRUPT] = SQLITE_CORRUPT_VTAB, [BLOOM_ERROR_NEWER_FORMAT] = SQLITE_CORRUPT_VTAB,
      [BLOOM_ERROR_TOO_BIG] = SQLITE_TOOBIG,       [BLOOM_ERROR_NO_MEMORY] = SQLITE_NOMEM};
  va_list arguments;
  va_start(arguments, format);
  sqlite3_vsnprintf(sizeof error->message, error->message, format, arguments);
  va_end(arguments);
  error->kind = kind;
  error->code = codes[kind];
  error->hint[0] = '\0';
}

[[gnu::noinline]] bool bloom_set_hint(bloom_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_vsnprintf(sizeof error->hint, error->hint, format, arguments);
  va_end(arguments);
  return false;
}

char *bloom_format_error(const bloom_error *error, const char *prefix_format, ...) {
  sqlite3_str *text = sqlite3_str_new(nullptr);
  va_list arguments;
  va_start(arguments, prefix_format);
  sqlite3_str_vappendf(text, prefix_format, arguments);
  va_end(arguments);
  sqlite3_str_appendf(text, ": %s%s%s", error->message, error->hint[0] ? "; " : "", error->hint);
  return sqlite3_str_finish(text);
}

static bloom_short_string format_short_string(const char *format, ...) {
  bloom_short_string string;
  va_list arguments;
  va_start(arguments, format);
  sqlite3_vsnprintf(sizeof string.text, string.text, format, arguments);
  va_end(arguments);
  return string;
}

[[nodiscard, gnu::noinline]] static bool
set_error_from_status(bloom_status status, const bloom_allocator *allocator, bloom_error *error) {
  switch (status) {
  case BLOOM_NO_MEMORY:
    return BLOOM_FAIL_NO_MEMORY(error);
  case BLOOM_TOO_BIG:
    bloom_set_error(error, BLOOM_ERROR_TOO_BIG,
                    "the filter would exceed the connection's length limit of %lld bytes",
                    (sqlite3_int64)allocator->max_filter_size);
    return bloom_set_hint(error, "split the keys among several filters");
  case BLOOM_TOO_MANY_KEYS:
    bloom_set_error(error, BLOOM_ERROR_TOO_BIG, "cannot buffer more than %d distinct keys",
                    BLOOM_MAX_KEYS);
    return bloom_set_hint(error, "use bloom_build(value, m, k), which has no key limit");
  case BLOOM_TOO_MANY_LAYERS:
    bloom_set_error(error, BLOOM_ERROR_INVALID, "the union would have more than %d layers",
                    BLOOM_MAX_LAYERS);
    return bloom_set_hint(
        error,
        "merge fixed filters instead, built by bloom_build(value, m, k) with the same m and k");
  case BLOOM_CANNOT_GROW:
    bloom_set_error(error, BLOOM_ERROR_INVALID,
                    "the filter cannot grow without exceeding its target false-positive rate");
    return bloom_set_hint(error, "build a new filter");
  default:
    return BLOOM_FAIL(error, "the filter %s", bloom_describe_corruption(status));
  }
}

bool bloom_check_status(bloom_status status, const bloom_allocator *allocator, bloom_error *error) {
  return status == BLOOM_OK || set_error_from_status(status, allocator, error);
}

[[gnu::noinline]] bloom_short_string bloom_describe_value(sqlite3_value *value) {
  switch (sqlite3_value_type(value)) {
  case SQLITE_INTEGER:
    return format_short_string("%lld", sqlite3_value_int64(value));
  case SQLITE_FLOAT:
    return format_short_string("%!.15g", sqlite3_value_double(value));
  case SQLITE_TEXT:
    return format_short_string("the text %!.30Q", sqlite3_value_text(value));
  case SQLITE_BLOB:
    return format_short_string("a %d-byte BLOB", sqlite3_value_bytes(value));
  default:
    return format_short_string("NULL");
  }
}

bloom_short_string bloom_describe_filter(const bloom_filter_view *view) {
  switch (view->kind) {
  case BLOOM_FIXED: {
    bloom_layer_params params = bloom_view_get_layer_params(view, 0);
    return format_short_string("a fixed filter (m=%llu, k=%u)", (sqlite3_uint64)params.bit_count,
                               params.hash_count);
  }
  case BLOOM_SCALABLE:
    return format_short_string("a scalable filter (rate %g)", bloom_view_get_target_fpr(view));
  case BLOOM_KEY_LIST:
    break;
  }
  return format_short_string("a key list (length %lld)",
                             (sqlite3_int64)bloom_view_count_keys(view));
}

[[gnu::noinline]] void bloom_report_error(sqlite3_context *context, const bloom_error *error) {
  char *text = error->code == SQLITE_NOMEM
                   ? nullptr
                   : bloom_format_error(error, "%s", sqlite3_user_data(context));
  if (text) {
    sqlite3_result_error(context, text, -1);
    sqlite3_result_error_code(context, error->code);
  } else {
    sqlite3_result_error_nomem(context);
  }
  sqlite3_free(text);
}

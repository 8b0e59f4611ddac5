/* The SQL functions that verify a filter and return its statistics. */
#include "../../core/probe.h"
#include "../common/value.h"
#include "functions.h"

/* Fills *view and *stats from argv[0]. Returns false if the result is NULL or an error. */
static bool read_filter_stats(sqlite3_context *context, int argc, sqlite3_value **argv,
                              bloom_filter_view *view, bloom_filter_stats *stats) {
  if (bloom_has_null_argument(argc, argv)) {
    return false;
  }
  bloom_error error;
  if (!bloom_read_filter(argv[0], view, &error)) {
    bloom_report_error(context, &error);
    return false;
  }
  bloom_compute_filter_stats(view, stats);
  return true;
}

void bloom_sql_filter_fpr(sqlite3_context *context, int argc, sqlite3_value **argv) {
  bloom_filter_view view;
  bloom_filter_stats stats;
  if (read_filter_stats(context, argc, argv, &view, &stats)) {
    sqlite3_result_double(context, stats.fpr);
  }
}

void bloom_sql_count(sqlite3_context *context, int argc, sqlite3_value **argv) {
  bloom_filter_view view;
  bloom_filter_stats stats;
  if (read_filter_stats(context, argc, argv, &view, &stats) && bloom_round_key_count(&stats) >= 0) {
    sqlite3_result_int64(context, bloom_round_key_count(&stats));
  }
}

static const char *get_filter_kind_name(bloom_kind kind) {
  switch (kind) {
  case BLOOM_FIXED:
    return "fixed";
  case BLOOM_SCALABLE:
    return "automatic";
  case BLOOM_KEY_LIST:
    break;
  }
  return "key list";
}

/* SQLite's formatter writes a decimal point in every locale, unlike printf. */
static void append_filter_json(sqlite3_str *json, const bloom_filter_view *view,
                               const bloom_filter_stats *stats) {
  sqlite3_str_appendf(
      json, "{\"format\":%d,\"kind\":\"%s\",\"bytes\":%lld,\"count\":", BLOOM_FORMAT_VERSION,
      get_filter_kind_name(view->kind), (sqlite3_int64)view->size);
  if (bloom_round_key_count(stats) >= 0) {
    sqlite3_str_appendf(json, "%lld", (sqlite3_int64)bloom_round_key_count(stats));
  } else {
    sqlite3_str_appendall(json, "null");
  }
  sqlite3_str_appendf(json, ",\"fpr\":%!.12g,\"target_fpr\":", stats->fpr);
  if (view->kind == BLOOM_SCALABLE) {
    sqlite3_str_appendf(json, "%!.15g", bloom_view_get_target_fpr(view));
  } else {
    sqlite3_str_appendall(json, "null");
  }
  sqlite3_str_appendall(json, ",\"layers\":[");
  for (unsigned layer = 0; layer < view->layer_count; layer++) {
    bloom_layer_params params = bloom_view_get_layer_params(view, layer);
    sqlite3_str_appendf(json, "%s{\"bits\":%lld,\"hashes\":%u,\"bits_set\":%lld}",
                        layer > 0 ? "," : "", (sqlite3_int64)params.bit_count, params.hash_count,
                        (sqlite3_int64)stats->set_bit_counts[layer]);
  }
  sqlite3_str_appendall(json, "]}");
}

void bloom_sql_info(sqlite3_context *context, int argc, sqlite3_value **argv) {
  bloom_filter_view view;
  bloom_filter_stats stats;
  if (!read_filter_stats(context, argc, argv, &view, &stats)) {
    return;
  }
  sqlite3_str *json = sqlite3_str_new(nullptr);
  append_filter_json(json, &view, &stats);
  char *text = sqlite3_str_finish(json);
  if (text) {
    sqlite3_result_text(context, text, -1, sqlite3_free);
  } else {
    sqlite3_result_error_nomem(context);
  }
}

void bloom_sql_valid(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  bloom_filter_view view;
  bloom_error error;
  bool is_valid = bloom_read_filter(argv[0], &view, &error);
  if (!is_valid && error.code == SQLITE_NOMEM) {
    bloom_report_error(context, &error);
  } else {
    sqlite3_result_int(context, is_valid);
  }
}

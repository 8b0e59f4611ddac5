/* The SQL functions for choosing m and k. */
#include "../../core/sizing.h"
#include "../common/parameter.h"
#include "../common/value.h"
#include "functions.h"

[[nodiscard]] static bool read_key_count(sqlite3_value *value, bloom_parameter *key_count,
                                         bloom_error *error) {
  return bloom_read_parameter("n", value, key_count, error) &&
         bloom_check_key_count(key_count, error);
}

void bloom_sql_fpr(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  bloom_error error;
  bloom_parameter key_count;
  bloom_layer_params params;
  if (read_key_count(argv[0], &key_count, &error) &&
      bloom_read_layer_params(argv + 1, nullptr, &params, &error)) {
    sqlite3_result_double(context, bloom_compute_expected_fpr(key_count.number, params));
  } else {
    bloom_report_error(context, &error);
  }
}

void bloom_sql_bits(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  bloom_error error;
  bloom_parameter key_count;
  double fpr = 0;
  if (read_key_count(argv[0], &key_count, &error) && bloom_read_fpr(argv[1], &fpr, &error)) {
    uint64_t bits =
        bloom_compute_min_bits(key_count.number, bloom_compute_optimal_hashes(fpr), fpr);
    if (bits > 0) {
      sqlite3_result_int64(context, (sqlite3_int64)bits);
      return;
    }
    bloom_set_error(&error, BLOOM_ERROR_INVALID, "n = %.0f at rate %g needs more than %.0f bits",
                    key_count.number, fpr, BLOOM_MAX_COUNT);
  }
  bloom_report_error(context, &error);
}

void bloom_sql_hashes(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (bloom_has_null_argument(argc, argv)) {
    return;
  }
  bloom_error error;
  double fpr = 0;
  if (bloom_read_fpr(argv[0], &fpr, &error)) {
    sqlite3_result_int(context, (int)bloom_compute_optimal_hashes(fpr));
  } else {
    bloom_report_error(context, &error);
  }
}

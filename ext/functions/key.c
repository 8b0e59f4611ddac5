/* The SQL function bloom_key. */
#include "../../core/key.h"
#include "../common/value.h"
#include "functions.h"

[[gnu::flatten]] void bloom_sql_key(sqlite3_context *context, int argc, sqlite3_value **argv) {
  if (argc == 0) {
    bloom_error error;
    bloom_set_error(&error, BLOOM_ERROR_INVALID, "needs at least one value");
    bloom_report_error(context, &error);
    return;
  }
  uint64_t combined_key = 0;
  for (int i = 0; i < argc; i++) {
    uint64_t key = 0;
    bloom_key_result key_result = bloom_read_key(argv[i], &key);
    if (key_result == BLOOM_KEY_NO_MEMORY) {
      sqlite3_result_error_nomem(context);
    }
    if (key_result != BLOOM_KEY_READ) {
      return;
    }
    combined_key = bloom_combine_keys(combined_key, key);
  }
  sqlite3_result_int64(context, (sqlite3_int64)combined_key);
}

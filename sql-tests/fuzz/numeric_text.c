/* Parses arbitrary text as a number. SQLite is the oracle for the grammar, and libc for the
 * value. */
#include "fuzz.h"

/* The comparison applies numeric affinity, which converts `text` only if all of it is numeric. */
static bool is_number_to_sqlite(const char *text) {
  static sqlite3_stmt *comparison;
  CHECK(comparison || sqlite3_prepare_v2(fuzz_database(), "SELECT ?1 <= CAST(9e999 AS REAL)", -1,
                                         &comparison, nullptr) == SQLITE_OK);
  sqlite3_bind_text(comparison, 1, text, -1, SQLITE_STATIC);
  CHECK(sqlite3_step(comparison) == SQLITE_ROW);
  bool converted = sqlite3_column_int(comparison, 0);
  sqlite3_reset(comparison);
  return converted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint64_t key = bloom_hash_text((const char *)data, size);
  bloom_numeric_text number;
  bool is_numeric = bloom_numeric_text_parse((const char *)data, size, &number);
  char *text = memcpy(calloc(size + 1, 1), data, size);
  (void)snprintf(check_context, sizeof check_context, "%s", text);
  CHECK(is_numeric || strlen(text) < size || !is_number_to_sqlite(text));
  if (is_numeric) {
    double real = strtod(text, nullptr);
    CHECK(is_number_to_sqlite(text));
    CHECK(bloom_numeric_text_to_real(&number) == real);
    CHECK(number.is_plain || isinf(real) || key == bloom_hash_real(real));
    CHECK(!number.is_plain || fabs(real) >= 0x1p63 ||
          key == bloom_hash_integer(strtoll(text, nullptr, 10)));
    if (isfinite(real) && real != 0) {
      bloom_decimal fast = bloom_round_real(fabs(real));
      bloom_decimal slow = round_with_libc(fabs(real));
      CHECK(fast.digits == slow.digits && fast.exponent == slow.exponent);
    }
  }
  free(text);
  return 0;
}

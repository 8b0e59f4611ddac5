/* Passes arbitrary bytes, unmodified and with repaired checksums, to every API that takes a
 * filter. */
#include "fuzz.h"

static const char *const properties[] = {
    "SELECT bloom_contains(?1, 'a') IN (0, 1)",
    "SELECT bloom_valid(?1) IN (0, 1)",
    "SELECT bloom_contains(bloom_load(?1), 7) = bloom_contains(?1, 7)",
    "SELECT bloom_fpr(?1) BETWEEN 0 AND 1 AND coalesce(bloom_count(?1), 0) >= 0",
    "SELECT json_valid(bloom_info(?1))",
    "SELECT bloom_contains(f, 'b') AND bloom_valid(f) FROM (SELECT bloom_add(?1, 'a', 'b') AS f)",
    "SELECT bloom_contains(bloom_union(bloom_keys(1), ?1), 1)",
    "SELECT bloom_union(?1) = ?1 AND bloom_union(?1, ?1) = ?1",
    "SELECT bloom_intersect(?1) = ?1 AND bloom_intersect(?1, ?1) = ?1",
    "INSERT INTO t(t, filter) VALUES ('load', ?1)",
    "INSERT INTO t(t, filter) VALUES ('merge', ?1)",
    "SELECT bloom_valid(filter) FROM t",
};

static constexpr int PROPERTY_COUNT = sizeof properties / sizeof *properties;

static sqlite3 *db;
static sqlite3_stmt *statements[PROPERTY_COUNT];

/* Returns a mask of the `properties` that ran without an error. */
static unsigned check_repaired_filter(const uint8_t *data, size_t size) {
  uint8_t *bytes = memcpy(malloc(size), data, size);
  unsigned passed_mask = 0;
  check_property(db, &statements[0], properties[0], bytes, size);
  repair_filter(bytes, size);
  sqlite3_exec(db, "BEGIN", nullptr, nullptr, nullptr);
  for (int i = 0; i < PROPERTY_COUNT; i++) {
    passed_mask |= (unsigned)check_property(db, &statements[i], properties[i], bytes, size) << i;
  }
  sqlite3_exec(db, "ROLLBACK", nullptr, nullptr, nullptr);
  free(bytes);
  return passed_mask;
}

/* An error is allowed for any property, so rejecting every input would pass. Checks that a valid
 * filter of each kind is accepted, and that each property passes for at least one of them. */
static void check_valid_filters() {
  const char *sql = "SELECT bloom_build(1, 99, 3), bloom_build(1), bloom_keys(1)";
  sqlite3_stmt *valid_filters = nullptr;
  CHECK(sqlite3_prepare_v2(db, sql, -1, &valid_filters, nullptr) == SQLITE_OK);
  CHECK(sqlite3_step(valid_filters) == SQLITE_ROW);
  unsigned combined_mask = 0;
  for (int i = 0; i < sqlite3_column_count(valid_filters); i++) {
    const uint8_t *bytes = sqlite3_column_blob(valid_filters, i);
    unsigned passed_mask =
        check_repaired_filter(bytes, (size_t)sqlite3_column_bytes(valid_filters, i));
    CHECK(passed_mask & 1);
    combined_mask |= passed_mask;
  }
  CHECK(combined_mask == (1U << PROPERTY_COUNT) - 1);
  sqlite3_finalize(valid_filters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!db) {
    db = fuzz_database();
    sqlite3_exec(db, "CREATE VIRTUAL TABLE t USING bloom(capacity=9)", nullptr, nullptr, nullptr);
    check_valid_filters();
  }
  check_repaired_filter(data, size);
  return 0;
}

/* Injects faults into the single-row INSERTs that restructure a bloom table: the flushes, the
 * compactions and the migration of an old layout.
 *
 * Usage: compaction_faults LIBRARY SHARD_INDEX SHARD_COUNT GOLDEN_DIRECTORY, in an empty directory.
 *
 * The INSERT must succeed or return the injected error, be atomic, leave its connection consistent
 * with a new one, succeed when retried, and leak no memory. */
#define _DEFAULT_SOURCE
#include "injection.h"

/* Two windows and one batch. The many hashes make the tree small. */
#define LARGE_OPTIONS "bits=17000000, hashes=30"

/* Words of the root row, from docs/format.md. */
enum {
  ACTIVE_KEY_COUNT = 64,
  ACTIVE_ROOT_KEY_COUNT = 66,
  FROZEN_KEY_COUNT = 68,
  WRITTEN_BATCH_COUNT = 72,
  WINDOW_COUNT = 73
};

/* The INSERT under test is the first that changes the root's `word` from or to zero. */
typedef struct {
  const char *name;
  const char *options;
  int word;
  bool becomes_zero;
} step_scenario;

static const step_scenario step_scenarios[] = {
    {"log flush", LARGE_OPTIONS, ACTIVE_KEY_COUNT, false},
    {"tree flush", LARGE_OPTIONS, ACTIVE_ROOT_KEY_COUNT, true},
    {"freeze", LARGE_OPTIONS, FROZEN_KEY_COUNT, false},
    {"batch", LARGE_OPTIONS, WRITTEN_BATCH_COUNT, false},
    {"window", LARGE_OPTIONS, WINDOW_COUNT, false},
    {"last window", LARGE_OPTIONS, WINDOW_COUNT, true},
    {"in-memory compaction", "capacity=50000", 81 /* the first layer's seed */, false},
};

static const struct {
  const char *file_name;
  const char *table;
} migration_scenarios[] = {
    {"format1.db", "fixed"}, {"format1.db", "grown"}, {"generations2.db", "seen"}};

static char insert_sql[200];
static char state_sql[200];

/* The filter's header has a checksum of its bits. */
static void select_statements(const char *name, const char *table, long key) {
  sqlite3_snprintf(sizeof insert_sql, insert_sql, "INSERT INTO %s(value) VALUES (%ld) /* %s */",
                   table, key, name);
  sqlite3_snprintf(sizeof state_sql, state_sql,
                   "SELECT substr(filter, 1, 64) FROM %s; SELECT count(*) FROM %s(%ld)", table,
                   table, key);
}

static bool is_root_word_zero(sqlite3 *db, int word) {
  char sql[200];
  sqlite3_snprintf(sizeof sql, sql,
                   "SELECT 1 FROM t_data WHERE id = 0 AND substr(bytes, %d, 8) = zeroblob(8)",
                   8 * word + 1);
  return run_checked(db, sql) != 0;
}

/* Creates the image in which insert_sql runs the step of `scenario`. */
static void prepare_step(const step_scenario *scenario) {
  char sql[200];
  sqlite3_snprintf(sizeof sql, sql, "CREATE VIRTUAL TABLE t USING bloom(%s); BEGIN",
                   scenario->options);
  unlink("image.db");
  sqlite3 *db = open_database(library, "image.db");
  run_checked(db, sql);
  bool was_zero = true;
  for (long key = 0;; key++) {
    CHECK(key < 100000);
    select_statements(scenario->name, "t", key);
    run_checked(db, "SAVEPOINT s");
    run_checked(db, insert_sql);
    bool is_zero = is_root_word_zero(db, scenario->word);
    if (is_zero != was_zero && is_zero == scenario->becomes_zero) {
      break;
    }
    was_zero = is_zero;
    run_checked(db, "RELEASE s");
  }
  run_checked(db, "ROLLBACK TO s; COMMIT");
  sqlite3_close(db);
  read_image("image.db");
}

/* The small page cache makes SQLite write pages during the INSERT. */
static sqlite3 *open_test_database(bool in_transaction) {
  return open_image(in_transaction ? "PRAGMA cache_size = 20; BEGIN" : "");
}

static uint64_t hash_state_in_new_connection() {
  sqlite3 *db = open_database(library, "test.db");
  uint64_t digest = run_checked(db, state_sql);
  CHECK(sqlite3_close(db) == SQLITE_OK);
  return digest;
}

typedef struct {
  uint64_t before;
  uint64_t after;
} state_digests;

static void inject_fault(bool in_transaction, long fault_index, state_digests expected) {
  long baseline = live_allocations;
  sqlite3 *db = open_test_database(in_transaction);
  bool ok = run_with_fault(db, insert_sql, fault_index, &(uint64_t){});
  CHECK(injection.countdown <= 0);
  run_checked(db, sqlite3_get_autocommit(db) ? "" : "COMMIT");
  CHECK(hash_state_in_new_connection() == (ok ? expected.after : expected.before));
  run_checked(db, insert_sql);
  CHECK(run_checked(db, state_sql) == expected.after);
  CHECK(sqlite3_close(db) == SQLITE_OK);
  CHECK(live_allocations == baseline);
}

/* Returns the number of points at which insert_sql can have a fault of injection.kind. */
static long count_fault_points(bool in_transaction) {
  constexpr long unreachable_index = 1L << 30;
  sqlite3 *db = open_test_database(in_transaction);
  CHECK(run_with_fault(db, insert_sql, unreachable_index, &(uint64_t){}));
  CHECK(sqlite3_close(db) == SQLITE_OK);
  return unreachable_index - injection.countdown;
}

/* Injects about `sample_count` faults of each kind, evenly spaced from the last fault point. */
static void inject_sampled_faults(long sample_count) {
  sqlite3 *db = open_test_database(false);
  state_digests expected = {.before = run_checked(db, state_sql)};
  run_checked(db, insert_sql);
  expected.after = run_checked(db, state_sql);
  CHECK(sqlite3_close(db) == SQLITE_OK && expected.before != expected.after);
  for (injection.kind = MEMORY; injection.kind < FAULT_KIND_COUNT; injection.kind++) {
    long fault_count = 0;
    for (int in_transaction = 0; in_transaction < 2; in_transaction++) {
      long point_count = count_fault_points(in_transaction);
      long stride = point_count / (in_transaction ? sample_count : sample_count / 3) + 1;
      for (long index = point_count; index > 0; index -= stride) {
        injection.is_persistent = injection.kind != INTERRUPT && fault_count % 2;
        inject_fault(in_transaction, index, expected);
        fault_count++;
      }
    }
    CHECK(fault_count > 0);
  }
}

int main(int argc, char **argv) {
  CHECK(argc == 5);
  initialize_test(argv, "");
  for (size_t i = shard_index; i < sizeof step_scenarios / sizeof *step_scenarios;
       i += shard_count) {
    prepare_step(&step_scenarios[i]);
    inject_sampled_faults(12);
  }
  for (size_t i = shard_index; i < sizeof migration_scenarios / sizeof *migration_scenarios;
       i += shard_count) {
    char path[4096];
    sqlite3_snprintf(sizeof path, path, "%s/%s", argv[4], migration_scenarios[i].file_name);
    read_image(path);
    select_statements("migration", migration_scenarios[i].table, 123456789);
    inject_sampled_faults(60);
  }
  return 0;
}

/* Injects a fault into each allocation, VM step, read and write of each statement.
 *
 * Usage: faults LIBRARY SHARD_INDEX SHARD_COUNT, in an empty directory.
 *
 * The statement must return its expected result or the injected error, be atomic, leave its
 * connection consistent with a new one, and leak no memory. */
#define _DEFAULT_SOURCE
#include "injection.h"

#define FIXED "(SELECT bloom_build(i, 999, 3) FROM " NUMBERS(1, 9) ")"

#define KEYS NUMBERS(1, 239) /* one short of a fourth batch */

static const char setup_sql[] =
    "PRAGMA page_size = 1024; PRAGMA encoding = 'UTF-16';"
    "CREATE VIRTUAL TABLE t USING bloom(capacity=400);"
    "INSERT INTO t(value) SELECT i FROM " KEYS ";"
    "CREATE VIRTUAL TABLE full USING bloom(capacity=1);"
    "INSERT INTO full VALUES (1), (2), (3), (4);"
    "CREATE VIRTUAL TABLE aged USING bloom(capacity=9, generations=2);"
    "INSERT INTO aged VALUES (1); INSERT INTO aged(aged) VALUES ('rotate'); INSERT INTO aged "
    "VALUES (2);"
    "CREATE TABLE pages(id);"
    "CREATE TRIGGER feed AFTER INSERT ON pages BEGIN INSERT INTO t VALUES (new.id); END;"
    "CREATE VIRTUAL TABLE spare USING bloom(capacity=1)";

static const char state_sql[] =
    "SELECT filter FROM t; SELECT filter FROM full; SELECT filter FROM aged; SELECT * FROM pages;"
    "SELECT name FROM sqlite_master ORDER BY 1";

static const char *const statements[] = {
    "SELECT bloom_build(column1, '99', 3), bloom_build(column1, '0.1'), bloom_keys(column1) "
    "FROM (VALUES ('a'), (1.5), (zeroblob(9)))",
    "SELECT bloom_build(i * 99 + j) FROM " NUMBERS(1, 34) ", (SELECT i j FROM " NUMBERS(1, 34) ")",
    "SELECT bloom_build(i, 99, 2) FROM " NUMBERS(1, 6) " GROUP BY i % 2",
    "SELECT bloom_add(bloom_add(bloom_new(), 1), 'a', zeroblob(3), 2, 3, 4, 5, 6, 7)",
    "SELECT bloom_union(f, f, bloom_keys(1)), bloom_union(f), bloom_intersect(f, f), "
    "bloom_intersect(f) FROM (SELECT " FIXED " AS f)",
    "SELECT bloom_contains(f, 'a'), bloom_info(f), bloom_count(f), bloom_fpr(f), bloom_valid(f), "
    "bloom_valid(zeroblob(40)) FROM (SELECT " FIXED " AS f)",
    "SELECT bloom_contains(bloom_load(bloom_add(bloom_new(), i)), i) FROM " NUMBERS(1, 10),
    "SELECT sum(bloom_contains(bloom_add(bloom_new(), 1), i)), sum(bloom_contains((SELECT "
    "bloom_load(bloom_keys(7))), i)) FROM " NUMBERS(1, 300),
    "SELECT bloom_fpr('1', '9', '2'), bloom_bits('9', '0.1'), bloom_hashes('0.1'), bloom_version()",
    "SELECT value FROM t WHERE value IN (1, '2', 'a', zeroblob(2))",
    "SELECT filter FROM t",
    "PRAGMA integrity_check",
    "INSERT INTO t VALUES ('a')",
    "INSERT OR IGNORE INTO t(value) SELECT i FROM " NUMBERS(238, 65),
    "INSERT INTO full(value) SELECT i FROM " NUMBERS(5, 6),
    "INSERT INTO pages VALUES (500), (501)",
    "INSERT INTO t(t, filter) VALUES ('load', " FIXED ")",
    "INSERT INTO t(t, filter) SELECT 'merge', bloom_keys('a')",
    "INSERT INTO t(t, filter) SELECT 'merge', bloom_keys(-i) FROM " NUMBERS(2, 99),
    "INSERT INTO t(t) VALUES ('clear')",
    "INSERT INTO aged(aged) VALUES ('rotate')",
    "INSERT INTO aged(aged, filter) SELECT 'merge', bloom_union(bloom_build(3, 1e-4), "
    "bloom_add(bloom_new(1e-3), bloom_key(4, 'a')))",
    "CREATE VIRTUAL TABLE u USING bloom(bits=9000, hashes=2)",
    "ALTER TABLE spare RENAME TO other",
    "DROP TABLE spare",
};

/* Opens a copy of the initial database. With `in_transaction`, starts a transaction that uses
 * it. */
static sqlite3 *open_test_database(bool in_transaction) {
  return open_image(in_transaction ? "BEGIN; INSERT INTO t VALUES (-1); SELECT * FROM spare(1)"
                                   : "");
}

/* Commits and closes `db`. Returns the digest of state_sql, which a new connection must match. */
static uint64_t commit_and_hash_state(sqlite3 *db) {
  run_checked(db, sqlite3_get_autocommit(db) ? "" : "COMMIT");
  uint64_t digest = run_checked(db, state_sql);
  CHECK(sqlite3_close(db) == SQLITE_OK);
  db = open_database(library, "test.db");
  CHECK(run_checked(db, state_sql) == digest);
  sqlite3_close(db);
  return digest;
}

/* Returns the number of faults that it injected. */
static long inject_faults(const char *sql, bool in_transaction) {
  uint64_t rolled_back = commit_and_hash_state(open_test_database(false));
  uint64_t before = commit_and_hash_state(open_test_database(in_transaction));
  sqlite3 *db = open_test_database(in_transaction);
  uint64_t expected = run_checked(db, sql);
  uint64_t after = commit_and_hash_state(db);
  long baseline = live_allocations;
  for (long fault_index = 1, count = 0;;
       fault_index += 1 + (injection.kind == INTERRUPT ? fault_index / 50 : 0), count++) {
    db = open_test_database(in_transaction);
    uint64_t result = 0;
    bool ok = run_with_fault(db, sql, fault_index, &result);
    bool aborted = sqlite3_get_autocommit(db);
    uint64_t actual = commit_and_hash_state(db);
    bool is_integrity_report = injection.kind == IO_ERROR && strstr(sql, "integrity_check");
    CHECK(!ok || result == expected || is_integrity_report);
    CHECK(actual == (ok ? after : aborted ? rolled_back : before));
    CHECK(live_allocations == baseline);
    if (injection.countdown > 0) {
      return count;
    }
  }
}

int main(int argc, char **argv) {
  CHECK(argc == 4);
  initialize_test(argv, setup_sql);
  for (injection.kind = MEMORY; injection.kind < FAULT_KIND_COUNT; injection.kind++) {
    long count = 0;
    for (size_t i = shard_index; i < sizeof statements / sizeof *statements; i += shard_count) {
      injection.is_persistent = false;
      count += inject_faults(statements[i], false) + inject_faults(statements[i], true);
      injection.is_persistent = true;
      count += injection.kind == INTERRUPT ? 0 : inject_faults(statements[i], true);
    }
    CHECK(count > 0);
    (void)fprintf(stderr, "%s: %ld faults\n", faults[injection.kind].name, count);
  }
  return 0;
}

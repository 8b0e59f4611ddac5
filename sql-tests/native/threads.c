/* Loads and uses the library concurrently from several threads, each with its own connection.
 *
 * Usage: threads LIBRARY, in an empty directory. */
#include "database.h"

#include <pthread.h>

static constexpr int THREADS = 4;
static constexpr int ROUNDS = 20;

static const char *library;

static void *run_worker(void *digest) {
  for (int round = 0; round < ROUNDS; round++) {
    sqlite3 *db = open_database(library, "threads.db");
    run_checked(db,
                "BEGIN IMMEDIATE; CREATE VIRTUAL TABLE IF NOT EXISTS t USING bloom(capacity=10);"
                "CREATE TABLE IF NOT EXISTS reference(v); INSERT INTO reference SELECT random() "
                "FROM " NUMBERS(1, 20) ";"
                                       "INSERT INTO t(value) SELECT v FROM reference; COMMIT");
    CHECK(run_checked(db, "SELECT v FROM reference WHERE NOT EXISTS (SELECT 1 FROM t(v))") == 0);
    *(uint64_t *)digest = run_checked(
        db,
        "CREATE VIRTUAL TABLE temp.own USING bloom(capacity=10);"
        "BEGIN; INSERT INTO own VALUES (0); ROLLBACK;"
        "INSERT INTO own(value) SELECT i / 7.0 FROM " NUMBERS(
            1,
            200) ";"
                 "SELECT bloom_info(bloom_union(filter, bloom_keys(1e300))) FROM own;"
                 "SELECT bloom_contains(bloom_load(bloom_build(i || 'e-40')), 1e-40) FROM " NUMBERS(
                     1, 200));
    CHECK(sqlite3_close(db) == SQLITE_OK);
  }
  return nullptr;
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && sqlite3_initialize() == SQLITE_OK);
  library = argv[1];
  pthread_t threads[THREADS];
  uint64_t digests[THREADS];
  for (int i = 0; i < THREADS; i++) {
    CHECK(pthread_create(&threads[i], nullptr, run_worker, &digests[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++) {
    CHECK(pthread_join(threads[i], nullptr) == 0 && digests[i] == digests[0]);
  }
  return 0;
}

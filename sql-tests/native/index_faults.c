/* Injects faults into the allocations, VM steps, reads and writes of statements on an index.
 *
 * Usage: index_faults LIBRARY SHARD_INDEX SHARD_COUNT MAX_FAULTS, in an empty directory.
 *
 * Each statement gets at most MAX_FAULTS evenly spaced faults. It must return its expected result
 * or the injected error, change the tables atomically, and leak no memory. An index's stored bytes
 * may change after a failure, provided that its results match its source table. */
#define _DEFAULT_SOURCE
#include "injection.h"

#include <limits.h>

#define LOGS NUMBERS(1, 520)   /* two blocks */
#define ITEMS NUMBERS(1, 9216) /* enough blocks for a refresh to write patches */

/* `ix` has dirty and unindexed rows, and `invalid` is missing a trigger. Rowids 1021 and 2042
 * trigger an incremental refresh of `live`. `patched` has a patch segment and dirty rows. */
static const char setup_sql[] =
    "PRAGMA page_size = 1024; PRAGMA encoding = 'UTF-16';"
    "CREATE TABLE logs(id INTEGER PRIMARY KEY, trace TEXT);"
    "INSERT INTO logs SELECT 2 * i, 't' || i FROM " LOGS ";"
    "CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, fpr=0.01);"
    "UPDATE logs SET trace = 'new' WHERE id = 1040; INSERT INTO logs VALUES (1100, 'new');"
    "CREATE TABLE items(id INTEGER PRIMARY KEY, trace);"
    "INSERT INTO items SELECT i, i FROM " ITEMS ";"
    "CREATE VIRTUAL TABLE patched USING bloom_index(items, trace, fpr=0.1);"
    "UPDATE items SET trace = 'new' WHERE id % 520 = 10;"
    "INSERT INTO patched(patched) VALUES ('refresh');"
    "UPDATE items SET trace = 't515' WHERE id % 520 = 20 OR id = 530;"
    "CREATE TABLE events(trace);"
    "INSERT INTO events(rowid, trace) VALUES (1, 't1'), (1030, 't515');"
    "CREATE VIRTUAL TABLE live USING bloom_index(events, trace, refresh=auto, fpr=0.01);"
    "CREATE TABLE notes(trace); INSERT INTO notes VALUES ('t1');"
    "CREATE VIRTUAL TABLE invalid USING bloom_index(notes, trace, fpr=0.01);"
    "DROP TRIGGER invalid_on_update; UPDATE notes SET trace = 'new';"
    "CREATE TABLE lines(trace); INSERT INTO lines VALUES ('a new line'), (1.5), ('t515');"
    "CREATE VIRTUAL TABLE words USING bloom_index(lines, trace WORDS, fpr=0.1);"
    "INSERT INTO lines VALUES ('new');"
    "CREATE TABLE shards(trace, bits); INSERT INTO shards SELECT 'new', bloom_keys('new');"
    "INSERT INTO shards VALUES ('t515', bloom_add(bloom_new(), 't515')), ('none', NULL);"
    "CREATE VIRTUAL TABLE catalog USING bloom_catalog(shards, bits, refresh=auto)";

static const char transaction[] = "BEGIN; INSERT INTO logs VALUES (1027, 'new');"
                                  "SELECT * FROM live WHERE trace IS 't1'";

/* Only `invalid` may be left with a subset of its triggers. */
static const char state_sql[] =
    "SELECT count(*), sum(id * length(trace)), sum(trace = 'new') FROM logs;"
    "SELECT rowid, * FROM events; SELECT * FROM notes; SELECT * FROM lines; SELECT * FROM shards;"
    "SELECT name FROM sqlite_master WHERE name NOT GLOB 'invalid_*' ORDER BY 1";

static const struct {
  const char *index;
  const char *table;
} source_tables[] = {{"ix", "logs"},      {"live", "events"}, {"invalid", "notes"},
                     {"made", "events"},  {"words", "lines"}, {"catalog", "shards"},
                     {"patched", "items"}};

typedef struct {
  const char *index; /* the index that `sql` could corrupt */
  const char *sql;
} test_case;

static const test_case test_cases[] = {
    {"made", "CREATE VIRTUAL TABLE made USING bloom_index(events, trace, refresh=auto)"},
    {"ix", "SELECT * FROM ix WHERE trace = 't515'; SELECT id FROM ix WHERE trace IS 'new'"},
    {"ix", "SELECT id FROM ix WHERE trace IN ('t515', 'new', 7, NULL) ORDER BY id DESC"},
    {"ix", "SELECT id FROM events CROSS JOIN ix ON ix.trace IS events.trace"},
    /* Long enough for the cursor to build a join index. */
    {"live", "SELECT count(*) FROM " NUMBERS(1, 230) " CROSS JOIN live ON trace IS 't' || i"},
    {"ix", "SELECT bloom_status('ix')"},
    {"invalid", "SELECT bloom_status('invalid', 'main')"},
    {"live", "INSERT INTO events(rowid, trace) VALUES (5, 'new'), (2042, 'new'), (6, 'new')"},
    {"live", "INSERT INTO events(rowid, trace) VALUES (1021, 'new')"},
    {"live", "UPDATE events SET rowid = 1021, trace = 'new' WHERE rowid = 1030"},
    {"ix", "INSERT INTO ix(ix) VALUES ('refresh')"},
    {"ix", "INSERT INTO ix(ix) VALUES ('rebuild')"},
    {"invalid", "INSERT INTO invalid(invalid) VALUES ('rebuild')"},
    {"ix", "INSERT INTO ix(ix) VALUES ('check')"},
    {"ix", "DROP TABLE ix"},
    {"ix", "SELECT bloom_refresh('ix')"},
    {"invalid", "SELECT bloom_refresh('invalid', 'main')"},
    {"invalid", "SELECT bloom_refresh()"},
    {"patched", "SELECT id FROM patched WHERE trace IN ('t515', 'new') ORDER BY id DESC"},
    {"patched", "INSERT INTO patched(patched) VALUES ('refresh')"},
    {"patched", "INSERT INTO patched(patched) VALUES ('check')"},
    {"words", "SELECT * FROM words WHERE bloom_match(trace, 'new') AND bloom_match(trace, 'A')"},
    {"words", "INSERT INTO words(words) VALUES ('refresh')"},
    {"catalog",
     "SELECT * FROM catalog WHERE bloom_contains(bits, 'new') AND bloom_contains(bits, 'new')"},
    {"catalog", "INSERT INTO shards SELECT 'more', bloom_build(1, 1e-9) UNION ALL SELECT 'last', "
                "bloom_keys(2)"},
    {"catalog", "INSERT INTO catalog(catalog) VALUES ('rebuild')"},
};

static uint64_t run_formatted(sqlite3 *db, const char *format, const char *name) {
  char sql[300];
  (void)snprintf(sql, sizeof sql, format, name, name);
  return run_checked(db, sql);
}

static void check_index(sqlite3 *db, const char *index) {
  static const char lookups[] = "SELECT rowid FROM %s WHERE trace IS 'new' ORDER BY 1;"
                                "SELECT rowid FROM %s WHERE trace IS 't515' ORDER BY 1";
  size_t i = 0;
  while (strcmp(source_tables[i].index, index) != 0) {
    i++;
  }
  if (run_formatted(db, "SELECT 1 FROM sqlite_master WHERE name = '%s'", index)) {
    CHECK(run_formatted(db, lookups, index) == run_formatted(db, lookups, source_tables[i].table));
    run_formatted(db, "INSERT INTO %s(%s) VALUES ('check')", index);
  }
}

/* Commits and closes `db`, and returns the digest of state_sql. `index` must also be correct on a
 * new connection, and must still track changes. */
static uint64_t commit_and_hash_state(sqlite3 *db, const char *index) {
  sqlite3_progress_handler(db, 0, nullptr, nullptr);
  run_checked(db, sqlite3_get_autocommit(db) ? "" : "COMMIT");
  check_index(db, index);
  CHECK(sqlite3_close(db) == SQLITE_OK);
  db = open_database(library, "test.db");
  uint64_t digest = run_checked(db, state_sql);
  run_checked(db, "BEGIN; UPDATE logs SET trace = 't515' WHERE id = 1038;"
                  "UPDATE events SET trace = 't515'; UPDATE notes SET trace = 't515';"
                  "UPDATE items SET trace = 't515' WHERE id = 10");
  check_index(db, index);
  sqlite3_close(db);
  return digest;
}

/* Returns the number of faults that it injected. */
static long inject_faults(test_case test_case, const char *prelude, long max_faults) {
  uint64_t rolled_back = commit_and_hash_state(open_image(""), test_case.index);
  uint64_t before = commit_and_hash_state(open_image(prelude), test_case.index);
  sqlite3 *db = open_image(prelude);
  uint64_t expected = 0;
  CHECK(run_with_fault(db, test_case.sql, LONG_MAX, &expected));
  long fault_point_count = LONG_MAX - injection.countdown;
  uint64_t after = commit_and_hash_state(db, test_case.index);
  long baseline = live_allocations;
  long count = fault_point_count < max_faults ? fault_point_count : max_faults;
  for (long i = 0; i < count; i++) {
    db = open_image(prelude);
    uint64_t result = 0;
    bool ok = run_with_fault(db, test_case.sql, fault_point_count - i * fault_point_count / count,
                             &result);
    bool aborted = sqlite3_get_autocommit(db);
    CHECK(!ok || result == expected);
    CHECK(commit_and_hash_state(db, test_case.index) == (ok        ? after
                                                         : aborted ? rolled_back
                                                                   : before));
    CHECK(live_allocations == baseline);
  }
  return count;
}

int main(int argc, char **argv) {
  CHECK(argc == 5);
  initialize_test(argv, setup_sql);
  long max_faults = strtol(argv[4], nullptr, 10);
  for (injection.kind = MEMORY; injection.kind < FAULT_KIND_COUNT; injection.kind++) {
    long count = 0;
    for (size_t i = shard_index; i < sizeof test_cases / sizeof *test_cases; i += shard_count) {
      injection.is_persistent = false;
      count += inject_faults(test_cases[i], "", max_faults) +
               inject_faults(test_cases[i], transaction, max_faults);
      injection.is_persistent = true;
      count +=
          injection.kind == INTERRUPT ? 0 : inject_faults(test_cases[i], transaction, max_faults);
    }
    (void)fprintf(stderr, "%s: %ld faults\n", faults[injection.kind].name, count);
    CHECK(count > 0 || injection.kind == FULL_DISK); /* a query writes nothing */
  }
  return 0;
}

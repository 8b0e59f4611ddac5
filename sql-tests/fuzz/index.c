/* Any changes to the shadow table of a valid index. Unless checksums are repaired to hide them, the
 * index gives its table's rows or an error. Whatever they are, 'rebuild' repairs it.
 *
 * The input is a byte that chooses the index and the command, then a series of edits: an action, a
 * row id, two bytes of offset, a length, then that many bytes. */
#include "fuzz.h"

enum { PATCH, CUT, DELETE, COPY, ACTIONS, REPAIR = 0x80, EDIT_SIZE = 5, ROW_IDS = 8 };

#define NUMBERS(count)                                                                             \
  "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT " #count                  \
  ") SELECT i FROM n)"

/* Deletes leave blocks in place, so a few rows can have many, which keeps a run short. The first
 * index has a mixed segment. The second has a uniform one with a tombstone, and a mixed one. The
 * third is a catalog, of layers and lists. The fourth has a patch segment. */
#define SETUP(rows, rate)                                                                          \
  "CREATE TABLE t(id INTEGER PRIMARY KEY, x); INSERT INTO t SELECT i, i FROM " NUMBERS(            \
      rows) ";"                                                                                    \
            "CREATE VIRTUAL TABLE ix USING bloom_index(t, x, fpr=" #rate ")"

static const char *const setups[] = {
    SETUP(1536, 0.001),
    SETUP(16384, 0.3) "; UPDATE t SET x = 0 WHERE id = 600; INSERT INTO ix(ix) VALUES ('refresh')",
    "CREATE TABLE t(id INTEGER PRIMARY KEY, x, list DEFAULT NULL, bits AS "
    "(bloom_add(coalesce(list, bloom_new(1e-9)), x)));"
    "INSERT INTO t SELECT 256 * i, 256 * i, iif(i % 3, NULL, (SELECT bloom_keys(0))) "
    "FROM " NUMBERS(6) ";"
                       "CREATE VIRTUAL TABLE ix USING bloom_catalog(t, bits)",
    SETUP(16384, 0.3) "; REPLACE INTO t SELECT id, x FROM t WHERE id % 512 = 0;"
                      "INSERT INTO ix(ix) VALUES ('refresh')",
};

enum { CATALOG = 2, FIXTURE_COUNT = sizeof setups / sizeof *setups };

static const char delete_rows_sql[] =
    "DELETE FROM t WHERE id % 512; UPDATE t SET x = 'a' WHERE id = 1024;"
    "INSERT INTO t(x) VALUES ('a')";

enum { LOOKUP, LIST, STATUS, REFRESH, STEP, CHECK_ALL, REBUILD, PROPERTIES };

static const char *const properties[PROPERTIES] = {
    [LOOKUP] = "SELECT count(*) FROM ix WHERE x IS 512",
    [LIST] = "SELECT count(*) = 3 FROM ix WHERE x IN ('a', 1536)",
    [STATUS] = "SELECT json_valid(bloom_status('ix'))",
    [REFRESH] = "INSERT INTO ix(ix) VALUES ('refresh')",
    [STEP] = "INSERT INTO ix(ix) VALUES ('" BLOOM_STEP_COMMAND "')",
    [CHECK_ALL] = "INSERT INTO ix(ix) VALUES ('check')",
    [REBUILD] = "INSERT INTO ix(ix) VALUES ('rebuild')",
};

static const char *const catalog_searches[] = {
    [LOOKUP] = "SELECT count(*) FROM ix WHERE bloom_contains(bits, 512)",
    [LIST] =
        "SELECT count(*) = 3 FROM ix WHERE bloom_contains(bits, 'a') OR bloom_contains(bits, 1536)",
};

typedef struct {
  bool is_catalog;
  sqlite3 *db;
  sqlite3_stmt *statements[PROPERTIES];
  bloom_shadow shadow;
} fixture;

typedef struct {
  uint8_t bytes[BLOOM_PAGE_SIZE + 8 + UINT8_MAX];
  size_t size;
} shadow_row;

static bool copy_row(void *state, const uint8_t *bytes, size_t size) {
  shadow_row *copy = state;
  copy->size = size < BLOOM_PAGE_SIZE + 8 ? size : BLOOM_PAGE_SIZE + 8;
  memcpy(copy->bytes, size ? bytes : (const uint8_t *)"", copy->size);
  return false;
}

static void repair_row(bloom_shadow *shadow, int64_t id, shadow_row *target) {
  if (id == MANIFEST_ID && target->size >= 8 * M_WATERMARK) {
    bloom_store_u64(target->bytes + 8 * M_CHECKSUM,
                    compute_manifest_checksum(target->bytes, target->size));
    return;
  }
  bloom_manifest manifest;
  bloom_error error;
  bool readable = bloom_manifest_read(shadow, &manifest, &error);
  for (size_t i = 0; readable && target->size >= 8 && i < manifest.segment_count; i++) {
    const bloom_extent *extent = &manifest.segments[i].extent;
    size_t size = target->size - 8;
    if (id >= extent->first_id) {
      bloom_store_u64(target->bytes + size, compute_page_checksum(extent, id, target->bytes, size));
    }
  }
  bloom_manifest_free(&manifest);
}

static void apply_edit(bloom_shadow *shadow, const uint8_t *command) {
  int action = (command[0] & ~REPAIR) % ACTIONS;
  int64_t id = command[1] % ROW_IDS;
  bloom_error error;
  if (action == DELETE) {
    CHECK(bloom_shadow_delete(shadow, (bloom_id_range){id, id + 1}, &error));
    return;
  }
  shadow_row target = {.size = 0};
  CHECK(bloom_shadow_get(shadow, action == COPY ? command[2] % ROW_IDS : id, copy_row, &target,
                         &error));
  if (action != COPY) {
    size_t at = (size_t)(command[2] | command[3] << 8) % (target.size + 1);
    size_t end = at + command[4];
    memcpy(target.bytes + at, command + EDIT_SIZE, command[4]);
    target.size = action == CUT || end > target.size ? end : target.size;
  }
  if (command[0] & REPAIR) {
    repair_row(shadow, id, &target);
  }
  CHECK(bloom_shadow_put(shadow, id, target.bytes, target.size, &error));
}

/* Returns false for an error, which must be one of corruption. A forged index may give any answer.
 */
static bool run_property(fixture *state, int property, bool is_forged) {
  sqlite3_stmt **statement = &state->statements[property];
  const char *sql =
      state->is_catalog && property <= LIST ? catalog_searches[property] : properties[property];
  (void)snprintf(check_context, sizeof check_context, "%s", sql);
  CHECK(*statement || sqlite3_prepare_v2(state->db, sql, -1, statement, nullptr) == SQLITE_OK);
  while (sqlite3_step(*statement) == SQLITE_ROW) {
    CHECK(is_forged || sqlite3_column_int(*statement, 0) == 1);
  }
  int code = sqlite3_reset(*statement);
  if (code != SQLITE_OK &&
      (code != SQLITE_CORRUPT || strncmp(sqlite3_errmsg(state->db), "bloom", 5))) {
    check_failed(sql, code, sqlite3_errmsg(state->db));
  }
  return code == SQLITE_OK;
}

static void create_fixture(fixture *state, const char *setup) {
  bloom_error error;
  state->db = fuzz_database();
  CHECK(sqlite3_exec(state->db, setup, nullptr, nullptr, nullptr) == SQLITE_OK);
  CHECK(sqlite3_exec(state->db, delete_rows_sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  CHECK(bloom_shadow_open(&state->shadow, state->db, "main", "ix", &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static fixture fixtures[FIXTURE_COUNT];
  if (size == 0) {
    return 0;
  }
  fixture *state = &fixtures[data[0] % FIXTURE_COUNT];
  if (!state->db) {
    state->is_catalog = state == &fixtures[CATALOG];
    create_fixture(state, setups[data[0] % FIXTURE_COUNT]);
  }
  CHECK(sqlite3_exec(state->db, "BEGIN", nullptr, nullptr, nullptr) == SQLITE_OK);
  CHECK(run_property(state, LOOKUP, false)); /* valid so far */
  bool is_forged = false;
  for (size_t at = 1; at + EDIT_SIZE <= size && at + EDIT_SIZE + data[at + 4] <= size;
       at += EDIT_SIZE + data[at + 4]) {
    apply_edit(&state->shadow, data + at);
    is_forged |= (data[at] & REPAIR) != 0;
  }
  run_property(state, LOOKUP, is_forged);
  run_property(state, LIST, is_forged);
  int command = STATUS + data[0] / FIXTURE_COUNT % (PROPERTIES - STATUS);
  bool succeeded = run_property(state, command, false);
  if (command == REBUILD) {
    CHECK(succeeded && run_property(state, LOOKUP, false) && run_property(state, LIST, false));
  } else if (command == REFRESH || command == STEP) {
    run_property(state, LOOKUP, is_forged);
    run_property(state, LIST, is_forged);
  }
  CHECK(sqlite3_exec(state->db, "ROLLBACK", nullptr, nullptr, nullptr) == SQLITE_OK);
  return 0;
}

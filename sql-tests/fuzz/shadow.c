/* Applies arbitrary edits to the shadow table of a valid bloom table, in layout 3 or 2.
 *
 * Each edit in the input is an action, an index into row_ids, an offset in units of 4 bytes, a
 * length, and that many bytes. With REPAIR it also updates the checksums that cover the row, so
 * that the edit reaches the parsers. */
#include "fuzz.h"

enum { PATCH, REPLACE, DELETE, READ, ACTION_COUNT, REPAIR = 0x80 };

/* A longer row is truncated. */
static constexpr int MAX_ROW_SIZE = 8192;

/* A write may rewrite whole layers, so a root that declares more bytes gets only reads. */
static constexpr int MAX_WRITABLE_SIZE = 1 << 16;

static constexpr int ACTIVE_TREE_CHECKSUM_OFFSET = 8 * 65;

#define ROW_ID(region, index) ((int64_t)(region) << 32 | (index))

/* The rows of the table in layout 2. */
enum { OLDER_CHUNK_ID = 1, OLDER_ROOT_ID, NEWER_CHUNK_ID, NEWER_BATCH_ID };

/* The root is listed several times, since it has the most fields. */
static const int64_t row_ids[] = {
    BLOOM_ROOT_ID,  BLOOM_ROOT_ID,  BLOOM_ROOT_ID, BLOOM_ROOT_ID, OLDER_CHUNK_ID, OLDER_ROOT_ID,
    NEWER_CHUNK_ID, NEWER_BATCH_ID, ROW_ID(1, 0),  ROW_ID(1, 1),  ROW_ID(1, 2),   ROW_ID(2, 0),
    ROW_ID(3, 0),   ROW_ID(4, 0),   ROW_ID(5, 0),  ROW_ID(5, 1),
};

/* The first READ_PROPERTY_COUNT do not write. */
static const char *const properties[] = {
    "SELECT count(*) <= 2 FROM t WHERE value IN (1, 'a')",
    "SELECT bloom_valid(filter) FROM t",
    "INSERT INTO t VALUES ('a'), ('b'), ('c')",
    "SELECT count(*) = 3 FROM t WHERE value IN ('a', 'b', 'c')",
    "INSERT INTO t(t, filter) SELECT 'merge', bloom_keys(1)",
    "INSERT INTO t(t) VALUES ('rotate')",
    "SELECT count(*) = 4 FROM t WHERE value IN ('a', 'b', 'c', 1)",
    "INSERT INTO t(t) VALUES ('clear')",
};

static constexpr int READ_PROPERTY_COUNT = 2;
static constexpr int PROPERTY_COUNT = sizeof properties / sizeof *properties;

typedef struct {
  uint8_t bytes[MAX_ROW_SIZE];
  size_t size;
} row;

static bool copy_shadow_row(void *state, const uint8_t *bytes, size_t size) {
  row *copy = state;
  copy->size = size < MAX_ROW_SIZE ? size : MAX_ROW_SIZE;
  memcpy(copy->bytes, size ? bytes : (const uint8_t *)"", copy->size);
  return false;
}

static void load_row(bloom_shadow *shadow, int64_t id, row *target) {
  bloom_error error;
  *target = (row){};
  CHECK(bloom_shadow_get(shadow, id, copy_shadow_row, target, &error));
}

static void store_row(bloom_shadow *shadow, int64_t id, const row *source) {
  bloom_error error;
  CHECK(bloom_shadow_put(shadow, id, source->bytes, source->size, &error));
}

static void repair_root_checksum(row *root) {
  uint64_t log_count = bloom_load_u64(root->bytes + LOG_COUNT_OFFSET);
  if (root->size >= 16 && bloom_is_old_layout(root->bytes, root->size)) {
    bloom_store_u64(root->bytes + 8, bloom_hash_bytes(root->bytes + 16, root->size - 16));
  } else if (root->size >= MANIFEST_OFFSET && log_count <= BLOOM_LOG_CAPACITY) {
    bloom_store_u64(root->bytes + ROOT_CHECKSUM_OFFSET,
                    compute_root_checksum(root->bytes, root->size, (size_t)log_count));
  }
}

/* Stores a root in layout 2, or in layout 1 if `words` says so. Returns its checksum. */
static uint64_t store_old_root(bloom_shadow *shadow, int64_t id, const uint64_t *words) {
  row root = {.size = 8 * (size_t)(words[OLD_ROOT_LAYOUT] == 1 ? OLD_ROOT_OLDER_COUNT
                                                               : OLD_ROOT_WORD_COUNT)};
  for (size_t i = 0; i < OLD_ROOT_WORD_COUNT; i++) {
    bloom_store_u64(root.bytes + 8 * i, words[i]);
  }
  repair_root_checksum(&root);
  store_row(shadow, id, &root);
  return bloom_load_u64(root.bytes + 8);
}

/* Replaces the table with two generations in layout 2. The newer has a batch and pending keys. */
static void store_old_table(bloom_shadow *shadow) {
  bloom_error error;
  row chunk = {}, batch = {.size = 8 * OLD_BATCH_KEY_COUNT};
  CHECK(bloom_shadow_delete(shadow, (bloom_id_range){0, INT64_MAX}, &error));
  CHECK(sqlite3_exec(shadow->db, "INSERT INTO t_data SELECT 1, bloom_build(1, 0.003)", nullptr,
                     nullptr, nullptr) == SQLITE_OK);
  load_row(shadow, OLDER_CHUNK_ID, &chunk);
  store_row(shadow, NEWER_CHUNK_ID, &chunk);
  store_row(shadow, NEWER_BATCH_ID, &batch);
  uint64_t chain = bloom_load_u64(chunk.bytes + HEADER_CHECKSUM_OFFSET);
  uint64_t words[OLD_ROOT_WORD_COUNT] = {[OLD_ROOT_LAYOUT] = 2,
                                         [OLD_ROOT_FIRST_ID] = OLDER_CHUNK_ID,
                                         [OLD_ROOT_CHUNK_COUNT] = 1,
                                         [OLD_ROOT_CHAIN] = chain};
  words[OLD_ROOT_OLDER_CHECKSUM] = store_old_root(shadow, OLDER_ROOT_ID, words);
  words[OLD_ROOT_OLDER_COUNT] = words[OLD_ROOT_BATCH_COUNT] = words[OLD_ROOT_KEY_COUNT] = 1;
  words[OLD_ROOT_FIRST_ID] = NEWER_CHUNK_ID;
  words[OLD_ROOT_CHAIN] = bloom_combine_keys(chain, bloom_hash_bytes(batch.bytes, batch.size));
  store_old_root(shadow, BLOOM_ROOT_ID, words);
}

/* Updates the references from `node` up to the root, in a tree of depth 1. */
static void repair_node_reference(bloom_shadow *shadow, int64_t id, const row *node) {
  size_t index = (uint32_t)id;
  int64_t parent_id = index > 0 ? id - (int64_t)index : BLOOM_ROOT_ID;
  row parent;
  load_row(shadow, parent_id, &parent);
  bloom_store_u64(parent.bytes + (index > 0 ? 16 * (index - 1) : ACTIVE_TREE_CHECKSUM_OFFSET),
                  bloom_hash_bytes(node->bytes, node->size) | 1);
  if (index > 0) {
    repair_node_reference(shadow, parent_id, &parent);
  } else {
    repair_root_checksum(&parent);
  }
  store_row(shadow, parent_id, &parent);
}

/* Returns the seed plus the id of a page. */
static uint64_t compute_checksum_addend(const row *page) {
  return page->size < 8 ? 0
                        : bloom_load_u64(page->bytes + page->size - 8) -
                              bloom_hash_bytes(page->bytes, page->size - 8);
}

static void apply_shadow_edit(bloom_shadow *shadow, const uint8_t *command, const uint8_t *bytes,
                              size_t size) {
  int action = (command[0] & ~REPAIR) % ACTION_COUNT;
  int64_t id = row_ids[command[1] % (sizeof row_ids / sizeof *row_ids)];
  if (action == DELETE) {
    bloom_error error;
    CHECK(bloom_shadow_delete(shadow, (bloom_id_range){id, id + 1}, &error));
    return;
  }
  row target;
  load_row(shadow, id, &target);
  uint64_t addend = compute_checksum_addend(&target);
  size_t offset = 4 * (size_t)command[2];
  memcpy(target.bytes + offset, bytes, size);
  target.size = action == PATCH && target.size > offset + size ? target.size : offset + size;
  if (command[0] & REPAIR) {
    if (id == BLOOM_ROOT_ID || id == OLDER_ROOT_ID) {
      repair_root_checksum(&target);
    } else if (id < ROW_ID(BLOOM_FIRST_TREE_REGION, 0)) { /* a snapshot, and a root in layout 1 */
      repair_filter(target.bytes, target.size);
      store_old_root(shadow, BLOOM_ROOT_ID,
                     (uint64_t[OLD_ROOT_WORD_COUNT]){
                         [OLD_ROOT_LAYOUT] = 1,
                         [OLD_ROOT_FIRST_ID] = (uint64_t)id,
                         [OLD_ROOT_CHUNK_COUNT] = 1,
                         [OLD_ROOT_CHAIN] = bloom_load_u64(target.bytes + HEADER_CHECKSUM_OFFSET),
                         [OLD_ROOT_KEY_COUNT] = command[1] / 128 * 59});
    } else if (id < ROW_ID(BLOOM_BATCH_REGION, 0)) {
      repair_node_reference(shadow, id, &target);
    } else if (target.size >= 8) {
      bloom_store_u64(target.bytes + target.size - 8,
                      bloom_hash_bytes(target.bytes, target.size - 8) + addend);
    }
  }
  store_row(shadow, id, &target);
}

/* Returns the size of the layers that a root in layout 3 declares, or 0 for any other root. */
static uint64_t compute_declared_size(bloom_shadow *shadow) {
  row stored;
  bloom_root root = {};
  uint64_t size = 0;
  load_row(shadow, BLOOM_ROOT_ID, &stored);
  if (bloom_root_parse(stored.bytes, stored.size, &root) == BLOOM_OK) {
    for (size_t i = 0; i < root.generation_count; i++) {
      size += bloom_generation_get_size(root.generations[i]);
    }
  }
  bloom_root_free(&root);
  return size;
}

/* Creates two generations. The newer has keys in its layer, the log and a tree of depth 1. */
static void create_initial_table(sqlite3 *db, bloom_shadow *shadow) {
  bloom_error error;
  sqlite3_limit(db, SQLITE_LIMIT_LENGTH, 4 * MAX_WRITABLE_SIZE);
  CHECK(sqlite3_exec(db,
                     "CREATE VIRTUAL TABLE t USING bloom(capacity=100, generations=3);"
                     "INSERT INTO t VALUES (0); INSERT INTO t(t) VALUES ('rotate');"
                     "INSERT INTO t(t, filter) SELECT 'merge', bloom_build(1, 1e-6)",
                     nullptr, nullptr, nullptr) == SQLITE_OK);
  CHECK(bloom_shadow_open(shadow, db, "main", "t", &error));
  /* The writer uses this depth only with so many keys that each run would be slow. So the tree is
   * built here: an empty root node, and one key in each of two leaves. */
  row stored, parent = {.size = BLOOM_PAGE_SIZE + 8};
  for (size_t i = 0; i < 2; i++) {
    row leaf = {.size = parent.size};
    bloom_store_u64(leaf.bytes, (uint64_t)i << 63 | 1);
    bloom_store_u64(parent.bytes + 16 * i, bloom_hash_bytes(leaf.bytes, leaf.size) | 1);
    bloom_store_u64(parent.bytes + 16 * i + 8, 1);
    store_row(shadow, ROW_ID(BLOOM_FIRST_TREE_REGION, 1 + (int64_t)i), &leaf);
  }
  store_row(shadow, ROW_ID(BLOOM_FIRST_TREE_REGION, 0), &parent);
  bloom_root root = {};
  load_row(shadow, BLOOM_ROOT_ID, &stored);
  CHECK(bloom_root_parse(stored.bytes, stored.size, &root) == BLOOM_OK);
  root.active = (bloom_key_tree){.region = BLOOM_FIRST_TREE_REGION,
                                 .fanout = 2,
                                 .depth = 1,
                                 .key_count = 2,
                                 .root.checksum = bloom_hash_bytes(parent.bytes, parent.size) | 1};
  /* Three more keys then flush the log. */
  for (root.log_count = 0; root.log_count < BLOOM_LOG_CAPACITY - 2; root.log_count++) {
    root.log[root.log_count] = root.log_count % 2 * UINT64_MAX;
  }
  bloom_root_serialize(&root, stored.bytes);
  store_row(shadow, BLOOM_ROOT_ID, &stored);
  bloom_root_free(&root);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static sqlite3 *db;
  static sqlite3_stmt *statements[PROPERTY_COUNT];
  static bloom_shadow shadow;
  if (!db) {
    db = fuzz_database();
    create_initial_table(db, &shadow);
  }
  CHECK(sqlite3_exec(db, "BEGIN", nullptr, nullptr, nullptr) == SQLITE_OK);
  if (size % 4 == 0) {
    store_old_table(&shadow);
  }
  CHECK(check_property(db, &statements[0], properties[0], data, 0)); /* before any edit */
  bool is_edited = false;
  for (size_t offset = 0; offset + 4 <= size && offset + 4 + data[offset + 3] <= size;
       offset += 4 + data[offset + 3]) {
    if ((data[offset] & ~REPAIR) % ACTION_COUNT == READ) {
      check_property(db, &statements[0], properties[0], data, 0);
    } else {
      apply_shadow_edit(&shadow, data + offset, data + offset + 4, data[offset + 3]);
      is_edited = true;
    }
  }
  /* Without an edit, the inputs of 0 and 1 bytes cover both layouts. */
  int property_count = !is_edited && size > 1                               ? 0
                       : compute_declared_size(&shadow) > MAX_WRITABLE_SIZE ? READ_PROPERTY_COUNT
                                                                            : PROPERTY_COUNT;
  for (int i = 0; i < property_count; i++) {
    bool ok = check_property(db, &statements[i], properties[i], data, 0);
    CHECK(ok || is_edited);
    if (!ok && i >= READ_PROPERTY_COUNT) {
      break; /* a failed write may have rolled the transaction back */
    }
  }
  sqlite3_exec(db, "ROLLBACK", nullptr, nullptr, nullptr);
  return 0;
}

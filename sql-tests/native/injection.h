/* Fault injection into SQLite's allocations, VM steps, reads and writes, and the initial database
 * image. */
#ifndef BLOOM_TEST_INJECTION_H
#define BLOOM_TEST_INJECTION_H

#include "database.h"

#include <string.h>
#include <unistd.h>

typedef enum { MEMORY, INTERRUPT, IO_ERROR, FULL_DISK, FAULT_KIND_COUNT } fault_kind;

static const struct {
  const char *name;
  int code;
} faults[] = {{"memory", SQLITE_NOMEM},
              {"interrupt", SQLITE_INTERRUPT},
              {"I/O", SQLITE_IOERR},
              {"full disk", SQLITE_FULL}};

static const char *library;
static size_t shard_index;
static size_t shard_count;
static sqlite3_mem_methods real_memory;
static long live_allocations;

static struct {
  bool is_armed;
  fault_kind kind;
  bool is_persistent; /* every later fault point fails too */
  long countdown;
} injection;

static bool should_inject_fault(fault_kind kind) {
  return injection.is_armed && injection.kind == kind &&
         (--injection.countdown == 0 || (injection.is_persistent && injection.countdown < 0));
}

static void *inject_malloc_fault(int size) {
  void *memory = should_inject_fault(MEMORY) ? nullptr : real_memory.xMalloc(size);
  live_allocations += memory != nullptr;
  return memory;
}

static void *inject_realloc_fault(void *memory, int size) {
  return should_inject_fault(MEMORY) ? nullptr : real_memory.xRealloc(memory, size);
}

static void free_and_count(void *memory) {
  live_allocations--;
  real_memory.xFree(memory);
}

static int inject_interrupt(void *db) {
  if (should_inject_fault(INTERRUPT)) {
    sqlite3_interrupt(db);
  }
  return 0;
}

static sqlite3_vfs *real_vfs;
static const sqlite3_io_methods *real_io;

static int inject_read_fault(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset) {
  return should_inject_fault(IO_ERROR) ? SQLITE_IOERR_READ
                                       : real_io->xRead(file, bytes, size, offset);
}

static int inject_write_fault(sqlite3_file *file, const void *bytes, int size,
                              sqlite3_int64 offset) {
  return should_inject_fault(IO_ERROR)    ? SQLITE_IOERR_WRITE
         : should_inject_fault(FULL_DISK) ? SQLITE_FULL
                                          : real_io->xWrite(file, bytes, size, offset);
}

/* The database and journal methods differ only in locking, which journals never use. */
static int open_with_faults(sqlite3_vfs *, const char *name, sqlite3_file *file, int flags,
                            int *out) {
  static sqlite3_io_methods methods[2];
  int code = real_vfs->xOpen(real_vfs, name, file, flags, out);
  if (file->pMethods) {
    sqlite3_io_methods *faulty = &methods[(flags & SQLITE_OPEN_MAIN_DB) != 0];
    real_io = file->pMethods;
    *faulty = *real_io;
    faulty->xRead = inject_read_fault;
    faulty->xWrite = inject_write_fault;
    file->pMethods = faulty;
  }
  return code;
}

static void install_faults() {
  static sqlite3_vfs vfs;
  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory);
  sqlite3_mem_methods memory = real_memory;
  memory.xMalloc = inject_malloc_fault;
  memory.xRealloc = inject_realloc_fault;
  memory.xFree = free_and_count;
  CHECK(sqlite3_config(SQLITE_CONFIG_MALLOC, &memory) == SQLITE_OK);
  sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
  real_vfs = sqlite3_vfs_find(nullptr);
  vfs = *real_vfs;
  vfs.zName = "faulty";
  vfs.xOpen = open_with_faults;
  sqlite3_vfs_register(&vfs, 1);
}

static uint8_t image[8 << 20];
static size_t image_size;

static void read_image(const char *path) {
  FILE *file = fopen(path, "rb");
  CHECK(file);
  image_size = fread(image, 1, sizeof image, file);
  CHECK(feof(file) && fclose(file) == 0);
}

static void create_image(const char *setup_sql) {
  sqlite3 *db = open_database(library, "image.db");
  run_checked(db, setup_sql);
  sqlite3_close(db);
  read_image("image.db");
}

/* Reads LIBRARY, SHARD_INDEX and SHARD_COUNT from `argv`, and creates the image from `sql`. */
static void initialize_test(char **argv, const char *sql) {
  library = argv[1];
  shard_index = strtoul(argv[2], nullptr, 10);
  shard_count = strtoul(argv[3], nullptr, 10);
  install_faults();
  create_image(sql);
}

/* Copies `image` to test.db, opens it, and runs `prelude`. */
static sqlite3 *open_image(const char *prelude) {
  unlink("test.db");
  FILE *file = fopen("test.db", "wb");
  CHECK(fwrite(image, 1, image_size, file) == image_size && fclose(file) == 0);
  sqlite3 *db = open_database(library, "test.db");
  run_checked(db, prelude);
  sqlite3_progress_handler(db, 1, inject_interrupt, db);
  return db;
}

/* Runs `sql` with a fault at the 1-based `fault_index`. Returns whether it succeeded, and allows
 * only the injected error. injection.countdown stays positive if no fault was injected. */
static bool run_with_fault(sqlite3 *db, const char *sql, long fault_index, uint64_t *digest) {
  (void)snprintf(check_context, sizeof check_context, "%s fault %ld%s%s: %s",
                 faults[injection.kind].name, fault_index, injection.is_persistent ? " onward" : "",
                 sqlite3_get_autocommit(db) ? "" : " in a transaction", sql);
  injection.countdown = fault_index;
  injection.is_armed = true;
  int code = run_and_hash(db, sql, digest);
  injection.is_armed = false;
  /* On some paths SQLite preserves the fault's message, but not its result code. */
  if (code != SQLITE_OK && code != faults[injection.kind].code &&
      !strstr(sqlite3_errmsg(db), sqlite3_errstr(faults[injection.kind].code))) {
    check_failed(__FILE__, __LINE__, sqlite3_errmsg(db));
  }
  return code == SQLITE_OK;
}

#endif

/* Access to a virtual table's shadow table, NAME_data(id INTEGER PRIMARY KEY, bytes BLOB). The
 * virtual table defines the contents of the rows. */
#ifndef BLOOM_SHADOW_H
#define BLOOM_SHADOW_H

#include "../common/statement.h"

#define BLOOM_SHADOW_SUFFIX "data"

/* Sets *error to a corruption error and evaluates to false. */
#define BLOOM_FAIL_CORRUPT(error, ...)                                                             \
  BLOOM_FAIL_AS(error, BLOOM_ERROR_CORRUPT, "corrupt shadow table: " __VA_ARGS__)

constexpr int BLOOM_SHADOW_STATEMENT_COUNT = 6;

typedef struct {
  sqlite3 *db;
  char *schema;

  char *name; /* of the virtual table */
  sqlite3_stmt *statements[BLOOM_SHADOW_STATEMENT_COUNT];
} bloom_shadow;

/* The half-open range of row ids [first, end). */
typedef struct {
  int64_t first;
  int64_t end;
} bloom_id_range;

/* Receives each row's `bytes`; `size` is 0 if the value is not a BLOB. Returns false to stop. */
typedef bool bloom_row_visitor(void *state, const uint8_t *bytes, size_t size);

/* Reports that parsing `row_name` failed with `status`, as a newer format or as corruption. Returns
 * false. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_report_unreadable_row(bloom_status status, const char *row_name, bloom_error *error);

/* Initializes *shadow without accessing the database. Call bloom_shadow_close even on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_open(bloom_shadow *shadow, sqlite3 *db,
                                                    const char *schema, const char *name,
                                                    bloom_error *error);
BLOOM_INTERNAL void bloom_shadow_close(bloom_shadow *shadow);

[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_create(bloom_shadow *shadow, bool may_exist,
                                                      bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_drop(bloom_shadow *shadow, bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_rename(bloom_shadow *shadow, const char *name,
                                                      bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_read(bloom_shadow *shadow, bloom_id_range ids,
                                                    bloom_row_visitor *visitor, void *state,
                                                    bloom_error *error);

/* Calls `visitor` on row `id`, if it exists. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_get(bloom_shadow *shadow, int64_t id,
                                                   bloom_row_visitor *visitor, void *state,
                                                   bloom_error *error);

/* Opens a read-only BLOB handle on row `id`, or moves *handle there if it is already open. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_open_row(bloom_shadow *shadow, int64_t id,
                                                        sqlite3_blob **handle, bloom_error *error);

/* Sets *size to the total bytes in the rows of `ids`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_sum_sizes(bloom_shadow *shadow, bloom_id_range ids,
                                                         int64_t *size, bloom_error *error);

/* Reports a write that succeeded as a no-op, as when an authorizer returns SQLITE_IGNORE. Returns
 * false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_report_ignored_write(const bloom_shadow *shadow,
                                                             bloom_error *error);

/* Inserts or replaces row `id`. Preserves last_insert_rowid(). */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_put(bloom_shadow *shadow, int64_t id,
                                                   const uint8_t *bytes, size_t size,
                                                   bloom_error *error);

/* Replaces row `id` with `bytes` if it equals `expected`. Both have `size` bytes. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_compare_and_swap(bloom_shadow *shadow, int64_t id,
                                                                const uint8_t *bytes,
                                                                const uint8_t *expected,
                                                                size_t size, bool *swapped,
                                                                bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_delete(bloom_shadow *shadow, bloom_id_range ids,
                                                      bloom_error *error);

/* Rolls back the whole transaction from inside xUpdate. Returns false if it could not. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_shadow_roll_back(bloom_shadow *shadow);

#endif

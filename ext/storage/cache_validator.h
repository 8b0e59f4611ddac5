/* Detects that a shadow table row has changed since a cache was built from it.
 *
 * Every check reads the row, since SQLite's change counters miss rollbacks, sqlite3_blob_write and
 * sqlite3_deserialize. Repeated checks use a BLOB handle, which is several times faster than a
 * SELECT. The handle holds a read lock, so it is closed with the virtual table's last cursor. A
 * zeroed struct is a valid initial state.
 *
 * A check adds about 5 ns to a row of a join, and 0.35 us to a statement that looks up one key. */
#ifndef BLOOM_CACHE_VALIDATOR_H
#define BLOOM_CACHE_VALIDATOR_H

#include "shadow.h"

/* The row starts with a tag of this many bytes: its layout version and checksum. */
constexpr int BLOOM_VERSION_TAG_SIZE = 16;

typedef struct {
  unsigned cursor_count;
  unsigned check_count; /* since the first cursor opened or the row changed */
  sqlite3_blob *handle;
} bloom_cache_validator;

BLOOM_INTERNAL void bloom_validator_add_cursor(bloom_cache_validator *validator);
BLOOM_INTERNAL void bloom_validator_remove_cursor(bloom_cache_validator *validator);

/* Sets *is_unchanged to whether row `id` starts with `version_tag`. `id` must be the same in every
 * call. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_validate_row(bloom_cache_validator *validator,
                                                     bloom_shadow *shadow, int64_t id,
                                                     const uint8_t *version_tag, bool *is_unchanged,
                                                     bloom_error *error);

#endif

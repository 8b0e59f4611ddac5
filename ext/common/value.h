/* Reads SQL values as keys and as filters.
 *
 * Each value is read only with the accessor for its own type. Another accessor would convert it in
 * place, and a constant would stay converted for all later rows. */
#ifndef BLOOM_VALUE_H
#define BLOOM_VALUE_H

#include "../../core/filter.h"
#include "error.h"

typedef enum { BLOOM_KEY_READ, BLOOM_KEY_NULL, BLOOM_KEY_NO_MEMORY } bloom_key_result;

BLOOM_INTERNAL bloom_key_result bloom_read_key(sqlite3_value *value, uint64_t *key);

/* Returns the bytes of `value`, which must be a BLOB, or nullptr if allocation fails. */
BLOOM_INTERNAL const uint8_t *bloom_get_blob_bytes(sqlite3_value *value, size_t *size);

/* Like bloom_get_blob_bytes for any non-NULL `value`, which is read as UTF-8 unless it is a
 * BLOB. */
BLOOM_INTERNAL const uint8_t *bloom_get_text_bytes(sqlite3_value *value, size_t *size);

/* Parses the filter header of `blob`, which must be a BLOB. */
BLOOM_INTERNAL bloom_status bloom_parse_value(sqlite3_value *blob, bloom_filter_view *view);

/* Returns true if `value` has a valid filter header. Detects a filter that is passed as a key. */
BLOOM_INTERNAL bool bloom_is_filter(sqlite3_value *value);

/* Parses and verifies `value`. *view borrows its bytes. NULL is an error. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_filter(sqlite3_value *value, bloom_filter_view *view,
                                                    bloom_error *error);

BLOOM_INTERNAL bool bloom_has_null_argument(int count, sqlite3_value **values);

#endif

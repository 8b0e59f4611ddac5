/* The index key (core/index_key.h) of an SQL value that is not NULL. */
#ifndef BLOOM_VALUE_KEY_H
#define BLOOM_VALUE_KEY_H

#include "../../../core/index_key.h"
#include "../../common/error.h"

/* For a value that a column holds. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_index_key(sqlite3_value *value, bloom_index_key *key,
                                                       bloom_error *error);

/* For a value that is compared with a column. `is_text_column` is true for TEXT affinity. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_operand_key(sqlite3_value *value, bool is_text_column,
                                                         bloom_index_key *key, bloom_error *error);

/* Narrows the `key` of TEXT that is known to be compared as text. If it is a non-canonical number,
 * then so is any text that equals it, which therefore has BLOOM_FALLBACK_KEY. */
static inline void bloom_narrow_text_key(bloom_index_key *key) {
  key->kind = key->kind == BLOOM_KEY_NON_CANONICAL ? BLOOM_KEY_NUMERIC : key->kind;
}

#endif

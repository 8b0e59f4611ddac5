/* The keys that a column kind produces: for a block's filter, and for a query. Both are salted with
 * the number of their column in the definition, since all columns share one filter.
 *
 * A filter with n-grams has a high false-positive rate. Every other key in it is repeated: it sets
 * its next positions too, until it has the index's own rate. */
#ifndef BLOOM_KEYS_H
#define BLOOM_KEYS_H

#include "../../../core/index_key.h"
#include "../segment/segment_probe.h"

/* In fallback_key_columns, the first of the bits for columns with BLOOM_INVALID_UTF8_KEY. */
constexpr int BLOOM_INVALID_UTF8_BIT = 32;

/* Collects the keys of one block. Set the first three fields, and zero the rest. */
typedef struct {
  unsigned recent_key_bits; /* 0 detects no repeats */
  unsigned repeat_count;
  bool is_utf8; /* the database */
  uint64_t *keys;
  size_t count;
  size_t capacity;
  int column;                    /* whose keys are being added */
  uint64_t fallback_key_columns; /* a bit for each column that has added BLOOM_FALLBACK_KEY */
  /* The latest key for each value of its top bits, or nullptr. It detects nearly every repeat, and
   * a missed one only ends the block earlier. */
  uint64_t *recent_keys;
} bloom_key_buffer;

static inline uint64_t bloom_salt_key(int column, uint64_t key) {
  return key ^ (uint64_t)column * BLOOM_HASH_MULTIPLIER;
}

/* Returns whether the salted `key` was already recent. The buffer must detect repeats. */
static inline bool bloom_record_recent_key(const bloom_key_buffer *buffer, uint64_t key) {
  uint64_t *slot = &buffer->recent_keys[key >> (64 - buffer->recent_key_bits)];
  bool is_recent = *slot == key;
  *slot = key;
  return is_recent;
}

/* The caller frees *buffer, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_key_buffer_init(bloom_key_buffer *buffer,
                                                        bloom_error *error);
BLOOM_INTERNAL void bloom_key_buffer_clear(bloom_key_buffer *buffer);
BLOOM_INTERNAL void bloom_key_buffer_free(bloom_key_buffer *buffer);

[[nodiscard]] BLOOM_INTERNAL bool bloom_key_buffer_add(bloom_key_buffer *buffer, uint64_t key,
                                                       bloom_error *error);

/* The same, but skips a recent key if the buffer detects repeats. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_key_buffer_add_unique(bloom_key_buffer *buffer,
                                                              uint64_t key, bloom_error *error);

/* Adds the key for a value that has no reliable keys, so that queries on the column read its block.
 */
[[nodiscard]] BLOOM_INTERNAL bool bloom_key_buffer_add_fallback(bloom_key_buffer *buffer,
                                                                bloom_error *error);

/* A conjunction of clauses: a summary can match only if it contains some key of every clause. */
typedef struct {
  bloom_probe_key *keys;
  size_t key_count;
  size_t key_capacity;
  size_t *clause_ends; /* indexes into `keys` */
  size_t clause_count;
  size_t clause_capacity;
  int column;                    /* whose keys are being added */
  uint64_t fallback_key_columns; /* from the manifest */
  unsigned repeat_count;
  uint64_t max_list_size; /* a longer IN list would skip too few blocks */
} bloom_key_query;

[[nodiscard]] BLOOM_INTERNAL bool bloom_key_query_add(bloom_key_query *query, uint64_t key,
                                                      bloom_error *error);

/* Makes the keys added since the previous clause a clause. With `accepts_fallback`, a value that
 * has no reliable keys may also satisfy it. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_key_query_end_clause(bloom_key_query *query, bool accepts_fallback, bloom_error *error);

/* Returns the index of the first key of clause number `clause`. */
static inline size_t bloom_get_clause_start(const bloom_key_query *query, size_t clause) {
  return clause > 0 ? query->clause_ends[clause - 1] : 0;
}

BLOOM_INTERNAL void bloom_key_query_free(bloom_key_query *query);

#endif

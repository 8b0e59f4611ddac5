#include "keys.h"

#include "../../../core/ngrams.h"

bool bloom_key_buffer_init(bloom_key_buffer *buffer, bloom_error *error) {
  if (buffer->recent_key_bits > 0) {
    buffer->recent_keys = sqlite3_malloc64(sizeof(uint64_t) << buffer->recent_key_bits);
  }
  bloom_key_buffer_clear(buffer);
  return buffer->recent_keys || buffer->recent_key_bits == 0 || BLOOM_FAIL_NO_MEMORY(error);
}

void bloom_key_buffer_clear(bloom_key_buffer *buffer) {
  buffer->count = 0;
  if (buffer->recent_keys) {
    memset(buffer->recent_keys, 0, sizeof(uint64_t) << buffer->recent_key_bits);
    buffer->recent_keys[0] = UINT64_MAX; /* so that no slot starts with a key that maps to it */
  }
}

void bloom_key_buffer_free(bloom_key_buffer *buffer) {
  sqlite3_free(buffer->keys);
  sqlite3_free(buffer->recent_keys);
}

bool bloom_key_buffer_add(bloom_key_buffer *buffer, uint64_t key, bloom_error *error) {
  if (!bloom_reserve_array(&buffer->keys, &buffer->capacity, buffer->count + buffer->repeat_count,
                           sizeof key)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  key = bloom_salt_key(buffer->column, key);
  buffer->keys[buffer->count++] = key;
  for (unsigned i = 1; i < buffer->repeat_count; i++) {
    for (unsigned hash = 0; hash < BLOOM_NGRAM_HASH_COUNT; hash++) {
      bloom_draw_position(&key, 1);
    }
    buffer->keys[buffer->count++] = key;
  }
  return true;
}

bool bloom_key_buffer_add_unique(bloom_key_buffer *buffer, uint64_t key, bloom_error *error) {
  if (!bloom_key_buffer_add(buffer, key, error)) {
    return false;
  }
  if (buffer->recent_keys) {
    bool is_recent = bloom_record_recent_key(buffer, bloom_salt_key(buffer->column, key));
    buffer->count -= is_recent * (size_t)buffer->repeat_count;
  }
  return true;
}

bool bloom_key_buffer_add_fallback(bloom_key_buffer *buffer, bloom_error *error) {
  buffer->fallback_key_columns |= UINT64_C(1) << buffer->column;
  return bloom_key_buffer_add(buffer, BLOOM_FALLBACK_KEY, error);
}

bool bloom_key_query_add(bloom_key_query *query, uint64_t key, bloom_error *error) {
  if (!bloom_reserve_array(&query->keys, &query->key_capacity, query->key_count + 1,
                           sizeof *query->keys)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  query->keys[query->key_count++] =
      (bloom_probe_key){bloom_salt_key(query->column, key), query->repeat_count};
  return true;
}

bool bloom_key_query_end_clause(bloom_key_query *query, bool accepts_fallback, bloom_error *error) {
  if (accepts_fallback && query->fallback_key_columns >> query->column & 1 &&
      !bloom_key_query_add(query, BLOOM_FALLBACK_KEY, error)) {
    return false;
  }
  if (!bloom_reserve_array(&query->clause_ends, &query->clause_capacity, query->clause_count + 1,
                           sizeof *query->clause_ends)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  query->clause_ends[query->clause_count++] = query->key_count;
  return true;
}

void bloom_key_query_free(bloom_key_query *query) {
  sqlite3_free(query->keys);
  sqlite3_free(query->clause_ends);
}

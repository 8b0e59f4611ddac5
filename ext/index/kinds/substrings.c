/* SUBSTRINGS: one key for each n-gram of the text, for LIKE, GLOB and bloom_match. */
#include "../../../core/ngrams.h"
#include "../../common/value.h"
#include "column_kind.h"

/* A longer value gets the fallback key, which bounds the memory for one row. */
static constexpr int MAX_NGRAM_TEXT_SIZE = 1 << 20;
static constexpr int MAX_QUERY_NGRAMS = 64;

/* Releases of SQLite print a REAL differently. In a UTF-16 database, LIKE reads a BLOB as UTF-16
 * and bloom_match as bytes. */
static bool has_reliable_ngrams(sqlite3_value *value, const bloom_key_buffer *buffer) {
  int type = sqlite3_value_type(value);
  return type != SQLITE_FLOAT && (type != SQLITE_BLOB || buffer->is_utf8) &&
         sqlite3_value_bytes(value) <= MAX_NGRAM_TEXT_SIZE;
}

static bool extract_ngram_keys(sqlite3_value *value, bloom_key_buffer *buffer, bloom_error *error) {
  if (!has_reliable_ngrams(value, buffer)) {
    return bloom_key_buffer_add_fallback(buffer, error);
  }
  size_t size = 0;
  const uint8_t *text = bloom_get_text_bytes(value, &size);
  if (!text || !bloom_reserve_array(&buffer->keys, &buffer->capacity, buffer->count + size + 1,
                                    sizeof *buffer->keys)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  bloom_key_buffer local = *buffer; /* whose fields stay in registers */
  uint32_t ngram = 0;
  unsigned all_bytes = 0;
  for (size_t i = 0; i < size; i++) {
    all_bytes |= text[i];
    ngram = bloom_shift_ngram(ngram, text[i]);
    if (i + 1 >= BLOOM_NGRAM_SIZE) {
      uint64_t key = bloom_salt_key(local.column, bloom_hash_ngram(ngram));
      local.keys[local.count] = key;
      local.count += !bloom_record_recent_key(&local, key);
    }
  }
  buffer->count = local.count;
  if (all_bytes < 0x80 || bloom_is_valid_utf8(text, size)) {
    return true;
  }
  buffer->fallback_key_columns |= UINT64_C(1) << (BLOOM_INVALID_UTF8_BIT + buffer->column);
  return bloom_key_buffer_add_unique(buffer, BLOOM_INVALID_UTF8_KEY, error);
}

static bool add_ngram_clause(const uint8_t *bytes, bloom_pattern_syntax syntax,
                             bloom_key_query *query, bloom_error *error) {
  uint32_t ngram = bloom_load_ngram(bytes);
  if (!bloom_key_query_add(query, bloom_hash_ngram(ngram), error)) {
    return false;
  }
  query->keys[query->key_count - 1].repeat_count = 1;
  bool accepts_invalid_utf8 =
      syntax != BLOOM_SYNTAX_LITERAL && ngram & 0x80808080 &&
      query->fallback_key_columns >> (BLOOM_INVALID_UTF8_BIT + query->column) & 1;
  return (!accepts_invalid_utf8 || bloom_key_query_add(query, BLOOM_INVALID_UTF8_KEY, error)) &&
         bloom_key_query_end_clause(query, true, error);
}

/* The first pass takes n-grams that do not overlap, since those exclude the most blocks. */
static bool add_substring_clauses(const bloom_bound_constraint *bound, bloom_key_query *query,
                                  bloom_error *error) {
  bloom_pattern_syntax syntax = BLOOM_SYNTAX_LITERAL;
  if (bloom_is_pattern(bound->constraint.op)) {
    if (bound->type != SQLITE_TEXT) {
      return true;
    }
    syntax = bound->constraint.op == BLOOM_LIKE ? BLOOM_SYNTAX_LIKE : BLOOM_SYNTAX_GLOB;
  }
  size_t pattern_size = 0;
  const uint8_t *pattern = bloom_get_text_bytes(bound->value, &pattern_size);
  bool ok = pattern || BLOOM_FAIL_NO_MEMORY(error);
  int ngram_count = 0;
  for (int pass = 0; ok && pass < 2; pass++) {
    bloom_pattern_reader reader = bloom_open_pattern(pattern, pattern_size, syntax);
    const uint8_t *run = nullptr;
    for (size_t size = 0; ok && bloom_read_literal_run(&reader, &run, &size);) {
      size_t last = size - BLOOM_NGRAM_SIZE;
      for (size_t i = 0; ok && i <= last && ngram_count < MAX_QUERY_NGRAMS; i++) {
        if ((i % BLOOM_NGRAM_SIZE == 0 || i == last) == (pass == 0)) {
          ok = add_ngram_clause(run + i, syntax, query, error);
          ngram_count++;
        }
      }
    }
  }
  return ok;
}

const bloom_column_kind *bloom_get_substrings_kind(void) {
  static const bloom_column_kind kind = {
      .module_name = "bloom_index",
      .keyword = "SUBSTRINGS",
      .example_format = "%s LIKE pattern",
      .operators = 1 << BLOOM_LIKE | 1 << BLOOM_GLOB | 1 << BLOOM_MATCH,
      .extract_keys = extract_ngram_keys,
      .keys_per_block = 4096,
      .max_rows_per_block = 1024,
      .recent_key_bits = 14,
      .has_ngrams = true,
      .add_clauses = add_substring_clauses,
  };
  return &kind;
}

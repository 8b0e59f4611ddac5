/* WORDS: one key for each word of the text, for bloom_match. */
#include "../../../core/tokenizer.h"
#include "../../common/value.h"
#include "column_kind.h"

static constexpr int MAX_QUERY_WORDS = 16; /* more would exclude no further blocks */

static bool start_tokenizer(sqlite3_value *value, bloom_tokenizer *tokenizer, bloom_error *error) {
  *tokenizer = (bloom_tokenizer){};
  tokenizer->text = bloom_get_text_bytes(value, &tokenizer->size);
  return tokenizer->text || BLOOM_FAIL_NO_MEMORY(error);
}

[[gnu::flatten]] static bool extract_word_keys(sqlite3_value *value, bloom_key_buffer *buffer,
                                               bloom_error *error) {
  if (sqlite3_value_type(value) == SQLITE_FLOAT) { /* releases of SQLite print it differently */
    return bloom_key_buffer_add_fallback(buffer, error);
  }
  bloom_tokenizer tokenizer;
  bool ok = start_tokenizer(value, &tokenizer, error);
  for (uint64_t key = 0; ok && bloom_read_next_word(&tokenizer, &key);) {
    ok = bloom_key_buffer_add_unique(buffer, key, error);
  }
  return ok;
}

static bool add_word_clauses(const bloom_bound_constraint *bound, bloom_key_query *query,
                             bloom_error *error) {
  bloom_tokenizer tokenizer;
  bool ok = start_tokenizer(bound->value, &tokenizer, error);
  uint64_t key = 0;
  for (int i = 0; ok && i < MAX_QUERY_WORDS && bloom_read_next_word(&tokenizer, &key); i++) {
    ok = bloom_key_query_add(query, key, error) && bloom_key_query_end_clause(query, true, error);
  }
  return ok;
}

const bloom_column_kind *bloom_get_words_kind(void) {
  static const bloom_column_kind kind = {
      .module_name = "bloom_index",
      .keyword = "WORDS",
      .example_format = "bloom_match(%s, phrase)",
      .operators = 1 << BLOOM_MATCH,
      .extract_keys = extract_word_keys,
      .keys_per_block = 2048,
      .max_rows_per_block = 1024,
      .recent_key_bits = 12,
      .add_clauses = add_word_clauses,
  };
  return &kind;
}

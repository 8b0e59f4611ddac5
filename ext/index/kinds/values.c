/* The default kind: one key for each whole value, for `=`, IS and IN. */
#include "column_kind.h"

[[gnu::flatten]] static bool extract_value_key(sqlite3_value *value, bloom_key_buffer *buffer,
                                               bloom_error *error) {
  bloom_index_key key;
  return bloom_read_index_key(value, &key, error) &&
         (key.kind == BLOOM_KEY_NON_CANONICAL ? bloom_key_buffer_add_fallback(buffer, error)
                                              : bloom_key_buffer_add(buffer, key.key, error));
}

static bool add_value_keys(bloom_index_key key, bloom_key_query *query, bloom_error *error) {
  return bloom_key_query_add(query, key.key, error) &&
         (key.alternate_key == key.key || bloom_key_query_add(query, key.alternate_key, error));
}

static bool add_list_clause(const bloom_value_list *list, bloom_key_query *query,
                            bloom_error *error) {
  const bloom_hash_set *keys = &list->keys;
  if (list->has_non_canonical_item || keys->count > query->max_list_size) {
    return true;
  }
  bool ok = !keys->has_zero || bloom_key_query_add(query, 0, error);
  for (size_t i = 0; ok && i < keys->capacity; i++) {
    ok = keys->slots[i] == 0 || bloom_key_query_add(query, keys->slots[i], error);
  }
  return ok && bloom_key_query_end_clause(query, list->has_number, error);
}

static bool add_value_clause(const bloom_bound_constraint *bound, bloom_key_query *query,
                             bloom_error *error) {
  if (bound->constraint.op == BLOOM_IN) {
    return add_list_clause(&bound->list, query, error);
  }
  return !bloom_is_keyed_equality(bound) ||
         (add_value_keys(bound->key, query, error) &&
          bloom_key_query_end_clause(query, bound->key.kind == BLOOM_KEY_NUMERIC, error));
}

const bloom_column_kind *bloom_get_values_kind(void) {
  static const bloom_column_kind kind = {
      .module_name = "bloom_index",
      .keyword = "",
      .example_format = "%s = value",
      .operators = 1 << BLOOM_EQUAL | 1 << BLOOM_IS | 1 << BLOOM_IN,
      .extract_keys = extract_value_key,
      .keys_per_block = 512,
      .max_rows_per_block = 512,
      .add_clauses = add_value_clause,
  };
  return &kind;
}

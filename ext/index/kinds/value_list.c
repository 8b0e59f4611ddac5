#include "value_list.h"

#include "value_key.h"

static bool add_list_item(bloom_value_list *list, sqlite3_value *value, bool is_text_column,
                          bool copies_value, bloom_error *error) {
  int type = sqlite3_value_type(value);
  list->has_numeric_type |= type == SQLITE_INTEGER || type == SQLITE_FLOAT;
  if (copies_value) {
    if (!bloom_reserve_array(&list->values, &list->value_capacity, list->value_count + 1,
                             sizeof(void *)) ||
        !(list->values[list->value_count] = sqlite3_value_dup(value))) {
      return BLOOM_FAIL_NO_MEMORY(error);
    }
    list->value_count++;
  }
  bloom_index_key key;
  if (!bloom_read_operand_key(value, is_text_column, &key, error)) {
    return false;
  }
  if (type ==
      SQLITE_TEXT) { /* SQLite has already converted the items that are compared as numbers */
    bloom_narrow_text_key(&key);
  }
  list->has_number |= key.kind == BLOOM_KEY_NUMERIC;
  list->has_non_canonical_item |= key.kind == BLOOM_KEY_NON_CANONICAL;
  return bloom_hash_set_add(&list->keys, key.key, error) &&
         (key.alternate_key == key.key ||
          bloom_hash_set_add(&list->keys, key.alternate_key, error));
}

bool bloom_value_list_read(bloom_value_list *list, sqlite3_value *operand, bool is_text_column,
                           bool copies_values, bloom_error *error) {
  sqlite3_value *value = nullptr;
  int code = sqlite3_vtab_in_first(operand, &value);
  for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(operand, &value)) {
    if (sqlite3_value_type(value) != SQLITE_NULL &&
        !add_list_item(list, value, is_text_column, copies_values, error)) {
      return false;
    }
  }
  if (code != SQLITE_DONE) {
    bloom_set_error(error, BLOOM_ERROR_SQLITE, "%s", sqlite3_errstr(code));
    error->code = code;
  }
  return code == SQLITE_DONE;
}

bool bloom_value_list_probe(const bloom_value_list *list, sqlite3_value *value, bool *may_match,
                            bloom_error *error) {
  bloom_index_key key;
  if (!bloom_read_index_key(value, &key, error)) {
    return false;
  }
  *may_match = key.kind == BLOOM_KEY_NON_CANONICAL ? list->has_number
                                                   : bloom_hash_set_contains(&list->keys, key.key);
  return true;
}

void bloom_value_list_free(bloom_value_list *list) {
  bloom_hash_set_free(&list->keys);
  for (size_t i = 0; i < list->value_count; i++) {
    sqlite3_value_free(list->values[i]);
  }
  sqlite3_free(list->values);
  *list = (bloom_value_list){};
}

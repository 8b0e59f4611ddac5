/* The values of an IN constraint, which SQLite lends only during xFilter. */
#ifndef BLOOM_VALUE_LIST_H
#define BLOOM_VALUE_LIST_H

#include "hash_set.h"

/* A zeroed struct is empty. NULL items are left out. */
typedef struct {
  bloom_hash_set keys; /* the index key of every value that may equal an item, but for the next: */
  bool has_number;     /* so a value with BLOOM_FALLBACK_KEY may too */
  bool has_non_canonical_item; /* so any value may */
  bool has_numeric_type;       /* an item is an INTEGER or a REAL */
  sqlite3_value **values;      /* copies of the items, if they were requested */
  size_t value_count;
  size_t value_capacity;
} bloom_value_list;

/* Fills the empty *list from `operand`. The caller frees it, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_value_list_read(bloom_value_list *list,
                                                        sqlite3_value *operand, bool is_text_column,
                                                        bool copies_values, bloom_error *error);

/* Sets *may_match unless `value`, which is not NULL, equals no item under any affinity or built-in
 * collation. list->has_non_canonical_item must be false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_value_list_probe(const bloom_value_list *list,
                                                         sqlite3_value *value, bool *may_match,
                                                         bloom_error *error);

BLOOM_INTERNAL void bloom_value_list_free(bloom_value_list *list);

#endif

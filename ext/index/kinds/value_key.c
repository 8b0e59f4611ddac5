#include "value_key.h"

#include "../../common/value.h"

#include <math.h>

bool bloom_read_index_key(sqlite3_value *value, bloom_index_key *key, bloom_error *error) {
  const void *bytes = "";
  size_t size = 0;
  switch (sqlite3_value_type(value)) {
  case SQLITE_INTEGER:
    *key = bloom_make_integer_index_key(sqlite3_value_int64(value));
    break;
  case SQLITE_FLOAT:
    *key = bloom_make_real_index_key(sqlite3_value_double(value));
    break;
  case SQLITE_TEXT:
    bytes = sqlite3_value_text(value);
    *key = bloom_make_text_index_key(bytes ? bytes : "");
    break;
  default:
    bytes = bloom_get_blob_bytes(value, &size);
    *key = bloom_make_blob_index_key(bytes, bytes ? size : 0);
  }
  return bytes || BLOOM_FAIL_NO_MEMORY(error);
}

bool bloom_read_operand_key(sqlite3_value *value, bool is_text_column, bloom_index_key *key,
                            bloom_error *error) {
  if (!bloom_read_index_key(value, key, error)) {
    return false;
  }
  /* A TEXT column may convert a REAL to text, which releases of SQLite do differently. */
  if (is_text_column && sqlite3_value_type(value) == SQLITE_FLOAT) {
    double real = sqlite3_value_double(value);
    if (real != trunc(real) || fabs(real) >= 1e15) {
      key->kind = BLOOM_KEY_NON_CANONICAL;
    }
  }
  return true;
}

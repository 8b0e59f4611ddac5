#include "value.h"

#include "../../core/key.h"

/* sqlite3_value_blob returns nullptr both for an empty BLOB and if expanding a zeroblob fails. */
const uint8_t *bloom_get_blob_bytes(sqlite3_value *value, size_t *size) {
  const uint8_t *bytes = sqlite3_value_blob(value);
  *size = (size_t)sqlite3_value_bytes(value);
  return *size > 0 ? bytes : (const uint8_t *)"";
}

const uint8_t *bloom_get_text_bytes(sqlite3_value *value, size_t *size) {
  if (sqlite3_value_type(value) == SQLITE_BLOB) {
    return bloom_get_blob_bytes(value, size);
  }
  const uint8_t *text = sqlite3_value_text(value);
  *size = (size_t)sqlite3_value_bytes(value);
  return text;
}

bloom_key_result bloom_read_key(sqlite3_value *value, uint64_t *key) {
  switch (sqlite3_value_type(value)) {
  case SQLITE_INTEGER:
    *key = bloom_hash_integer(sqlite3_value_int64(value));
    return BLOOM_KEY_READ;
  case SQLITE_FLOAT:
    *key = bloom_hash_real(sqlite3_value_double(value));
    return BLOOM_KEY_READ;
  case SQLITE_TEXT: {
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text) {
      return BLOOM_KEY_NO_MEMORY;
    }
    *key = bloom_hash_text(text, (size_t)sqlite3_value_bytes(value));
    return BLOOM_KEY_READ;
  }
  case SQLITE_BLOB: {
    size_t size = 0;
    const uint8_t *bytes = bloom_get_blob_bytes(value, &size);
    if (!bytes) {
      return BLOOM_KEY_NO_MEMORY;
    }
    *key = bloom_hash_blob(bytes, size);
    return BLOOM_KEY_READ;
  }
  default:
    return BLOOM_KEY_NULL;
  }
}

bloom_status bloom_parse_value(sqlite3_value *blob, bloom_filter_view *view) {
  size_t size = 0;
  const uint8_t *bytes = bloom_get_blob_bytes(blob, &size);
  return bytes ? bloom_parse_filter(bytes, size, view) : BLOOM_NO_MEMORY;
}

bool bloom_is_filter(sqlite3_value *value) {
  bloom_filter_view view;
  return sqlite3_value_type(value) == SQLITE_BLOB && bloom_parse_value(value, &view) == BLOOM_OK;
}

bool bloom_read_filter(sqlite3_value *value, bloom_filter_view *view, bloom_error *error) {
  if (sqlite3_value_type(value) != SQLITE_BLOB) {
    return BLOOM_FAIL(error, "the filter must be a BLOB, as bloom_build and bloom_new make; got %s",
                      bloom_describe_value(value).text);
  }
  bloom_status status = bloom_parse_value(value, view);
  if (status == BLOOM_OK) {
    status = bloom_verify_filter(view);
  }
  if (status == BLOOM_NO_MEMORY) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  return status == BLOOM_OK ||
         BLOOM_FAIL(error, "the filter, %s, %s", bloom_describe_value(value).text,
                    bloom_describe_corruption(status));
}

bool bloom_has_null_argument(int count, sqlite3_value **values) {
  for (int i = 0; i < count; i++) {
    if (sqlite3_value_type(values[i]) == SQLITE_NULL) {
      return true;
    }
  }
  return false;
}

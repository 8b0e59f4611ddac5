#include "cache_validator.h"

/* Opening a BLOB handle costs about as much as this many SELECTs. */
static constexpr int CHECKS_BEFORE_BLOB_HANDLE = 4;

static void close_validator_handle(bloom_cache_validator *validator) {
  sqlite3_blob *handle = validator->handle;
  validator->handle = nullptr;
  validator->check_count = 0;
  if (handle) {
    sqlite3_blob_close(handle);
  }
}

void bloom_validator_add_cursor(bloom_cache_validator *validator) { validator->cursor_count++; }

void bloom_validator_remove_cursor(bloom_cache_validator *validator) {
  if (--validator->cursor_count == 0) {
    close_validator_handle(validator);
  }
}

static bool copy_version_tag(void *state, const uint8_t *bytes, size_t size) {
  if (size >= BLOOM_VERSION_TAG_SIZE) {
    memcpy(state, bytes, BLOOM_VERSION_TAG_SIZE);
  }
  return false;
}

bool bloom_validate_row(bloom_cache_validator *validator, bloom_shadow *shadow, int64_t id,
                        const uint8_t *version_tag, bool *is_unchanged, bloom_error *error) {
  uint8_t stored_tag[BLOOM_VERSION_TAG_SIZE] = {};
  if (validator->handle) {
    /* A write to the row expires the handle, and so does a rollback that changes the schema. */
    int code = sqlite3_blob_read(validator->handle, stored_tag, sizeof stored_tag, 0);
    *is_unchanged = code == SQLITE_OK && memcmp(stored_tag, version_tag, sizeof stored_tag) == 0;
    if (!*is_unchanged) {
      close_validator_handle(validator);
    }
    return true;
  }
  if (!bloom_shadow_get(shadow, id, copy_version_tag, stored_tag, error)) {
    return false;
  }
  *is_unchanged = memcmp(stored_tag, version_tag, sizeof stored_tag) == 0;
  validator->check_count =
      *is_unchanged && validator->cursor_count > 0 ? validator->check_count + 1 : 0;
  return validator->check_count <= CHECKS_BEFORE_BLOB_HANDLE ||
         bloom_shadow_open_row(shadow, id, &validator->handle, error);
}

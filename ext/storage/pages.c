#include "pages.h"

#include "../../core/hash.h"

bloom_id_range bloom_get_extent_ids(const bloom_extent *extent) {
  return (bloom_id_range){extent->first_id,
                          extent->first_id +
                              (int64_t)((extent->size + BLOOM_PAGE_SIZE - 1) / BLOOM_PAGE_SIZE)};
}

static uint64_t compute_page_checksum(const bloom_extent *extent, int64_t id, const uint8_t *page,
                                      size_t size) {
  return bloom_hash_bytes(page, size) + extent->seed + (uint64_t)id;
}

[[nodiscard]] static bool write_page(bloom_page_writer *writer, size_t size, bloom_error *error) {
  int64_t id = bloom_get_extent_ids(&writer->extent).end - 1;
  bloom_store_u64(writer->page + size,
                  compute_page_checksum(&writer->extent, id, writer->page, size));
  return bloom_shadow_put(writer->shadow, id, writer->page, size + 8, error);
}

bool bloom_write_bytes(bloom_page_writer *writer, const uint8_t *bytes, size_t size,
                       bloom_error *error) {
  for (size_t copy_size = 0; size > 0; size -= copy_size, bytes += copy_size) {
    size_t used_size = (size_t)(writer->extent.size % BLOOM_PAGE_SIZE);
    copy_size = size < BLOOM_PAGE_SIZE - used_size ? size : BLOOM_PAGE_SIZE - used_size;
    memcpy(writer->page + used_size, bytes, copy_size);
    writer->extent.size += copy_size;
    if (used_size + copy_size == BLOOM_PAGE_SIZE && !write_page(writer, BLOOM_PAGE_SIZE, error)) {
      return false;
    }
  }
  return true;
}

bool bloom_write_u64(bloom_page_writer *writer, uint64_t word, bloom_error *error) {
  uint8_t bytes[8];
  bloom_store_u64(bytes, word);
  return bloom_write_bytes(writer, bytes, sizeof bytes, error);
}

bool bloom_finish_extent(bloom_page_writer *writer, bloom_error *error) {
  size_t used_size = (size_t)(writer->extent.size % BLOOM_PAGE_SIZE);
  return used_size == 0 || write_page(writer, used_size, error);
}

static bool is_valid_page(const bloom_extent *extent, int64_t id, const uint8_t *page,
                          size_t size) {
  return bloom_load_u64(page + size) == compute_page_checksum(extent, id, page, size);
}

bool bloom_report_bad_page(int64_t id, bloom_error *error) {
  return BLOOM_FAIL_CORRUPT(error, "page id=%lld has a wrong size or checksum", (sqlite3_int64)id);
}

typedef struct {
  const bloom_extent *extent;
  int64_t id;
  size_t size;
  uint8_t *bytes;
  bool is_valid;
} page_request;

static bool copy_page_row(void *state, const uint8_t *row, size_t size) {
  page_request *request = state;
  request->is_valid =
      size == request->size + 8 && is_valid_page(request->extent, request->id, row, request->size);
  if (request->is_valid) {
    memcpy(request->bytes, row, request->size);
  }
  return false;
}

bool bloom_read_page(bloom_shadow *shadow, const bloom_extent *extent, uint64_t offset,
                     uint8_t *bytes, bloom_error *error) {
  page_request request = {.extent = extent,
                          .id = extent->first_id + (int64_t)(offset / BLOOM_PAGE_SIZE),
                          .size = bloom_clamp_to_page_size(extent->size - offset)};
  request.bytes = bytes;
  return bloom_shadow_get(shadow, request.id, copy_page_row, &request, error) &&
         (request.is_valid || bloom_report_bad_page(request.id, error));
}

void bloom_page_reader_open(bloom_page_reader *reader, bloom_shadow *shadow) {
  reader->shadow = shadow;
  reader->handle = nullptr;
  reader->page_id = 0;
  reader->read_count = 0;
}

void bloom_page_reader_close(bloom_page_reader *reader) {
  sqlite3_blob_close(reader->handle);
  reader->handle = nullptr;
  reader->page_id = 0;
}

[[nodiscard, gnu::noinline]] static bool load_page(bloom_page_reader *reader,
                                                   const bloom_extent *extent, int64_t id,
                                                   size_t size, bloom_error *error) {
  reader->page_id = 0;
  reader->read_count++;
  if (!bloom_shadow_open_row(reader->shadow, id, &reader->handle, error)) {
    return false;
  }
  bool has_expected_size = (size_t)sqlite3_blob_bytes(reader->handle) == size + 8;
  int code = has_expected_size ? sqlite3_blob_read(reader->handle, reader->page, (int)size + 8, 0)
                               : SQLITE_OK;
  if (!bloom_sql_check(reader->shadow->db, code, error)) {
    return false;
  }
  if (!has_expected_size || !is_valid_page(extent, id, reader->page, size)) {
    return bloom_report_bad_page(id, error);
  }
  reader->page_id = id;
  return true;
}

bool bloom_get_page_bytes(bloom_page_reader *reader, const bloom_extent *extent, uint64_t offset,
                          const uint8_t **bytes, size_t *size, bloom_error *error) {
  if (offset >= extent->size) {
    return BLOOM_FAIL_CORRUPT(error, "offset %llu is outside the %llu-byte extent at id=%lld",
                              (sqlite3_uint64)offset, (sqlite3_uint64)extent->size,
                              (sqlite3_int64)extent->first_id);
  }
  int64_t id = extent->first_id + (int64_t)(offset / BLOOM_PAGE_SIZE);
  size_t page_offset = (size_t)(offset % BLOOM_PAGE_SIZE);
  size_t page_size = bloom_clamp_to_page_size(extent->size - (offset - page_offset));
  *bytes = reader->page + page_offset;
  *size = page_size - page_offset;
  return reader->page_id == id || load_page(reader, extent, id, page_size, error);
}

bool bloom_read_bytes(bloom_page_reader *reader, const bloom_extent *extent, uint64_t offset,
                      uint8_t *bytes, size_t size, bloom_error *error) {
  for (size_t copy_size = 0; size > 0; size -= copy_size, offset += copy_size, bytes += copy_size) {
    const uint8_t *stored = nullptr;
    if (!bloom_get_page_bytes(reader, extent, offset, &stored, &copy_size, error)) {
      return false;
    }
    copy_size = copy_size < size ? copy_size : size;
    memcpy(bytes, stored, copy_size);
  }
  return true;
}

bool bloom_read_u64(bloom_page_reader *reader, const bloom_extent *extent, uint64_t offset,
                    uint64_t *word, bloom_error *error) {
  uint8_t bytes[8] = {};
  bool ok = bloom_read_bytes(reader, extent, offset, bytes, sizeof bytes, error);
  *word = bloom_load_u64(bytes);
  return ok;
}

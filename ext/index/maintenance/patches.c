#include "patches.h"

#include "../../../core/format.h"

#include <stdlib.h>

/* Writing and later folding this many patches costs about as much as rebuilding one block. */
static constexpr uint64_t PATCHES_PER_BLOCK = 16;
static constexpr uint64_t MIN_FOLDED_SIZE = 64 << 10;

bool bloom_is_scattered(const bloom_manifest *manifest, const bloom_range_set *dirty) {
  bloom_rowid_range rowids = bloom_manifest_get_rowids(manifest);
  uint64_t block_span = ((uint64_t)rowids.last - (uint64_t)rowids.first) /
                        (bloom_manifest_count_summaries(manifest) + 1);
  uint64_t row_count = 0;
  uint64_t block_count = 0;
  int64_t block_start = 0;
  for (size_t i = 0; i < dirty->count; i++) {
    bloom_rowid_range range = dirty->items[i];
    row_count += (uint64_t)range.last - (uint64_t)range.first + 1;
    if (i == 0 || (uint64_t)range.first - (uint64_t)block_start > block_span) {
      block_start = range.first;
      block_count++;
    }
  }
  return block_count > PATCHES_PER_BLOCK && row_count < PATCHES_PER_BLOCK * block_count;
}

uint64_t bloom_count_blocks_to_fold(const bloom_manifest *manifest) {
  uint64_t patch_size = 0;
  uint64_t max_size = MIN_FOLDED_SIZE;
  for (size_t i = 0; i < manifest->segment_count; i++) {
    const bloom_segment *segment = &manifest->segments[i];
    *(segment->type == BLOOM_SEGMENT_PATCHES ? &patch_size : &max_size) += segment->live_size;
  }
  return patch_size <= max_size
             ? 0
             : 1 + bloom_manifest_count_summaries(manifest) * (patch_size - max_size) / patch_size;
}

static int compare_patch_keys(const void *a, const void *b) {
  uint64_t first = *(const uint64_t *)a;
  uint64_t second = *(const uint64_t *)b;
  return (first > second) - (first < second);
}

/* Fills `buffer` with the distinct keys of row `rowid`, in ascending order. */
static bool read_sorted_keys(bloom_summary_input input, int64_t rowid, bloom_key_buffer *buffer,
                             bool *exists, bloom_error *error) {
  sqlite3_stmt *row = nullptr;
  if (!bloom_select_range(input.rows, (bloom_rowid_range){rowid, rowid}, "", &row, error)) {
    return false;
  }
  bloom_key_buffer_clear(buffer);
  *exists = sqlite3_step(row) == SQLITE_ROW;
  bool ok = !*exists || bloom_extract_row_keys(input.kinds, row, buffer, error);
  if (buffer->count > 1) {
    qsort(buffer->keys, buffer->count, sizeof *buffer->keys, compare_patch_keys);
  }
  size_t distinct_count = 0;
  for (size_t i = 0; i < buffer->count; i++) {
    if (i == 0 || buffer->keys[i] != buffer->keys[i - 1]) {
      buffer->keys[distinct_count++] = buffer->keys[i];
    }
  }
  buffer->count = distinct_count;
  return bloom_sql_reset(row, error) && ok;
}

static bool write_patch(bloom_summary_input input, bloom_segment_writer *writer, int64_t rowid,
                        bloom_key_buffer *buffer, bloom_error *error) {
  bool exists = false;
  bool ok = read_sorted_keys(input, rowid, buffer, &exists, error);
  bloom_summary patch = {.params = {64 * (uint64_t)buffer->count, 0},
                         .first_rowid = rowid,
                         .last_rowid = rowid,
                         .metadata = bloom_encode_metadata(
                             (bloom_summary_metadata){.row_count = 1, .row_capacity = 1})};
  ok = ok && (!exists || bloom_segment_writer_add(writer, patch, &patch.bits, error));
  for (size_t i = 0; ok && exists && i < buffer->count; i++) {
    bloom_store_u64(patch.bits + 8 * i, buffer->keys[i]);
  }
  return ok;
}

bool bloom_write_patches(bloom_summary_input input, bloom_segment_writer *writer,
                         const bloom_range_set *dirty, const bloom_range_set *excluded,
                         bloom_error *error) {
  bloom_key_buffer buffer = {.repeat_count = 1};
  bool ok = true;
  for (size_t i = 0; ok && i < dirty->count; i++) {
    for (int64_t rowid = dirty->items[i].first; ok && rowid <= dirty->items[i].last; rowid++) {
      ok = bloom_range_set_contains(excluded, rowid) ||
           write_patch(input, writer, rowid, &buffer, error);
    }
  }
  writer->manifest->fallback_key_columns |= buffer.fallback_key_columns;
  bloom_key_buffer_free(&buffer);
  return ok;
}

bool bloom_check_patch(bloom_summary_input input, const bloom_summary *patch, bool *is_current,
                       bloom_error *error) {
  bloom_key_buffer buffer = {.repeat_count = 1};
  bool ok = read_sorted_keys(input, patch->first_rowid, &buffer, is_current, error);
  *is_current = ok && *is_current && patch->params.bit_count == 64 * (uint64_t)buffer.count;
  for (size_t i = 0; *is_current && i < buffer.count; i++) {
    *is_current = bloom_load_u64(patch->bits + 8 * i) == buffer.keys[i];
  }
  bloom_key_buffer_free(&buffer);
  return ok;
}

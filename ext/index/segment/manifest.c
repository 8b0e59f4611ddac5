#include "manifest.h"

#include "../../../core/format.h"
#include "../../../core/hash.h"
#include "../../../core/ngrams.h"

static constexpr int64_t MANIFEST_ID = 0;

/* The words that start the manifest, and those of each segment. */
enum {
  M_LAYOUT,
  M_CHECKSUM,
  M_WATERMARK,
  M_FALLBACK_COLUMNS,
  M_FINGERPRINT,
  M_VACUUM_ROWID,
  M_VACUUM_BACKLOG,
  M_FOLD_ROWID, /* layout 1 ends before this word */
  M_NGRAM_SIZE,
  M_WORD_COUNT
};
enum {
  S_FIRST_ID,
  S_SIZE,
  S_SEED,
  S_SUMMARY_COUNT,
  S_FIRST_ROWID,
  S_LAST_ROWID,
  S_SLICE_COUNT,
  S_SLICE_SIZE,
  S_UNIFORM_PARAMS,
  S_MEMORY_SIZE,
  S_LIVE_SIZE,
  S_TYPE,
  S_WORD_COUNT
};

/* No id or size is larger, so that sums of them cannot overflow. */
static constexpr uint64_t MAX_PAGE_ID = UINT64_C(1) << 60;
static constexpr uint64_t MAX_EXTENT_SIZE = UINT64_C(1) << 32;

static uint64_t compute_manifest_checksum(const uint8_t *bytes, size_t size) {
  const size_t skipped = 8 * (size_t)M_WATERMARK;
  return bloom_hash_bytes(bytes + skipped, size - skipped);
}

static size_t get_header_word_count(uint64_t layout) {
  return layout == 1 ? M_FOLD_ROWID : M_WORD_COUNT;
}

static size_t get_tombstones_size(const bloom_segment *segment) {
  return segment->live_size < segment->memory_size ? (segment->summary_count + 7) / 8 : 0;
}

static int64_t get_next_page_id(const bloom_manifest *manifest) {
  return manifest->segment_count > 0
             ? bloom_get_extent_ids(&manifest->segments[manifest->segment_count - 1].extent).end
             : MANIFEST_ID + 1;
}

/* Reading */

typedef struct {
  const uint8_t *bytes;
  size_t remaining_size;
} byte_reader;

static bool read_words(byte_reader *rest, uint64_t *words, size_t count) {
  if (rest->remaining_size < 8 * count) {
    return false;
  }
  for (size_t i = 0; i < count; i++) {
    words[i] = bloom_load_u64(rest->bytes + 8 * i);
  }
  *rest = (byte_reader){rest->bytes + 8 * count, rest->remaining_size - 8 * count};
  return true;
}

static bool is_valid_slice_layout(const bloom_segment *segment) {
  const bloom_slice_layout *slices = &segment->layout;
  bool is_consistent = slices->uniform_params.bit_count > 0
                           ? slices->slice_count == slices->uniform_params.bit_count &&
                                 slices->uniform_params.hash_count > 0 &&
                                 slices->slice_size == (segment->summary_count + 7) / 8
                           : slices->uniform_params.hash_count == 0 && slices->slice_count >= 2 &&
                                 (slices->slice_count & (slices->slice_count - 1)) == 0;
  return is_consistent && slices->slice_count < MAX_EXTENT_SIZE &&
         slices->slice_size < MAX_EXTENT_SIZE / 8 &&
         bloom_segment_get_slices_offset(segment) + slices->slice_count * slices->slice_size <=
             segment->extent.size;
}

static bloom_status parse_segment(byte_reader *rest, bloom_manifest *manifest) {
  uint64_t words[S_WORD_COUNT];
  if (!read_words(rest, words, S_WORD_COUNT) ||
      words[S_FIRST_ID] < (uint64_t)get_next_page_id(manifest) || words[S_FIRST_ID] > MAX_PAGE_ID ||
      words[S_SIZE] > MAX_EXTENT_SIZE || words[S_SUMMARY_COUNT] == 0 ||
      words[S_SUMMARY_COUNT] > BLOOM_MAX_SUMMARIES || words[S_MEMORY_SIZE] > 8 * MAX_EXTENT_SIZE ||
      words[S_LIVE_SIZE] > words[S_MEMORY_SIZE] || words[S_TYPE] > BLOOM_SEGMENT_PATCHES) {
    return BLOOM_BAD_HEADER;
  }
  bloom_segment segment = {.extent = {(int64_t)words[S_FIRST_ID], words[S_SIZE], words[S_SEED]},
                           .layout = {words[S_SLICE_COUNT], words[S_SLICE_SIZE],
                                      bloom_decode_layer_params(words[S_UNIFORM_PARAMS])},
                           .summary_count = (size_t)words[S_SUMMARY_COUNT],
                           .rowids = {(int64_t)words[S_FIRST_ROWID], (int64_t)words[S_LAST_ROWID]},
                           .memory_size = words[S_MEMORY_SIZE],
                           .live_size = words[S_LIVE_SIZE],
                           .type = (bloom_segment_type)words[S_TYPE]};
  size_t size = get_tombstones_size(&segment);
  if (!is_valid_slice_layout(&segment) || size > rest->remaining_size) {
    return BLOOM_BAD_HEADER;
  }
  if (!bloom_reserve_array(&manifest->segments, &manifest->capacity, manifest->segment_count + 1,
                           sizeof segment)) {
    return BLOOM_NO_MEMORY;
  }
  if (size > 0) {
    segment.tombstones = bloom_allocate_zeroed(size);
    if (!segment.tombstones) {
      return BLOOM_NO_MEMORY;
    }
    memcpy(segment.tombstones, rest->bytes, size);
    *rest = (byte_reader){rest->bytes + size, rest->remaining_size - size};
  }
  manifest->segments[manifest->segment_count++] = segment;
  return BLOOM_OK;
}

static bloom_status parse_manifest(const uint8_t *bytes, size_t size, bloom_manifest *manifest) {
  uint64_t layout = size >= 8 ? bloom_load_u64(bytes) : 0;
  if (layout > BLOOM_INDEX_LAYOUT && layout <= UINT8_MAX) {
    return BLOOM_UNSUPPORTED_VERSION;
  }
  byte_reader rest = {bytes, size};
  uint64_t words[M_WORD_COUNT] = {[M_NGRAM_SIZE] = BLOOM_NGRAM_SIZE};
  if (layout == 0 || layout > BLOOM_INDEX_LAYOUT ||
      !read_words(&rest, words, get_header_word_count(layout)) ||
      words[M_CHECKSUM] != compute_manifest_checksum(bytes, size)) {
    return BLOOM_BAD_HEADER;
  }
  if (words[M_NGRAM_SIZE] != BLOOM_NGRAM_SIZE) {
    return BLOOM_UNSUPPORTED_VERSION;
  }
  *manifest = (bloom_manifest){.layout = (unsigned)layout,
                               .watermark = (int64_t)words[M_WATERMARK],
                               .fallback_key_columns = words[M_FALLBACK_COLUMNS],
                               .schema_fingerprint = words[M_FINGERPRINT],
                               .vacuum_next_rowid = (int64_t)words[M_VACUUM_ROWID],
                               .vacuum_backlog = words[M_VACUUM_BACKLOG],
                               .fold_next_rowid = (int64_t)words[M_FOLD_ROWID]};
  bloom_status status = BLOOM_OK;
  while (status == BLOOM_OK && rest.remaining_size > 0) {
    status = parse_segment(&rest, manifest);
  }
  return status;
}

typedef struct {
  bloom_manifest *manifest;
  bloom_status status;
} manifest_reader;

static bool parse_manifest_row(void *state, const uint8_t *bytes, size_t size) {
  manifest_reader *reader = state;
  reader->status = parse_manifest(bytes, size, reader->manifest);
  return false;
}

bool bloom_manifest_read(bloom_shadow *shadow, bloom_manifest *manifest, bloom_error *error) {
  manifest_reader reader = {manifest, BLOOM_OK};
  *manifest = (bloom_manifest){};
  if (!bloom_shadow_get(shadow, MANIFEST_ID, parse_manifest_row, &reader, error)) {
    return error->kind == BLOOM_ERROR_CORRUPT; /* the shadow table has been dropped or altered */
  }
  return reader.status == BLOOM_OK ||
         (reader.status == BLOOM_NO_MEMORY
              ? BLOOM_FAIL_NO_MEMORY(error)
              : bloom_report_unreadable_row(reader.status, "the manifest", error));
}

bool bloom_manifest_seek(bloom_page_reader *reader, const bloom_manifest *manifest, int64_t rowid,
                         bloom_summary *entry, bool *is_found, bloom_error *error) {
  *is_found = false;
  for (size_t i = 0; i < manifest->segment_count; i++) {
    const bloom_segment *segment = &manifest->segments[i];
    size_t index = segment->summary_count;
    bloom_summary next = {};
    bool may_be_nearer = segment->type != BLOOM_SEGMENT_PATCHES &&
                         (!*is_found || segment->rowids.first < entry->first_rowid);
    if ((may_be_nearer && !bloom_segment_seek(reader, segment, rowid, &index, error)) ||
        (index < segment->summary_count &&
         !bloom_segment_read_entry(reader, segment, index, &next, error))) {
      return false;
    }
    if (index < segment->summary_count && next.last_rowid >= rowid &&
        (!*is_found || next.first_rowid < entry->first_rowid)) {
      *entry = next;
      *is_found = true;
    }
  }
  return true;
}

bloom_rowid_range bloom_manifest_get_rowids(const bloom_manifest *manifest) {
  bloom_rowid_range all = {INT64_MAX, INT64_MIN};
  for (size_t i = 0; i < manifest->segment_count; i++) {
    bloom_rowid_range rowids = manifest->segments[i].rowids;
    if (manifest->segments[i].type != BLOOM_SEGMENT_PATCHES) {
      all.first = rowids.first < all.first ? rowids.first : all.first;
      all.last = rowids.last > all.last ? rowids.last : all.last;
    }
  }
  return all.first <= all.last ? all : (bloom_rowid_range){};
}

uint64_t bloom_manifest_count_summaries(const bloom_manifest *manifest) {
  uint64_t summaries = 0;
  for (size_t i = 0; i < manifest->segment_count; i++) {
    const bloom_segment *segment = &manifest->segments[i];
    summaries += segment->type == BLOOM_SEGMENT_PATCHES ? 0 : segment->summary_count;
  }
  return summaries;
}

/* Writing */

static uint8_t *write_words(uint8_t *position, const uint64_t *words, size_t count) {
  for (size_t i = 0; i < count; i++) {
    bloom_store_u64(position + 8 * i, words[i]);
  }
  return position + 8 * count;
}

static uint8_t *write_segment(uint8_t *position, const bloom_segment *segment) {
  const uint64_t words[S_WORD_COUNT] = {
      [S_FIRST_ID] = (uint64_t)segment->extent.first_id,
      [S_SIZE] = segment->extent.size,
      [S_SEED] = segment->extent.seed,
      [S_SUMMARY_COUNT] = segment->summary_count,
      [S_FIRST_ROWID] = (uint64_t)segment->rowids.first,
      [S_LAST_ROWID] = (uint64_t)segment->rowids.last,
      [S_SLICE_COUNT] = segment->layout.slice_count,
      [S_SLICE_SIZE] = segment->layout.slice_size,
      [S_UNIFORM_PARAMS] = bloom_encode_layer_params(segment->layout.uniform_params),
      [S_MEMORY_SIZE] = segment->memory_size,
      [S_LIVE_SIZE] = segment->live_size,
      [S_TYPE] = segment->type};
  position = write_words(position, words, S_WORD_COUNT);
  if (get_tombstones_size(segment) > 0) {
    memcpy(position, segment->tombstones, get_tombstones_size(segment));
  }
  return position + get_tombstones_size(segment);
}

static bool delete_unreferenced_rows(bloom_shadow *shadow, const bloom_manifest *manifest,
                                     bloom_error *error) {
  bloom_id_range gap = {MANIFEST_ID + 1, INT64_MAX};
  for (size_t i = 0; i < manifest->segment_count; i++) {
    bloom_id_range rows = bloom_get_extent_ids(&manifest->segments[i].extent);
    if (manifest->segments[i].live_size > 0) {
      if (gap.first < rows.first &&
          !bloom_shadow_delete(shadow, (bloom_id_range){gap.first, rows.first}, error)) {
        return false;
      }
      gap.first = rows.end;
    }
  }
  return bloom_shadow_delete(shadow, gap, error);
}

bool bloom_manifest_write(bloom_shadow *shadow, const bloom_manifest *manifest,
                          bloom_error *error) {
  size_t size = 8 * get_header_word_count(manifest->layout);
  for (size_t i = 0; i < manifest->segment_count; i++) {
    size += manifest->segments[i].live_size > 0
                ? sizeof(uint64_t[S_WORD_COUNT]) + get_tombstones_size(&manifest->segments[i])
                : 0;
  }
  uint8_t *bytes = bloom_allocate_zeroed(size);
  if (!bytes) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  const uint64_t words[M_WORD_COUNT] = {[M_LAYOUT] = manifest->layout,
                                        [M_WATERMARK] = (uint64_t)manifest->watermark,
                                        [M_FALLBACK_COLUMNS] = manifest->fallback_key_columns,
                                        [M_FINGERPRINT] = manifest->schema_fingerprint,
                                        [M_VACUUM_ROWID] = (uint64_t)manifest->vacuum_next_rowid,
                                        [M_VACUUM_BACKLOG] = manifest->vacuum_backlog,
                                        [M_FOLD_ROWID] = (uint64_t)manifest->fold_next_rowid,
                                        [M_NGRAM_SIZE] = BLOOM_NGRAM_SIZE};
  uint8_t *position = write_words(bytes, words, get_header_word_count(manifest->layout));
  for (size_t i = 0; i < manifest->segment_count; i++) {
    position = manifest->segments[i].live_size > 0 ? write_segment(position, &manifest->segments[i])
                                                   : position;
  }
  bloom_store_u64(bytes + 8 * (size_t)M_CHECKSUM, compute_manifest_checksum(bytes, size));
  bool ok = bloom_shadow_put(shadow, MANIFEST_ID, bytes, size, error);
  sqlite3_free(bytes);
  return ok && delete_unreferenced_rows(shadow, manifest, error);
}

bool bloom_manifest_add_segment(bloom_shadow *shadow, bloom_manifest *manifest,
                                bloom_summary *summaries, size_t count, bloom_summary_loader loader,
                                bloom_error *error) {
  bloom_segment segment;
  if (!bloom_reserve_array(&manifest->segments, &manifest->capacity, manifest->segment_count + 1,
                           sizeof segment)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (!bloom_segment_write(shadow, get_next_page_id(manifest), summaries, count, loader, &segment,
                           error)) {
    return false;
  }
  manifest->segments[manifest->segment_count++] = segment;
  return true;
}

void bloom_manifest_free(bloom_manifest *manifest) {
  for (size_t i = 0; i < manifest->segment_count; i++) {
    sqlite3_free(manifest->segments[i].tombstones);
  }
  sqlite3_free(manifest->segments);
  *manifest = (bloom_manifest){};
}

#include "segment.h"

#include "../../../core/format.h"
#include "../../../core/key.h"

#include <stdlib.h>

/* Slices are encoded this many bytes at a time, which stay in the CPU cache. */
static constexpr uint64_t SLICE_BATCH_SIZE = 512 << 10;
static constexpr size_t ENTRY_SIZE = 24;

uint64_t bloom_segment_get_params_offset(const bloom_segment *segment) {
  return ENTRY_SIZE * (uint64_t)segment->summary_count;
}

uint64_t bloom_segment_get_slices_offset(const bloom_segment *segment) {
  return bloom_segment_get_params_offset(segment) +
         (segment->layout.uniform_params.bit_count > 0 ? 0 : 8 * segment->summary_count);
}

bloom_key_lists bloom_segment_get_key_lists(const bloom_segment *segment) {
  uint64_t slices_size = segment->layout.slice_count * segment->layout.slice_size;
  return (bloom_key_lists){&segment->extent, bloom_segment_get_slices_offset(segment) + slices_size,
                           segment->summary_count};
}

uint64_t bloom_get_summary_memory_size(bloom_layer_params params) {
  return 64 + bloom_get_layer_size(params);
}

uint64_t bloom_hash_summary(const bloom_summary *summary) {
  return summary->bits
             ? bloom_hash_blob(summary->bits, (size_t)bloom_get_layer_size(summary->params))
             : summary->content_hash;
}

/* Steps an empty batch through the slices before `end`. Returns false after the last, or with no
 * memory. */
static bool advance_slice_batch(const bloom_slice_layout *layout, uint64_t end,
                                bloom_slice_batch *batch) {
  uint64_t max_count = (SLICE_BATCH_SIZE / (layout->slice_size + 1) + 8) / 8 * 8;
  batch->first += batch->count;
  batch->count = end - batch->first < max_count ? end - batch->first : max_count;
  if (!batch->bytes) {
    batch->bytes = bloom_allocate_zeroed((size_t)(batch->count * layout->slice_size));
  }
  return batch->bytes && batch->count > 0 && layout->slice_size > 0;
}

static bool free_slice_batch(bloom_slice_batch *batch, bool ok, bloom_error *error) {
  ok = ok && (batch->bytes || BLOOM_FAIL_NO_MEMORY(error));
  sqlite3_free(batch->bytes);
  return ok;
}

/* Writing */

static int compare_summaries(const void *a, const void *b) {
  int64_t first = ((const bloom_summary *)a)->first_rowid;
  int64_t second = ((const bloom_summary *)b)->first_rowid;
  return (first > second) - (first < second);
}

static bool write_entries(bloom_page_writer *writer, const bloom_segment *segment,
                          const bloom_summary *summaries, bloom_error *error) {
  bool ok = true;
  for (size_t i = 0; ok && i < segment->summary_count; i++) {
    ok = bloom_write_u64(writer, (uint64_t)summaries[i].first_rowid, error) &&
         bloom_write_u64(writer, (uint64_t)summaries[i].last_rowid, error) &&
         bloom_write_u64(writer, summaries[i].metadata, error);
  }
  for (size_t i = 0;
       ok && segment->layout.uniform_params.bit_count == 0 && i < segment->summary_count; i++) {
    ok = bloom_write_u64(writer, bloom_encode_layer_params(summaries[i].params), error);
  }
  return ok;
}

static bool write_slice_range(bloom_page_writer *writer, const bloom_segment *segment,
                              const bloom_summary *summaries, bloom_slice_batch range,
                              bloom_error *error) {
  bloom_slice_batch batch = {.first = range.first};
  bool ok = true;
  while (ok && advance_slice_batch(&segment->layout, range.first + range.count, &batch)) {
    size_t size = (size_t)(batch.count * segment->layout.slice_size);
    memset(batch.bytes, 0, size);
    bloom_encode_slices(&segment->layout, summaries, segment->summary_count, batch);
    ok = bloom_write_bytes(writer, batch.bytes, size, error);
  }
  return free_slice_batch(&batch, ok, error);
}

static bool is_deferred_layer(const bloom_summary *summary) {
  return !summary->bits && summary->params.hash_count > 0;
}

/* Copies `summaries` to `loaded`, and reads into `buffer` the bytes of each deferred layer that the
 * slices of `range` contain. */
static bool load_layer_ranges(const bloom_segment *segment, const bloom_summary *summaries,
                              bloom_summary_loader loader, bloom_slice_batch range,
                              bloom_summary *loaded, uint8_t *buffer, bloom_error *error) {
  bool ok = true;
  for (size_t i = 0; ok && i < segment->summary_count; i++) {
    loaded[i] = summaries[i];
    if (is_deferred_layer(&summaries[i])) {
      bloom_byte_range bytes =
          bloom_get_encoded_range(&segment->layout, summaries[i].params, range);
      ok = loader.read_bits(loader.state, &summaries[i], bytes, buffer, error);
      loaded[i].bits = buffer;
      loaded[i].first_byte = bytes.offset;
      buffer += bytes.size;
    }
  }
  return ok;
}

/* Transposes deferred layers in passes, each of as many slices as fit in loader.buffer_size. */
static bool write_slices(bloom_page_writer *writer, const bloom_segment *segment,
                         const bloom_summary *summaries, bloom_summary_loader loader,
                         bloom_error *error) {
  const bloom_slice_layout *layout = &segment->layout;
  size_t count = segment->summary_count;
  bool has_deferred_layers = false;
  for (size_t i = 0; i < count; i++) {
    has_deferred_layers |= is_deferred_layer(&summaries[i]);
  }
  if (!has_deferred_layers) {
    return write_slice_range(writer, segment, summaries,
                             (bloom_slice_batch){.count = layout->slice_count}, error);
  }
  uint64_t max_count = (loader.buffer_size / layout->slice_size + 8) / 8 * 8;
  max_count = max_count < layout->slice_count ? max_count : layout->slice_count;
  uint8_t *buffer = sqlite3_malloc64(max_count * layout->slice_size + count * BLOOM_RANGE_PADDING);
  bloom_summary *loaded = sqlite3_malloc64(count * sizeof *loaded);
  bool ok = (buffer && loaded) || BLOOM_FAIL_NO_MEMORY(error);
  /* SQLite follows a BLOB's overflow pages from its start, so the shortest pass is the first. */
  bloom_slice_batch range = {.count = ((layout->slice_count - 1) % max_count + 8) / 8 * 8};
  for (; ok && range.first < layout->slice_count;
       range.first += range.count, range.count = max_count) {
    uint64_t remaining_count = layout->slice_count - range.first;
    range.count = range.count < remaining_count ? range.count : remaining_count;
    ok = load_layer_ranges(segment, summaries, loader, range, loaded, buffer, error) &&
         write_slice_range(writer, segment, loaded, range, error);
  }
  sqlite3_free(loaded);
  sqlite3_free(buffer);
  return ok;
}

bool bloom_segment_write(bloom_shadow *shadow, int64_t first_id, bloom_summary *summaries,
                         size_t count, bloom_summary_loader loader, bloom_segment *segment,
                         bloom_error *error) {
  qsort(summaries, count, sizeof *summaries, compare_summaries);
  *segment = (bloom_segment){.layout = bloom_choose_slice_layout(summaries, count),
                             .summary_count = count,
                             .rowids = {summaries[0].first_rowid, summaries[count - 1].last_rowid}};
  bloom_page_writer writer = {.shadow = shadow, .extent.first_id = first_id};
  for (size_t i = 0; i < count; i++) {
    uint64_t contents = bloom_hash_summary(&summaries[i]);
    writer.extent.seed = bloom_hash_integer(
        (int64_t)(writer.extent.seed ^ contents ^ (uint64_t)summaries[i].first_rowid));
    segment->memory_size += bloom_get_summary_memory_size(summaries[i].params);
  }
  segment->live_size = segment->memory_size;
  bool ok = write_entries(&writer, segment, summaries, error) &&
            write_slices(&writer, segment, summaries, loader, error) &&
            bloom_write_key_lists(&writer, summaries, count, loader, error) &&
            bloom_finish_extent(&writer, error);
  segment->extent = writer.extent;
  return ok;
}

/* Reading */

bool bloom_segment_read_entry(bloom_page_reader *reader, const bloom_segment *segment, size_t index,
                              bloom_summary *entry, bloom_error *error) {
  uint8_t bytes[ENTRY_SIZE];
  if (!bloom_read_bytes(reader, &segment->extent, sizeof bytes * index, bytes, sizeof bytes,
                        error)) {
    return false;
  }
  entry->first_rowid = (int64_t)bloom_load_u64(bytes);
  entry->last_rowid = (int64_t)bloom_load_u64(bytes + 8);
  entry->metadata = bloom_load_u64(bytes + 16);
  return (entry->first_rowid <= entry->last_rowid && entry->last_rowid < INT64_MAX) ||
         BLOOM_FAIL_CORRUPT(error, "summary %d has an invalid rowid range", (int)index);
}

static bool read_layer_params(bloom_page_reader *reader, const bloom_segment *segment, size_t index,
                              bloom_layer_params *params, bloom_error *error) {
  uint64_t word = bloom_encode_layer_params(segment->layout.uniform_params);
  bool ok = word != 0 ||
            bloom_read_u64(reader, &segment->extent,
                           bloom_segment_get_params_offset(segment) + 8 * index, &word, error);
  *params = bloom_decode_layer_params(word);
  return ok;
}

/* The layers must fit in the extent, so that corrupt parameters cannot cause a large allocation. */
static bool load_entries(bloom_page_reader *reader, const bloom_segment *segment,
                         bloom_summary *summaries, bloom_error *error) {
  bool ok = true;
  for (size_t i = 0; ok && i < segment->summary_count; i++) {
    ok = bloom_segment_read_entry(reader, segment, i, &summaries[i], error);
  }
  uint64_t remaining_size = segment->extent.size;
  for (size_t i = 0; ok && i < segment->summary_count; i++) {
    ok = read_layer_params(reader, segment, i, &summaries[i].params, error);
    uint64_t size = bloom_get_layer_size(summaries[i].params);
    ok = ok && ((size <= remaining_size && (size > 0 || summaries[i].params.hash_count == 0)) ||
                BLOOM_FAIL_CORRUPT(error, "a segment is shorter than its summaries"));
    if (ok) {
      remaining_size -= size;
      summaries[i].bits = bloom_allocate_zeroed((size_t)size);
      ok = summaries[i].bits || BLOOM_FAIL_NO_MEMORY(error);
    }
  }
  return ok;
}

bool bloom_segment_load(bloom_shadow *shadow, const bloom_segment *segment,
                        bloom_summary *summaries, bloom_error *error) {
  const bloom_slice_layout *layout = &segment->layout;
  bloom_slice_batch batch = {};
  bloom_page_reader reader;
  bloom_page_reader_open(&reader, shadow);
  bool ok = load_entries(&reader, segment, summaries, error);
  while (ok && advance_slice_batch(layout, layout->slice_count, &batch)) {
    ok = bloom_read_bytes(&reader, &segment->extent,
                          bloom_segment_get_slices_offset(segment) +
                              batch.first * layout->slice_size,
                          batch.bytes, (size_t)(batch.count * layout->slice_size), error);
    bloom_decode_slices(layout, summaries, segment->summary_count, batch);
  }
  ok = free_slice_batch(&batch, ok, error) &&
       bloom_load_key_lists(&reader, bloom_segment_get_key_lists(segment), summaries, error);
  bloom_page_reader_close(&reader);
  return ok;
}

bool bloom_segment_seek(bloom_page_reader *reader, const bloom_segment *segment, int64_t rowid,
                        size_t *index, bloom_error *error) {
  size_t low = rowid > segment->rowids.last || segment->live_size == 0 ? segment->summary_count : 0;
  size_t high = rowid > segment->rowids.first ? segment->summary_count : low;
  while (low < high) {
    size_t middle = (low + high) / 2;
    bloom_summary entry;
    if (!bloom_segment_read_entry(reader, segment, middle, &entry, error)) {
      return false;
    }
    if (entry.last_rowid < rowid) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  while (low < segment->summary_count && bloom_segment_is_deleted(segment, low)) {
    low++;
  }
  *index = low;
  return true;
}

static bool add_tombstone(bloom_page_reader *reader, bloom_segment *segment, size_t index,
                          bloom_error *error) {
  bloom_layer_params params;
  segment->tombstones = segment->tombstones
                            ? segment->tombstones
                            : bloom_allocate_zeroed((segment->summary_count + 7) / 8);
  if (!segment->tombstones) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  if (!read_layer_params(reader, segment, index, &params, error)) {
    return false;
  }
  uint64_t memory_size = bloom_get_summary_memory_size(params);
  segment->tombstones[index / 8] |= (uint8_t)(1 << index % 8);
  segment->live_size -= memory_size < segment->live_size ? memory_size : segment->live_size;
  return true;
}

bool bloom_segment_delete_summaries(bloom_page_reader *reader, bloom_segment *segment,
                                    bloom_rowid_range range, bloom_error *error) {
  if (range.last < segment->rowids.first) {
    return true;
  }
  if (range.first <= segment->rowids.first && segment->rowids.last <= range.last) {
    segment->live_size = 0;
  }
  size_t index = 0;
  bool ok = bloom_segment_seek(reader, segment, range.first, &index, error);
  for (; ok && index < segment->summary_count; index++) {
    bloom_summary entry;
    ok = bloom_segment_read_entry(reader, segment, index, &entry, error);
    if (!ok || entry.last_rowid > range.last) {
      break;
    }
    ok = entry.first_rowid < range.first || bloom_segment_is_deleted(segment, index) ||
         add_tombstone(reader, segment, index, error);
  }
  return ok;
}

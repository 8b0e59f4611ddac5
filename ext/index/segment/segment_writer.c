#include "segment_writer.h"

#include "../../../core/format.h"

/* Summaries that are decoded from a segment cannot be deferred. So a merge that would hold more
 * than this many bytes reads the segment's rows from writer->source instead. */
static constexpr uint64_t MAX_DECODED_SIZE = 8 << 20;

static void free_summaries(bloom_segment_writer *writer) {
  for (size_t i = 0; i < writer->summary_count; i++) {
    sqlite3_free(writer->summaries[i].bits);
  }
  writer->summary_count = 0;
  writer->memory_size = 0;
  writer->deferred_size = 0;
  writer->is_deferring = false;
}

static uint64_t get_resident_size(const bloom_segment_writer *writer) {
  return writer->memory_size - writer->deferred_size;
}

static void defer_summary(bloom_segment_writer *writer, bloom_summary *summary) {
  summary->content_hash = bloom_hash_summary(summary);
  summary->bits = nullptr;
  writer->deferred_size += bloom_get_layer_size(summary->params);
}

/* Defers every summary that can be read again, unless `memory_size` more bytes fit in memory. */
static void limit_resident_size(bloom_segment_writer *writer, uint64_t memory_size) {
  if (!writer->source || writer->is_deferring ||
      get_resident_size(writer) + memory_size <= writer->source->loader.buffer_size) {
    return;
  }
  writer->is_deferring = true;
  for (size_t i = 0; i < writer->summary_count; i++) {
    uint8_t *bits = writer->summaries[i].bits;
    if (writer->summaries[i].source_offset > 0) {
      defer_summary(writer, &writer->summaries[i]);
      sqlite3_free(bits);
    }
  }
}

static bool flush_segment(bloom_segment_writer *writer, bloom_error *error) {
  bloom_manifest *manifest = writer->manifest;
  bloom_summary_loader loader = {};
  if (writer->is_deferring) {
    loader = writer->source->loader;
    loader.buffer_size -= get_resident_size(writer); /* about MAX_DECODED_SIZE at most */
  }
  bool ok = writer->summary_count == 0 ||
            bloom_manifest_add_segment(writer->shadow, manifest, writer->summaries,
                                       writer->summary_count, loader, error);
  if (ok && writer->summary_count > 0) {
    manifest->segments[manifest->segment_count - 1].type = writer->type;
  }
  free_summaries(writer);
  return ok;
}

static bool has_capacity(const bloom_segment_writer *writer, size_t count, uint64_t memory_size) {
  return writer->summary_count + count <= BLOOM_MAX_SUMMARIES &&
         writer->memory_size + memory_size <= writer->max_size;
}

bool bloom_segment_writer_reserve(bloom_segment_writer *writer, uint64_t memory_size,
                                  bloom_error *error) {
  bool ok = has_capacity(writer, 0, memory_size) || flush_segment(writer, error);
  limit_resident_size(writer, memory_size);
  return ok;
}

/* Leaves `count` zeroed slots after the summaries. */
static bool reserve_slots(bloom_segment_writer *writer, size_t count, uint64_t memory_size,
                          bloom_error *error) {
  if (!has_capacity(writer, count, memory_size) && !flush_segment(writer, error)) {
    return false;
  }
  if (!bloom_reserve_array(&writer->summaries, &writer->capacity, writer->summary_count + count,
                           sizeof *writer->summaries)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  memset(writer->summaries + writer->summary_count, 0, count * sizeof *writer->summaries);
  return true;
}

/* Appends `summary`, whose bits the caller then allocates or defers. */
static bool append_summary(bloom_segment_writer *writer, bloom_summary summary,
                           bloom_error *error) {
  uint64_t memory_size = bloom_get_summary_memory_size(summary.params);
  if (!reserve_slots(writer, 1, memory_size, error)) {
    return false;
  }
  writer->summaries[writer->summary_count++] = summary;
  writer->memory_size += memory_size;
  writer->added_count++;
  writer->added_size += memory_size;
  return true;
}

static uint8_t *allocate_bits(bloom_summary *summary) {
  return summary->bits = bloom_allocate_zeroed((size_t)bloom_get_layer_size(summary->params));
}

bool bloom_segment_writer_add(bloom_segment_writer *writer, bloom_summary summary, uint8_t **bits,
                              bloom_error *error) {
  if (!append_summary(writer, summary, error)) {
    return false;
  }
  *bits = allocate_bits(&writer->summaries[writer->summary_count - 1]);
  return *bits || BLOOM_FAIL_NO_MEMORY(error);
}

bool bloom_segment_writer_copy(bloom_segment_writer *writer, bloom_summary summary,
                               bloom_error *error) {
  if (!append_summary(writer, summary, error)) {
    return false;
  }
  bloom_summary *copy = &writer->summaries[writer->summary_count - 1];
  if (writer->is_deferring && summary.source_offset > 0) {
    defer_summary(writer, copy);
    return true;
  }
  if (!allocate_bits(copy)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  memcpy(copy->bits, summary.bits, (size_t)bloom_get_layer_size(summary.params));
  return true;
}

/* The writer must have a free slot for each summary of `segment`. */
static bool decode_live_summaries(bloom_segment_writer *writer, const bloom_segment *segment,
                                  bloom_error *error) {
  bloom_summary *loaded = writer->summaries + writer->summary_count;
  bool ok = bloom_segment_load(writer->shadow, segment, loaded, error);
  for (size_t i = 0; i < segment->summary_count; i++) {
    if (bloom_segment_is_deleted(segment, i)) {
      sqlite3_free(loaded[i].bits);
    } else {
      writer->memory_size += bloom_get_summary_memory_size(loaded[i].params);
      writer->summaries[writer->summary_count++] = loaded[i];
    }
  }
  return ok;
}

/* A row's summaries are adjacent, but some of its layers may be in another segment. */
static bool reread_live_summaries(bloom_segment_writer *writer, const bloom_segment *segment,
                                  bloom_error *error) {
  const bloom_summary_source *source = writer->source;
  bloom_page_reader reader;
  bloom_page_reader_open(&reader, writer->shadow);
  int64_t rowid = 0;
  uint32_t layer_mask = 0;
  bool ok = true;
  for (size_t i = 0; ok && i < segment->summary_count; i++) {
    if (bloom_segment_is_deleted(segment, i)) {
      continue;
    }
    bloom_summary entry = {};
    ok = bloom_segment_read_entry(&reader, segment, i, &entry, error);
    if (ok && layer_mask != 0 && entry.first_rowid != rowid) {
      ok = source->add_layers(source->loader.state, writer, rowid, layer_mask, error);
      layer_mask = 0;
    }
    uint32_t layer_index = bloom_decode_metadata(entry.metadata).layer_index;
    ok = ok && (layer_index < BLOOM_MAX_LAYERS ||
                BLOOM_FAIL_CORRUPT(error, "summary %d has an invalid layer index", (int)i));
    rowid = entry.first_rowid;
    layer_mask |= ok ? UINT32_C(1) << layer_index : 0;
  }
  bloom_page_reader_close(&reader);
  return ok && (layer_mask == 0 ||
                source->add_layers(source->loader.state, writer, rowid, layer_mask, error));
}

/* Moves a segment's live summaries into the writer. */
static bool merge_segment(bloom_segment_writer *writer, size_t segment_index, bloom_error *error) {
  const bloom_segment old =
      writer->manifest->segments[segment_index]; /* flushing moves the array */
  if (!reserve_slots(writer, old.summary_count, old.memory_size, error)) {
    return false;
  }
  limit_resident_size(writer, 2 * old.memory_size); /* with SQLite's copy of a row */
  bool ok = writer->source && get_resident_size(writer) + old.memory_size > MAX_DECODED_SIZE
                ? reread_live_summaries(writer, &old, error)
                : decode_live_summaries(writer, &old, error);
  writer->manifest->segments[segment_index].live_size = 0;
  return ok;
}

static bool can_merge(const bloom_segment_writer *writer, const bloom_segment *segment) {
  return segment->live_size > 0 && segment->type == writer->type &&
         segment->memory_size <= writer->max_size;
}

/* Returns the index of the smallest segment that is worth merging, or the number of segments. */
static size_t find_segment_to_merge(const bloom_segment_writer *writer) {
  const bloom_manifest *manifest = writer->manifest;
  size_t best = manifest->segment_count;
  uint64_t max_live_size = writer->memory_size + writer->memory_size / 2;
  for (size_t i = 0; i < manifest->segment_count; i++) {
    const bloom_segment *segment = &manifest->segments[i];
    if (can_merge(writer, segment) && segment->live_size <= max_live_size &&
        has_capacity(writer, segment->summary_count, segment->memory_size)) {
      best = i;
      max_live_size = segment->live_size;
    }
  }
  return best;
}

static bool should_rewrite(const bloom_segment *segment, bool is_incremental) {
  uint64_t deleted_size = segment->memory_size - segment->live_size;
  return (is_incremental || deleted_size < 8 << 10 ? 4 : 16) * deleted_size > segment->memory_size;
}

bool bloom_segment_writer_finish(bloom_segment_writer *writer, bool is_incremental,
                                 bloom_error *error) {
  const bloom_manifest *manifest = writer->manifest;
  size_t max_rewrite_count = is_incremental ? 1 : SIZE_MAX;
  bool ok = true;
  for (size_t i = 0; ok && max_rewrite_count > 0 && i < manifest->segment_count; i++) {
    const bloom_segment *segment = &manifest->segments[i];
    if (can_merge(writer, segment) && should_rewrite(segment, is_incremental)) {
      ok = merge_segment(writer, i, error);
      max_rewrite_count--;
    }
  }
  for (size_t next = 0; ok && (next = find_segment_to_merge(writer)) < manifest->segment_count;) {
    ok = merge_segment(writer, next, error);
  }
  return ok && flush_segment(writer, error);
}

void bloom_segment_writer_free(bloom_segment_writer *writer) {
  free_summaries(writer);
  sqlite3_free(writer->summaries);
}

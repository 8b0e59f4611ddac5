/* A bloom_catalog has one summary for each layer or key list of each row's filter. NULL has a
 * summary that contains every key. So has an invalid filter, but its row_count of 0 makes a query
 * read it, and then fail. */
#include "summarizer.h"

/* With the writer's arrays and SQLite's default page cache, a refresh stays below 64 MB. */
static constexpr uint64_t FILTER_BUFFER_SIZE = 52 << 20;
static constexpr uint32_t ALL_LAYERS = UINT32_MAX;

/* Fills in the summaries of row `rowid`, which borrow the bytes of `filter`, and returns their
 * number. */
static size_t get_filter_summaries(int64_t rowid, const bloom_filter_view *filter, bool is_valid,
                                   bloom_summary summaries[BLOOM_MAX_LAYERS]) {
  static const uint8_t set_bit = 1;
  bloom_summary_metadata metadata = {.row_count = is_valid, .row_capacity = 1};
  summaries[0] = (bloom_summary){.params = {1, 1},
                                 .bits = (uint8_t *)&set_bit,
                                 .first_rowid = rowid,
                                 .last_rowid = rowid,
                                 .metadata = bloom_encode_metadata(metadata)};
  if (!is_valid || !filter->blob) {
    return 1;
  }
  /* With no layer, it is a key list. */
  uint8_t *bits = (uint8_t *)filter->blob + filter->header_size;
  summaries[0].bits = bits;
  summaries[0].source_offset = filter->header_size;
  summaries[0].params = (bloom_layer_params){8 * (uint64_t)(filter->size - filter->header_size), 0};
  for (unsigned layer = 0; layer < filter->layer_count; layer++) {
    metadata.layer_index = layer;
    summaries[layer] = (bloom_summary){.params = bloom_view_get_layer_params(filter, layer),
                                       .bits = bits,
                                       .first_rowid = rowid,
                                       .last_rowid = rowid,
                                       .metadata = bloom_encode_metadata(metadata),
                                       .source_offset = (uint64_t)(bits - filter->blob)};
    bits += bloom_get_layer_size(summaries[layer].params);
  }
  return filter->layer_count > 0 ? filter->layer_count : 1;
}

/* Adds those summaries of `value` whose bits are set in `layer_mask`. */
static bool add_filter_summaries(bloom_segment_writer *writer, int64_t rowid, sqlite3_value *value,
                                 uint32_t layer_mask, bool accepts_invalid, bloom_error *error) {
  bloom_filter_view filter;
  bool is_valid = bloom_parse_stored_filter(rowid, value, &filter, error);
  if (!is_valid && (!accepts_invalid || error->kind != BLOOM_ERROR_INVALID)) {
    return false;
  }
  bloom_summary summaries[BLOOM_MAX_LAYERS];
  size_t count = get_filter_summaries(rowid, &filter, is_valid, summaries);
  /* A filter that is too large to copy is a segment by itself. */
  if (is_valid && layer_mask == ALL_LAYERS && 2 * (uint64_t)filter.size > writer->max_size) {
    writer->added_size += filter.size;
    return bloom_manifest_add_segment(writer->shadow, writer->manifest, summaries, count,
                                      (bloom_summary_loader){}, error);
  }
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++) {
    ok = !(layer_mask >> i & 1) || bloom_segment_writer_copy(writer, summaries[i], error);
  }
  return ok;
}

/* An invalid filter is accepted, since a merge only moves the summary that it already has. */
static bool add_stored_layers(void *state, bloom_segment_writer *writer, int64_t rowid,
                              uint32_t layer_mask, bloom_error *error) {
  bloom_source_rows *rows = ((bloom_filter_reader *)state)->caller_rows;
  sqlite3_value *value = nullptr;
  bool ok = bloom_fetch_value(rows, rowid, &value, error) &&
            (!value || add_filter_summaries(writer, rowid, value, layer_mask, true, error));
  bloom_release_value(rows);
  return ok;
}

static bool read_stored_bits(void *state, const bloom_summary *summary, bloom_byte_range range,
                             uint8_t *bytes, bloom_error *error) {
  return bloom_read_filter_bytes(state, summary->first_rowid, summary->source_offset + range.offset,
                                 bytes, (size_t)range.size, error);
}

bloom_summary_source bloom_get_filter_source(bloom_filter_reader *reader) {
  return (bloom_summary_source){{read_stored_bits, reader, FILTER_BUFFER_SIZE}, add_stored_layers};
}

static bool summarize_filters(bloom_summary_input input, bloom_segment_writer *writer,
                              bloom_rowid_range *range, bloom_summary_limits limits,
                              bloom_error *error) {
  sqlite3_stmt *row = nullptr;
  if (!bloom_select_range(input.rows, *range, "length", &row, error)) {
    return false;
  }
  bool ok = true;
  while (ok && writer->added_size < limits.max_added_size && sqlite3_step(row) == SQLITE_ROW) {
    int64_t rowid = sqlite3_column_int64(row, 0);
    uint64_t size = (uint64_t)sqlite3_column_int64(row, 1);
    sqlite3_value *value = nullptr;
    range->first = rowid + 1;
    /* Reserves memory for SQLite's copy of the filter and for the writer's. */
    ok = bloom_segment_writer_reserve(writer, 2 * size, error) &&
         bloom_fetch_value(input.rows, rowid, &value, error) &&
         (!value || add_filter_summaries(writer, rowid, value, ALL_LAYERS,
                                         limits.accepts_invalid_values, error));
    bloom_release_value(input.rows);
  }
  return bloom_sql_reset(row, error) && ok;
}

static bool check_filter(bloom_summary_input input, const bloom_summary *summary,
                         const bloom_range_set *pending, int64_t *row_count, bloom_error *error) {
  int64_t rowid = summary->first_rowid;
  sqlite3_value *value = nullptr;
  bloom_filter_view filter;
  bool ok = bloom_range_set_contains(pending, rowid) ||
            bloom_fetch_value(input.rows, rowid, &value, error);
  if (value && (ok = bloom_parse_stored_filter(rowid, value, &filter, error))) {
    bloom_summary expected[BLOOM_MAX_LAYERS];
    uint32_t layer = bloom_decode_metadata(summary->metadata).layer_index;
    ok = (layer < get_filter_summaries(rowid, &filter, true, expected) &&
          bloom_layer_params_equal(expected[layer].params, summary->params) &&
          memcmp(expected[layer].bits, summary->bits,
                 (size_t)bloom_get_layer_size(summary->params)) == 0) ||
         BLOOM_FAIL_STALE_SUMMARY(error, rowid);
    /* A row counts by its last layer, so that an added layer is detected. */
    *row_count += layer + 1 >= filter.layer_count;
  }
  bloom_release_value(input.rows);
  return ok;
}

const bloom_summarizer *bloom_get_filter_summarizer(void) {
  /* Filters are much larger than blocks' summaries, and a search pays for each segment. */
  static const bloom_summarizer summarizer = {224 << 20, summarize_filters, check_filter};
  return &summarizer;
}

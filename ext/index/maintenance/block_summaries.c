/* A bloom_index divides its table into blocks of consecutive rows. A block's summary is one layer
 * that holds the keys of all of its rows. */
#include "../../../core/ngrams.h"
#include "../../../core/sizing.h"
#include "summarizer.h"

/* The block that is being filled. */
typedef struct {
  const bloom_column_kinds *kinds;
  bloom_segment_writer *writer;
  double fpr;
  bloom_layer_params params;
  int64_t first_rowid;
  int64_t row_count;
  bloom_key_buffer buffer;
} block_builder;

/* A search reads a page for each hash. Two thirds of the optimal number take 5% more bits. */
static bloom_layer_params choose_block_params(const bloom_column_kinds *kinds, size_t key_count,
                                              double fpr) {
  unsigned hash_count =
      kinds->has_ngrams ? BLOOM_NGRAM_HASH_COUNT : (2 * bloom_compute_optimal_hashes(fpr) + 2) / 3;
  uint64_t bit_count = bloom_compute_min_bits((double)key_count, hash_count,
                                              kinds->has_ngrams ? BLOOM_NGRAM_FPR : fpr);
  return (bloom_layer_params){(bit_count + 63) / 64 * 64, hash_count};
}

/* A single row with more keys than a block holds gets an oversized summary. */
static bool finish_block(block_builder *block, int64_t last_rowid, bloom_error *error) {
  const bloom_column_kinds *kinds = block->kinds;
  size_t key_count = block->buffer.count;
  bool is_oversized = key_count > kinds->keys_per_block;
  int64_t row_capacity = is_oversized ? 1
                                      : block->row_count * (int64_t)kinds->keys_per_block /
                                            (int64_t)(key_count > 0 ? key_count : 1);
  bloom_summary_metadata metadata = {.row_count = (uint16_t)block->row_count,
                                     .row_capacity =
                                         (uint16_t)(row_capacity < kinds->max_rows_per_block
                                                        ? row_capacity
                                                        : kinds->max_rows_per_block)};
  bloom_summary summary = {
      .params = is_oversized ? choose_block_params(kinds, key_count, block->fpr) : block->params,
      .first_rowid = block->first_rowid,
      .last_rowid = last_rowid,
      .metadata = bloom_encode_metadata(metadata)};
  if (!bloom_segment_writer_add(is_oversized ? block->writer->oversized : block->writer, summary,
                                &summary.bits, error)) {
    return false;
  }
  bloom_layer_set(summary.bits, summary.params, block->buffer.keys, key_count);
  block->writer->manifest->fallback_key_columns |= block->buffer.fallback_key_columns;
  block->row_count = 0;
  bloom_key_buffer_clear(&block->buffer);
  return true;
}

/* Adds the keys of `row` and sets *is_added, unless the block is too full. */
static bool try_add_row(block_builder *block, sqlite3_stmt *row, int64_t max_row_count,
                        bool *is_added, bloom_error *error) {
  size_t max_key_count = block->kinds->keys_per_block;
  size_t previous_count = block->buffer.count;
  *is_added = block->row_count < max_row_count && previous_count <= max_key_count;
  if (*is_added && !bloom_extract_row_keys(block->kinds, row, &block->buffer, error)) {
    return false;
  }
  *is_added = *is_added && (block->buffer.count <= max_key_count || block->row_count == 0);
  block->buffer.count = *is_added ? block->buffer.count : previous_count;
  block->row_count += *is_added;
  return true;
}

[[gnu::flatten]] static bool summarize_blocks(bloom_summary_input input,
                                              bloom_segment_writer *writer,
                                              bloom_rowid_range *range, bloom_summary_limits limits,
                                              bloom_error *error) {
  double fpr = input.rows->definition->fpr;
  block_builder block = {.kinds = input.kinds,
                         .writer = writer,
                         .fpr = fpr,
                         .params =
                             choose_block_params(input.kinds, input.kinds->keys_per_block, fpr)};
  sqlite3_stmt *row = nullptr;
  if (!bloom_select_range(input.rows, *range, "", &row, error)) {
    return false;
  }
  bool ok = bloom_open_block_buffer(input.kinds, input.rows->table->is_utf8, &block.buffer, error);
  while (ok && sqlite3_step(row) == SQLITE_ROW) {
    bool is_added = false;
    ok = block.row_count == 0 ||
         try_add_row(&block, row, limits.max_rows_per_summary, &is_added, error);
    if (ok && !is_added) {
      range->first = sqlite3_column_int64(row, 0);
      ok = block.row_count == 0 || finish_block(&block, range->first - 1, error);
      if (bloom_get_added_size(writer) >= limits.max_added_size) {
        break;
      }
      block.first_rowid = range->first;
      ok = ok && try_add_row(&block, row, limits.max_rows_per_summary, &is_added, error);
    }
  }
  ok = bloom_sql_reset(row, error) && ok;
  if (ok && block.row_count > 0) {
    range->first = range->last + 1;
    ok = finish_block(&block, range->last, error);
  }
  bloom_key_buffer_free(&block.buffer);
  return ok;
}

static bool check_block(bloom_summary_input input, const bloom_summary *summary,
                        const bloom_range_set *pending, int64_t *row_count, bloom_error *error) {
  bloom_key_buffer buffer;
  sqlite3_stmt *row = nullptr;
  if (!bloom_select_range(input.rows, bloom_get_summary_range(summary), "", &row, error)) {
    return false;
  }
  bool ok = bloom_open_block_buffer(input.kinds, input.rows->table->is_utf8, &buffer, error);
  while (ok && sqlite3_step(row) == SQLITE_ROW) {
    int64_t rowid = sqlite3_column_int64(row, 0);
    if (bloom_range_set_contains(pending, rowid)) {
      continue;
    }
    ++*row_count;
    buffer.count = 0;
    ok = bloom_extract_row_keys(input.kinds, row, &buffer, error);
    for (size_t i = 0; ok && i < buffer.count; i++) {
      ok = bloom_layer_test(summary->bits, summary->params, buffer.keys[i]) ||
           BLOOM_FAIL_STALE_SUMMARY(error, rowid);
    }
  }
  bloom_key_buffer_free(&buffer);
  return bloom_sql_reset(row, error) && ok;
}

/* N-grams take 15 times the space of one value, and a search pays for each segment. */
const bloom_summarizer *bloom_get_block_summarizer(bool has_ngrams) {
  static const bloom_summarizer summarizers[] = {
      {BLOOM_DEFAULT_SEGMENT_SIZE, summarize_blocks, check_block},
      {2 * BLOOM_DEFAULT_SEGMENT_SIZE, summarize_blocks, check_block}};
  return &summarizers[has_ngrams];
}

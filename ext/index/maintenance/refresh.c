/* A refresh chooses rowid ranges to rebuild, deletes their summaries, and writes new ones. Each
 * range consists of whole summaries, so live summaries never overlap, apart from patches. */
#include "refresh.h"

#include "../source/tracking.h"
#include "patches.h"

#include <math.h>

static constexpr uint64_t VACUUM_BATCH_SIZE = 8; /* summaries */
static constexpr size_t MAX_PATCHED_RANGES = 1 << 15;

/* The maximum rowid is never summarized, so that last + 1 cannot overflow. */
static constexpr int64_t MAX_SUMMARIZED_ROWID = INT64_MAX - 1;

typedef struct {
  size_t max_dirty_ranges;
  uint64_t max_appended_size; /* of the summaries of rows past the watermark */
  bool is_incremental;
} refresh_limits;

static constexpr refresh_limits INCREMENTAL_LIMITS = {1024, 256 << 10, true};
static constexpr refresh_limits NO_LIMITS = {SIZE_MAX, INT64_MAX, false};

typedef struct {
  bloom_source *source;
  const bloom_column_kinds *kinds;
  bloom_manifest *manifest;
  refresh_limits limits;
  bloom_page_reader reader;
  bloom_range_set rebuild_ranges;
  bloom_range_set patched_rows;
  int64_t first_remaining_dirty_rowid;
  int64_t max_rowid;
} refresh_state;

static bool seek_summary(refresh_state *state, int64_t rowid, bloom_summary *summary,
                         bool *is_found, bloom_error *error) {
  return bloom_manifest_seek(&state->reader, state->manifest, rowid, summary, is_found, error);
}

static bool add_rebuild_range(refresh_state *state, int64_t first, int64_t last,
                              bloom_error *error) {
  return bloom_range_set_add(&state->rebuild_ranges, (bloom_rowid_range){first, last}, error);
}

/* A dirty row is rebuilt with its block or, if it is in none, with the next. */
static bool find_dirty_blocks(refresh_state *state, bloom_error *error) {
  bloom_range_set dirty = {};
  int64_t *next_rowid = &state->first_remaining_dirty_rowid;
  bool ok = true;
  *next_rowid = INT64_MIN;
  for (size_t i = 0; ok && i < state->limits.max_dirty_ranges; i++) {
    dirty.count = 0;
    ok = bloom_read_dirty_rowids(&state->source->dirty, *next_rowid, 1, 0, &dirty, next_rowid,
                                 error);
    if (!ok || dirty.count == 0) {
      break;
    }
    int64_t rowid = dirty.items[0].first;
    bloom_summary summary;
    bool is_found = false;
    ok = seek_summary(state, rowid, &summary, &is_found, error);
    int64_t first = is_found && summary.first_rowid < rowid ? summary.first_rowid : rowid;
    int64_t last = is_found ? summary.last_rowid : MAX_SUMMARIZED_ROWID;
    ok = ok && add_rebuild_range(state, first, last, error);
    *next_rowid = last + 1;
  }
  bloom_range_set_free(&dirty);
  return ok;
}

/* Chooses between patching the dirty rows and rebuilding their blocks. */
static bool find_dirty_rows(refresh_state *state, bloom_error *error) {
  bloom_range_set *rows = &state->patched_rows;
  if (state->manifest->layout > 1 && state->kinds->has_patches) {
    if (!bloom_read_dirty_rowids(&state->source->dirty, INT64_MIN, MAX_PATCHED_RANGES, 0, rows,
                                 &state->first_remaining_dirty_rowid, error)) {
      return false;
    }
    if (state->first_remaining_dirty_rowid == INT64_MAX &&
        bloom_is_scattered(state->manifest, rows)) {
      return true;
    }
  }
  rows->count = 0;
  return find_dirty_blocks(state, error);
}

/* Takes the blocks in turn, so that each has collected the most patches when it is rebuilt. */
static bool find_blocks_to_fold(refresh_state *state, bloom_error *error) {
  bloom_manifest *manifest = state->manifest;
  uint64_t count = bloom_count_blocks_to_fold(manifest);
  bool ok = true;
  for (uint64_t i = 0; ok && i < count && i < state->limits.max_dirty_ranges; i++) {
    int64_t first = manifest->fold_next_rowid;
    bloom_summary summary;
    bool is_found = false;
    ok = seek_summary(state, first, &summary, &is_found, error);
    first = is_found && summary.first_rowid < first ? summary.first_rowid : first;
    int64_t last =
        is_found ? summary.last_rowid : manifest->watermark - (manifest->watermark > first);
    ok = ok && ((!is_found && manifest->watermark <= first) ||
                add_rebuild_range(state, first, last, error));
    manifest->fold_next_rowid = is_found ? last + 1 : INT64_MIN;
  }
  return ok;
}

/* Counts the rows of the next VACUUM_BATCH_SIZE summaries, since no trigger records deletes, and
 * rebuilds them if the rows would fit in 75% as many. Reduces manifest->vacuum_backlog by
 * VACUUM_BATCH_SIZE, or by a quarter of that if any summary has lost rows. */
static bool find_underfilled_blocks(refresh_state *state, bloom_error *error) {
  bloom_manifest *manifest = state->manifest;
  bloom_rowid_range batch = {};
  double needed_blocks = 0;
  bool has_deleted_rows = false;
  unsigned summary_count = 0;
  for (bool is_found = true; is_found && summary_count < VACUUM_BATCH_SIZE;
       summary_count += is_found) {
    bloom_summary summary;
    int64_t row_count = 0;
    if (!seek_summary(state, manifest->vacuum_next_rowid, &summary, &is_found, error) ||
        (is_found && !bloom_count_rows(&state->source->rows, bloom_get_summary_range(&summary),
                                       &row_count, error))) {
      return false;
    }
    manifest->vacuum_next_rowid = is_found ? summary.last_rowid + 1 : INT64_MIN;
    if (is_found) {
      bloom_summary_metadata metadata = bloom_decode_metadata(summary.metadata);
      batch = (bloom_rowid_range){summary_count == 0 ? summary.first_rowid : batch.first,
                                  summary.last_rowid};
      has_deleted_rows |= row_count < metadata.row_count;
      needed_blocks += (double)row_count / metadata.row_capacity;
    }
  }
  manifest->vacuum_backlog -= has_deleted_rows ? VACUUM_BATCH_SIZE / 4 : VACUUM_BATCH_SIZE;
  return summary_count == 0 || ceil(needed_blocks) > 0.75 * summary_count ||
         add_rebuild_range(state, batch.first, batch.last, error);
}

/* Finds the summaries before the first row, which a retention window leaves, and the rows past the
 * watermark, with the last block if it has capacity or has lost its end. SQLite reuses the rowids
 * of deleted last rows, so the watermark then moves back. */
static bool find_changed_ends(refresh_state *state, bloom_error *error) {
  int64_t watermark = state->manifest->watermark;
  bloom_rowid_range extent;
  if (!bloom_read_rowid_extent(&state->source->rows, &extent, error)) {
    return false;
  }
  state->max_rowid = extent.last;
  if (extent.first > extent.last) {
    return add_rebuild_range(state, INT64_MIN, MAX_SUMMARIZED_ROWID, error);
  }
  bloom_summary summary;
  bool is_found = false;
  if (!seek_summary(state, extent.first, &summary, &is_found, error)) {
    return false;
  }
  int64_t first_kept =
      is_found && summary.first_rowid < extent.first ? summary.first_rowid : extent.first;
  if (first_kept > INT64_MIN && !add_rebuild_range(state, INT64_MIN, first_kept - 1, error)) {
    return false;
  }
  if (watermark > INT64_MIN && extent.last == watermark - 1) {
    return true;
  }
  int64_t tail_start = extent.last < watermark ? extent.last + 1 : watermark;
  is_found = false;
  if (tail_start > INT64_MIN && !seek_summary(state, tail_start - 1, &summary, &is_found, error)) {
    return false;
  }
  if (is_found && summary.first_rowid < tail_start) {
    bloom_summary_metadata metadata = bloom_decode_metadata(summary.metadata);
    if (summary.last_rowid >= tail_start || metadata.row_count < metadata.row_capacity) {
      tail_start = summary.first_rowid;
    }
  }
  return tail_start > MAX_SUMMARIZED_ROWID ||
         add_rebuild_range(state, tail_start, MAX_SUMMARIZED_ROWID, error);
}

/* Fills state->rebuild_ranges, and deletes the summaries in them. */
static bool choose_rebuild_ranges(refresh_state *state, bloom_error *error) {
  bloom_manifest *manifest = state->manifest;
  uint64_t summary_count = bloom_manifest_count_summaries(manifest);
  uint64_t max_backlog = state->limits.max_dirty_ranges < summary_count
                             ? state->limits.max_dirty_ranges
                             : summary_count + VACUUM_BATCH_SIZE;
  bool ok = find_dirty_rows(state, error) && find_changed_ends(state, error) &&
            find_blocks_to_fold(state, error);
  if (manifest->vacuum_backlog > max_backlog) {
    manifest->vacuum_backlog = max_backlog;
  }
  while (ok && manifest->vacuum_backlog >= VACUUM_BATCH_SIZE) {
    ok = find_underfilled_blocks(state, error);
  }
  bloom_range_set_normalize(&state->rebuild_ranges);
  for (size_t i = 0; ok && i < manifest->segment_count; i++) {
    for (size_t j = 0; ok && j < state->rebuild_ranges.count; j++) {
      ok = bloom_segment_delete_summaries(&state->reader, &manifest->segments[i],
                                          state->rebuild_ranges.items[j], error);
    }
  }
  return ok;
}

/* The last range sets the watermark. Any other is divided evenly among its blocks, so that each has
 * capacity for the next insert. */
static bool rebuild_range(refresh_state *state, bloom_segment_writer *writer,
                          bloom_rowid_range range, bloom_error *error) {
  const bloom_summarizer *summarizer = bloom_get_summarizer(state->kinds);
  bloom_summary_input input = {&state->source->rows, state->kinds};
  bloom_summary_limits limits = {state->kinds->max_rows_per_block, UINT64_MAX,
                                 state->limits.is_incremental};
  if (range.last == MAX_SUMMARIZED_ROWID) {
    range.last = state->max_rowid < range.last ? state->max_rowid : range.last;
    limits.max_added_size = bloom_get_added_size(writer) + state->limits.max_appended_size;
    bool ok = summarizer->summarize_range(input, writer, &range, limits, error);
    state->manifest->watermark = range.first;
    return ok;
  }
  int64_t row_count = 0;
  if (!bloom_count_rows(input.rows, range, &row_count, error)) {
    return false;
  }
  if (row_count == 0) {
    return true;
  }
  int64_t block_count = (row_count - 1) / limits.max_rows_per_summary + 1;
  limits.max_rows_per_summary = (row_count - 1) / block_count + 1;
  return summarizer->summarize_range(input, writer, &range, limits, error);
}

static bool run_refresh(bloom_source *source, const bloom_column_kinds *kinds,
                        bloom_manifest *manifest, refresh_limits limits, bloom_error *error) {
  refresh_state state = {.source = source, .kinds = kinds, .manifest = manifest, .limits = limits};
  bloom_segment_writer writer = {.shadow = source->shadow,
                                 .manifest = manifest,
                                 .max_size = limits.is_incremental
                                                 ? BLOOM_DEFAULT_SEGMENT_SIZE
                                                 : bloom_get_summarizer(kinds)->max_segment_size};
  bloom_segment_writer oversized = writer;
  bloom_segment_writer patches = writer;
  oversized.max_size = BLOOM_DEFAULT_SEGMENT_SIZE / 2;
  oversized.type = BLOOM_SEGMENT_OVERSIZED;
  patches.type = BLOOM_SEGMENT_PATCHES;
  writer.oversized = &oversized;
  bloom_filter_reader filter_reader =
      bloom_create_filter_reader(&source->rows, source->shadow->schema);
  bloom_summary_source filter_source = bloom_get_filter_source(&filter_reader);
  /* An incremental refresh may leave dirty rows, and its segments fit in memory. */
  writer.source = kinds->stores_filters && !limits.is_incremental ? &filter_source : nullptr;
  bool is_first_build = manifest->segment_count == 0;
  bloom_page_reader_open(&state.reader, source->shadow);
  bool ok = choose_rebuild_ranges(&state, error);
  bloom_page_reader_close(&state.reader);
  for (size_t i = 0; ok && i < state.rebuild_ranges.count; i++) {
    ok = rebuild_range(&state, &writer, state.rebuild_ranges.items[i], error);
  }
  /* Each new summary pays for checking an old one for deleted rows. */
  manifest->vacuum_backlog += is_first_build ? 0 : writer.added_count + oversized.added_count;
  /* A dirty rowid may be deleted only after the manifest that covers its row is stored. */
  ok = ok && bloom_segment_writer_finish(&writer, limits.is_incremental, error) &&
       bloom_segment_writer_finish(&oversized, limits.is_incremental, error) &&
       bloom_write_patches((bloom_summary_input){&source->rows, kinds}, &patches,
                           &state.patched_rows, &state.rebuild_ranges, error) &&
       bloom_segment_writer_finish(&patches, limits.is_incremental, error) &&
       bloom_manifest_write(source->shadow, manifest, error) &&
       bloom_clear_dirty_rowids(&source->dirty, state.first_remaining_dirty_rowid,
                                manifest->watermark, error);
  bloom_filter_reader_close(&filter_reader);
  bloom_segment_writer_free(&patches);
  bloom_range_set_free(&state.patched_rows);
  bloom_segment_writer_free(&writer);
  bloom_segment_writer_free(&oversized);
  bloom_range_set_free(&state.rebuild_ranges);
  return ok;
}

/* An empty manifest is stored first, since it is correct whatever the triggers have missed. */
static bool rebuild_from_empty(bloom_source *source, const bloom_column_kinds *kinds,
                               bool may_exist, refresh_limits limits, bloom_error *error) {
  bloom_manifest manifest = {.layout = source->ddl.layout,
                             .watermark = INT64_MIN,
                             .vacuum_next_rowid = INT64_MIN,
                             .fold_next_rowid = INT64_MIN};
  bool ok = bloom_manifest_write(source->shadow, &manifest, error) &&
            bloom_install_tracking(source, may_exist, &manifest, error) &&
            run_refresh(source, kinds, &manifest, limits, error);
  bloom_manifest_free(&manifest);
  return ok;
}

bool bloom_build_index(bloom_source *source, const bloom_column_kinds *kinds, bool may_exist,
                       bloom_error *error) {
  return (!may_exist || bloom_source_validate(source, error)) &&
         bloom_check_columns_readable(&source->rows, error) &&
         bloom_shadow_create(source->shadow, may_exist, error) &&
         rebuild_from_empty(source, kinds, may_exist, NO_LIMITS, error);
}

bool bloom_refresh_index(bloom_source *source, const bloom_column_kinds *kinds,
                         bloom_error *error) {
  bloom_manifest manifest;
  const char *invalid_reason = nullptr;
  bool ok = bloom_load_index_state(source, &manifest, &invalid_reason, error) &&
            bloom_check_columns_readable(&source->rows, error);
  manifest.vacuum_backlog += VACUUM_BATCH_SIZE;
  ok = ok && (invalid_reason ? bloom_build_index(source, kinds, true, error)
                             : run_refresh(source, kinds, &manifest, NO_LIMITS, error));
  /* A large refresh clears its own backlog, so that the next small one is quick. */
  ok = ok && (invalid_reason || manifest.vacuum_backlog / 2 < VACUUM_BATCH_SIZE ||
              run_refresh(source, kinds, &manifest, NO_LIMITS, error));
  bloom_manifest_free(&manifest);
  return ok;
}

bool bloom_refresh_incrementally(bloom_source *source, const bloom_column_kinds *kinds,
                                 bloom_error *error) {
  bloom_manifest manifest;
  const char *invalid_reason = nullptr;
  bool ok = bloom_load_index_state(source, &manifest, &invalid_reason, error) &&
            bloom_check_columns_readable(&source->rows, error);
  if (ok && !source->validation.invalid_reason) { /* a trigger must not change the schema */
    ok = invalid_reason ? rebuild_from_empty(source, kinds, true, INCREMENTAL_LIMITS, error)
                        : run_refresh(source, kinds, &manifest, INCREMENTAL_LIMITS, error);
  }
  bloom_manifest_free(&manifest);
  return ok || error->kind == BLOOM_ERROR_CORRUPT || error->kind == BLOOM_ERROR_NEWER_FORMAT ||
         error->kind == BLOOM_ERROR_SCHEMA || error->kind == BLOOM_ERROR_HIDDEN_COLUMN;
}

#include "status.h"

#include "patches.h"

typedef struct {
  bloom_manifest manifest;
  const char *invalid_reason;
  bloom_range_set pending;
  int64_t row_count;
  int64_t pending_count;
} index_stats;

static bool count_pending_rows(bloom_source *source, index_stats *stats, bloom_error *error) {
  bool ok = true;
  stats->pending_count = 0;
  bloom_range_set_normalize(&stats->pending);
  for (size_t i = 0; ok && i < stats->pending.count; i++) {
    int64_t row_count = 0;
    ok = bloom_count_rows(&source->rows, stats->pending.items[i], &row_count, error);
    stats->pending_count += row_count;
  }
  return ok;
}

/* The caller frees *stats, also on failure. */
static bool compute_index_stats(bloom_source *source, index_stats *stats, bloom_error *error) {
  int64_t next_rowid = 0;
  *stats = (index_stats){};
  bool ok = bloom_load_index_state(source, &stats->manifest, &stats->invalid_reason, error);
  bloom_rowid_range tail = {stats->invalid_reason ? INT64_MIN : stats->manifest.watermark,
                            INT64_MAX};
  return ok &&
         (stats->invalid_reason || bloom_read_dirty_rowids(&source->dirty, INT64_MIN, SIZE_MAX, 0,
                                                           &stats->pending, &next_rowid, error)) &&
         bloom_range_set_add(&stats->pending, tail, error) &&
         bloom_sql_execute(source->shadow->db, &stats->row_count, error, "SELECT count(*) FROM %s",
                           source->table.qualified_name);
}

static void free_index_stats(index_stats *stats) {
  bloom_manifest_free(&stats->manifest);
  bloom_range_set_free(&stats->pending);
}

bool bloom_append_status(bloom_source *source, const bloom_column_kinds *kinds, sqlite3_str *json,
                         bloom_error *error) {
  index_stats stats;
  bool ok = compute_index_stats(source, &stats, error) && count_pending_rows(source, &stats, error);
  uint64_t stored_size = 0;
  for (size_t i = 0; i < stats.manifest.segment_count; i++) {
    const bloom_extent *extent = &stats.manifest.segments[i].extent;
    bloom_id_range pages = bloom_get_extent_ids(extent);
    stored_size += extent->size + 8 * (uint64_t)(pages.end - pages.first);
  }
  sqlite3_str_appendf(
      json, "{\"covered\":%lld,\"waiting\":%lld,\"bytes\":%llu,\"groups\":%lld,\"scans\":",
      (sqlite3_int64)(stats.row_count - stats.pending_count), (sqlite3_int64)stats.pending_count,
      (sqlite3_uint64)stored_size, (sqlite3_int64)stats.manifest.segment_count);
  if (stats.invalid_reason) {
    sqlite3_str_appendf(json, "\"%s; run SELECT bloom_refresh()\"}", stats.invalid_reason);
  } else if (kinds->stores_filters || bloom_sqlite_supports_vtab_in()) {
    sqlite3_str_appendall(json, "null}");
  } else {
    sqlite3_str_appendall(json, "\"for = and IN, which need SQLite 3.38 or later; write IS\"}");
  }
  free_index_stats(&stats);
  return ok;
}

/* The rows that a check has found to be covered. */
typedef struct {
  bloom_summary_input input;
  bloom_range_set *skipped; /* rows that blocks need not cover */
  bloom_range_set patched;
  int64_t row_count;
} check_state;

static bool check_any_summary(check_state *state, const bloom_segment *segment,
                              const bloom_summary *summary, bloom_error *error) {
  if (segment->type != BLOOM_SEGMENT_PATCHES) {
    return bloom_get_summarizer(state->input.kinds)
        ->check_summary(state->input, summary, state->skipped, &state->row_count, error);
  }
  bool is_current = false;
  return bloom_check_patch(state->input, summary, &is_current, error) &&
         (!is_current ||
          bloom_range_set_add(&state->patched, bloom_get_summary_range(summary), error));
}

static bool check_segment(bloom_shadow *shadow, const bloom_segment *segment, check_state *state,
                          bloom_error *error) {
  bloom_summary *summaries = bloom_allocate_zeroed(segment->summary_count * sizeof *summaries);
  if (!summaries) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  bool ok = bloom_segment_load(shadow, segment, summaries, error);
  for (size_t i = 0; i < segment->summary_count; i++) {
    ok = ok && (bloom_segment_is_deleted(segment, i) ||
                check_any_summary(state, segment, &summaries[i], error));
    sqlite3_free(summaries[i].bits);
  }
  sqlite3_free(summaries);
  return ok;
}

static bool check_segments(bloom_source *source, const bloom_manifest *manifest, bool are_patches,
                           check_state *state, bloom_error *error) {
  bool ok = true;
  for (size_t i = 0; ok && i < manifest->segment_count; i++) {
    ok = (manifest->segments[i].type == BLOOM_SEGMENT_PATCHES) != are_patches ||
         check_segment(source->shadow, &manifest->segments[i], state, error);
  }
  return ok;
}

bool bloom_check_index(bloom_source *source, const bloom_column_kinds *kinds, bloom_error *error) {
  index_stats stats;
  check_state state = {.input = {&source->rows, kinds}, .skipped = &stats.pending};
  bool ok =
      compute_index_stats(source, &stats, error) &&
      bloom_check_columns_readable(&source->rows, error) &&
      check_segments(source, &stats.manifest, true, &state, error) &&
      bloom_range_set_add(&state.patched,
                          (bloom_rowid_range){BLOOM_UNTRACKED_ROWID, BLOOM_UNTRACKED_ROWID}, error);
  for (size_t i = 0; ok && i < state.patched.count; i++) {
    ok = bloom_range_set_add(&stats.pending, state.patched.items[i], error);
  }
  ok = ok && count_pending_rows(source, &stats, error) &&
       check_segments(source, &stats.manifest, false, &state, error) &&
       (state.row_count == stats.row_count - stats.pending_count ||
        BLOOM_FAIL_CORRUPT(error, "the summaries cover %lld rows; expected %lld",
                           (sqlite3_int64)state.row_count,
                           (sqlite3_int64)(stats.row_count - stats.pending_count)));
  bloom_range_set_free(&state.patched);
  free_index_stats(&stats);
  return ok;
}

/* Reading both ends of each segment detects lost or copied pages at a fixed cost. */
static bool check_segment_ends(bloom_shadow *shadow, const bloom_manifest *manifest,
                               bloom_error *error) {
  bloom_page_reader reader;
  bloom_page_reader_open(&reader, shadow);
  bool ok = true;
  for (size_t i = 0; ok && i < manifest->segment_count; i++) {
    const bloom_extent *extent = &manifest->segments[i].extent;
    uint8_t byte = 0;
    ok = bloom_read_bytes(&reader, extent, 0, &byte, 1, error) &&
         bloom_read_bytes(&reader, extent, extent->size - 1, &byte, 1, error);
  }
  bloom_page_reader_close(&reader);
  return ok;
}

bool bloom_check_refreshable(bloom_source *source, bool *is_refreshable, bloom_error *error) {
  bloom_manifest manifest;
  const char *invalid_reason = nullptr;
  bool ok = bloom_load_index_state(source, &manifest, &invalid_reason, error) &&
            check_segment_ends(source->shadow, &manifest, error);
  *is_refreshable = ok && source->validation.is_schema_current && manifest.layout > 0;
  bloom_manifest_free(&manifest);
  return ok || error->kind == BLOOM_ERROR_CORRUPT;
}

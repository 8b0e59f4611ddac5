#include "search.h"

#include "internal_sql.h"

/* Past this many ranges of dirty rows, the rest of the table is scanned, which bounds the memory.
 */
static constexpr size_t MAX_DIRTY_RANGES = 1 << 18;
static constexpr uint64_t PAGE_READ_COST = 50;

typedef struct {
  const bloom_lookup *lookup;
  const bloom_key_query *query;
  bloom_page_reader reader;
  bloom_candidates *candidates;
  double rowids_per_summary; /* on average */
  uint64_t rows_per_summary; /* of the latest candidate */
} search_state;

static double get_range_size(bloom_rowid_range range) {
  return (double)((uint64_t)range.last - (uint64_t)range.first) + 1;
}

/* Whether reading the segment's whole range is about as cheap as reading its `matches`, which saves
 * reading their entries. A catalog's result must be exact. */
static bool is_mostly_matched(const search_state *state, const bloom_segment *segment,
                              const bloom_summary_bitmap *matches) {
  double match_count =
      (double)bloom_layer_count_bits(matches->bits, (segment->summary_count + 7) / 8);
  return !state->lookup->context->kinds->stores_filters && segment->type != BLOOM_SEGMENT_PATCHES &&
         match_count > 64 &&
         match_count * state->rowids_per_summary > 0.7 * get_range_size(segment->rowids);
}

/* Adds the ranges of the summaries that pass clauses `first_clause` to `end_clause` - 1. */
static bool search_segment(search_state *state, const bloom_segment *segment, size_t first_clause,
                           size_t end_clause, bloom_error *error) {
  const bloom_key_query *query = state->query;
  bloom_candidates *candidates = state->candidates;
  bloom_summary_bitmap matches;
  bloom_select_live_summaries(segment, &matches);
  bool ok = true;
  size_t index = 0;
  for (size_t i = first_clause; ok && i < end_clause && index < segment->summary_count; i++) {
    size_t start = bloom_get_clause_start(query, i);
    ok = bloom_probe_segment(&state->reader, segment, query->keys + start,
                             query->clause_ends[i] - start, &matches, error);
    index = bloom_find_next_candidate(segment, &matches, index);
  }
  if (ok && index < segment->summary_count && is_mostly_matched(state, segment, &matches)) {
    return bloom_range_set_add(&candidates->ranges, segment->rowids, error);
  }
  for (; ok && index < segment->summary_count;
       index = bloom_find_next_candidate(segment, &matches, index + 1)) {
    bloom_summary entry;
    if (!bloom_segment_read_entry(&state->reader, segment, index, &entry, error)) {
      return false;
    }
    bloom_summary_metadata metadata = bloom_decode_metadata(entry.metadata);
    if (segment->type != BLOOM_SEGMENT_PATCHES) {
      state->rows_per_summary = metadata.row_capacity;
    }
    ok = bloom_range_set_add(metadata.row_count > 0 ? &candidates->ranges
                                                    : &candidates->recheck_ranges,
                             bloom_get_summary_range(&entry), error);
  }
  return ok;
}

/* A block must pass every clause, but a stored filter may pass each with a different layer. */
static bool search_segments(search_state *state, const bloom_manifest *manifest,
                            bloom_error *error) {
  const bloom_query_context *context = state->lookup->context;
  bloom_rowid_range rowids = state->lookup->rowids;
  bloom_range_set *ranges = &state->candidates->ranges;
  size_t step = context->kinds->stores_filters ? 1 : state->query->clause_count;
  bool ok = true;
  bloom_page_reader_open(&state->reader, context->source->shadow);
  for (size_t first = 0; ok && first < state->query->clause_count; first += step) {
    bloom_range_set previous = *ranges;
    *ranges = (bloom_range_set){};
    for (size_t i = 0; ok && i < manifest->segment_count; i++) {
      const bloom_segment *segment = &manifest->segments[i];
      ok = segment->rowids.last < rowids.first || segment->rowids.first > rowids.last ||
           search_segment(state, segment, first, first + step, error);
    }
    ok = ok && (first == 0 || bloom_range_set_intersect(ranges, &previous, error));
    bloom_range_set_free(&previous);
  }
  bloom_page_reader_close(&state->reader);
  state->candidates->search_cost = PAGE_READ_COST * state->reader.read_count;
  return ok;
}

/* A catalog reads the filter of each of these rows, so it adds no others. */
static bool add_pending_rows(const bloom_query_context *context, int64_t watermark,
                             bloom_candidates *candidates, bloom_error *error) {
  bloom_range_set *pending = &candidates->recheck_ranges;
  int64_t next_dirty = 0;
  bool ok = bloom_read_dirty_rowids(&context->source->dirty, INT64_MIN, MAX_DIRTY_RANGES,
                                    context->kinds->stores_filters ? 0 : BLOOM_SEEK_COST, pending,
                                    &next_dirty, error);
  candidates->search_cost += 2 * pending->count;
  return ok &&
         bloom_range_set_add(
             pending, (bloom_rowid_range){BLOOM_UNTRACKED_ROWID, BLOOM_UNTRACKED_ROWID}, error) &&
         bloom_range_set_add(
             pending,
             (bloom_rowid_range){next_dirty < watermark ? next_dirty : watermark, INT64_MAX},
             error);
}

static bool build_key_query(const bloom_lookup *lookup, bloom_key_query *query,
                            bloom_error *error) {
  const bloom_query_context *context = lookup->context;
  bool ok = true;
  for (int i = 0; ok && i < lookup->count; i++) {
    bloom_constraint constraint = lookup->bound[i].constraint;
    bool is_served = constraint.is_served;
    if (is_served && bloom_is_pattern(constraint.op)) {
      ok = bloom_is_builtin_pattern(context->source->shadow->db, constraint.op, &is_served, error);
    }
    for (query->column = -1;
         ok && is_served &&
         (query->column = bloom_find_serving_column(context, constraint.column, constraint.op,
                                                    query->column + 1)) >= 0;) {
      ok = context->kinds->items[query->column]->add_clauses(&lookup->bound[i], query, error);
    }
  }
  return ok;
}

/* Estimates from the average density of rowids. The last range has no end. */
static bool estimate_read_cost(search_state *state, const bloom_manifest *manifest,
                               uint64_t summary_count, bloom_error *error) {
  bloom_candidates *candidates = state->candidates;
  bloom_rowid_range extent = {INT64_MIN, manifest->watermark};
  if (state->lookup->plan->uses_btree &&
      !bloom_read_rowid_extent(&state->lookup->context->source->rows, &extent, error)) {
    return false;
  }
  double density = (double)state->rows_per_summary / state->rowids_per_summary;
  density = density < 1 ? density : 1;
  double cost = 0;
  for (size_t i = 0; i < candidates->ranges.count; i++) {
    bloom_rowid_range range = candidates->ranges.items[i];
    range.first = range.first > extent.first ? range.first : extent.first;
    range.last = range.last < extent.last ? range.last : extent.last;
    cost +=
        (double)BLOOM_SEEK_COST + (range.first <= range.last ? density * get_range_size(range) : 0);
  }
  candidates->scan_cost = summary_count * state->rows_per_summary;
  candidates->read_cost = cost < 0x1p60 ? (uint64_t)cost : UINT64_C(1) << 60;
  return true;
}

bool bloom_search(const bloom_lookup *lookup, bloom_candidates *candidates, bloom_error *error) {
  bloom_query_context *context = lookup->context;
  bloom_manifest manifest;
  const char *invalid_reason = nullptr;
  bool ok = bloom_load_index_state(context->source, &manifest, &invalid_reason, error);
  if (invalid_reason && !context->source->has_logged_invalid) {
    context->source->has_logged_invalid = true;
    sqlite3_log(SQLITE_WARNING,
                "sqlite-bloom: index %s scans its table: %s; run SELECT bloom_refresh()",
                context->source->shadow->name, invalid_reason);
  }
  uint64_t summary_count = bloom_manifest_count_summaries(&manifest);
  /* Probing for a key costs about as much as reading a block. */
  bloom_key_query query = {.fallback_key_columns = manifest.fallback_key_columns,
                           .repeat_count = context->kinds->repeat_count,
                           .max_list_size = 16 + summary_count / 4};
  search_state state;
  state.lookup = lookup;
  state.query = &query;
  state.candidates = candidates;
  state.rows_per_summary = (uint64_t)context->kinds->max_rows_per_block;
  state.rowids_per_summary = get_range_size(bloom_manifest_get_rowids(&manifest)) /
                             (double)(summary_count + !summary_count);
  candidates->ranges.count = candidates->recheck_ranges.count = 0;
  candidates->search_cost = 0;
  ok = ok && (invalid_reason || build_key_query(lookup, &query, error));
  ok = ok && (query.clause_count > 0
                  ? search_segments(&state, &manifest, error) &&
                        add_pending_rows(context, manifest.watermark, candidates, error)
                  : bloom_range_set_add(&candidates->recheck_ranges, BLOOM_ALL_ROWIDS, error));
  for (size_t i = 0; ok && i < candidates->recheck_ranges.count; i++) {
    ok = bloom_range_set_add(&candidates->ranges, candidates->recheck_ranges.items[i], error);
  }
  bloom_range_set_normalize(&candidates->ranges);
  bloom_range_set_normalize(&candidates->recheck_ranges);
  bloom_range_set_clip(&candidates->ranges, lookup->rowids);
  ok = ok && estimate_read_cost(&state, &manifest, summary_count, error);
  context->search_cost = candidates->search_cost;
  bloom_key_query_free(&query);
  bloom_manifest_free(&manifest);
  return ok;
}

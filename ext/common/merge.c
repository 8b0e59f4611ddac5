#include "merge.h"

#include <math.h>

bool bloom_report_merge_mismatch(const bloom_filter_view *view, const bloom_filter_view *other,
                                 bloom_error *error) {
  bloom_set_error(error, BLOOM_ERROR_INVALID, "cannot merge %s with %s",
                  bloom_describe_filter(view).text, bloom_describe_filter(other).text);
  return bloom_set_hint(error, "build both with a rate, or both with the same m and k, or build "
                               "one with bloom_keys(value), which merges into any filter");
}

bool bloom_merge_filter(bloom_builder *builder, const bloom_filter_view *view, bloom_error *error) {
  bloom_status status = bloom_builder_union(builder, view);
  return status == BLOOM_MISMATCH ? bloom_report_merge_mismatch(&builder->filter.view, view, error)
                                  : bloom_check_status(status, &builder->filter.allocator, error);
}

bool bloom_read_merge_operand(sqlite3_value *filter, bloom_filter_view *view, bloom_error *error) {
  if (sqlite3_value_type(filter) == SQLITE_NULL) {
    bloom_set_error(error, BLOOM_ERROR_INVALID, "cannot merge NULL, whose keys are unknown");
    bloom_set_hint(error,
                   "exclude NULL rows or, if NULL means empty, write coalesce(bits, bloom_new())");
    return false;
  }
  return bloom_read_filter(filter, view, error);
}

bool bloom_merge_value(bloom_builder *builder, sqlite3_value *filter, bloom_error *error) {
  bloom_filter_view view;
  return bloom_read_merge_operand(filter, &view, error) &&
         bloom_merge_filter(builder, &view, error);
}

[[nodiscard]] static bool intersect_filter(bloom_builder *builder, const bloom_filter_view *view,
                                           bloom_error *error) {
  bloom_status status = bloom_builder_intersect(builder, view);
  if (status == BLOOM_MISMATCH) {
    bool has_first_filter = builder->filter.blob != nullptr;
    bloom_set_error(error, BLOOM_ERROR_INVALID, "cannot intersect %s%s%s",
                    has_first_filter ? bloom_describe_filter(&builder->filter.view).text : "",
                    has_first_filter ? " with " : "", bloom_describe_filter(view).text);
    return bloom_set_hint(error,
                          "build each filter with bloom_build(value, m, k), and the same m and k");
  }
  return bloom_check_status(status, &builder->filter.allocator, error);
}

bool bloom_intersect_value(bloom_builder *builder, sqlite3_value *filter, bloom_error *error) {
  bloom_filter_view view;
  return sqlite3_value_type(filter) == SQLITE_NULL ||
         (bloom_read_filter(filter, &view, error) && intersect_filter(builder, &view, error));
}

bool bloom_finish_filter(bloom_builder *builder, bloom_error *error) {
  bloom_status status = bloom_builder_finish(builder);
  if (status != BLOOM_FPR_EXCEEDED) {
    return bloom_check_status(status, &builder->filter.allocator, error);
  }
  const bloom_union_state *state = builder->union_state;
  double suggested_fpr = 1.1 * state->actual_fpr; /* a margin for rounding to two digits */
  if (suggested_fpr > 0.9) {
    bloom_set_error(error, BLOOM_ERROR_INVALID,
                    "the union would have a false-positive rate of %.3g", state->actual_fpr);
    return bloom_set_hint(
        error,
        "build the filters with a lower rate, or as fixed filters with capacity for all the keys");
  }
  bloom_set_error(error, BLOOM_ERROR_INVALID,
                  "the union would have a rate of %.3g, where %.3g is allowed", state->actual_fpr,
                  state->target_fpr);
  return bloom_set_hint(error,
                        builder->target_fpr > 0 ? "to accept that, load the bloom_union of both "
                                                  "filters and bloom_new(%.2g) into the table"
                                                : "to accept that, merge in bloom_new(%.2g) too",
                        suggested_fpr);
}

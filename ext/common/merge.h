/* Union and intersection with error messages, for the SQL functions and the bloom table. */
#ifndef BLOOM_MERGE_H
#define BLOOM_MERGE_H

#include "../../core/builder.h"
#include "value.h"

/* Reports that two filters' kinds or parameters differ. Reads only their headers. Returns false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_report_merge_mismatch(const bloom_filter_view *view,
                                                              const bloom_filter_view *other,
                                                              bloom_error *error);

/* Merges the verified `view` into `builder`, as a union. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_merge_filter(bloom_builder *builder, const bloom_filter_view *view, bloom_error *error);

/* Like bloom_read_filter, with an error message for NULL that is specific to unions. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_read_merge_operand(sqlite3_value *filter, bloom_filter_view *view, bloom_error *error);

/* Verify `filter` and merge it into `builder`. NULL may contain any key, so it is an error in a
 * union, and is skipped in an intersection. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_merge_value(bloom_builder *builder, sqlite3_value *filter,
                                                    bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_intersect_value(bloom_builder *builder,
                                                        sqlite3_value *filter, bloom_error *error);

/* Calls bloom_builder_finish, and reports a union that exceeds its target FPR. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_finish_filter(bloom_builder *builder, bloom_error *error);

#endif

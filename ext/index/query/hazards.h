/* Guards against the constraints that SQLite describes wrongly or incompletely. The text and the
 * bytecode of the running statement reveal them:
 *
 * - An IN list comes without the collation of its subquery, or of the OR that it replaces.
 * - Each field of `(a, b) IN (SELECT ...)` looks like a join term with the first field's collation.
 *   SQLite then rechecks it with the column's own collation and affinity, whatever the subquery's.
 * - Before 3.51, a call, `<>` or NOT NULL in the ON clause of a LEFT JOIN is offered to the left
 * table.
 * - A value comes without its affinity, which decides whether '007' equals 7.
 *
 * The affected constraint is weakened where that gives the right rows. Otherwise it is an error. */
#ifndef BLOOM_HAZARDS_H
#define BLOOM_HAZARDS_H

#include "context.h"
#include "plan.h"

static inline bool bloom_misplaces_on_terms(void) { return sqlite3_libversion_number() < 3051000; }

/* Each fills in its part of *hazards, unless that has been done, and caches it in `plan` if it can.
 * The second part is has_plain_operands. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_inspect_hazards(bloom_query_context *context,
                                                        bloom_plan *plan, bloom_hazards *hazards,
                                                        bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_inspect_affinity(bloom_query_context *context,
                                                         bloom_plan *plan, bloom_hazards *hazards,
                                                         bloom_error *error);

/* Restricts how `bound` is used, or fails if no use of it gives the right rows. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_apply_hazards(bloom_query_context *context,
                                                      bloom_plan *plan, bloom_hazards *hazards,
                                                      bloom_bound_constraint *bound,
                                                      bloom_error *error);

/* Sets the error for a row value that SQLite would recheck wrongly in `column`. Returns false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_report_row_value(const bloom_query_context *context,
                                                         int column, const char *property,
                                                         bloom_error *error);

#endif

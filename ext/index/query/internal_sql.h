/* A function and a table-valued function through which the index's own statements call back into C.
 * Both take a bound pointer, so they are of no use in other SQL. */
#ifndef BLOOM_INTERNAL_SQL_H
#define BLOOM_INTERNAL_SQL_H

#include "../kinds/constraint.h"
#include "../segment/rowid_ranges.h"

/* `_bloom_visit(visitor, values...)` calls `visit`, which sets the result; the default is NULL. */
typedef struct bloom_visitor {
  void (*visit)(void *state, sqlite3_context *context, sqlite3_value **values);
  void *state;
} bloom_visitor;

/* `_bloom_array(array)` has a row (first, last) for each range, or else (first) for each value. */
typedef struct {
  const bloom_range_set *ranges;
  const bloom_value_list *list;
} bloom_array;

/* The pointer must stay valid while `statement` runs. */
BLOOM_INTERNAL void bloom_bind_visitor(sqlite3_stmt *statement, int index, bloom_visitor *visitor);
BLOOM_INTERNAL void bloom_bind_array(sqlite3_stmt *statement, int index, bloom_array *array);

BLOOM_INTERNAL int bloom_register_internal_sql(sqlite3 *db);

/* Sets *is_builtin unless the program has replaced the function of `op`: LIKE or GLOB. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_is_builtin_pattern(sqlite3 *db, bloom_operator op,
                                                           bool *is_builtin, bloom_error *error);

#endif

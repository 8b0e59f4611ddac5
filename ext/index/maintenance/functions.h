/* The SQL functions that act on an index by name.
 *
 * A function reaches the index by running `SELECT 1 FROM name(?)`, with a pointer to a request as
 * the value of the hidden column. */
#ifndef BLOOM_INDEX_FUNCTIONS_H
#define BLOOM_INDEX_FUNCTIONS_H

#include "../kinds/registry.h"
#include "../source/source.h"

BLOOM_INTERNAL void bloom_sql_status(sqlite3_context *context, int argc, sqlite3_value **argv);
BLOOM_INTERNAL void bloom_sql_refresh(sqlite3_context *context, int argc, sqlite3_value **argv);

/* Serves the request in `value`. Any other value is an error. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_serve_request(bloom_source *source,
                                                      const bloom_column_kinds *kinds,
                                                      sqlite3_value *value, bloom_error *error);

#endif

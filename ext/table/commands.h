/* Whole-table operations on a bloom table: creation, commands and the `filter` column. */
#ifndef BLOOM_COMMANDS_H
#define BLOOM_COMMANDS_H

#include "table.h"

/* Writes the root of a new, empty table. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_table_initialize(bloom_table *table, bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_table_run_command(bloom_table *table,
                                                          sqlite3_value *command,
                                                          sqlite3_value *filter,
                                                          bloom_error *error);

/* Sets the result of `context` to the contents of `table`, as one filter. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_table_export(bloom_table *table, sqlite3_context *context,
                                                     bloom_error *error);

#endif

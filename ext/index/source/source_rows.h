/* Reads the source table's rows, for maintenance. */
#ifndef BLOOM_SOURCE_ROWS_H
#define BLOOM_SOURCE_ROWS_H

#include "../segment/rowid_ranges.h"
#include "source_table.h"

/* Set the first three fields, and zero the rest. */
typedef struct {
  sqlite3 *db;
  const bloom_definition *definition;
  const bloom_source_table *table;
  sqlite3_stmt *select_extent;
  sqlite3_stmt *count_range;
  sqlite3_stmt *select_range;
  sqlite3_stmt *select_value;
} bloom_source_rows;

/* Finalizes the statements, which are prepared again on their next use. */
BLOOM_INTERNAL void bloom_source_rows_reset(bloom_source_rows *rows);

/* Sets *extent to the minimum and maximum rowid. If the table is empty, first > last. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_read_rowid_extent(bloom_source_rows *rows, bloom_rowid_range *extent, bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_count_rows(bloom_source_rows *rows, bloom_rowid_range range,
                                                   int64_t *row_count, bloom_error *error);

/* Sets *statement to one that returns, for each row of `range` in order, the rowid and then
 * `function` of each indexed column. `function` may be "", and is the same in every call. The
 * caller resets the statement. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_select_range(bloom_source_rows *rows,
                                                     bloom_rowid_range range, const char *function,
                                                     sqlite3_stmt **statement, bloom_error *error);

/* Sets *value to the first indexed column of row `rowid`, or to nullptr if there is no such row.
 * The value is valid until bloom_release_value. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_fetch_value(bloom_source_rows *rows, int64_t rowid,
                                                    sqlite3_value **value, bloom_error *error);
BLOOM_INTERNAL void bloom_release_value(bloom_source_rows *rows);

/* Fails if the authorizer makes an indexed column read as NULL, which would drop its keys. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_columns_readable(bloom_source_rows *rows,
                                                               bloom_error *error);

#endif

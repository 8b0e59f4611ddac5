/* Queries on a bloom table. A query returns at most one row: the lookup value, or the filter. A
 * query that uses no column returns one empty row for each estimated key.
 *
 * An unsupported query gets a plan whose cost is so high that SQLite chooses it only if there is no
 * other. Running that plan reports an error with a hint. */
#ifndef BLOOM_TABLE_LOOKUP_H
#define BLOOM_TABLE_LOOKUP_H

#include "table.h"

BLOOM_INTERNAL int bloom_table_plan(sqlite3_vtab *base, sqlite3_index_info *plan);
BLOOM_INTERNAL int bloom_table_open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor);
BLOOM_INTERNAL int bloom_table_close_cursor(sqlite3_vtab_cursor *base);
BLOOM_INTERNAL int bloom_table_start_query(sqlite3_vtab_cursor *base, int plan, const char *state,
                                           int argc, sqlite3_value **argv);
BLOOM_INTERNAL int bloom_table_advance_cursor(sqlite3_vtab_cursor *base);
BLOOM_INTERNAL int bloom_table_is_eof(sqlite3_vtab_cursor *base);
BLOOM_INTERNAL int bloom_table_get_column(sqlite3_vtab_cursor *base, sqlite3_context *context,
                                          int column);
BLOOM_INTERNAL int bloom_table_get_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid);

#endif

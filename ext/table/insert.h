/* xUpdate of the bloom table: inserts a key or runs a command. */
#ifndef BLOOM_TABLE_INSERT_H
#define BLOOM_TABLE_INSERT_H

#include "table.h"

/* Sets *error for an UPDATE or a DELETE. Returns false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_table_report_unsupported_update(bloom_error *error);

BLOOM_INTERNAL int bloom_table_update(sqlite3_vtab *base, int argc, sqlite3_value **argv,
                                      sqlite3_int64 *rowid);

#endif

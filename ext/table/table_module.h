/* The `bloom` virtual table module: creates, connects, renames, checks and drops a table. */
#ifndef BLOOM_TABLE_MODULE_H
#define BLOOM_TABLE_MODULE_H

#include "../common/sqlite_api.h"

BLOOM_INTERNAL int bloom_register_table(sqlite3 *db);

#endif

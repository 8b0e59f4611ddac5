/* bloom_index and bloom_catalog: read-only virtual tables with the rows of a source table, which
 * skip the rows that cannot match a query. docs/architecture.md maps their layers. */
#ifndef BLOOM_MODULE_H
#define BLOOM_MODULE_H

#include "maintenance/functions.h"

BLOOM_INTERNAL int bloom_register_indexes(sqlite3 *db);

#endif

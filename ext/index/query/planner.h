/* xBestIndex and xFindFunction. */
#ifndef BLOOM_PLANNER_H
#define BLOOM_PLANNER_H

#include "../../functions/functions.h"
#include "context.h"

BLOOM_INTERNAL int bloom_choose_plan(bloom_query_context *context, sqlite3_index_info *info);

/* Makes SQLite offer calls of bloom_contains and bloom_match as constraints. */
BLOOM_INTERNAL int bloom_find_constraint_function(int argc, const char *name,
                                                  bloom_function **function, void **user_data);

#endif

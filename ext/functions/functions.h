/* The SQL functions that init.c registers. docs/functions.md describes each. */
#ifndef BLOOM_FUNCTIONS_H
#define BLOOM_FUNCTIONS_H

#include "../common/sqlite_api.h"

/* A scalar function, or the step of an aggregate. */
typedef void bloom_function(sqlite3_context *context, int argc, sqlite3_value **argv);

/* build.c: functions that return a filter */
BLOOM_INTERNAL bloom_function bloom_sql_new, bloom_sql_add, bloom_sql_union, bloom_sql_intersect;
BLOOM_INTERNAL bloom_function bloom_step_build, bloom_step_keys, bloom_step_union,
    bloom_step_intersect;
BLOOM_INTERNAL void bloom_final_filter(sqlite3_context *context);
BLOOM_INTERNAL void bloom_final_intersect(sqlite3_context *context);

/* contains.c */
BLOOM_INTERNAL bloom_function bloom_sql_contains, bloom_sql_load;

/* key.c and match.c */
BLOOM_INTERNAL bloom_function bloom_sql_key, bloom_sql_match;

/* inspect.c: filter statistics and validation */
BLOOM_INTERNAL bloom_function bloom_sql_filter_fpr, bloom_sql_count, bloom_sql_info,
    bloom_sql_valid;

/* sizing.c: sizing formulas */
BLOOM_INTERNAL bloom_function bloom_sql_fpr, bloom_sql_bits, bloom_sql_hashes;

#endif

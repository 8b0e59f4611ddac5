/* Helpers for the SQL that a virtual table runs on its own connection. Each `format` is that of
 * sqlite3_mprintf: quote identifiers with "%w", and qualify each table with its schema. */
#ifndef BLOOM_STATEMENT_H
#define BLOOM_STATEMENT_H

#include "error.h"

/* Returns true if `code` is SQLITE_OK. Otherwise copies it and the message of `db` to *error. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_sql_check(sqlite3 *db, int code, bloom_error *error);

/* Prepares *statement, unless it is already prepared. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_sql_prepare(sqlite3 *db, sqlite3_stmt **statement,
                                                    bloom_error *error, const char *format, ...);

/* Prepares the text in `sql`, and frees `sql`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_sql_prepare_built(sqlite3 *db, sqlite3_stmt **statement,
                                                          sqlite3_str *sql, bloom_error *error);

/* Resets `statement`, and reports any error from its last step. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_sql_reset(sqlite3_stmt *statement, bloom_error *error);

/* Steps `statement` once and resets it. Unless `result` is nullptr, sets *result to the integer in
 * the first column, or to 0 if there is no row. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_sql_run(sqlite3_stmt *statement, int64_t *result,
                                                bloom_error *error);

/* Prepares a statement, runs it as bloom_sql_run does, and finalizes it. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_sql_execute(sqlite3 *db, int64_t *result,
                                                    bloom_error *error, const char *format, ...);

#endif

/* Error reporting. A function that can fail takes a bloom_error, fills it in on failure, and
 * returns false. The struct contains its strings, so there is nothing to free. */
#ifndef BLOOM_ERROR_H
#define BLOOM_ERROR_H

#include "../../core/format.h"
#include "memory.h"

typedef enum {
  BLOOM_ERROR_SQLITE,  /* propagated from SQLite, with its result code */
  BLOOM_ERROR_INVALID, /* an argument, a value or a query that is not accepted */
  BLOOM_ERROR_SCHEMA,  /* an index's source table is missing, or does not fit its definition */
  BLOOM_ERROR_HIDDEN_COLUMN, /* the authorizer ignores a column or a write that is needed */
  BLOOM_ERROR_CORRUPT,
  BLOOM_ERROR_NEWER_FORMAT,
  BLOOM_ERROR_TOO_BIG,
  BLOOM_ERROR_NO_MEMORY,
} bloom_error_kind;

typedef struct {
  bloom_error_kind kind;
  int code; /* the SQLite result code */
  char message[500];
  char hint[360]; /* the corrective action; may be empty */
} bloom_error;

/* A string returned by value, for use in a message. */
typedef struct {
  char text[160];
} bloom_short_string;

/* Each sets *error and evaluates to false. The format is that of sqlite3_snprintf. */
#define BLOOM_FAIL_AS(error, kind, ...) (bloom_set_error(error, kind, __VA_ARGS__), false)
#define BLOOM_FAIL(error, ...) BLOOM_FAIL_AS(error, BLOOM_ERROR_INVALID, __VA_ARGS__)
#define BLOOM_FAIL_NO_MEMORY(error) BLOOM_FAIL_AS(error, BLOOM_ERROR_NO_MEMORY, "out of memory")

/* Sets the kind, the result code of that kind and the message, and clears the hint. */
BLOOM_INTERNAL void bloom_set_error(bloom_error *error, bloom_error_kind kind, const char *format,
                                    ...);

/* Sets the hint of an error that has been set. Returns false. */
BLOOM_INTERNAL bool bloom_set_hint(bloom_error *error, const char *format, ...);

/* Returns "PREFIX: MESSAGE; HINT", to be freed with sqlite3_free, or nullptr if allocation fails.
 */
BLOOM_INTERNAL char *bloom_format_error(const bloom_error *error, const char *prefix_format, ...);

/* Returns true if `status` is BLOOM_OK. Otherwise sets *error, citing the limit of `allocator`,
 * which only BLOOM_TOO_BIG needs. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_check_status(bloom_status status, const bloom_allocator *allocator, bloom_error *error);

BLOOM_INTERNAL bloom_short_string bloom_describe_value(sqlite3_value *value);
BLOOM_INTERNAL bloom_short_string bloom_describe_filter(const bloom_filter_view *view);

/* Sets `error` as the result of an SQL function, prefixed by the name in its user data. */
BLOOM_INTERNAL void bloom_report_error(sqlite3_context *context, const bloom_error *error);

#endif

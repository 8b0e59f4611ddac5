/* Parsing and range checks of numeric parameters. No value is clamped or truncated. */
#ifndef BLOOM_PARAMETER_H
#define BLOOM_PARAMETER_H

#include "error.h"

constexpr double BLOOM_DEFAULT_FPR = BLOOM_DOUBLE(0.01);

/* A numeric argument or option, such as 1000, 1e3 or '1000'. */
typedef struct {
  const char *name;
  double number;        /* NaN if it is not a number */
  sqlite3_value *value; /* for messages: the SQL argument, or nullptr for an option */
  const char *text;     /* for messages: the option's text */
} bloom_parameter;

[[nodiscard]] BLOOM_INTERNAL bool bloom_read_parameter(const char *name, sqlite3_value *value,
                                                       bloom_parameter *parameter,
                                                       bloom_error *error);
BLOOM_INTERNAL bloom_parameter bloom_parse_parameter(const char *name, const char *text);

/* Checks that `key_count` is in [0, BLOOM_MAX_COUNT]. It may be fractional, as count(*) * 1.2
 * is. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_key_count(const bloom_parameter *key_count,
                                                        bloom_error *error);

/* Checks that `parameter` is an integer in [1, max_value]. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_integer(const bloom_parameter *parameter,
                                                      double max_value, bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_fpr(const bloom_parameter *fpr, bloom_error *error);

/* Checks `bits` and `hashes`, and sets *params. The filter must fit the size limit of `allocator`
 * or, if that is nullptr, have at most BLOOM_MAX_COUNT bits. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_layer_params(const bloom_parameter *bits,
                                                           const bloom_parameter *hashes,
                                                           const bloom_allocator *allocator,
                                                           bloom_layer_params *params,
                                                           bloom_error *error);

/* Read and check the SQL argument `rate`, and the two arguments `m` and `k`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_fpr(sqlite3_value *value, double *fpr,
                                                 bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_layer_params(sqlite3_value **values,
                                                          const bloom_allocator *allocator,
                                                          bloom_layer_params *params,
                                                          bloom_error *error);

#endif

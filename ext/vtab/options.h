/* The name=value arguments of CREATE VIRTUAL TABLE. */
#ifndef BLOOM_OPTIONS_H
#define BLOOM_OPTIONS_H

#include "../common/parameter.h"

typedef struct {
  const char *name; /* nullptr terminates an array of options */
  bool given;
  bloom_short_string value;
} bloom_option;

/* Parses `argument` into the element of `options` that it names, ignoring case, spaces and quotes.
 * `usage` is a valid example, for the error's hint. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_option(const char *argument, bloom_option *options,
                                                    const char *usage, bloom_error *error);

/* Parses the value of `option` as a number, without a range check. The result points into
 * `option`. */
BLOOM_INTERNAL bloom_parameter bloom_parse_option_number(const bloom_option *option);

/* Checks `option` and sets *fpr. Leaves *fpr unchanged if the option was not given. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_fpr_option(const bloom_option *option, double *fpr,
                                                        bloom_error *error);

#endif

/* The filters that bloom_load caches until its statement ends, each identified by an integer
 * handle.
 *
 * A handle is a hash of the filter and a random per-statement salt. Loading the same bytes again
 * therefore reuses the copy, and a stale or arbitrary handle matches nothing. */
#ifndef BLOOM_HANDLES_H
#define BLOOM_HANDLES_H

#include "../../core/prepared_filter.h"
#include "../common/value.h"

/* Verifies and copies `filter`, and sets *handle. Reuses a cached copy with the same header: the
 * header includes the body checksum, so that copy is the same filter, already verified. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_handle_create(sqlite3_context *context,
                                                      sqlite3_value *filter, sqlite3_int64 *handle,
                                                      bloom_error *error);

/* Returns the filter of `handle`, or nullptr if this statement did not create that handle. */
BLOOM_INTERNAL bloom_prepared_filter *bloom_handle_find(sqlite3_context *context,
                                                        sqlite3_int64 handle);

#endif

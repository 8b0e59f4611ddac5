/* Counts an index's covered and pending rows, for bloom_status and the 'check' command. */
#ifndef BLOOM_STATUS_H
#define BLOOM_STATUS_H

#include "../kinds/registry.h"
#include "../source/source.h"

/* Appends the JSON object that bloom_status returns. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_append_status(bloom_source *source,
                                                      const bloom_column_kinds *kinds,
                                                      sqlite3_str *json, bloom_error *error);

/* Verifies every stored byte, and that a search would find every row. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_check_index(bloom_source *source, const bloom_column_kinds *kinds, bloom_error *error);

/* Sets *is_refreshable unless a part of the index is missing, altered or of an earlier layout. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_refreshable(bloom_source *source,
                                                          bool *is_refreshable, bloom_error *error);

#endif

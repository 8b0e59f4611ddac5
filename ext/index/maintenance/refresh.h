/* Brings an index up to date with its table. After a failure, queries still give the right rows. */
#ifndef BLOOM_REFRESH_H
#define BLOOM_REFRESH_H

#include "../kinds/registry.h"
#include "../source/source.h"

/* Builds a new index or, with `may_exist`, rebuilds one in any state. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_build_index(bloom_source *source,
                                                    const bloom_column_kinds *kinds, bool may_exist,
                                                    bloom_error *error);

/* Summarizes every pending row. An invalid index is rebuilt. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_refresh_index(bloom_source *source, const bloom_column_kinds *kinds, bloom_error *error);

/* Summarizes a bounded number of rows, during the user's own write. That write must succeed, so an
 * index that is corrupt or has invalid tracking objects is left unchanged. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_refresh_incrementally(bloom_source *source,
                                                              const bloom_column_kinds *kinds,
                                                              bloom_error *error);

#endif

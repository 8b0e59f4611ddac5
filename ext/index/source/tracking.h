/* Creates, repairs and drops an index's tracking objects (tracking_ddl.h). */
#ifndef BLOOM_TRACKING_H
#define BLOOM_TRACKING_H

#include "source.h"

/* Creates the objects, or with `may_exist` recreates those that are invalid, for a manifest that
 * covers no row. Sets manifest->schema_fingerprint. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_install_tracking(bloom_source *source, bool may_exist,
                                                         bloom_manifest *manifest,
                                                         bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_remove_tracking(const bloom_shadow *shadow,
                                                        bloom_error *error);

/* Sets *exists if the schema has the objects of an index with this name, as a schema dump or the
 * shell's .clone leaves them. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_find_tracking(bloom_source *source, bool *exists,
                                                      bloom_error *error);

#endif

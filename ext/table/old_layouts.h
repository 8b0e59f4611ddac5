/* Reads table layouts 1 and 2, which store each generation as a filter BLOB in chunks and a log of
 * later keys. Nothing writes them: the first write migrates the table. */
#ifndef BLOOM_OLD_LAYOUTS_H
#define BLOOM_OLD_LAYOUTS_H

#include "root.h"

static inline bool bloom_is_old_layout(const uint8_t *root_bytes, size_t size) {
  return size >= 8 && (bloom_load_u64(root_bytes) == 1 || bloom_load_u64(root_bytes) == 2);
}

/* Fills in the zeroed *root. Its layers have no pages, and are held whole in their caches. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_old_layout(bloom_shadow *shadow, bloom_root *root,
                                                        bloom_error *error);

#endif

/* A patch is the key list of one row. It lets a refresh cover scattered dirty rows without reading
 * their blocks, whose old keys cause only false positives. A patch is deleted when its block is
 * rebuilt. */
#ifndef BLOOM_PATCHES_H
#define BLOOM_PATCHES_H

#include "summarizer.h"

/* Whether the normalized set `dirty` has too few rows in each block to be worth rebuilding it. */
BLOOM_INTERNAL bool bloom_is_scattered(const bloom_manifest *manifest,
                                       const bloom_range_set *dirty);

/* Returns how many blocks to rebuild, to keep the patches smaller than the blocks. */
BLOOM_INTERNAL uint64_t bloom_count_blocks_to_fold(const bloom_manifest *manifest);

/* Adds a patch for each row of `dirty` that is not in the normalized set `excluded`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_write_patches(bloom_summary_input input,
                                                      bloom_segment_writer *writer,
                                                      const bloom_range_set *dirty,
                                                      const bloom_range_set *excluded,
                                                      bloom_error *error);

/* Sets *is_current if the row of `patch` exists, and has exactly its keys. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_check_patch(bloom_summary_input input,
                                                    const bloom_summary *patch, bool *is_current,
                                                    bloom_error *error);

#endif

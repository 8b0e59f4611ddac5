/* Moves the keys of the frozen tree into the newest layer, in steps of bounded size.
 *
 * A key's bits are scattered over the layer, so the first steps transpose them. Each takes some
 * leaves of the tree and writes a batch: their keys' bit positions, grouped by window. Each later
 * step rewrites one window of the layer with its positions from every batch. The tree answers
 * lookups until the last step. */
#ifndef BLOOM_COMPACTION_H
#define BLOOM_COMPACTION_H

#include "root.h"

/* Freezes the active tree, which must have keys. No compaction may be in progress. */
BLOOM_INTERNAL void bloom_start_compaction(bloom_root *root);

/* Runs steps until the fraction `progress` of the work is done. At 1 the compaction is complete. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_advance_compaction(bloom_root *root, bloom_shadow *shadow,
                                                           double progress, bloom_error *error);

/* Reads and verifies the batches that later steps need. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_verify_batches(const bloom_root *root, bloom_shadow *shadow,
                                                       bloom_error *error);

#endif

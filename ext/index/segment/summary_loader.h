/* Reads the bits of deferred summaries, so that a segment can be larger than the memory that is
 * used to write it. A summary is deferred if its `bits` is nullptr. Its `content_hash` is then set,
 * and its bits are at `source_offset` in the value of the source table's row `first_rowid`. */
#ifndef BLOOM_SUMMARY_LOADER_H
#define BLOOM_SUMMARY_LOADER_H

#include "../../../core/slices.h"
#include "../../common/error.h"

typedef struct {
  /* Copies `range` of the bits of `summary` to `bytes`. */
  bool (*read_bits)(void *state, const bloom_summary *summary, bloom_byte_range range,
                    uint8_t *bytes, bloom_error *error);
  void *state;
  uint64_t buffer_size; /* the bytes of deferred summaries that may be in memory at once */
} bloom_summary_loader;

#endif

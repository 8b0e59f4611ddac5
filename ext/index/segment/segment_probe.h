/* Finds the summaries of a segment that contain a key, by reading one slice for each hash. */
#ifndef BLOOM_SEGMENT_PROBE_H
#define BLOOM_SEGMENT_PROBE_H

#include "segment.h"

typedef struct {
  uint64_t key;
  unsigned repeat_count; /* it has set this many times a layer's number of bits */
} bloom_probe_key;

BLOOM_INTERNAL void bloom_select_live_summaries(const bloom_segment *segment,
                                                bloom_summary_bitmap *candidates);

/* Removes the `candidates` that contain none of the `count` keys. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_probe_segment(bloom_page_reader *reader,
                                                      const bloom_segment *segment,
                                                      const bloom_probe_key *keys, size_t count,
                                                      bloom_summary_bitmap *candidates,
                                                      bloom_error *error);

/* Returns the first candidate from `index` on, or segment->summary_count. */
BLOOM_INTERNAL size_t bloom_find_next_candidate(const bloom_segment *segment,
                                                const bloom_summary_bitmap *candidates,
                                                size_t index);

#endif

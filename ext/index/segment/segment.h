/* A segment: many summaries, stored once as an extent of pages and never modified. A summary is a
 * filter and the range of rowids that it covers.
 *
 *   entries    for each summary, in rowid order: its first rowid, its last, and its metadata
 *   params     each summary's layer parameters, unless they are uniform
 *   slices     see core/slices.h
 *   key lists  see key_lists.h
 *
 * An outdated summary is deleted by a tombstone, which the manifest stores. */
#ifndef BLOOM_SEGMENT_H
#define BLOOM_SEGMENT_H

#include "key_lists.h"
#include "rowid_ranges.h"

/* These values are stored. */
typedef enum : uint8_t {
  BLOOM_SEGMENT_BLOCKS,    /* or a catalog's filters */
  BLOOM_SEGMENT_OVERSIZED, /* rows that are too long for a block, so that blocks stay uniform */
  BLOOM_SEGMENT_PATCHES,   /* key lists of single rows, which may overlap any other summary */
} bloom_segment_type;

typedef struct {
  bloom_extent extent;
  bloom_slice_layout layout;
  size_t summary_count;
  bloom_rowid_range rowids;
  uint64_t memory_size; /* of its summaries when loaded */
  uint64_t live_size;   /* of those without a tombstone; 0 deletes the whole segment */
  bloom_segment_type type;
  uint8_t *tombstones; /* a bit for each summary, or nullptr */
} bloom_segment;

typedef struct {
  uint16_t row_count; /* 0 if the summary's row must be rechecked */
  uint16_t row_capacity;
  uint32_t layer_index; /* in a catalog row's filter */
} bloom_summary_metadata;

static inline uint64_t bloom_encode_metadata(bloom_summary_metadata metadata) {
  return metadata.row_count | (uint64_t)metadata.row_capacity << 16 |
         (uint64_t)metadata.layer_index << 32;
}

static inline bloom_summary_metadata bloom_decode_metadata(uint64_t word) {
  return (bloom_summary_metadata){(uint16_t)word, (uint16_t)(word >> 16), (uint32_t)(word >> 32)};
}

static inline bloom_rowid_range bloom_get_summary_range(const bloom_summary *summary) {
  return (bloom_rowid_range){summary->first_rowid, summary->last_rowid};
}

static inline bool bloom_segment_is_deleted(const bloom_segment *segment, size_t index) {
  return segment->tombstones && segment->tombstones[index / 8] >> index % 8 & 1;
}

/* The locations of its parts in its extent. */
BLOOM_INTERNAL uint64_t bloom_segment_get_params_offset(const bloom_segment *segment);
BLOOM_INTERNAL uint64_t bloom_segment_get_slices_offset(const bloom_segment *segment);
BLOOM_INTERNAL bloom_key_lists bloom_segment_get_key_lists(const bloom_segment *segment);

BLOOM_INTERNAL uint64_t bloom_get_summary_memory_size(bloom_layer_params params);

/* Returns the hash of the bits of `summary`, from which its segment's seed is derived. */
BLOOM_INTERNAL uint64_t bloom_hash_summary(const bloom_summary *summary);

/* Sorts `summaries`, and stores them in the pages from `first_id` on. `loader` is used only for
 * deferred summaries. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_write(bloom_shadow *shadow, int64_t first_id,
                                                      bloom_summary *summaries, size_t count,
                                                      bloom_summary_loader loader,
                                                      bloom_segment *segment, bloom_error *error);

/* Reads every summary, deleted or not, into the zeroed array `summaries`. The caller frees their
 * bits, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_load(bloom_shadow *shadow,
                                                     const bloom_segment *segment,
                                                     bloom_summary *summaries, bloom_error *error);

/* Reads the rowids and the metadata of summary number `index`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_read_entry(bloom_page_reader *reader,
                                                           const bloom_segment *segment,
                                                           size_t index, bloom_summary *entry,
                                                           bloom_error *error);

/* Sets *index to the first live summary whose last rowid is at least `rowid`, or to
 * segment->summary_count. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_seek(bloom_page_reader *reader,
                                                     const bloom_segment *segment, int64_t rowid,
                                                     size_t *index, bloom_error *error);

/* Adds a tombstone for each summary that lies entirely within `range`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_delete_summaries(bloom_page_reader *reader,
                                                                 bloom_segment *segment,
                                                                 bloom_rowid_range range,
                                                                 bloom_error *error);

#endif

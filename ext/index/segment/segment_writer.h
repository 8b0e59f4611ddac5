/* Buffers new summaries, and writes them as a segment when they fill one or at the end.
 *
 * The last segment is merged with existing ones of up to 1.5 times its size, as the digits of a
 * binary counter carry. So few segments are not full, and a summary is rewritten once for each
 * doubling.
 *
 * A writer with a `source` keeps a bounded number of bytes in memory, whatever the segment's size.
 * Beyond that it defers its summaries (see summary_loader.h). */
#ifndef BLOOM_SEGMENT_WRITER_H
#define BLOOM_SEGMENT_WRITER_H

#include "manifest.h"

typedef struct bloom_segment_writer bloom_segment_writer;

/* The rows from which summaries can be read again. */
typedef struct {
  bloom_summary_loader loader;

  /* Adds to `writer` the layers of row `rowid` whose bits are set in `layer_mask`, if the row
   * exists. Its `state` is loader.state. */
  bool (*add_layers)(void *state, bloom_segment_writer *writer, int64_t rowid, uint32_t layer_mask,
                     bloom_error *error);
} bloom_summary_source;

/* Set the first six fields, and zero the rest. Sizes are in bytes of memory. */
struct bloom_segment_writer {
  bloom_shadow *shadow;
  bloom_manifest *manifest;
  uint64_t max_size;                      /* of a segment */
  struct bloom_segment_writer *oversized; /* for a block writer's oversized summaries */
  bloom_segment_type type;
  const bloom_summary_source *source; /* or nullptr; no live summary's row may be dirty */
  bloom_summary *summaries;
  size_t summary_count;
  size_t capacity;
  uint64_t memory_size;   /* of `summaries`, as if none were deferred */
  uint64_t deferred_size; /* the part of memory_size that is not allocated */
  bool is_deferring;      /* until the segment is written */
  uint64_t added_count;   /* of all the summaries that it has been given */
  uint64_t added_size;
};

static inline uint64_t bloom_get_added_size(const bloom_segment_writer *writer) {
  return writer->added_size + writer->oversized->added_size;
}

/* Writes or defers the buffered summaries, unless `memory_size` more bytes fit. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_writer_reserve(bloom_segment_writer *writer,
                                                               uint64_t memory_size,
                                                               bloom_error *error);

/* Adds `summary`, and sets *bits to its zeroed bits, to be filled before the writer's next use. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_segment_writer_add(bloom_segment_writer *writer,
                                                           bloom_summary summary, uint8_t **bits,
                                                           bloom_error *error);

/* Adds `summary` with a copy of its bits. If its source_offset is not 0, it may be deferred. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_segment_writer_copy(bloom_segment_writer *writer, bloom_summary summary, bloom_error *error);

/* Writes the remaining summaries, with every segment that is a quarter deleted, or a sixteenth and
 * 8 KiB. With `is_incremental`, it rewrites at most one, which must be a quarter deleted. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_segment_writer_finish(bloom_segment_writer *writer, bool is_incremental, bloom_error *error);

BLOOM_INTERNAL void bloom_segment_writer_free(bloom_segment_writer *writer);

#endif

/* The interface for making and checking summaries. A bloom_index summarizes blocks of rows, and a
 * bloom_catalog copies each row's filter. */
#ifndef BLOOM_SUMMARIZER_H
#define BLOOM_SUMMARIZER_H

#include "../kinds/registry.h"
#include "../segment/segment_writer.h"
#include "../source/stored_filter.h"

typedef struct {
  bloom_source_rows *rows;
  const bloom_column_kinds *kinds;
} bloom_summary_input;

typedef struct {
  int64_t max_rows_per_summary;
  uint64_t max_added_size;     /* stop once the writer has been given this many bytes in all */
  bool accepts_invalid_values; /* else a value that cannot be summarized is an error */
} bloom_summary_limits;

typedef struct {
  uint64_t max_segment_size; /* when loaded, for a full refresh */

  /* Summarizes the rows of *range, and advances range->first past them. */
  bool (*summarize_range)(bloom_summary_input input, bloom_segment_writer *writer,
                          bloom_rowid_range *range, bloom_summary_limits limits,
                          bloom_error *error);

  /* Fails unless `summary` covers each of its rows that is not in `pending`. Adds the number of
   * those rows to *row_count. */
  bool (*check_summary)(bloom_summary_input input, const bloom_summary *summary,
                        const bloom_range_set *pending, int64_t *row_count, bloom_error *error);
} bloom_summarizer;

/* A segment of this size covers six million rows of one column, and is rewritten in 0.1 s. */
constexpr uint64_t BLOOM_DEFAULT_SEGMENT_SIZE = 16 << 20;

#define BLOOM_FAIL_STALE_SUMMARY(error, rowid)                                                     \
  BLOOM_FAIL_CORRUPT(error, "the row %lld has changed without firing the index's triggers",        \
                     (sqlite3_int64)(rowid))

BLOOM_INTERNAL const bloom_summarizer *bloom_get_block_summarizer(bool has_ngrams);
BLOOM_INTERNAL const bloom_summarizer *bloom_get_filter_summarizer(void);

/* Returns the source from which a catalog's segment writer reads summaries again. */
BLOOM_INTERNAL bloom_summary_source bloom_get_filter_source(bloom_filter_reader *reader);

static inline const bloom_summarizer *bloom_get_summarizer(const bloom_column_kinds *kinds) {
  return kinds->stores_filters ? bloom_get_filter_summarizer()
                               : bloom_get_block_summarizer(kinds->has_ngrams);
}

#endif

/* Statistics from a few evenly spaced rows of the source table. No result depends on them. */
#ifndef BLOOM_ROW_SAMPLE_H
#define BLOOM_ROW_SAMPLE_H

#include "source_rows.h"

typedef struct {
  bool is_complete; /* false if the table was too small, so that it should be sampled again */
  /* For each indexed column, the fraction of pairs of rows with the same value. It is 0 for most
   * columns whose values each occur in less than 1% of the rows. */
  double selectivities[BLOOM_MAX_INDEXED_COLUMNS];
  uint64_t wide_columns; /* a bit for each of the first 63 whose values fill an overflow page */
} bloom_row_sample;

[[nodiscard]] BLOOM_INTERNAL bool bloom_sample_rows(bloom_source_rows *rows, bool has_filter_column,
                                                    bloom_row_sample *sample, bloom_error *error);

#endif

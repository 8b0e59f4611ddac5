/* The state that the triggers use: their watermark, and in NAME_changed the dirty rowids, which are
 * those below it that have been written since they were summarized. */
#ifndef BLOOM_DIRTY_ROWIDS_H
#define BLOOM_DIRTY_ROWIDS_H

#include "../segment/rowid_ranges.h"
#include "tracking_ddl.h"

/* Set `ddl`, and zero the rest. */
typedef struct {
  const bloom_tracking_ddl *ddl;
  sqlite3_stmt *select_state;
  sqlite3_stmt *update_state;
  sqlite3_stmt *select_rowids;
  sqlite3_stmt *delete_rowids;
} bloom_dirty_rowids;

/* Finalizes the statements, which are prepared again on their next use. */
BLOOM_INTERNAL void bloom_dirty_rowids_reset(bloom_dirty_rowids *dirty);

/* Deletes every dirty rowid, stores the minimum watermark, and gives NAME_state the one row
 * `state_rowid`. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_dirty_rowids_initialize(bloom_dirty_rowids *dirty, int64_t state_rowid, bloom_error *error);

typedef struct {
  bool is_valid; /* false if a tracking table has been emptied or edited */
  int64_t state_rowid;
  int64_t watermark;
} bloom_tracking_state;

[[nodiscard]] BLOOM_INTERNAL bool bloom_read_tracking_state(bloom_dirty_rowids *dirty,
                                                            bloom_tracking_state *state,
                                                            bloom_error *error);

/* Adds the dirty rowids from `first_rowid` on to `ranges`, until it has `max_range_count` ranges.
 * Sets *next_rowid to the first one left out, or to INT64_MAX. With a `max_gap` above 0, a range
 * also spans gaps up to that size, and a long one skips ahead, so the ranges contain other rowids
 * too. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_dirty_rowids(bloom_dirty_rowids *dirty,
                                                          int64_t first_rowid,
                                                          size_t max_range_count, uint64_t max_gap,
                                                          bloom_range_set *ranges,
                                                          int64_t *next_rowid, bloom_error *error);

/* Deletes the dirty rowids below `end_rowid`, and stores `watermark`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_clear_dirty_rowids(bloom_dirty_rowids *dirty,
                                                           int64_t end_rowid, int64_t watermark,
                                                           bloom_error *error);

#endif

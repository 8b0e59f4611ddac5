/* The manifest, row 0 of an index's shadow table, lists the segments and the rows that they cover.
 *
 * A change takes effect by one write of the manifest, after its segments. Rows that it does not
 * reference are ignored, so a change that fails midway has no effect. It is read again for every
 * use. docs/index-format.md is the specification. */
#ifndef BLOOM_MANIFEST_H
#define BLOOM_MANIFEST_H

#include "segment.h"

constexpr unsigned BLOOM_INDEX_LAYOUT = 2;

typedef struct {
  unsigned layout;               /* 0 if there is no stored manifest */
  int64_t watermark;             /* the first rowid that no segment covers */
  uint64_t fallback_key_columns; /* a bit for each column with BLOOM_FALLBACK_KEY in some block */
  uint64_t schema_fingerprint;   /* detects a recreated table or renumbered rowids */
  int64_t vacuum_next_rowid;     /* where the incremental scan for deleted rows continues */
  uint64_t vacuum_backlog;       /* the number of summaries that it is behind */
  int64_t fold_next_rowid;       /* where folding patches into their blocks continues */
  bloom_segment *segments;       /* in order of page id */
  size_t segment_count;
  size_t capacity;
} bloom_manifest;

/* The caller frees *manifest, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_manifest_read(bloom_shadow *shadow,
                                                      bloom_manifest *manifest, bloom_error *error);

/* Omits the segments with no live summary, and then deletes every unreferenced row. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_manifest_write(bloom_shadow *shadow, const bloom_manifest *manifest, bloom_error *error);

/* Stores `summaries` as a new segment. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_manifest_add_segment(bloom_shadow *shadow, bloom_manifest *manifest, bloom_summary *summaries,
                           size_t count, bloom_summary_loader loader, bloom_error *error);

/* Finds the first live summary whose last rowid is at least `rowid`. It and the next two functions
 * ignore patches. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_manifest_seek(bloom_page_reader *reader,
                                                      const bloom_manifest *manifest, int64_t rowid,
                                                      bloom_summary *entry, bool *is_found,
                                                      bloom_error *error);

/* Returns the smallest range that contains every segment's rowids, or {0, 0} if there is none. */
BLOOM_INTERNAL bloom_rowid_range bloom_manifest_get_rowids(const bloom_manifest *manifest);

/* Includes deleted summaries. */
BLOOM_INTERNAL uint64_t bloom_manifest_count_summaries(const bloom_manifest *manifest);

BLOOM_INTERNAL void bloom_manifest_free(bloom_manifest *manifest);

#endif

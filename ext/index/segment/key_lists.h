/* The last part of a segment. A key list is a summary with no hashes, whose bits are its keys. All
 * the keys are stored in one ascending array, each with the index of its summary. */
#ifndef BLOOM_KEY_LISTS_H
#define BLOOM_KEY_LISTS_H

#include "../../storage/pages.h"
#include "summary_bitmap.h"
#include "summary_loader.h"

typedef struct {
  const bloom_extent *extent;
  uint64_t offset; /* of the array, which ends the extent */
  size_t summary_count;
} bloom_key_lists;

[[nodiscard]] BLOOM_INTERNAL bool bloom_write_key_lists(bloom_page_writer *writer,
                                                        const bloom_summary *summaries,
                                                        size_t count, bloom_summary_loader loader,
                                                        bloom_error *error);

/* Fills in the bits of those `summaries` that are key lists. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_load_key_lists(bloom_page_reader *reader,
                                                       bloom_key_lists lists,
                                                       const bloom_summary *summaries,
                                                       bloom_error *error);

/* Adds to `matches` the `candidates` that list `key`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_probe_key_lists(bloom_page_reader *reader,
                                                        bloom_key_lists lists, uint64_t key,
                                                        const bloom_summary_bitmap *candidates,
                                                        bloom_summary_bitmap *matches,
                                                        bloom_error *error);

#endif

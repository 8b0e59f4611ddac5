/* Probes the filters, to turn constraints into the rowid ranges that may satisfy them. */
#ifndef BLOOM_SEARCH_H
#define BLOOM_SEARCH_H

#include "lookup.h"

/* Costs are in rows of a scan. */
typedef struct {
  bloom_range_set ranges;         /* normalized */
  bloom_range_set recheck_ranges; /* the part of `ranges` that no filter covers */
  uint64_t search_cost;
  uint64_t read_cost; /* of `ranges` */
  uint64_t scan_cost; /* of the whole table */
} bloom_candidates;

/* Gives every rowid if the index is invalid or serves no constraint of `lookup`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_search(const bloom_lookup *lookup,
                                               bloom_candidates *candidates, bloom_error *error);

/* What it costs to start reading a range, in rows of a scan. */
constexpr uint64_t BLOOM_SEEK_COST = 12;

#endif

#include "rowid_ranges.h"

#include <stdlib.h>

/* Extends a range by one that starts within it or just after. Returns false for any other. */
static bool extend_range(bloom_rowid_range *range, bloom_rowid_range next) {
  if (next.first < range->first || (next.first > range->last && next.first - 1 != range->last)) {
    return false;
  }
  range->last = next.last > range->last ? next.last : range->last;
  return true;
}

bool bloom_range_set_add(bloom_range_set *ranges, bloom_rowid_range range, bloom_error *error) {
  return (ranges->count > 0 && extend_range(&ranges->items[ranges->count - 1], range)) ||
         bloom_range_set_append(ranges, range, error);
}

bool bloom_range_set_append(bloom_range_set *ranges, bloom_rowid_range range, bloom_error *error) {
  if (!bloom_reserve_array(&ranges->items, &ranges->capacity, ranges->count + 1, sizeof range)) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  ranges->items[ranges->count++] = range;
  return true;
}

void bloom_range_set_clip(bloom_range_set *ranges, bloom_rowid_range bounds) {
  size_t kept_count = 0;
  for (size_t i = 0; i < ranges->count; i++) {
    bloom_rowid_range range = ranges->items[i];
    range.first = range.first > bounds.first ? range.first : bounds.first;
    range.last = range.last < bounds.last ? range.last : bounds.last;
    ranges->items[kept_count] = range;
    kept_count += range.first <= range.last;
  }
  ranges->count = kept_count;
}

static int compare_ranges(const void *a, const void *b) {
  int64_t first = ((const bloom_rowid_range *)a)->first;
  int64_t second = ((const bloom_rowid_range *)b)->first;
  return (first > second) - (first < second);
}

void bloom_range_set_normalize(bloom_range_set *ranges) {
  if (ranges->count < 2) {
    return;
  }
  qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
  size_t kept = 1;
  for (size_t i = 1; i < ranges->count; i++) {
    if (!extend_range(&ranges->items[kept - 1], ranges->items[i])) {
      ranges->items[kept++] = ranges->items[i];
    }
  }
  ranges->count = kept;
}

bool bloom_range_set_intersect(bloom_range_set *ranges, bloom_range_set *other,
                               bloom_error *error) {
  bloom_range_set_normalize(ranges);
  bloom_range_set_normalize(other);
  bloom_range_set intersection = {};
  bool ok = true;
  for (size_t i = 0, j = 0; ok && i < ranges->count && j < other->count;) {
    bloom_rowid_range a = ranges->items[i];
    bloom_rowid_range b = other->items[j];
    bloom_rowid_range overlap = {a.first > b.first ? a.first : b.first,
                                 a.last < b.last ? a.last : b.last};
    ok = overlap.first > overlap.last || bloom_range_set_add(&intersection, overlap, error);
    i += a.last == overlap.last;
    j += b.last == overlap.last;
  }
  bloom_range_set_free(ranges);
  *ranges = intersection;
  return ok;
}

static int compare_rowid_with_range(const void *rowid, const void *item) {
  const bloom_rowid_range *range = item;
  return (*(const int64_t *)rowid > range->last) - (*(const int64_t *)rowid < range->first);
}

bool bloom_range_set_contains(const bloom_range_set *ranges, int64_t rowid) {
  return ranges->count > 0 && bsearch(&rowid, ranges->items, ranges->count, sizeof *ranges->items,
                                      compare_rowid_with_range);
}

void bloom_bind_range(sqlite3_stmt *statement, bloom_rowid_range range) {
  sqlite3_bind_int64(statement, 1, range.first);
  sqlite3_bind_int64(statement, 2, range.last);
}

void bloom_range_set_free(bloom_range_set *ranges) {
  sqlite3_free(ranges->items);
  *ranges = (bloom_range_set){};
}

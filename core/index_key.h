/* The keys that an index stores and probes for a value.
 *
 * An index is not told a comparison's affinity, so its keys are coarser than a filter's (key.h).
 * Values share a key if any affinity or built-in collation, in any SQLite release, may compare them
 * equal. The few numbers that have no such canonical key all use BLOOM_FALLBACK_KEY.
 *
 * These keys are stored data, specified in docs/index-format.md. */
#ifndef BLOOM_INDEX_KEY_H
#define BLOOM_INDEX_KEY_H

#include "base.h"

constexpr uint64_t BLOOM_FALLBACK_KEY = 0xa54ff53a5f1d36f1;

typedef enum {
  BLOOM_KEY_NON_NUMERIC,   /* equal values have `key` */
  BLOOM_KEY_NUMERIC,       /* equal values have `key`, `alternate_key` or BLOOM_FALLBACK_KEY */
  BLOOM_KEY_NON_CANONICAL, /* equal values may have any key */
} bloom_index_key_kind;

typedef struct {
  bloom_index_key_kind kind;
  uint64_t key;
  uint64_t alternate_key; /* the key under the opposite rounding, or else equal to `key` */
} bloom_index_key;

BLOOM_INTERNAL bloom_index_key bloom_make_integer_index_key(int64_t integer);
BLOOM_INTERNAL bloom_index_key bloom_make_real_index_key(double real);

/* `text` is UTF-8, and is read up to its first NUL. */
BLOOM_INTERNAL bloom_index_key bloom_make_text_index_key(const char *text);

BLOOM_INTERNAL bloom_index_key bloom_make_blob_index_key(const void *bytes, size_t size);

#endif

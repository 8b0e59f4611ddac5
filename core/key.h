/* The key rule, which maps a value to the 64-bit key that represents it in every filter.
 *
 * Values that SQL's `=` can compare equal share a key, so a number has the same key as an integer,
 * a real or text. The rule is part of the stored format (docs/format.md): changing any key causes
 * false negatives in existing filters. */
#ifndef BLOOM_KEY_H
#define BLOOM_KEY_H

#include "base.h"

BLOOM_INTERNAL uint64_t bloom_hash_integer(int64_t integer);

/* A whole `real` in the int64_t range hashes as that integer. Any other is rounded to 15
 * significant digits, which removes the differences between SQLite releases. `real` must not be
 * NaN. */
BLOOM_INTERNAL uint64_t bloom_hash_real(double real);

/* `text` is UTF-8. Numeric text hashes as its number, unless it is a digit string outside the
 * int64_t range or overflows a double: those are identifiers, and adjacent ones must stay
 * distinct. */
BLOOM_INTERNAL uint64_t bloom_hash_text(const char *text, size_t size);

BLOOM_INTERNAL uint64_t bloom_hash_blob(const void *bytes, size_t size);

/* Computes a composite key: start with `combined_key` = 0, and combine each value's `key` in
 * order. */
BLOOM_INTERNAL uint64_t bloom_combine_keys(uint64_t combined_key, uint64_t key);

#endif

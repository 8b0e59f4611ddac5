/* The hash function for keys and checksums: unseeded 64-bit XXH3. */
#ifndef BLOOM_HASH_H
#define BLOOM_HASH_H

#include "base.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#if XXH_VERSION_NUMBER < 800
#error "xxHash 0.8 or later is needed: earlier releases of XXH3 give other hashes"
#endif

static inline uint64_t bloom_hash_bytes(const void *bytes, size_t size) {
  return XXH3_64bits(bytes, size);
}

#endif

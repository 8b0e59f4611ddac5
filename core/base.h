/* Status codes, the allocator interface and little-endian accessors that all of core/ uses. */
#ifndef BLOOM_BASE_H
#define BLOOM_BASE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Marks a function with callers in other files. The single-file build defines it as `static`. */
#ifndef BLOOM_INTERNAL
#define BLOOM_INTERNAL
#endif

/* A constexpr initializer must be exact, so this removes the excess precision of 32-bit x86. */
#define BLOOM_DOUBLE(literal) ((double)(literal))

typedef enum [[nodiscard]] {
  BLOOM_OK,
  BLOOM_NO_MEMORY,
  BLOOM_TOO_BIG,             /* the filter would exceed bloom_allocator.max_filter_size */
  BLOOM_TOO_MANY_KEYS,       /* more than BLOOM_MAX_KEYS distinct keys at once */
  BLOOM_CANNOT_GROW,         /* a scalable filter has reached BLOOM_MAX_LAYERS or its target FPR */
  BLOOM_MISMATCH,            /* the filters' kinds or parameters are incompatible */
  BLOOM_FPR_EXCEEDED,        /* the union would exceed its target FPR */
  BLOOM_TOO_MANY_LAYERS,     /* the union would exceed BLOOM_MAX_LAYERS */
  BLOOM_BAD_MAGIC,           /* the bytes are not a filter */
  BLOOM_UNSUPPORTED_VERSION, /* a later format version */
  BLOOM_BAD_LENGTH,          /* the size differs from the one that the header implies */
  BLOOM_BAD_HEADER,
  BLOOM_BAD_BODY,
} bloom_status;

/* Allocation callbacks with the semantics of realloc and free, and a size limit in bytes. */
typedef struct {
  void *(*realloc)(void *memory, size_t size);
  void (*free)(void *memory);
  size_t max_filter_size;
} bloom_allocator;

/* Converts `word` between host byte order and little-endian, in either direction. */
static inline uint64_t bloom_convert_little_endian(uint64_t word) {
  return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

static inline uint64_t bloom_load_u64(const uint8_t *bytes) {
  uint64_t word = 0;
  memcpy(&word, bytes, sizeof word);
  return bloom_convert_little_endian(word);
}

static inline void bloom_store_u64(uint8_t *bytes, uint64_t word) {
  word = bloom_convert_little_endian(word);
  memcpy(bytes, &word, sizeof word);
}

/* Maps `word` uniformly and monotonically onto [0, range): the high half of the 128-bit product. */
static inline uint64_t bloom_scale_to_range(uint64_t word, uint64_t range) {
#if defined __SIZEOF_INT128__ && !defined __wasm__ /* in Wasm, the product is a library call */
  return (uint64_t)((__uint128_t)word * range >> 64);
#else
  uint64_t lowest = (uint64_t)(uint32_t)word * (uint32_t)range;
  uint64_t middle = (word >> 32) * (uint32_t)range + (lowest >> 32);
  if (range <= UINT32_MAX) {
    return middle >> 32;
  }
  uint64_t carry = ((uint32_t)word * (range >> 32) + (uint32_t)middle) >> 32;
  return (word >> 32) * (range >> 32) + (middle >> 32) + carry;
#endif
}

/* 2^64 divided by the golden ratio: the odd multiplier of the hash mixers. */
constexpr uint64_t BLOOM_HASH_MULTIPLIER = 0x9e3779b97f4a7c15;

static inline uint64_t bloom_mix_word(uint64_t word) {
  word *= BLOOM_HASH_MULTIPLIER;
  return word ^ word >> 32;
}

/* Multiplying a byte by this repeats it in all 8 bytes of a word. */
constexpr uint64_t BLOOM_EACH_BYTE = 0x0101010101010101;

/* Returns 0x80 in each byte of `bytes` that is in the ASCII range [low, high], and 0 in the
 * others. */
static inline uint64_t bloom_mark_bytes_in_range(uint64_t bytes, unsigned low, unsigned high) {
  uint64_t ascii = bytes & 0x7f * BLOOM_EACH_BYTE;
  return (ascii + (0x80 - low) * BLOOM_EACH_BYTE) & ~(ascii + (0x7f - high) * BLOOM_EACH_BYTE) &
         ~bytes & 0x80 * BLOOM_EACH_BYTE;
}

/* A double and its IEEE 754 encoding. */
typedef union {
  double real;
  uint64_t word;
} bloom_binary64;
static_assert(sizeof(double) == sizeof(uint64_t));

#endif

/* The n-grams of a text, and the literal runs of a LIKE or GLOB pattern.
 *
 * An n-gram is 4 consecutive bytes, with ASCII case folded. Its key is stored data, specified in
 * docs/index-format.md. */
#ifndef BLOOM_NGRAMS_H
#define BLOOM_NGRAMS_H

#include "base.h"

constexpr size_t BLOOM_NGRAM_SIZE = 4;

/* A pattern has several n-grams, whose false-positive rates multiply, so each may be high. */
constexpr double BLOOM_NGRAM_FPR = BLOOM_DOUBLE(0.1);
constexpr unsigned BLOOM_NGRAM_HASH_COUNT = 2;

/* Marks text that is not valid UTF-8. SQLite decodes it leniently, so it can match a non-ASCII
 * character without containing that character's bytes. */
constexpr uint64_t BLOOM_INVALID_UTF8_KEY = 0x510e527fade682d1;

/* Returns `ngram` without its first byte, and with `byte` after its last. */
static inline uint32_t bloom_shift_ngram(uint32_t ngram, uint8_t byte) {
  return ngram >> 8 | (byte | (uint32_t)((unsigned)byte - 'A' < 26) << 5) << 24;
}

static inline uint32_t bloom_load_ngram(const uint8_t *bytes) {
  uint32_t ngram = 0;
  for (size_t i = 0; i < BLOOM_NGRAM_SIZE; i++) {
    ngram = bloom_shift_ngram(ngram, bytes[i]);
  }
  return ngram;
}

static inline uint64_t bloom_hash_ngram(uint32_t ngram) {
  return bloom_mix_word(bloom_mix_word(ngram));
}

/* Rejects overlong forms, surrogates and code points past U+10FFFF. */
BLOOM_INTERNAL bool bloom_is_valid_utf8(const uint8_t *text, size_t size);

typedef enum : uint8_t {
  BLOOM_SYNTAX_LITERAL, /* the whole pattern is one run */
  BLOOM_SYNTAX_LIKE,    /* with no ESCAPE */
  BLOOM_SYNTAX_GLOB,
} bloom_pattern_syntax;

typedef struct {
  const uint8_t *next;
  const uint8_t *end;
  bloom_pattern_syntax syntax;
  bool skips_non_ascii;
} bloom_pattern_reader;

BLOOM_INTERNAL bloom_pattern_reader bloom_open_pattern(const uint8_t *pattern, size_t size,
                                                       bloom_pattern_syntax syntax);

/* Finds the next literal run that has an n-gram, or returns false. Every text that matches the
 * pattern contains the run, in some ASCII case; or else the text is not valid UTF-8, and contains
 * the run's ASCII parts. */
BLOOM_INTERNAL bool bloom_read_literal_run(bloom_pattern_reader *reader, const uint8_t **run,
                                           size_t *size);

#endif

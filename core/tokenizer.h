/* Splits text into words (maximal sequences of ASCII letters and digits), and computes a
 * case-insensitive key for each. Text that contains a phrase (phrase.h) contains all of its words.
 *
 * The words and their keys are stored data, specified in docs/index-format.md. */
#ifndef BLOOM_TOKENIZER_H
#define BLOOM_TOKENIZER_H

#include "base.h"

/* Set `text` and `size`, and zero the other fields. */
typedef struct {
  const uint8_t *text;
  size_t size;
  size_t next_offset;  /* of the next 64-byte block */
  uint64_t boundaries; /* a bitmap of the unread word boundaries in the current block */
  bool is_in_word;     /* the current block's last byte is in a word */
} bloom_tokenizer;

/* Sets *key to the next word's key. Returns false at the end of the text. */
BLOOM_INTERNAL bool bloom_read_next_word(bloom_tokenizer *tokenizer, uint64_t *key);

#endif

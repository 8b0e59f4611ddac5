/* Word boundaries are found in a bitmap, and words are hashed 8 bytes at a time. A branch per byte
 * would mispredict at both ends of every word. */
#include "tokenizer.h"

/* Returns the 8 bytes at `offset`, zero-padded past the end of the text. */
static uint64_t load_padded_word(const bloom_tokenizer *tokenizer, size_t offset) {
  if (offset + 8 <= tokenizer->size) {
    return bloom_load_u64(tokenizer->text + offset);
  }
  if (offset < tokenizer->size && tokenizer->size >= 8) {
    return bloom_load_u64(tokenizer->text + tokenizer->size - 8) >>
           8 * (offset + 8 - tokenizer->size);
  }
  uint64_t bytes = 0;
  for (size_t i = tokenizer->size; i > offset; i--) {
    bytes = bytes << 8 | tokenizer->text[i - 1];
  }
  return bytes;
}

/* Returns an 8-bit mask of the bytes in `bytes` that are ASCII letters or digits. */
static uint64_t get_alphanumeric_mask(uint64_t bytes) {
  uint64_t marks = bloom_mark_bytes_in_range(bytes, '0', '9') |
                   bloom_mark_bytes_in_range(bytes | 0x20 * BLOOM_EACH_BYTE, 'a', 'z');
  return marks * UINT64_C(0x0002040810204081) >> 56;
}

static bool find_word_boundary(bloom_tokenizer *tokenizer, size_t *boundary) {
  while (tokenizer->boundaries == 0) {
    if (tokenizer->next_offset > tokenizer->size) {
      return false;
    }
    uint64_t bits = 0;
    for (size_t i = 0; i < 64 && tokenizer->next_offset + i < tokenizer->size; i += 8) {
      bits |= get_alphanumeric_mask(load_padded_word(tokenizer, tokenizer->next_offset + i)) << i;
    }
    tokenizer->boundaries = bits ^ (bits << 1 | tokenizer->is_in_word);
    tokenizer->is_in_word = bits >> 63;
    tokenizer->next_offset += 64;
  }
  *boundary = tokenizer->next_offset - 64 + (size_t)__builtin_ctzll(tokenizer->boundaries);
  tokenizer->boundaries &= tokenizer->boundaries - 1;
  return true;
}

/* Setting bit 5 converts a letter to lower case, and leaves a digit unchanged. */
bool bloom_read_next_word(bloom_tokenizer *tokenizer, uint64_t *key) {
  size_t offset = 0;
  size_t end = 0;
  if (!find_word_boundary(tokenizer, &offset) || !find_word_boundary(tokenizer, &end)) {
    return false;
  }
  uint64_t state = 0;
  for (; end - offset > 8; offset += 8) {
    state = bloom_mix_word(
        bloom_mix_word(state ^ (load_padded_word(tokenizer, offset) | 0x20 * BLOOM_EACH_BYTE)));
  }
  uint64_t tail = (load_padded_word(tokenizer, offset) | 0x20 * BLOOM_EACH_BYTE) &
                  UINT64_MAX >> 8 * (8 - (end - offset));
  *key = bloom_mix_word(bloom_mix_word(state ^ tail));
  return true;
}

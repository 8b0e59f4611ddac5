/* Compares the phrase finder with a brute-force search. The first input byte is the phrase
 * length. */
#include "fuzz.h"

static bool matches_at(const uint8_t *text, size_t size, size_t offset, const uint8_t *phrase,
                       size_t length) {
  for (size_t i = 0; i < length; i++) {
    if (convert_to_lowercase(text[offset + i]) != convert_to_lowercase(phrase[i])) {
      return false;
    }
  }
  size_t end = offset + length;
  return !(offset > 0 && is_word_byte(phrase[0]) && is_word_byte(text[offset - 1])) &&
         !(end < size && is_word_byte(phrase[length - 1]) && is_word_byte(text[end]));
}

static bool has_word(const uint8_t *text, size_t size, uint64_t expected_key) {
  bloom_tokenizer tokenizer = {.text = text, .size = size};
  for (uint64_t key = 0; bloom_read_next_word(&tokenizer, &key);) {
    if (key == expected_key) {
      return true;
    }
  }
  return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2 || data[0] == 0 || data[0] >= size) {
    return 0;
  }
  size_t length = data[0];
  const uint8_t *phrase = data + 1;
  const uint8_t *text = phrase + length;
  size -= 1 + length;
  bool is_match = false;
  for (size_t offset = 0; offset + length <= size; offset++) {
    is_match |= matches_at(text, size, offset, phrase, length);
  }
  bloom_phrase_finder *finder = malloc(bloom_finder_get_size(length));
  bloom_finder_init(finder, phrase, length);
  CHECK(bloom_finder_find(finder, text, size) == is_match);
  free(finder);
  bloom_tokenizer tokenizer = {.text = phrase, .size = length};
  for (uint64_t key = 0; is_match && bloom_read_next_word(&tokenizer, &key);) {
    CHECK(has_word(text, size, key));
  }
  return 0;
}

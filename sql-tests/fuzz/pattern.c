/* Checks the pattern reader against sqlite3_strlike and sqlite3_strglob: a text that matches has
 * the n-grams of each literal run. The first input byte is the pattern length; the text follows the
 * pattern. */
#include "fuzz.h"

/* The well-formed byte sequences of RFC 3629, section 4. */
static const struct {
  uint8_t min_first, max_first, min_second, max_second, length;
} UTF8_FORMS[] = {
    {0x00, 0x7f, 0x00, 0x00, 1}, {0xc2, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
    {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3},
    {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
};

/* Returns the length of the well-formed sequence at `text`, or 0. */
static size_t measure_utf8_form(const uint8_t *text, size_t size) {
  for (size_t form = 0; form < sizeof UTF8_FORMS / sizeof *UTF8_FORMS; form++) {
    auto limits = UTF8_FORMS[form];
    bool is_match =
        limits.length <= size && text[0] >= limits.min_first && text[0] <= limits.max_first;
    for (size_t i = 1; is_match && i < limits.length; i++) {
      is_match = i == 1 ? text[i] >= limits.min_second && text[i] <= limits.max_second
                        : text[i] >= 0x80 && text[i] <= 0xbf;
    }
    if (is_match) {
      return limits.length;
    }
  }
  return 0;
}

static bool matches_utf8_grammar(const uint8_t *text, size_t size) {
  for (size_t offset = 0, length = 0; offset < size; offset += length) {
    length = measure_utf8_form(text + offset, size - offset);
    if (length == 0) {
      return false;
    }
  }
  return true;
}

static bool contains_ngram(const uint8_t *text, size_t size, uint32_t ngram) {
  for (size_t offset = 0; offset + BLOOM_NGRAM_SIZE <= size; offset++) {
    if (bloom_load_ngram(text + offset) == ngram) {
      return true;
    }
  }
  return false;
}

static char *copy_as_string(const uint8_t *bytes, size_t size) {
  char *string = calloc(size + 1, 1);
  CHECK(string);
  return memcpy(string, bytes, size);
}

static bool matches_in_sqlite(const uint8_t *pattern, size_t pattern_size, const uint8_t *text,
                              size_t text_size, bloom_pattern_syntax syntax) {
  char *pattern_string = copy_as_string(pattern, pattern_size);
  char *text_string = copy_as_string(text, text_size);
  int code = syntax == BLOOM_SYNTAX_LIKE ? sqlite3_strlike(pattern_string, text_string, 0)
                                         : sqlite3_strglob(pattern_string, text_string);
  free(pattern_string);
  free(text_string);
  return code == 0;
}

static void check_literal_runs(const uint8_t *pattern, size_t pattern_size, const uint8_t *text,
                               size_t text_size, bloom_pattern_syntax syntax) {
  bool is_match = matches_in_sqlite(pattern, pattern_size, text, text_size, syntax);
  bool is_valid = matches_utf8_grammar(text, text_size);
  CHECK(bloom_is_valid_utf8(text, text_size) == is_valid);
  bloom_pattern_reader reader = bloom_open_pattern(pattern, pattern_size, syntax);
  const uint8_t *run = nullptr;
  for (size_t size = 0; bloom_read_literal_run(&reader, &run, &size);) {
    CHECK(size >= BLOOM_NGRAM_SIZE && run >= pattern && run + size <= pattern + pattern_size);
    for (size_t offset = 0; is_match && offset + BLOOM_NGRAM_SIZE <= size; offset++) {
      uint32_t ngram = bloom_load_ngram(run + offset);
      CHECK((!is_valid && ngram & 0x80808080) || contains_ngram(text, text_size, ngram));
    }
  }
}

/* Writes `size` + 6 bytes to `output`, and returns that size. */
static size_t add_affixes(uint8_t *output, const uint8_t *bytes, size_t size) {
  static constexpr uint8_t AFFIX[] = {'a', 'B', 'c'};
  memcpy(output, AFFIX, sizeof AFFIX);
  memcpy(output + sizeof AFFIX, bytes, size);
  memcpy(output + sizeof AFFIX + size, AFFIX, sizeof AFFIX);
  return size + 2 * sizeof AFFIX;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0 || data[0] >= size) {
    return 0;
  }
  size_t pattern_size = data[0];
  const uint8_t *pattern = data + 1;
  const uint8_t *text = pattern + pattern_size;
  size_t text_size = size - 1 - pattern_size;
  for (bloom_pattern_syntax syntax = BLOOM_SYNTAX_LIKE; syntax <= BLOOM_SYNTAX_GLOB; syntax++) {
    check_literal_runs(pattern, pattern_size, text, text_size, syntax);
    /* Random inputs rarely match. With a common prefix and suffix, a match of a few bytes is
     * enough to form n-grams. */
    static constexpr size_t MAX_AFFIXED_SIZE = 32;
    if (pattern_size <= MAX_AFFIXED_SIZE && text_size <= MAX_AFFIXED_SIZE) {
      uint8_t affixed_pattern[MAX_AFFIXED_SIZE + 6];
      uint8_t affixed_text[MAX_AFFIXED_SIZE + 6];
      check_literal_runs(affixed_pattern, add_affixes(affixed_pattern, pattern, pattern_size),
                         affixed_text, add_affixes(affixed_text, text, text_size), syntax);
    }
  }
  return 0;
}

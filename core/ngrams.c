#include "ngrams.h"

/* Returns the size of the valid multi-byte sequence at `text`, and sets *code_point; or returns 0.
 */
static size_t decode_utf8_sequence(const uint8_t *text, size_t size, uint32_t *code_point) {
  static constexpr uint32_t MIN_CODE_POINTS[] = {[2] = 0x80, 0x800, 0x10000};
  size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
  if (text[0] < 0xc0 || text[0] >= 0xf8 || length > size) {
    return 0;
  }
  *code_point = text[0] & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) {
      return 0;
    }
    *code_point = *code_point << 6 | (text[i] & 0x3f);
  }
  bool is_surrogate = *code_point >> 11 == 0xd800 >> 11;
  return *code_point < MIN_CODE_POINTS[length] || *code_point > 0x10ffff || is_surrogate ? 0
                                                                                         : length;
}

/* SQLite reads U+FFFE, U+FFFF and some invalid sequences as U+FFFD. After a wildcard, some releases
 * search for U+0080 as a single byte, and then resume inside a character. */
static bool is_ambiguous(uint32_t code_point) {
  return code_point == 0x80 || (code_point >= 0xfffd && code_point <= 0xffff);
}

static bool check_utf8(const uint8_t *text, size_t size, bool rejects_ambiguous) {
  for (size_t offset = 0, length = 0; offset < size; offset += length) {
    uint32_t code_point = 0;
    length =
        text[offset] < 0x80 ? 1 : decode_utf8_sequence(text + offset, size - offset, &code_point);
    if (length == 0 || (rejects_ambiguous && is_ambiguous(code_point))) {
      return false;
    }
  }
  return true;
}

bool bloom_is_valid_utf8(const uint8_t *text, size_t size) { return check_utf8(text, size, false); }

bloom_pattern_reader bloom_open_pattern(const uint8_t *pattern, size_t size,
                                        bloom_pattern_syntax syntax) {
  if (syntax == BLOOM_SYNTAX_LITERAL) {
    return (bloom_pattern_reader){pattern, pattern + size, syntax, false};
  }
  const uint8_t *terminator = memchr(pattern, 0, size);
  size = terminator ? (size_t)(terminator - pattern) : size;
  return (bloom_pattern_reader){pattern, pattern + size, syntax, !check_utf8(pattern, size, true)};
}

static bool is_literal_byte(const bloom_pattern_reader *reader, uint8_t byte) {
  return !(reader->syntax == BLOOM_SYNTAX_LIKE && (byte == '%' || byte == '_')) &&
         !(reader->syntax == BLOOM_SYNTAX_GLOB && (byte == '*' || byte == '?' || byte == '[')) &&
         !(reader->skips_non_ascii && byte >= 0x80);
}

/* The first member of a character class, after any ^, may be ]. */
static void skip_wildcard(bloom_pattern_reader *reader) {
  if (*reader->next++ == '[') {
    reader->next += reader->next < reader->end && *reader->next == '^';
    reader->next += reader->next < reader->end;
    const uint8_t *bracket = memchr(reader->next, ']', (size_t)(reader->end - reader->next));
    reader->next = bracket ? bracket + 1 : reader->end;
  }
}

bool bloom_read_literal_run(bloom_pattern_reader *reader, const uint8_t **run, size_t *size) {
  *size = 0;
  while (*size < BLOOM_NGRAM_SIZE && reader->next < reader->end) {
    *run = reader->next;
    while (reader->next < reader->end && is_literal_byte(reader, *reader->next)) {
      reader->next++;
    }
    *size = (size_t)(reader->next - *run);
    if (reader->next < reader->end) {
      skip_wildcard(reader);
    }
  }
  return *size >= BLOOM_NGRAM_SIZE;
}

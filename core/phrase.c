/* Knuth-Morris-Pratt search. While there is no partial match, it skips to the next offset at which
 * the phrase's first and last bytes both match. */
#include "phrase.h"

struct bloom_phrase_finder {
  size_t size;
  struct {
    uint32_t fallback; /* the KMP failure function */
    uint8_t byte;      /* in lower case */
  } pattern[];
};

typedef uint8_t byte_vector [[gnu::vector_size(16)]];

static uint8_t convert_to_lowercase(uint8_t byte) {
  return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

static bool is_word_byte(uint8_t byte) {
  return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* Returns the match length after `byte` follows a partial match of `match_length`. */
static size_t advance_match(const bloom_phrase_finder *finder, size_t match_length, uint8_t byte) {
  while (match_length > 0 &&
         (match_length == finder->size || finder->pattern[match_length].byte != byte)) {
    match_length = finder->pattern[match_length - 1].fallback;
  }
  return match_length + (finder->pattern[match_length].byte == byte);
}

uint64_t bloom_finder_get_size(size_t size) {
  const bloom_phrase_finder *finder = nullptr;
  return sizeof *finder + (uint64_t)size * sizeof finder->pattern[0];
}

void bloom_finder_init(bloom_phrase_finder *finder, const uint8_t *phrase, size_t size) {
  finder->size = size;
  for (size_t i = 0; i < size; i++) {
    finder->pattern[i].byte = convert_to_lowercase(phrase[i]);
    finder->pattern[i].fallback =
        i > 0 ? (uint32_t)advance_match(finder, finder->pattern[i - 1].fallback,
                                        finder->pattern[i].byte)
              : 0;
  }
}

/* Returns the first offset in [offset, start_count) at which a match may start, or `start_count` if
 * there is none. Testing 16 offsets at a time makes a scan of log lines several times faster. */
static size_t find_match_candidate(const bloom_phrase_finder *finder, const uint8_t *text,
                                   size_t offset, size_t start_count) {
  const uint8_t *ends = text + finder->size - 1;
  uint8_t first = finder->pattern[0].byte | 0x20;
  uint8_t last = finder->pattern[finder->size - 1].byte | 0x20;
  while (start_count >= 16 && offset < start_count) {
    size_t vector_offset = offset + 16 <= start_count ? offset : start_count - 16;
    byte_vector first_bytes;
    byte_vector last_bytes;
    memcpy(&first_bytes, text + vector_offset, 16);
    memcpy(&last_bytes, ends + vector_offset, 16);
    byte_vector matches =
        (byte_vector)(((first_bytes | 0x20) == first) & ((last_bytes | 0x20) == last));
    uint64_t low = bloom_load_u64((const uint8_t *)&matches);
    uint64_t high = bloom_load_u64((const uint8_t *)&matches + 8);
    if (low | high) {
      size_t candidate =
          vector_offset + (size_t)(low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high)) / 8;
      if (candidate >= offset) {
        return candidate;
      }
      break;
    }
    offset = vector_offset + 16;
  }
  while (offset < start_count &&
         ((text[offset] | 0x20) != first || (ends[offset] | 0x20) != last)) {
    offset++;
  }
  return offset < start_count ? offset : start_count;
}

bool bloom_finder_find(const bloom_phrase_finder *finder, const uint8_t *text, size_t size) {
  size_t length = finder->size;
  if (size < length) {
    return false;
  }
  size_t start_count = size - length + 1;
  for (size_t offset = 0, match_length = 0; offset < size;) {
    if (match_length == 0 &&
        (offset = find_match_candidate(finder, text, offset, start_count)) == start_count) {
      return false;
    }
    match_length = advance_match(finder, match_length, convert_to_lowercase(text[offset++]));
    if (match_length == length) {
      size_t start = offset - length;
      bool splits_first_word =
          start > 0 && is_word_byte(text[start]) && is_word_byte(text[start - 1]);
      bool splits_last_word =
          offset < size && is_word_byte(text[offset - 1]) && is_word_byte(text[offset]);
      if (!splits_first_word && !splits_last_word) {
        return true;
      }
    }
  }
  return false;
}

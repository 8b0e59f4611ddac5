#include "index_key.h"

#include "hash.h"
#include "key.h"
#include "numeric_text.h"

#include <math.h>

static const bloom_index_key fallback_index_key = {BLOOM_KEY_NON_CANONICAL, BLOOM_FALLBACK_KEY,
                                                   BLOOM_FALLBACK_KEY};

static bloom_index_key make_exact_index_key(bloom_index_key_kind kind, uint64_t key) {
  return (bloom_index_key){kind, key, key};
}

bloom_index_key bloom_make_integer_index_key(int64_t integer) {
  return make_exact_index_key(BLOOM_KEY_NUMERIC, bloom_hash_integer(integer));
}

bloom_index_key bloom_make_blob_index_key(const void *bytes, size_t size) {
  return make_exact_index_key(BLOOM_KEY_NON_NUMERIC, bloom_hash_blob(bytes, size));
}

/* Outside the int64_t range, the key keeps 40 bits of the mantissa. SQLite's conversion error is
 * far below `margin`, so it reaches at most the adjacent bucket. Thus 20-digit ids do not need
 * BLOOM_FALLBACK_KEY. */
static bloom_index_key make_large_number_key(double real) {
  constexpr uint64_t margin = 128;
  if (!(fabs(real) > 9.224e18 && fabs(real) < 1e280)) {
    return fallback_index_key;
  }
  uint64_t word = (bloom_binary64){.real = real}.word;
  uint64_t adjacent_word = word & 0x800 ? word + margin : word - margin;
  return (bloom_index_key){BLOOM_KEY_NUMERIC, ~bloom_hash_integer((int64_t)(word >> 12)),
                           ~bloom_hash_integer((int64_t)(adjacent_word >> 12))};
}

bloom_index_key bloom_make_real_index_key(double real) {
  return real >= -0x1p63 && real < 0x1p63
             ? make_exact_index_key(BLOOM_KEY_NUMERIC, bloom_hash_real(real))
             : make_large_number_key(real);
}

/* SQLite releases parse the last digits of numeric text differently. Rounding removes the
 * difference only if `number` has at most BLOOM_REAL_DIGITS digits. */
[[gnu::noinline]] static bloom_index_key make_numeric_text_key(const bloom_numeric_text *number,
                                                               const char *text, size_t size) {
  int64_t integer_digit_count = (int64_t)number->digit_count + number->value.exponent;
  bool is_short = number->digit_count <= BLOOM_REAL_DIGITS &&
                  integer_digit_count <= BLOOM_REAL_DIGITS && integer_digit_count > -280;
  return is_short || bloom_numeric_text_is_integer(number)
             ? make_exact_index_key(BLOOM_KEY_NUMERIC, bloom_hash_text(text, size))
             : make_large_number_key(bloom_numeric_text_to_real(number));
}

/* Sets bit 5 in each byte of `bytes` that is in 'A' to 'Z'. */
static uint64_t fold_ascii_case(uint64_t bytes) {
  return bytes | bloom_mark_bytes_in_range(bytes, 'A', 'Z') >> 2;
}

static uint64_t hash_folded_text(const char *text, size_t size) {
  uint8_t folded[256];
  const uint8_t *cursor = (const uint8_t *)text;
  uint64_t key = 0;
  for (size_t count = 0; size > 0; size -= count, cursor += count) {
    count = size < sizeof folded ? size : sizeof folded;
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
      bloom_store_u64(folded + i, fold_ascii_case(bloom_load_u64(cursor + i)));
    }
    for (; i < count; i++) {
      folded[i] = (uint8_t)fold_ascii_case(cursor[i]);
    }
    key = key * BLOOM_HASH_MULTIPLIER + bloom_hash_bytes(folded, count);
  }
  return key;
}

/* Numeric text has at most one letter. This test lets hexadecimal ids skip the parser, where branch
 * mispredictions cost them 10 ns each. */
static bool has_two_letters_in_prefix(const char *text, size_t size) {
  constexpr uint64_t bit_6 = UINT64_C(0x4040404040404040);
  const uint8_t *bytes = (const uint8_t *)text;
  uint64_t letters =
      size < 16 ? 0 : (bloom_load_u64(bytes) & bit_6) | (bloom_load_u64(bytes + 8) & bit_6) >> 1;
  return (letters & (letters - 1)) != 0;
}

bloom_index_key bloom_make_text_index_key(const char *text) {
  size_t size = strlen(text);
  bloom_numeric_text number;
  if (!has_two_letters_in_prefix(text, size) && bloom_numeric_text_parse(text, size, &number)) {
    return make_numeric_text_key(&number, text, size);
  }
  while (size > 0 && text[size - 1] == ' ') {
    size--;
  }
  return make_exact_index_key(BLOOM_KEY_NON_NUMERIC, hash_folded_text(text, size));
}

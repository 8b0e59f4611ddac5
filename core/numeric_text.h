/* Exact, locale-independent parsing and rounding of decimal numbers. */
#ifndef BLOOM_NUMERIC_TEXT_H
#define BLOOM_NUMERIC_TEXT_H

#include "base.h"

/* The maximum digit counts that always fit in uint64_t, and that round-trip through a double. */
constexpr int BLOOM_U64_DIGITS = 19;
constexpr int BLOOM_REAL_DIGITS = 15;

/* digits * 10^exponent */
typedef struct {
  uint64_t digits;
  int64_t exponent;
} bloom_decimal;

typedef struct {
  bloom_decimal value;     /* the magnitude; `digits` wraps past BLOOM_U64_DIGITS */
  size_t digit_count;      /* significant digits, from the first nonzero one */
  const char *first_digit; /* the first nonzero digit in the text */
  bool is_negative;
  bool is_plain; /* has no decimal point and no exponent */
} bloom_numeric_text;

/* Parses `text` if SQLite's numeric affinity would convert it, and returns false otherwise:
 *
 *   space* [+-]? (digit+ (. digit*)? | . digit+) ([eE] [+-]? digit+)? space* NUL*
 *
 * *number points into `text`. */
BLOOM_INTERNAL bool bloom_numeric_text_parse(const char *text, size_t size,
                                             bloom_numeric_text *number);

/* Returns true if `number` is plain and in the int64_t range. */
BLOOM_INTERNAL bool bloom_numeric_text_is_integer(const bloom_numeric_text *number);

/* Returns the double nearest to `number`, or an infinity on overflow. */
BLOOM_INTERNAL double bloom_numeric_text_to_real(const bloom_numeric_text *number);

/* Rounds a finite, positive `real` to exactly BLOOM_REAL_DIGITS digits, with ties to even. */
BLOOM_INTERNAL bloom_decimal bloom_round_real(double real);

/* Fast path for bloom_round_real(fabs(bloom_numeric_text_to_real(number))) that computes no double.
 * Returns false if the double might round differently from *rounded. */
BLOOM_INTERNAL bool bloom_numeric_text_round(const bloom_numeric_text *number,
                                             bloom_decimal *rounded);

/* Returns 10^power, for `power` from 0 to BLOOM_U64_DIGITS. */
BLOOM_INTERNAL uint64_t bloom_get_power_of_ten(int64_t power);

#endif

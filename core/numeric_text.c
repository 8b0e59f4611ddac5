/* Each conversion has two paths with identical results. Common magnitudes use exact 128-bit
 * arithmetic; the others use the C library, which is several times slower. */
#include "numeric_text.h"

#include <stdio.h>
#include <stdlib.h>

static constexpr int MAX_POWER_OF_FIVE = 27;

/* clang-format off */
static const uint64_t powers_of_five[MAX_POWER_OF_FIVE + 1] = {
    1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625,
    1220703125, 6103515625, 30517578125, 152587890625, 762939453125, 3814697265625,
    19073486328125, 95367431640625, 476837158203125, 2384185791015625, 11920928955078125,
    59604644775390625, 298023223876953125, 1490116119384765625, 7450580596923828125};
/* clang-format on */

uint64_t bloom_get_power_of_ten(int64_t power) { return powers_of_five[power] << power; }

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static const char *skip_spaces(const char *cursor, const char *end) {
  while (cursor < end && (*cursor == ' ' || (*cursor >= '\t' && *cursor <= '\r'))) {
    cursor++;
  }
  return cursor;
}

static const char *skip_repeated_char(const char *cursor, const char *end, char c) {
  while (cursor < end && *cursor == c) {
    cursor++;
  }
  return cursor;
}

static const char *read_sign(const char *cursor, const char *end, bool *is_negative) {
  *is_negative = cursor < end && *cursor == '-';
  return cursor + (*is_negative || (cursor < end && *cursor == '+'));
}

/* Parses 8 digits at `cursor` in parallel into *value. Returns false if any byte is not a digit. */
static bool read_eight_digits(const char *cursor, uint64_t *value) {

  uint64_t word = bloom_load_u64((const uint8_t *)cursor) ^ '0' * BLOOM_EACH_BYTE;
  if ((word | (word + 6 * BLOOM_EACH_BYTE)) & 0xf0 * BLOOM_EACH_BYTE) {
    return false;
  }
  word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
  word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
  *value = (uint32_t)(word * 10000 + (word >> 32));
  return true;
}

/* Appends consecutive digits to *digits, which wraps past BLOOM_U64_DIGITS significant digits. */
static const char *read_digits(const char *cursor, const char *end, uint64_t *digits) {
  for (uint64_t chunk = 0; end - cursor >= 8 && read_eight_digits(cursor, &chunk); cursor += 8) {
    *digits = *digits * 100000000 + chunk;
  }
  for (; cursor < end && is_digit(*cursor); cursor++) {
    *digits = *digits * 10 + (uint64_t)(*cursor - '0');
  }
  return cursor;
}

/* Parses the exponent after an `e`. Returns nullptr if it has no digits. */
static const char *read_exponent(const char *cursor, const char *end, bloom_numeric_text *number) {
  constexpr int64_t exponent_limit = INT64_C(1) << 40;
  bool is_negative = false;
  const char *start = cursor = read_sign(cursor, end, &is_negative);
  int64_t exponent = 0;
  for (; cursor < end && is_digit(*cursor); cursor++) {
    exponent = exponent < exponent_limit ? exponent * 10 + (*cursor - '0') : exponent;
  }
  number->value.exponent += is_negative ? -exponent : exponent;
  return cursor > start ? cursor : nullptr;
}

bool bloom_numeric_text_parse(const char *text, size_t size, bloom_numeric_text *number) {
  const char *end = text + size;
  *number = (bloom_numeric_text){.is_plain = true};
  const char *start = text;
  if (size == 0 || !is_digit(*text)) {
    start = read_sign(skip_spaces(text, end), end, &number->is_negative);
  }
  number->first_digit = skip_repeated_char(start, end, '0');
  const char *cursor = read_digits(number->first_digit, end, &number->value.digits);
  number->digit_count = (size_t)(cursor - number->first_digit);
  bool has_digit = cursor > start;
  if (cursor == end) {
    return has_digit;
  }
  if (*cursor == '.') {
    const char *fraction = start = cursor + 1;
    if (number->digit_count == 0) {
      start = number->first_digit = skip_repeated_char(fraction, end, '0');
    }
    cursor = read_digits(start, end, &number->value.digits);
    has_digit |= cursor > fraction;
    number->digit_count += (size_t)(cursor - start);
    number->value.exponent = fraction - cursor;
    number->is_plain = false;
    if (cursor == end) {
      return has_digit;
    }
  }
  if (*cursor == 'e' || *cursor == 'E') {
    cursor = read_exponent(cursor + 1, end, number);
    number->is_plain = false;
  }
  return has_digit && cursor && skip_repeated_char(skip_spaces(cursor, end), end, '\0') == end;
}

bool bloom_numeric_text_is_integer(const bloom_numeric_text *number) {
  return number->is_plain && number->digit_count <= BLOOM_U64_DIGITS &&
         number->value.digits <= (uint64_t)INT64_MAX + number->is_negative;
}

/* strtod receives digits and an exponent but no decimal point, so the locale has no effect. */
[[gnu::noinline]] static double parse_real_with_libc(const char *digits, size_t count,
                                                     long long exponent) {
  constexpr int MAX_DIGITS = 800; /* past 768 digits, only a nonzero digit affects rounding */
  char text[MAX_DIGITS + 32];
  size_t length = 0;
  for (size_t i = 0; i < count; i++, digits++) {
    digits += *digits == '.';
    if (length < MAX_DIGITS) {
      text[length++] = *digits;
    } else if (*digits != '0') {
      text[MAX_DIGITS - 1] = '1';
    }
  }
  (void)snprintf(text + length, sizeof text - length, "e%lld",
                 exponent + (long long)(count - length));
  return strtod(text, nullptr);
}

static double convert_magnitude_to_real(const bloom_numeric_text *number) {
  if (number->digit_count == 0) {
    return 0;
  }
#ifdef __SIZEOF_INT128__
  int64_t decimal_places = -number->value.exponent;
  if (number->digit_count <= BLOOM_U64_DIGITS && decimal_places >= 0 &&
      decimal_places <= MAX_POWER_OF_FIVE) {
    /* Divide by 5^decimal_places to 62 or 63 bits, set a sticky bit for the remainder, and round
     * once. */
    int digits_shift = __builtin_clzll(number->value.digits);
    int divisor_shift = __builtin_clzll(powers_of_five[decimal_places]);
    __uint128_t dividend = (__uint128_t)(number->value.digits << digits_shift) << 62;
    uint64_t divisor = powers_of_five[decimal_places] << divisor_shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (__uint128_t)quotient * divisor != dividend;
    int64_t binary_exponent = divisor_shift - digits_shift - 62 - decimal_places;
    return (double)(int64_t)quotient *
           (bloom_binary64){.word = (uint64_t)(binary_exponent + 1023) << 52}.real;
  }
#endif
  return parse_real_with_libc(number->first_digit, number->digit_count, number->value.exponent);
}

double bloom_numeric_text_to_real(const bloom_numeric_text *number) {
  double real = convert_magnitude_to_real(number);
  return number->is_negative ? -real : real;
}

/* Extracts the digits from snprintf's output, skipping the locale's decimal point. */
[[gnu::noinline]] static bloom_decimal round_with_libc(double real) {
  char text[64];
  (void)snprintf(text, sizeof text, "%.*e", BLOOM_REAL_DIGITS - 1, real);
  uint64_t digits = 0;
  const char *cursor = text;
  for (; *cursor != 'e'; cursor++) {
    digits = is_digit(*cursor) ? digits * 10 + (uint64_t)(*cursor - '0') : digits;
  }
  return (bloom_decimal){digits, strtol(cursor + 1, nullptr, 10) - (BLOOM_REAL_DIGITS - 1)};
}

bloom_decimal bloom_round_real(double real) {
#ifdef __SIZEOF_INT128__
  uint64_t word = (bloom_binary64){.real = real}.word;
  uint64_t mantissa = (word & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
  int binary_exponent = (int)(word >> 52) - 1023;
  /* 78913 / 2^18 approximates log10(2). `decimal_places` starts exact or one too large. */
  int decimal_places = BLOOM_REAL_DIGITS - 1 - (binary_exponent * 78913 >> 18);
  for (; decimal_places >= 0 && decimal_places <= MAX_POWER_OF_FIVE; decimal_places--) {
    __uint128_t scaled = (__uint128_t)mantissa * powers_of_five[decimal_places];
    int shift = 52 - binary_exponent - decimal_places;
    scaled += ((__uint128_t)1 << (shift - 1)) - 1 + ((uint64_t)(scaled >> shift) & 1);
    uint64_t digits = (uint64_t)(scaled >> shift);
    if (digits < bloom_get_power_of_ten(BLOOM_REAL_DIGITS)) {
      return (bloom_decimal){digits, -decimal_places};
    }
  }
#endif
  return round_with_libc(real);
}

bool bloom_numeric_text_round(const bloom_numeric_text *number, bloom_decimal *rounded) {
  constexpr int64_t safe_exponent = 280; /* well inside a double's range */
  uint64_t digits = number->value.digits;
  if (number->digit_count == 0 || number->digit_count > BLOOM_U64_DIGITS ||
      llabs(number->value.exponent) > safe_exponent) {
    return false;
  }
  int64_t excess_digits = (int64_t)number->digit_count - BLOOM_REAL_DIGITS;
  rounded->exponent = number->value.exponent + excess_digits;
  if (excess_digits <= 0) {
    rounded->digits = digits * bloom_get_power_of_ten(-excess_digits);
    return true;
  }
  uint64_t unit = bloom_get_power_of_ten(excess_digits);
  int64_t midpoint_distance = (int64_t)(digits % unit) - (int64_t)(unit / 2);
  rounded->digits = digits / unit + (midpoint_distance > 0);
  /* The double's relative error is at most 2^-53. */
  return (uint64_t)llabs(midpoint_distance) > digits >> 53 &&
         rounded->digits < bloom_get_power_of_ten(BLOOM_REAL_DIGITS);
}

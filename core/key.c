#include "key.h"

#include "hash.h"
#include "numeric_text.h"

#include <math.h>

/* XORed into the hash, so that equal bytes of different types are different keys. */
static constexpr uint64_t TEXT_TAG = 0;
static constexpr uint64_t INTEGER_TAG = 0x6a09e667f3bcc908;
static constexpr uint64_t DECIMAL_TAG = 0xbb67ae8584caa73b;
static constexpr uint64_t BLOB_TAG = 0x3c6ef372fe94f82b;

static uint64_t apply_sign(uint64_t magnitude, bool is_negative) {
  return is_negative ? 0 - magnitude : magnitude;
}

static uint64_t hash_twos_complement(uint64_t twos_complement) {
  uint8_t bytes[8];
  bloom_store_u64(bytes, twos_complement);
  return bloom_hash_bytes(bytes, sizeof bytes) ^ INTEGER_TAG;
}

/* `decimal` has exactly BLOOM_REAL_DIGITS digits. */
static uint64_t hash_decimal(bloom_decimal decimal, bool is_negative) {
  if (decimal.exponent > 0 && decimal.exponent < BLOOM_U64_DIGITS - BLOOM_REAL_DIGITS) {
    return hash_twos_complement(
        apply_sign(decimal.digits * bloom_get_power_of_ten(decimal.exponent), is_negative));
  }
  if (decimal.exponent <= 0 && decimal.exponent > -BLOOM_REAL_DIGITS) {
    uint64_t scale = bloom_get_power_of_ten(-decimal.exponent);
    if (decimal.digits % scale == 0) {
      return hash_twos_complement(apply_sign(decimal.digits / scale, is_negative));
    }
  }
  uint8_t bytes[16];
  bloom_store_u64(bytes, apply_sign(decimal.digits, is_negative));
  bloom_store_u64(bytes + 8, (uint64_t)decimal.exponent);
  return bloom_hash_bytes(bytes, sizeof bytes) ^ DECIMAL_TAG;
}

static uint64_t hash_text_bytes(const char *text, size_t size) {
  return bloom_hash_bytes(text, size) ^ TEXT_TAG;
}

uint64_t bloom_hash_integer(int64_t integer) { return hash_twos_complement((uint64_t)integer); }

[[gnu::noinline, gnu::flatten]] uint64_t bloom_hash_real(double real) {
  if (real >= -0x1p63 && real < 0x1p63 && (double)(int64_t)real == real) {
    return bloom_hash_integer((int64_t)real);
  }
  if (isinf(real)) { /* hashed as SQLite's text for it, which compares equal */
    return real > 0 ? hash_text_bytes("Inf", 3) : hash_text_bytes("-Inf", 4);
  }
  return hash_decimal(bloom_round_real(fabs(real)), real < 0);
}

/* Sets *key and returns true if the key rule treats `text` as a number. */
[[gnu::noinline, gnu::flatten]] static bool try_hash_numeric_text(const char *text, size_t size,
                                                                  uint64_t *key) {
  bloom_numeric_text number;
  if (!bloom_numeric_text_parse(text, size, &number)) {
    return false;
  }
  bloom_decimal value = number.value;
  if (number.is_plain) {
    *key = hash_twos_complement(apply_sign(value.digits, number.is_negative));
    return bloom_numeric_text_is_integer(&number);
  }
  /* With 16 to 19 integer digits the double is needed, since whole numbers are then hashed
   * exactly. */
  int64_t integer_digit_count = (int64_t)number.digit_count + value.exponent;
  if ((integer_digit_count <= BLOOM_REAL_DIGITS || integer_digit_count > BLOOM_U64_DIGITS) &&
      bloom_numeric_text_round(&number, &value)) {
    *key = hash_decimal(value, number.is_negative);
    return true;
  }
  double real = bloom_numeric_text_to_real(&number);
  *key = bloom_hash_real(real);
  return !isinf(real);
}

uint64_t bloom_hash_text(const char *text, size_t size) {
  /* Every character that can start numeric text sorts at or before '9'. */
  uint64_t key = 0;
  if (size > 0 && (uint8_t)text[0] <= '9' && try_hash_numeric_text(text, size, &key)) {
    return key;
  }
  return hash_text_bytes(text, size);
}

uint64_t bloom_hash_blob(const void *bytes, size_t size) {
  return bloom_hash_bytes(bytes, size) ^ BLOB_TAG;
}

uint64_t bloom_combine_keys(uint64_t combined_key, uint64_t key) {
  uint8_t bytes[16];
  bloom_store_u64(bytes, combined_key);
  bloom_store_u64(bytes + 8, key);
  return bloom_hash_bytes(bytes, sizeof bytes);
}

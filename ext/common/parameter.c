#include "parameter.h"

#include "../../core/numeric_text.h"
#include "../../core/sizing.h"

#include <math.h>

static double parse_number(const char *text, size_t size) {
  bloom_numeric_text number;
  return bloom_numeric_text_parse(text, size, &number) ? bloom_numeric_text_to_real(&number) : NAN;
}

bool bloom_read_parameter(const char *name, sqlite3_value *value, bloom_parameter *parameter,
                          bloom_error *error) {
  *parameter = (bloom_parameter){.name = name, .number = NAN, .value = value};
  int type = sqlite3_value_type(value);
  if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
    parameter->number = sqlite3_value_double(value);
  } else if (type == SQLITE_TEXT) {
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text) {
      return BLOOM_FAIL_NO_MEMORY(error);
    }
    parameter->number = parse_number(text, (size_t)sqlite3_value_bytes(value));
  }
  return true;
}

bloom_parameter bloom_parse_parameter(const char *name, const char *text) {
  return (bloom_parameter){.name = name, .number = parse_number(text, strlen(text)), .text = text};
}

static bloom_short_string describe_parameter(const bloom_parameter *parameter) {
  if (parameter->value) {
    return bloom_describe_value(parameter->value);
  }
  bloom_short_string string;
  sqlite3_snprintf(sizeof string.text, string.text, "%!.30Q", parameter->text);
  return string;
}

[[nodiscard]] static bool check_integer_range(const bloom_parameter *parameter, double max_value,
                                              const char *message_suffix, bloom_error *error) {
  double number = parameter->number;
  return (number >= 1 && number <= max_value && number == floor(number)) ||
         BLOOM_FAIL(error, "%s must be an integer from 1 to %lld; got %s%s", parameter->name,
                    (sqlite3_int64)max_value, describe_parameter(parameter).text, message_suffix);
}

bool bloom_check_key_count(const bloom_parameter *key_count, bloom_error *error) {
  return (key_count->number >= 0 && key_count->number <= BLOOM_MAX_COUNT) ||
         BLOOM_FAIL(error, "%s must be a number from 0 to %.0f; got %s", key_count->name,
                    BLOOM_MAX_COUNT, describe_parameter(key_count).text);
}

bool bloom_check_integer(const bloom_parameter *parameter, double max_value, bloom_error *error) {
  return check_integer_range(parameter, max_value, "", error);
}

bool bloom_check_fpr(const bloom_parameter *fpr, bloom_error *error) {
  return (fpr->number >= BLOOM_MIN_FPR && fpr->number < 1) ||
         BLOOM_FAIL(error, "%s must be at least 1e-9 and less than 1, such as 0.01 for 1%%; got %s",
                    fpr->name, describe_parameter(fpr).text);
}

bool bloom_check_layer_params(const bloom_parameter *bits, const bloom_parameter *hashes,
                              const bloom_allocator *allocator, bloom_layer_params *params,
                              bloom_error *error) {
  double max_value =
      allocator ? 8 * ((double)allocator->max_filter_size - BLOOM_HEADER_SIZE) : BLOOM_MAX_COUNT;
  const char *limit_suffix =
      allocator && bits->number > max_value ? ", which exceeds the connection's length limit" : "";
  const char *fpr_suffix =
      hashes->number > 0 && hashes->number < 1
          ? ", which looks like a rate: for n keys at a rate, pass "
            "bloom_bits(n, rate) and bloom_hashes(rate), or just the rate for a "
            "scalable filter"
          : "";
  if (!check_integer_range(bits, max_value, limit_suffix, error) ||
      !check_integer_range(hashes, BLOOM_MAX_HASHES, fpr_suffix, error)) {
    return false;
  }
  *params = (bloom_layer_params){(uint64_t)bits->number, (unsigned)hashes->number};
  return true;
}

bool bloom_read_fpr(sqlite3_value *value, double *fpr, bloom_error *error) {
  bloom_parameter parameter;
  bool ok = bloom_read_parameter("rate", value, &parameter, error);
  *fpr = parameter.number;
  return ok && bloom_check_fpr(&parameter, error);
}

bool bloom_read_layer_params(sqlite3_value **values, const bloom_allocator *allocator,
                             bloom_layer_params *params, bloom_error *error) {
  bloom_parameter bits;
  bloom_parameter hashes;
  return bloom_read_parameter("m", values[0], &bits, error) &&
         bloom_read_parameter("k", values[1], &hashes, error) &&
         bloom_check_layer_params(&bits, &hashes, allocator, params, error);
}

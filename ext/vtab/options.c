#include "options.h"

/* Copies [start, end) to *trimmed without surrounding spaces and quotes. Returns false if it does
 * not fit. */
static bool copy_trimmed_text(const char *start, const char *end, bloom_short_string *trimmed) {
  static const char trim_characters[] = " \t\n\v\f\r'\"`[]";
  while (start < end && strchr(trim_characters, *start)) {
    start++;
  }
  while (start < end && strchr(trim_characters, end[-1])) {
    end--;
  }
  sqlite3_snprintf(sizeof trimmed->text, trimmed->text, "%.*s", (int)(end - start), start);
  return (size_t)(end - start) < sizeof trimmed->text;
}

bool bloom_read_option(const char *argument, bloom_option *options, const char *usage,
                       bloom_error *error) {
  const char *equals = strchr(argument, '=');
  bloom_short_string name;
  bloom_short_string value;
  bool is_pair = equals && copy_trimmed_text(argument, equals, &name) &&
                 copy_trimmed_text(equals + 1, equals + strlen(equals), &value);
  for (bloom_option *option = options; is_pair && option->name; option++) {
    if (sqlite3_stricmp(name.text, option->name) == 0) {
      if (option->given) {
        return BLOOM_FAIL(error, "%s is given twice", option->name);
      }
      option->given = true;
      option->value = value;
      return true;
    }
  }
  bloom_set_error(error, BLOOM_ERROR_INVALID, "unknown option %!.40Q", argument);
  return bloom_set_hint(error, "write %s", usage);
}

bloom_parameter bloom_parse_option_number(const bloom_option *option) {
  return bloom_parse_parameter(option->name, option->value.text);
}

bool bloom_read_fpr_option(const bloom_option *option, double *fpr, bloom_error *error) {
  if (!option->given) {
    return true;
  }
  bloom_parameter parameter = bloom_parse_option_number(option);
  *fpr = parameter.number;
  return bloom_check_fpr(&parameter, error);
}

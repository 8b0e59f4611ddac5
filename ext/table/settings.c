#include "settings.h"

#include "../../core/sizing.h"
#include "../vtab/options.h"
#include "root.h"

enum {
  TABLE_OPTION_CAPACITY,
  TABLE_OPTION_FPR,
  TABLE_OPTION_BITS,
  TABLE_OPTION_HASHES,
  TABLE_OPTION_GENERATIONS,
  TABLE_OPTION_CACHE_SIZE
};

static constexpr uint64_t DEFAULT_CACHE_SIZE = 256000000;

[[nodiscard]] static bool read_fixed_options(const bloom_option *options,

                                             bloom_layer_params *params, bloom_error *error) {
  if (options[TABLE_OPTION_CAPACITY].given || options[TABLE_OPTION_FPR].given) {
    bloom_set_error(error, BLOOM_ERROR_INVALID,
                    "capacity and fpr cannot be combined with bits and hashes");
    return bloom_set_hint(
        error, "set capacity and fpr for a scalable filter, or bits and hashes for a fixed filter");
  }
  if (options[TABLE_OPTION_GENERATIONS].given) {
    return BLOOM_FAIL(error, "generations cannot be combined with bits and hashes");
  }
  if (!options[TABLE_OPTION_BITS].given || !options[TABLE_OPTION_HASHES].given) {
    return BLOOM_FAIL(error, "a fixed filter needs both bits and hashes");
  }
  bloom_parameter bits = bloom_parse_option_number(&options[TABLE_OPTION_BITS]);
  bloom_parameter hashes = bloom_parse_option_number(&options[TABLE_OPTION_HASHES]);
  return bloom_check_layer_params(&bits, &hashes, nullptr, params, error);
}

/* Each generation gets an equal share of settings->fpr. */
[[nodiscard]] static bool read_generations_option(const bloom_option *option,
                                                  bloom_settings *settings, bloom_error *error) {
  bloom_parameter count = bloom_parse_option_number(option);
  if (!bloom_check_integer(&count, BLOOM_MAX_GENERATIONS, error)) {
    return false;
  }
  settings->generations = (size_t)count.number;
  return settings->fpr / count.number >= BLOOM_MIN_FPR ||
         BLOOM_FAIL(error, "fpr / generations must be at least 1e-9; got %g / %.0f", settings->fpr,
                    count.number);
}

/* Leaves *count unchanged if `option` was not given. */
[[nodiscard]] static bool read_count_option(const bloom_option *option, uint64_t *count,
                                            bloom_error *error) {
  if (!option->given) {
    return true;
  }
  bloom_parameter parameter = bloom_parse_option_number(option);
  if (!bloom_check_integer(&parameter, BLOOM_MAX_COUNT, error)) {
    return false;
  }
  *count = (uint64_t)parameter.number;
  return true;
}

bool bloom_read_settings(int argc, const char *const *argv, bloom_settings *settings,
                         bloom_error *error) {
  bloom_option options[] = {{.name = "capacity"},
                            {.name = "fpr"},
                            {.name = "bits"},
                            {.name = "hashes"},
                            {.name = "generations"},
                            {.name = "cache_size"},
                            {}};
  const char *usage = "bloom(capacity=1000000, fpr=0.01), with generations=7 to expire keys, or "
                      "bloom(bits=9600000, hashes=7)";
  for (int i = 0; i < argc; i++) {
    if (!bloom_read_option(argv[i], options, usage, error)) {
      return false;
    }
  }
  *settings = (bloom_settings){
      .capacity = 1000000, .fpr = BLOOM_DEFAULT_FPR, .cache_size = DEFAULT_CACHE_SIZE};
  if (!read_count_option(&options[TABLE_OPTION_CACHE_SIZE], &settings->cache_size, error)) {
    return false;
  }
  if (options[TABLE_OPTION_BITS].given || options[TABLE_OPTION_HASHES].given) {
    return read_fixed_options(options, &settings->params, error);
  }
  return read_count_option(&options[TABLE_OPTION_CAPACITY], &settings->capacity, error) &&
         bloom_read_fpr_option(&options[TABLE_OPTION_FPR], &settings->fpr, error) &&
         (!options[TABLE_OPTION_GENERATIONS].given ||
          read_generations_option(&options[TABLE_OPTION_GENERATIONS], settings, error));
}

/* The options of CREATE VIRTUAL TABLE ... USING bloom(...). */
#ifndef BLOOM_SETTINGS_H
#define BLOOM_SETTINGS_H

#include "../common/error.h"

typedef struct {
  bloom_layer_params params; /* of a fixed filter; bit_count is 0 for a scalable one */
  uint64_t capacity;
  double fpr;
  size_t generations;  /* 0 if keys never expire */
  uint64_t cache_size; /* in bytes */
} bloom_settings;

[[nodiscard]] BLOOM_INTERNAL bool bloom_read_settings(int argc, const char *const *argv,

                                                      bloom_settings *settings, bloom_error *error);

#endif

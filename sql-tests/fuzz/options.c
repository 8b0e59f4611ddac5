/* Parses arbitrary comma-separated text as table options. Accepted options must be in range, and
 * give a root that parses. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  constexpr int MAX_ARGUMENTS = 8;
  CHECK(sqlite3_initialize() == SQLITE_OK);
  bloom_settings settings;
  bloom_error error;
  CHECK(bloom_read_settings(1, (const char *[]){"fpr=0.5"}, &settings, &error) &&
        settings.fpr == 0.5);
  char *text = memcpy(calloc(size + 1, 1), data, size);
  const char *arguments[MAX_ARGUMENTS];
  int count = 0;
  for (char *argument = strtok(text, ","); argument && count < MAX_ARGUMENTS;
       argument = strtok(nullptr, ",")) {
    arguments[count++] = argument;
  }
  bloom_root root = {};
  if (!bloom_read_settings(count, arguments, &settings, &error)) {
    CHECK(error.message[0] && (error.code == SQLITE_ERROR || error.code == SQLITE_TOOBIG));
  } else if (start_generation(&root, &settings, &error)) {
    CHECK(settings.cache_size >= 1 && settings.cache_size <= 9'000'000'000'000'000);
    CHECK(settings.generations <= BLOOM_MAX_GENERATIONS);
    uint8_t bytes[1024];
    size_t root_size = bloom_root_get_size(&root);
    CHECK(root_size <= sizeof bytes);
    bloom_root_serialize(&root, bytes);
    bloom_root_free(&root);
    CHECK(bloom_root_parse(bytes, root_size, &root) == BLOOM_OK);
    CHECK(root.generation_count == 1 && root.generations[0]->layer_count == 1);
  } else {
    CHECK(error.code == SQLITE_TOOBIG);
  }
  bloom_root_free(&root);
  free(text);
  return 0;
}

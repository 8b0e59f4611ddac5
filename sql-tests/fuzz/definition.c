/* Any text as an index's arguments, split at commas. What is accepted must be in range, and any
 * text must be accepted as a name once it is quoted. */
#include "fuzz.h"

static void check_quoted_names(const char *text) {
  char *quoted = sqlite3_mprintf("\"%w\"", text);
  bloom_definition definition;
  bloom_error error;
  CHECK(bloom_definition_parse(bloom_get_index_type(0), 3,
                               (const char *[]){quoted, "refresh=auto", quoted}, &definition,
                               &error));
  CHECK(definition.refreshes_automatically && definition.column_count == 1 &&
        !strcmp(definition.table_name, text) && !strcmp(definition.columns[0].name, text));
  bloom_definition_free(&definition);
  sqlite3_free(quoted);
}

static void check_arguments(char *text) {
  constexpr int MAX_ARGUMENT_COUNT = BLOOM_MAX_INDEXED_COLUMNS + 8;
  const char *arguments[MAX_ARGUMENT_COUNT];
  int count = 0;
  for (char *at = strtok(text, ","); at && count < MAX_ARGUMENT_COUNT; at = strtok(nullptr, ",")) {
    arguments[count++] = at;
  }
  bloom_definition definition;
  bloom_column_kinds kinds;
  bloom_error error;
  if (bloom_definition_parse(bloom_get_index_type(strlen(text) % 4 == 0), count, arguments,
                             &definition, &error) &&
      bloom_resolve_column_kinds(&definition, &kinds, &error)) {
    CHECK(definition.table_name && definition.column_count > 0 &&
          definition.column_count <= BLOOM_MAX_INDEXED_COLUMNS);
    CHECK(definition.fpr >= 1e-9 && definition.fpr < 1);
    bloom_layer_params params = choose_block_params(&kinds, kinds.keys_per_block, definition.fpr);
    CHECK(kinds.stores_filters ||
          (params.hash_count > 0 && params.bit_count > 0 &&
           bloom_get_summary_memory_size(params) < BLOOM_DEFAULT_SEGMENT_SIZE));
  } else {
    CHECK(error.code == SQLITE_ERROR && error.message[0]);
  }
  bloom_definition_free(&definition);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  CHECK(sqlite3_initialize() == SQLITE_OK);
  char *text = memcpy(calloc(size + 1, 1), data, size);
  check_quoted_names(text);
  check_arguments(text);
  free(text);
  return 0;
}

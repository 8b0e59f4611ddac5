#include "registry.h"

#include "../../../core/ngrams.h"

static const bloom_column_kind *find_column_kind(const char *module_name, const char *keyword) {
  const bloom_column_kind *kinds[] = {bloom_get_values_kind(), bloom_get_words_kind(),
                                      bloom_get_substrings_kind(), bloom_get_filters_kind()};
  for (size_t i = 0; i < sizeof kinds / sizeof(void *); i++) {
    if (strcmp(kinds[i]->module_name, module_name) == 0 &&
        sqlite3_stricmp(kinds[i]->keyword, keyword) == 0) {
      return kinds[i];
    }
  }
  return nullptr;
}

/* Blocks with n-grams have few rows, so the other columns need a fraction of their usual keys. */
static void choose_block_size(double fpr, bloom_column_kinds *kinds) {
  kinds->repeat_count = 1;
  double rate = BLOOM_NGRAM_FPR;
  while (kinds->has_ngrams && rate > 1.001 * fpr) {
    rate *= BLOOM_NGRAM_FPR;
    kinds->repeat_count++;
  }
  for (int i = 0; i < kinds->count; i++) {
    const bloom_column_kind *kind = kinds->items[i];
    kinds->keys_per_block += kinds->has_ngrams && !kind->has_ngrams
                                 ? kind->keys_per_block * kinds->repeat_count / 8
                                 : kind->keys_per_block;
  }
}

bool bloom_resolve_column_kinds(const bloom_definition *definition, bloom_column_kinds *kinds,
                                bloom_error *error) {
  *kinds = (bloom_column_kinds){};
  for (int i = 0; i < definition->column_count; i++) {
    const bloom_column_definition *column = &definition->columns[i];
    const bloom_column_kind *kind =
        find_column_kind(definition->type->module_name, column->keyword);
    if (!kind) {
      bloom_set_error(error, BLOOM_ERROR_INVALID, "%!.60Q is not a column's name",
                      column->argument);
      return bloom_set_hint(error, "write %s, and for an expression, a generated column",
                            definition->type->usage);
    }
    kinds->items[kinds->count++] = kind;
    if (kind->max_rows_per_block > kinds->max_rows_per_block) {
      kinds->max_rows_per_block = kind->max_rows_per_block;
    }
    if (kind->recent_key_bits > kinds->recent_key_bits) {
      kinds->recent_key_bits = kind->recent_key_bits;
    }
    kinds->has_ngrams |= kind->has_ngrams;
    kinds->stores_filters |= !kind->extract_keys;
  }
  kinds->has_patches = !kinds->stores_filters && !kinds->has_ngrams;
  choose_block_size(definition->fpr, kinds);
  return true;
}

bool bloom_open_block_buffer(const bloom_column_kinds *kinds, bool is_utf8,
                             bloom_key_buffer *buffer, bloom_error *error) {
  *buffer = (bloom_key_buffer){.recent_key_bits = kinds->recent_key_bits,
                               .repeat_count = kinds->repeat_count,
                               .is_utf8 = is_utf8};
  return bloom_key_buffer_init(buffer, error);
}

bool bloom_extract_row_keys(const bloom_column_kinds *kinds, sqlite3_stmt *row,
                            bloom_key_buffer *buffer, bloom_error *error) {
  bool ok = true;
  for (int i = 0; ok && i < kinds->count; i++) {
    sqlite3_value *value = sqlite3_column_value(row, i + 1);
    buffer->column = i;
    ok = sqlite3_value_type(value) == SQLITE_NULL ||
         kinds->items[i]->extract_keys(value, buffer, error);
  }
  return ok;
}

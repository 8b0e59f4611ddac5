#include "context.h"

bool bloom_validate_context(bloom_query_context *context, bloom_error *error) {
  if (!bloom_source_validate(context->source, error)) {
    return false;
  }
  if (context->generation != context->source->validation.generation) {
    context->generation = context->source->validation.generation;
    context->has_btree_indexes = context->sample.is_complete = false;
    bloom_statement_cache_clear(&context->statements);
  }
  return true;
}

bool bloom_load_statistics(bloom_query_context *context, bloom_error *error) {
  bloom_source *source = context->source;
  if (!bloom_validate_context(context, error)) {
    return false;
  }
  context->has_btree_indexes =
      context->has_btree_indexes ||
      bloom_read_btree_indexes(source->shadow, source->definition->table_name,
                               &context->btree_indexes, error);
  return context->has_btree_indexes &&
         (context->sample.is_complete ||
          bloom_sample_rows(&source->rows, context->kinds->stores_filters, &context->sample,
                            error));
}

void bloom_query_context_free(bloom_query_context *context) {
  bloom_statement_cache_clear(&context->statements);
  sqlite3_free(context->btree_indexes.items);
}

int bloom_find_serving_column(const bloom_query_context *context, int column, bloom_operator op,
                              int first) {
  for (int i = first; i < context->kinds->count; i++) {
    if (context->source->table.indexed_columns[i] == column &&
        context->kinds->items[i]->operators >> op & 1) {
      return i;
    }
  }
  return -1;
}

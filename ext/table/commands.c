#include "commands.h"

#include "../common/merge.h"
#include "generations.h"
#include "pending_keys.h"

#include <float.h>
#include <math.h>

/* The share of the remaining FPR budget that a merge may use. The rest is for future generations.
 */
static constexpr double MAX_MERGE_FPR_SHARE = BLOOM_DOUBLE(0.95);

static double get_fpr_per_generation(const bloom_settings *settings) {
  return settings->generations > 0 ? settings->fpr / (double)settings->generations : settings->fpr;
}

/* Makes an empty generation with `settings` the newest. */
[[nodiscard]] static bool start_generation(bloom_root *root, const bloom_settings *settings,
                                           bloom_error *error) {
  bool is_fixed = settings->params.bit_count > 0;
  if (!bloom_root_insert_generation(root, 0, is_fixed ? 0 : get_fpr_per_generation(settings))) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  return is_fixed ? bloom_append_empty_layer(root, settings->params, error)
                  : bloom_grow_newest_generation(root, settings->capacity, error);
}

bool bloom_table_initialize(bloom_table *table, bloom_error *error) {
  bloom_store *store = &table->store;
  bloom_store_begin_replacement(store);
  return bloom_store_finish_write(
      store, start_generation(&store->cache->root, &table->settings, error), error);
}

/* Begins a replacement with one empty generation. In a table without generations it has the stored
 * filter's kind and parameters, which 'load' may have changed. */
[[nodiscard]] static bool begin_empty_table(bloom_table *table, bloom_error *error) {
  bloom_store *store = &table->store;
  bloom_settings settings = table->settings;
  if (settings.generations == 0) {
    if (!bloom_store_refresh(store, error)) {
      return false;
    }
    const bloom_generation *generation = store->cache->root.generations[0];
    settings.fpr = generation->target_fpr;
    settings.params =
        generation->target_fpr > 0 ? (bloom_layer_params){} : generation->layers[0].params;
  }
  bloom_store_begin_replacement(store);
  return start_generation(&store->cache->root, &settings, error);
}

/* Returns the table's target FPR minus the actual FPR of generations [first, end). */
static double compute_remaining_fpr(const bloom_table *table, size_t first, size_t end) {
  const bloom_root *root = &table->store.cache->root;
  double remaining_fpr = table->settings.fpr;
  for (size_t i = first; i < end && i < root->generation_count; i++) {
    bloom_filter_stats stats;
    bloom_generation_compute_stats(root->generations[i], &stats);
    remaining_fpr -= stats.fpr;
  }
  return remaining_fpr;
}

/* Merging a fixed or scalable filter */

[[nodiscard]] static bool check_mergeable(const bloom_generation *generation,
                                          const bloom_filter_view *other, bloom_error *error) {
  bool is_fixed = generation->target_fpr == 0;
  if (is_fixed ? other->kind == BLOOM_FIXED &&
                     bloom_layer_params_equal(generation->layers[0].params,
                                              bloom_view_get_layer_params(other, 0))
               : other->kind == BLOOM_SCALABLE) {
    return true;
  }
  uint8_t header[BLOOM_HEADER_SIZE];
  bloom_filter_view view =
      bloom_write_header(header, sizeof header, is_fixed ? BLOOM_FIXED : BLOOM_SCALABLE,
                         is_fixed ? bloom_encode_layer_params(generation->layers[0].params)
                                  : (bloom_binary64){.real = generation->target_fpr}.word);
  return bloom_report_merge_mismatch(&view, other, error);
}

/* Returns the large layers that no layer of `other` can be ORed into. A merge does not read them.
 */
static bloom_layer_mask find_unaffected_layers(const bloom_generation *generation,
                                               const bloom_filter_view *other) {
  bloom_layer_mask mask = 0;
  for (unsigned i = 0; i < generation->layer_count; i++) {
    bool is_unaffected = bloom_get_layer_size(generation->layers[i].params) > BLOOM_WINDOW_SIZE;
    for (unsigned j = 0; j < other->layer_count; j++) {
      is_unaffected &= !bloom_layer_params_equal(generation->layers[i].params,
                                                 bloom_view_get_layer_params(other, j));
    }
    mask |= (bloom_layer_mask)is_unaffected << i;
  }
  return mask;
}

static double compute_layers_fpr(const bloom_generation *generation, bloom_layer_mask mask) {
  bloom_filter_stats stats = {};
  for (unsigned i = 0; i < generation->layer_count; i++) {
    if (mask >> i & 1) {
      bloom_add_layer_stats(&stats, generation->layers[i].params,
                            generation->layers[i].set_bit_count);
    }
  }
  return stats.fpr;
}

/* Replaces the newest generation with its union with `other`, at its own target FPR. A generation
 * may exceed its share, as when it receives a whole table's keys, up to the budget that the others
 * leave. `is_replacement` deletes the previous rows, once the union is known to be valid. */
[[nodiscard]] static bool merge_into_newest_generation(bloom_table *table,
                                                       const bloom_filter_view *other,
                                                       bool is_replacement, bloom_error *error) {
  bloom_store *store = &table->store;
  bloom_generation *generation = store->cache->root.generations[0];
  if (!check_mergeable(generation, other, error) ||
      (!is_replacement && find_unaffected_layers(generation, other) &&
       !bloom_store_finish_write(store, bloom_store_compact(store, error), error))) {
    return false;
  }
  bloom_layer_mask unaffected = find_unaffected_layers(generation, other);
  double unaffected_fpr = compute_layers_fpr(generation, unaffected);
  bloom_builder builder = {.filter.allocator = bloom_get_internal_allocator()};
  builder.target_fpr =
      other->kind == BLOOM_SCALABLE ? fmax(generation->target_fpr - unaffected_fpr, DBL_MIN) : 0;
  if (table->settings.generations > 0) {
    builder.fallback_fpr = (table->settings.generations > 1 ? MAX_MERGE_FPR_SHARE : 1) *
                               compute_remaining_fpr(table, 1, SIZE_MAX) -
                           unaffected_fpr;
  }
  const bloom_filter_view *result = &builder.filter.view;
  bool ok = bloom_read_generation(store, 0, unaffected, nullptr, &builder.filter, error) &&
            bloom_merge_filter(&builder, other, error) && bloom_finish_filter(&builder, error) &&
            (!is_replacement || bloom_store_delete_all(store, error)) &&
            bloom_write_newest_generation(store, result, unaffected, error);
  if (ok && bloom_get_generation_fpr(result) > builder.target_fpr) {
    generation->target_fpr = bloom_get_generation_fpr(result) + unaffected_fpr;
  }
  bloom_builder_free(&builder);
  return ok;
}

/* Commands. The caller finishes the write. */

[[nodiscard]] static bool run_load_command(bloom_table *table, const bloom_filter_view *view,
                                           bloom_error *error) {
  bloom_store *store = &table->store;
  /* A key list has no layer parameters, and generations take theirs from the options. */
  if (view->kind == BLOOM_KEY_LIST) {
    return begin_empty_table(table, error) && bloom_store_delete_all(store, error) &&
           bloom_store_add_key_list(store, view, error);
  }
  if (table->settings.generations > 0) {
    return begin_empty_table(table, error) &&
           merge_into_newest_generation(table, view, true, error);
  }
  bloom_store_begin_replacement(store);
  return (bloom_root_insert_generation(&store->cache->root, 0, bloom_get_generation_fpr(view)) ||
          BLOOM_FAIL_NO_MEMORY(error)) &&
         bloom_store_delete_all(store, error) &&
         bloom_write_newest_generation(store, view, 0, error);
}

[[nodiscard]] static bool run_merge_command(bloom_table *table, const bloom_filter_view *view,
                                            bloom_error *error) {
  return bloom_store_begin_write(&table->store, error) &&
         (view->kind == BLOOM_KEY_LIST ? bloom_store_add_key_list(&table->store, view, error)
                                       : merge_into_newest_generation(table, view, false, error));
}

/* The new generation is sized for the key count of the previous one, so that it need not grow. Its
 * share of the FPR is reduced only if a merge has exceeded another generation's share. */
[[nodiscard]] static bool run_rotate_command(bloom_table *table, bloom_error *error) {
  bloom_store *store = &table->store;
  bloom_root *root = &store->cache->root;
  bloom_settings next = table->settings;
  if (!bloom_store_begin_write(store, error) || !bloom_store_compact(store, error)) {
    return false;
  }
  bloom_filter_stats newest_stats;
  bloom_generation_compute_stats(root->generations[0], &newest_stats);
  if (newest_stats.key_count > 1.1 * (double)next.capacity && newest_stats.key_count < 1e15) {
    next.capacity = (uint64_t)(1.25 * newest_stats.key_count);
  }
  double remaining_fpr = compute_remaining_fpr(table, 0, next.generations - 1);
  next.fpr = remaining_fpr >= get_fpr_per_generation(&next)
                 ? next.fpr
                 : fmax(remaining_fpr, (double)next.generations * BLOOM_MIN_FPR);
  return bloom_delete_older_generations(store, next.generations - 1, error) &&
         start_generation(root, &next, error);
}

typedef enum { LOAD_COMMAND, MERGE_COMMAND, CLEAR_COMMAND, ROTATE_COMMAND } table_command;

[[nodiscard]] static bool read_table_command(const bloom_table *table, sqlite3_value *name,
                                             sqlite3_value *filter, int *command,
                                             bloom_filter_view *view, bloom_error *error) {
  static const char *const commands[] = {"load", "merge", "clear", "rotate", nullptr};
  if (!bloom_read_command(name, commands, "'load', 'merge', 'clear' or 'rotate'", command, error)) {
    return false;
  }
  if (*command < CLEAR_COMMAND) {
    return *command == LOAD_COMMAND ? bloom_read_filter(filter, view, error)
                                    : bloom_read_merge_operand(filter, view, error);
  }
  if (sqlite3_value_type(filter) != SQLITE_NULL) {
    bloom_set_error(error, BLOOM_ERROR_INVALID, "'%s' takes no filter", commands[*command]);
    return bloom_set_hint(error, "to replace the table's contents with a filter, use 'load'");
  }
  return *command != ROTATE_COMMAND || table->settings.generations > 0 ||
         BLOOM_FAIL(error, "'rotate' needs a table with generations, such as bloom(generations=7)");
}

bool bloom_table_run_command(bloom_table *table, sqlite3_value *command, sqlite3_value *filter,
                             bloom_error *error) {
  bloom_store *store = &table->store;
  bloom_filter_view view = {};
  int command_index = 0;
  if (!read_table_command(table, command, filter, &command_index, &view, error)) {
    return false;
  }
  bloom_store_mark_consistent(store);
  bool ok = false;
  switch ((table_command)command_index) {
  case LOAD_COMMAND:
    ok = run_load_command(table, &view, error);
    break;
  case MERGE_COMMAND:
    ok = run_merge_command(table, &view, error);
    break;
  case CLEAR_COMMAND:
    ok = begin_empty_table(table, error) && bloom_store_delete_all(store, error);
    break;
  case ROTATE_COMMAND:
    ok = run_rotate_command(table, error);
  }
  return bloom_store_finish_write(store, ok, error);
}

/* The filter column */

[[nodiscard]] static bool read_all_generations(bloom_table *table, bloom_builder *builder,
                                               bloom_error *error) {
  const bloom_allocator *allocator = &builder->filter.allocator;
  builder->target_fpr = table->settings.fpr;
  bool ok = bloom_check_status(
      bloom_filter_create_scalable(&builder->filter, builder->target_fpr, 0), allocator, error);
  for (size_t i = table->store.cache->root.generation_count; ok && i-- > 0;) {
    bloom_filter filter = {.allocator = *allocator};
    ok = bloom_read_generation(&table->store, i, 0, nullptr, &filter, error) &&
         bloom_merge_filter(builder, &filter.view, error);
    bloom_filter_free(&filter);
  }
  return ok;
}

static void report_export_too_big(const bloom_root *root, size_t limit, bloom_error *error) {
  uint64_t size = BLOOM_HEADER_SIZE;
  for (size_t i = 0; i < root->generation_count; i++) {
    size += bloom_generation_get_size(root->generations[i]) +
            (root->generations[i]->target_fpr > 0 ? 8 * root->generations[i]->layer_count : 0);
  }
  bloom_set_error(error, BLOOM_ERROR_TOO_BIG,
                  "the filter column would have %s%llu bytes, which exceeds the connection's "
                  "length limit of %llu bytes",
                  size > limit ? "" : "over ", (sqlite3_uint64)(size > limit ? size : limit),
                  (sqlite3_uint64)limit);
  bloom_set_hint(error, "look keys up in the table, and copy it with the database");
}

bool bloom_table_export(bloom_table *table, sqlite3_context *context, bloom_error *error) {
  if (!bloom_store_refresh(&table->store, error)) {
    return false;
  }
  bloom_builder builder = {.filter.allocator = bloom_get_allocator(table->vtab.shadow.db)};
  bloom_filter *filter = &builder.filter;
  bool ok = (table->settings.generations > 0
                 ? read_all_generations(table, &builder, error)
                 : bloom_read_generation(&table->store, 0, 0, nullptr, filter, error)) &&
            bloom_finish_filter(&builder, error);
  if (ok) {
    sqlite3_result_blob64(context, filter->blob, filter->view.size, sqlite3_free);
    filter->blob = nullptr;
  } else if (error->kind == BLOOM_ERROR_TOO_BIG) {
    report_export_too_big(&table->store.cache->root, filter->allocator.max_filter_size, error);
  }
  bloom_builder_free(&builder);
  return ok;
}

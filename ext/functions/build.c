/* The SQL functions that return a filter. Each runs a bloom_builder and passes its BLOB to
 * SQLite. */
#include "../common/parameter.h"

#include "../common/merge.h"
#include "functions.h"

typedef bool merge_function(bloom_builder *builder, sqlite3_value *filter, bloom_error *error);

/* The aggregate context, which SQLite zeroes. */
typedef struct {
  bool is_started;
  bool has_failed;
  double parameters[2]; /* from the first row: the FPR, or m and k */
  bloom_builder builder;
} aggregate_state;

static bloom_allocator get_context_allocator(sqlite3_context *context) {
  return bloom_get_allocator(sqlite3_context_db_handle(context));
}

/* Creates the empty filter for the arguments (), (rate) or (m, k). */
[[nodiscard]] static bool create_filter_from_arguments(bloom_filter *filter, int argc,
                                                       sqlite3_value **argv, bloom_error *error) {
  if (argc == 2) {
    bloom_layer_params params;
    return bloom_read_layer_params(argv, &filter->allocator, &params, error) &&
           bloom_check_status(bloom_filter_create_fixed(filter, params), &filter->allocator, error);
  }
  double fpr = BLOOM_DEFAULT_FPR;
  return (argc == 0 || bloom_read_fpr(argv[0], &fpr, error)) &&
         bloom_check_status(bloom_filter_create_scalable(filter, fpr, 0), &filter->allocator,
                            error);
}

[[nodiscard]] static bool add_key_value(bloom_builder *builder, sqlite3_value *value,
                                        bloom_error *error) {
  uint64_t key = 0;
  bloom_key_result key_result = bloom_read_key(value, &key);
  if (key_result != BLOOM_KEY_READ) {
    return key_result == BLOOM_KEY_NULL || BLOOM_FAIL_NO_MEMORY(error);
  }
  return bloom_check_status(bloom_builder_add(builder, key), &builder->filter.allocator, error);
}

/* Sets the result to the builder's filter if `ok`, or else to `error`. Frees `builder`. */
static void set_filter_result(sqlite3_context *context, bloom_builder *builder, bool ok,
                              bloom_error *error) {
  bloom_filter *filter = &builder->filter;
  if (ok && bloom_finish_filter(builder, error)) {
    sqlite3_result_blob64(context, filter->blob, filter->view.size, sqlite3_free);
    filter->blob = nullptr;
  } else {
    bloom_report_error(context, error);
  }
  bloom_builder_free(builder);
}

static bool has_no_intersection_input(const bloom_builder *builder) {
  return !builder->filter.blob && !builder->is_empty_intersection;
}

void bloom_sql_new(sqlite3_context *context, int argc, sqlite3_value **argv) {
  bloom_error error;
  bloom_builder builder = {.filter.allocator = get_context_allocator(context)};
  set_filter_result(context, &builder,
                    create_filter_from_arguments(&builder.filter, argc, argv, &error), &error);
}

[[nodiscard]] static bool check_key_argument(sqlite3_value **argv, int index, bloom_error *error) {
  if (!bloom_is_filter(argv[index])) {
    return true;
  }
  bloom_set_error(error, BLOOM_ERROR_INVALID, "argument %d is a filter, not a key", index + 1);
  return bloom_set_hint(error, "to merge filters, write bloom_union(a, b)");
}

void bloom_sql_add(sqlite3_context *context, int argc, sqlite3_value **argv) {
  bloom_error error;
  bloom_builder builder = {.filter.allocator = get_context_allocator(context)};
  bloom_filter_view view;
  bool ok = (argc >= 2 || BLOOM_FAIL(&error, "needs a filter and at least one value")) &&
            bloom_read_filter(argv[0], &view, &error) &&
            bloom_merge_filter(&builder, &view, &error);
  for (int i = 1; ok && i < argc; i++) {
    ok = check_key_argument(argv, i, &error) && add_key_value(&builder, argv[i], &error);
  }
  set_filter_result(context, &builder, ok, &error);
}

static void merge_arguments(sqlite3_context *context, int argc, sqlite3_value **argv,
                            merge_function *merge) {
  bloom_error error;
  bloom_builder builder = {.filter.allocator = get_context_allocator(context)};
  bool ok = argc > 0 || BLOOM_FAIL(&error, "needs a column of filters, or two or more filters");
  for (int i = 0; ok && i < argc; i++) {
    ok = merge(&builder, argv[i], &error);
  }
  if (!ok || merge != bloom_intersect_value || !has_no_intersection_input(&builder)) {
    set_filter_result(context, &builder, ok, &error);
  }
}

void bloom_sql_union(sqlite3_context *context, int argc, sqlite3_value **argv) {
  merge_arguments(context, argc, argv, bloom_merge_value);
}

void bloom_sql_intersect(sqlite3_context *context, int argc, sqlite3_value **argv) {
  merge_arguments(context, argc, argv, bloom_intersect_value);
}

/* Returns nullptr, and sets an error result, if allocation fails. */
static aggregate_state *get_aggregate_state(sqlite3_context *context) {
  aggregate_state *state = sqlite3_aggregate_context(context, sizeof *state);
  if (!state) {
    sqlite3_result_error_nomem(context);
  } else if (!state->builder.filter.allocator.realloc) {
    state->builder.filter.allocator = get_context_allocator(context);
  }
  return state;
}

[[gnu::noinline]] static void abort_aggregate(sqlite3_context *context, aggregate_state *state,
                                              const bloom_error *error) {
  bloom_report_error(context, error);
  bloom_builder_free(&state->builder);
  state->has_failed = true;
}

/* Creates the filter from the first row's parameters, and checks that later rows' are equal. */
[[nodiscard]] static bool read_aggregate_parameters(aggregate_state *state, int argc,
                                                    sqlite3_value **argv, bloom_error *error) {
  for (int i = 0; i < argc; i++) {
    const char *name = argc == 1 ? "rate" : i == 0 ? "m" : "k";
    bloom_parameter parameter;
    if (!bloom_read_parameter(name, argv[i], &parameter, error)) {
      return false;
    }
    if (state->is_started && parameter.number != state->parameters[i]) {
      return BLOOM_FAIL(error, "%s must be the same for every row of a group; got %.15g, then %s",
                        name, state->parameters[i], bloom_describe_value(argv[i]).text);
    }
    state->parameters[i] = parameter.number;
  }
  bool is_first_row = !state->is_started;
  state->is_started = true;
  return !is_first_row || create_filter_from_arguments(&state->builder.filter, argc, argv, error);
}

/* An invalid FPR, or an m or k that is text or varies, may have been meant as a second key
 * column. */
[[nodiscard, gnu::noinline]] static bool update_aggregate_parameters(aggregate_state *state,
                                                                     int argc, sqlite3_value **argv,
                                                                     bloom_error *error) {
  bool is_later_row = state->is_started;
  if (read_aggregate_parameters(state, argc, argv, error)) {
    return true;
  }
  if (error->kind == BLOOM_ERROR_INVALID &&
      (argc == 1 || is_later_row || sqlite3_value_type(argv[0]) == SQLITE_TEXT)) {
    bloom_set_hint(error, "for a key of several columns, write bloom_build(bloom_key(a, b))");
  }
  return false;
}

/* Returns false for text, since SQLite would convert '1000 apples' to 1000. */
static bool equals_number(sqlite3_value *value, double number) {
  int type = sqlite3_value_type(value);
  return type == SQLITE_INTEGER ? (double)sqlite3_value_int64(value) == number
                                : type == SQLITE_FLOAT && sqlite3_value_double(value) == number;
}

[[gnu::flatten]] void bloom_step_build(sqlite3_context *context, int argc, sqlite3_value **argv) {
  aggregate_state *state = get_aggregate_state(context);
  if (!state) {
    return;
  }
  bool has_same_parameters = state->is_started &&
                             (argc < 2 || equals_number(argv[1], state->parameters[0])) &&
                             (argc < 3 || equals_number(argv[2], state->parameters[1]));
  bloom_error error;
  if (!(has_same_parameters || update_aggregate_parameters(state, argc - 1, argv + 1, &error)) ||
      !add_key_value(&state->builder, argv[0], &error)) {
    abort_aggregate(context, state, &error);
  }
}

void bloom_step_keys(sqlite3_context *context, int, sqlite3_value **argv) {
  bloom_error error;
  aggregate_state *state = get_aggregate_state(context);
  if (state && !add_key_value(&state->builder, argv[0], &error)) {
    abort_aggregate(context, state, &error);
  }
}

static void merge_row(sqlite3_context *context, sqlite3_value *value, merge_function *merge) {
  bloom_error error;
  aggregate_state *state = get_aggregate_state(context);
  if (state && !merge(&state->builder, value, &error)) {
    abort_aggregate(context, state, &error);
  }
}

void bloom_step_union(sqlite3_context *context, int, sqlite3_value **argv) {
  merge_row(context, argv[0], bloom_merge_value);
}

void bloom_step_intersect(sqlite3_context *context, int, sqlite3_value **argv) {
  merge_row(context, argv[0], bloom_intersect_value);
}

/* SQLite also calls this to clean up after an error, and then discards the result. With no rows the
 * builder is empty, and produces the empty key list. */
void bloom_final_filter(sqlite3_context *context) {
  bloom_error error;
  aggregate_state *state = get_aggregate_state(context);
  if (state && !state->has_failed) {
    set_filter_result(context, &state->builder, true, &error);
  }
}

void bloom_final_intersect(sqlite3_context *context) {
  const aggregate_state *state = sqlite3_aggregate_context(context, 0);
  if (state && !has_no_intersection_input(&state->builder)) {
    bloom_final_filter(context);
  }
}

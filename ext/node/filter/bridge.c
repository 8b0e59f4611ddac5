/* The core, as the exports of a WebAssembly module. arena.js and index.js call them.
 *
 * A function that can fail returns a negated bloom_status. Keys are passed as numbers, or as bytes
 * that the caller has copied into the module's memory. */
#include "../../../core/builder.h"
#include "../../../core/key.h"
#include "../../../core/probe.h"

#include <stdlib.h>

/* NOLINTBEGIN(misc-use-internal-linkage): JavaScript calls the exports, so no header has them. */
#define EXPORT(name) __attribute__((export_name(#name))) name

/* JavaScript's Math replaces these functions, whose tables would be a quarter of the module. They
 * only size layers and compute estimates, so their last digits do not matter. */
#define IMPORT(name) __attribute__((import_module("Math"), import_name(#name))) double math_##name
IMPORT(pow)(double, double);
IMPORT(log2)(double);
IMPORT(log1p)(double);
IMPORT(expm1)(double);

double pow(double x, double y) { return math_pow(x, y); }
double log2(double x) { return math_log2(x); }
double log1p(double x) { return math_log1p(x); }
double expm1(double x) { return math_expm1(x); }

/* An allocation can grow the memory, which detaches JavaScript's views of it. */
__attribute__((import_module("arena"), import_name("check_growth"))) void arena_check_growth();

static void *reallocate_memory(void *memory, size_t size) {
  void *allocation = realloc(memory, size);
  arena_check_growth();
  return allocation;
}

/* The maximum filter size is SQLite's default length limit, so that SQL accepts every filter. */
static const bloom_allocator allocator = {reallocate_memory, free, 1000000000};

/* A key list is immutable, so one that is being extended is a stack of sorted runs, as in an LSM
 * tree. Each run is over RUN_SIZE_RATIO times as large as the next newer one, so alternating adds
 * and lookups take O(n log n) time. */
typedef struct key_run {
  bloom_filter list;
  struct key_run *older;
} key_run;

static constexpr size_t RUN_SIZE_RATIO = 4;

/* The builder buffers keys until the filter has a layer, so that the layer is sized for all of
 * them. */
typedef struct {
  bloom_builder builder;
  key_run *older_runs;      /* of a key list, whose newest run is builder.filter */
  size_t pending_key_count; /* added since the last flush, with duplicates; saturates */
  bloom_status status;      /* sticky: keys may have been lost, so every later call returns it */
} filter_handle;

/* What to do with a key. arena.js has the same constants. */
typedef enum { OPERATION_CONTAINS, OPERATION_ADD, OPERATION_HASH } key_operation;

/* The maximum `count` of add_text_keys. arena.js has the same constant. */
static constexpr int MAX_BATCH_COUNT = 256;

/* The result of the last OPERATION_HASH. */
static uint64_t last_hashed_key;

[[nodiscard]] static int record_status(filter_handle *handle, bloom_status status) {
  handle->status = status;
  return -(int)status;
}

void *EXPORT(allocate_memory)(size_t size) { return reallocate_memory(nullptr, size); }

void EXPORT(free_memory)(void *memory) { free(memory); }

filter_handle *EXPORT(allocate_filter)(void) {
  filter_handle *handle = reallocate_memory(nullptr, sizeof *handle);
  if (handle) {
    *handle = (filter_handle){.builder.filter.allocator = allocator};
  }
  return handle;
}

/* Moves the filter out of `builder`. */
static bloom_filter take_filter(bloom_builder *builder) {
  bloom_filter filter = builder->filter;
  builder->filter = (bloom_filter){.allocator = allocator};
  return filter;
}

static bloom_status push_key_run(filter_handle *handle) {
  key_run *run = reallocate_memory(nullptr, sizeof *run);
  if (!run) {
    return BLOOM_NO_MEMORY;
  }
  *run = (key_run){take_filter(&handle->builder), handle->older_runs};
  handle->older_runs = run;
  return BLOOM_OK;
}

static void pop_key_run(filter_handle *handle) {
  key_run *run = handle->older_runs;
  handle->older_runs = run->older;
  bloom_filter_free(&run->list);
  free(run);
}

void EXPORT(free_filter)(filter_handle *handle) {
  while (handle->older_runs) {
    pop_key_run(handle);
  }
  bloom_builder_free(&handle->builder);
  free(handle);
}

int EXPORT(init_fixed_filter)(filter_handle *handle, double bit_count, unsigned hash_count) {
  return record_status(
      handle, bloom_filter_create_fixed(&handle->builder.filter,
                                        (bloom_layer_params){(uint64_t)bit_count, hash_count}));
}

int EXPORT(init_scalable_filter)(filter_handle *handle, double fpr) {
  return record_status(handle, bloom_filter_create_scalable(&handle->builder.filter, fpr, 0));
}

/* Takes ownership of `bytes`, a serialized filter in memory from allocate_memory. */
int EXPORT(init_from_bytes)(filter_handle *handle, uint8_t *bytes, size_t size) {
  handle->builder.filter.blob = bytes;
  return record_status(handle, bloom_filter_open(&handle->builder.filter, size));
}

/* To initialize a union, call this for each input, and then finish_union. Frees `bytes`, a copy of
 * the output of serialize_filter in memory from allocate_memory. */
int EXPORT(merge_union_input)(filter_handle *handle, uint8_t *bytes, size_t size) {
  bloom_filter_view view;
  bloom_status status = bloom_parse_filter(bytes, size, &view);
  if (status == BLOOM_OK) {
    status = bloom_builder_union(&handle->builder, &view);
  }
  free(bytes);
  return record_status(handle, status);
}

int EXPORT(finish_union)(filter_handle *handle) {
  bloom_status status = bloom_builder_flush(&handle->builder);
  if (status == BLOOM_OK) { /* frees union_state, which the next flush would finish again */
    bloom_filter filter = take_filter(&handle->builder);
    bloom_builder_free(&handle->builder);
    handle->builder.filter = filter;
  }
  return record_status(handle, status);
}

/* Returns the actual FPR of a union that failed because it exceeds its target, and otherwise 0. */
double EXPORT(get_exceeded_fpr)(const filter_handle *handle) {
  return handle->status == BLOOM_FPR_EXCEEDED ? handle->builder.union_state->actual_fpr : 0;
}

[[gnu::noinline]] static bloom_status add_buffered_key(filter_handle *handle, uint64_t key) {
  bloom_builder *builder = &handle->builder;
  if (builder->filter.view.layer_count > 0) {
    return bloom_filter_add(&builder->filter, &key, 1);
  }
  bloom_status status =
      builder->filter.view.kind == BLOOM_KEY_LIST ? push_key_run(handle) : BLOOM_OK;
  handle->pending_key_count += handle->pending_key_count < BLOOM_MAX_KEYS;
  return status == BLOOM_OK ? bloom_builder_add(builder, key) : status;
}

/* Completes builder.filter. Of a key list's older runs, it merges those that RUN_SIZE_RATIO
 * requires, or all if `merges_all_runs`. */
static bloom_status flush_pending_keys(filter_handle *handle, bool merges_all_runs) {
  size_t key_count = handle->pending_key_count;
  handle->pending_key_count = 0;
  bloom_status status = key_count == 0 ? push_key_run(handle) : BLOOM_OK;
  while (status == BLOOM_OK && handle->older_runs) {
    const bloom_filter_view *run = &handle->older_runs->list.view;
    if (!merges_all_runs && bloom_view_count_keys(run) / RUN_SIZE_RATIO > key_count) {
      break;
    }
    key_count += bloom_view_count_keys(run);
    status = bloom_builder_union(&handle->builder, run);
    pop_key_run(handle);
  }
  return status == BLOOM_OK ? bloom_builder_flush(&handle->builder) : status;
}

[[nodiscard]] static bool ensure_flushed(filter_handle *handle, bool merges_all_runs) {
  if (handle->status == BLOOM_OK &&
      (handle->pending_key_count > 0 || (merges_all_runs && handle->older_runs))) {
    handle->status = flush_pending_keys(handle, merges_all_runs);
  }
  return handle->status == BLOOM_OK;
}

[[gnu::noinline]] static int probe_buffered_filter(filter_handle *handle, uint64_t key) {
  if (!ensure_flushed(handle, false)) {
    return -(int)handle->status;
  }
  bool is_present = bloom_view_contains(&handle->builder.filter.view, key);
  for (const key_run *run = handle->older_runs; run && !is_present; run = run->older) {
    is_present = bloom_view_contains(&run->list.view, key);
  }
  return is_present;
}

static int add_keys(filter_handle *handle, const uint64_t *keys, size_t count) {
  if (handle->builder.filter.view.kind == BLOOM_FIXED) {
    bloom_filter_set(&handle->builder.filter, keys, count);
    return 0;
  }
  for (size_t i = 0; i < count && handle->status == BLOOM_OK; i++) {
    handle->status = add_buffered_key(handle, keys[i]);
  }
  return -(int)handle->status;
}

/* Returns whether the filter contains `key` for OPERATION_CONTAINS, and otherwise 0. `handle` is
 * unused for OPERATION_HASH. */
static int process_key(filter_handle *handle, key_operation operation, uint64_t key) {
  if (operation == OPERATION_ADD) {
    return add_keys(handle, &key, 1);
  }
  if (operation == OPERATION_HASH) {
    last_hashed_key = key;
    return 0;
  }
  const bloom_filter_view *view = &handle->builder.filter.view;
  return view->layer_count > 0 && handle->status == BLOOM_OK ? bloom_view_contains(view, key)
                                                             : probe_buffered_filter(handle, key);
}

[[gnu::flatten]] int EXPORT(process_text_key)(filter_handle *handle, key_operation operation,
                                              const char *text, size_t size) {
  return process_key(handle, operation, bloom_hash_text(text, size));
}

int EXPORT(process_blob_key)(filter_handle *handle, key_operation operation, const uint8_t *bytes,
                             size_t size) {
  return process_key(handle, operation, bloom_hash_blob(bytes, size));
}

int EXPORT(process_real_key)(filter_handle *handle, key_operation operation, double real) {
  return process_key(handle, operation, bloom_hash_real(real));
}

int EXPORT(process_integer_key)(filter_handle *handle, key_operation operation, int64_t integer) {
  return process_key(handle, operation, bloom_hash_integer(integer));
}

/* Returns the composite key `combined_key`, extended by the key of the last OPERATION_HASH. */
uint64_t EXPORT(combine_hashed_key)(uint64_t combined_key) {
  return bloom_combine_keys(combined_key, last_hashed_key);
}

/* Returns the size in bytes of the first `length` UTF-16 code units of the UTF-8 `text`, or
 * SIZE_MAX if they end inside a surrogate pair. */
static size_t measure_utf8_prefix(const uint8_t *text, size_t length) {
  size_t size = 0;
  size_t unit_count = 0;
  for (; unit_count < length; unit_count++, size++) {
    uint8_t lead = text[size];
    if (lead >= 0x80) {
      unit_count += lead >= 0xf0;
      size += 1U + (lead >= 0xe0) + (lead >= 0xf0);
    }
  }
  return unit_count == length ? size : SIZE_MAX;
}

/* Adds `count` strings. `text` is their concatenation in UTF-8, `lengths` are in UTF-16 code units,
 * and `excess_size` is the size of `text` minus the sum of `lengths`. Returns how many it added: it
 * stops at a string whose unpaired last surrogate was encoded with the next string's first. */
[[gnu::flatten]] int EXPORT(add_text_keys)(filter_handle *handle, const uint8_t *text,
                                           size_t excess_size, const uint16_t *lengths,
                                           size_t count) {
  uint64_t keys[MAX_BATCH_COUNT];
  size_t key_count = 0;
  for (; key_count < count; key_count++) {
    size_t length = lengths[key_count];
    size_t size = excess_size > 0 ? measure_utf8_prefix(text, length) : length;
    if (size == SIZE_MAX) {
      break;
    }
    keys[key_count] = bloom_hash_text((const char *)text, size);
    excess_size -= size - length;
    text += size;
  }
  int result = add_keys(handle, keys, key_count);
  return result < 0 ? result : (int)key_count;
}

/* Completes the filter, as count_keys and compute_fpr require. Returns its size in bytes. */
int EXPORT(flush_filter)(filter_handle *handle) {
  return ensure_flushed(handle, true) ? (int)handle->builder.filter.view.size
                                      : -(int)handle->status;
}

/* Updates the checksums of a filter after flush_filter, and returns its serialized bytes. */
const uint8_t *EXPORT(serialize_filter)(filter_handle *handle) {
  bloom_filter_update_checksums(&handle->builder.filter);
  return handle->builder.filter.blob;
}

/* Returns the estimated number of distinct keys, or -1 if a layer is saturated. */
double EXPORT(count_keys)(const filter_handle *handle) {
  bloom_filter_stats stats;
  bloom_compute_filter_stats(&handle->builder.filter.view, &stats);
  return (double)bloom_round_key_count(&stats);
}

double EXPORT(compute_fpr)(const filter_handle *handle) {
  bloom_filter_stats stats;
  bloom_compute_filter_stats(&handle->builder.filter.view, &stats);
  return stats.fpr;
}

const char *EXPORT(get_error_message)(int result) {
  switch ((bloom_status)-result) {
  case BLOOM_NO_MEMORY:
    return "cannot allocate enough memory";
  case BLOOM_TOO_BIG:
  case BLOOM_TOO_MANY_KEYS:
    return "would be too large; split the keys among several filters";
  case BLOOM_CANNOT_GROW:
    return "cannot add a layer within its false-positive rate; build a new one";
  case BLOOM_MISMATCH:
    return "cannot be merged with the others; build all with a rate, or all with the same bits and "
           "hashes";
  case BLOOM_TOO_MANY_LAYERS:
    return "would have too many layers; merge fewer filters, or fixed ones";
  default:
    return bloom_describe_corruption((bloom_status)-result);
  }
}
/* NOLINTEND(misc-use-internal-linkage) */

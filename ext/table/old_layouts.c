#include "old_layouts.h"

#include "../../core/filter.h"
#include "../../core/hash.h"
#include "../../core/key.h"

static constexpr int OLD_BATCH_KEY_COUNT = 60;

/* The words of a generation's root. Layout 1 ends before OLD_ROOT_OLDER_COUNT. */
enum {
  OLD_ROOT_LAYOUT,
  OLD_ROOT_CHECKSUM,
  OLD_ROOT_FIRST_ID,
  OLD_ROOT_CHUNK_COUNT,
  OLD_ROOT_BATCH_COUNT,
  OLD_ROOT_CHAIN,
  OLD_ROOT_KEY_COUNT,
  OLD_ROOT_KEYS
};
static constexpr int OLD_ROOT_OLDER_COUNT = OLD_ROOT_KEYS + OLD_BATCH_KEY_COUNT;
static constexpr int OLD_ROOT_OLDER_CHECKSUM = OLD_ROOT_OLDER_COUNT + 1;
static constexpr int OLD_ROOT_WORD_COUNT = OLD_ROOT_OLDER_CHECKSUM + 1;

typedef struct {
  uint64_t words[OLD_ROOT_WORD_COUNT];
  bool is_valid;
} old_root;

static bool parse_old_root(void *state, const uint8_t *bytes, size_t size) {
  old_root *root = state;
  if (!bloom_is_old_layout(bytes, size) ||
      size !=
          8 * (size_t)(bloom_load_u64(bytes) == 1 ? OLD_ROOT_OLDER_COUNT : OLD_ROOT_WORD_COUNT)) {
    return false;
  }
  uint64_t *words = root->words;
  for (size_t i = 0; i < size / 8; i++) {
    words[i] = bloom_load_u64(bytes + 8 * i);
  }
  root->is_valid =
      words[OLD_ROOT_CHECKSUM] == bloom_hash_bytes(bytes + 16, size - 16) &&
      (words[OLD_ROOT_FIRST_ID] | words[OLD_ROOT_CHUNK_COUNT] | words[OLD_ROOT_BATCH_COUNT]) >>
              60 ==
          0 &&
      words[OLD_ROOT_KEY_COUNT] < OLD_BATCH_KEY_COUNT &&
      words[OLD_ROOT_OLDER_COUNT] < BLOOM_MAX_GENERATIONS;
  return false;
}

typedef struct {
  bloom_filter filter;
  size_t copied_size;
  size_t size;
  uint64_t chain;
} old_generation_reader;

static bool copy_snapshot_chunk(void *state, const uint8_t *bytes, size_t size) {
  old_generation_reader *reader = state;
  if (size == 0 || size > reader->size - reader->copied_size) {
    return false;
  }
  memcpy(reader->filter.blob + reader->copied_size, bytes, size);
  reader->copied_size += size;
  return true;
}

/* The size is summed from the rows, so a corrupt root cannot cause a large allocation. */
[[nodiscard]] static bool read_snapshot(bloom_shadow *shadow, bloom_id_range chunks,
                                        old_generation_reader *reader, bloom_error *error) {
  bloom_filter *filter = &reader->filter;
  int64_t size = 0;
  if (!bloom_shadow_sum_sizes(shadow, chunks, &size, error)) {
    return false;
  }
  if (size <= 0) {
    return BLOOM_FAIL_CORRUPT(error, "the snapshot is missing");
  }
  reader->size = (size_t)size;
  if (!bloom_check_status(bloom_filter_allocate(filter, (uint64_t)size), &filter->allocator,
                          error) ||
      !bloom_shadow_read(shadow, chunks, copy_snapshot_chunk, reader, error)) {
    return false;
  }
  bloom_status status = reader->copied_size < reader->size
                            ? BLOOM_BAD_LENGTH
                            : bloom_filter_open(filter, reader->size);
  return (status == BLOOM_OK && filter->view.kind != BLOOM_KEY_LIST) ||
         bloom_report_unreadable_row(status, "the snapshot", error);
}

static bool replay_old_batch(void *state, const uint8_t *bytes, size_t size) {
  old_generation_reader *reader = state;
  if (size != 8 * (size_t)OLD_BATCH_KEY_COUNT || reader->filter.view.layer_count == 0) {
    return false;
  }
  for (size_t offset = 0; offset < size; offset += 8) {
    bloom_filter_set(&reader->filter, &(uint64_t){bloom_load_u64(bytes + offset)}, 1);
  }
  reader->chain = bloom_combine_keys(reader->chain, bloom_hash_bytes(bytes, size));
  return true;
}

[[nodiscard]] static bool replay_old_log(bloom_shadow *shadow, bloom_id_range batches,
                                         const old_root *root, old_generation_reader *reader,
                                         bloom_error *error) {
  size_t key_count = (size_t)root->words[OLD_ROOT_KEY_COUNT];
  reader->chain = bloom_view_get_header_checksum(&reader->filter.view);
  if (!bloom_shadow_read(shadow, batches, replay_old_batch, reader, error)) {
    return false;
  }
  if (reader->chain != root->words[OLD_ROOT_CHAIN] ||
      (key_count > 0 && reader->filter.view.layer_count == 0)) {
    return BLOOM_FAIL_CORRUPT(error, "the log does not match the root row");
  }
  if (key_count > 0) {
    bloom_filter_set(&reader->filter, root->words + OLD_ROOT_KEYS, key_count);
  }
  return true;
}

[[nodiscard]] static bool append_cached_generation(bloom_root *root, const bloom_filter *filter,
                                                   bloom_error *error) {
  const bloom_filter_view *view = &filter->view;
  bloom_generation *generation =
      bloom_root_insert_generation(root, root->generation_count, bloom_get_generation_fpr(view));
  const uint8_t *bits = view->blob + view->header_size;
  bool ok = generation != nullptr;
  for (unsigned i = 0; ok && i < view->layer_count; i++) {
    bloom_stored_layer *layer = &generation->layers[i];
    *layer = bloom_describe_layer(bloom_view_get_layer_params(view, i), bits);
    layer->region = bloom_root_find_free_region(root);
    generation->layer_count++;
    size_t size = (size_t)bloom_get_layer_size(layer->params);
    bloom_stored_layer_allocate_cache(layer, UINT64_MAX);
    bloom_stored_layer_fill_cache(layer, 0, size, bits);
    ok = layer->cache.is_complete;
    bits += size;
  }
  return ok || BLOOM_FAIL_NO_MEMORY(error);
}

[[nodiscard]] static bool read_old_generation(bloom_shadow *shadow, const old_root *old,
                                              bloom_root *root, bloom_error *error) {
  int64_t first_id = (int64_t)old->words[OLD_ROOT_FIRST_ID];
  bloom_id_range chunks = {first_id, first_id + (int64_t)old->words[OLD_ROOT_CHUNK_COUNT]};
  bloom_id_range batches = {chunks.end, chunks.end + (int64_t)old->words[OLD_ROOT_BATCH_COUNT]};
  old_generation_reader reader = {.filter.allocator = bloom_get_internal_allocator()};
  bool ok = read_snapshot(shadow, chunks, &reader, error) &&
            replay_old_log(shadow, batches, old, &reader, error) &&
            append_cached_generation(root, &reader.filter, error);
  bloom_filter_free(&reader.filter);
  return ok;
}

bool bloom_read_old_layout(bloom_shadow *shadow, bloom_root *root, bloom_error *error) {
  old_root newer = {};
  for (uint64_t count = 1; root->generation_count < count;) {
    bool is_newest = root->generation_count == 0;
    old_root old = {};
    if (!bloom_shadow_get(shadow,
                          is_newest ? BLOOM_ROOT_ID : (int64_t)newer.words[OLD_ROOT_FIRST_ID] - 1,
                          parse_old_root, &old, error)) {
      return false;
    }
    if (!old.is_valid ||
        (!is_newest && old.words[OLD_ROOT_CHECKSUM] != newer.words[OLD_ROOT_OLDER_CHECKSUM])) {
      return bloom_report_unreadable_row(BLOOM_BAD_HEADER, "the root row", error);
    }
    if (!read_old_generation(shadow, &old, root, error)) {
      return false;
    }
    count += is_newest ? old.words[OLD_ROOT_OLDER_COUNT] : 0;
    newer = old;
  }
  return true;
}

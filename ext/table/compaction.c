#include "compaction.h"

#include "../../core/key.h"

#include <math.h>

static constexpr uint64_t WINDOW_BIT_COUNT = 8 * (uint64_t)BLOOM_WINDOW_SIZE;
static constexpr int POSITION_SIZE = 3; /* the bytes of a bit's offset in its window */
static constexpr int POSITIONS_PER_BATCH = 1 << 21;
static constexpr int64_t IDS_PER_BATCH = (INT64_C(1) << 32) / BLOOM_MAX_BATCH_COUNT;

static uint64_t count_windows(const bloom_stored_layer *layer) {
  return (layer->params.bit_count + WINDOW_BIT_COUNT - 1) / WINDOW_BIT_COUNT;
}

/* A batch is a word for each window and one more, which delimit the windows' positions as byte
 * offsets, and then the positions. It is padded to whole pages, so a reader need not know its size.
 */
static bloom_extent get_batch_extent(const bloom_stored_layer *layer, uint64_t batch) {
  return (bloom_extent){bloom_get_region_ids(BLOOM_BATCH_REGION).first +
                            (int64_t)batch * IDS_PER_BATCH,
                        IDS_PER_BATCH * BLOOM_PAGE_SIZE, layer->next_seed};
}

void bloom_start_compaction(bloom_root *root) {
  bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  root->frozen = root->active;
  root->active = (bloom_key_tree){};
  root->batch_count = root->frozen.key_count * layer->params.hash_count / POSITIONS_PER_BATCH + 1;
  /* The seed covers everything that determines the new pages. All empty layers have seed 0, so
   * that alone does not identify the parameters. */
  uint64_t layer_hash = bloom_combine_keys(layer->seed, bloom_encode_layer_params(layer->params));
  layer->next_seed = bloom_combine_keys(layer_hash, root->frozen.root.checksum) | 1;
}

/* Writes the offsets and the positions of `keys` to `batch`. `offsets` is zeroed working space with
 * one word for each window, and one more. */
static void encode_batch(const bloom_stored_layer *layer, const bloom_key_array *keys,
                         uint64_t *offsets, uint8_t *batch) {
  bloom_layer_params params = layer->params;
  size_t window_count = (size_t)count_windows(layer);
  for (size_t i = 0; i < keys->count; i++) {
    uint64_t state = keys->keys[i];
    for (unsigned j = 0; j < params.hash_count; j++) {
      offsets[bloom_draw_position(&state, params.bit_count) / WINDOW_BIT_COUNT + 1] +=
          POSITION_SIZE;
    }
  }
  for (size_t window = 0; window <= window_count; window++) {
    offsets[window] += window > 0 ? offsets[window - 1] : 8 * (window_count + 1);
    bloom_store_u64(batch + 8 * window, offsets[window]);
  }
  for (size_t i = 0; i < keys->count; i++) {
    uint64_t state = keys->keys[i];
    for (unsigned j = 0; j < params.hash_count; j++) {
      uint64_t position = bloom_draw_position(&state, params.bit_count);
      uint64_t *offset = &offsets[position / WINDOW_BIT_COUNT];
      uint8_t bytes[8];
      bloom_store_u64(bytes, position % WINDOW_BIT_COUNT);
      memcpy(batch + *offset, bytes, POSITION_SIZE);
      *offset += POSITION_SIZE;
    }
  }
}

[[nodiscard]] static bool write_batch(const bloom_root *root, bloom_shadow *shadow,
                                      const bloom_key_array *keys, bloom_error *error) {
  const bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  bloom_page_writer writer = {.shadow = shadow,
                              .extent = get_batch_extent(layer, root->written_batch_count)};
  uint64_t header_size = 8 * (count_windows(layer) + 1);
  uint64_t size = header_size + (uint64_t)keys->count * layer->params.hash_count * POSITION_SIZE;
  size = (size + BLOOM_PAGE_SIZE - 1) / BLOOM_PAGE_SIZE * BLOOM_PAGE_SIZE;
  if (size > writer.extent.size) {
    return BLOOM_FAIL_AS(error, BLOOM_ERROR_TOO_BIG, "%llu pending keys have nearly the same hash",
                         (sqlite3_uint64)keys->count);
  }
  writer.extent.size = 0;
  uint64_t *offsets = bloom_allocate_zeroed((size_t)header_size);
  uint8_t *batch = bloom_allocate_zeroed((size_t)size);
  bool ok = (offsets && batch) || BLOOM_FAIL_NO_MEMORY(error);
  if (ok) {
    encode_batch(layer, keys, offsets, batch);
    ok = bloom_write_bytes(&writer, batch, (size_t)size, error);
  }
  sqlite3_free(offsets);
  sqlite3_free(batch);
  return ok;
}

[[nodiscard]] static bool write_next_batch(bloom_root *root, bloom_shadow *shadow,
                                           bloom_error *error) {
  uint64_t leaf_count = bloom_key_tree_count_leaves(&root->frozen);
  uint64_t batch = root->written_batch_count;
  bloom_key_array keys = {};
  bool ok = bloom_key_tree_visit(&root->frozen, shadow, batch * leaf_count / root->batch_count,
                                 (batch + 1) * leaf_count / root->batch_count, bloom_append_keys,
                                 &keys, error) &&
            write_batch(root, shadow, &keys, error);
  sqlite3_free(keys.keys);
  root->written_batch_count++;
  return ok;
}

/* Sets the bits that `batch` lists for `window`. `bits` has 2^24 bits, so any position is in range.
 */
[[nodiscard]] static bool apply_batch(bloom_page_reader *reader, const bloom_extent *batch,
                                      uint64_t window, uint8_t *bits, bloom_error *error) {
  uint64_t offset = 0;
  uint64_t end = 0;
  if (!bloom_read_u64(reader, batch, 8 * window, &offset, error) ||
      !bloom_read_u64(reader, batch, 8 * window + 8, &end, error)) {
    return false;
  }
  uint8_t positions[1024 * POSITION_SIZE];
  for (; offset < end; offset += sizeof positions) {
    size_t size = end - offset < sizeof positions ? (size_t)(end - offset) : sizeof positions;
    if (!bloom_read_bytes(reader, batch, offset, positions, size, error)) {
      return false;
    }
    for (size_t i = 0; i + POSITION_SIZE <= size; i += POSITION_SIZE) {
      unsigned position =
          positions[i] | (unsigned)positions[i + 1] << 8 | (unsigned)positions[i + 2] << 16;
      bits[position / 8] |= (uint8_t)(1U << position % 8);
    }
  }
  return true;
}

[[nodiscard]] static bool apply_batches(const bloom_root *root, bloom_shadow *shadow,
                                        uint64_t window, uint8_t *bits, bloom_error *error) {
  bloom_page_reader reader;
  bloom_page_reader_open(&reader, shadow);
  bool ok = true;
  for (uint64_t batch = 0; ok && batch < root->written_batch_count; batch++) {
    bloom_extent extent = get_batch_extent(bloom_root_get_newest_layer(root), batch);
    ok = apply_batch(&reader, &extent, window, bits, error);
  }
  bloom_page_reader_close(&reader);
  return ok;
}

static uint8_t *allocate_window() { return bloom_allocate_zeroed(1 << (8 * POSITION_SIZE - 3)); }

[[nodiscard]] static bool compact_next_window(bloom_root *root, bloom_shadow *shadow,
                                              bloom_error *error) {
  bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  uint64_t offset = layer->compacted_size;
  uint64_t remaining_size = bloom_get_layer_size(layer->params) - offset;
  size_t size = remaining_size < BLOOM_WINDOW_SIZE ? (size_t)remaining_size : BLOOM_WINDOW_SIZE;
  uint8_t *bits = allocate_window();
  bool ok = (bits || BLOOM_FAIL_NO_MEMORY(error)) &&
            bloom_stored_layer_read(layer, shadow, offset, size, bits, error) &&
            apply_batches(root, shadow, offset / BLOOM_WINDOW_SIZE, bits, error) &&
            bloom_stored_layer_write(layer, shadow, offset, size, bits, layer->next_seed, error);
  if (ok) {
    root->compacted_bit_count += bloom_layer_count_bits(bits, size);
    layer->compacted_size += size;
  }
  if (ok && size == remaining_size) {
    layer->seed = layer->next_seed;
    layer->set_bit_count = root->compacted_bit_count;
    bloom_root_clear_compaction(root);
  }
  sqlite3_free(bits);
  return ok;
}

/* Returns the fraction of the compaction's bytes that are written once the next step is done. */
static double compute_next_progress(const bloom_root *root) {
  const bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  double batch_size = (double)root->frozen.key_count * layer->params.hash_count * POSITION_SIZE /
                      (double)root->batch_count;
  double layer_size = (double)bloom_get_layer_size(layer->params);
  double written_size =
      (double)root->written_batch_count * batch_size + (double)layer->compacted_size +
      (root->written_batch_count < root->batch_count ? batch_size : BLOOM_WINDOW_SIZE);
  return fmin(1, written_size / ((double)root->batch_count * batch_size + layer_size));
}

bool bloom_advance_compaction(bloom_root *root, bloom_shadow *shadow, double progress,
                              bloom_error *error) {
  bool ok = true;
  while (ok && root->frozen.key_count > 0 && compute_next_progress(root) <= progress) {
    ok = root->written_batch_count < root->batch_count ? write_next_batch(root, shadow, error)
                                                       : compact_next_window(root, shadow, error);
  }
  return ok;
}

bool bloom_verify_batches(const bloom_root *root, bloom_shadow *shadow, bloom_error *error) {
  if (root->written_batch_count == 0) {
    return true;
  }
  const bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  uint8_t *bits = allocate_window();
  bool ok = bits || BLOOM_FAIL_NO_MEMORY(error);
  for (uint64_t window = layer->compacted_size / BLOOM_WINDOW_SIZE;
       ok && window < count_windows(layer); window++) {
    ok = apply_batches(root, shadow, window, bits, error);
  }
  sqlite3_free(bits);
  return ok;
}

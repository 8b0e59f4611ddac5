#include "stored_layer.h"

#include "../../core/hash.h"

static constexpr int CACHED_PAGE_SIZE = BLOOM_PAGE_SIZE + 1; /* with its is_loaded flag */

/* Reading a page takes about as long as this many probes lose without the fast path. */
static constexpr int PROBES_PER_PAGE_READ = 8;

bloom_stored_layer bloom_describe_layer(bloom_layer_params params, const uint8_t *bits) {
  size_t size = (size_t)bloom_get_layer_size(params);
  uint64_t set_bit_count = bloom_layer_count_bits(bits, size);
  return (bloom_stored_layer){.params = params,
                              .seed = set_bit_count > 0 ? bloom_hash_bytes(bits, size) | 1 : 0,
                              .set_bit_count = set_bit_count};
}

static uint64_t count_layer_pages(const bloom_stored_layer *layer) {
  return (bloom_get_layer_size(layer->params) + BLOOM_PAGE_SIZE - 1) / BLOOM_PAGE_SIZE;
}

static uint64_t get_page_seed(const bloom_stored_layer *layer, uint64_t offset) {
  return offset < layer->compacted_size ? layer->next_seed : layer->seed;
}

static bool is_page_cached(const bloom_layer_cache *cache, uint64_t page) {
  return page < cache->page_count && cache->is_loaded[page];
}

[[nodiscard]] static bool read_layer_page(const bloom_stored_layer *layer, bloom_shadow *shadow,
                                          uint64_t offset, uint8_t *bits, bloom_error *error) {
  bloom_extent extent = {bloom_get_region_ids(layer->region).first,
                         bloom_get_layer_size(layer->params), get_page_seed(layer, offset)};
  if (extent.seed == 0) {
    memset(bits, 0, bloom_clamp_to_page_size(extent.size - offset));
    return true;
  }
  return bloom_read_page(shadow, &extent, offset, bits, error);
}

bool bloom_stored_layer_read(const bloom_stored_layer *layer, bloom_shadow *shadow, uint64_t offset,
                             size_t size, uint8_t *bits, bloom_error *error) {
  for (size_t done = 0; done < size; done += BLOOM_PAGE_SIZE) {
    if (is_page_cached(&layer->cache, (offset + done) / BLOOM_PAGE_SIZE)) {
      memmove(bits + done, layer->cache.bits + offset + done,
              bloom_clamp_to_page_size(size - done));
    } else if (!read_layer_page(layer, shadow, offset + done, bits + done, error)) {
      return false;
    }
  }
  return true;
}

void bloom_stored_layer_fill_cache(bloom_stored_layer *layer, uint64_t offset, size_t size,
                                   const uint8_t *bits) {
  bloom_layer_cache *cache = &layer->cache;
  uint64_t page = offset / BLOOM_PAGE_SIZE;
  for (size_t done = 0; done < size && page < cache->page_count; done += BLOOM_PAGE_SIZE, page++) {
    memcpy(cache->bits + offset + done, bits + done, bloom_clamp_to_page_size(size - done));
    cache->loaded_count += !cache->is_loaded[page];
    cache->is_loaded[page] = true;
  }
  cache->is_complete = cache->loaded_count == count_layer_pages(layer);
}

bool bloom_stored_layer_write(bloom_stored_layer *layer, bloom_shadow *shadow, uint64_t offset,
                              size_t size, const uint8_t *bits, uint64_t seed, bloom_error *error) {
  bloom_page_writer writer = {.shadow = shadow,
                              .extent = {bloom_get_region_ids(layer->region).first, offset, seed}};
  bloom_stored_layer_fill_cache(layer, offset, size, bits);
  return bloom_write_bytes(&writer, bits, size, error) && bloom_finish_extent(&writer, error);
}

/* Keys that a cached page rejects load no other, so the last pages of a sparse layer would take
 * long to arrive, and only a complete cache has the fast path. */
[[nodiscard]] static bool complete_layer_cache(bloom_stored_layer *layer, bloom_shadow *shadow,
                                               bloom_error *error) {
  bloom_layer_cache *cache = &layer->cache;
  if (cache->page_count < count_layer_pages(layer) ||
      ++cache->probe_count < PROBES_PER_PAGE_READ * (cache->page_count - cache->loaded_count)) {
    return true;
  }
  if (!bloom_stored_layer_read(layer, shadow, 0, (size_t)bloom_get_layer_size(layer->params),
                               cache->bits, error)) {
    return false;
  }
  memset(cache->is_loaded, true, cache->page_count);
  cache->loaded_count = cache->page_count;
  cache->is_complete = true;
  cache->probe_count = 0;
  return true;
}

/* Returns true if a bit of `key` is clear in a cached page. */
static bool is_rejected_by_cache(const bloom_stored_layer *layer, uint64_t key) {
  for (unsigned i = 0; layer->cache.bits && i < layer->params.hash_count; i++) {
    uint64_t position = bloom_draw_position(&key, layer->params.bit_count);
    if (is_page_cached(&layer->cache, position / 8 / BLOOM_PAGE_SIZE) &&
        !(layer->cache.bits[position / 8] >> position % 8 & 1)) {
      return true;
    }
  }
  return false;
}

bool bloom_stored_layer_test(bloom_stored_layer *layer, bloom_shadow *shadow, uint64_t key,
                             bool *is_present, bloom_error *error) {
  if (!layer->cache.is_complete && !complete_layer_cache(layer, shadow, error)) {
    return false;
  }
  *is_present = !bloom_stored_layer_is_empty(layer) && !is_rejected_by_cache(layer, key);
  for (unsigned i = 0; *is_present && i < layer->params.hash_count; i++) {
    uint64_t position = bloom_draw_position(&key, layer->params.bit_count);
    uint64_t offset = position / 8 / BLOOM_PAGE_SIZE * BLOOM_PAGE_SIZE;
    uint8_t page[BLOOM_PAGE_SIZE];
    const uint8_t *bits = page;
    if (is_page_cached(&layer->cache, offset / BLOOM_PAGE_SIZE)) {
      bits = layer->cache.bits + offset;
    } else if (read_layer_page(layer, shadow, offset, page, error)) {
      layer->cache.read_count++;
      bloom_stored_layer_fill_cache(
          layer, offset, bloom_clamp_to_page_size(bloom_get_layer_size(layer->params) - offset),
          page);
    } else {
      return false;
    }
    *is_present = bits[position / 8 - offset] >> position % 8 & 1;
  }
  return true;
}

void bloom_stored_layer_allocate_cache(bloom_stored_layer *layer, uint64_t max_size) {
  bloom_allocator allocator = bloom_get_internal_allocator();
  uint64_t page_count =
      (max_size < allocator.max_filter_size ? max_size : allocator.max_filter_size) /
      CACHED_PAGE_SIZE;
  page_count = page_count < count_layer_pages(layer) ? page_count : count_layer_pages(layer);
  uint8_t *bits =
      page_count > 0 ? allocator.realloc(nullptr, (size_t)page_count * CACHED_PAGE_SIZE) : nullptr;
  layer->cache = (bloom_layer_cache){.bits = bits};
  if (bits) {
    layer->cache.page_count = (size_t)page_count;
    layer->cache.is_loaded = memset(bits + page_count * BLOOM_PAGE_SIZE, 0, (size_t)page_count);
  }
}

void bloom_stored_layer_take_cache(bloom_stored_layer *layer, bloom_stored_layer *other) {
  bloom_layer_cache *cache = &layer->cache;
  *cache = other->cache;
  other->cache = (bloom_layer_cache){};
  if (layer->seed == other->seed && layer->next_seed == other->next_seed &&
      layer->compacted_size == other->compacted_size) {
    return;
  }
  for (size_t page = 0; page < cache->page_count; page++) {
    uint64_t offset = (uint64_t)page * BLOOM_PAGE_SIZE;
    if (cache->is_loaded[page] && get_page_seed(layer, offset) != get_page_seed(other, offset)) {
      cache->is_loaded[page] = false;
      cache->loaded_count--;
      cache->is_complete = false;
    }
  }
}

uint64_t bloom_stored_layer_get_cache_size(const bloom_stored_layer *layer) {
  return (uint64_t)layer->cache.page_count * CACHED_PAGE_SIZE;
}

void bloom_stored_layer_free_cache(bloom_stored_layer *layer) {
  sqlite3_free(layer->cache.bits);
  layer->cache = (bloom_layer_cache){};
}

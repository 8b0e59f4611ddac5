/* A layer of a bloom table: its bit array in checksummed pages, and a cache of those pages.
 *
 * Keys probe pages uniformly at random, so no eviction policy beats a fixed choice. The cache is
 * therefore the first pages of the bit array, contiguous, each loaded on first use. */
#ifndef BLOOM_STORED_LAYER_H
#define BLOOM_STORED_LAYER_H

#include "../storage/pages.h"

/* The shadow table's ids are divided into regions, each of which holds one structure. */
enum {
  BLOOM_FIRST_TREE_REGION = 1, /* the two key trees alternate between this region and the next */
  BLOOM_BATCH_REGION = 3,
  BLOOM_FIRST_LAYER_REGION = 4,
  BLOOM_REGION_COUNT = 2048
};

static inline bloom_id_range bloom_get_region_ids(unsigned region) {
  return (bloom_id_range){(int64_t)region << 32, (int64_t)(region + 1) << 32};
}

/* 1.1 TB. It keeps page indexes within a region. */
constexpr uint64_t BLOOM_MAX_STORED_BITS = UINT64_C(1) << 43;

typedef struct {
  uint8_t *bits;      /* nullptr if there is no cache */
  uint8_t *is_loaded; /* one flag for each page of `bits`, in the same allocation */
  size_t page_count;
  size_t loaded_count;
  bool is_complete;     /* `bits` is the whole layer */
  uint64_t read_count;  /* pages that lookups have read without a cache */
  uint64_t probe_count; /* lookups since the cache was last complete */
} bloom_layer_cache;

typedef struct {
  bloom_layer_params params;
  unsigned region;
  uint64_t seed; /* of the page checksums: a hash of the contents, or 0 if no page is stored */
  uint64_t set_bit_count;
  /* During a compaction, the first `compacted_size` bytes have new contents and `next_seed`. */
  uint64_t compacted_size;
  uint64_t next_seed;
  bloom_layer_cache cache;
} bloom_stored_layer;

/* Returns a layer with the seed and the set bit count of `bits`, and no region. */
BLOOM_INTERNAL bloom_stored_layer bloom_describe_layer(bloom_layer_params params,
                                                       const uint8_t *bits);

static inline bool bloom_stored_layer_is_empty(const bloom_stored_layer *layer) {
  return layer->seed == 0 && layer->compacted_size == 0;
}

/* Read and write `size` bytes at `offset`, through the cache. The range consists of whole pages. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_stored_layer_read(const bloom_stored_layer *layer,
                                                          bloom_shadow *shadow, uint64_t offset,
                                                          size_t size, uint8_t *bits,
                                                          bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_stored_layer_write(bloom_stored_layer *layer,
                                                           bloom_shadow *shadow, uint64_t offset,
                                                           size_t size, const uint8_t *bits,
                                                           uint64_t seed, bloom_error *error);

/* Sets *is_present to whether all bits of `key` are set. Reads only the pages that it needs. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_stored_layer_test(bloom_stored_layer *layer,
                                                          bloom_shadow *shadow, uint64_t key,
                                                          bool *is_present, bloom_error *error);

/* Gives `layer` an empty cache of at most `max_size` bytes, or none if allocation fails. */
BLOOM_INTERNAL void bloom_stored_layer_allocate_cache(bloom_stored_layer *layer, uint64_t max_size);

/* Copies `size` bytes at `offset` to the part of the cache that covers them. */
BLOOM_INTERNAL void bloom_stored_layer_fill_cache(bloom_stored_layer *layer, uint64_t offset,
                                                  size_t size, const uint8_t *bits);

/* Moves the cache of `other`, another state of `layer`, and drops the pages whose seeds differ. */
BLOOM_INTERNAL void bloom_stored_layer_take_cache(bloom_stored_layer *layer,
                                                  bloom_stored_layer *other);

BLOOM_INTERNAL uint64_t bloom_stored_layer_get_cache_size(const bloom_stored_layer *layer);
BLOOM_INTERNAL void bloom_stored_layer_free_cache(bloom_stored_layer *layer);

#endif

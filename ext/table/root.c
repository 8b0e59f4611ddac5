#include "root.h"

#include "../../core/hash.h"
#include "../../core/key.h"

static constexpr int ROOT_CHECKSUM_OFFSET = 8;
static constexpr int LOG_COUNT_OFFSET = 16;
static constexpr int LOG_OFFSET = 24;
static constexpr int MANIFEST_OFFSET = LOG_OFFSET + 8 * BLOOM_LOG_CAPACITY;

/* Sizes in the manifest, in words. */
static constexpr int TREE_WORD_COUNT = 4;
static constexpr int MANIFEST_HEADER_WORD_COUNT = 2 * TREE_WORD_COUNT + 6;
static constexpr int GENERATION_WORD_COUNT = 2;
static constexpr int LAYER_WORD_COUNT = 4;

/* The bound on a tree's key count, so that sums and products cannot overflow. */
static constexpr uint64_t MAX_TREE_KEY_COUNT = UINT64_C(1) << 32;

bloom_generation *bloom_root_insert_generation(bloom_root *root, size_t index, double target_fpr) {
  bloom_generation *generation = bloom_allocate_zeroed(sizeof *generation);
  if (generation) {
    generation->target_fpr = target_fpr;
    for (size_t i = root->generation_count++; i > index; i--) {
      root->generations[i] = root->generations[i - 1];
    }
    root->generations[index] = generation;
  }
  return generation;
}

void bloom_root_truncate(bloom_root *root, size_t count) {
  while (root->generation_count > count) {
    bloom_generation *generation = root->generations[--root->generation_count];
    for (unsigned i = 0; i < generation->layer_count; i++) {
      bloom_stored_layer_free_cache(&generation->layers[i]);
    }
    sqlite3_free(generation);
  }
}

unsigned bloom_root_find_free_region(const bloom_root *root) {
  static_assert(BLOOM_FIRST_LAYER_REGION + BLOOM_MAX_GENERATIONS * BLOOM_MAX_LAYERS <
                BLOOM_REGION_COUNT);
  bool is_used[BLOOM_REGION_COUNT] = {};
  for (size_t i = 0; i < root->generation_count; i++) {
    for (unsigned j = 0; j < root->generations[i]->layer_count; j++) {
      is_used[root->generations[i]->layers[j].region] = true;
    }
  }
  unsigned region = BLOOM_FIRST_LAYER_REGION;
  while (is_used[region]) {
    region++;
  }
  return region;
}

bloom_stored_layer *bloom_root_get_newest_layer(const bloom_root *root) {
  return &root->generations[0]->layers[root->generations[0]->layer_count - 1];
}

uint64_t bloom_root_count_pending_keys(const bloom_root *root) {
  return root->log_count + root->active.key_count + root->frozen.key_count;
}

void bloom_root_clear_compaction(bloom_root *root) {
  if (root->frozen.key_count > 0) {
    bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
    layer->compacted_size = layer->next_seed = 0;
  }
  bloom_key_tree_free_cache(&root->frozen);
  root->frozen = (bloom_key_tree){};
  root->batch_count = root->written_batch_count = root->compacted_bit_count = 0;
}

void bloom_root_free(bloom_root *root) {
  bloom_root_truncate(root, 0);
  bloom_key_tree_free_cache(&root->active);
  bloom_key_tree_free_cache(&root->frozen);
  *root = (bloom_root){};
}

uint64_t bloom_generation_get_size(const bloom_generation *generation) {
  uint64_t size = 0;
  for (unsigned i = 0; i < generation->layer_count; i++) {
    size += bloom_get_layer_size(generation->layers[i].params);
  }
  return size;
}

void bloom_generation_compute_stats(const bloom_generation *generation, bloom_filter_stats *stats) {
  *stats = (bloom_filter_stats){};
  for (unsigned i = 0; i < generation->layer_count; i++) {
    bloom_add_layer_stats(stats, generation->layers[i].params, generation->layers[i].set_bit_count);
  }
}

/* The checksum takes the log's keys last and one at a time, so that appending one is cheap. */
static uint64_t compute_root_checksum(const uint8_t *bytes, size_t size, size_t log_count) {
  uint64_t checksum = bloom_hash_bytes(bytes + MANIFEST_OFFSET, size - MANIFEST_OFFSET);
  for (size_t i = 0; i < log_count; i++) {
    checksum = bloom_combine_keys(checksum, bloom_load_u64(bytes + LOG_OFFSET + 8 * i));
  }
  return checksum;
}

/* Parsing */

typedef struct {
  const uint8_t *next;
  const uint8_t *end;
  bool is_valid;
} manifest_parser;

/* Returns the next word. If it is missing or exceeds `max_value`, marks the root invalid and
 * returns 0. */
static uint64_t parse_manifest_word(manifest_parser *parser, uint64_t max_value) {
  parser->is_valid = parser->is_valid && parser->end - parser->next >= 8 &&
                     bloom_load_u64(parser->next) <= max_value;
  if (!parser->is_valid) {
    return 0;
  }
  parser->next += 8;
  return bloom_load_u64(parser->next - 8);
}

static bloom_key_tree parse_key_tree(manifest_parser *parser) {
  uint64_t shape = parse_manifest_word(parser, 0xffffff);
  bloom_key_tree tree = {
      .region = shape & 0xff, .fanout = shape >> 8 & 0xff, .depth = shape >> 16 & 0xff};
  tree.key_count = parse_manifest_word(parser, MAX_TREE_KEY_COUNT);
  tree.root.checksum = parse_manifest_word(parser, UINT64_MAX);
  tree.root.key_count = parse_manifest_word(parser, tree.key_count);
  bool has_valid_shape = tree.region >= BLOOM_FIRST_TREE_REGION &&
                         tree.region < BLOOM_BATCH_REGION && tree.fanout >= 2 &&
                         tree.fanout <= BLOOM_MAX_FANOUT && tree.depth <= BLOOM_MAX_TREE_DEPTH;
  parser->is_valid &= tree.key_count > 0 ? has_valid_shape && tree.root.checksum != 0
                                         : shape == 0 && tree.root.checksum == 0;
  return tree;
}

static bloom_stored_layer parse_stored_layer(manifest_parser *parser) {
  bloom_stored_layer layer = {};
  layer.params =
      bloom_decode_layer_params(parse_manifest_word(parser, BLOOM_MAX_STORED_BITS << 8 | 0xff));
  layer.region = (unsigned)parse_manifest_word(parser, BLOOM_REGION_COUNT - 1);
  layer.seed = parse_manifest_word(parser, UINT64_MAX);
  layer.set_bit_count = parse_manifest_word(parser, layer.params.bit_count);
  parser->is_valid &= layer.params.bit_count > 0 && layer.params.hash_count > 0 &&
                      layer.region >= BLOOM_FIRST_LAYER_REGION;
  return layer;
}

static bloom_status parse_generations(manifest_parser *parser, bloom_root *root) {
  uint64_t count = parse_manifest_word(parser, BLOOM_MAX_GENERATIONS);
  for (size_t i = 0; parser->is_valid && i < count; i++) {
    bloom_binary64 fpr = {.word = parse_manifest_word(parser, UINT64_MAX)};
    bloom_generation *generation = bloom_root_insert_generation(root, i, fpr.real);
    if (!generation) {
      return BLOOM_NO_MEMORY;
    }
    generation->layer_count = (unsigned)parse_manifest_word(parser, BLOOM_MAX_LAYERS);
    parser->is_valid &=
        fpr.word == 0 ? generation->layer_count == 1 : fpr.real >= BLOOM_MIN_FPR && fpr.real < 1;
    for (unsigned j = 0; j < generation->layer_count; j++) {
      generation->layers[j] = parse_stored_layer(parser);
    }
  }
  return parser->is_valid && count > 0 && parser->next == parser->end ? BLOOM_OK : BLOOM_BAD_HEADER;
}

static bloom_status parse_root_manifest(manifest_parser *parser, bloom_root *root) {
  root->active = parse_key_tree(parser);
  root->frozen = parse_key_tree(parser);
  bool is_compacting = root->frozen.key_count > 0;
  root->batch_count = parse_manifest_word(parser, is_compacting ? BLOOM_MAX_BATCH_COUNT : 0);
  root->written_batch_count = parse_manifest_word(parser, root->batch_count);
  uint64_t window_count =
      parse_manifest_word(parser, is_compacting && root->written_batch_count == root->batch_count
                                      ? BLOOM_MAX_STORED_BITS / BLOOM_WINDOW_SIZE
                                      : 0);
  root->compacted_bit_count = parse_manifest_word(parser, 8 * window_count * BLOOM_WINDOW_SIZE);
  uint64_t next_seed = parse_manifest_word(parser, is_compacting ? UINT64_MAX : 0);
  bloom_status status = parse_generations(parser, root);
  if (status != BLOOM_OK || !is_compacting) {
    return status;
  }
  if (root->generations[0]->layer_count == 0 || root->batch_count == 0 || next_seed == 0 ||
      root->active.region == root->frozen.region) {
    return BLOOM_BAD_HEADER;
  }
  bloom_stored_layer *layer = bloom_root_get_newest_layer(root);
  layer->compacted_size = window_count * BLOOM_WINDOW_SIZE;
  layer->next_seed = next_seed;
  return layer->compacted_size < bloom_get_layer_size(layer->params) ? BLOOM_OK : BLOOM_BAD_HEADER;
}

bloom_status bloom_root_parse(const uint8_t *bytes, size_t size, bloom_root *root) {
  uint64_t layout = size >= 8 ? bloom_load_u64(bytes) : 0;
  if (layout > BLOOM_TABLE_LAYOUT && layout <= UINT8_MAX) {
    return BLOOM_UNSUPPORTED_VERSION;
  }
  if (layout != BLOOM_TABLE_LAYOUT || size < MANIFEST_OFFSET ||
      bloom_load_u64(bytes + LOG_COUNT_OFFSET) > BLOOM_LOG_CAPACITY) {
    return BLOOM_BAD_HEADER;
  }
  root->log_count = (size_t)bloom_load_u64(bytes + LOG_COUNT_OFFSET);
  manifest_parser parser = {bytes + MANIFEST_OFFSET, bytes + size,
                            bloom_load_u64(bytes + ROOT_CHECKSUM_OFFSET) ==
                                compute_root_checksum(bytes, size, root->log_count)};
  for (size_t i = 0; i < BLOOM_LOG_CAPACITY; i++) {
    root->log[i] = bloom_load_u64(bytes + LOG_OFFSET + 8 * i);
    parser.is_valid &= i < root->log_count || root->log[i] == 0;
  }
  return parse_root_manifest(&parser, root);
}

/* Serializing */

size_t bloom_root_get_size(const bloom_root *root) {
  size_t word_count = MANIFEST_HEADER_WORD_COUNT;
  for (size_t i = 0; i < root->generation_count; i++) {
    word_count += GENERATION_WORD_COUNT + LAYER_WORD_COUNT * root->generations[i]->layer_count;
  }
  return MANIFEST_OFFSET + 8 * word_count;
}

static void put_root_word(uint8_t **next, uint64_t word) {
  bloom_store_u64(*next, word);
  *next += 8;
}

static void serialize_key_tree(uint8_t **next, const bloom_key_tree *tree) {
  put_root_word(next,
                tree->key_count > 0 ? tree->depth << 16 | tree->fanout << 8 | tree->region : 0);
  put_root_word(next, tree->key_count);
  put_root_word(next, tree->root.checksum);
  put_root_word(next, tree->root.key_count);
}

void bloom_root_serialize(const bloom_root *root, uint8_t *bytes) {
  uint8_t *next = bytes;
  put_root_word(&next, BLOOM_TABLE_LAYOUT);
  put_root_word(&next, 0); /* the checksum */
  put_root_word(&next, root->log_count);
  for (size_t i = 0; i < BLOOM_LOG_CAPACITY; i++) {
    put_root_word(&next, i < root->log_count ? root->log[i] : 0);
  }
  serialize_key_tree(&next, &root->active);
  serialize_key_tree(&next, &root->frozen);
  const bloom_stored_layer *compacted =
      root->frozen.key_count > 0 ? bloom_root_get_newest_layer(root) : nullptr;
  put_root_word(&next, root->batch_count);
  put_root_word(&next, root->written_batch_count);
  put_root_word(&next, compacted ? compacted->compacted_size / BLOOM_WINDOW_SIZE : 0);
  put_root_word(&next, root->compacted_bit_count);
  put_root_word(&next, compacted ? compacted->next_seed : 0);
  put_root_word(&next, root->generation_count);
  for (size_t i = 0; i < root->generation_count; i++) {
    const bloom_generation *generation = root->generations[i];
    put_root_word(&next, (bloom_binary64){.real = generation->target_fpr}.word);
    put_root_word(&next, generation->layer_count);
    for (unsigned j = 0; j < generation->layer_count; j++) {
      const bloom_stored_layer *layer = &generation->layers[j];
      put_root_word(&next, bloom_encode_layer_params(layer->params));
      put_root_word(&next, layer->region);
      put_root_word(&next, layer->seed);
      put_root_word(&next, layer->set_bit_count);
    }
  }
  bloom_store_u64(bytes + ROOT_CHECKSUM_OFFSET,
                  compute_root_checksum(bytes, (size_t)(next - bytes), root->log_count));
}

void bloom_root_append_key(uint8_t *bytes, uint64_t key) {
  uint64_t log_count = bloom_load_u64(bytes + LOG_COUNT_OFFSET);
  bloom_store_u64(bytes + LOG_OFFSET + 8 * log_count, key);
  bloom_store_u64(bytes + LOG_COUNT_OFFSET, log_count + 1);
  bloom_store_u64(bytes + ROOT_CHECKSUM_OFFSET,
                  bloom_combine_keys(bloom_load_u64(bytes + ROOT_CHECKSUM_OFFSET), key));
}

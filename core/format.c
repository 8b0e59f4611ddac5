#include "format.h"

#include "hash.h"

static constexpr int HEADER_VERSION_OFFSET = 4;
static constexpr int HEADER_KIND_OFFSET = 5;
static constexpr int HEADER_LAYERS_OFFSET = 6;
static constexpr int HEADER_CHECKSUM_OFFSET = 8;
static constexpr int BODY_CHECKSUM_OFFSET = 16;
static constexpr int HEADER_KIND_DATA_OFFSET = 24;

static_assert(BLOOM_MAX_LAYERS <= UINT8_MAX && BLOOM_MAX_HASHES <= UINT8_MAX, "stored in one byte");

static constexpr uint32_t FILTER_MAGIC = 0x4d4c4289; /* the bytes 0x89, 'B', 'L', 'M' */

/* Each step is a bijection, so a change within one word always changes the checksum. It is cheap
 * enough to run for every row. */
static uint64_t mix_header_word(uint64_t checksum, const uint8_t *word) {
  checksum = (checksum ^ bloom_load_u64(word)) * BLOOM_HASH_MULTIPLIER;
  return checksum << 32 | checksum >> 32;
}

static uint64_t compute_header_checksum(const bloom_filter_view *view) {
  uint64_t checksum = mix_header_word(0, view->blob);
  for (size_t offset = BODY_CHECKSUM_OFFSET; offset < view->header_size; offset += 8) {
    checksum = mix_header_word(checksum, view->blob + offset);
  }
  return checksum;
}

static uint64_t compute_body_checksum(const bloom_filter_view *view) {
  return bloom_hash_bytes(view->blob + view->header_size, view->size - view->header_size);
}

uint64_t bloom_encode_layer_params(bloom_layer_params params) {
  return params.bit_count << 8 | params.hash_count;
}

bloom_layer_params bloom_decode_layer_params(uint64_t word) {
  return (bloom_layer_params){word >> 8, word & 0xff};
}

bloom_layer_params bloom_view_get_layer_params(const bloom_filter_view *view, unsigned layer) {
  return bloom_decode_layer_params(
      bloom_load_u64(view->blob + view->header_size - 8 * (size_t)(view->layer_count - layer)));
}

double bloom_view_get_target_fpr(const bloom_filter_view *view) {
  return (bloom_binary64){.word = bloom_load_u64(view->blob + HEADER_KIND_DATA_OFFSET)}.real;
}

size_t bloom_view_count_keys(const bloom_filter_view *view) {
  return (view->size - BLOOM_HEADER_SIZE) / 8;
}

uint64_t bloom_view_get_key(const bloom_filter_view *view, size_t index) {
  return bloom_load_u64(view->blob + BLOOM_HEADER_SIZE + 8 * index);
}

uint64_t bloom_view_get_header_checksum(const bloom_filter_view *view) {
  return bloom_load_u64(view->blob + HEADER_CHECKSUM_OFFSET);
}

static bool is_valid_header(const bloom_filter_view *view) {
  switch (view->kind) {
  case BLOOM_FIXED:
    return view->layer_count == 1;
  case BLOOM_SCALABLE:
    return view->layer_count <= BLOOM_MAX_LAYERS &&
           bloom_view_get_target_fpr(view) >= BLOOM_MIN_FPR && bloom_view_get_target_fpr(view) < 1;
  case BLOOM_KEY_LIST:
    return view->layer_count == 0;
  }
  return false;
}

static bloom_status validate_layers(const bloom_filter_view *view) {
  uint64_t expected_size = view->header_size;
  for (unsigned layer = 0; layer < view->layer_count; layer++) {
    bloom_layer_params params = bloom_view_get_layer_params(view, layer);
    if (params.bit_count == 0 || params.hash_count == 0) {
      return BLOOM_BAD_HEADER;
    }
    expected_size += bloom_get_layer_size(params);
  }
  return view->size == expected_size ? BLOOM_OK : BLOOM_BAD_LENGTH;
}

static bloom_status validate_length(const bloom_filter_view *view) {
  switch (view->kind) {
  case BLOOM_FIXED:
  case BLOOM_SCALABLE:
    break;
  case BLOOM_KEY_LIST:
    return view->size % 8 == 0 && bloom_view_count_keys(view) ==
                                      bloom_load_u64(view->blob + HEADER_KIND_DATA_OFFSET)
               ? BLOOM_OK
               : BLOOM_BAD_LENGTH;
  }
  return validate_layers(view);
}

/* Parses the header after its first word, which supplied `kind` and `layer_count`. */
static bloom_status parse_header_fields(const uint8_t *blob, size_t size, bloom_kind kind,
                                        unsigned layer_count, bloom_filter_view *view) {
  *view = (bloom_filter_view){blob, size, BLOOM_HEADER_SIZE, kind, layer_count};
  if (!is_valid_header(view)) {
    return BLOOM_BAD_HEADER;
  }
  view->header_size += kind == BLOOM_SCALABLE ? 8 * (size_t)layer_count : 0;
  if (size < view->header_size) {
    return BLOOM_BAD_LENGTH;
  }
  return compute_header_checksum(view) == bloom_view_get_header_checksum(view)
             ? validate_length(view)
             : BLOOM_BAD_HEADER;
}

static uint64_t encode_header_prefix(bloom_kind kind, unsigned layer_count) {
  return FILTER_MAGIC | (uint64_t)BLOOM_FORMAT_VERSION << 8 * HEADER_VERSION_OFFSET |
         (uint64_t)kind << 8 * HEADER_KIND_OFFSET |
         (uint64_t)layer_count << 8 * HEADER_LAYERS_OFFSET;
}

/* Distinguishes a later release's header from a corrupt one when the first word is unknown. The
 * header's size is unknown too, so the checksum is tried at every possible size. */
[[gnu::noinline]] static bloom_status classify_unknown_header(const uint8_t *blob, size_t size) {
  constexpr size_t max_header_size = BLOOM_HEADER_SIZE + 8 * UINT8_MAX;
  bloom_filter_view candidate = {.blob = blob, .header_size = BLOOM_HEADER_SIZE};
  for (; candidate.header_size <= size && candidate.header_size <= max_header_size;
       candidate.header_size += 8) {
    if (compute_header_checksum(&candidate) == bloom_view_get_header_checksum(&candidate)) {
      return BLOOM_UNSUPPORTED_VERSION;
    }
  }
  return BLOOM_BAD_HEADER;
}

bloom_status bloom_parse_filter(const uint8_t *blob, size_t size, bloom_filter_view *view) {
  uint64_t word = size >= 8 ? bloom_load_u64(blob) : 0;
  if ((uint32_t)word != FILTER_MAGIC) {
    return BLOOM_BAD_MAGIC;
  }
  if (blob[HEADER_VERSION_OFFSET] > BLOOM_FORMAT_VERSION) {
    return BLOOM_UNSUPPORTED_VERSION;
  }
  if (blob[HEADER_VERSION_OFFSET] < BLOOM_FORMAT_VERSION) {
    return BLOOM_BAD_HEADER;
  }
  bloom_kind kind = (bloom_kind)blob[HEADER_KIND_OFFSET];
  if (kind < BLOOM_FIXED || kind > BLOOM_KEY_LIST ||
      word != encode_header_prefix(kind, blob[HEADER_LAYERS_OFFSET])) {
    return classify_unknown_header(blob, size);
  }
  return size < BLOOM_HEADER_SIZE
             ? BLOOM_BAD_LENGTH
             : parse_header_fields(blob, size, kind, blob[HEADER_LAYERS_OFFSET], view);
}

bloom_status bloom_verify_filter(const bloom_filter_view *view) {
  bool is_valid = compute_body_checksum(view) == bloom_load_u64(view->blob + BODY_CHECKSUM_OFFSET);
  const uint8_t *end = view->blob + view->header_size;
  for (unsigned layer = 0; layer < view->layer_count; layer++) {
    bloom_layer_params params = bloom_view_get_layer_params(view, layer);
    end += bloom_get_layer_size(params);
    is_valid &=
        params.bit_count % 8 == 0 || end[-1] >> params.bit_count % 8 == 0; /* padding is zero */
  }
  if (view->kind == BLOOM_KEY_LIST) {
    for (size_t i = 1; i < bloom_view_count_keys(view); i++) {
      is_valid &= bloom_view_get_key(view, i - 1) < bloom_view_get_key(view, i);
    }
  }
  return is_valid ? BLOOM_OK : BLOOM_BAD_BODY;
}

bloom_filter_view bloom_write_header(uint8_t *blob, size_t size, bloom_kind kind,
                                     uint64_t kind_data) {
  memset(blob, 0, BLOOM_HEADER_SIZE);
  bloom_store_u64(blob, encode_header_prefix(kind, kind == BLOOM_FIXED));
  bloom_store_u64(blob + HEADER_KIND_DATA_OFFSET, kind_data);
  return (bloom_filter_view){blob, size, BLOOM_HEADER_SIZE, kind, blob[HEADER_LAYERS_OFFSET]};
}

uint64_t bloom_get_stored_layer_size(bloom_layer_params params) {
  return 8 + bloom_get_layer_size(params);
}

void bloom_append_layers(uint8_t *blob, bloom_filter_view *view,
                         const bloom_layer_params *layer_params, unsigned count) {
  uint8_t *body = blob + view->header_size;
  size_t added_size = 8 * (size_t)count;
  memmove(body + added_size, body, view->size - view->header_size);
  view->blob = blob;
  view->size += added_size;
  view->header_size += added_size;
  for (size_t i = 0; i < count; i++) {
    size_t size = (size_t)bloom_get_layer_size(layer_params[i]);
    bloom_store_u64(body + 8 * i, bloom_encode_layer_params(layer_params[i]));
    memset(blob + view->size, 0, size);
    view->size += size;
  }
  view->layer_count += count;
  blob[HEADER_LAYERS_OFFSET] = (uint8_t)view->layer_count;
}

void bloom_update_checksums(uint8_t *blob, const bloom_filter_view *view) {
  bloom_store_u64(blob + BODY_CHECKSUM_OFFSET, compute_body_checksum(view));
  bloom_store_u64(blob + HEADER_CHECKSUM_OFFSET, compute_header_checksum(view));
}

const char *bloom_describe_corruption(bloom_status status) {
  switch (status) {
  case BLOOM_BAD_MAGIC:
    return "was not made by sqlite-bloom";
  case BLOOM_UNSUPPORTED_VERSION:
    return "is in a newer format than this release reads; upgrade sqlite-bloom";
  case BLOOM_BAD_LENGTH:
    return "is corrupt: its length does not match its header";
  case BLOOM_BAD_HEADER:
    return "is corrupt: its header is invalid";
  default:
    return "is corrupt: its body fails verification";
  }
}

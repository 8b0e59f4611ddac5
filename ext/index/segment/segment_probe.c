#include "segment_probe.h"

#include "../../../core/format.h"

static size_t get_bitmap_size(const bloom_segment *segment) {
  return (segment->summary_count + 7) / 8;
}

void bloom_select_live_summaries(const bloom_segment *segment, bloom_summary_bitmap *candidates) {
  size_t size = get_bitmap_size(segment);
  memset(candidates->bits, 0xff, size);
  for (size_t i = 0; segment->tombstones && i < size; i++) {
    candidates->bits[i] = (uint8_t)~segment->tombstones[i];
  }
  candidates->bits[size - 1] &= (uint8_t)(0xff >> (8 * size - segment->summary_count));
}

size_t bloom_find_next_candidate(const bloom_segment *segment,
                                 const bloom_summary_bitmap *candidates, size_t index) {
  for (; index < segment->summary_count; index = index / 8 * 8 + 8) {
    unsigned rest = (unsigned)candidates->bits[index / 8] >> index % 8;
    if (rest) {
      return index + (size_t)__builtin_ctz(rest);
    }
  }
  return segment->summary_count;
}

/* Returns the offset of the slice for `state`; see bloom_draw_position. */
static uint64_t get_slice_offset(const bloom_segment *segment, uint64_t state) {
  return bloom_segment_get_slices_offset(segment) +
         bloom_scale_to_range(state, segment->layout.slice_count) * segment->layout.slice_size;
}

/* A uniform slice has a bit for each summary, so it is ANDed with the candidates. */
static bool probe_uniform_slices(bloom_page_reader *reader, const bloom_segment *segment,
                                 bloom_probe_key key, const bloom_summary_bitmap *candidates,
                                 bloom_summary_bitmap *matches, bloom_error *error) {
  size_t size = get_bitmap_size(segment);
  bloom_summary_bitmap remaining;
  memcpy(remaining.bits, candidates->bits, size);
  uint8_t any_bit = 1;
  uint64_t state = key.key;
  unsigned hash_count = segment->layout.uniform_params.hash_count * key.repeat_count;
  for (unsigned hash = 0; any_bit && hash < hash_count; hash++) {
    uint64_t offset = get_slice_offset(segment, state);
    bloom_draw_position(&state, 1);
    any_bit = 0;
    for (size_t start = 0, step = 0; start < size; start += step) {
      const uint8_t *slice = nullptr;
      if (!bloom_get_page_bytes(reader, &segment->extent, offset + start, &slice, &step, error)) {
        return false;
      }
      step = step < size - start ? step : size - start;
      for (size_t i = 0; i < step; i++) {
        any_bit |= remaining.bits[start + i] &= slice[i];
      }
    }
  }
  bloom_layer_or(matches->bits, remaining.bits, size);
  return true;
}

/* A summary in the mixed layout that may still contain the key. */
typedef struct {
  uint64_t params; /* encoded */
  uint32_t index;
  uint32_t offset; /* of its bits in each slice */
} mixed_candidate;

static bool list_candidates(bloom_page_reader *reader, const bloom_segment *segment,
                            const bloom_summary_bitmap *candidates, mixed_candidate *list,
                            size_t *count, bloom_error *error) {
  const bloom_slice_layout layout = segment->layout;
  size_t listed_count = 0;
  uint64_t offset = 0;
  for (size_t index = 0, summary_count = segment->summary_count; index < summary_count;) {
    const uint8_t *words = nullptr;
    size_t size = 0;
    if (!bloom_get_page_bytes(reader, &segment->extent,
                              bloom_segment_get_params_offset(segment) + 8 * index, &words, &size,
                              error)) {
      return false;
    }
    for (size_t i = 0; i < size && index < summary_count; i += 8, index++) {
      uint64_t word = bloom_load_u64(words + i);
      uint64_t width = bloom_get_slice_width(&layout, bloom_decode_layer_params(word));
      list[listed_count] = (mixed_candidate){word, (uint32_t)index, (uint32_t)offset};
      listed_count += width > 0 && candidates->bits[index / 8] >> index % 8 & 1;
      offset += width;
    }
  }
  *count = listed_count;
  return true;
}

/* Each hash halves the candidates. Their offsets ascend, so no page is read twice, and later hashes
 * skip most pages. */
[[gnu::flatten]] static bool probe_mixed_slices(bloom_page_reader *reader,
                                                const bloom_segment *segment, bloom_probe_key key,
                                                const mixed_candidate *candidates, size_t count,
                                                mixed_candidate *remaining,
                                                bloom_summary_bitmap *matches, bloom_error *error) {
  const bloom_slice_layout layout = segment->layout;
  uint64_t state = key.key;
  for (unsigned hash = 1; count > 0; hash++, candidates = remaining) {
    uint64_t offset = get_slice_offset(segment, state);
    const uint8_t *window = nullptr;
    uint64_t window_start = 0;
    size_t window_size = 0;
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
      mixed_candidate next = candidates[i];
      bloom_layer_params params = bloom_decode_layer_params(next.params);
      uint64_t bit = next.offset + bloom_get_slice_bit(&layout, params.bit_count, state);
      if (bit / 8 - window_start >= window_size) {
        window_start = bit / 8;
        if (!bloom_get_page_bytes(reader, &segment->extent, offset + window_start, &window,
                                  &window_size, error)) {
          return false;
        }
      }
      unsigned is_set = (unsigned)window[bit / 8 - window_start] >> bit % 8 & 1;
      if (params.hash_count * key.repeat_count == hash) {
        matches->bits[next.index / 8] |= (uint8_t)(is_set << next.index % 8);
      } else {
        remaining[kept_count] = next;
        kept_count += is_set;
      }
    }
    count = kept_count;
    bloom_draw_position(&state, 1);
  }
  return true;
}

static bool probe_mixed_segment(bloom_page_reader *reader, const bloom_segment *segment,
                                const bloom_probe_key *keys, size_t count,
                                const bloom_summary_bitmap *candidates,
                                bloom_summary_bitmap *matches, bloom_error *error) {
  size_t layer_count = segment->layout.slice_size > 0 ? segment->summary_count : 0;
  mixed_candidate *list = sqlite3_malloc64((count > 1 ? 2 : 1) * layer_count * sizeof *list + 1);
  size_t listed_count = 0;
  bool ok = (list || BLOOM_FAIL_NO_MEMORY(error)) &&
            (layer_count == 0 ||
             list_candidates(reader, segment, candidates, list, &listed_count, error));
  for (size_t i = 0; ok && i < count; i++) {
    ok = probe_mixed_slices(reader, segment, keys[i], list, listed_count,
                            count > 1 ? list + listed_count : list, matches, error) &&
         bloom_probe_key_lists(reader, bloom_segment_get_key_lists(segment), keys[i].key,
                               candidates, matches, error);
  }
  sqlite3_free(list);
  return ok;
}

bool bloom_probe_segment(bloom_page_reader *reader, const bloom_segment *segment,
                         const bloom_probe_key *keys, size_t count,
                         bloom_summary_bitmap *candidates, bloom_error *error) {
  bloom_summary_bitmap matches;
  memset(matches.bits, 0, get_bitmap_size(segment));
  bool is_uniform = segment->layout.uniform_params.bit_count > 0;
  bool ok =
      is_uniform || probe_mixed_segment(reader, segment, keys, count, candidates, &matches, error);
  for (size_t i = 0; ok && is_uniform && i < count; i++) {
    ok = probe_uniform_slices(reader, segment, keys[i], candidates, &matches, error);
  }
  memcpy(candidates->bits, matches.bits, get_bitmap_size(segment));
  return ok;
}

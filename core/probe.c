#include "probe.h"

#include "sizing.h"

#include <math.h>

bool bloom_search_key_list(const bloom_filter_view *list, size_t first, size_t count,
                           uint64_t key) {
  for (; count > 1; count -= count / 2) {
    first += bloom_view_get_key(list, first + count / 2) <= key ? count / 2 : 0;
  }
  return count == 1 && bloom_view_get_key(list, first) == key;
}

/* Interpolation search, since keys are uniform. Three corrections nearly always put `estimate`
 * within `search_radius` of `key`; otherwise the binary search covers the whole list. */
[[gnu::noinline]] static bool probe_key_list(bloom_filter_view list, uint64_t key) {
  constexpr size_t search_radius = 8;
  size_t first = 0;
  size_t count = bloom_view_count_keys(&list);
  if (count > 32 * search_radius) {
    size_t estimate = (size_t)bloom_scale_to_range(key, count);
    size_t initial_estimate = estimate;
    for (int i = 0; i < 3; i++) {
      size_t next = estimate + initial_estimate -
                    (size_t)bloom_scale_to_range(bloom_view_get_key(&list, estimate), count);
      estimate = next < count ? next : estimate;
    }
    if (estimate >= search_radius && estimate + search_radius < count &&
        bloom_view_get_key(&list, estimate - search_radius) <= key &&
        key < bloom_view_get_key(&list, estimate + search_radius)) {
      first = estimate - search_radius;
      count = 2 * search_radius;
    }
  }
  return bloom_search_key_list(&list, first, count, key);
}

/* Probes the newest layer first, since later layers hold the most keys. */
[[gnu::noinline, gnu::flatten]] static bool probe_layers(bloom_filter_view view, uint64_t key) {
  const uint8_t *bits = view.blob + view.size;
  for (unsigned layer = view.layer_count; layer-- > 0;) {
    bloom_layer_params params = bloom_view_get_layer_params(&view, layer);
    bits -= bloom_get_layer_size(params);
    if (bloom_layer_test(bits, params, key)) {
      return true;
    }
  }
  return false;
}

bool bloom_view_contains(const bloom_filter_view *view, uint64_t key) {
  switch (view->kind) {
  case BLOOM_FIXED:
  case BLOOM_SCALABLE:
    break;
  case BLOOM_KEY_LIST:
    return probe_key_list(*view, key);
  }
  return view->layer_count == 1 ? bloom_layer_test(view->blob + view->header_size,
                                                   bloom_view_get_layer_params(view, 0), key)
                                : probe_layers(*view, key);
}

void bloom_add_layer_stats(bloom_filter_stats *stats, bloom_layer_params params,
                           uint64_t set_bit_count) {
  /* The fraction of new keys that were not false positives in older layers, and so reached this
   * one. */
  double pass_fraction = 1 - stats->fpr;
  stats->newest_params = params;
  stats->set_bit_counts[stats->layer_count++] = set_bit_count;
  stats->key_count += bloom_estimate_key_count(set_bit_count, params) / pass_fraction;
  stats->older_layers_fpr = stats->fpr;
  stats->fpr += pass_fraction * bloom_compute_actual_fpr(set_bit_count, params);
}

void bloom_compute_filter_stats(const bloom_filter_view *view, bloom_filter_stats *stats) {
  *stats = (bloom_filter_stats){};
  switch (view->kind) {
  case BLOOM_FIXED:
  case BLOOM_SCALABLE:
    break;
  case BLOOM_KEY_LIST:
    stats->key_count = (double)bloom_view_count_keys(view);
    stats->fpr = stats->key_count * 0x1p-64;
    return;
  }
  const uint8_t *bits = view->blob + view->header_size;
  for (unsigned layer = 0; layer < view->layer_count; layer++) {
    bloom_layer_params params = bloom_view_get_layer_params(view, layer);
    size_t size = (size_t)bloom_get_layer_size(params);
    bloom_add_layer_stats(stats, params, bloom_layer_count_bits(bits, size));
    bits += size;
  }
}

int64_t bloom_round_key_count(const bloom_filter_stats *stats) {
  return stats->key_count < 0x1p63 ? llround(stats->key_count) : -1;
}

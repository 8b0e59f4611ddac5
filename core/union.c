#include "union.h"

#include "growth.h"
#include "sizing.h"

#include <math.h>

/* The maximum share of its target FPR that a union may use. The rest suffices for 16 more
 * layers. */
static constexpr double MAX_UNION_FPR_SHARE = BLOOM_DOUBLE(0.999);

static size_t get_union_layer_size(const bloom_union_layer *layer) {
  return (size_t)bloom_get_layer_size(layer->params);
}

static double compute_union_layer_fpr(const bloom_union_layer *layer) {
  return bloom_compute_actual_fpr(layer->set_bit_count, layer->params);
}

static double compute_union_fpr(const bloom_union_state *state) {
  double fpr = 0;
  for (unsigned i = 0; i < state->layer_count; i++) {
    fpr += (1 - fpr) * compute_union_layer_fpr(&state->layers[i]);
  }
  return fpr;
}

/* Returns the number of set bits in the bitwise OR of `layer` and `other_bits`. */
static uint64_t count_union_bits(const bloom_union_layer *layer, const uint8_t *other_bits) {
  uint8_t buffer[4096];
  uint64_t count = 0;
  for (size_t offset = 0, size = get_union_layer_size(layer); offset < size;
       offset += sizeof buffer) {
    size_t step = size - offset < sizeof buffer ? size - offset : sizeof buffer;
    bloom_layer_or(memcpy(buffer, layer->bits + offset, step), other_bits + offset, step);
    count += bloom_layer_count_bits(buffer, step);
  }
  return count;
}

/* Finds the two layers with equal parameters whose OR adds the least FPR, assuming independent
 * keys. Returns false if no two have equal parameters. */
static bool find_cheapest_layer_pair(const bloom_union_state *state, unsigned *first,
                                     unsigned *second) {
  double min_cost = INFINITY;
  for (unsigned j = 1; j < state->layer_count; j++) {
    for (unsigned i = 0; i < j; i++) {
      const bloom_union_layer *a = &state->layers[i];
      const bloom_union_layer *b = &state->layers[j];
      double bits = (double)a->params.bit_count;
      double fill =
          1 - (1 - (double)a->set_bit_count / bits) * (1 - (double)b->set_bit_count / bits);
      double cost = bloom_layer_params_equal(a->params, b->params)
                        ? pow(fill, a->params.hash_count) - compute_union_layer_fpr(a) -
                              compute_union_layer_fpr(b)
                        : INFINITY;
      if (cost < min_cost) {
        min_cost = cost;
        *first = i;
        *second = j;
      }
    }
  }
  return min_cost < INFINITY;
}

/* ORs the cheapest pair. Returns false if there is none, or if the FPR would exceed `max_fpr`. */
static bool merge_cheapest_layer_pair(bloom_union_state *state, double max_fpr) {
  unsigned first = 0;
  unsigned second = 0;
  if (!find_cheapest_layer_pair(state, &first, &second)) {
    return false;
  }
  bloom_union_layer *a = &state->layers[first];
  bloom_union_layer *b = &state->layers[second];
  uint64_t set_bit_count = count_union_bits(a, b->bits);
  if (compute_union_fpr(state) - compute_union_layer_fpr(a) - compute_union_layer_fpr(b) +
          bloom_compute_actual_fpr(set_bit_count, a->params) >
      max_fpr) {
    return false;
  }
  bloom_layer_or(a->bits, b->bits, get_union_layer_size(a));
  a->set_bit_count = set_bit_count;
  state->allocator.free(b->bits);
  memmove(b, b + 1, (--state->layer_count - second) * sizeof *b);
  return true;
}

static bloom_status append_union_layer(bloom_union_state *state, bloom_union_layer layer,
                                       const uint8_t *bits) {
  layer.bits = state->allocator.realloc(nullptr, get_union_layer_size(&layer));
  if (!layer.bits) {
    return BLOOM_NO_MEMORY;
  }
  memcpy(layer.bits, bits, get_union_layer_size(&layer));
  state->layers[state->layer_count++] = layer;
  return state->layer_count <= BLOOM_MAX_LAYERS || merge_cheapest_layer_pair(state, INFINITY)
             ? BLOOM_OK
             : BLOOM_TOO_MANY_LAYERS;
}

/* ORs `layer` into an existing layer if that adds no more FPR than appending it (as when most keys
 * are shared), or if BLOOM_MAX_LAYERS such layers would use at most half of target_fpr. Otherwise
 * appends it, and defers the choice to bloom_union_finish, when target_fpr is final. */
static bloom_status merge_union_layer(bloom_union_state *state, bloom_union_layer layer,
                                      const uint8_t *bits) {
  bloom_union_layer *best = nullptr;
  uint64_t best_set_bit_count = 0;
  double min_cost = INFINITY;
  for (bloom_union_layer *other = state->layers;
       other < state->layers + state->layer_count && min_cost > 0; other++) {
    uint64_t set_bit_count =
        bloom_layer_params_equal(other->params, layer.params) ? count_union_bits(other, bits) : 0;
    double cost = set_bit_count > 0 ? bloom_compute_actual_fpr(set_bit_count, layer.params) -
                                          compute_union_layer_fpr(other)
                                    : INFINITY;
    if (cost < min_cost) {
      min_cost = cost;
      best = other;
      best_set_bit_count = set_bit_count;
    }
  }
  if (best &&
      (min_cost <= compute_union_layer_fpr(&layer) ||
       min_cost + compute_union_layer_fpr(best) <= state->target_fpr / (2 * BLOOM_MAX_LAYERS))) {
    state->has_new_bits |= best_set_bit_count > best->set_bit_count;
    bloom_layer_or(best->bits, bits, get_union_layer_size(best));
    best->set_bit_count = best_set_bit_count;
    return BLOOM_OK;
  }
  state->has_new_bits = state->has_new_layers = true;
  return append_union_layer(state, layer, bits);
}

bloom_status bloom_union_add(bloom_union_state *state, const bloom_filter_view *view) {
  bloom_status status = BLOOM_OK;
  const uint8_t *bits = view->blob + view->header_size;
  for (unsigned i = 0; status == BLOOM_OK && i < view->layer_count; i++) {
    bloom_union_layer layer = {.params = bloom_view_get_layer_params(view, i)};
    layer.set_bit_count = bloom_layer_count_bits(bits, get_union_layer_size(&layer));
    if (!state->has_first_filter) {
      status = append_union_layer(state, layer, bits);
    } else if (layer.set_bit_count > 0) {
      status = merge_union_layer(state, layer, bits);
    }
    bits += get_union_layer_size(&layer);
  }
  state->has_first_filter = true;
  return status;
}

/* New keys go into the last layer, so it should be the one with the most remaining capacity. */
static void move_least_full_layer_last(bloom_union_state *state) {
  for (unsigned i = 0; i + 1 < state->layer_count; i++) {
    bloom_union_layer *layer = &state->layers[i];
    bloom_union_layer *last = &state->layers[state->layer_count - 1];
    if (bloom_compute_spare_bits(layer->params, layer->set_bit_count) >
        bloom_compute_spare_bits(last->params, last->set_bit_count)) {
      bloom_union_layer swapped = *layer;
      *layer = *last;
      *last = swapped;
    }
  }
}

bloom_status bloom_union_finish(bloom_union_state *state, bloom_filter *filter) {
  if (state->has_new_layers) {
    while (merge_cheapest_layer_pair(state, BLOOM_FIRST_LAYER_FPR_SHARE * state->target_fpr)) {
    }
    move_least_full_layer_last(state);
  }
  state->actual_fpr = compute_union_fpr(state);
  if (state->has_new_bits && state->actual_fpr > MAX_UNION_FPR_SHARE * state->target_fpr) {
    return BLOOM_FPR_EXCEEDED;
  }
  bloom_layer_params layer_params[BLOOM_MAX_LAYERS];
  const uint8_t *bits[BLOOM_MAX_LAYERS];
  for (unsigned i = 0; i < state->layer_count; i++) {
    layer_params[i] = state->layers[i].params;
    bits[i] = state->layers[i].bits;
  }
  return bloom_filter_create_from_layers(filter, state->target_fpr, layer_params, bits,
                                         state->layer_count);
}

void bloom_union_free(bloom_union_state *state) {
  while (state->layer_count > 0) {
    state->allocator.free(state->layers[--state->layer_count].bits);
  }
}

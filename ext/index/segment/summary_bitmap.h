/* A set of the summaries of one segment, by index. */
#ifndef BLOOM_SUMMARY_BITMAP_H
#define BLOOM_SUMMARY_BITMAP_H

#include "../../../core/base.h"

constexpr size_t BLOOM_MAX_SUMMARIES = 32768;

typedef struct {
  uint8_t bits[BLOOM_MAX_SUMMARIES / 8];
} bloom_summary_bitmap;

#endif

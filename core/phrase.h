/* Finds a phrase in text, ignoring ASCII case. A match must not split a word: where the phrase
 * starts or ends with an ASCII letter or digit, the adjacent text byte must not be one. Both may
 * contain any bytes. */
#ifndef BLOOM_PHRASE_H
#define BLOOM_PHRASE_H

#include "base.h"

typedef struct bloom_phrase_finder bloom_phrase_finder;

/* Returns the bytes to allocate for the finder of a phrase whose `size` is in [1, 2^31). */
BLOOM_INTERNAL uint64_t bloom_finder_get_size(size_t size);

/* Initializes `finder` with a copy of `phrase`. */
BLOOM_INTERNAL void bloom_finder_init(bloom_phrase_finder *finder, const uint8_t *phrase,
                                      size_t size);

/* Returns true if `text` contains the phrase. Takes O(size) time for any phrase. */
BLOOM_INTERNAL bool bloom_finder_find(const bloom_phrase_finder *finder, const uint8_t *text,
                                      size_t size);

#endif

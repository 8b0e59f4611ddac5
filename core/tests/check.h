/* Assertions and random numbers for the C test programs. */
#ifndef BLOOM_CHECK_H
#define BLOOM_CHECK_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* Describes the current test case, for the output of a failed CHECK. */
static char check_context[500];

[[noreturn]] static inline void check_failed(const char *file, int line, const char *condition) {
  (void)fprintf(stderr, "%s:%d: not true: %s\n%s\n", file, line, condition, check_context);
  abort();
}

/* A seeded generator (SplitMix64), the same on every platform. */
static inline uint64_t next_random(uint64_t *state) {
  uint64_t word = *state += UINT64_C(0x9e3779b97f4a7c15);
  word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
  return word ^ word >> 31;
}

#endif

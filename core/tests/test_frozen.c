/* Tests that format 1 is identical on every platform and in every release.
 *
 * Usage: test_frozen DIRECTORY, which holds the golden filters of generate_keys. */
#include "../builder.h"
#include "../key.h"
#include "../probe.h"
#include "check.h"

#include <math.h>

#define FOR_EACH_INDEX(i, array) for (size_t i = 0; i < sizeof(array) / sizeof *(array); i++)

static const bloom_allocator allocator = {realloc, free, 1 << 16};
static uint64_t keys[300];
static size_t key_count;

static void generate_keys() {
  const int64_t integers[] = {0, -1, (INT64_C(1) << 53) + 1, INT64_MAX, INT64_MIN};
  const double reals[] = {-0.0,
                          7,
                          1.5,
                          -0.1,
                          0.30000000000000004,
                          123456789012344.5,
                          4346019035674123.5,
                          0x1p63,
                          1e-20,
                          1.7976931348623157e308,
                          5e-324,
                          INFINITY,
                          -INFINITY};
  const char *texts[] = {"",
                         "apple",
                         "na\303\257ve",
                         " 008 ",
                         "-2.50",
                         "1e3",
                         "277650.407561",
                         "1.000000000000000056e-01",
                         "0.12345678901234550000000001",
                         "9007199254740993.0",
                         "9400111899223197428490",
                         "12e45678",
                         "1e-999",
                         "0x10"};
  const size_t sizes[] = {0, 1, 3, 4, 8, 9, 16, 17, 128, 129, 240, 241, 2000}; /* XXH3's paths */
  char letters[2000];
  FOR_EACH_INDEX(i, letters) { letters[i] = (char)('a' + i % 26); }
  FOR_EACH_INDEX(i, integers) { keys[key_count++] = bloom_hash_integer(integers[i]); }
  FOR_EACH_INDEX(i, reals) { keys[key_count++] = bloom_hash_real(reals[i]); }
  FOR_EACH_INDEX(i, texts) { keys[key_count++] = bloom_hash_text(texts[i], strlen(texts[i])); }
  FOR_EACH_INDEX(i, sizes) {
    keys[key_count++] = bloom_hash_text(letters, sizes[i]);
    keys[key_count++] = bloom_hash_blob(letters, sizes[i]);
  }
  keys[key_count++] = bloom_hash_text("9\0", 2);
  keys[key_count++] = bloom_hash_text("9\0x", 3);
  for (int i = 1000; i < 1200; i++) {
    keys[key_count++] = bloom_hash_integer(i);
  }
}

/* Checks that filter `name` contains all `keys` and, unless it is scalable, is rebuilt
 * identically. */
static void check_golden_file(const char *directory, const char *name) {
  (void)snprintf(check_context, sizeof check_context, "%s/%s.bloom", directory, name);
  FILE *file = fopen(check_context, "rb");
  bloom_filter golden = {.allocator = allocator};
  CHECK(file && bloom_filter_allocate(&golden, allocator.max_filter_size) == BLOOM_OK);
  size_t size = fread(golden.blob, 1, allocator.max_filter_size, file);
  CHECK(fclose(file) == 0 && bloom_filter_open(&golden, size) == BLOOM_OK);
  bloom_builder rebuilt = {.filter.allocator = allocator};
  if (golden.view.kind == BLOOM_FIXED) {
    CHECK(bloom_filter_create_fixed(&rebuilt.filter, (bloom_layer_params){2501, 7}) == BLOOM_OK);
  }
  for (size_t i = 0; i < key_count; i++) {
    CHECK(bloom_view_contains(&golden.view, keys[i]) &&
          bloom_builder_add(&rebuilt, keys[i]) == BLOOM_OK);
  }
  CHECK(bloom_builder_finish(&rebuilt) == BLOOM_OK);
  CHECK(golden.view.kind == BLOOM_SCALABLE ||
        (rebuilt.filter.view.size == size && memcmp(rebuilt.filter.blob, golden.blob, size) == 0));
  bloom_builder_free(&rebuilt);
  bloom_filter_free(&golden);
}

/* Platforms compute these keys by different paths. The expected digest is from driver/reader.py. */
static void check_numeric_key_digest() {
  uint64_t seed = 1;
  uint64_t digest = 0;
  for (int i = 0; i < 100000; i++) {
    uint64_t word = next_random(&seed);
    uint64_t binary_exponent = i % 2 ? (word >> 52 & 0x7ff) % 2047 : 980 + (word >> 52) % 110;
    word = (word & ~(UINT64_C(0x7ff) << 52)) | binary_exponent << 52;
    digest = digest * 31 + bloom_hash_real((bloom_binary64){.word = word}.real);
    unsigned long long digits = next_random(&seed);
    uint64_t form = next_random(&seed);
    char text[64];
    int size = snprintf(text, sizeof text, "%llu.%de%d", digits >> form % 64,
                        (int)(form >> 8 & 0xff), (int)((form >> 16) % 60) - 45);
    digest = digest * 31 + bloom_hash_text(text, (size_t)size);
  }
  CHECK(digest == UINT64_C(0x4ee5d50b798c3509));
}

int main(int argc, char **argv) {
  const char *names[] = {"fixed", "automatic", "grown", "list"};
  CHECK(argc == 2);
  generate_keys();
  FOR_EACH_INDEX(i, names) { check_golden_file(argv[1], names[i]); }
  check_numeric_key_digest();
  return 0;
}

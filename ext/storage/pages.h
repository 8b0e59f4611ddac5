/* Extents: byte arrays stored in consecutive rows of the shadow table. Each row is a page with its
 * own checksum, so it can be read and verified independently. */
#ifndef BLOOM_PAGES_H
#define BLOOM_PAGES_H

#include "shadow.h"

/* With its 8-byte checksum, the largest row that fits in a 4 KB database page. */
constexpr int BLOOM_PAGE_SIZE = 4048;

/* Returns the size of the page that starts `remaining_size` bytes before the end of its extent. */
static inline size_t bloom_clamp_to_page_size(uint64_t remaining_size) {
  return remaining_size < BLOOM_PAGE_SIZE ? (size_t)remaining_size : BLOOM_PAGE_SIZE;
}

typedef struct {
  int64_t first_id; /* the row id of its first page */
  uint64_t size;
  uint64_t seed; /* added to each checksum, so that another extent's page fails it */
} bloom_extent;

/* Returns the ids of the rows that store `extent`. */
BLOOM_INTERNAL bloom_id_range bloom_get_extent_ids(const bloom_extent *extent);

/* Set `shadow`, extent.first_id and extent.seed, and zero the other fields. */
typedef struct {
  bloom_shadow *shadow;
  bloom_extent extent;
  uint8_t page[BLOOM_PAGE_SIZE + 8];
} bloom_page_writer;

[[nodiscard]] BLOOM_INTERNAL bool bloom_write_bytes(bloom_page_writer *writer, const uint8_t *bytes,
                                                    size_t size, bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_write_u64(bloom_page_writer *writer, uint64_t word,
                                                  bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_finish_extent(bloom_page_writer *writer,
                                                      bloom_error *error);

/* Copies the page of `extent` that starts at `offset` to `bytes`. Holds no lock afterwards. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_page(bloom_shadow *shadow, const bloom_extent *extent,
                                                  uint64_t offset, uint8_t *bytes,
                                                  bloom_error *error);

/* Reports that row `id` is missing or fails its checksum. Returns false. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_report_bad_page(int64_t id, bloom_error *error);

/* Caches the last page read. `handle` holds a lock, so close the reader before the statement
 * ends. */
typedef struct {
  bloom_shadow *shadow;
  sqlite3_blob *handle;
  int64_t page_id; /* the row id of `page`, or 0 */
  uint64_t read_count;
  uint8_t page[BLOOM_PAGE_SIZE + 8];
} bloom_page_reader;

BLOOM_INTERNAL void bloom_page_reader_open(bloom_page_reader *reader, bloom_shadow *shadow);
BLOOM_INTERNAL void bloom_page_reader_close(bloom_page_reader *reader);

/* Sets *bytes and *size to the data from `offset` to the end of its page. They are valid until the
 * next call on `reader`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_get_page_bytes(bloom_page_reader *reader,
                                                       const bloom_extent *extent, uint64_t offset,
                                                       const uint8_t **bytes, size_t *size,
                                                       bloom_error *error);

[[nodiscard]] BLOOM_INTERNAL bool bloom_read_bytes(bloom_page_reader *reader,
                                                   const bloom_extent *extent, uint64_t offset,
                                                   uint8_t *bytes, size_t size, bloom_error *error);
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_u64(bloom_page_reader *reader,
                                                 const bloom_extent *extent, uint64_t offset,
                                                 uint64_t *word, bloom_error *error);

#endif

/* Reads the filter in one row of a catalog's source table. */
#ifndef BLOOM_STORED_FILTER_H
#define BLOOM_STORED_FILTER_H

#include "source_rows.h"

/* Parses and verifies `value`, the filter of row `rowid`. For NULL, view->blob is nullptr. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_parse_stored_filter(int64_t rowid, sqlite3_value *value,
                                                            bloom_filter_view *view,
                                                            bloom_error *error);

/* Sets *contains if the filter of row `rowid` is NULL or contains all `key_count` keys. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_probe_stored_filter(bloom_source_rows *rows, int64_t rowid,
                                                            const uint64_t *keys, int key_count,
                                                            bool *contains, bloom_error *error);

/* Reads byte ranges of stored filters. */
typedef struct {
  bloom_source_rows *caller_rows;
  bloom_source_rows rows; /* separate statements, since `caller_rows` may hold a fetched value */
  const char *schema;
  sqlite3_blob *handle;
  int64_t handle_rowid;
} bloom_filter_reader;

static inline bloom_filter_reader bloom_create_filter_reader(bloom_source_rows *rows,
                                                             const char *schema) {
  return (bloom_filter_reader){
      .caller_rows = rows,
      .rows = {.db = rows->db, .definition = rows->definition, .table = rows->table},
      .schema = schema};
}

/* Copies `size` bytes from `offset` in the filter of row `rowid` to `bytes`. A BLOB handle checks
 * neither the authorizer nor a checksum, so the caller must have fetched and parsed that filter in
 * the same write transaction. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_filter_bytes(bloom_filter_reader *reader,
                                                          int64_t rowid, uint64_t offset,
                                                          uint8_t *bytes, size_t size,
                                                          bloom_error *error);

BLOOM_INTERNAL void bloom_filter_reader_close(bloom_filter_reader *reader);

#endif

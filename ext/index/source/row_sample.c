#include "row_sample.h"

#include "../../common/value.h"

#include <stdckdint.h>

static constexpr int SAMPLE_SIZE = 16;
static constexpr int MAX_MEASURED_COLUMNS = 63;
static constexpr int64_t WIDE_VALUE_SIZE = 4000;
static constexpr int64_t MAX_SAMPLED_SIZE = 1 << 20;

/* The statement returns the rowid, the lengths, and then the values. */
static bool prepare_sample(const bloom_source_rows *rows, int length_count, int value_count,
                           sqlite3_stmt **statement, bloom_error *error) {
  const bloom_source_table *table = rows->table;
  sqlite3_str *sql = sqlite3_str_new(nullptr);
  sqlite3_str_appendf(sql, "SELECT %s", table->rowid_name);
  for (int i = 0; i < length_count; i++) {
    sqlite3_str_appendf(sql, table->columns[i].is_generated ? ", 0" : ", length(\"%w\")",
                        table->columns[i].name);
  }
  for (int i = 0; i < value_count; i++) {
    sqlite3_str_appendf(sql, ", \"%w\"", rows->definition->columns[i].name);
  }
  sqlite3_str_appendf(sql, " FROM %s WHERE %s >= ?1 ORDER BY 1", table->qualified_name,
                      table->rowid_name);
  return bloom_sql_prepare_built(rows->db, statement, sql, error);
}

static double compute_selectivity(const uint64_t *keys, int count) {
  int equal_count = 0;
  for (int i = 0; i < count; i++) {
    for (int j = 0; j < i; j++) {
      equal_count += keys[i] == keys[j] && keys[i] != 0;
    }
  }
  return equal_count > 0 ? 2.0 * equal_count / (count * (count - 1)) : 0;
}

bool bloom_sample_rows(bloom_source_rows *rows, bool has_filter_column, bloom_row_sample *sample,
                       bloom_error *error) {
  int length_count = rows->table->column_count < MAX_MEASURED_COLUMNS ? rows->table->column_count
                                                                      : MAX_MEASURED_COLUMNS;
  int value_count = has_filter_column ? 0 : rows->definition->column_count;
  uint64_t keys[BLOOM_MAX_INDEXED_COLUMNS][SAMPLE_SIZE] = {}; /* 0 for NULL */
  int64_t sizes[MAX_MEASURED_COLUMNS] = {};
  int64_t total_size = 0;
  int row_count = 0;
  bloom_rowid_range extent;
  sqlite3_stmt *row = nullptr;
  bool ok = bloom_read_rowid_extent(rows, &extent, error) &&
            prepare_sample(rows, length_count, value_count, &row, error);
  /* An odd stride does not follow a column that repeats with a round period. */
  uint64_t stride = ok ? ((uint64_t)extent.last - (uint64_t)extent.first) / SAMPLE_SIZE | 1 : 0;
  for (int64_t next_rowid = extent.first; ok && row_count < SAMPLE_SIZE &&
                                          total_size < MAX_SAMPLED_SIZE &&
                                          next_rowid < extent.last;) {
    sqlite3_bind_int64(row, 1, next_rowid);
    bool has_row = sqlite3_step(row) == SQLITE_ROW;
    for (int i = 0; has_row && i < length_count; i++) {
      sizes[i] += sqlite3_column_int64(row, 1 + i);
      total_size += sqlite3_column_int64(row, 1 + i);
    }
    for (int i = 0; ok && has_row && i < value_count; i++) {
      ok = bloom_read_key(sqlite3_column_value(row, 1 + length_count + i), &keys[i][row_count]) !=
               BLOOM_KEY_NO_MEMORY ||
           BLOOM_FAIL_NO_MEMORY(error);
    }
    row_count += has_row;
    if (!has_row || ckd_add(&next_rowid, sqlite3_column_int64(row, 0), stride)) {
      next_rowid = INT64_MAX;
    }
    ok = ok && bloom_sql_reset(row, error);
  }
  sqlite3_finalize(row);
  *sample = (bloom_row_sample){.is_complete = ok && row_count > 0 && stride > 8};
  for (int i = 0; i < value_count; i++) {
    sample->selectivities[i] = compute_selectivity(keys[i], row_count);
  }
  for (int i = 0; i < length_count; i++) {
    sample->wide_columns |= (uint64_t)(sizes[i] > WIDE_VALUE_SIZE * row_count) << i;
  }
  return ok;
}

/* The schema of the source table, whose columns the index declares as its own. */
#ifndef BLOOM_SOURCE_TABLE_H
#define BLOOM_SOURCE_TABLE_H

#include "../../common/collation.h"
#include "../../storage/shadow.h"
#include "definition.h"

constexpr int BLOOM_ROWID = -1; /* the rowid's column number, as in sqlite3_index_info */

/* Comparisons do not distinguish INTEGER and REAL affinity from NUMERIC. */
typedef enum : uint8_t {
  BLOOM_NO_AFFINITY,
  BLOOM_TEXT_AFFINITY,
  BLOOM_NUMERIC_AFFINITY
} bloom_affinity;

typedef struct {
  char *name;
  bloom_affinity affinity;
  unsigned collation;
  bool is_generated;
} bloom_source_column;

typedef struct {
  bloom_source_column *columns;
  size_t column_capacity;
  int column_count;
  int indexed_columns[BLOOM_MAX_INDEXED_COLUMNS]; /* the number of each column of the definition */
  int rowid_alias;                                /* the INTEGER PRIMARY KEY, or BLOOM_ROWID */
  bool is_utf8;
  const char *rowid_name; /* one that no column uses */
  char *qualified_name;   /* quoted, with its schema */
  char *declaration; /* for sqlite3_declare_vtab: the columns, then the hidden command column */
} bloom_source_table;

/* Reads the schema of `table_name` and finds the columns of `definition` in it. The caller frees
 * *table, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_source_table_read(const bloom_shadow *shadow,
                                                          const char *table_name,
                                                          const bloom_definition *definition,
                                                          bloom_source_table *table,
                                                          bloom_error *error);

BLOOM_INTERNAL void bloom_source_table_free(bloom_source_table *table);

/* Whether an index that declared the columns of `a` can read `b`. */
BLOOM_INTERNAL bool bloom_source_tables_match(const bloom_source_table *a,
                                              const bloom_source_table *b);

/* Sets *hidden_name to one of `column_count` columns that the authorizer makes read as NULL, or to
 * nullptr if there is none. If `columns` is nullptr, they are the table's first. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_find_hidden_column(sqlite3 *db, const bloom_source_table *table, const int *columns,
                         int column_count, const char **hidden_name, bloom_error *error);

static inline bool bloom_is_rowid(const bloom_source_table *table, int column) {
  return column == BLOOM_ROWID || column == table->rowid_alias;
}

static inline bloom_affinity bloom_get_affinity(const bloom_source_table *table, int column) {
  return column == BLOOM_ROWID ? BLOOM_NUMERIC_AFFINITY : table->columns[column].affinity;
}

static inline const char *bloom_get_column_name(const bloom_source_table *table, int column) {
  return column == BLOOM_ROWID ? table->rowid_name : table->columns[column].name;
}

#endif

/* The arguments of CREATE VIRTUAL TABLE for an index: a source table, its columns, and options. */
#ifndef BLOOM_DEFINITION_H
#define BLOOM_DEFINITION_H

#include "../../common/error.h"

constexpr int BLOOM_MAX_INDEXED_COLUMNS = 32;

/* What differs between the modules bloom_index and bloom_catalog, apart from their column kinds. */
typedef struct {
  const char *module_name;
  const char *usage;
  int max_column_count;
  bool accepts_fpr;
  int refresh_period; /* with refresh=auto, a write to a multiple of this rowid refreshes */
} bloom_index_type;

typedef struct {
  char *name;
  char *argument;      /* as it was written */
  const char *keyword; /* the part of `argument` after the name, which selects the column kind */
} bloom_column_definition;

typedef struct {
  const bloom_index_type *type;
  char *table_name;
  bloom_column_definition columns[BLOOM_MAX_INDEXED_COLUMNS];
  int column_count;
  double fpr; /* of each block's filter */
  bool refreshes_automatically;
} bloom_definition;

/* Returns the type with number `index`, or nullptr after the last. */
BLOOM_INTERNAL const bloom_index_type *bloom_get_index_type(size_t index);

/* The caller frees *definition, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_definition_parse(const bloom_index_type *type, int argc,
                                                         const char *const *argv,
                                                         bloom_definition *definition,
                                                         bloom_error *error);
BLOOM_INTERNAL void bloom_definition_free(bloom_definition *definition);

/* Whether `sql`, from sqlite_schema, creates a bloom_index or a bloom_catalog. */
BLOOM_INTERNAL bool bloom_is_index_definition(const char *sql);

#endif

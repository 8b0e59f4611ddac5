/* An index's view of its source table: the schema, the rows, and whether the triggers have recorded
 * every write. If they may not have, the index is invalid and every row is pending. */
#ifndef BLOOM_SOURCE_H
#define BLOOM_SOURCE_H

#include "../segment/manifest.h"
#include "dirty_rowids.h"
#include "source_rows.h"
#include "tracking_ddl.h"

/* A BEFORE trigger cannot tell this rowid from one that SQLite has yet to choose, so it may not
 * have been recorded, and every search reads it. */
constexpr int64_t BLOOM_UNTRACKED_ROWID = -1;

/* The result of the latest validation. It holds until the schema or the authorizer changes. */
typedef struct {
  unsigned generation;         /* counts validations; 0 before the first */
  int reprepare_count;         /* of bloom_source.schema_probe */
  const char *invalid_reason;  /* why the triggers may have missed a write, or nullptr */
  bool is_schema_current;      /* the tracking objects are exactly those of a new index */
  bool table_follows_index;    /* in sqlite_schema */
  unsigned builtin_collations; /* those that the program has not replaced */
  bool has_hidden_columns;     /* so no statement may be kept: it would outlive the authorizer */
} bloom_source_validation;

/* Must not move after bloom_source_init. */
typedef struct {
  bloom_shadow *shadow;
  const bloom_definition *definition;
  bloom_source_table table;  /* as it was on connecting; empty if it could not be read */
  bool is_table_stale;       /* the schema may have changed since */
  bloom_error connect_error; /* why it could not be read */
  bloom_tracking_ddl ddl;
  bloom_source_rows rows;
  bloom_dirty_rowids dirty;
  sqlite3_stmt *schema_probe; /* SQLite prepares it again after each schema change or rollback */
  bloom_source_validation validation;
  bool has_logged_invalid; /* through sqlite3_log */
} bloom_source;

BLOOM_INTERNAL void bloom_source_init(bloom_source *source, bloom_shadow *shadow,
                                      const bloom_definition *definition);
BLOOM_INTERNAL void bloom_source_free(bloom_source *source);

/* Reads source->table. `is_new` is true in xCreate. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_source_connect(bloom_source *source, bool is_new,
                                                       bloom_error *error);

/* Empties source->table, so that every later use reports `error`, or a newer cause. */
BLOOM_INTERNAL void bloom_source_disable(bloom_source *source, const bloom_error *error);

/* Updates source->validation. Fails unless the table still matches source->table. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_source_validate(bloom_source *source, bloom_error *error);

/* Validates the source and reads the manifest into *manifest. Sets *invalid_reason to nullptr if
 * the index is valid, or to a static string if queries must scan. Lowers manifest->watermark
 * to the triggers'. The caller frees *manifest, also on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_load_index_state(bloom_source *source,
                                                         bloom_manifest *manifest,
                                                         const char **invalid_reason,
                                                         bloom_error *error);

/* Returns the value of bloom_manifest.schema_fingerprint for the current validation. */
BLOOM_INTERNAL uint64_t bloom_compute_schema_fingerprint(const bloom_source *source,
                                                         int64_t state_rowid);

#endif

/* The tracking objects: what an index adds to the schema so that writes by any program are
 * recorded.
 *
 * Rows from the watermark on are always pending, so an append writes nothing. Triggers, in plain
 * SQL, record the rowid of any other row that is inserted or updated. A delete needs no record.
 *
 * There are both BEFORE and AFTER triggers, since a user's trigger can stop those that follow it,
 * and a BEFORE INSERT trigger can only predict the rowid. They are most of the cost of an append.
 *
 * Each object's text is stored data: an index whose schema has any other text is invalid. */
#ifndef BLOOM_TRACKING_DDL_H
#define BLOOM_TRACKING_DDL_H

#include "source_table.h"

/* The command that the triggers of refresh=auto run. */
#define BLOOM_STEP_COMMAND "step"

/* The column of NAME_changed that holds the watermark, in the row with the maximum rowid. Triggers
 * may put a lower bound in the row before it, which no restored copy of the table overwrites. */
#define BLOOM_WATERMARK_COLUMN "bloom_watermark"
#define BLOOM_WATERMARK_ROW "id = 9223372036854775807"
#define BLOOM_BOUND_ID "9223372036854775806"

/* The watermark while a refresh writes NAME_changed, which the guards let pass. */
#define BLOOM_UNGUARDED "'refreshing'"

#define BLOOM_CANARY_COLUMN "bloom_canary"
#define BLOOM_SENTINEL_MODULE "bloom_sentinel"

/* In order of creation. An object that follows a sentinel in the schema has been recreated. */
typedef enum : uint8_t {
  BLOOM_CHANGED_TABLE,    /* not a shadow table, since defensive mode bars triggers from those */
  BLOOM_STATE_TABLE,      /* its row's rowid changes whenever the source table's rowids may have */
  BLOOM_BLOB_WRITE_GUARD, /* an empty partial index, which makes sqlite3_blob_write fail */
  BLOOM_AFTER_INSERT,
  BLOOM_AFTER_UPDATE,
  BLOOM_BEFORE_UPDATE, /* records the row even if another trigger stops the AFTER triggers */
  BLOOM_BEFORE_INSERT,
  BLOOM_DELETE_GUARD, /* these two make the index invalid if NAME_changed is edited */
  BLOOM_UPDATE_GUARD,
  BLOOM_SENTINEL_TRIGGER, /* layout 1 */
  BLOOM_SENTINEL_VIEW,    /* layout 1 */
  BLOOM_SENTINEL_TABLE,   /* virtual, since migration tools do not recreate virtual tables */
  BLOOM_TRACKING_OBJECT_COUNT
} bloom_tracking_object;

/* What the objects' text depends on. */
typedef struct {
  const bloom_shadow *shadow;
  const bloom_definition *definition;
  const bloom_source_table *table;
  unsigned layout; /* 1 or 2 */
} bloom_tracking_ddl;

/* Whether `object` is a part of this index. */
BLOOM_INTERNAL bool bloom_has_object(const bloom_tracking_ddl *ddl, bloom_tracking_object object);

/* Return the object's type, such as "TRIGGER", and the suffix of its name NAME_SUFFIX. */
BLOOM_INTERNAL const char *bloom_get_object_type(bloom_tracking_object object);
BLOOM_INTERNAL const char *bloom_get_object_suffix(bloom_tracking_object object);

/* Returns the object's CREATE statement, or nullptr if there is no memory. sqlite_schema stores it
 * without `is_qualified`. */
BLOOM_INTERNAL char *bloom_build_object_sql(const bloom_tracking_ddl *ddl,
                                            bloom_tracking_object object, bool is_qualified);

[[nodiscard]] BLOOM_INTERNAL bool bloom_create_object(const bloom_tracking_ddl *ddl,
                                                      bloom_tracking_object object,
                                                      bloom_error *error);

/* Succeeds if the object does not exist. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_drop_object(const bloom_shadow *shadow, bloom_tracking_object object, bloom_error *error);

#endif

/* Compares sqlite_schema with the tracking objects that an index expects. */
#ifndef BLOOM_SCHEMA_CHECK_H
#define BLOOM_SCHEMA_CHECK_H

#include "tracking_ddl.h"

typedef enum : uint8_t {
  BLOOM_OBJECT_MISSING,
  BLOOM_OBJECT_FOREIGN,    /* it has the name, but nothing marks it as a tracking object */
  BLOOM_OBJECT_ALTERED,    /* it is a tracking object that no longer works */
  BLOOM_OBJECT_EQUIVALENT, /* a tool's copy, with other text */
  BLOOM_OBJECT_EXACT,
} bloom_object_state;

/* Positions in sqlite_schema count from 1; 0 means missing. */
typedef struct {
  unsigned layout; /* of the objects that exist; the latest if there are none */
  int positions[BLOOM_TRACKING_OBJECT_COUNT];
  bloom_object_state states[BLOOM_TRACKING_OBJECT_COUNT];
  int table_position;
  int first_before_trigger;    /* of the user's, on the source table */
  int last_raising_trigger;    /* the user's AFTER trigger that may raise IGNORE or FAIL */
  bool has_intercepted_writes; /* a trigger on NAME_changed may raise them */
} bloom_tracking_schema;

/* Ignores ddl->layout. Only positions and ownership are known if ddl->table is empty. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_tracking_schema(const bloom_tracking_ddl *ddl,
                                                             bloom_tracking_schema *schema,
                                                             bloom_error *error);

/* Returns why the triggers may have missed a write, or nullptr. */
BLOOM_INTERNAL const char *bloom_get_invalid_reason(const bloom_tracking_ddl *ddl,
                                                    const bloom_tracking_schema *schema);

/* Whether every object of the latest layout has its original text. */
BLOOM_INTERNAL bool bloom_is_schema_current(const bloom_tracking_ddl *ddl,
                                            const bloom_tracking_schema *schema);

#endif

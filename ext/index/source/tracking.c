#include "tracking.h"

#include "schema_check.h"

/* SQLite drops no table or index from within a statement, so the existing ones are reused. The
 * user's own trigger or view is not dropped, so CREATE reports its name. */
static bool recreate_objects(const bloom_tracking_ddl *ddl, bloom_error *error) {
  const bloom_shadow *shadow = ddl->shadow;
  bloom_tracking_schema schema;
  bool ok = bloom_read_tracking_schema(ddl, &schema, error);
  for (bloom_tracking_object object = 0; ok && object < BLOOM_TRACKING_OBJECT_COUNT; object++) {
    bloom_object_state state = schema.states[object];
    if (!bloom_has_object(ddl, object)) {
      continue;
    }
    if (object >= BLOOM_AFTER_INSERT) {
      ok = (state == BLOOM_OBJECT_FOREIGN || bloom_drop_object(shadow, object, error)) &&
           bloom_create_object(ddl, object, error);
    } else if (state == BLOOM_OBJECT_MISSING) {
      ok = bloom_create_object(ddl, object, error);
    } else if (state < BLOOM_OBJECT_EQUIVALENT) {
      bloom_set_error(error, BLOOM_ERROR_SCHEMA,
                      "%s %!.60s_%s does not match its expected definition",
                      bloom_get_object_type(object), shadow->name, bloom_get_object_suffix(object));
      ok = bloom_set_hint(error, "run SELECT bloom_refresh(), or rename it if it is your own");
    }
  }
  return ok;
}

bool bloom_install_tracking(bloom_source *source, bool may_exist, bloom_manifest *manifest,
                            bloom_error *error) {
  const bloom_tracking_ddl *ddl = &source->ddl;
  bool ok = !may_exist || !source->validation.invalid_reason || recreate_objects(ddl, error);
  for (bloom_tracking_object object = 0; ok && !may_exist && object < BLOOM_TRACKING_OBJECT_COUNT;
       object++) {
    ok = !bloom_has_object(ddl, object) || bloom_create_object(ddl, object, error);
  }
  /* Renumbering moves the state's row to 1, which is harmless with an INTEGER PRIMARY KEY. */
  int64_t state_rowid = source->table.rowid_alias == BLOOM_ROWID ? 1000 : 1;
  ok = ok && bloom_dirty_rowids_initialize(&source->dirty, state_rowid, error) &&
       bloom_source_validate(source, error);
  manifest->schema_fingerprint = bloom_compute_schema_fingerprint(source, state_rowid);
  return ok;
}

/* An object that only some indexes have may be the user's own. */
bool bloom_remove_tracking(const bloom_shadow *shadow, bloom_error *error) {
  bloom_tracking_ddl ddl = {shadow, &(bloom_definition){}, &(bloom_source_table){}, 0};
  bloom_tracking_schema schema;
  bool ok = bloom_read_tracking_schema(&ddl, &schema, error);
  for (bloom_tracking_object object = BLOOM_TRACKING_OBJECT_COUNT; ok && object-- > 0;) {
    bool is_optional = object == BLOOM_STATE_TABLE || object > BLOOM_BEFORE_INSERT;
    bool is_owned = schema.states[object] > BLOOM_OBJECT_FOREIGN ||
                    (schema.states[object] == BLOOM_OBJECT_FOREIGN && !is_optional);
    ok = !is_owned || bloom_drop_object(shadow, object, error);
  }
  return ok;
}

bool bloom_find_tracking(bloom_source *source, bool *exists, bloom_error *error) {
  bloom_tracking_schema schema;
  bool ok = bloom_read_tracking_schema(&source->ddl, &schema, error);
  *exists = schema.states[BLOOM_CHANGED_TABLE] >= BLOOM_OBJECT_EQUIVALENT;
  return ok;
}

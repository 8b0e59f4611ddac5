#include "dirty_rowids.h"

#define STATE_TABLE "\"%w\".\"%w_state\""
#define CHANGED_TABLE "\"%w\".\"%w_changed\""

void bloom_dirty_rowids_reset(bloom_dirty_rowids *dirty) {
  sqlite3_finalize(dirty->select_state);
  sqlite3_finalize(dirty->update_state);
  sqlite3_finalize(dirty->select_rowids);
  sqlite3_finalize(dirty->delete_rowids);
  *dirty = (bloom_dirty_rowids){.ddl = dirty->ddl};
}

/* `format` names one or two tracking tables. */
static bool prepare_tracking_sql(const bloom_dirty_rowids *dirty, sqlite3_stmt **statement,
                                 const char *format, bloom_error *error) {
  const bloom_shadow *shadow = dirty->ddl->shadow;
  return bloom_sql_prepare(shadow->db, statement, error, format, shadow->schema, shadow->name,
                           shadow->schema, shadow->name);
}

bool bloom_dirty_rowids_initialize(bloom_dirty_rowids *dirty, int64_t state_rowid,
                                   bloom_error *error) {
  const bloom_shadow *shadow = dirty->ddl->shadow;
  sqlite3_int64 last_insert_rowid = sqlite3_last_insert_rowid(shadow->db);
  /* The maximum rowid is always pending. Its entry shows that the table has not been emptied. */
  bool ok = (!bloom_has_object(dirty->ddl, BLOOM_STATE_TABLE) ||
             (bloom_sql_execute(shadow->db, nullptr, error, "DELETE FROM " STATE_TABLE,
                                shadow->schema, shadow->name) &&
              bloom_sql_execute(shadow->db, nullptr, error,
                                "INSERT INTO " STATE_TABLE "(rowid) VALUES (%lld)", shadow->schema,
                                shadow->name, (sqlite3_int64)state_rowid))) &&
            bloom_sql_execute(shadow->db, nullptr, error,
                              "INSERT OR IGNORE INTO " CHANGED_TABLE "(id) VALUES (%lld)",
                              shadow->schema, shadow->name, (sqlite3_int64)INT64_MAX) &&
            bloom_clear_dirty_rowids(dirty, INT64_MAX, INT64_MIN, error);
  sqlite3_set_last_insert_rowid(shadow->db, last_insert_rowid);
  return ok;
}

static const char *get_state_query(const bloom_tracking_ddl *ddl) {
  if (ddl->layout == 1) {
    return "SELECT s.rowid, frontier, id FROM " STATE_TABLE " s, " CHANGED_TABLE
           " WHERE " BLOOM_WATERMARK_ROW;
  }
  return bloom_has_object(ddl, BLOOM_STATE_TABLE)
             ? "SELECT s.rowid, " BLOOM_WATERMARK_COLUMN ", id FROM " STATE_TABLE
               " s, " CHANGED_TABLE " WHERE id >= " BLOOM_BOUND_ID
             : "SELECT 1, " BLOOM_WATERMARK_COLUMN ", id FROM " CHANGED_TABLE
               " WHERE id >= " BLOOM_BOUND_ID;
}

bool bloom_read_tracking_state(bloom_dirty_rowids *dirty, bloom_tracking_state *state,
                               bloom_error *error) {
  *state = (bloom_tracking_state){.is_valid = true, .watermark = INT64_MAX};
  if (!prepare_tracking_sql(dirty, &dirty->select_state, get_state_query(dirty->ddl), error)) {
    return false;
  }
  sqlite3_stmt *row = dirty->select_state;
  int watermark_count = 0;
  while (sqlite3_step(row) == SQLITE_ROW) {
    bool is_watermark = sqlite3_column_int64(row, 2) == INT64_MAX;
    int type = sqlite3_column_type(row, 1);
    if (is_watermark || type != SQLITE_NULL) {
      int64_t watermark = sqlite3_column_int64(row, 1);
      state->is_valid &= type == SQLITE_INTEGER;
      state->state_rowid = sqlite3_column_int64(row, 0);
      state->watermark = watermark < state->watermark ? watermark : state->watermark;
    }
    watermark_count += is_watermark;
  }
  state->is_valid &= watermark_count == 1;
  return bloom_sql_reset(row, error);
}

bool bloom_read_dirty_rowids(bloom_dirty_rowids *dirty, int64_t first_rowid, size_t max_range_count,
                             uint64_t max_gap, bloom_range_set *ranges, int64_t *next_rowid,
                             bloom_error *error) {
  if (!prepare_tracking_sql(dirty, &dirty->select_rowids,
                            "SELECT id FROM " CHANGED_TABLE " WHERE id >= ?1 ORDER BY id", error)) {
    return false;
  }
  sqlite3_stmt *rows = dirty->select_rowids;
  sqlite3_bind_int64(rows, 1, first_rowid);
  bool ok = true;
  bool is_done = false;
  bloom_rowid_range range = {1, 0};
  while (ok && !is_done && sqlite3_step(rows) == SQLITE_ROW) {
    int64_t rowid = sqlite3_column_int64(rows, 0);
    *next_rowid = rowid;
    is_done = rowid == INT64_MAX || ranges->count >= max_range_count;
    bool is_near = range.first <= range.last && (uint64_t)rowid - (uint64_t)range.last <= max_gap;
    range = (bloom_rowid_range){is_near ? range.first : rowid, rowid};
    uint64_t size = (uint64_t)range.last - (uint64_t)range.first;
    if (!is_done && size > 16 * max_gap && size < UINT32_MAX && rowid < INT64_MAX - UINT32_MAX) {
      range.last += (int64_t)size / 4;
      sqlite3_reset(rows);
      sqlite3_bind_int64(rows, 1, range.last + 1);
    }
    ok = is_done || bloom_range_set_add(ranges, range, error);
  }
  return bloom_sql_reset(rows, error) && ok &&
         (is_done ||
          BLOOM_FAIL_CORRUPT(error, "%!.60s_changed has been emptied", dirty->ddl->shadow->name));
}

/* Until the last step the watermark is not an integer, so a failure leaves the index invalid. */
bool bloom_clear_dirty_rowids(bloom_dirty_rowids *dirty, int64_t end_rowid, int64_t watermark,
                              bloom_error *error) {
  bool is_guarded = dirty->ddl->layout > 1;
  if (!prepare_tracking_sql(dirty, &dirty->update_state,
                            is_guarded ? "UPDATE " CHANGED_TABLE " SET " BLOOM_WATERMARK_COLUMN
                                         " = coalesce(?1, " BLOOM_UNGUARDED
                                         ") WHERE " BLOOM_WATERMARK_ROW
                                       : "UPDATE " STATE_TABLE " SET frontier = ?1",
                            error) ||
      !prepare_tracking_sql(dirty, &dirty->delete_rowids,
                            "DELETE FROM " CHANGED_TABLE " WHERE id < ?1", error)) {
    return false;
  }
  sqlite3_bind_null(dirty->update_state, 1);
  sqlite3_bind_int64(dirty->delete_rowids, 1, end_rowid);
  if ((is_guarded && !bloom_sql_run(dirty->update_state, nullptr, error)) ||
      !bloom_sql_run(dirty->delete_rowids, nullptr, error)) {
    return false;
  }
  sqlite3_bind_int64(dirty->update_state, 1, watermark);
  return bloom_sql_run(dirty->update_state, nullptr, error);
}

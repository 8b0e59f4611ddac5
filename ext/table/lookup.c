#include "lookup.h"

#include "../../core/hash.h"
#include "../../core/key.h"
#include "../common/value.h"
#include "../vtab/running_statements.h"
#include "commands.h"
#include "generations.h"
#include "insert.h"
#include "membership.h"

#include <math.h>

typedef enum : int {
  TABLE_PLAN_LOOKUP,
  TABLE_PLAN_EXPORT,
  TABLE_PLAN_COUNT,
  TABLE_PLAN_UNUSABLE_KEY,
  TABLE_PLAN_UNSUPPORTED_SCAN,
  TABLE_PLAN_UNSUPPORTED_COLLATION,
  TABLE_PLAN_UNSUPPORTED_UPDATE
} table_plan_kind;

/* A lookup's one-character idxStr: which hidden collations its statement must still be checked
 * for. */
enum : char { UNCHECKED_LIST = 'l', UNCHECKED_TERM = 't', CHECKED = 'c' };

/* The row contains the lookup value, which xFilter only borrows. Short text is copied to `text`,
 * because sqlite3_value_dup would take longer than the rest of the lookup. */
typedef struct {
  sqlite3_vtab_cursor base;
  bool is_counting;
  int64_t remaining_row_count;
  sqlite3_value *value;
  int text_size; /* 0 unless the value is in `text` */
  char text[256];
} table_cursor;

static table_plan_kind choose_table_plan(sqlite3_index_info *plan) {
  if (plan->colUsed == ~(sqlite3_uint64)0) { /* how SQLite marks the target of an UPDATE */
    return TABLE_PLAN_UNSUPPORTED_UPDATE;
  }
  table_plan_kind kind = plan->colUsed == 0 ? TABLE_PLAN_COUNT : TABLE_PLAN_UNSUPPORTED_SCAN;
  kind = plan->colUsed == 1U << BLOOM_FILTER_COLUMN ? TABLE_PLAN_EXPORT : kind;
  for (int i = 0; i < plan->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
    if ((constraint->iColumn != BLOOM_VALUE_COLUMN &&
         constraint->iColumn != BLOOM_COMMAND_COLUMN) ||
        (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ &&
         constraint->op != SQLITE_INDEX_CONSTRAINT_IS)) {
      continue;
    }
    if (sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") != 0) {
      kind = kind == TABLE_PLAN_UNUSABLE_KEY ? kind : TABLE_PLAN_UNSUPPORTED_COLLATION;
    } else if (!constraint->usable) {
      kind = TABLE_PLAN_UNUSABLE_KEY;
    } else {
      plan->aConstraintUsage[i].argvIndex = 1;
      plan->aConstraintUsage[i].omit = 1;
      bool may_be_list =
          !bloom_sqlite_supports_vtab_in() || i >= 32 || sqlite3_vtab_in(plan, i, -1);
      int state = may_be_list ? UNCHECKED_LIST : UNCHECKED_TERM;
      plan->idxStr = sqlite3_mprintf("%c", bloom_has_literal_operand(plan, i) ? CHECKED : state);
      plan->needToFreeIdxStr = 1;
      return TABLE_PLAN_LOOKUP;
    }
  }
  return kind;
}

int bloom_table_plan(sqlite3_vtab *, sqlite3_index_info *plan) {
  table_plan_kind kind = choose_table_plan(plan);
  bool is_single_row = kind == TABLE_PLAN_LOOKUP || kind == TABLE_PLAN_EXPORT;
  plan->idxNum = kind;
  plan->estimatedCost = is_single_row ? 1 : 1e99;
  plan->estimatedRows = is_single_row ? 1 : INT32_MAX;
  if (kind == TABLE_PLAN_LOOKUP && !plan->idxStr) {
    return SQLITE_NOMEM;
  }
  /* Some SQLite releases choose this join order at any cost, so reject it. */
  return kind == TABLE_PLAN_UNUSABLE_KEY ? SQLITE_CONSTRAINT : SQLITE_OK;
}

[[nodiscard]] static bool report_unsupported_query(const bloom_table *table, table_plan_kind kind,
                                                   bloom_error *error) {

  switch (kind) {
  case TABLE_PLAN_UNSUPPORTED_COLLATION:
    bloom_set_error(error, BLOOM_ERROR_INVALID, "a lookup must use the BINARY collation");
    return bloom_set_hint(
        error,
        "put value on the left of =, and to ignore case, insert lower(x) and look up lower(x)");
  case TABLE_PLAN_UNSUPPORTED_UPDATE:
    return bloom_table_report_unsupported_update(error);
  default:
    bloom_set_error(error, BLOOM_ERROR_INVALID, "a filter cannot list or delete its keys");
    return bloom_set_hint(error,
                          "look up a key with EXISTS (SELECT 1 FROM %!.60s WHERE value = x), or "
                          "delete all keys with the 'clear' command",
                          table->vtab.shadow.name);
  }
}

/* SQLite reports BINARY for a collation that comes from a subquery, or from an OR that it has
 * rewritten as an IN. `state` is the plan's idxStr, which lives as long as the statement. */
[[nodiscard, gnu::noinline]] static bool check_hidden_collations(bloom_table *table, char *state,
                                                                 bloom_error *error) {
  bloom_running_statements statements;
  if (!bloom_inspect_running_statements(&table->vtab.shadow, nullptr, &statements, error)) {
    return false;
  }
  const bloom_sql_features *features = &statements.features;
  unsigned collations = features->row_value_collations;
  if (*state == UNCHECKED_LIST) {
    collations |= features->in_subquery_collations |
                  (features->key_column_references > 1 ? statements.or_collations : 0);
  }
  if (collations & ~BLOOM_BINARY) {
    return report_unsupported_query(table, TABLE_PLAN_UNSUPPORTED_COLLATION, error);
  }
  *state = CHECKED;
  return true;
}

static bool copy_lookup_value(table_cursor *cursor, sqlite3_value *value) {
  const void *text = sqlite3_value_type(value) == SQLITE_TEXT ? sqlite3_value_text(value) : nullptr;
  int size = text ? sqlite3_value_bytes(value) : 0;
  if (size > 0 && (size_t)size <= sizeof cursor->text) {
    memcpy(cursor->text, text, (size_t)size);
    cursor->text_size = size;
    return true;
  }
  cursor->value = sqlite3_value_dup(value);
  return cursor->value != nullptr;
}

[[nodiscard]] static bool look_up_key(bloom_store *store, table_cursor *cursor,
                                      sqlite3_value *value, bloom_error *error) {
  uint64_t key = 0;
  bloom_key_result key_result = bloom_read_key(value, &key);
  if (key_result != BLOOM_KEY_READ) {
    return key_result == BLOOM_KEY_NULL || BLOOM_FAIL_NO_MEMORY(error);
  }
  bool is_present = false;
  if (!bloom_store_refresh(store, error) ||
      !bloom_store_contains(store, BLOOM_MAX_GENERATIONS, key, &is_present, error)) {
    return false;
  }
  if (!is_present) {
    return true;
  }
  cursor->remaining_row_count = 1;
  return copy_lookup_value(cursor, value) || BLOOM_FAIL_NO_MEMORY(error);
}

[[nodiscard]] static bool count_table_keys(bloom_store *store, table_cursor *cursor,
                                           bloom_error *error) {
  if (!bloom_store_refresh(store, error) ||
      !bloom_estimate_table_keys(store, &cursor->remaining_row_count, error)) {
    return false;
  }
  return cursor->remaining_row_count >= 0 ||
         BLOOM_FAIL(error, "cannot estimate the key count, because every bit of the filter is set");
}

int bloom_table_open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor) {
  bloom_table *table = (bloom_table *)base;
  *cursor =
      table->cached_cursor ? table->cached_cursor : bloom_allocate_zeroed(sizeof(table_cursor));
  table->cached_cursor = nullptr;
  if (!*cursor) {
    return SQLITE_NOMEM;
  }
  bloom_validator_add_cursor(&table->store.validator);
  return SQLITE_OK;
}

int bloom_table_advance_cursor(sqlite3_vtab_cursor *base) {
  table_cursor *cursor = (table_cursor *)base;
  if (cursor->value) {
    sqlite3_value_free(cursor->value);
  }
  cursor->remaining_row_count--;
  cursor->value = nullptr;
  cursor->text_size = 0;
  return SQLITE_OK;
}

int bloom_table_close_cursor(sqlite3_vtab_cursor *base) {
  bloom_table *table = (bloom_table *)base->pVtab;
  bloom_table_advance_cursor(base);
  sqlite3_free(table->cached_cursor);
  table->cached_cursor = base;
  bloom_validator_remove_cursor(&table->store.validator);
  return SQLITE_OK;
}

int bloom_table_start_query(sqlite3_vtab_cursor *base, int plan, const char *state, int,
                            sqlite3_value **argv) {
  bloom_table *table = (bloom_table *)base->pVtab;
  table_cursor *cursor = (table_cursor *)base;
  bloom_error error;
  bloom_table_advance_cursor(base);
  cursor->is_counting = plan == TABLE_PLAN_COUNT;
  cursor->remaining_row_count = plan == TABLE_PLAN_EXPORT;
  bool ok = plan == TABLE_PLAN_EXPORT;
  if (plan == TABLE_PLAN_LOOKUP) {
    ok = (*state == CHECKED || sqlite3_value_frombind(argv[0]) ||
          check_hidden_collations(table, (char *)state, &error)) &&
         look_up_key(&table->store, cursor, argv[0], &error);
  } else if (!ok) {
    ok = plan == TABLE_PLAN_COUNT ? count_table_keys(&table->store, cursor, &error)
                                  : report_unsupported_query(table, (table_plan_kind)plan, &error);
  }
  return bloom_vtab_report(&table->vtab, ok, &error);
}

int bloom_table_is_eof(sqlite3_vtab_cursor *base) {
  return ((table_cursor *)base)->remaining_row_count <= 0;
}

int bloom_table_get_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const table_cursor *cursor = (table_cursor *)base;
  if (column != BLOOM_FILTER_COLUMN) {
    if (cursor->value) {
      sqlite3_result_value(context, cursor->value);
    } else if (cursor->text_size > 0) {
      sqlite3_result_text(context, cursor->text, cursor->text_size, SQLITE_TRANSIENT);
    }
    return SQLITE_OK;
  }
  bloom_table *table = (bloom_table *)base->pVtab;
  bloom_error error;
  return bloom_vtab_report(&table->vtab, bloom_table_export(table, context, &error), &error);
}

/* A multi-index OR plan skips repeated rowids. So values share a rowid only if `=` compares them
 * equal without conversion, as IN does: '7' and '007' share a key, but are two rows. */
static bool compute_value_rowid(const table_cursor *cursor, uint64_t *hash) {
  sqlite3_value *value = cursor->value;
  int type = value ? sqlite3_value_type(value) : SQLITE_NULL;
  bloom_binary64 number = {.real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : 0};
  if (!value) {
    *hash = bloom_hash_bytes(cursor->text, (size_t)cursor->text_size);
  } else if (type == SQLITE_TEXT) {
    const void *text = sqlite3_value_text(value);
    *hash = bloom_hash_bytes(text, text ? (size_t)sqlite3_value_bytes(value) : 0);
    return text != nullptr;
  } else if (number.real != trunc(number.real) || fabs(number.real) > 0x1p63) {
    *hash = ~bloom_hash_integer((int64_t)number.word);
  } else {
    return bloom_read_key(value, hash) == BLOOM_KEY_READ;
  }
  return true;
}

/* DELETE without WHERE gets TABLE_PLAN_COUNT, but requests rowids. */
int bloom_table_get_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  bloom_table *table = (bloom_table *)base->pVtab;
  const table_cursor *cursor = (table_cursor *)base;
  bloom_error error;
  uint64_t hash = 0;
  bool ok = cursor->is_counting
                ? report_unsupported_query(table, TABLE_PLAN_UNSUPPORTED_SCAN, &error)
                : compute_value_rowid(cursor, &hash) || BLOOM_FAIL_NO_MEMORY(&error);
  *rowid = (sqlite3_int64)hash;
  return bloom_vtab_report(&table->vtab, ok, &error);
}

#include "planner.h"

#include "../../vtab/vtab.h"
#include "cost.h"
#include "hazards.h"

enum { CONTAINS_CONSTRAINT = SQLITE_INDEX_CONSTRAINT_FUNCTION, MATCH_CONSTRAINT };

int bloom_find_constraint_function(int argc, const char *name, bloom_function **function,
                                   void **user_data) {
  if (argc == 2 && sqlite3_stricmp(name, "bloom_contains") == 0) {
    *function = bloom_sql_contains;
    *user_data = "bloom_contains";
    return CONTAINS_CONSTRAINT;
  }
  if (argc == 2 && sqlite3_stricmp(name, "bloom_match") == 0) {
    *function = bloom_sql_match;
    *user_data = "bloom_match";
    return MATCH_CONSTRAINT;
  }
  return 0;
}

/* Given one value of an IN at a time, SQLite compares with it as if it had no affinity or
 * collation, and so drops rows. That is harmless only for a rowid. Releases before 3.38 cannot pass
 * a whole list, and do not distinguish IN from `=`. */
static bloom_operator get_equality_operator(const bloom_source_table *table,
                                            sqlite3_index_info *info, int i) {
  if (!bloom_sqlite_supports_vtab_in() || i >= 32) {
    return bloom_is_rowid(table, info->aConstraint[i].iColumn) ? BLOOM_EQUAL : BLOOM_IGNORED;
  }
  return sqlite3_vtab_in(info, i, -1) ? BLOOM_IN : BLOOM_EQUAL;
}

static bloom_operator get_operator(const bloom_source_table *table, sqlite3_index_info *info,
                                   int i) {
  static const bloom_operator operators[UINT8_MAX + 1] = {
      [SQLITE_INDEX_CONSTRAINT_IS] = BLOOM_IS,
      [SQLITE_INDEX_CONSTRAINT_LT] = BLOOM_LESS,
      [SQLITE_INDEX_CONSTRAINT_LE] = BLOOM_LESS_OR_EQUAL,
      [SQLITE_INDEX_CONSTRAINT_GT] = BLOOM_GREATER,
      [SQLITE_INDEX_CONSTRAINT_GE] = BLOOM_GREATER_OR_EQUAL,
      [SQLITE_INDEX_CONSTRAINT_ISNULL] = BLOOM_IS_NULL,
      [SQLITE_INDEX_CONSTRAINT_ISNOTNULL] = BLOOM_IS_NOT_NULL,
      [SQLITE_INDEX_CONSTRAINT_NE] = BLOOM_NOT_EQUAL,
      [SQLITE_INDEX_CONSTRAINT_ISNOT] = BLOOM_IS_NOT,
      [SQLITE_INDEX_CONSTRAINT_LIKE] = BLOOM_LIKE,
      [SQLITE_INDEX_CONSTRAINT_GLOB] = BLOOM_GLOB,
      [MATCH_CONSTRAINT] = BLOOM_MATCH,
      [CONTAINS_CONSTRAINT] = BLOOM_CONTAINS};
  unsigned char op = info->aConstraint[i].op;
  if (info->aConstraint[i].iColumn == table->column_count) {
    bool is_request = op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_MATCH;
    return is_request ? BLOOM_REQUEST : BLOOM_IGNORED;
  }
  return op == SQLITE_INDEX_CONSTRAINT_EQ ? get_equality_operator(table, info, i) : operators[op];
}

/* Returns false for a constraint that is left to SQLite. */
static bool read_constraint(const bloom_query_context *context, sqlite3_index_info *info, int i,
                            bloom_constraint *constraint) {
  const bloom_source_table *table = &context->source->table;
  if (!info->aConstraint[i].usable || table->column_count == 0) {
    return false;
  }
  int column = info->aConstraint[i].iColumn;
  bloom_operator op = get_operator(table, info, i);
  *constraint = (bloom_constraint){.column = column, .collation = BLOOM_BINARY, .op = op};
  if (op == BLOOM_IGNORED || op == BLOOM_REQUEST) {
    return op == BLOOM_REQUEST;
  }
  constraint->is_served = bloom_find_serving_column(context, column, op, 0) >= 0;
  if (op < BLOOM_IS_NULL) {
    constraint->collation = bloom_classify_collation(sqlite3_vtab_collation(info, i));
    constraint->is_literal = bloom_has_literal_operand(info, i);
  }
  return constraint->collation != BLOOM_CUSTOM_COLLATION &&
         (op != BLOOM_CONTAINS || constraint->is_served);
}

static bool should_omit(const bloom_query_context *context, bloom_constraint constraint) {
  bloom_operator op = constraint.op;
  switch (context->omit_policy) {
  case BLOOM_OMIT_NONE:
    return false;
  case BLOOM_OMIT_CALLS:
    return bloom_is_call(op);
  case BLOOM_OMIT_TEXT_COMPARISONS:
    return bloom_is_text_comparison(&context->source->table, constraint);
  default:
    /* Any other call is always pushed down, except in the cases of hazards.h and in UTF-16. */
    return op == BLOOM_REQUEST || op == BLOOM_CONTAINS ||
           (bloom_is_call(op) && !bloom_misplaces_on_terms() && context->source->table.is_utf8);
  }
}

/* Marks the constraints that `btree` can seek by in column number `position`. Returns whether they
 * fix that column to one value at a time. */
static bool match_btree_column(const bloom_btree_index *btree, int position, bool needs_skip_scan,
                               bloom_plan *plan) {
  bool is_fixed = false;
  for (int i = 0; i < plan->count; i++) {
    bloom_constraint *constraint = &plan->constraints[i];
    bloom_operator op = constraint->op;
    if (constraint->column == btree->columns[position] &&
        (op < BLOOM_IS_NULL ? constraint->collation == btree->collations[position]
                            : op == BLOOM_IS_NULL || bloom_is_pattern(op))) {
      constraint->needs_skip_scan =
          needs_skip_scan && (constraint->needs_skip_scan || !constraint->uses_btree);
      plan->uses_btree = constraint->uses_btree = true;
      is_fixed |= op <= BLOOM_IN || op == BLOOM_IS_NULL;
    }
  }
  return is_fixed;
}

/* Returns the number of leading columns of `btree` that the constraints fix. */
static int match_btree(const bloom_btree_index *btree, bool may_skip_scan, bloom_plan *plan) {
  int fixed_count = 0;
  while (fixed_count < btree->column_count && match_btree_column(btree, fixed_count, false, plan)) {
    fixed_count++;
  }
  if (may_skip_scan && fixed_count == 0 && btree->column_count > 1) {
    match_btree_column(btree, 1, true, plan);
  }
  return fixed_count;
}

/* Consumes the ORDER BY if the table's own plan needs no full sort for it: its first column is the
 * rowid, or follows the fixed columns of a B-tree index. */
static void match_btrees_and_order(const bloom_query_context *context, sqlite3_index_info *info,
                                   bloom_plan *plan) {
  const bloom_source_table *table = &context->source->table;
  bool is_consumable =
      table->column_count > 0 && info->nOrderBy > 0 && info->nOrderBy <= BLOOM_MAX_ORDER_TERMS;
  for (int i = 0; i < info->nOrderBy; i++) {
    is_consumable &= info->aOrderBy[i].iColumn < table->column_count;
  }
  int first_column = is_consumable ? info->aOrderBy[0].iColumn : BLOOM_ROWID;
  plan->is_rowid_order = true;
  for (size_t i = 0; i < context->btree_indexes.count; i++) {
    const bloom_btree_index *btree = &context->btree_indexes.items[i];
    int fixed_count = match_btree(btree, context->btree_indexes.may_skip_scan, plan);
    for (int position = 0; position <= fixed_count && position < btree->column_count; position++) {
      if (btree->columns[position] == first_column && !bloom_is_rowid(table, first_column) &&
          btree->collations[position] == table->columns[first_column].collation) {
        plan->is_rowid_order = false;
        plan->uses_btree = true;
      }
    }
  }
  info->orderByConsumed =
      is_consumable && (!plan->is_rowid_order || bloom_is_rowid(table, first_column));
  for (int i = 0; info->orderByConsumed && i < (plan->is_rowid_order ? 1 : info->nOrderBy); i++) {
    plan->order[plan->order_count++] =
        (bloom_order_term){info->aOrderBy[i].iColumn, info->aOrderBy[i].desc};
  }
}

/* Appends the constraints that are or are not served, after `label`. */
static void describe_constraints(const bloom_source_table *table, const bloom_plan *plan,
                                 bool is_served, const char *label, sqlite3_str *text) {
  for (int i = 0; i < plan->count; i++) {
    bloom_constraint constraint = plan->constraints[i];
    if (constraint.is_served != is_served || constraint.op == BLOOM_REQUEST) {
      continue;
    }
    const char *name =
        constraint.column == BLOOM_ROWID ? "rowid" : table->columns[constraint.column].name;
    const char *op = bloom_get_operator_text(constraint.op);
    bool has_operand = constraint.op != BLOOM_IS_NULL && constraint.op != BLOOM_IS_NOT_NULL;
    if (constraint.op >= BLOOM_MATCH) {
      sqlite3_str_appendf(text, "%s%s(%s, ?)", label, op, name);
    } else {
      sqlite3_str_appendf(text, "%s%s %s%s", label, name, op, has_operand ? " ?" : "");
    }
    label = " AND ";
  }
}

/* Returns the idxStr, whose text EXPLAIN QUERY PLAN shows, or nullptr if there is no memory. */
static char *encode_plan(const bloom_source_table *table, const bloom_plan *plan) {
  bool has_filters = false;
  bool has_seek = plan->uses_btree;
  for (int i = 0; i < plan->count; i++) {
    bloom_constraint constraint = plan->constraints[i];
    has_filters |= constraint.is_served;
    has_seek |= constraint.op < BLOOM_IS_NULL && bloom_is_rowid(table, constraint.column);
  }
  sqlite3_str *text = sqlite3_str_new(nullptr);
  sqlite3_str_appendall(text, has_filters ? "filters" : has_seek ? "B-tree" : "scan");
  describe_constraints(table, plan, true, " on ", text);
  sqlite3_str_appendall(text, has_filters && has_seek ? ", or B-tree" : "");
  describe_constraints(table, plan, false, "; where ", text);
  if (plan->order_count > 0) {
    int column = plan->order[0].column;
    sqlite3_str_appendf(text, "; ordered by %s%s",
                        column == BLOOM_ROWID ? "rowid" : table->columns[column].name,
                        plan->order[0].is_descending ? " DESC" : "");
  }
  char *description = sqlite3_str_finish(text);
  char *encoded = description ? sqlite3_realloc64(description,
                                                  bloom_get_plan_offset(description) + sizeof *plan)
                              : nullptr;
  if (encoded) {
    *bloom_get_plan(encoded) = *plan;
  } else {
    sqlite3_free(description);
  }
  return encoded;
}

/* Before 3.38, SQLite does not protect the schema from a statement that runs inside xBestIndex. The
 * plan then uses the statistics that an earlier cursor has loaded. Failing to load them only makes
 * the plan slower; if the cause matters, the cursor reports it. */
static int prepare_statistics(bloom_query_context *context, const sqlite3_index_info *info,
                              const bloom_plan *plan) {
  /* A plain lookup on an index of one column needs none. */
  bool is_needless = info->nConstraint == 1 && plan->count == 1 && info->nOrderBy == 0 &&
                     (plan->constraints[0].op == BLOOM_REQUEST ||
                      (plan->constraints[0].is_served && context->kinds->count == 1));
  bloom_error error;
  if (is_needless || !bloom_sqlite_supports_vtab_in() || bloom_load_statistics(context, &error)) {
    return SQLITE_OK;
  }
  /* Other errors, such as those of I/O, may have rolled the transaction back. */
  int code = error.code & 0xff;
  return code == SQLITE_ERROR || code == SQLITE_SCHEMA || code == SQLITE_AUTH ? SQLITE_OK
                                                                              : error.code;
}

int bloom_choose_plan(bloom_query_context *context, sqlite3_index_info *info) {
  bloom_plan plan = {.used_columns = info->colUsed};
  for (int i = 0; i < info->nConstraint && plan.count < BLOOM_MAX_CONSTRAINTS; i++) {
    bloom_constraint constraint;
    if (read_constraint(context, info, i, &constraint)) {
      plan.constraints[plan.count++] = constraint;
      info->aConstraintUsage[i].argvIndex = plan.count;
      info->aConstraintUsage[i].omit = should_omit(context, constraint);
      if (constraint.op == BLOOM_IN) {
        sqlite3_vtab_in(info, i, true);
      }
    }
  }
  int code = prepare_statistics(context, info, &plan);
  if (code != SQLITE_OK) {
    return code;
  }
  match_btrees_and_order(context, info, &plan);
  bloom_cost cost = bloom_estimate_cost(context, &plan, info->nConstraint > 0);
  plan.expects_many_rows = cost.has_common_value;
  plan.lazy_columns = context->sample.wide_columns;
  info->estimatedCost = cost.cost;
  info->estimatedRows = (sqlite3_int64)cost.row_count;
  info->idxStr = encode_plan(&context->source->table, &plan);
  info->needToFreeIdxStr = true;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

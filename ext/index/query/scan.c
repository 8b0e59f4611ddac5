#include "scan.h"

static constexpr int FIRST_VALUE_PARAMETER = 3;
static constexpr char SORTED_FROM_CLAUSE[] =
    " FROM _bloom_array(?1) r CROSS JOIN %s s NOT INDEXED WHERE s.%s BETWEEN r.first AND r.last";

static void append_result_columns(sqlite3_str *sql, const bloom_lookup *lookup) {
  const bloom_source_table *table = &lookup->context->source->table;
  for (int column = 0; column < table->column_count; column++) {
    if (bloom_get_result_index(lookup->plan, column)) {
      sqlite3_str_appendf(sql, bloom_is_lazy_column(lookup, column) ? ", NULL" : ", s.\"%w\"",
                          table->columns[column].name);
    }
  }
}

static void append_order(sqlite3_str *sql, const bloom_lookup *lookup, bloom_scan_type type) {
  const bloom_plan *plan = lookup->plan;
  if (plan->order_count <= 0 || plan->order_count > BLOOM_MAX_ORDER_TERMS ||
      (type == BLOOM_SCAN_RANGE && !plan->is_rowid_order)) {
    return;
  }
  for (int i = 0; i < plan->order_count; i++) {
    sqlite3_str_appendf(
        sql, "%s s.\"%w\"%s", i == 0 ? " ORDER BY" : ",",
        bloom_get_column_name(&lookup->context->source->table, plan->order[i].column),
        plan->order[i].is_descending ? " DESC" : "");
  }
  if (type == BLOOM_SCAN_SORTED) { /* orders ties as the B-tree index does */
    sqlite3_str_appendall(sql,
                          plan->order[plan->order_count - 1].is_descending ? ", 1 DESC" : ", 1");
  }
}

static sqlite3_str *build_scan_sql(const bloom_lookup *lookup, bloom_scan_type type) {
  static const char *const from_clauses[] = {
      [BLOOM_SCAN_TABLE] = " FROM %s s WHERE 1",
      [BLOOM_SCAN_BUDGETED] = " FROM %s s WHERE _bloom_visit(?1) IS NULL",
      [BLOOM_SCAN_RANGE] = " FROM %s s NOT INDEXED WHERE s.%s BETWEEN ?1 AND ?2",
      [BLOOM_SCAN_SORTED] = SORTED_FROM_CLAUSE};
  const bloom_source *source = lookup->context->source;
  const bloom_source_table *table = &source->table;
  sqlite3_str *sql = sqlite3_str_new(nullptr);
  sqlite3_str_appendf(sql, "SELECT s.%s", table->rowid_name);
  if (type != BLOOM_SCAN_SORTED) {
    append_result_columns(sql, lookup);
  }
  sqlite3_str_appendf(sql, from_clauses[type], table->qualified_name, table->rowid_name);
  for (int i = 0; i < lookup->count; i++) {
    if (lookup->forms[i] != BLOOM_PUSH_NOTHING) {
      /* The plus keeps SQLite from seeking by this term instead of the range. */
      bool is_rowid = bloom_is_rowid(table, lookup->bound[i].constraint.column);
      sqlite3_str_appendall(sql, type >= BLOOM_SCAN_RANGE && is_rowid ? " AND +(" : " AND (");
      bloom_append_term(sql, table, lookup->bound[i].constraint, lookup->forms[i],
                        FIRST_VALUE_PARAMETER + i);
      sqlite3_str_appendall(sql, ")");
    }
  }
  /* Only a trigger on the table makes SQLite finish an INSERT's SELECT before it writes. Without
   * one, a copy from the index into its table would go on reading its own rows. */
  if (source->validation.invalid_reason) {
    sqlite3_str_appendf(sql, " AND +s.%s <= (SELECT max(%s) FROM %s)", table->rowid_name,
                        table->rowid_name, table->qualified_name);
  }
  append_order(sql, lookup, type);
  return sql;
}

bool bloom_scan_start(bloom_lookup *lookup, bloom_scan_type type, bloom_scan *scan,
                      bloom_error *error) {
  bloom_query_context *context = lookup->context;
  uint64_t forms = 0;
  for (int i = 0; i < lookup->count; i++) {
    /* An IN list that is run again for each range would be built again too. */
    if (type == BLOOM_SCAN_RANGE && lookup->bound[i].constraint.op == BLOOM_IN) {
      lookup->forms[i] =
          lookup->bound[i].list.has_non_canonical_item ? BLOOM_PUSH_NOTHING : BLOOM_PUSH_LIST_KEYS;
    }
    forms = forms << 3 | lookup->forms[i];
  }
  if (!scan->statement || scan->forms != forms) {
    bloom_release_statement(&context->statements, &scan->statement);
    if (!bloom_acquire_statement(&context->statements, context->source->shadow->db,
                                 build_scan_sql(lookup, type), &scan->statement, error)) {
      return false;
    }
    scan->forms = forms;
  }
  return bloom_lookup_bind_statement(lookup, scan->statement, FIRST_VALUE_PARAMETER, error);
}

#include "lookup.h"

#include "../../common/value.h"

void bloom_lookup_clear(bloom_lookup *lookup) {
  for (int i = 0; i < lookup->count; i++) {
    if (lookup->bound[i].constraint.op == BLOOM_IN) {
      bloom_value_list_free(&lookup->bound[i].list);
    } else if (lookup->owns_values) {
      sqlite3_value_free(lookup->bound[i].value);
    }
  }
  lookup->count = 0;
  lookup->owns_values = false;
}

static bool read_operand(const bloom_source_table *table, bloom_bound_constraint *bound,
                         bloom_error *error) {
  bloom_constraint constraint = bound->constraint;
  bool is_rowid = bloom_is_rowid(table, constraint.column);
  bool is_text_column = bloom_get_affinity(table, constraint.column) == BLOOM_TEXT_AFFINITY;
  if (constraint.op == BLOOM_IN) {
    return bloom_value_list_read(&bound->list, bound->value, is_text_column,
                                 constraint.uses_btree || is_rowid, error);
  }
  if (bound->type == SQLITE_NULL || is_rowid) {
    return true;
  }
  if (constraint.op == BLOOM_CONTAINS) {
    return bloom_read_key(bound->value, &bound->key.key) == BLOOM_KEY_READ ||
           BLOOM_FAIL_NO_MEMORY(error);
  }
  return constraint.op >= BLOOM_IS_NULL ||
         bloom_read_operand_key(bound->value, is_text_column, &bound->key, error);
}

/* One hex id of 16 digits in a thousand reads as a number such as 12345e6789. Without its affinity,
 * looking it up would be a scan. */
static bool narrow_key(bloom_lookup *lookup, bloom_bound_constraint *bound, bloom_error *error) {
  bloom_hazards *hazards = &lookup->hazards;
  if (bound->key.kind != BLOOM_KEY_NON_CANONICAL || bound->type != SQLITE_TEXT ||
      !bloom_is_equality(bound->constraint.op) ||
      !bloom_is_text_comparison(&lookup->context->source->table, bound->constraint)) {
    return true;
  }
  if (!bound->constraint.is_literal &&
      !bloom_inspect_affinity(lookup->context, lookup->plan, hazards, error)) {
    return false;
  }
  if (bound->constraint.is_literal || hazards->has_untyped_operands ||
      hazards->has_plain_operands) {
    bloom_narrow_text_key(&bound->key);
  }
  return true;
}

static bool is_unsatisfiable(const bloom_bound_constraint *bound) {
  bloom_operator op = bound->constraint.op;
  if (op == BLOOM_IN) {
    return bound->list.keys.capacity == 0;
  }
  /* A program's own like() may accept NULL. */
  return bound->type == SQLITE_NULL &&
         (op == BLOOM_EQUAL || bloom_is_range(op) || op == BLOOM_NOT_EQUAL || op >= BLOOM_MATCH);
}

static void narrow_rowids(bloom_lookup *lookup, const bloom_bound_constraint *bound) {
  bloom_operator op = bound->constraint.op;
  lookup->has_rowid_list |= op != BLOOM_IGNORED && op <= BLOOM_IN;
  if (bloom_is_range(op) && bound->type == SQLITE_INTEGER) {
    int64_t rowid = sqlite3_value_int64(bound->value);
    if (op <= BLOOM_LESS_OR_EQUAL && rowid < lookup->rowids.last) {
      lookup->rowids.last = rowid;
    } else if (op >= BLOOM_GREATER && rowid > lookup->rowids.first) {
      lookup->rowids.first = rowid;
    }
  }
}

bool bloom_lookup_bind(bloom_lookup *lookup, sqlite3_value **argv, bloom_error *error) {
  const bloom_source_table *table = &lookup->context->source->table;
  bloom_plan *plan = lookup->plan;
  bloom_lookup_clear(lookup);
  lookup->is_empty = lookup->is_served = lookup->has_rowid_list = lookup->needs_recheck = false;
  lookup->rowids = BLOOM_ALL_ROWIDS;
  for (int i = 0; i < plan->count; i++) {
    bloom_bound_constraint *bound = &lookup->bound[lookup->count++];
    *bound = (bloom_bound_constraint){.value = argv[i],
                                      .key.kind = BLOOM_KEY_NON_CANONICAL,
                                      .type = sqlite3_value_type(argv[i]),
                                      .constraint = plan->constraints[i]};
    if (!read_operand(table, bound, error) || !narrow_key(lookup, bound, error) ||
        !bloom_apply_hazards(lookup->context, plan, &lookup->hazards, bound, error)) {
      return false;
    }
    bloom_operator op = bound->constraint.op;
    lookup->is_empty |= is_unsatisfiable(bound);
    lookup->is_served |= bound->constraint.is_served && op != BLOOM_IGNORED;
    lookup->needs_recheck |= bound->rejects_text || op == BLOOM_CONTAINS;
    if (bloom_is_rowid(table, bound->constraint.column)) {
      narrow_rowids(lookup, bound);
    }
  }
  lookup->is_empty |= lookup->rowids.first > lookup->rowids.last;
  return lookup->is_empty || bloom_choose_pushdown(lookup->context, plan, &lookup->hazards,
                                                   lookup->bound, lookup->forms, error);
}

bool bloom_lookup_copy_values(bloom_lookup *lookup, bloom_error *error) {
  bool ok = true;
  for (int i = 0; i < lookup->count; i++) {
    if (lookup->bound[i].constraint.op != BLOOM_IN) {
      lookup->bound[i].value = sqlite3_value_dup(lookup->bound[i].value);
      ok &= lookup->bound[i].value != nullptr;
    }
  }
  lookup->owns_values = true;
  return ok || BLOOM_FAIL_NO_MEMORY(error);
}

[[gnu::flatten]] static void visit_list_candidate(void *list, sqlite3_context *context,
                                                  sqlite3_value **values) {
  bloom_error error;
  bool may_match = false;
  if (sqlite3_value_type(values[0]) != SQLITE_NULL &&
      !bloom_value_list_probe(list, values[0], &may_match, &error)) {
    sqlite3_result_error_nomem(context);
  } else {
    sqlite3_result_int(context, may_match);
  }
}

bool bloom_lookup_bind_statement(bloom_lookup *lookup, sqlite3_stmt *statement, int first_parameter,
                                 bloom_error *error) {
  int code = SQLITE_OK;
  for (int i = 0; code == SQLITE_OK && i < lookup->count; i++) {
    bloom_bound_constraint *bound = &lookup->bound[i];
    bloom_operator op = bound->constraint.op;
    if (lookup->forms[i] == BLOOM_PUSH_LIST_KEYS) {
      lookup->visitors[i] = (bloom_visitor){visit_list_candidate, &bound->list};
      bloom_bind_visitor(statement, first_parameter + i, &lookup->visitors[i]);
    } else if (lookup->forms[i] != BLOOM_PUSH_NOTHING && op == BLOOM_IN) {
      lookup->arrays[i] = (bloom_array){.list = &bound->list};
      bloom_bind_array(statement, first_parameter + i, &lookup->arrays[i]);
    } else if ((lookup->forms[i] != BLOOM_PUSH_NOTHING && op != BLOOM_IS_NULL &&
                op != BLOOM_IS_NOT_NULL) ||
               (i > 0 && lookup->forms[i - 1] == BLOOM_PUSH_PREFIX_RANGE)) {
      code = sqlite3_bind_value(statement, first_parameter + i, bound->value);
    }
  }
  return bloom_sql_check(sqlite3_db_handle(statement), code, error);
}

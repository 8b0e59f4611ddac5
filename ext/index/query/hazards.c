#include "hazards.h"

#include "../../vtab/running_statements.h"

typedef struct {
  int call_counts[BLOOM_CONTAINS + 1]; /* by bloom_operator */
  int numeric_comparison_count;
  int plain_comparison_count;
} opcode_counts;

/* A comparison's P5 holds its affinity: '@', 'A' and 'B' convert no text, and 'C' and later do. */
static void count_comparison(const char *opcode, int p5, opcode_counts *counts) {
  static const char *const opcodes[] = {"Eq", "Ne", "Lt", "Le", "Gt", "Ge"};
  int affinity = p5 & 0x47;
  for (size_t i = 0; i < sizeof opcodes / sizeof *opcodes; i++) {
    if (strcmp(opcode, opcodes[i]) == 0) {
      counts->plain_comparison_count += affinity >= '@' && affinity <= 'B';
      counts->numeric_comparison_count += affinity >= 'C';
    }
  }
}

/* Compiles `sql` with the constraints of `policy` omitted, and counts what is left in its bytecode.
 */
static bool count_opcodes(bloom_query_context *context, const char *sql, bloom_omit_policy policy,
                          opcode_counts *counts, bloom_error *error) {
  enum { OPCODE = 1, P4 = 5, P5 = 6 };
  sqlite3_stmt *listing = nullptr;
  context->omit_policy = policy;
  bool ok = bloom_sql_prepare(context->source->shadow->db, &listing, error, "EXPLAIN %s", sql);
  context->omit_policy = BLOOM_OMIT_DEFAULT;
  *counts = (opcode_counts){};
  while (ok && sqlite3_step(listing) == SQLITE_ROW) {
    const char *opcode = (const char *)sqlite3_column_text(listing, OPCODE);
    ok = opcode || BLOOM_FAIL_NO_MEMORY(error);
    if (ok && strcmp(opcode, "Function") == 0) {
      const char *callee = (const char *)sqlite3_column_text(listing, P4);
      ok = callee || BLOOM_FAIL_NO_MEMORY(error);
      for (bloom_operator op = BLOOM_LIKE; ok && op <= BLOOM_CONTAINS; op++) {
        counts->call_counts[op] +=
            bloom_token_is(bloom_read_token(callee), bloom_get_operator_text(op));
      }
    } else if (ok) {
      count_comparison(opcode, sqlite3_column_int(listing, P5), counts);
    }
  }
  ok = ok && bloom_sql_reset(listing, error);
  sqlite3_finalize(listing);
  return ok;
}

/* SQLite keeps a misplaced call even if the virtual table asks it to omit the call. */
static bool classify_calls(bloom_query_context *context, unsigned suspects,
                           const bloom_running_statements *statements, bloom_hazards *hazards,
                           bloom_error *error) {
  opcode_counts kept = {};
  opcode_counts all = {};
  if (statements->count == 1 &&
      (!count_opcodes(context, statements->sql, BLOOM_OMIT_CALLS, &kept, error) ||
       !count_opcodes(context, statements->sql, BLOOM_OMIT_NONE, &all, error))) {
    return false;
  }
  for (bloom_operator op = BLOOM_LIKE; op <= BLOOM_CONTAINS; op++) {
    bool is_kept = statements->count != 1 || kept.call_counts[op] > 0;
    hazards->misplaced_calls |= suspects & (unsigned)is_kept << op;
  }
  hazards->may_omit_contains =
      statements->count != 1 || kept.call_counts[BLOOM_CONTAINS] != all.call_counts[BLOOM_CONTAINS];
  return true;
}

/* From `a = b AND b = 7`, SQLite offers `a = 7`, where the 7 has the affinity of b. */
static bool may_have_propagated_operand(const bloom_source_table *table, const bloom_plan *plan,
                                        const bloom_sql_features *features) {
  bool has_hidden_terms =
      features->has_or || plan->count == BLOOM_MAX_CONSTRAINTS || !bloom_sqlite_supports_vtab_in();
  bool is_possible = false;
  for (int i = 0; i < plan->count; i++) {
    bloom_constraint constraint = plan->constraints[i];
    for (int j = 0;
         j < plan->count && bloom_is_text_comparison(table, constraint) && !constraint.is_literal;
         j++) {
      is_possible |= has_hidden_terms || features->collations ||
                     (j != i && plan->constraints[j].op <= BLOOM_IN);
    }
  }
  return is_possible;
}

bool bloom_inspect_hazards(bloom_query_context *context, bloom_plan *plan, bloom_hazards *hazards,
                           bloom_error *error) {
  if (hazards->is_inspected) {
    return true;
  }
  bloom_running_statements statements;
  if (!bloom_inspect_running_statements(context->source->shadow, nullptr, &statements, error)) {
    return false;
  }
  const bloom_sql_features *features = &statements.features;
  *hazards = (bloom_hazards){
      .list_collations = features->in_subquery_collations | statements.or_collations,
      .named_collations = features->collations,
      .row_value_collations = features->row_value_collations,
      .is_inspected = true,
      .has_untyped_operands = statements.count > 0 && !features->may_have_typed_operand &&
                              !may_have_propagated_operand(&context->source->table, plan, features),
      .has_row_value_in = features->has_row_value_in,
      .has_outer_join = features->has_outer_join,
      .may_misreport_range =
          features->has_row_value && (features->has_subquery || features->collations),
      .may_hide_pattern = features->has_escape || features->collations != 0};
  unsigned suspects = 0;
  for (int i = 0; bloom_misplaces_on_terms() && i < plan->count; i++) {
    bloom_operator op = plan->constraints[i].op;
    suspects |= (unsigned)(bloom_is_call(op) &&
                           bloom_may_misplace_call(features, bloom_get_operator_text(op)))
                << op;
  }
  if (suspects && !classify_calls(context, suspects, &statements, hazards, error)) {
    return false;
  }
  if (statements.count == 1) {
    plan->hazards = *hazards;
  }
  return true;
}

/* Omitting the plan's comparisons removes their opcodes, and so shows their affinity. The operands
 * count as plain only if one plain opcode goes for each, which an unknown bytecode format fails. */
bool bloom_inspect_affinity(bloom_query_context *context, bloom_plan *plan, bloom_hazards *hazards,
                            bloom_error *error) {
  if (!bloom_inspect_hazards(context, plan, hazards, error)) {
    return false;
  }
  if (hazards->has_untyped_operands || hazards->is_affinity_inspected) {
    return true;
  }
  bloom_running_statements statements;
  if (!bloom_inspect_running_statements(context->source->shadow, nullptr, &statements, error)) {
    return false;
  }
  hazards->is_affinity_inspected = true;
  if (statements.count != 1) {
    return true;
  }
  /* SQLite keeps a row value, or half of a BETWEEN, and another loop's opcodes could count instead.
   */
  const bloom_sql_features *features = &statements.features;
  if (bloom_sqlite_supports_vtab_in() && features->table_references == 1 &&
      !features->has_row_value &&
      !(features->has_between && (features->has_subquery || features->has_or))) {
    opcode_counts all;
    opcode_counts kept;
    if (!count_opcodes(context, statements.sql, BLOOM_OMIT_NONE, &all, error) ||
        !count_opcodes(context, statements.sql, BLOOM_OMIT_TEXT_COMPARISONS, &kept, error)) {
      return false;
    }
    int comparison_count = 0;
    for (int i = 0; i < plan->count; i++) {
      comparison_count += bloom_is_text_comparison(&context->source->table, plan->constraints[i]);
    }
    hazards->has_plain_operands =
        all.numeric_comparison_count == kept.numeric_comparison_count &&
        all.plain_comparison_count - kept.plain_comparison_count >= comparison_count;
  }
  plan->hazards = *hazards;
  return true;
}

bool bloom_report_row_value(const bloom_query_context *context, int column, const char *property,
                            bloom_error *error) {
  bloom_set_error(error, BLOOM_ERROR_INVALID,
                  "SQLite would compare column %!.60Q with the wrong %s in (a, b) IN (SELECT ...)",
                  context->source->table.columns[column].name, property);
  return bloom_set_hint(error, "write +((a, b) IN (SELECT ...)), or use a join");
}

static bool apply_outer_join_hazards(const bloom_hazards *hazards, bloom_constraint *constraint,
                                     bloom_error *error) {
  bool is_misplaced = hazards->misplaced_calls >> constraint->op & 1;
  if (constraint->op == BLOOM_CONTAINS && is_misplaced && hazards->may_omit_contains) {
    bloom_set_error(error, BLOOM_ERROR_INVALID,
                    "SQLite %s does not say which bloom_contains call is in the ON clause of an "
                    "outer join",
                    sqlite3_libversion());
    return bloom_set_hint(error, "write bloom_contains(+column, value) in that clause, or use "
                                 "SQLite 3.51 or later");
  }
  if (bloom_is_call(constraint->op) ? is_misplaced : hazards->has_outer_join) {
    constraint->op = BLOOM_IGNORED;
  }
  return true;
}

bool bloom_apply_hazards(bloom_query_context *context, bloom_plan *plan, bloom_hazards *hazards,
                         bloom_bound_constraint *bound, bloom_error *error) {
  bloom_constraint *constraint = &bound->constraint;
  if (constraint->op >= BLOOM_IS_NOT_NULL) {
    return !bloom_misplaces_on_terms() || (bloom_inspect_hazards(context, plan, hazards, error) &&
                                           apply_outer_join_hazards(hazards, constraint, error));
  }
  if (bloom_is_rowid(&context->source->table, constraint->column)) {
    return true;
  }
  if (bloom_is_range(constraint->op) && bound->type == SQLITE_TEXT && !constraint->is_literal) {
    bool ok = bloom_inspect_hazards(context, plan, hazards, error);
    bound->has_unknown_collation = hazards->may_misreport_range;
    return ok;
  }
  bool may_be_field = constraint->op == BLOOM_EQUAL && !constraint->is_literal &&
                      (!hazards->is_inspected || hazards->has_row_value_in) &&
                      !sqlite3_value_frombind(bound->value);
  if ((may_be_field || constraint->op == BLOOM_IN) &&
      !bloom_inspect_hazards(context, plan, hazards, error)) {
    return false;
  }
  unsigned collations =
      constraint->collation | (constraint->op == BLOOM_IN ? hazards->list_collations : 0);
  if (may_be_field && hazards->has_row_value_in) {
    const bloom_source_column *column = &context->source->table.columns[constraint->column];
    if (bound->type == SQLITE_TEXT && hazards->row_value_collations & ~column->collation) {
      return bloom_report_row_value(context, constraint->column, "collation", error);
    }
    collations |= column->collation | hazards->named_collations;
    bound->rejects_text = (bound->type == SQLITE_INTEGER || bound->type == SQLITE_FLOAT) &&
                          column->affinity != BLOOM_NUMERIC_AFFINITY;
  }
  bound->has_unknown_collation = collations != constraint->collation;
  if (collations & ~context->source->validation.builtin_collations) {
    bound->key.kind = BLOOM_KEY_NON_CANONICAL;
    bound->list.has_non_canonical_item = true;
  }
  return true;
}

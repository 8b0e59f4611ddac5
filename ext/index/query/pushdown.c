#include "pushdown.h"

/* Every numeral sorts before this text, under each built-in collation. */
#define AFTER_NUMERALS "':'"

/* UTF-16 does not survive reading and binding if it has a lone surrogate or a byte-order mark,
 * whose UTF-8 forms start with a byte from 0xED on. */
static bool survives_binding(const bloom_source_table *table, const bloom_bound_constraint *bound) {
  if (table->is_utf8 || bound->type != SQLITE_TEXT) {
    return true;
  }
  const unsigned char *text = sqlite3_value_text(bound->value);
  bool survives = text != nullptr;
  for (int i = 0; survives && i < sqlite3_value_bytes(bound->value); i++) {
    survives = text[i] < 0xed;
  }
  return survives;
}

/* Whether numeric affinity could make the comparison accept a row that it otherwise rejects. It
 * turns the column's numerals into numbers, which sort before all text. */
static bool depends_on_affinity(const bloom_bound_constraint *bound, bool is_utf8) {
  bloom_operator op = bound->constraint.op;
  if (bound->type == SQLITE_NULL || bound->type == SQLITE_BLOB ||
      (bound->type == SQLITE_TEXT && bound->constraint.is_literal)) {
    return false;
  }
  if (bound->type != SQLITE_TEXT || bound->key.kind != BLOOM_KEY_NON_NUMERIC) {
    return true;
  }
  const unsigned char *text = sqlite3_value_text(bound->value);
  return (op == BLOOM_LESS || op == BLOOM_LESS_OR_EQUAL) &&
         (!text || text[0] < ':' || (text[0] >= 0x80 && !is_utf8));
}

/* Whether `lower` and the next constraint look like the range that SQLite derives from the prefix
 * of a pattern. Numbers and BLOBs can match the pattern, but lie outside that range. */
static bool resembles_prefix_range(const bloom_bound_constraint *lower) {
  const bloom_bound_constraint *upper = lower + 1;
  if (upper->constraint.op != BLOOM_LESS || upper->constraint.column != lower->constraint.column ||
      upper->type != SQLITE_TEXT) {
    return false;
  }
  const char *first = (const char *)sqlite3_value_text(lower->value);
  const char *end = (const char *)sqlite3_value_text(upper->value);
  int size = sqlite3_value_bytes(lower->value);
  return !first || !end || sqlite3_strnicmp(first, end, size > 4 ? size - 4 : 0) == 0;
}

/* Invalid UTF-8 can match a non-ASCII character of a pattern, but lie outside the pattern's range.
 */
static bool is_ascii_text(sqlite3_value *value) {
  const unsigned char *text = sqlite3_value_text(value);
  while (text && *text > 0 && *text < 0x80) {
    text++;
  }
  return text && *text == 0;
}

/* Constraints `lower` and `lower` + 1 resemble a prefix range. */
static void weaken_prefix_range(const bloom_plan *plan, const bloom_hazards *hazards, int lower,
                                bool is_ascii, bloom_pushdown *forms) {
  bool is_derived = hazards->may_hide_pattern || plan->count == BLOOM_MAX_CONSTRAINTS;
  bool is_redundant = false;
  for (int i = 0; i < plan->count; i++) {
    if (bloom_is_pattern(plan->constraints[i].op) &&
        plan->constraints[i].column == plan->constraints[lower].column) {
      is_derived = true;
      is_redundant |= forms[i] == BLOOM_PUSH_SEEKING_PATTERN && !hazards->may_hide_pattern;
    }
  }
  if (is_derived) {
    bool is_exact =
        is_ascii && forms[lower] == BLOOM_PUSH_AS_GIVEN && forms[lower + 1] == BLOOM_PUSH_AS_GIVEN;
    forms[lower] = is_exact && !is_redundant ? BLOOM_PUSH_PREFIX_RANGE : BLOOM_PUSH_NOTHING;
    forms[lower + 1] = BLOOM_PUSH_NOTHING;
  }
}

/* Weakens the ranges that may have been derived from a pattern. */
static bool weaken_prefix_ranges(bloom_query_context *context, bloom_plan *plan,
                                 bloom_hazards *hazards, const bloom_bound_constraint *bound,
                                 bloom_pushdown *forms, bloom_error *error) {
  for (int i = 0; i < plan->count; i++) {
    if (bound[i].constraint.op != BLOOM_GREATER_OR_EQUAL || bound[i].type != SQLITE_TEXT) {
      continue;
    }
    if (i + 1 == BLOOM_MAX_CONSTRAINTS) {
      forms[i] = BLOOM_PUSH_NOTHING;
    } else if (i + 1 < plan->count && resembles_prefix_range(&bound[i])) {
      if (!bloom_inspect_hazards(context, plan, hazards, error)) {
        return false;
      }
      weaken_prefix_range(plan, hazards, i, is_ascii_text(bound[i].value), forms);
    }
  }
  return true;
}

/* SQLite has already applied the comparison's affinity to a list's items, so text among them is
 * compared as text. */
static bloom_pushdown choose_list_form(const bloom_source_table *table,
                                       const bloom_bound_constraint *bound) {
  if (bound->list.values && !bound->has_unknown_collation) {
    bool is_numeric = bloom_get_affinity(table, bound->constraint.column) == BLOOM_NUMERIC_AFFINITY;
    return bound->list.has_numeric_type && !is_numeric ? BLOOM_PUSH_WITH_NUMERALS
                                                       : BLOOM_PUSH_AS_GIVEN;
  }
  return bound->list.has_non_canonical_item ? BLOOM_PUSH_NOTHING : BLOOM_PUSH_LIST_KEYS;
}

/* Compiling again costs as much as 20 lookups, so a join's other constraints take precedence. */
static bloom_pushdown choose_pattern_form(const bloom_plan *plan, bloom_constraint pattern) {
  bool should_seek = pattern.uses_btree;
  for (int i = 0; i < plan->count; i++) {
    should_seek &= !bloom_is_equality(plan->constraints[i].op) || plan->constraints[i].is_literal;
  }
  return should_seek ? BLOOM_PUSH_SEEKING_PATTERN : BLOOM_PUSH_AS_GIVEN;
}

static bool choose_form(bloom_query_context *context, bloom_plan *plan, bloom_hazards *hazards,
                        const bloom_bound_constraint *bound, bloom_pushdown *form,
                        bloom_error *error) {
  const bloom_source_table *table = &context->source->table;
  bloom_constraint constraint = bound->constraint;
  *form = BLOOM_PUSH_AS_GIVEN;
  if (constraint.op == BLOOM_IN) {
    *form = choose_list_form(table, bound);
  } else if (constraint.op == BLOOM_IGNORED || constraint.op == BLOOM_CONTAINS ||
             (bound->has_unknown_collation && !bound->rejects_text) ||
             !survives_binding(table, bound)) {
    *form = BLOOM_PUSH_NOTHING;
  } else if (bloom_is_pattern(constraint.op)) {
    *form = choose_pattern_form(plan, constraint);
  } else if (bloom_is_text_comparison(table, constraint) &&
             depends_on_affinity(bound, table->is_utf8)) {
    bool is_keyed = bloom_is_keyed_equality(bound);
    /* For `=` in a scan, the weaker term is as fast. */
    if ((constraint.uses_btree || !is_keyed) &&
        !bloom_inspect_affinity(context, plan, hazards, error)) {
      return false;
    }
    bool is_weakenable =
        is_keyed || (bloom_is_range(constraint.op) && bound->key.kind == BLOOM_KEY_NON_NUMERIC);
    /* Beside a column with no type, a number is not converted to text, and sorts before all. */
    bool is_number_below = bound->type != SQLITE_TEXT && constraint.op >= BLOOM_GREATER;
    if (!hazards->has_untyped_operands && (!hazards->has_plain_operands || is_number_below)) {
      *form = is_weakenable ? BLOOM_PUSH_WITH_NUMERALS : BLOOM_PUSH_NOTHING;
    }
  }
  return true;
}

bool bloom_choose_pushdown(bloom_query_context *context, bloom_plan *plan, bloom_hazards *hazards,
                           const bloom_bound_constraint *bound, bloom_pushdown *forms,
                           bloom_error *error) {
  for (int i = 0; i < plan->count; i++) {
    if (!choose_form(context, plan, hazards, &bound[i], &forms[i], error)) {
      return false;
    }
  }
  return weaken_prefix_ranges(context, plan, hazards, bound, forms, error);
}

static void append_comparison(sqlite3_str *sql, const char *name, bloom_constraint constraint,
                              bloom_pushdown form, int parameter) {
  const char *op = bloom_get_operator_text(constraint.op);
  const char *collation = bloom_get_collation_name(constraint.collation);
  sqlite3_str_appendf(sql, "s.\"%w\" COLLATE %s %s ", name, collation, op);
  if (constraint.op == BLOOM_IN) {
    sqlite3_str_appendf(sql, "(SELECT +first FROM _bloom_array(?%d))", parameter);
  } else if (form == BLOOM_PUSH_WITH_NUMERALS && bloom_is_range(constraint.op)) {
    sqlite3_str_appendf(sql, "max(?%d COLLATE %s, " AFTER_NUMERALS ")", parameter, collation);
    return;
  } else {
    sqlite3_str_appendf(sql, "?%d", parameter);
  }
  if (form == BLOOM_PUSH_PREFIX_RANGE) {
    sqlite3_str_appendf(sql,
                        " AND s.\"%w\" COLLATE %s < ?%d OR s.\"%w\" COLLATE %s < '' OR s.\"%w\" "
                        "COLLATE %s >= x''",
                        name, collation, parameter + 1, name, collation, name, collation);
  } else if (form == BLOOM_PUSH_WITH_NUMERALS && !constraint.uses_btree &&
             constraint.op != BLOOM_IN) {
    sqlite3_str_appendf(sql, " OR s.\"%w\" = CAST(?%d AS NUMERIC)", name, parameter);
  } else if (form == BLOOM_PUSH_WITH_NUMERALS) { /* in arms that the B-tree index serves */
    sqlite3_str_appendf(sql,
                        " OR s.\"%w\" COLLATE %s >= '' AND s.\"%w\" COLLATE %s < " AFTER_NUMERALS,
                        name, collation, name, collation);
    if (constraint.op != BLOOM_IN) {
      sqlite3_str_appendf(sql,
                          " AND s.\"%w\" = CAST(?%d AS NUMERIC) OR s.\"%w\" COLLATE %s = "
                          "+CAST(?%d AS NUMERIC)",
                          name, parameter, name, collation, parameter);
    }
  }
}

void bloom_append_term(sqlite3_str *sql, const bloom_source_table *table,
                       bloom_constraint constraint, bloom_pushdown form, int parameter) {
  const char *name = bloom_get_column_name(table, constraint.column);
  const char *op = bloom_get_operator_text(constraint.op);
  if (form == BLOOM_PUSH_LIST_KEYS) {
    sqlite3_str_appendf(sql, "_bloom_visit(?%d, s.\"%w\") IS NOT 0", parameter, name);
  } else if (constraint.op == BLOOM_MATCH) {
    sqlite3_str_appendf(sql, "bloom_match(s.\"%w\", ?%d)", name, parameter);
  } else if (bloom_is_pattern(constraint.op)) {
    sqlite3_str_appendf(sql, "s.\"%w\" %s %s?%d", name, op,
                        form == BLOOM_PUSH_SEEKING_PATTERN ? "" : "+", parameter);
  } else if (constraint.op == BLOOM_IS_NULL || constraint.op == BLOOM_IS_NOT_NULL) {
    sqlite3_str_appendf(sql, "s.\"%w\" %s", name, op);
  } else if (constraint.op == BLOOM_NOT_EQUAL || constraint.op == BLOOM_IS_NOT) {
    /* Rejects only identical values, which are equal under every affinity and collation. */
    sqlite3_str_appendf(sql, "+s.\"%w\" %s ?%d COLLATE BINARY", name, op, parameter);
  } else {
    append_comparison(sql, name, constraint, form, parameter);
  }
}

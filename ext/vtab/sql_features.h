/* Finds, in the text of a statement, the constructs whose constraints SQLite describes wrongly or
 * incompletely to a virtual table. The analysis is lexical: it may report a construct that does not
 * involve the virtual table, but does not miss one that does. */
#ifndef BLOOM_SQL_FEATURES_H
#define BLOOM_SQL_FEATURES_H

#include "../common/collation.h"

/* A zeroed struct has no features. Each `collations` field is a set (collation.h). */
typedef struct {
  unsigned table_references; /* occurrences of the virtual table's name, except as a qualifier */
  bool has_subquery;
  bool has_assignment_subquery; /* in SET or RETURNING, so it runs between the statement's writes */
  bool has_or;
  bool has_between;
  bool has_escape;             /* LIKE with ESCAPE, or a call of like() */
  bool has_row_value;          /* on either side of an inequality, or before IN */
  bool may_have_typed_operand; /* an operand with an affinity: a CAST, or another table's column */
  unsigned key_column_references;  /* in conditions; 2 or more if the column may have an alias */
  unsigned collations;             /* after any COLLATE */
  unsigned in_subquery_collations; /* after a COLLATE in the result of IN (SELECT ...) */
  bool has_row_value_in;           /* (a, b) IN ... */
  unsigned row_value_collations;   /* after a COLLATE in the result of its subquery */

  bool has_outer_join;
  /* Sets of the functions that SQLite offers as constraints, by where they are called: in the ON
   * clause of an outer join whose right operand is the virtual table, in another such ON clause, or
   * in a result. */
  unsigned calls_in_own_on;
  unsigned calls_in_other_on;
  unsigned calls_in_result;
  bool has_bare_on_term; /* a term of such an ON clause is only a name, so perhaps an alias */
} bloom_sql_features;

/* Adds the features of `sql` to *features. `table_name` is that of the virtual table.
 * `is_definition` is true for the text of a view or a trigger. */
BLOOM_INTERNAL void bloom_scan_sql_features(const char *sql, bool is_definition,
                                            const char *table_name, bloom_sql_features *features);

/* Whether a call of `function` in the ON clause of an outer join may be offered as a constraint to
 * the virtual table while that is on the join's left. */
BLOOM_INTERNAL bool bloom_may_misplace_call(const bloom_sql_features *features,
                                            const char *function);

#endif

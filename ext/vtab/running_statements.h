/* Inspects the statements that are running on a connection. xBestIndex cannot see the text of the
 * statement that it plans, but by xFilter that statement is one of these. */
#ifndef BLOOM_RUNNING_STATEMENTS_H
#define BLOOM_RUNNING_STATEMENTS_H

#include "../storage/shadow.h"
#include "sql_features.h"

/* Describes the running statements that use one virtual table, directly or through the views and
 * triggers that they reach. */
typedef struct {
  unsigned count;  /* if 1, the rest describes exactly the caller's statement */
  const char *sql; /* of one of them; valid while it runs */
  bool is_writing;
  bool names_source_table;
  bloom_sql_features features;
  /* The collations that may have been lost where SQLite rewrote `c = x OR c = y` as an IN, which
   * releases before 3.54 do without regard to collations. */
  unsigned or_collations;
} bloom_running_statements;

/* `shadow` names the virtual table. `source_table` may be nullptr. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_inspect_running_statements(const bloom_shadow *shadow, const char *source_table,
                                 bloom_running_statements *statements, bloom_error *error);

#endif

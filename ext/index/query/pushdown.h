/* Translates constraints into terms of the SELECT on the source table, so that SQLite can use the
 * table's B-tree indexes, and a rejected row is never copied out. Each term must accept at least
 * the rows that the user's own does, whose affinity and collation may be unknown. */
#ifndef BLOOM_PUSHDOWN_H
#define BLOOM_PUSHDOWN_H

#include "hazards.h"

typedef enum : uint8_t {
  BLOOM_PUSH_NOTHING,
  BLOOM_PUSH_AS_GIVEN,
  BLOOM_PUSH_WITH_NUMERALS,   /* also accepts the text that numeric affinity would make match */
  BLOOM_PUSH_PREFIX_RANGE,    /* this constraint and the next, and every number and BLOB */
  BLOOM_PUSH_SEEKING_PATTERN, /* SQLite compiles it again for each pattern, to seek by its prefix */
  BLOOM_PUSH_LIST_KEYS,       /* tests the keys of an IN list, which is faster than its values */
} bloom_pushdown;

/* Sets forms[i] for each constraint of `plan`. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_choose_pushdown(bloom_query_context *context,
                                                        bloom_plan *plan, bloom_hazards *hazards,
                                                        const bloom_bound_constraint *bound,
                                                        bloom_pushdown *forms, bloom_error *error);

/* Appends the term for `constraint`, on the table with the alias `s`. Its value is ?`parameter`. */
BLOOM_INTERNAL void bloom_append_term(sqlite3_str *sql, const bloom_source_table *table,
                                      bloom_constraint constraint, bloom_pushdown form,
                                      int parameter);

#endif

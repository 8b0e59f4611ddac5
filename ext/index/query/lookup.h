/* One run of a plan: its constraints with the values that xFilter was given. */
#ifndef BLOOM_INDEX_LOOKUP_H
#define BLOOM_INDEX_LOOKUP_H

#include "internal_sql.h"
#include "pushdown.h"

/* Set `context`, and zero the rest. Must not move while it is bound to a statement. */
typedef struct {
  bloom_query_context *context;
  bloom_plan *plan;
  bloom_hazards hazards;
  int count; /* of the constraints that have been bound */
  bloom_bound_constraint bound[BLOOM_MAX_CONSTRAINTS];
  bloom_pushdown forms[BLOOM_MAX_CONSTRAINTS];
  bloom_array arrays[BLOOM_MAX_CONSTRAINTS];     /* for the IN lists */
  bloom_visitor visitors[BLOOM_MAX_CONSTRAINTS]; /* likewise */
  bool owns_values;
  bool is_empty;            /* no row can match */
  bool is_served;           /* by the filters */
  bool has_rowid_list;      /* `=` or IN on the rowid */
  bool needs_recheck;       /* the cursor must test each row itself */
  bloom_rowid_range rowids; /* contains every row that can match */
} bloom_lookup;

/* `argv` has a value for each constraint of lookup->plan. They are borrowed. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_lookup_bind(bloom_lookup *lookup, sqlite3_value **argv,
                                                    bloom_error *error);

/* Copies the values, so that they outlive xFilter. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_lookup_copy_values(bloom_lookup *lookup,
                                                           bloom_error *error);

/* Binds the value of each pushed constraint i as parameter `first_parameter` + i. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_lookup_bind_statement(bloom_lookup *lookup,
                                                              sqlite3_stmt *statement,
                                                              int first_parameter,
                                                              bloom_error *error);

/* Frees the values. */
BLOOM_INTERNAL void bloom_lookup_clear(bloom_lookup *lookup);

#endif

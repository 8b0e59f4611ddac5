/* A constraint: a term of a query that compares one column with a value. */
#ifndef BLOOM_CONSTRAINT_H
#define BLOOM_CONSTRAINT_H

#include "value_key.h"
#include "value_list.h"

typedef enum : uint8_t {
  BLOOM_IGNORED, /* left to SQLite */
  BLOOM_EQUAL,
  BLOOM_IS,
  BLOOM_IN,
  BLOOM_LESS,
  BLOOM_LESS_OR_EQUAL,
  BLOOM_GREATER,
  BLOOM_GREATER_OR_EQUAL,
  BLOOM_IS_NULL,
  BLOOM_IS_NOT_NULL, /* SQLite derives this and the later operators from other expressions */
  BLOOM_NOT_EQUAL,
  BLOOM_IS_NOT,
  BLOOM_LIKE,
  BLOOM_GLOB,
  BLOOM_MATCH,
  BLOOM_CONTAINS,
  BLOOM_REQUEST, /* a value for the hidden column, as bloom_status passes */
} bloom_operator;

static inline bool bloom_is_equality(bloom_operator op) {
  return op == BLOOM_EQUAL || op == BLOOM_IS;
}

static inline bool bloom_is_range(bloom_operator op) {
  return op >= BLOOM_LESS && op <= BLOOM_GREATER_OR_EQUAL;
}

static inline bool bloom_is_pattern(bloom_operator op) {
  return op == BLOOM_LIKE || op == BLOOM_GLOB;
}

static inline bool bloom_is_call(bloom_operator op) {
  return op >= BLOOM_LIKE && op <= BLOOM_CONTAINS;
}

/* Returns the SQL operator or the function's name. */
static inline const char *bloom_get_operator_text(bloom_operator op) {
  static const char *const texts[] = {
      "",        "=",           "IS", "IN",     "<",    "<=",   ">",           ">=",
      "IS NULL", "IS NOT NULL", "<>", "IS NOT", "LIKE", "GLOB", "bloom_match", "bloom_contains",
      "="};
  return texts[op];
}

typedef struct {
  int column;
  unsigned collation;
  bloom_operator op;
  bool is_literal;
  bool is_served;       /* by the filters */
  bool uses_btree;      /* a B-tree index of the source table can seek by it */
  bool needs_skip_scan; /* but only by skipping an earlier column, which SQLite rarely chooses */
} bloom_constraint;

/* A constraint with its value. */
typedef struct {
  sqlite3_value *value;  /* not for IN */
  bloom_value_list list; /* only for IN */
  bloom_index_key key; /* of a comparison's value; non-canonical if equal values may have any key */
  int type;            /* of `value` */
  bloom_constraint constraint;
  bool has_unknown_collation; /* constraint.collation may not be the one that SQLite uses */
  bool rejects_text;          /* a matching row that holds TEXT is an error; see query/hazards.h */
} bloom_bound_constraint;

/* Whether `bound` is `=` or IS, and every value that satisfies it has a known key. */
static inline bool bloom_is_keyed_equality(const bloom_bound_constraint *bound) {
  return bloom_is_equality(bound->constraint.op) && bound->key.kind != BLOOM_KEY_NON_CANONICAL;
}

#endif

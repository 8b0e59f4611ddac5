#include "sql_features.h"

typedef enum {
  CLAUSE_OTHER,
  CLAUSE_RESULT,
  CLAUSE_CONDITION, /* WHERE, HAVING, or the ON of an inner join */
  CLAUSE_OUTER_ON,
  CLAUSE_ASSIGNMENT,
} clause_type;

/* The state at one depth of parentheses. */
typedef struct {
  clause_type clause;
  bool is_in_assignment;
  bool is_in_operand;        /* within the right operand of IN */
  bool is_row_value_operand; /* and its left operand is a row value */
  bool is_outer_join;        /* the latest join */
  bool joins_table;          /* its right operand is the virtual table */
  bool is_call;              /* the parentheses hold a function's arguments */
  bool follows_plus;         /* so a term directly inside is no constraint */
  bool follows_comparison;
  bool is_list; /* they hold a comma, or only a list in parentheses */
} nesting_level;

static constexpr int MAX_NESTING_DEPTH = 128; /* deeper levels share the last one's state */

typedef struct {
  bloom_sql_features *features;
  const char *table_name;
  bool is_definition;
  nesting_level levels[MAX_NESTING_DEPTH];
  size_t depth;
  bloom_sql_token previous;
  bool follows_list;         /* `previous` closes a row value */
  bool follows_row_value_in; /* `previous` is the IN after one */
  bool has_outer_keyword;    /* LEFT, RIGHT or FULL since the latest JOIN */
  bool is_bare_term;         /* the current term of an outer ON has only names so far */
} feature_scanner;

static nesting_level *get_level(feature_scanner *scanner) {
  return &scanner
              ->levels[scanner->depth < MAX_NESTING_DEPTH ? scanner->depth : MAX_NESTING_DEPTH - 1];
}

/* `keywords` ends with nullptr. */
static bool is_any_keyword(bloom_sql_token token, const char *const *keywords) {
  while (*keywords && !bloom_token_is(token, *keywords)) {
    keywords++;
  }
  return *keywords != nullptr;
}

#define IS_ANY_KEYWORD(token, ...)                                                                 \
  is_any_keyword(token, (const char *const[]){__VA_ARGS__, nullptr})

static bool is_keyword(bloom_sql_token token) {
  return token.type == BLOOM_TOKEN_WORD && sqlite3_keyword_check(token.text, (int)token.size);
}

static void open_level(feature_scanner *scanner) {
  nesting_level level = *get_level(scanner);
  bloom_sql_token previous = scanner->previous;
  if (bloom_token_is(previous, "IN")) {
    level.is_in_operand = true;
    level.is_row_value_operand = scanner->follows_row_value_in;
  }
  level.is_call = previous.type == BLOOM_TOKEN_WORD && !is_keyword(previous);
  level.follows_plus = bloom_token_is(previous, "+");
  level.follows_comparison = IS_ANY_KEYWORD(previous, "<", ">", "=", "BETWEEN") ||
                             (bloom_token_is(previous, "(") && level.follows_comparison);
  level.is_list = false;
  scanner->depth++;
  *get_level(scanner) = level;
}

static void end_on_term(feature_scanner *scanner) {
  scanner->features->has_bare_on_term |=
      scanner->is_bare_term && get_level(scanner)->clause == CLAUSE_OUTER_ON;
  scanner->is_bare_term = true;
}

static void start_clause(feature_scanner *scanner, clause_type clause) {
  end_on_term(scanner);
  get_level(scanner)->clause = clause;
}

/* Whether the name after `token`, which may be qualified, is the virtual table's. */
static bool precedes_table_name(const feature_scanner *scanner, bloom_sql_token token) {
  bloom_sql_token name = bloom_read_next_token(token);
  bloom_sql_token next = bloom_read_next_token(name);
  return bloom_token_names(bloom_token_is(next, ".") ? bloom_read_next_token(next) : name,
                           scanner->table_name);
}

/* Returns false if `token` starts no clause. */
static bool scan_clause_keyword(feature_scanner *scanner, bloom_sql_token token) {
  bloom_sql_features *features = scanner->features;
  nesting_level *level = get_level(scanner);
  if (IS_ANY_KEYWORD(token, "SELECT", "VALUES")) {
    features->has_subquery |= scanner->depth > 0 || scanner->is_definition;
    features->has_assignment_subquery |= level->is_in_assignment;
    level->is_outer_join = false;
    start_clause(scanner, CLAUSE_RESULT);
  } else if (bloom_token_is(token, "JOIN")) {
    start_clause(scanner, CLAUSE_OTHER);
    level->is_outer_join = scanner->has_outer_keyword;
    level->joins_table = precedes_table_name(scanner, token);
    features->has_outer_join |= scanner->has_outer_keyword;
    scanner->has_outer_keyword = false;
  } else if (bloom_token_is(token, "ON")) {
    start_clause(scanner, level->is_outer_join ? CLAUSE_OUTER_ON : CLAUSE_CONDITION);
  } else if (IS_ANY_KEYWORD(token, "WHERE", "HAVING")) {
    start_clause(scanner, CLAUSE_CONDITION);
  } else if (IS_ANY_KEYWORD(token, "SET", "RETURNING")) {
    start_clause(scanner, CLAUSE_ASSIGNMENT);
    level->is_in_assignment = true;
  } else if (IS_ANY_KEYWORD(token, "FROM", "GROUP", "ORDER", "LIMIT", ";") &&
             !bloom_token_is(scanner->previous, "DISTINCT")) { /* IS DISTINCT FROM */
    start_clause(scanner, CLAUSE_OTHER);
    level->is_in_assignment &= scanner->depth > 0;
  } else {
    return false;
  }
  return true;
}

static void scan_collation(feature_scanner *scanner, bloom_sql_token name) {
  const nesting_level *level = get_level(scanner);
  unsigned collation = bloom_classify_collation_token(name);
  scanner->features->collations |= collation;
  if (level->is_in_operand && level->clause == CLAUSE_RESULT) {
    scanner->features->in_subquery_collations |= collation;
    scanner->features->row_value_collations |= level->is_row_value_operand ? collation : 0;
  }
}

/* Returns the bit of the function `name`, or 0 if SQLite does not offer its calls as constraints.
 */
static unsigned get_function_bit(bloom_sql_token name) {
  static const char *const functions[] = {"like", "glob", "bloom_match", "bloom_contains"};
  unsigned bit = 0;
  for (unsigned i = 0; i < sizeof functions / sizeof *functions; i++) {
    bit |= (unsigned)bloom_token_names(name, functions[i]) << i;
  }
  /* A unary plus before the column of one of ours makes it an expression. */
  return bit > 2 && bloom_token_is(bloom_read_next_token(bloom_read_next_token(name)), "+") ? 0
                                                                                            : bit;
}

static void scan_name(feature_scanner *scanner, bloom_sql_token token) {
  bloom_sql_features *features = scanner->features;
  const nesting_level *level = get_level(scanner);
  if (bloom_token_names(token, scanner->table_name)) {
    features->table_references += !bloom_token_is(bloom_read_next_token(token), ".");
  }
  if (bloom_token_names(token, "value")) {
    bool may_have_alias =
        level->clause == CLAUSE_RESULT && (scanner->depth > 0 || scanner->is_definition);
    features->key_column_references += may_have_alias ? 2 : level->clause != CLAUSE_RESULT;
  }
  if (level->clause == CLAUSE_RESULT) {
    features->calls_in_result |= get_function_bit(token);
  } else if (level->clause == CLAUSE_OUTER_ON) {
    *(level->joins_table ? &features->calls_in_own_on : &features->calls_in_other_on) |=
        get_function_bit(token);
  }
}

static void scan_operand_types(feature_scanner *scanner, bloom_sql_token token) {
  bloom_sql_features *features = scanner->features;
  bool may_list_tables = bloom_token_is(token, ",") && get_level(scanner)->clause == CLAUSE_OTHER;
  features->may_have_typed_operand |= may_list_tables || scanner->is_definition ||
                                      features->has_subquery ||
                                      IS_ANY_KEYWORD(token, "CAST", "JOIN", "SET", "RETURNING");
  features->has_between |= bloom_token_is(token, "BETWEEN");
  features->has_escape |=
      bloom_token_is(token, "ESCAPE") ||
      (bloom_token_is(token, "(") && bloom_token_names(scanner->previous, "like"));
  features->has_row_value |=
      scanner->follows_list && IS_ANY_KEYWORD(token, "<", ">", "IN", "BETWEEN");
}

static void scan_token(feature_scanner *scanner, bloom_sql_token token) {
  nesting_level *level = get_level(scanner);
  bool closes_list = false;
  bool is_row_value_in = false;
  scan_operand_types(scanner, token);
  if (bloom_token_is(token, "(")) {
    open_level(scanner);
  } else if (bloom_token_is(token, ")")) {
    closes_list = (level->is_list || scanner->follows_list) && !level->is_call;
    scanner->features->has_row_value |= closes_list && level->follows_comparison;
    scanner->is_bare_term &= !level->is_call;
    scanner->features->has_bare_on_term |=
        scanner->is_bare_term && level->clause == CLAUSE_OUTER_ON;
    scanner->depth -= scanner->depth > 0;
  } else if (IS_ANY_KEYWORD(token, "AND", "OR")) {
    scanner->features->has_or |= bloom_token_is(token, "OR");
    end_on_term(scanner);
  } else if (IS_ANY_KEYWORD(token, "LEFT", "RIGHT", "FULL")) {
    scanner->has_outer_keyword = true;
  } else if (!scan_clause_keyword(scanner, token)) {
    is_row_value_in = scanner->follows_list && bloom_token_is(token, "IN") && !level->follows_plus;
    scanner->features->has_row_value_in |= is_row_value_in;
    level->is_list |= bloom_token_is(token, ",");
    scanner->is_bare_term &= !IS_ANY_KEYWORD(token, "=", "<", ">", "IS", "IN", "LIKE", "GLOB");
    if (bloom_token_is(scanner->previous, "COLLATE")) {
      scan_collation(scanner, token);
    }
    scan_name(scanner, token);
  }
  scanner->follows_list = closes_list;
  scanner->follows_row_value_in = is_row_value_in;
  scanner->previous = token;
}

void bloom_scan_sql_features(const char *sql, bool is_definition, const char *table_name,
                             bloom_sql_features *features) {
  feature_scanner scanner = {
      .features = features, .table_name = table_name, .is_definition = is_definition};
  for (bloom_sql_token token = bloom_read_token(sql); token.type != BLOOM_TOKEN_END;
       token = bloom_read_next_token(token)) {
    scan_token(&scanner, token);
  }
  end_on_term(&scanner);
}

bool bloom_may_misplace_call(const bloom_sql_features *features, const char *function) {
  unsigned suspects = features->calls_in_other_on |
                      (features->table_references > 1 ? features->calls_in_own_on : 0) |
                      (features->has_bare_on_term ? features->calls_in_result : 0);
  return suspects & get_function_bit(bloom_read_token(function));
}

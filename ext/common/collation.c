#include "collation.h"

static constexpr int BUILTIN_COLLATION_COUNT = 3;

static const char *const collation_names[BUILTIN_COLLATION_COUNT] = {"BINARY", "NOCASE", "RTRIM"};

unsigned bloom_classify_collation_token(bloom_sql_token name) {
  unsigned i = 0;
  while (i < BUILTIN_COLLATION_COUNT && !bloom_token_names(name, collation_names[i])) {
    i++;
  }
  return 1U << i;
}

unsigned bloom_classify_collation(const char *name) {
  return bloom_classify_collation_token((bloom_sql_token){BLOOM_TOKEN_WORD, name, strlen(name)});
}

const char *bloom_get_collation_name(unsigned collation) {
  return collation_names[__builtin_ctz(collation)];
}

/* Each built-in collation sorts the first of a pair before the second, in UTF-8 and in UTF-16. */
static const char *const ordered_pairs[][2] = {
    {"\u00c9", "\u00e9"}, {"e", "\u00e9"},  {"e\u0301", "\u00e9"}, {"z", "\u00e9"},
    {"\u042f", "\u044f"}, {"ss", "\u00df"}, {"A", "\uff41"},       {"a-b", "ab"},
    {"a b", "ab"},        {"a.b", "ab"},    {"a_b", "ab"},         {" a", "a"},
    {"a", "a\t"},         {"01", "1"},      {"a10", "a9"},         {"a", "b"},
};

bool bloom_find_unreplaced_collations(sqlite3 *db, unsigned *collations, bloom_error *error) {
  sqlite3_stmt *comparison = nullptr;
  /* The built-in NOCASE also ignores whatever follows a NUL. */
  bool ok =
      bloom_sql_prepare(db, &comparison, error,
                        "SELECT ?1 < ?2 COLLATE BINARY, ?1 < ?2 COLLATE NOCASE AND ?3 = ?4 "
                        "COLLATE NOCASE, ?1 < ?2 COLLATE RTRIM") &&
      bloom_sql_check(db, sqlite3_bind_text(comparison, 3, "a\0b", 3, SQLITE_STATIC), error) &&
      bloom_sql_check(db, sqlite3_bind_text(comparison, 4, "a\0c", 3, SQLITE_STATIC), error);
  *collations = BLOOM_BINARY | BLOOM_NOCASE | BLOOM_RTRIM;
  for (size_t i = 0; ok && i < sizeof ordered_pairs / sizeof *ordered_pairs; i++) {
    for (int j = 0; ok && j < 2; j++) {
      ok = bloom_sql_check(
          db, sqlite3_bind_text(comparison, j + 1, ordered_pairs[i][j], -1, SQLITE_STATIC), error);
    }
    bool has_row = ok && sqlite3_step(comparison) == SQLITE_ROW;
    for (int j = 0; has_row && j < BUILTIN_COLLATION_COUNT; j++) {
      *collations &= ~((unsigned)!sqlite3_column_int(comparison, j) << j);
    }
    ok = ok && bloom_sql_reset(comparison, error);
  }
  sqlite3_finalize(comparison);
  return ok;
}

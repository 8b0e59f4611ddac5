/* Collations, as the bits of a set. An index's keys are valid for SQLite's three built-in ones. */
#ifndef BLOOM_COLLATION_H
#define BLOOM_COLLATION_H

#include "sql_tokenizer.h"
#include "statement.h"

enum : unsigned { BLOOM_BINARY = 1, BLOOM_NOCASE = 2, BLOOM_RTRIM = 4, BLOOM_CUSTOM_COLLATION = 8 };

/* Each returns the bit of the named collation. */
BLOOM_INTERNAL unsigned bloom_classify_collation(const char *name);
BLOOM_INTERNAL unsigned bloom_classify_collation_token(bloom_sql_token name);

/* Returns the name of a built-in `collation`. */
BLOOM_INTERNAL const char *bloom_get_collation_name(unsigned collation);

/* Sets *collations to the built-in collations that the program has not replaced. SQLite has no API
 * for this, so each is tested on strings that Unicode, locale and natural-order collations treat
 * differently. Replacing a collation expires every prepared statement. */
[[nodiscard]] BLOOM_INTERNAL bool
bloom_find_unreplaced_collations(sqlite3 *db, unsigned *collations, bloom_error *error);

#endif

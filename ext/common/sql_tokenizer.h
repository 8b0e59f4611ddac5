/* Splits SQL text into tokens, as far as is needed to find keywords and names in a statement that
 * SQLite has already accepted. Comments and white space are skipped. */
#ifndef BLOOM_SQL_TOKENIZER_H
#define BLOOM_SQL_TOKENIZER_H

#include "memory.h"

typedef enum {
  BLOOM_TOKEN_END,
  BLOOM_TOKEN_WORD,   /* a keyword, an unquoted name or a number */
  BLOOM_TOKEN_QUOTED, /* a quoted name or a string literal, which SQLite may also take as a name */
  BLOOM_TOKEN_SYMBOL, /* any other single character */
} bloom_token_type;

typedef struct {
  bloom_token_type type;
  const char *text; /* includes any quotes; the next token is read from text + size */
  size_t size;
} bloom_sql_token;

/* Returns the first token of the NUL-terminated `sql`. */
BLOOM_INTERNAL bloom_sql_token bloom_read_token(const char *sql);

static inline bloom_sql_token bloom_read_next_token(bloom_sql_token token) {
  return bloom_read_token(token.text + token.size);
}

/* Whether `token` is the unquoted `keyword`, or that symbol, ignoring ASCII case. */
BLOOM_INTERNAL bool bloom_token_is(bloom_sql_token token, const char *keyword);

/* Whether `token`, quoted or not, spells `name`, ignoring ASCII case. */
BLOOM_INTERNAL bool bloom_token_names(bloom_sql_token token, const char *name);

/* Returns the text of `token` without quotes, to be freed with sqlite3_free, or nullptr if there is
 * no memory. */
BLOOM_INTERNAL char *bloom_unquote_token(bloom_sql_token token);

#endif

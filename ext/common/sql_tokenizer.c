#include "sql_tokenizer.h"

static bool is_name_character(char character) {
  return (character >= '0' && character <= '9') ||
         ((character | 0x20) >= 'a' && (character | 0x20) <= 'z') || character == '_' ||
         character == '$' || (uint8_t)character >= 0x80;
}

static const char *skip_spaces_and_comments(const char *sql) {
  for (;;) {
    sql += strspn(sql, " \t\n\v\f\r");
    if (strncmp(sql, "--", 2) == 0) {
      sql += strcspn(sql, "\n");
    } else if (strncmp(sql, "/*", 2) == 0) {
      const char *end = strstr(sql + 2, "*/");
      sql = end ? end + 2 : sql + strlen(sql);
    } else if (strncmp(sql, "\xef\xbb\xbf", 3) == 0) { /* SQLite skips a byte-order mark */
      sql += 3;
    } else {
      return sql;
    }
  }
}

static char get_closing_quote(char opening_quote) {
  return (char)(opening_quote == '[' ? ']' : opening_quote);
}

bloom_sql_token bloom_read_token(const char *sql) {
  sql = skip_spaces_and_comments(sql);
  size_t size = 0;
  if (*sql && strchr("\"'`[", *sql)) {
    char quote = get_closing_quote(*sql);
    for (size = 1; sql[size]; size++) {
      if (sql[size] == quote && (sql[++size] != quote || quote == ']')) {
        break;
      }
    }
    return (bloom_sql_token){BLOOM_TOKEN_QUOTED, sql, size};
  }
  if (*sql == ':' || *sql == '@') { /* a named parameter, which may be spelled like a keyword */
    size++;
  }
  while (is_name_character(sql[size])) {
    size++;
  }
  if (size > 0) {
    return (bloom_sql_token){BLOOM_TOKEN_WORD, sql, size};
  }
  return *sql ? (bloom_sql_token){BLOOM_TOKEN_SYMBOL, sql, 1}
              : (bloom_sql_token){BLOOM_TOKEN_END, sql, 0};
}

bool bloom_token_is(bloom_sql_token token, const char *keyword) {
  return token.type != BLOOM_TOKEN_QUOTED && token.size == strlen(keyword) &&
         sqlite3_strnicmp(token.text, keyword, (int)token.size) == 0;
}

bool bloom_token_names(bloom_sql_token token, const char *name) {
  if (token.type != BLOOM_TOKEN_QUOTED) {
    return token.type == BLOOM_TOKEN_WORD && bloom_token_is(token, name);
  }
  char quote = get_closing_quote(token.text[0]);
  for (size_t i = 1; i + 1 < token.size; i += token.text[i] == quote ? 2 : 1) {
    if (sqlite3_strnicmp(token.text + i, name++, 1) != 0) {
      return false;
    }
  }
  return *name == '\0';
}

char *bloom_unquote_token(bloom_sql_token token) {
  char *name = bloom_allocate_zeroed(token.size + 1);
  if (name && token.type != BLOOM_TOKEN_QUOTED) {
    memcpy(name, token.text, token.size);
  } else if (name) {
    char quote = get_closing_quote(token.text[0]);
    for (size_t i = 1, size = 0; i + 1 < token.size; i += token.text[i] == quote ? 2 : 1) {
      name[size++] = token.text[i];
    }
  }
  return name;
}

#include "definition.h"

#include "../../common/sql_tokenizer.h"
#include "../../vtab/options.h"

static constexpr char SPACES[] = " \t\n\v\f\r";

const bloom_index_type *bloom_get_index_type(size_t index) {
  /* 1021 is prime, so rowids that step by tens or by powers of two also reach its multiples. */
  static const bloom_index_type types[] = {
      {"bloom_index",
       "bloom_index(table, column, column WORDS, column SUBSTRINGS, ..., fpr=0.0001, refresh=auto)",
       BLOOM_MAX_INDEXED_COLUMNS, true, 1021},
      {"bloom_catalog", "bloom_catalog(table, column, refresh=auto)", 1, false, 1},
  };
  return index < sizeof types / sizeof *types ? &types[index] : nullptr;
}

/* Returns the name that starts `argument`, without its quotes, or nullptr if there is no memory.
 * Sets *rest to the text after it. */
static char *parse_name(const char *argument, const char **rest) {
  bloom_sql_token token = bloom_read_token(argument);
  if (token.type != BLOOM_TOKEN_QUOTED) {
    token = (bloom_sql_token){BLOOM_TOKEN_WORD, argument, strcspn(argument, " \t\n\v\f\r=")};
  }
  *rest = token.text + token.size + strspn(token.text + token.size, SPACES);
  return bloom_unquote_token(token);
}

/* Takes ownership of `name`. */
static bool add_column_definition(bloom_definition *definition, char *name, const char *argument,
                                  const char *rest, bloom_error *error) {
  if (definition->column_count == definition->type->max_column_count) {
    sqlite3_free(name);
    bloom_set_error(error, BLOOM_ERROR_INVALID, "it takes %d column%s at most",
                    definition->column_count, definition->column_count > 1 ? "s" : "");
    return bloom_set_hint(error, "make a second one for the rest");
  }
  bloom_column_definition *column = &definition->columns[definition->column_count++];
  *column = (bloom_column_definition){name, sqlite3_mprintf("%s", argument), ""};
  if (!column->argument) {
    return BLOOM_FAIL_NO_MEMORY(error);
  }
  column->keyword = column->argument + (rest - argument);
  for (const bloom_column_definition *other = definition->columns; other < column; other++) {
    if (sqlite3_stricmp(other->keyword, rest) == 0 && sqlite3_stricmp(other->name, name) == 0) {
      return BLOOM_FAIL(error, "the column %!.60Q is given twice", name);
    }
  }
  return true;
}

static bool parse_refresh_option(const bloom_option *option, bool *is_automatic,
                                 bloom_error *error) {
  *is_automatic = option->given && sqlite3_stricmp(option->value.text, "auto") == 0;
  return *is_automatic || !option->given || sqlite3_stricmp(option->value.text, "manual") == 0 ||
         BLOOM_FAIL(error, "refresh must be auto or manual; got %!.30Q", option->value.text);
}

bool bloom_definition_parse(const bloom_index_type *type, int argc, const char *const *argv,
                            bloom_definition *definition, bloom_error *error) {
  enum { REFRESH, FPR };
  bloom_option options[] = {{.name = "refresh"}, {.name = type->accepts_fpr ? "fpr" : nullptr}, {}};
  *definition = (bloom_definition){.type = type, .fpr = 1e-4};
  bool ok = true;
  for (int i = 0; ok && i < argc; i++) {
    const char *rest = nullptr;
    char *name = parse_name(argv[i], &rest);
    if (!name) {
      ok = BLOOM_FAIL_NO_MEMORY(error);
    } else if (*rest == '=') {
      sqlite3_free(name);
      ok = bloom_read_option(argv[i], options, type->usage, error);
    } else if (!definition->table_name) {
      definition->table_name = name;
      ok = !*rest ||
           BLOOM_FAIL(error, "%!.60Q is not a table's name; write %s", argv[i], type->usage);
    } else {
      ok = add_column_definition(definition, name, argv[i], rest, error);
    }
  }
  return ok &&
         (definition->column_count > 0 ||
          BLOOM_FAIL(error, "it needs a table and a column; write %s", type->usage)) &&
         parse_refresh_option(&options[REFRESH], &definition->refreshes_automatically, error) &&
         bloom_read_fpr_option(&options[FPR], &definition->fpr, error);
}

void bloom_definition_free(bloom_definition *definition) {
  sqlite3_free(definition->table_name);
  for (int i = 0; i < definition->column_count; i++) {
    sqlite3_free(definition->columns[i].name);
    sqlite3_free(definition->columns[i].argument);
  }
}

bool bloom_is_index_definition(const char *sql) {
  bloom_sql_token token = bloom_read_next_token(bloom_read_token(sql));
  bool is_virtual = bloom_token_is(token, "VIRTUAL");
  while (token.type != BLOOM_TOKEN_END && !bloom_token_is(token, "USING")) {
    token = bloom_read_next_token(token);
  }
  bool is_index = false;
  for (size_t i = 0; bloom_get_index_type(i); i++) {
    is_index |=
        bloom_token_names(bloom_read_next_token(token), bloom_get_index_type(i)->module_name);
  }
  return is_virtual && is_index;
}

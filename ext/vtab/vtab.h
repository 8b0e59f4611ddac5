/* The base struct of the virtual tables, with shared error reporting and command parsing. */
#ifndef BLOOM_VTAB_H
#define BLOOM_VTAB_H

#include "../storage/shadow.h"

/* Indexes into the `argv` of xCreate and xConnect. */
enum { BLOOM_SCHEMA_ARGUMENT = 1, BLOOM_NAME_ARGUMENT, BLOOM_FIRST_ARGUMENT };

typedef struct {
  sqlite3_vtab base;
  const char *kind; /* the prefix of error messages, such as "bloom table" */
  bloom_shadow shadow;
} bloom_vtab;

/* SQLite 3.44 added xIntegrity after xShadowName. It is declared here for older headers, so that a
 * library built with them still provides it to a newer SQLite. */
typedef struct {
  sqlite3_module methods;
#if SQLITE_VERSION_NUMBER < 3044000
  int (*xIntegrity)(sqlite3_vtab *, const char *, const char *, int, char **);
#define BLOOM_INTEGRITY xIntegrity
#else
#define BLOOM_INTEGRITY methods.xIntegrity
#endif
} bloom_module;

/* Initializes a zeroed `vtab` from the `argv` of xCreate or xConnect. Free it even on failure. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_vtab_init(bloom_vtab *vtab, sqlite3 *db, const char *kind,
                                                  const char *const *argv, bloom_error *error);

/* Frees `vtab`, and therefore the struct of which it is the first member. */
BLOOM_INTERNAL void bloom_vtab_free(bloom_vtab *vtab);

/* Declares the columns. `sql` is a CREATE TABLE statement, or nullptr if its allocation failed. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_vtab_declare(bloom_vtab *vtab, const char *sql,
                                                     bloom_error *error);

/* Returns the text of `error`, prefixed by the table's kind and name. Free it with sqlite3_free. */
BLOOM_INTERNAL char *bloom_vtab_format_error(const bloom_vtab *vtab, const bloom_error *error);

/* Returns SQLITE_OK if `ok`. Otherwise sets zErrMsg from `error`, and returns error->code. */
BLOOM_INTERNAL int bloom_vtab_report(bloom_vtab *vtab, bool ok, const bloom_error *error);

/* Like bloom_vtab_report for xIntegrity, which returns corruption in *problem with SQLITE_OK. */
BLOOM_INTERNAL int bloom_vtab_report_integrity(const bloom_vtab *vtab, bool ok,
                                               const bloom_error *error, char **problem);

/* Returns true if the right operand of constraint `constraint_index` is known in xBestIndex. */
BLOOM_INTERNAL bool bloom_has_literal_operand(sqlite3_index_info *info, int constraint_index);

/* Sets *command to the index of `value` in the nullptr-terminated `commands`, ignoring case.
 * `usage` lists the public commands, for the error message. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_read_command(sqlite3_value *value,
                                                     const char *const *commands, const char *usage,
                                                     int *command, bloom_error *error);

#endif

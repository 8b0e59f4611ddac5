/* Binds the extension to the API of the SQLite library that loads it. */
#ifndef BLOOM_SQLITE_API_H
#define BLOOM_SQLITE_API_H

#include "../../core/base.h"

#include <sqlite3ext.h>

#ifndef SQLITE_CORE
/* sqlite3ext.h routes every call through this. It is atomic because several threads may load the
 * extension at once. */
#pragma GCC visibility push(hidden)
extern const sqlite3_api_routines *_Atomic sqlite3_api;
#pragma GCC visibility pop
#endif

/* Permanently binds the library to `api`. Returns false and sets *message, which SQLite frees, if
 * that SQLite is too old or the library is bound to another. */
[[nodiscard]] BLOOM_INTERNAL bool bloom_bind_sqlite_api(const sqlite3_api_routines *api,
                                                        char **message);

/* Returns true if sqlite3_vtab_in and sqlite3_vtab_rhs_value are available (SQLite 3.38). */
BLOOM_INTERNAL bool bloom_sqlite_supports_vtab_in();

#endif

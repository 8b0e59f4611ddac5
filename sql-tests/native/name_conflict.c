/* An extension that defines bloom_version(), so that loading sqlite-bloom from SQL fails after it
 * has registered its other functions. ports.sh loads it on Windows. */
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT1

static void return_null(sqlite3_context *, int, sqlite3_value **) {}

int sqlite3_extension_init(sqlite3 *db, char **, const sqlite3_api_routines *api) {
  SQLITE_EXTENSION_INIT2(api)
  return sqlite3_create_function(db, "bloom_version", 0, SQLITE_UTF8, nullptr, return_null, nullptr,
                                 nullptr);
}

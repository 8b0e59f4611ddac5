#include "sqlite_api.h"

#include <stdatomic.h>

static constexpr int MIN_SQLITE_VERSION = 3032000;

/* LOADER names a function of the SQLite that is loading the library, which may not be the bound
 * one. */
#ifdef SQLITE_CORE
#define LOADER(function) sqlite3_##function

static bool set_api_pointer(const sqlite3_api_routines *) { return true; }
#else
#define LOADER(function) api->function

const sqlite3_api_routines *_Atomic sqlite3_api;

static bool set_api_pointer(const sqlite3_api_routines *api) {
  const sqlite3_api_routines *bound_api = nullptr;
  return atomic_compare_exchange_strong(&sqlite3_api, &bound_api, api) || bound_api == api;
}
#endif

bool bloom_bind_sqlite_api(const sqlite3_api_routines *api, char **message) {
  if (LOADER(libversion_number)() < MIN_SQLITE_VERSION) {
    *message = LOADER(mprintf)("sqlite-bloom needs SQLite 3.32 or later; this is %s",
                               LOADER(libversion)());
    return false;
  }
  if (!set_api_pointer(api)) {
    *message =
        LOADER(mprintf)("sqlite-bloom: this library file already serves another copy of "
                        "SQLite in this process. Copy the file to another directory, and load "
                        "the copy here");
    return false;
  }
  return true;
}

bool bloom_sqlite_supports_vtab_in() { return sqlite3_libversion_number() >= 3038000; }

/* sqlite-bloom: Bloom filters for SQLite.
 *
 * A program that links the extension in compiles bloom.c with -DSQLITE_CORE, and calls
 *
 *   sqlite3_auto_extension((void (*)(void))sqlite3_bloom_init);
 *
 * before it opens a database. A program that loads the library needs nothing from this file. */
#ifndef BLOOM_H
#define BLOOM_H

#include <sqlite3.h>

#define BLOOM_VERSION "0.3.0"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && !defined(SQLITE_CORE)
__declspec(dllexport)
#endif
int sqlite3_bloom_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

#ifdef __cplusplus
}
#endif

#endif

/* The SQL function bloom_match. */
#include "../../core/phrase.h"
#include "../common/value.h"
#include "functions.h"

/* Returns a finder for the phrase in `value`, or sets an error result and returns nullptr. */
[[gnu::noinline]] static bloom_phrase_finder *create_phrase_finder(sqlite3_context *context,
                                                                   sqlite3_value *value) {
  size_t size = 0;
  const uint8_t *phrase = bloom_get_text_bytes(value, &size);
  if (phrase && size == 0) {
    bloom_error error;
    bloom_set_error(&error, BLOOM_ERROR_INVALID, "the phrase is empty");
    bloom_set_hint(&error, "write bloom_match(text, 'one or more words')");
    bloom_report_error(context, &error);
    return nullptr;
  }
  bloom_phrase_finder *finder = phrase ? sqlite3_malloc64(bloom_finder_get_size(size)) : nullptr;
  if (finder) {
    bloom_finder_init(finder, phrase, size);
  } else {
    sqlite3_result_error_nomem(context);
  }
  return finder;
}

[[gnu::flatten]] void bloom_sql_match(sqlite3_context *context, int, sqlite3_value **argv) {
  bloom_phrase_finder *cached_finder = sqlite3_get_auxdata(context, 1);
  bloom_phrase_finder *finder = cached_finder;
  if (!cached_finder && (sqlite3_value_type(argv[1]) == SQLITE_NULL ||
                         !(finder = create_phrase_finder(context, argv[1])))) {
    return;
  }
  if (sqlite3_value_type(argv[0]) != SQLITE_NULL) {
    size_t size = 0;
    const uint8_t *text = bloom_get_text_bytes(argv[0], &size);
    if (text) {
      sqlite3_result_int(context, bloom_finder_find(finder, text, size));
    } else {
      sqlite3_result_error_nomem(context);
    }
  }
  if (!cached_finder) { /* last, since SQLite may free `finder` immediately */
    sqlite3_set_auxdata(context, 1, finder, sqlite3_free);
  }
}

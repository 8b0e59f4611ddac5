/* A program that links the extension in, and prints the result of the query that it is given. */
#include "bloom.h"

#include <stdio.h>

static int print_row(void *, int column_count, char **values, char **) {
  return column_count < 1 || puts(values[0]) < 0;
}

int main(int argc, char **argv) {
  sqlite3 *db = nullptr;
  sqlite3_auto_extension((void (*)(void))sqlite3_bloom_init);
  return argc != 2 || sqlite3_open(":memory:", &db) ||
         sqlite3_exec(db, argv[1], print_row, nullptr, nullptr) || sqlite3_close(db);
}

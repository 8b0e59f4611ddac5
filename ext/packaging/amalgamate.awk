# Joins the sources into one C file, with xxHash's header and its licence notice inside.
#   awk -v xxhash=PATH/xxhash.h -v notice=FILE -f ext/packaging/amalgamate.awk SOURCE...

function emit_file(path,    directory, line, line_number, included) {
  while (sub(/[^\/.]+\/\.\.\//, "", path)) {}
  if (path in emitted) return
  emitted[path] = 1
  directory = path
  sub(/[^\/]*$/, "", directory)
  printf "#line 1 \"%s\"\n", path
  while ((getline line < path) > 0) {
    line_number++
    if (path != xxhash && line ~ /^#include ("|<xxhash\.h>)/) {
      included = substr(line, 11, length(line) - 11)
      emit_file(line ~ /</ ? xxhash : directory included)
      printf "#line %d \"%s\"\n", line_number + 1, path
    } else {
      print line
    }
  }
  close(path)
}

BEGIN {
  print "/* sqlite-bloom in one file, generated from its sources. See bloom.h and LICENSE. */"
  print "#if __STDC_VERSION__ < 202311L"
  print "#error \"sqlite-bloom is C23: compile it with -std=c23, and GCC 16, clang 22 or later\""
  print "#endif"
  print "#ifndef _DEFAULT_SOURCE\n#define _DEFAULT_SOURCE\n#endif"
  print "#define BLOOM_INTERNAL static"
  for (i = 1; i < ARGC; i++) emit_file(ARGV[i])
  print "\n/* xxHash's licence asks for its notice to go with every binary. */"
  print "__attribute__((used)) static const char xxhash_notice[] ="
  while ((getline line < notice) > 0) {
    gsub(/"/, "\\\"", line)
    printf "    \"%s\\n\"\n", line
  }
  print "    ;"
}

#!/bin/sh
# Runs `make test` on conda-forge's builds of SQLite. Each argument is a release, or `newest`.
# `make test-newest` and `make test-ports` run it. It needs micromamba.
set -eu
releases=$(realpath -m "$BUILD/releases")
# It is preloaded second, for the newer functions that Python links to but never calls.
system_library=$(gcc -print-file-name=libsqlite3.so.0)

# install_package PREFIX PACKAGE
install_package() {
  rm -rf "$1"
  micromamba create -q -y -p "$1" -c conda-forge "$2"
}

# get_version PREFIX: prints the version of the SQLite that is installed in PREFIX.
get_version() {
  sed -n 's/^#define SQLITE_VERSION  *"\(.*\)"/\1/p' "$1/include/sqlite3.h"
}

for release in "$@"; do
  shell=$releases/$release library=$releases/$release
  if [ "$release" = newest ]; then
    # The library can be newer than the shell, whose package pins an older library.
    library=$releases/newest-library
    install_package "$shell" sqlite
    install_package "$library" libsqlite
    release=$(get_version "$library")
    if ! printf '%s\n' "$(get_version /usr)" "$(get_version "$shell")" "$release" | sort -CV; then
      echo "$0: SQLite $release is older than the system's or the shell's" >&2 && exit 1
    fi
  elif [ ! -x "$shell/bin/sqlite3" ]; then
    install_package "$shell" "sqlite=$release"
  fi
  printf '\n== SQLite %s, and the shell of %s\n' "$release" "$(get_version "$shell")"
  # A shell runs only on the library of its own release.
  $MAKE -s test SQLITE3="env -u LD_PRELOAD $shell/bin/sqlite3" \
    PRELOAD="LD_PRELOAD=$library/lib/libsqlite3.so.0:$system_library SQLITE_RELEASE=$release"
done

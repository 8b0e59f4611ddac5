#!/bin/sh
# Exits with 0 if the compiler command in the arguments is GCC 16, clang 22 or a later release.
# Prints nothing. The Makefile and ext/setup.sh call it.
exec "$@" -E -x c - > /dev/null 2>&1 <<SOURCE
#if !(__clang_major__ >= 22 || __GNUC__ >= 16)
#error
#endif
SOURCE

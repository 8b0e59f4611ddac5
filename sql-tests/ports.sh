#!/bin/sh
# Checks other compilers, processors, C libraries and SQLite releases. Run it as `make test-ports`.
# Each argument is a name in `all_ports`, as in `make test-ports PORTS=windows`; the default is all.
# It needs GCC 16, the packages of `ext/setup.sh ports`, and micromamba (windows and releases).
set -eu
all_ports='gcc clang musl arm64 i386 s390x windows releases'
ports=$(realpath -m "$BUILD/ports")
mkdir -p "$ports/include"
cp /usr/include/sqlite3.h /usr/include/sqlite3ext.h /usr/include/xxhash.h "$ports/include"

# build_port NAME COMPILER [MAKE_ARGUMENT...]: builds the library and the core's test programs.
build_port() {
  directory=$ports/$1 compiler=$2
  printf '\n== %s\n' "$1"
  shift 2
  $MAKE -s BUILD="$directory" CC="$compiler" CFLAGS='-O3 -Werror' \
    CPPFLAGS="-isystem $ports/include" "$@" library core-tests
}

# test_core NAME SUFFIX [EMULATOR...]: runs the core's test programs, whose names end in SUFFIX.
test_core() {
  directory=$ports/$1 suffix=$2
  shift 2
  "$@" "$directory/test_core$suffix"
  "$@" "$directory/test_slices$suffix"
  "$@" "$directory/test_frozen$suffix" sql-tests/golden
  echo "the core's tests pass"
}

# test_transcripts NAME SHELL_COMMAND
test_transcripts() {
  BUILD=$ports/$1 SQLITE3=$2 $PYTHON -m pytest sql-tests/driver/test_transcripts.py
}

# test_emulated ARCHITECTURE TRIPLE EMULATOR: cross-compiles for TRIPLE, and runs the tests in
# EMULATOR, with Debian's sqlite3 shell for ARCHITECTURE.
test_emulated() {
  root=$ports/$1/root
  if [ ! -x "$root/usr/bin/sqlite3" ]; then
    mkdir -p "$root/lists/partial"
    apt="apt-get -qq -o APT::Architecture=$1 -o APT::Architectures=$1 -o Dir::State::Lists=$root/lists
      -o Dir::Cache=$root -o Dir::State::status=/dev/null -o APT::Sandbox::User=$(id -un)"
    $apt update
    (cd "$root" && $apt download libc6 libreadline8 libtinfo6 zlib1g libsqlite3-0 sqlite3)
    for package in "$root"/*.deb; do dpkg-deb -x "$package" "$root"; done
  fi
  build_port "$1" "$CLANG --target=$2" LDFLAGS=-fuse-ld=lld
  test_core "$1" '' "$3" -L "$root"
  test_transcripts "$1" "$3 -L $root $root/usr/bin/sqlite3"
}

# test_native NAME COMPILER
test_native() {
  build_port "$1" "$2"
  test_core "$1" ''
  test_transcripts "$1" sqlite3
}

# Debian has no sqlite3 shell for musl, so the library is only compiled.
test_musl() {
  triple=$(uname -m)-linux-musl
  build_port musl "$CLANG --target=$triple -nostdlibinc -isystem /usr/include/$triple" \
    LDFLAGS="-fuse-ld=lld -B/usr/lib/$triple -L/usr/lib/$triple"
  test_core musl ''
}

# test_failed_load SHELL: checks that bloom.dll stays mapped after its entry point fails, since the
# connection keeps the functions that were registered. test_loading.py checks the same on Linux.
test_failed_load() (
  $CLANG --target=x86_64-w64-mingw32 -std=c23 -isystem "$ports/include" -shared -fuse-ld=lld \
    -o "$ports/windows/name_conflict.dll" sql-tests/native/name_conflict.c
  cd "$ports/windows"
  printf '%s\n' '.load ./name_conflict' "SELECT load_extension('./bloom');" \
    "SELECT 'hash count: ' || bloom_hashes(0.01);" |
    timeout 60 wine "$1" -batch -init NUL >failed_load.log 2>&1 || true
  if ! grep -q "has taken a function's name" failed_load.log ||
    ! grep -q '^hash count: 7' failed_load.log; then
    echo "$0: expected a load error and then 'hash count: 7'; got:" >&2
    cat failed_load.log >&2 && exit 1
  fi
  echo "bloom.dll stays mapped after a failed load"
)

# Cross-compiles bloom.dll, and runs the tests in Wine, with conda-forge's sqlite3.exe.
# The body is a subshell, which limits the scope of the exported variables and the trap.
test_windows() (
  root=$ports/windows/root
  shell=$root/Library/bin/sqlite3.exe
  [ -f "$shell" ] || micromamba create -q -y -p "$root" --platform win-64 -c conda-forge sqlite
  build_port windows "$CLANG --target=x86_64-w64-mingw32" SYSTEM=Windows LDFLAGS=-fuse-ld=lld
  imports=$(objdump -p "$ports/windows/bloom.dll" | sed -n 's/.*DLL Name: //p' | sort | xargs)
  echo "bloom.dll imports $imports"
  [ "$imports" = "KERNEL32.dll msvcrt.dll" ]

  # The overrides stop Wine from downloading Mono and Gecko, and from writing desktop menu entries.
  export WINEPREFIX="$ports/windows/wine" WINEDEBUG=-all
  export WINEDLLOVERRIDES='mscoree=;mshtml=;winemenubuilder.exe='
  # Wine's services inherit the output of the process that starts them. Starting them here, under a
  # persistent server, keeps them from holding a test's pipe open.
  mkdir -p "$WINEPREFIX"
  trap 'wineserver -k' EXIT
  wineserver -p60
  wine wineboot --init >"$ports/windows/wineboot.log" 2>&1
  test_core windows .exe wine
  test_failed_load "$shell"
  test_transcripts windows "wine $shell"
)

# shellcheck disable=SC2086 # each word is a port
[ $# -gt 0 ] || set -- $all_ports
for port in "$@"; do
  case $port in
  gcc) test_native gcc gcc ;;
  clang) test_native clang "$CLANG" ;;
  musl) test_musl ;;
  arm64) test_emulated arm64 aarch64-linux-gnu qemu-aarch64 ;;
  i386) test_emulated i386 i686-linux-gnu qemu-i386 ;;
  s390x) test_emulated s390x s390x-linux-gnu qemu-s390x ;;
  windows) test_windows ;;
  releases) sql-tests/releases.sh 3.32.3 3.53.4 ;;
  *) echo "$0: unknown port '$port'; expected one of: $all_ports" >&2 && exit 2 ;;
  esac
done

#!/bin/sh
# Installs, on Debian or Ubuntu, what the build, the demo and the tests need.
# Arguments add the packages for other make targets: lint, fuzz, bench, ports, hosts.
set -eu

packages="make gcc libc6-dev libsqlite3-dev libxxhash-dev sqlite3
  python3-pytest python3-pytest-xdist python3-xxhash locales wamerican-insane"
# The Makefile falls back to clang-22 if `cc` is missing or too old.
"$(dirname "$0")/packaging/check_compiler.sh" cc || packages="$packages clang-22"

for group in "$@"; do
  case $group in
  lint) group_packages="clang-22 clang-format-22 clang-tidy-22 black flake8 mypy shellcheck
    libbloom-dev" ;;
  fuzz) group_packages="clang-22 libclang-rt-22-dev llvm-22" ;;
  bench) group_packages="libbloom-dev python3-matplotlib" ;;
  # clang-22 compiles for every target. The cross GCCs supply only libgcc and the startup files.
  ports) group_packages="clang-22 lld-22 musl-dev qemu-user gcc-mingw-w64-x86-64-win32
    gcc-aarch64-linux-gnu gcc-i686-linux-gnu gcc-s390x-linux-gnu libc6-dev-arm64-cross
    libc6-dev-i386-cross libc6-dev-s390x-cross wine wine64" ;;
  hosts) group_packages="g++ git python3-venv python3-build python3-setuptools python3-wheel
    python3-wheel-whl python3-distributed clang-22 lld-22 wasi-libc libclang-rt-22-dev-wasm32
    chromium python3-django python3-sqlalchemy python3-alembic sqlite-utils" ;;
  *) echo "$0: unknown group '$group'; expected lint, fuzz, bench, ports or hosts" >&2 && exit 2 ;;
  esac
  packages="$packages $group_packages"
done

sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
# shellcheck disable=SC2086 # each word is a package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages

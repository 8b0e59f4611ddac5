# `make` builds the extension; docs/architecture.md lists the other targets.

CFLAGS ?= -O3
BUILD ?= build
# The system's Python, since many other builds cannot load SQLite extensions.
PYTHON ?= /usr/bin/python3
SQLITE3 ?= sqlite3
CLANG ?= clang-22
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22
SYSTEM ?= $(shell uname -s)

is_supported_compiler = $(shell sh ext/packaging/check_compiler.sh $1 && echo yes)
# Debian 12's cc is GCC 12, so ext/setup.sh installs clang-22 there. An explicit CC is never replaced.
ifeq ($(origin CC),default)
  CC := $(if $(call is_supported_compiler,cc),cc,$(if $(call is_supported_compiler,$(CLANG)),$(CLANG),cc))
endif
# Expanded only in recipes that compile, so that `make setup` and `make clean` need no compiler.
CHECKED_CC = $(if $(call is_supported_compiler,$(CC)),$(CC),\
  $(error CC=$(CC) is not GCC 16, clang 22 or later: run ext/setup.sh, or set CC to one of them))

ifeq ($(SYSTEM),Darwin)
  LIBRARY := bloom.dylib
  SHARED := -dynamiclib -fPIC
  PREFIX ?= /usr/local
else ifneq ($(filter Windows MINGW% MSYS%,$(SYSTEM)),)
  LIBRARY := bloom.dll
  SHARED := -shared -static
else
  LIBRARY := bloom.so
  # SQLite unloads a library whose start-up fails, though it may have registered some functions.
  SHARED := -shared -fPIC -Wl,-z,nodelete
endif
# Not /usr/local: a bare `.load bloom` searches only the system's own library directories.
PREFIX ?= /usr
LIBDIR ?= $(PREFIX)/lib

VERSION := $(shell sed -n 's/.*BLOOM_VERSION "\(.*\)"/\1/p' ext/bloom.h)
CORE := $(sort $(wildcard core/*.c))
EXT_FILES := $(sort $(filter-out ext/node/%,$(wildcard ext/*.[ch] ext/*/*.[ch] ext/index/*/*.[ch])))
SOURCES := $(CORE) $(filter %.c,$(EXT_FILES))
HEADERS := $(wildcard core/*.h) $(filter %.h,$(EXT_FILES))
BRIDGE := ext/node/filter/bridge.c
COMPILE = $(CHECKED_CC) -std=c23 -Wall -Wextra $(CPPFLAGS) $(CFLAGS)

# Returns the path of the system header $1, or stops with an error that names the Debian package $2.
find_header = $(or \
  $(filter %/$1,$(shell $(CHECKED_CC) $(CPPFLAGS) -M -include $1 -x c /dev/null 2>/dev/null)),\
  $(error $1 is missing: run ext/setup.sh, or install $2))

.PHONY: all library setup demo test lint format bench bench-js install uninstall clean
.DELETE_ON_ERROR:

all: $(LIBRARY)
library: $(BUILD)/$(LIBRARY)

$(LIBRARY): $(BUILD)/$(LIBRARY)
	install -m 755 $< $@

# One translation unit lets the compiler inline the core into the per-row functions.
$(BUILD)/$(LIBRARY): $(BUILD)/bloom.c
	$(COMPILE) -fvisibility=hidden $(SHARED) $(LDFLAGS) -o $@ $< -lm

$(BUILD)/bloom.c: ext/packaging/amalgamate.awk $(BUILD)/LICENSE.xxhash $(SOURCES) $(HEADERS) Makefile
	@: $(call find_header,sqlite3ext.h,libsqlite3-dev)
	@awk -v xxhash=$(call find_header,xxhash.h,libxxhash-dev) -v notice=$(BUILD)/LICENSE.xxhash \
	  -f $< $(SOURCES) > $@

$(BUILD)/LICENSE.xxhash:
	@mkdir -p $(BUILD)
	@sed -n '/\*\//q; s/^ \* \{0,1\}//p' $(call find_header,xxhash.h,libxxhash-dev) > $@

install: $(LIBRARY)
	install -d "$(DESTDIR)$(LIBDIR)"
	install -m 755 $(LIBRARY) "$(DESTDIR)$(LIBDIR)/$(LIBRARY)"

uninstall:
	rm -f "$(DESTDIR)$(LIBDIR)/$(LIBRARY)"

setup:
	ext/setup.sh

demo: $(LIBRARY)
	@$(SQLITE3) -bail -init /dev/null < docs/demo.sql

bench: library $(BUILD)/baselines.so
	$(PYTHON) bench/run.py $(BUILD)/$(LIBRARY) $(BUILD)/baselines.so $(BENCH)

bench-js: npm
	rm -rf $(BUILD)/bench-js && mkdir $(BUILD)/bench-js && cp bench/filter.mjs $(BUILD)/bench-js
	npm install --silent --prefix $(BUILD)/bench-js bloomfilter@1.1 bloom-filters@3.0 \
	  $(abspath $(DIST))/sqlite-bloom-$(VERSION).tgz
	node $(BUILD)/bench-js/filter.mjs

$(BUILD)/baselines.so: bench/baselines.c $(CORE) $(HEADERS)
	@mkdir -p $(BUILD)
	$(COMPILE) $(SHARED) $(LDFLAGS) -o $@ $< -lbloom -lm

C_FILES = $(SOURCES) $(BRIDGE) $(HEADERS) $(wildcard core/tests/*.[ch] sql-tests/*/*.[ch] bench/*.c)
PYTHON_DIRECTORIES := bench docs ext/python sql-tests
LINT_JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
STRICT_FLAGS := -std=c23 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Werror

lint: $(BUILD)/bloom.c
	@$(PYTHON) sql-tests/check_includes.py $(SOURCES) $(HEADERS)
	$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	$(CHECKED_CC) $(STRICT_FLAGS) -fsyntax-only $(SOURCES) bench/baselines.c
	printf '%s\n' $(SOURCES) | xargs -P $(LINT_JOBS) -I {} $(CLANG_TIDY) --quiet {} -- $(STRICT_FLAGS)
	$(CLANG) -std=c23 -Wall -Wextra -Werror -fsyntax-only -DSQLITE_CORE -Iext -I$(BUILD) \
	  $(wildcard core/tests/*.c sql-tests/*/*.c)
	$(CLANG_TIDY) --quiet $(BRIDGE) -- $(STRICT_FLAGS) -Wno-unknown-attributes
	black --check --quiet --line-length 100 $(PYTHON_DIRECTORIES)
	flake8 $(PYTHON_DIRECTORIES)
	mypy --config-file .mypy.ini bench docs/recipes ext/python/setup.py ext/python/sqlite_bloom \
	  sql-tests/check_includes.py
	shellcheck .ci/run ext/setup.sh ext/packaging/*.sh sql-tests/*.sh
	cd ext/node && npm ci --silent && npm run --silent lint

format:
	$(CLANG_FORMAT) -i $(C_FILES)
	black --quiet --line-length 100 $(PYTHON_DIRECTORIES)
	cd ext/node && npm ci --silent && npm run --silent format > /dev/null

include ext/packaging/dist.mk sql-tests/tests.mk

clean:
	rm -rf $(BUILD) $(LIBRARY) ext/python/build ext/python/dist ext/python/*.egg-info \
	  ext/node/node_modules

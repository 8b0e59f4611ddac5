# The targets that test the extension. docs/architecture.md says what each covers.

PYTEST = BUILD=$(BUILD) SQLITE3='$(SQLITE3)' $(PRELOAD) $(PYTHON) -m pytest
NATIVE_PROGRAMS := $(addprefix $(BUILD)/,faults compaction_faults index_faults threads)
PROGRAM_SUFFIX := $(if $(filter %.dll,$(LIBRARY)),.exe)
CORE_PROGRAMS := $(patsubst %,$(BUILD)/test_%$(PROGRAM_SUFFIX),core frozen slices)
PROGRAMS := $(CORE_PROGRAMS) $(NATIVE_PROGRAMS)
FUZZERS := $(patsubst sql-tests/fuzz/%.c,fuzz-%,$(wildcard sql-tests/fuzz/*.c))
LLVM_COV ?= llvm-cov-22
LLVM_PROFDATA ?= llvm-profdata-22
FUZZ_FLAGS ?= -max_total_time=600
SANITIZER_FLAGS := -O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: test check test-sanitized test-threads test-large test-newest test-ports test-hosts
.PHONY: core-tests coverage fuzz $(FUZZERS)

test: library $(PROGRAMS)
	@$(PYTEST) sql-tests/driver -m 'not large' -n auto --maxprocesses 4 $(TESTS)

check: test

# Only builds them, since ports.sh runs them in an emulator.
core-tests: $(CORE_PROGRAMS)

test-large: library
	@$(PYTEST) sql-tests/driver -m large -s

test-hosts: dist wheel npm
	@$(PYTEST) sql-tests/hosts

test-newest:
	@MAKE='$(MAKE)' BUILD=$(BUILD) sql-tests/releases.sh newest

test-ports:
	@MAKE='$(MAKE)' BUILD=$(BUILD) PYTHON=$(PYTHON) CLANG=$(CLANG) sql-tests/ports.sh $(PORTS)

# Python and the shell are not built with the sanitizer, so it has to be preloaded.
# It needs GCC, whose sanitizer runtime is a shared library.
test-sanitized:
	@$(MAKE) -s test CC=gcc BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZER_FLAGS)' \
	  PRELOAD="LD_PRELOAD=$$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0"

test-threads:
	@$(MAKE) -s $(BUILD)/tsan/$(LIBRARY) $(BUILD)/tsan/threads BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'
	cd $(BUILD)/tsan && rm -f threads.db && ./threads ./$(LIBRARY)

# Built from the separate sources, so that the report names them and leaves xxHash out.
coverage: COVERAGE_BUILD = $(BUILD)/coverage
coverage:
	rm -rf $(COVERAGE_BUILD) && mkdir -p $(COVERAGE_BUILD)
	@$(CLANG) -std=c23 -O1 -fprofile-instr-generate -fcoverage-mapping -fvisibility=hidden $(SHARED) \
	  -o $(COVERAGE_BUILD)/$(LIBRARY) $(SOURCES) -lm
	@LLVM_PROFILE_FILE=$(abspath $(COVERAGE_BUILD))/%m.profraw \
	  $(MAKE) -s test BUILD=$(COVERAGE_BUILD) --old-file=$(COVERAGE_BUILD)/$(LIBRARY)
	$(LLVM_PROFDATA) merge -o $(COVERAGE_BUILD)/all.profdata $(COVERAGE_BUILD)/*.profraw
	$(LLVM_COV) report -instr-profile=$(COVERAGE_BUILD)/all.profdata $(COVERAGE_BUILD)/$(LIBRARY) core ext

$(BUILD)/test_%$(PROGRAM_SUFFIX): core/tests/test_%.c core/tests/check.h $(CORE) $(HEADERS)
	@mkdir -p $(BUILD)
	$(COMPILE) $(LDFLAGS) -o $@ $< $(CORE) -lm

$(NATIVE_PROGRAMS): $(BUILD)/%: sql-tests/native/%.c $(wildcard sql-tests/native/*.h)
	@mkdir -p $(BUILD)
	$(COMPILE) $(LDFLAGS) -pthread -o $@ $< -lsqlite3

fuzz: $(FUZZERS)

$(FUZZERS): fuzz-%: $(BUILD)/fuzz/%
	@mkdir -p $<.corpus
	@$< -max_len=4096 -timeout=5 -dict=sql-tests/fuzz/words.dict -artifact_prefix=$<- $(FUZZ_FLAGS) \
	  $<.corpus > $<.log 2>&1 || { tail -40 $<.log; false; }
	@echo "$*: $$(grep ^Done $<.log)"

$(BUILD)/fuzz/%: sql-tests/fuzz/%.c sql-tests/fuzz/fuzz.h $(BUILD)/bloom.c
	@mkdir -p $(@D)
	$(CLANG) -std=c23 $(SANITIZER_FLAGS) -fsanitize=fuzzer -DSQLITE_CORE -I$(BUILD) -o $@ $< -lsqlite3 -lm

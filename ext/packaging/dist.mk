# The packages, which are all written to $(DIST). docs/install.md says how to use each.

DIST := $(BUILD)/dist

.PHONY: dist wheel npm bundle sources version

# The tarball, like bloom.c, is of the working tree: the tracked files, and any new sources. They are
# staged in a copy of git's index. With no changes, the commit gives it reproducible dates.
dist: $(BUILD)/bloom.c
	mkdir -p $(DIST)
	grep -v '^#line ' $< > $(DIST)/bloom.c
	cp ext/bloom.h LICENSE $(DIST)
	cp -p "$$(git rev-parse --git-path index)" $(BUILD)/index
	export GIT_INDEX_FILE="$(abspath $(BUILD))/index" && git add -u && git add $(SOURCES) $(HEADERS) && \
	  git archive --prefix=sqlite-bloom-$(VERSION)/ -o $(DIST)/sqlite-bloom-$(VERSION).tar.gz \
	  $$(git diff --cached --quiet && echo HEAD || git write-tree)

wheel:
	$(PYTHON) -m build --wheel --no-isolation --outdir $(DIST) ext/python

npm: $(BUILD)/wasm.js
	rm -rf $(BUILD)/npm
	$(MAKE) bundle OUTPUT_DIRECTORY=$(BUILD)/npm
	cp ext/node/package.json ext/node/index.* $(BUILD)/npm
	mkdir -p $(BUILD)/npm/filter $(DIST)
	cp $< $(addprefix ext/node/filter/,*.js index.d.ts package.json) $(BUILD)/npm/filter
	cp /usr/share/doc/wasi-libc/copyright $(BUILD)/npm/LICENSE.wasi-libc
	cd $(BUILD)/npm && npm pkg delete scripts devDependencies && npm pkg set version=$(VERSION) \
	  builtFor=$$(node -p 'process.platform + "-" + process.arch')
	npm pack $(abspath $(BUILD))/npm --pack-destination $(DIST)

# Inside a script, the module needs nothing of a bundler or a server.
$(BUILD)/wasm.js: $(BUILD)/filter.wasm
	echo "export const wasm = \"$$(base64 -w 0 $<)\";" > $@

# Debian 12 installs wasi-libc under the target's former name, wasm32-wasi, where clang 22 does not
# search. The host's include directory is searched last, only for xxhash.h. Unless __wasm_call_ctors
# is exported, the linker makes every export run the C library's exit code. aggressive-instcombine
# turns XXH3's 64-bit multiplications into calls of __multi3, which makes a URL key 15% slower.
$(BUILD)/filter.wasm: $(BRIDGE) $(CORE) $(HEADERS)
	@mkdir -p $(BUILD)
	$(CLANG) --target=wasm32-wasip1 -std=c23 -Wall -Wextra -O2 -fno-unroll-loops -flto -DNDEBUG \
	  -mllvm -opt-disable=aggressive-instcombine -Wl,-mllvm,-opt-disable=aggressive-instcombine \
	  -nostartfiles -isystem /usr/include/wasm32-wasi -L/usr/lib/wasm32-wasi \
	  -idirafter $(dir $(call find_header,xxhash.h,libxxhash-dev)) \
	  -Wl,--no-entry,--strip-all,--export=__wasm_call_ctors -o $@ $(BRIDGE) $(CORE)

# What a package holds besides its own code: the library and its licences.
bundle: $(BUILD)/$(LIBRARY)
	mkdir -p "$(OUTPUT_DIRECTORY)"
	cp $< LICENSE $(BUILD)/LICENSE.xxhash "$(OUTPUT_DIRECTORY)"

# What a source package needs in order to run `make bundle`.
sources:
	mkdir -p "$(OUTPUT_DIRECTORY)"
	tar cf - $(MAKEFILE_LIST) ext/packaging/amalgamate.awk ext/packaging/check_compiler.sh LICENSE \
	  $(SOURCES) $(HEADERS) | tar xf - -C "$(OUTPUT_DIRECTORY)"

version:
	@echo $(VERSION)

# Linters and test suites. docs/testing.md describes them.
PYTHON ?= /usr/bin/python3
NODE_MODULES := tests/node_modules/.package-lock.json
RUN_TESTS = TRACEKIT_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/runner/main.py $(TEST_OPTIONS)
E2E_TESTS := $(wildcard tests/e2e/test_*.py)
GUEST_TESTS := $(wildcard tests/guest/test_*.py)

# $(call chosen,FILES): with ONLY="a b", those whose path contains a or b.
chosen = $(if $(ONLY),$(sort $(foreach file,$(1),$(foreach word,$(ONLY), \
	$(if $(findstring $(word),$(file)),$(file))))),$(1))

.PHONY: lint lint-settings test test-unit test-kernels test-all test-sanitize test-arm64
.PHONY: node-modules test-compilers test-toolchains

node-modules: $(NODE_MODULES)
$(NODE_MODULES): tests/package-lock.json
	$(call say,NPM,tests/node_modules)
	$(Q)npm ci --prefix tests --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null

lint:
	$(Q)+tools/lint

lint-settings: $(GENERATED) \
		$(patsubst tools/bench/programs/%.bpf.c,$(GEN)/%.skel.h,$(wildcard tools/bench/programs/*.bpf.c))
	$(info $(BUILD))
	$(info $(subst -isystem $(GEN),-I$(GEN),$(ALL_CFLAGS)))
	$(info $(BPF_CFLAGS))
	@:

# A sanitized program cannot be static.
test: test-programs $(NODE_MODULES) $(if $(TRACEKIT_SANITIZE),,static)
	$(Q)$(RUN_TESTS) $(call chosen,$(E2E_TESTS) $(UNIT_TESTS))

test-unit: $(UNIT_TESTS) workloads
	$(Q)$(RUN_TESTS) $(call chosen,$(UNIT_TESTS))

test-kernels: all workloads
	$(Q)$(RUN_TESTS) $(call chosen,$(GUEST_TESTS))

test-all: test-programs $(NODE_MODULES) static
	$(Q)$(RUN_TESTS) $(call chosen,$(GUEST_TESTS) $(E2E_TESTS) $(UNIT_TESTS))

test-compilers:
	$(Q)$(RUN_TESTS) tests/toolchains/test_debian.py

test-toolchains:
	$(Q)$(RUN_TESTS) --jobs 1 $(call chosen,$(wildcard tests/toolchains/test_*.py))

# The runtimes are static because GCC's shared UBSan ignores log_path beside ASan.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_SUITE ?= test
test-sanitize:
	$(Q)TRACEKIT_SANITIZE=1 UBSAN_OPTIONS=print_stacktrace=1 $(MAKE) --no-print-directory \
		BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g1 $(SANITIZERS)' WERROR= \
		LDFLAGS='-static-libasan -static-libubsan' \
		TEST_OPTIONS='--allow-skips $(TEST_OPTIONS)' $(SANITIZE_SUITE)

test-arm64:
	$(Q)+$(PYTHON) -B tests/arm64/main.py --build $(BUILD)/arm64 $(ONLY)

include tests/fuzz/fuzz.mk

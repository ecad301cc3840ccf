# The tests of language runtimes, on the versions in tests/runtimes/versions. Needs micromamba.
.PHONY: test-runtimes
test-runtimes: all workloads
	$(Q)TRACEKIT_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B tests/runtimes/main.py $(ONLY)

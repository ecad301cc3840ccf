# Every tests/fuzz/fuzz_NAME.c is a libFuzzer target, with its seeds in tests/fuzz/seeds/NAME.
# They need the modules built by clang with coverage, so a second make does that in $(BUILD)/fuzz.
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_LIMITS := -timeout=20 -rss_limit_mb=2048 -close_fd_mask=3
FUZZ_MAKE = $(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=$(CLANG) WERROR= \
	CFLAGS='-O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link'

.PHONY: fuzz fuzz-seeds
fuzz:
	$(Q)+$(FUZZ_MAKE) $(FUZZ:%=fuzz-explore-%)
fuzz-seeds:
	$(Q)+$(FUZZ_MAKE) $(FUZZ:%=fuzz-replay-%)

FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/fuzz/*.c))
$(FUZZ_OBJECTS): private ALL_CFLAGS += -Wno-missing-prototypes
$(FUZZ_OBJECTS): | $(GENERATED)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(ARCHIVES)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) -fsanitize=fuzzer $(ALL_LDFLAGS) -o $@ $< -Wl,--start-group \
		$(ARCHIVES) -Wl,--end-group $(MODULE_LIBS) -lm

# $(call libfuzzer,OPTIONS): runs target $*. It adds what it finds to the first folder named.
libfuzzer = mkdir -p $(BUILD)/corpus/$* && log=$(BUILD)/$*.log && \
	if $< $(FUZZ_LIMITS) -artifact_prefix=$(BUILD)/$*- $(1) $(FUZZ_OPTIONS) \
		$(wildcard tests/fuzz/seeds/$*) >$$log 2>&1; \
	then echo "ok   fuzz/$*: $$(tail -n 1 $$log)"; \
	else tail -n 80 $$log; echo "FAIL fuzz/$*: see $$log"; exit 1; fi

fuzz-explore-%: $(BUILD)/fuzz_%
	$(Q)$(call libfuzzer,-max_total_time=$(FUZZ_SECONDS) $(BUILD)/corpus/$*)
fuzz-replay-%: $(BUILD)/fuzz_%
	$(Q)$(call libfuzzer,-runs=0)

# Every tests/unit/test_*.c is a cmocka program, and every tests/workloads/*.c a workload.
# A tests/workloads/*.mk adds to WORKLOADS those that need other compilers or flags.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/unit/support/*.c))
MODULE_LIBS = $(foreach a,$(ARCHIVES),$($(basename $(notdir $(a)))_LIBS))

$(BUILD)/lib/support.a: $(UNIT_SUPPORT)
$(UNIT_TESTS:$(BUILD)/unit/%=$(BUILD)/obj/tests/unit/%.o): | $(GENERATED)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/lib/support.a $(ARCHIVES)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $< -Wl,--start-group $(filter %.a,$^) \
		-Wl,--end-group $(MODULE_LIBS) -lcmocka -lm

# Workloads ignore CFLAGS: a sanitizer would change the calls that the tests count.
WORKLOAD_CFLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -O2 -g -pthread
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(WORKLOAD_CFLAGS) -o $@ $< $(WORKLOAD_LIBS)

include $(wildcard tests/workloads/*.mk)

.PHONY: test-programs workloads
workloads: $(WORKLOADS)
test-programs: all $(UNIT_TESTS) workloads

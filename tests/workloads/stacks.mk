STACKS_VARIANTS := debug_frame no_rules static other $(if $(filter x86,$(ARCH)),gold)
WORKLOADS += $(STACKS_VARIANTS:%=$(BUILD)/workloads/stacks_cases_%) \
	$(BUILD)/workloads/stacks_apple.so $(BUILD)/workloads/stacks_melon.so

# Or gcc would merge functions that differ only in name.
$(BUILD)/workloads/stacks_%: WORKLOAD_CFLAGS += -fno-ipa-icf

stacks_debug_frame_FLAGS := -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer
stacks_no_rules_FLAGS := $(stacks_debug_frame_FLAGS) -g0
stacks_static_FLAGS := -static -Wl,--no-warnings
stacks_gold_FLAGS := -fuse-ld=gold
# The same code at the same addresses, under another name.
stacks_other_FLAGS := -Dhot=wet

$(BUILD)/workloads/stacks_cases_%: tests/workloads/stacks_cases.c tests/workloads/stacks_spin.h
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(WORKLOAD_CFLAGS) $(stacks_$*_FLAGS) -o $@ $<

$(BUILD)/workloads/stacks_%.so: tests/workloads/stacks/plugin.c tests/workloads/stacks_spin.h
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(WORKLOAD_CFLAGS) -DPLUGIN_NAME=$* -shared -fPIC -o $@ $<

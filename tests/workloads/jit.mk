WORKLOADS += $(BUILD)/workloads/jit_bridge.so

$(BUILD)/workloads/jit_bridge.so: tests/workloads/jit/bridge.c tests/workloads/stacks_spin.h
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(WORKLOAD_CFLAGS) -shared -fPIC -o $@ $<

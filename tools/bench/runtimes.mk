bench-programs: $(BUILD)/workloads/jit_bridge.so

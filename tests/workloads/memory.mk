WORKLOADS += $(BUILD)/workloads/memory_leaks_cxx

$(BUILD)/workloads/memory_leaks_cxx: tests/workloads/memory_leaks.c
	$(call say,CXX,$@)
	@mkdir -p $(@D)
	$(Q)$(CXX) -x c++ -O2 -g -pthread -o $@ $<

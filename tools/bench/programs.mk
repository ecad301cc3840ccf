BENCH_PROGRAMS += $(BUILD)/bench/throws

$(BUILD)/bench/throws: tools/bench/programs/throws.cc
	$(call say,CXX,$<)
	@mkdir -p $(@D)
	$(Q)$(CXX) $(WARNINGS) -O2 -g -o $@ $<

$(BUILD)/bench/replay: $(BUILD)/lib/core.a
$(BUILD)/bench/replay $(BUILD)/bench/bare: BENCH_LIBS = -lbpf
$(BUILD)/obj/tools/bench/programs/bare.o: $(GEN)/bare.skel.h

$(BUILD)/bpf/bare.bpf.o: tools/bench/programs/bare.bpf.c
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

$(BUILD)/bench/flow_replay: $$(call archives_of,flow)
$(BUILD)/bench/flow_replay: BENCH_LIBS = $(call libs_of,flow)

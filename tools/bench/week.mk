$(BUILD)/obj/tools/bench/programs/week.o: | $(GENERATED)
$(BUILD)/bench/week: $(BUILD)/lib/stacksample.a $(BUILD)/lib/core.a
$(BUILD)/bench/week: BENCH_LIBS = -lsqlite3 -lz -lm

$(BUILD)/obj/tools/bench/programs/week.o: | $(GENERATED)
$(BUILD)/bench/week: $(call archives_of,recording)
$(BUILD)/bench/week: BENCH_LIBS = $(call libs_of,recording)

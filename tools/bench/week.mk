WEEK_PROGRAMS := week week_usage

$(WEEK_PROGRAMS:%=$(BUILD)/obj/tools/bench/programs/%.o): | $(GENERATED)
$(WEEK_PROGRAMS:%=$(BUILD)/bench/%): $(call archives_of,recording)
$(WEEK_PROGRAMS:%=$(BUILD)/bench/%): BENCH_LIBS = $(call libs_of,recording)

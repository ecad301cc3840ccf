# make bench [PARTS="flow linetime"] [QUICK=1]. PARTS=--help lists the parts.
# Every tools/bench/programs/*.c is a program; a tools/bench/*.mk adds what one of them links.
BENCH_SOURCES  := $(filter-out %.bpf.c,$(wildcard tools/bench/programs/*.c))
BENCH_PROGRAMS := $(BENCH_SOURCES:tools/bench/programs/%.c=$(BUILD)/bench/%)

$(BUILD)/bench/%: $(BUILD)/obj/tools/bench/programs/%.o
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $(LINK_INPUTS) $(BENCH_LIBS)

include $(wildcard tools/bench/*.mk)

.PHONY: bench bench-programs
bench-programs: all $(BENCH_PROGRAMS)

bench:
	$(Q)tools/deps build bench
	$(Q)$(MAKE) --no-print-directory bench-programs >&2
	$(Q)TRACEKIT_BUILD=$(BUILD) PYTHONPATH=tools /usr/bin/python3 -B -m bench \
		$(if $(QUICK),--quick) $(PARTS)

# As in flow.mk. Without PIE a jump table holds addresses, and with it offsets.
PROBES_COMPILERS := gcc $(if $(filter x86,$(ARCH)),clang)
PROBES_JUMPS := $(foreach c,$(PROBES_COMPILERS),$c-O0 $c-O2 $c-Os $c-nopie-O2)
PROBES_CALLS := $(foreach c,$(PROBES_COMPILERS),$c-O0 $c-O2)
WORKLOADS += $(PROBES_JUMPS:%=$(BUILD)/workloads/probes_jumps-%)
WORKLOADS += $(PROBES_CALLS:%=$(BUILD)/workloads/probes_calls-%)

define build_probes_workload
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(if $(filter gcc-%,$*),$(CC),$(CLANG)) $(WORKLOAD_CFLAGS) -$(lastword $(subst -, ,$*)) \
		$(if $(findstring nopie,$*),-fno-pie -no-pie) -o $@ $<
endef

$(BUILD)/workloads/probes_jumps-%: tests/workloads/probes_jumps.c
	$(build_probes_workload)

$(BUILD)/workloads/probes_calls-%: tests/workloads/probes_calls.c
	$(build_probes_workload)

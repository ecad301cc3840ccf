# The same functions from two compilers at three levels: flow_functions-gcc-O2 and so on.
FLOW_LEVELS := O0 O2 O3
FLOW_BUILDS := $(FLOW_LEVELS:%=gcc-%) $(if $(filter x86,$(ARCH)),$(FLOW_LEVELS:%=clang-%))
WORKLOADS += $(FLOW_BUILDS:%=$(BUILD)/workloads/flow_functions-%)

$(BUILD)/workloads/flow_functions-%: tests/workloads/flow_functions.c
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(if $(filter gcc-%,$*),$(CC),$(CLANG)) $(WORKLOAD_CFLAGS) -$(lastword $(subst -, ,$*)) -o $@ $<

$(BUILD)/workloads/flow_many: WORKLOAD_CFLAGS += -O0 -g0
$(BUILD)/workloads/orders: WORKLOAD_CFLAGS += -O1 -fdebug-prefix-map=$(CURDIR)=.
$(BUILD)/workloads/flow_waits: WORKLOAD_CFLAGS += -O1

HEAP_WALKERS := $(sort $(patsubst bpf/runtimes/%/walk.h,%,$(wildcard bpf/runtimes/*/walk.h)))
runtimes_HEADERS += $(GEN)/walker_list.h
BPF_CFLAGS += -I$(GEN)

$(patsubst %.c,$(BUILD)/bpf/%.o,$(notdir $(wildcard bpf/*/*.bpf.c))): | $(GEN)/walker_list.h

$(GEN)/walker_list.h: bpf/runtimes/.
	@mkdir -p $(@D)
	$(Q)printf '#include "bpf/runtimes/%s/walk.h"\n' $(HEAP_WALKERS) > $@
	$(Q)echo '#define HEAP_WALKERS(X) ${HEAP_WALKERS:%=X(%)}' >> $@

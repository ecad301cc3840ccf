flow_HEADERS := $(GEN)/flow.skel.h
$(eval $(call module,flow))
$(eval $(call command,flow,flow,calls core))

# libbpf's usdt.bpf.h includes <linux/errno.h>.
$(BUILD)/bpf/flow.bpf.o: BPF_CFLAGS += -idirafter /usr/include/$(shell $(CLANG) -print-multiarch)

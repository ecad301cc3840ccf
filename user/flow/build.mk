flow_HEADERS := $(GEN)/flow.skel.h
flow_LIBS := -ljson-c
flow_USES := calls export probes process requests runtimes stacks symbols waits
$(eval $(call module,flow))
$(eval $(call command,flow,flow))

# libbpf's usdt.bpf.h includes <linux/errno.h>. The linter needs this too, so it is for every file.
BPF_CFLAGS += -idirafter /usr/include/$(shell uname -m)-linux-gnu

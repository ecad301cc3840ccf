flow_HEADERS := $(GEN)/flow.skel.h
flow_LIBS := -ljson-c
flow_USES := calls export probes process requests stacks symbols waits
$(eval $(call module,flow))
$(eval $(call command,flow,flow))

# libbpf's usdt.bpf.h includes <linux/errno.h>. The linter needs this too, so it is for every file.
BPF_CFLAGS += -idirafter /usr/include/$(shell $(CC) -print-multiarch)

# The headers of the Perl that --lang perl can follow. Without them it says so when it is used.
SYSROOT := $(shell $(CC) -print-sysroot 2>/dev/null)
PERL_CORE ?= $(lastword $(wildcard $(SYSROOT)/usr/lib/$(TRIPLET)/perl/*/CORE))
$(BUILD)/obj/user/flow/functions/perl_build.o: ALL_CFLAGS += $(addprefix -isystem ,$(PERL_CORE))

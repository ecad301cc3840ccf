runtimes_USES := process symbols
runtimes_HEADERS := $(GEN)/runtime_list.h
include $(wildcard user/runtimes/*/build.mk)
$(eval $(call module,runtimes))

RUNTIME_NAMES := $(sort $(patsubst user/runtimes/%/runtime.c,%,$(wildcard user/runtimes/*/runtime.c)))

$(GEN)/runtime_list.h: user/runtimes/. $(wildcard user/runtimes/*/.)
	@mkdir -p $(@D)
	$(Q)for name in $(RUNTIME_NAMES); do echo "RUNTIME($$name)"; done > $@

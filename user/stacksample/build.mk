stacksample_LIBS := -lsqlite3 -lprotobuf-c -lz -lm
stacksample_HEADERS := $(if $(wildcard bpf/stacksample.bpf.c),$(GEN)/stacksample.skel.h)
stacksample_SOURCES :=

# The viewer adds to the three lists above; _SOURCES are C files generated in $(GEN).
include $(wildcard user/stacksample/viewer/*.mk)

$(eval $(call module,stacksample,$(stacksample_SOURCES)))
ifneq ($(and $(wildcard user/stacksample/main.c),$(wildcard user/stacksample/capture/sampler.c)),)
$(eval $(call command,stacksample,stacksample,$(if $(wildcard user/symbols/build.mk),symbols) core))
endif

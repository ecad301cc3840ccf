stacksample_LIBS := -lsqlite3 -lprotobuf-c -lz -lm
stacksample_HEADERS := $(GEN)/stacksample.skel.h $(GEN)/pprof.pb-c.h
stacksample_SOURCES := $(GEN)/pprof.pb-c.c

# The viewer adds to the three lists above; _SOURCES are C files generated in $(GEN).
include user/stacksample/viewer/viewer.mk

$(eval $(call module,stacksample,$(stacksample_SOURCES)))
$(eval $(call command,stacksample,stacksample,symbols core))

$(GEN)/%.pb-c.c $(GEN)/%.pb-c.h: user/stacksample/formats/%.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(GEN) $<

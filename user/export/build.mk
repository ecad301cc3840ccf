export_USES := profile recording
export_LIBS := -lprotobuf-c -lz -lm
export_HEADERS := $(GEN)/pprof.pb-c.h
$(eval $(call module,export,$(GEN)/pprof.pb-c.c))

$(GEN)/%.pb-c.c $(GEN)/%.pb-c.h: user/export/%.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(GEN) $<

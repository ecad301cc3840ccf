export_USES := profile
export_LIBS := -lprotobuf-c -lz -lm
export_HEADERS := $(GEN)/pprof.pb-c.h
$(eval $(call module,export,$(GEN)/pprof.pb-c.c $(GEN)/svg_script.c))

$(GEN)/%.pb-c.c $(GEN)/%.pb-c.h: user/export/%.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(GEN) $<

$(GEN)/svg_script.c: user/export/as_array.sh user/export/svg.js
	$(call say,EMBED,$@)
	@mkdir -p $(@D)
	$(Q)sh $< svg_script < user/export/svg.js > $@

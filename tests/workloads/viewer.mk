# It writes recordings with the recorder's own store, so it is built as the commands are.
$(BUILD)/workloads/viewer_script: $(BUILD)/obj/tests/workloads/viewer_script.o \
		$(call archives_of,recording)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $(LINK_INPUTS) $(call libs_of,recording)

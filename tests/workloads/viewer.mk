# It writes recordings with the recorder's own store, so it is built as the commands are.
$(BUILD)/workloads/viewer_script: $(BUILD)/obj/tests/workloads/viewer_script.o \
		$(BUILD)/lib/stacksample.a $(BUILD)/lib/core.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(stacksample_LIBS) $(core_LIBS)

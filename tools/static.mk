# make static: the same objects, linked into commands that need nothing of the machine.
STATIC_NAME    := tracekit-$(VERSION)-$(firstword $(subst -, ,$(TRIPLET)))
STATIC_DIR     := $(BUILD)/static/$(STATIC_NAME)
STATIC_ARCHIVE := $(STATIC_DIR).tar.gz
# What the shared libraries would have brought themselves.
STATIC_LIBS    := -lelf -lz -llzma -lbz2 -lzstd -lm
STRIP          ?= strip

.PHONY: static
static: $(STATIC_ARCHIVE)

# glibc warns of each function that could load a plug-in; overrides.c sees to it that none does.
$(STATIC_DIR)/bin/%: $(BUILD)/obj/user/$$($$*_DIR)/main.o $(BUILD)/obj/tools/static/overrides.o \
		$$(call archives_of,$$($$*_DIR))
	$(call say,STATIC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(ALL_LDFLAGS) -static -Wl,--wrap=dlopen,--wrap=iconv_open \
		-Wl,-Map=$(BUILD)/static/$*.map -o $@ $(LINK_INPUTS) \
		-Wl,--start-group $(call libs_of,$($*_DIR)) $(STATIC_LIBS) -Wl,--end-group \
		2>$(BUILD)/static/$*.log || { cat $(BUILD)/static/$*.log >&2; exit 1; }
	$(Q)$(STRIP) $@

$(STATIC_ARCHIVE): $(COMMANDS:%=$(STATIC_DIR)/bin/%) tools/static/licences LICENSE \
		docs/licences.md $(COMMANDS:%=docs/man/%.1)
	$(call say,TAR,$@)
	$(Q)rm -rf $(STATIC_DIR)/licences
	$(Q)tools/static/licences $(STATIC_DIR)/licences $(COMMANDS:%=$(BUILD)/static/%.map)
	$(Q)install -m 644 LICENSE docs/licences.md $(STATIC_DIR)
	$(Q)install -D -m 644 -t $(STATIC_DIR)/man $(COMMANDS:%=docs/man/%.1)
	$(Q)tar -C $(@D) --owner=0 --group=0 --sort=name -czf $@ $(STATIC_NAME)

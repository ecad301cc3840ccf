# Static, so that no loader adds reads of its own.
$(BUILD)/workloads/iotop_io: WORKLOAD_LIBS := -static

ifeq ($(ARCH),x86)
WORKLOADS += $(BUILD)/workloads/iotop_io32

# Debian keeps asm/ under the triplet, and its headers serve both widths.
$(BUILD)/workloads/iotop_io32: tests/workloads/iotop_io.c $(wildcard tests/workloads/iotop_*.h)
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(WORKLOAD_CFLAGS) -m32 -idirafter /usr/include/$(TRIPLET) -static -o $@ $<
endif

# Each directory under user/ describes itself in a build.mk; tests and packaging are included last.
VERSION := 0.1.0

BUILD   ?= build
CLANG   ?= clang
BPFTOOL ?= $(or $(shell tools/find-bpftool),bpftool)
CFLAGS  ?= -O2 -g

TRIPLET := $(shell $(CC) -dumpmachine)
ARCH    := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86)
GEN     := $(BUILD)/gen

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
INCLUDES := -Iuser -I. -isystem $(GEN)
DEFINES  := -D_GNU_SOURCE -DTRACEKIT_VERSION='"$(VERSION)"'
ALL_CFLAGS  = -std=gnu11 $(WARNINGS) -Wshadow -Wmissing-prototypes $(INCLUDES) $(DEFINES) \
	-fstack-protector-strong $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed -Wl,-z,relro,-z,now $(LDFLAGS)
BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g $(WARNINGS) -Wno-unused-parameter \
	-D__TARGET_ARCH_$(ARCH) -I. -fdebug-prefix-map=$(CURDIR)=. $(filter -I%,$(CPPFLAGS))
# Recent clang warns of this inside an older libbpf's BPF_CORE_READ.
BPF_CFLAGS += -Wno-unknown-warning-option -Wno-default-const-init-var-unsafe

ifndef V
Q := @
say = @printf '  %-6s %s\n' '$(1)' '$(2)'
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules

# $(call module,DIR,SOURCES BUILT IN $(GEN)): user/DIR, less its main.c, as an archive. A program
# takes from an archive only what it uses, which keeps walltime on libc alone.
define module
$(1)_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c, \
	$(wildcard user/$(1)/*.c user/$(1)/*/*.c))) $(patsubst $(GEN)/%.c,$(BUILD)/obj/gen/%.o,$(2))
ARCHIVES += $(BUILD)/lib/$(1).a
$(BUILD)/lib/$(1).a: $$($(1)_OBJECTS)
$$($(1)_OBJECTS) $(BUILD)/obj/user/$(1)/main.o: | $$$$($(1)_HEADERS)
GENERATED += $$($(1)_HEADERS)
endef

# The modules in $(1) and all that they use. DIR_USES lists those that a module calls, DIR_LIBS its
# libraries, and DIR_HEADERS the generated headers that it includes.
with_used = $(sort $(foreach m,$(1),$(m) $(call with_used,$($(m)_USES))))
archives_of = $(foreach m,$(call with_used,$(1) core),$(BUILD)/lib/$(m).a)
libs_of = $(foreach m,$(call with_used,$(1) core),$($(m)_LIBS))
LINK_INPUTS = $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group

# $(call command,NAME,DIR)
define command
COMMANDS += $(1)
$(1)_DIR := $(2)
$(BUILD)/bin/$(1): $(BUILD)/obj/user/$(2)/main.o $$$$(call archives_of,$(2))
	$$(call say,LINK,$$@)
	@mkdir -p $$(@D)
	$(Q)$$(CC) $$(CFLAGS) $$(ALL_LDFLAGS) -o $$@ $$(LINK_INPUTS) $$(call libs_of,$(2))
endef

include $(wildcard user/*/build.mk)

.PHONY: all clean
all: $(COMMANDS:%=$(BUILD)/bin/%)

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/gen/%.o: $(GEN)/%.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/lib/%.a:
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/libbpf.checked:
	@mkdir -p $(@D)
	$(Q)printf '#if LIBBPF_MAJOR_VERSION * 100 + LIBBPF_MINOR_VERSION < 101\n#error\n#endif\n' | \
		$(CC) $(CPPFLAGS) -include bpf/libbpf.h -E -o $@ -x c - 2>/dev/null || { echo >&2 \
		"This needs the headers of libbpf 1.1 or later; see docs/install.md."; exit 1; }

# Linking with bpftool drops the DWARF, which would otherwise be embedded in the command.
vpath %.bpf.c $(wildcard bpf/*/)
$(BUILD)/bpf/%.bpf.o: %.bpf.c | $(BUILD)/libbpf.checked
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $(@:.o=.full.o) $<
	$(Q)$(BPFTOOL) gen object $@ $(@:.o=.full.o)

$(GEN)/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf > $@

include $(wildcard tests/*.mk tools/*.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/bpf -name '*.d' 2>/dev/null)

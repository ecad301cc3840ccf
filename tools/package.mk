# Installing and packaging. docs/install.md describes the targets.
PREFIX      ?= /usr/local
BIN_DIR     ?= $(PREFIX)/bin
MAN_DIR     ?= $(PREFIX)/share/man/man1
DOC_DIR     ?= $(PREFIX)/share/doc/tracekit
BASH_DIR    ?= $(PREFIX)/share/bash-completion/completions
ZSH_DIR     ?= $(PREFIX)/share/zsh/site-functions
SYSTEMD_DIR ?= $(PREFIX)/lib/systemd/system

UNIT     := tracekit-recorder.service
LICENCES := LICENSE
# These keep their layout, so that the links between them work.
TOP_DOCS  = README.md $(LICENCES)
PAGES    := $(wildcard docs/*.md)
IMAGES   := $(wildcard docs/images/*)

# $(call installed,FOLDER,FILES): where they go, quoted for the shell.
installed = $(foreach file,$(notdir $(2)),"$(DESTDIR)$(1)/$(file)")
# $(call put,MODE,FOLDER,FILES)
put = $(if $(3),install -D -m $(1) -t "$(DESTDIR)$(2)" $(3))

.PHONY: install uninstall deb test-package

install: all
	$(Q)$(call put,755,$(BIN_DIR),$(COMMANDS:%=$(BUILD)/bin/%))
	$(Q)$(call put,644,$(MAN_DIR),$(COMMANDS:%=docs/man/%.1))
	$(Q)$(call put,644,$(DOC_DIR),$(TOP_DOCS))
	$(Q)$(call put,644,$(DOC_DIR)/docs,$(PAGES))
	$(Q)$(call put,644,$(DOC_DIR)/docs/images,$(IMAGES))
	$(Q)$(call put,644,$(ZSH_DIR),tools/completions/_tracekit)
	$(Q)for file in $(call installed,$(BASH_DIR),$(COMMANDS)); do \
		install -D -m 644 tools/completions/tracekit.bash "$$file" || exit; done
	$(Q)sed 's|@BIN_DIR@|$(BIN_DIR)|' tools/systemd/$(UNIT).in | \
		install -D -m 644 /dev/stdin $(call installed,$(SYSTEMD_DIR),$(UNIT))

uninstall:
	$(Q)rm -f $(call installed,$(BIN_DIR),$(COMMANDS)) \
		$(call installed,$(MAN_DIR),$(COMMANDS:=.1)) \
		$(call installed,$(DOC_DIR),$(TOP_DOCS)) $(call installed,$(DOC_DIR)/docs,$(PAGES)) \
		$(call installed,$(DOC_DIR)/docs/images,$(IMAGES)) \
		$(call installed,$(ZSH_DIR),_tracekit) $(call installed,$(BASH_DIR),$(COMMANDS)) \
		$(call installed,$(SYSTEMD_DIR),$(UNIT))
	$(Q)for folder in $(foreach sub,docs/images docs/ /,"$(DESTDIR)$(DOC_DIR)/$(sub)"); do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder" || exit; done

deb:
	$(Q)tools/deps build package
	$(Q)tools/make-deb $(VERSION) $(BUILD)/deb

test-package: deb
	$(Q)$(RUN_TESTS) $(call chosen,$(wildcard tests/package/test_*.py))

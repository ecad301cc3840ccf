calls_HEADERS := $(GEN)/syscall_names.h $(GEN)/syscall_names_32.h $(GEN)/errno_names.h \
	$(GEN)/signal_names.h
$(eval $(call module,calls))

$(GEN)/syscall_names.h:
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) -dM -E -include asm/unistd.h -x c /dev/null | LC_ALL=C sort | sed -nE \
		-e '/__NR_(syscalls|arch_specific_syscall) /d' \
		-e 's/^#define __NR_([a-z0-9_]+) .*/[__NR_\1] = "\1",/p' > $@
	$(Q)test -s $@

# Only x86 ships the numbers of its 32-bit calls.
$(GEN)/syscall_names_32.h:
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) -dM -E $(if $(filter x86,$(ARCH)),-include asm/unistd_32.h) -x c /dev/null | \
		LC_ALL=C sort | sed -nE 's/^#define __NR_([a-z0-9_]+) ([0-9]+)$$/[\2] = "\1",/p' > $@

# Aliases such as EWOULDBLOCK and SIGCLD are defined by another name, and so are left out.
$(GEN)/errno_names.h:
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) -dM -E -include errno.h -x c /dev/null | LC_ALL=C sort | \
		sed -nE 's/^#define (E[A-Z0-9]+) [0-9]+$$/[\1] = "\1",/p' > $@

$(GEN)/signal_names.h:
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) -dM -E -include asm/signal.h -x c /dev/null | LC_ALL=C sort | sed -nE \
		-e '/ SIG(IOT|UNUSED|RTMIN|STKSZ) /d' -e 's/^#define (SIG[A-Z0-9]+) ([0-9]+)$$/[\2] = "\1",/p' > $@

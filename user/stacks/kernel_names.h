/*
 * Asks the kernel for the names of its addresses. It knows its modules and BPF programs as they are
 * now, and where each function ends; /proc/kallsyms has no sizes, and is slow to read.
 */
#pragma once

#include <stdbool.h>

#include "bpf/stacks/stacks.h"

struct kernel_name {
    char function[STACK_SYMBOL_BYTES]; /* the module, if no function is there */
    char module[STACK_SYMBOL_BYTES];   /* "[kernel]", "[ext4]" and so on */
};

struct kernel_names {
    int program_fd;
    const char *answer; /* the program's global */
};

void kernel_names_find(const struct kernel_names *names, __u64 address, struct kernel_name *name);
/* From "ext4_read+0x12/0x80 [ext4]", or from an address that the kernel could not name. */
void kernel_name_parse(const char *text, struct kernel_name *name);

/* Whether a function serves an interrupt, hard or soft; and whether an idle CPU stops in it. */
bool kernel_name_is_interrupt(const char *function);
bool kernel_name_is_halt(const char *function);

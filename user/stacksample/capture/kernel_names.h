/*
 * Asks the kernel for the names of its addresses. It knows its modules and BPF programs as they are
 * now, and where each function ends; /proc/kallsyms has no sizes, and is slow to read.
 */
#pragma once

#include "bpf/stacksample/stacksample.h"

struct kernel_name {
    char function[SAMPLE_SYMBOL_BYTES]; /* the module, if no function is there */
    char module[SAMPLE_SYMBOL_BYTES];   /* "[kernel]", "[ext4]" and so on */
};

struct kernel_names {
    int program_fd;
    const char *answer; /* the program's global */
};

void kernel_names_find(const struct kernel_names *names, __u64 address, struct kernel_name *name);
/* From "ext4_read+0x12/0x80 [ext4]", or from an address that the kernel could not name. */
void kernel_name_parse(const char *text, struct kernel_name *name);

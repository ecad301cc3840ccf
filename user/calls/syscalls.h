/* The syscalls of this architecture, by the index that records carry. */
#pragma once

#include "calls/specs.h"

struct syscall {
    char name[32]; /* as strace spells it; "syscall_0x1f0" for a number with no name */
    unsigned traits;
    unsigned char args[CALL_ARGS]; /* six A_HEX for a call that has no spec */
    bool is_named, is_compat;
};

/* Any index is safe. */
const struct syscall *syscall_at(unsigned index);

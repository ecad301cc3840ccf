/* When a uretprobe, which replaces a function's return address, can do no harm. */
#pragma once

#include <sys/types.h>

#include "probes/code.h"

/*
 * Whether nothing can look at the return address while it is replaced: the function never reads it,
 * makes no syscall, and calls only functions of its own kind, none of them recursive.
 */
bool returns_are_private(const struct function_code *code, struct instruction_decoder *decoder);

/* Whether a seccomp filter could refuse the syscall with which this kernel ends a uretprobe. */
bool returns_can_be_filtered(void);
/* Whether a process has a shadow stack, which only some kernels keep in step with a uretprobe. */
bool returns_are_shadowed(pid_t pid);

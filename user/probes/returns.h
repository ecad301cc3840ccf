/* When a uretprobe, which replaces a function's return address, can do no harm. */
#pragma once

#include <sys/types.h>

#include "probes/code.h"
#include "probes/files.h"

/*
 * Whether nothing can look at the return address while it is replaced: the function never reads it,
 * makes no syscall, and calls only functions of its own kind, none of them recursive.
 */
bool returns_are_private(const struct function_code *code, struct instruction_decoder *decoder);

/*
 * A signal handler may run inside any function. With a uretprobe in place it kills the process if
 * it throws, or calls another such function from an alternate stack. These say whether one could
 * run: in a process as it is now, or at any time in a program that has these libraries.
 */
bool returns_meet_handlers_in_process(pid_t pid);
bool returns_meet_handlers_in_file(const struct probe_file *file, const struct probe_files *files);

/* Whether a seccomp filter could refuse the syscall with which this kernel ends a uretprobe. */
bool returns_can_be_filtered(void);
/*
 * Whether a process has a shadow stack, which only some kernels keep in step with a uretprobe or
 * with a call that they emulate.
 */
bool returns_are_shadowed(pid_t pid);

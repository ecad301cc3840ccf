/*
 * Chooses between the two kinds of program in bpf/core/syscall_hooks.bpf.h. The BTF kind is
 * cheaper, but a kernel that runs it preemptibly skips it while another task is preempted inside
 * it. TRACEKIT_SYSCALL_HOOKS=btf or classic in the environment overrides the choice.
 */
#pragma once

#include <stdbool.h>

struct bpf_link;
struct bpf_object;
struct bpf_program;

/* Before the load: keeps one kind of program, or neither if the command wants none. */
void syscall_hooks_choose(struct bpf_object *object, bool are_wanted);
/* The same for the pair of SYSCALL_HOOKS_NAMED(). `prefix` ends with its underscore. */
void syscall_hooks_choose_named(struct bpf_object *object, const char *prefix, bool are_wanted);
bool syscall_hooks_is_classic(const struct bpf_program *program);
/* NULL sets errno. */
struct bpf_link *syscall_hooks_attach_classic(const struct bpf_program *program);

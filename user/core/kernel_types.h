/*
 * The kernel's BTF, read once. libbpf would search all of it for every type that a program reads
 * and every tracepoint that it names, a large part of a tool's start. So one pass finds them
 * all, and libbpf is given the IDs and a small BTF of just those types.
 *
 * In the environment, TRACEKIT_BTF=whole leaves the types to libbpf. For tests, TRACEKIT_BTF=empty
 * spoils the small BTF, and TRACEKIT_WITHOUT=NAME,... hides types, as if the kernel were older.
 */
#pragma once

#include <stdbool.h>

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"
#define KERNEL_TYPES_CHOICE "TRACEKIT_BTF"

struct bpf_object;
struct bpf_program;
struct btf;

/* NULL sets errno. It lasts until kernel_types_forget(). */
const struct btf *kernel_types(void);
/* Whether there is a type of this name and BTF_KIND_*. */
bool kernel_types_have(const char *name, unsigned kind);
void kernel_types_forget(void);
/* Whether libbpf gets the small BTF. */
bool kernel_types_are_cut(void);

/* For btf_custom_path. */
const char *kernel_types_subset_path(void);
/* Between the open and the load. Returns 0 or a negative errno. */
int kernel_types_prepare(struct bpf_object *object);

/* The rest come after that. A tracepoint or iterator that the load needs and the kernel lacks, or
 * NULL. */
const char *kernel_types_missing_hook(struct bpf_object *object);
/* For attach_btf_id; 0 if the program has no such hook. */
unsigned kernel_types_hook_id(const struct bpf_program *program);

/* What bpf/core/files.bpf.h needs. Zeroes where the kernel cannot cast. */
struct kernel_cast {
    unsigned function_id, kiocb_id;
};
struct kernel_cast kernel_types_cast(void);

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
struct bpf_object_open_opts;
struct btf;

/* NULL sets errno. It lasts until kernel_types_forget(). */
const struct btf *kernel_types(void);
/* Whether there is a type of this name and BTF_KIND_*. */
bool kernel_types_have(const char *name, unsigned kind);
void kernel_types_forget(void);
/* Whether libbpf gets the small BTF. */
bool kernel_types_are_cut(void);

/* Every BPF object is opened with these. Its programs cannot use bpf_core_type_id_kernel(). */
const struct bpf_object_open_opts *kernel_types_open_options(void);
/* Between the open and the load. Returns 0 or a negative errno. */
int kernel_types_prepare(struct bpf_object *object);
/* After that: a tracepoint or iterator that the load needs and the kernel lacks, or NULL. */
const char *kernel_types_missing_hook(struct bpf_object *object);

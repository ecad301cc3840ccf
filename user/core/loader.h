/* What every use of libbpf needs: checks, short errors, iterators and the kernel's skip counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/out.h"

struct bpf_link;
struct bpf_object;
struct bpf_object_skeleton;
struct core_config;

/* Checks privileges and BTF, and keeps libbpf quiet unless --verbose. Explains a failure. */
int loader_prepare(void);
/* Prints "cannot ACTION", the cause and a remedy. Returns `error`, a negative errno. */
int loader_explain(const char *action, int error);

/*
 * Explains a failure. If the small BTF of kernel_types.h may be its cause, the program starts anew
 * with the whole one, since libbpf loads an object only once. So nothing lasting comes before this.
 */
int loader_load(struct bpf_object_skeleton *skeleton, struct core_config *config);

/* Runs an iterator once, and appends what it writes to `output`, which may be NULL. */
int loader_run_iterator(struct bpf_link *link, struct out *output);

/* How often the kernel skipped the object's programs. Bystanders count, so it is an upper bound. */
uint64_t loader_count_skipped(struct bpf_object *object);

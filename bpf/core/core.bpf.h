/* The start of every BPF object: libbpf's headers and the globals that the core sets. */
#pragma once

#include "bpf/core/core.h"
#include "vmlinux/task.h"

/* Tells bpf_tracing.h that registers have the kernel's names, and not the user ABI's. */
#define __VMLINUX_H__
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = PROGRAM_LICENSE;

const volatile struct core_config core_config;
struct core_state core_state;

/*
 * The only atomic that arm64 compiles before 5.18. From clang 20, __sync_fetch_and_add() also
 * fetches when its result is unused.
 */
#define atomic_add(counter, value) ((void)__atomic_fetch_add(counter, value, __ATOMIC_RELAXED))

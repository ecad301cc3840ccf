/* A thread's state under uprobes. A kernel may be built without them. */
#pragma once

#include "vmlinux/task.h"

struct return_instance {
    unsigned long stack, orig_ret_vaddr;
    struct return_instance *next;
} KERNEL_TYPE;

struct uprobe_task {
    struct return_instance *return_instances;
    unsigned long vaddr, xol_vaddr;
} KERNEL_TYPE;

struct xol_area {
    unsigned long vaddr;
} KERNEL_TYPE;

struct task_struct___uprobes {
    struct uprobe_task *utask;
} KERNEL_TYPE;

struct mm_struct___uprobes {
    struct uprobes_state {
        struct xol_area *xol_area;
    } KERNEL_TYPE uprobes_state;
} KERNEL_TYPE;

/*
 * The file behind a descriptor. A pointer whose type the verifier knows is read with a plain load,
 * which is far cheaper than a helper's copy. Only a cast gives such a pointer here, so the hot
 * paths come in two forms, and `is_typed` is a constant that says which.
 */
#pragma once

#include "bpf/core/core.bpf.h"
#include "vmlinux/fs.h"

/* user/core/sections.c turns this call into one of the kernel's bpf_rdonly_cast. */
static void *(*const rdonly_cast)(u64 address, u32 type_id) = (void *)CAST_PLACEHOLDER;

/* Calls `function` with a last argument `is_typed`. The verifier drops the other form. */
#define IN_CHEAPEST_FORM(function, ...)                                                            \
    (core_config.kiocb_type_id ? function(__VA_ARGS__, true) : function(__VA_ARGS__, false))

#define FIELD(is_typed, pointer, field)                                                            \
    ((is_typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline struct file *find_file(struct task_struct *task, u32 fd, const bool is_typed)
{
    struct fdtable *table = task->files->fdt;
    u64 slot = (u64)table->fd + fd * sizeof(struct file *);
    struct file *file = NULL;

    if (fd >= table->max_fds)
        return NULL;
    /* Only a struct can be cast to, and this one starts with a pointer to a file. */
    if (is_typed)
        return ((struct kiocb *)rdonly_cast(slot, core_config.kiocb_type_id))->ki_filp;
    bpf_probe_read_kernel(&file, sizeof(file), (void *)slot);
    return file;
}

static __always_inline struct file *file_of(struct task_struct *task, u32 fd)
{
    return find_file(task, fd, false);
}

/* The command lines of processes that may be gone before user space can read them. */
#pragma once

#include "bpf/iotop/settings.bpf.h"

static __always_inline void send_title_in(struct task_struct *task, const struct io_owner *owner,
                                          u64 size_bytes, bool is_one_string, const u32 room_bytes)
{
    struct io_title_record *record =
        ring_reserve(RECORD_IO_TITLE, sizeof(*record) + room_bytes, RING_PART);
    long length;

    /* Nothing may be read before this test, or 6.1's verifier loses track of the record. */
    if (!record)
        return;

    const void *text = (const void *)task->mm->arg_start;
    COPY_LARGE(&record->owner, owner);
    OPAQUE(size_bytes);
    if (size_bytes > room_bytes)
        size_bytes = room_bytes;
    if (is_one_string)
        length = bpf_probe_read_user_str(record->text, room_bytes, text);
    else
        length = bpf_probe_read_user(record->text, size_bytes, text) ?: (long)size_bytes;
    record->header.detail = length > 0 ? length : 0;
    ring_submit(record);
}

static __always_inline void send_title_of(struct task_struct *task, const struct io_owner *owner)
{
    u64 end = task->mm->arg_end, size_bytes = end - task->mm->arg_start;
    char last = 0;

    /* A new title that is longer than the arguments were runs on over their last NUL. */
    bpf_probe_read_user(&last, 1, (const void *)(end - 1));
    if (size_bytes <= TITLE_SHORT_BYTES && !last)
        send_title_in(task, owner, size_bytes, false, TITLE_SHORT_BYTES);
    else
        send_title_in(task, owner, size_bytes, last, TITLE_MAX_BYTES);
}

static __always_inline void send_title(struct task_struct *task)
{
    struct io_owner owner;

    io_describe(task, &owner);
    send_title_of(task, &owner);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    if (is_target(task))
        send_title(task);
    return 0;
}

/* A process that is killed never calls exit_group. An action starts with its handler. */
SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int number, void *details, void *action)
{
    struct task_struct *task = current_target();
    u64 handler = 0;

    if (!task || task->pid != task->tgid || !task->mm)
        return 0;
    bpf_probe_read_kernel(&handler, sizeof(handler), action);
    if (!handler)
        send_title(task);
    return 0;
}

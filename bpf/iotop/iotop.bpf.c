/* iotop-bpf. Calls are summed per thread; only exits, names and block requests use the rings. */
#include "bpf/io/readings.bpf.h"
#include "bpf/iotop/titles.bpf.h"
#include "bpf/iotop/files.bpf.h"
#include "bpf/iotop/calls.bpf.h"
#include "bpf/iotop/uring.bpf.h"
#include "bpf/iotop/block.bpf.h"

static __always_inline void io_task_sleeps(struct task_struct *task)
{
    time_any_sync(task);
}

static __always_inline void io_process_exits(struct task_struct *task, const struct io_owner *owner)
{
    if (config.has_titles && task->mm)
        send_title_of(task, owner);
}

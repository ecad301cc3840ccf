#include "iotop/titles.h"

#include <string.h>

#include "bpf/iotop/iotop.h"
#include "process/procfs.h"

struct title_times {
    uint64_t comm_ns;
    uint64_t alive_tick, read_tick;
};

struct processes *titles_new(void)
{
    return processes_new(&(struct processes_options){.data_bytes = sizeof(struct title_times)});
}

struct process *titles_get(struct processes *titles, const struct io_owner *owner)
{
    /* The table takes a start of 0 for one that is unknown. */
    struct process *process = processes_get(titles, (pid_t)owner->pid, owner->process_start_ns + 1);

    if (process)
        process->is_kernel_thread = owner->is_kernel_thread;
    return process;
}

void title_rename(struct process *process, const struct io_owner *owner)
{
    struct title_times *times = process->data;

    if (owner->seen_ns < times->comm_ns)
        return;
    times->comm_ns = owner->seen_ns;
    memcpy(process->comm, owner->process_comm, COMM_BYTES - 1);
}

void title_note_alive(struct process *process, uint64_t tick)
{
    struct title_times *times = process->data;
    bool is_first_sight = !times->alive_tick;

    times->alive_tick = tick;
    if (is_first_sight)
        title_refresh(process, tick);
}

void title_refresh(struct process *process, uint64_t tick)
{
    struct title_times *times = process->data;

    if (process->is_kernel_thread || times->alive_tick != tick || times->read_tick == tick)
        return;
    times->read_tick = tick;
    procfs_read_cmdline(process, NULL, TITLE_MAX_BYTES);
}

const char *process_short_title(const struct process *process)
{
    const char *title = process->cmdline;

    if (!title || title[0] != '/')
        return title;

    const char *name = (const char *)memrchr(title, '/', strcspn(title, " ")) + 1;
    return *name && *name != ' ' ? name : title;
}

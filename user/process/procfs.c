#include "process/procfs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"

#define PF_KTHREAD 0x00200000

/* As proc(5) numbers them. */
enum stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_START_TICKS = 22,
    STAT_START_STACK = 28,
};

int procfs_parse_stat(const char *text, struct process_stat *stat)
{
    uint64_t fields[STAT_START_STACK + 1], tick_ns = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
    const char *open = strchr(text, '('), *close = strrchr(text, ')'), *at = close;

    for (size_t field = STAT_STATE; at && field < ARRAY_LEN(fields); field++)
        if ((at = strchr(at + 1, ' ')))
            fields[field] = strtoull(at, NULL, 10);
    if (!at || !open || open > close)
        return -EINVAL;

    uint64_t now_ns = clock_kernel_ns();
    uint64_t age_ns = (uint64_t)clock_read_ns(CLOCK_BOOTTIME) - fields[STAT_START_TICKS] * tick_ns;
    *stat = (struct process_stat){.parent = (pid_t)fields[STAT_PARENT],
                                  .start_ns = now_ns - min_u64(now_ns, age_ns),
                                  .cpu_ns = (fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS]) *
                                            tick_ns,
                                  .start_stack = fields[STAT_START_STACK],
                                  .is_kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD};
    snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(close - open - 1), open + 1);
    return 0;
}

int procfs_read_stat(pid_t pid, struct process_stat *stat)
{
    char text[1024];
    ssize_t length = proc_read_text(pid, "stat", text, sizeof(text));

    return length < 0 ? (int)length : procfs_parse_stat(text, stat);
}

static int read_directly(pid_t pid, size_t most_bytes, struct out *words)
{
    char *room = out_reserve(words, most_bytes + 1);
    ssize_t length = room ? proc_read_text(pid, "cmdline", room, most_bytes + 1) : -ENOMEM;

    if (length < 0)
        return (int)length;
    out_commit(words, room + length);
    return 0;
}

int procfs_read_cmdline(struct process *process, struct process_reader *reader, size_t most_bytes)
{
    struct process_memory memory = {.reader = reader, .pid = process->pid};
    struct out words = OUT_MEMORY;
    int error = reader ? process_memory_read_proc(&memory, "cmdline", most_bytes, &words)
                       : read_directly(process->pid, most_bytes, &words);

    if (!error)
        process_set_cmdline(process, words.data, words.size_bytes);
    out_free(&words);
    return error;
}

struct process *procfs_add_process(struct processes *processes, pid_t pid,
                                   struct process_reader *reader, size_t cmdline_bytes)
{
    struct process *process = processes_add(processes, pid, 0);
    struct process_stat stat;

    if (!process || procfs_read_stat(pid, &stat))
        return process;
    process->parent = stat.parent;
    process->start_ns = stat.start_ns;
    process->is_kernel_thread = stat.is_kernel_thread;
    memcpy(process->comm, stat.comm, sizeof(process->comm));
    procfs_read_cmdline(process, reader, cmdline_bytes);
    return process;
}

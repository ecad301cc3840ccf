#include "process/processes.h"

#include <stdlib.h>
#include <string.h>

struct processes {
    struct processes_options options;
    struct table *by_pid; /* -> the newest struct process * */
    uint64_t last_serial;
};

struct processes *processes_new(const struct processes_options *options)
{
    struct processes *processes = malloc(sizeof(*processes));

    if (!processes)
        return NULL;
    *processes =
        (struct processes){*options, table_new(sizeof(pid_t), sizeof(struct process *)), 0};
    if (processes->by_pid)
        return processes;
    free(processes);
    return NULL;
}

static void end_program(struct process *process)
{
    const struct processes_options *options = &process->table->options;

    if (options->program_ends)
        options->program_ends(options->context, process);
    free(process->cmdline);
    process->cmdline = NULL;
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    for (struct table_cursor at = {0}; table_next(processes->by_pid, &at);) {
        for (struct process *process = *(struct process **)at.value, *earlier; process;
             process = earlier) {
            earlier = process->earlier;
            end_program(process);
            free(process);
        }
    }
    table_free(processes->by_pid);
    free(processes);
}

struct process *processes_find(const struct processes *processes, pid_t pid)
{
    struct process **process = table_find(processes->by_pid, &pid);

    return process ? *process : NULL;
}

struct process *processes_next(const struct processes *processes, struct table_cursor *cursor)
{
    return table_next(processes->by_pid, cursor) ? *(struct process **)cursor->value : NULL;
}

struct process *processes_add(struct processes *processes, pid_t pid, uint64_t start_ns)
{
    struct process *process = calloc(1, sizeof(*process) + processes->options.data_bytes);
    struct process **newest = process ? table_insert(processes->by_pid, &pid) : NULL;

    if (!newest) {
        free(process);
        return NULL;
    }
    *process = (struct process){.pid = pid,
                                .start_ns = start_ns,
                                .serial = ++processes->last_serial,
                                .data = process + 1,
                                .table = processes,
                                .earlier = *newest,
                                .references = 1};
    *newest = process;
    return process;
}

struct process *processes_get(struct processes *processes, pid_t pid, uint64_t start_ns)
{
    struct process *process = processes_find(processes, pid);

    while (process && process->start_ns && process->start_ns != start_ns)
        process = process->earlier;
    if (!process)
        return processes_add(processes, pid, start_ns);
    process->start_ns = start_ns;
    process_hold(process);
    return process;
}

struct process *process_fork(struct process *parent, pid_t pid, uint64_t start_ns)
{
    struct process *child = processes_add(parent->table, pid, start_ns);

    if (!child)
        return NULL;
    child->parent = parent->pid;
    child->cgroup_id = parent->cgroup_id;
    memcpy(child->comm, parent->comm, sizeof(child->comm));
    child->cmdline = parent->cmdline ? strdup(parent->cmdline) : NULL;
    return child;
}

void process_hold(struct process *process)
{
    process->references++;
}

void process_release(struct process *process)
{
    if (!process || --process->references)
        return;
    end_program(process);

    struct table *by_pid = process->table->by_pid;
    struct process **newest = table_find(by_pid, &process->pid), **link = newest;
    while (*link != process)
        link = &(*link)->earlier;
    *link = process->earlier;
    if (!*newest)
        table_remove(by_pid, &process->pid);
    free(process);
}

void process_exec(struct process *process)
{
    end_program(process);
    process->serial = ++process->table->last_serial;
}

void process_set_cmdline(struct process *process, const char *words, size_t size_bytes)
{
    /* A process that retitles itself pads what is left of the old title. */
    while (size_bytes && (!words[size_bytes - 1] || words[size_bytes - 1] == ' '))
        size_bytes--;

    char *cmdline = size_bytes ? realloc(process->cmdline, size_bytes + 1) : NULL;
    if (!cmdline)
        return;
    for (size_t i = 0; i < size_bytes; i++)
        cmdline[i] = (char)(words[i] ? words[i] : ' ');
    cmdline[size_bytes] = '\0';
    process->cmdline = cmdline;
    process->cmdline_count++;
}

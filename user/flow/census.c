#include "flow/census.h"

#include <stdlib.h>

#include "bpf/flow/flow.h"
#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "flow.skel.h"
#include "process/procfs.h"

#define COMMAND_BYTES 1024

struct census {
    struct event_sink sink;
    struct process_reader *reader;
    struct processes *processes; /* the living, each with one reference */
};

/* If memory is short, a process merely goes without its past. */
static void introduce(struct census *census, uint32_t pid, uint64_t mono_ns, unsigned flags)
{
    const struct process *process =
        processes_find(census->processes, (pid_t)pid)
            ? NULL
            : procfs_add_process(census->processes, (pid_t)pid, census->reader, COMMAND_BYTES);

    if (!process)
        return;

    const char *command = process->cmdline ? process->cmdline : process->comm;
    struct event found = {EVENT_PROCESS_FOUND,
                          flags,
                          .pid = pid,
                          .mono_ns = mono_ns,
                          .value = process->parent,
                          .text = command,
                          .text_bytes = strlen(command)};
    if (process->start_ns)
        found.duration_ns = mono_ns - min_u64(mono_ns - 1, process->start_ns);
    census->sink.take(census->sink.context, &found);
}

static int introduce_targets(struct census *census, struct bpf_link *iterator, unsigned flags)
{
    struct out pids = OUT_MEMORY;
    int error = loader_run_iterator(iterator, &pids);

    for (size_t i = 0; !error && i < pids.size_bytes / sizeof(uint32_t); i++)
        introduce(census, ((const uint32_t *)pids.data)[i], clock_kernel_ns(), flags);
    out_free(&pids);
    return error ? loader_explain("list the processes", error) : 0;
}

struct census *census_new(struct tracer *tracer, struct flow_bpf *bpf, bool has_named_targets,
                          struct event_sink sink)
{
    struct bpf_link *iterator = bpf_program__attach_iter(bpf->progs.list_processes, NULL);

    if (tracer_keep_link(tracer, iterator, "list the processes"))
        return NULL;

    struct census *census = malloc(sizeof(*census));
    if (census)
        *census = (struct census){sink, process_reader_new(),
                                  processes_new(&(struct processes_options){0})};
    if (!census || !census->reader || !census->processes) {
        log_no_memory();
    } else if (tracer_launch(tracer)) {
        introduce(census, (uint32_t)launch_pid(tracer_launch(tracer)), clock_kernel_ns(), 0);
        return census;
    } else if (!introduce_targets(census, iterator, has_named_targets ? 0 : IS_BYSTANDER)) {
        return census;
    }
    census_free(census);
    return NULL;
}

void census_free(struct census *census)
{
    if (!census)
        return;
    processes_free(census->processes);
    process_reader_free(census->reader);
    free(census);
}

void census_take(void *context, const struct event *event)
{
    struct census *census = context;

    if (event->pid)
        introduce(census, event->pid, event->mono_ns, 0);
    if (event->type == EVENT_FORK && !processes_find(census->processes, (pid_t)event->value))
        processes_add(census->processes, (pid_t)event->value, event->mono_ns);
    else if (event->type == EVENT_PROCESS_EXIT)
        process_release(processes_find(census->processes, (pid_t)event->pid));
    census->sink.take(census->sink.context, event);
}

void census_finish(struct census *census, uint64_t mono_ns)
{
    const struct process *process;
    struct process_stat stat;

    for (struct table_cursor at = {0}; (process = processes_next(census->processes, &at));)
        if (!procfs_read_stat(process->pid, &stat))
            census->sink.take(census->sink.context,
                              &(struct event){EVENT_PROCESS_RUNS_ON, .pid = (uint32_t)process->pid,
                                              .mono_ns = mono_ns, .duration_ns = stat.cpu_ns});
}

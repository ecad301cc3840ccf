#include "process/tracker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "bpf/core/records.h"
#include "core/clock.h"
#include "process/cgroup_names.h"
#include "process/procfs.h"
#include "process/tracked.h"

/* A process is still sampled for a moment after its exit was noted. */
#define SWEEPS_AFTER_EXIT 3
#define SWEEPS_PER_EXIT_CHECK 30
#define RETITLING_NS (10 * NS_PER_MS)
/* Nothing tells of an unmapping, so a space that has grown this much is read afresh. */
#define GROWTH_BEFORE_REREAD 4096

struct process_tracker *process_tracker_new(const struct process_tracker_options *options)
{
    struct process_tracker *tracker = malloc(sizeof(*tracker));

    if (!tracker)
        return NULL;
    *tracker = (struct process_tracker){
        .wants_mappings = options->wants_mappings,
        .warn = options->warn,
        .context = options->context,
        .processes = processes_new(&(struct processes_options){
            sizeof(struct tracked), options->context, options->program_ends}),
        .binaries =
            binaries_new(&(struct binaries_options){options->context, options->binary_unused}),
        .cgroups = cgroup_names_new(),
        .reader = process_reader_new(),
        .gap_count = 1};
    tracker->files = mapped_files_new(tracker->binaries);
    if (tracker->processes && tracker->binaries && tracker->files && tracker->cgroups &&
        tracker->reader)
        return tracker;
    process_tracker_free(tracker);
    return NULL;
}

static void forget(struct process *process)
{
    space_clear(&tracked_of(process)->space);
    tracked_of(process)->is_held = false;
    process->has_exited = true;
    process_release(process);
}

void process_tracker_free(struct process_tracker *tracker)
{
    struct process *process;

    if (!tracker)
        return;
    for (struct table_cursor at = {0};
         tracker->processes && (process = processes_next(tracker->processes, &at));)
        space_clear(&tracked_of(process)->space);
    processes_free(tracker->processes);
    mapped_files_free(tracker->files);
    binaries_free(tracker->binaries);
    cgroup_names_free(tracker->cgroups);
    process_reader_free(tracker->reader);
    free(tracker);
}

static struct process *find(const struct process_tracker *tracker, pid_t pid)
{
    struct process *process = processes_find(tracker->processes, pid);

    return process && tracked_of(process)->is_held ? process : NULL;
}

/* In place of any that had its PID. `parent` may be NULL. */
static struct process *create(struct process_tracker *tracker, struct process *parent, pid_t pid,
                              uint64_t start_ns)
{
    struct process *earlier = find(tracker, pid);

    if (earlier)
        forget(earlier);

    struct process *process = parent ? process_fork(parent, pid, start_ns)
                                     : processes_add(tracker->processes, pid, start_ns);
    if (process)
        *tracked_of(process) = (struct tracked){.tracker = tracker, .is_held = true, .tid = pid};
    return process;
}

static struct process *find_or_create(struct process_tracker *tracker, pid_t pid, uint64_t start_ns)
{
    struct process *process = find(tracker, pid);

    if (process && !process->start_ns)
        process->start_ns = start_ns;
    return process && process->start_ns == start_ns ? process
                                                    : create(tracker, NULL, pid, start_ns);
}

static void identify(struct process *process, const struct process_identity *identity)
{
    tracked_of(process)->identity = *identity;
    tracked_of(process)->is_identified = true;
    tracked_of(process)->is_in_exec = false;
}

static void take_names(struct process *process, const struct process_identity *identity)
{
    memcpy(process->comm, identity->comm, sizeof(process->comm) - 1);
    process->cgroup_id = identity->cgroup_id;
}

/* For an exec that was not followed. */
static void begin_unknown_program(struct process *process)
{
    process_exec(process);
    space_clear(&tracked_of(process)->space);
    tracked_of(process)->read_at_gap = 0;
}

/* A worker of PostgreSQL or nginx gives itself a title just after its fork. */
static void read_own_title(struct process *process, uint64_t now_ns)
{
    struct tracked *tracked = tracked_of(process);

    if (!tracked->has_parents_cmdline || process->has_exited || tracked->is_in_exec ||
        now_ns < process->start_ns + RETITLING_NS)
        return;
    tracked->has_parents_cmdline = false;
    procfs_read_cmdline(process, tracked->tracker->reader, PROCESS_CMDLINE_BYTES);
}

struct process *process_tracker_meet(struct process_tracker *tracker, const struct record *header,
                                     const struct process_identity *identity, bool is_settled)
{
    struct process *process = find_or_create(tracker, (pid_t)header->pid, identity->start_ns);

    if (!process)
        return NULL;

    struct tracked *tracked = tracked_of(process);
    tracker->now_ns = header->mono_ns;
    tracked->tid = (pid_t)header->tid;
    take_names(process, identity);
    if (is_settled) {
        if (tracked->is_in_exec ||
            (tracked->is_identified && tracked->identity.exec_count != identity->exec_count))
            begin_unknown_program(process);
        identify(process, identity);
    }
    if (tracked->read_at_gap != tracker->gap_count && !process->has_exited &&
        (is_settled || !tracker->wants_mappings))
        tracked_read_proc(process);
    read_own_title(process, header->mono_ns);
    return process;
}

static void read_names(struct process *process)
{
    struct process_stat stat;

    if (procfs_read_stat(process->pid, &stat))
        return;
    process->parent = stat.parent;
    process->is_kernel_thread = stat.is_kernel_thread;
    tracked_of(process)->identity.start_stack = stat.start_stack;
    memcpy(process->comm, stat.comm, sizeof(process->comm));
}

struct process *process_tracker_get(struct process_tracker *tracker, pid_t pid, uint64_t start_ns)
{
    struct process *process =
        start_ns ? find_or_create(tracker, pid, start_ns) : find(tracker, pid);

    if (!process && !start_ns)
        process = create(tracker, NULL, pid, 0);
    if (process && !process->comm[0]) {
        read_names(process);
        if (!process->is_kernel_thread)
            procfs_read_cmdline(process, tracker->reader, PROCESS_CMDLINE_BYTES);
    }
    if (process)
        read_own_title(process, clock_kernel_ns());
    return process;
}

void process_tracker_expect(struct process_tracker *tracker, pid_t pid)
{
    create(tracker, NULL, pid, 0);
}

struct process *process_tracker_adopt(struct process_tracker *tracker, pid_t pid)
{
    struct process *process = create(tracker, NULL, pid, 0);

    if (!process)
        return NULL;

    struct tracked *tracked = tracked_of(process);
    read_names(process);
    tracked_read_proc(process);
    /* If its first thread has exited, only another can show its mappings. */
    if (!tracked->space.count)
        tracked->read_at_gap = 0;
    for (size_t i = 0; i < tracked->space.count; i++)
        if (tracked->space.regions[i].file)
            tracked_open_region(process, &tracked->space.regions[i]);
    return process;
}

static struct process *take_fork(struct process_tracker *tracker, const struct process_record *fork)
{
    struct process *parent = process_tracker_meet(tracker, &fork->header, &fork->identity, true);
    struct process_identity identity = fork->identity;

    if (fork->header.detail == fork->header.pid)
        return NULL;

    struct process *child =
        create(tracker, parent, (pid_t)fork->header.detail, fork->child_start_ns);
    if (!child || !parent)
        return child;

    struct tracked *tracked = tracked_of(child), *parents = tracked_of(parent);
    identity.start_ns = fork->child_start_ns;
    identify(child, &identity);
    if (parents->space.count && !space_copy(&tracked->space, &parents->space))
        tracked->read_at_gap = parents->read_at_gap;
    tracked->regions_when_read = tracked->space.count;
    tracked->has_new_files = tracked->has_parents_cmdline = true;
    return child;
}

void process_tracker_begin_exec(struct process_tracker *tracker, pid_t pid)
{
    struct process *process = find(tracker, pid);

    if (!process || process->has_exited)
        return;

    struct tracked *tracked = tracked_of(process);
    space_clear(&tracked->space);
    tracked->is_in_exec = true;
    tracked->read_at_gap = tracker->gap_count;
    tracked->regions_when_read = 0;
    tracked->next_comparison_ns = tracked->comparison_pause_ns = 0;
}

struct process *process_tracker_add_mapping(struct process_tracker *tracker, pid_t pid, pid_t tid,
                                            const struct mapping *mapping)
{
    struct process *process = find(tracker, pid);

    if (!process || process->has_exited)
        return NULL;

    struct tracked *tracked = tracked_of(process);
    struct code_region region = {mapping->start, mapping->end, mapping->offset,
                                 mapped_files_get(tracker->files, mapping), false};
    tracked->tid = tid;
    /* Now, while the process and the file are most likely to exist. */
    if (region.file) {
        tracked_open_region(process, &region);
        tracked->has_new_files = true;
    }
    if (space_add(&tracked->space, region) ||
        tracked->space.count > tracked->regions_when_read + GROWTH_BEFORE_REREAD)
        tracked->read_at_gap = 0;
    return process;
}

static struct process *take_exec(struct process_tracker *tracker,
                                 const struct process_exec_record *exec)
{
    const struct record *header = &exec->process.header;
    const struct process_identity *identity = &exec->process.identity;
    struct process *process = find_or_create(tracker, (pid_t)header->pid, identity->start_ns);

    if (!process)
        return NULL;
    /* If it was first seen in mid-exec, what is known of its code is of neither program. */
    if (tracked_of(process)->is_in_exec)
        process_exec(process);
    else
        begin_unknown_program(process);
    identify(process, identity);
    tracked_of(process)->has_parents_cmdline = false;
    process_set_cmdline(process, exec->cmdline, min_u64(header->detail, sizeof(exec->cmdline)));
    return process_tracker_meet(tracker, header, identity, true);
}

struct process *process_tracker_take(struct process_tracker *tracker, const struct record *record)
{
    if (record->type == RECORD_PROCESS_FORK)
        return take_fork(tracker, (const void *)record);
    if (record->type == RECORD_PROCESS_EXEC)
        return take_exec(tracker, (const void *)record);

    struct process *process = find(tracker, (pid_t)record->pid);
    if (process) {
        process->has_exited = true;
        space_clear(&tracked_of(process)->space);
    }
    return NULL;
}

void process_tracker_distrust(struct process_tracker *tracker)
{
    tracker->gap_count++;
}

void process_tracker_sweep(struct process_tracker *tracker)
{
    /* For the exits whose records were lost. */
    bool checks_exits = ++tracker->sweep_count % SWEEPS_PER_EXIT_CHECK == 0;
    struct process *process;

    for (struct table_cursor at = {0}; (process = processes_next(tracker->processes, &at));) {
        if (!tracked_of(process)->is_held)
            continue;
        if (process->has_exited && ++tracked_of(process)->sweeps_since_exit >= SWEEPS_AFTER_EXIT)
            forget(process);
        else if (checks_exits && (!process->pid || (kill(process->pid, 0) && errno == ESRCH)))
            process->has_exited = true;
    }
    mapped_files_sweep(tracker->files);
}

const char *process_cgroup(const struct process *process)
{
    const struct tracked *tracked = tracked_of(process);

    return cgroup_names_find(tracked->tracker->cgroups, process->cgroup_id, tracked->tid);
}

const struct process_identity *process_last_identity(const struct process *process)
{
    return &tracked_of(process)->identity;
}

struct process_memory process_memory_of(const struct process *process)
{
    const struct tracked *tracked = tracked_of(process);

    return (struct process_memory){tracked->tracker->reader, process->pid, tracked->tid,
                                   tracked->tracker->now_ns};
}

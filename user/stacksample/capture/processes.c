#include "stacksample/capture/processes.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "core/file.h"
#include "core/table.h"
#include "process/cgroup_names.h"
#include "stacksample/capture/space.h"

/* A process is still sampled for a moment after its exit was noted. */
#define SWEEPS_AFTER_EXIT 2
#define SWEEPS_PER_ROLL_CALL 30
#define REREAD_PAUSE_NS (2 * NS_PER_SEC)
/* Nothing tells of an unmapping, so a space that has grown this much is read afresh. */
#define GROWTH_BEFORE_REREAD 4096

struct process {
    struct processes *owner;
    pid_t pid, parent, tid; /* the thread is the last one seen; a leader may have exited */
    struct process_identity identity;
    uint64_t serial;
    struct space space;
    size_t regions_when_read;
    uint64_t trusted_in_era, next_reread_ns;
    char *cmdline;
    bool is_in_exec, has_exited, is_announced;
    unsigned sweeps_since_exit;
    uint64_t announced_cgroup;
    uid_t announced_uid;
    char announced_comm[SAMPLE_COMM_BYTES];
};

struct processes {
    struct queue *queue;
    struct files *files;
    struct cgroup_names *cgroups;
    struct table *by_pid; /* -> struct process * */
    uint64_t last_serial, sweep_count, now_ns;
    uint64_t era; /* counted from 1; a new one begins when events go missing */
    bool wants_mappings;
};

struct processes *processes_new(struct queue *queue, bool wants_mappings)
{
    struct processes *processes = malloc(sizeof(*processes));

    if (!processes)
        return NULL;
    *processes = (struct processes){.queue = queue,
                                    .files = files_new(queue),
                                    .cgroups = cgroup_names_new(),
                                    .by_pid = table_new(sizeof(pid_t), sizeof(struct process *)),
                                    .era = 1,
                                    .wants_mappings = wants_mappings};
    if (processes->files && processes->cgroups && processes->by_pid)
        return processes;
    processes_free(processes);
    return NULL;
}

static void end_program(struct process *process)
{
    struct gone_message *message =
        process->is_announced
            ? queue_add(process->owner->queue, MESSAGE_PROCESS_GONE, sizeof(*message))
            : NULL;

    if (message)
        message->serial = process->serial;
    process->is_announced = false;
    free(process->cmdline);
    process->cmdline = NULL;
}

static void forget(struct process *process)
{
    end_program(process);
    space_clear(&process->space);
    table_remove(process->owner->by_pid, &process->pid);
    free(process);
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    for (struct table_cursor at = {0}; processes->by_pid && table_next(processes->by_pid, &at);)
        forget(*(struct process **)at.value);
    table_free(processes->by_pid);
    files_free(processes->files);
    cgroup_names_free(processes->cgroups);
    free(processes);
}

static struct process *find(const struct processes *processes, pid_t pid)
{
    struct process **process = table_find(processes->by_pid, &pid);

    return process ? *process : NULL;
}

/* In place of any that had its PID. */
static struct process *create(struct processes *processes, pid_t pid,
                              const struct process_identity *identity)
{
    struct process *earlier = find(processes, pid), *process = malloc(sizeof(*process));

    if (earlier)
        forget(earlier);

    struct process **place = process ? table_insert(processes->by_pid, &pid) : NULL;
    if (!place) {
        free(process);
        return NULL;
    }
    *process = (struct process){.owner = processes,
                                .pid = pid,
                                .tid = pid,
                                .identity = *identity,
                                .serial = ++processes->last_serial};
    *place = process;
    return process;
}

static void set_cmdline(struct process *process, const char *words, size_t size_bytes)
{
    while (size_bytes && !words[size_bytes - 1])
        size_bytes--;
    free(process->cmdline);
    process->cmdline = malloc(size_bytes + 1);
    if (!process->cmdline)
        return;
    for (size_t i = 0; i < size_bytes; i++)
        process->cmdline[i] = (char)(words[i] ? words[i] : ' ');
    process->cmdline[size_bytes] = '\0';
}

static struct region region_of(struct processes *processes, const struct mapping *mapping)
{
    return (struct region){mapping->start, mapping->end, mapping->offset,
                           files_get(processes->files, mapping)};
}

struct reading {
    struct processes *processes;
    struct space space;
};

static int add_to_reading(void *context, const struct mapping *mapping)
{
    struct reading *reading = context;

    return space_add(&reading->space, region_of(reading->processes, mapping));
}

static bool read_through(struct process *process, pid_t tid)
{
    struct reading reading = {.processes = process->owner};
    char words[SAMPLE_CMDLINE_BYTES + 1];
    ssize_t size_bytes =
        process->cmdline ? 0 : proc_read_text(tid, "cmdline", words, sizeof(words));

    if ((process->owner->wants_mappings && maps_read(tid, add_to_reading, &reading)) ||
        (process->identity.start_ns && !maps_is_same_program(tid, process->identity.start_stack))) {
        space_clear(&reading.space);
        return false;
    }
    if (size_bytes > 0)
        set_cmdline(process, words, (size_t)size_bytes);
    space_clear(&process->space);
    process->space = reading.space;
    return true;
}

/* /proc shows the present, which may be a later program. Then what is known must do. */
static bool read_from_proc(struct process *process)
{
    bool is_read = read_through(process, process->tid) ||
                   (process->tid != process->pid && read_through(process, process->pid));

    process->trusted_in_era = process->owner->era;
    process->regions_when_read = process->space.count;
    process->next_reread_ns = process->owner->now_ns + REREAD_PAUSE_NS;
    return is_read;
}

bool process_reread(struct process *process)
{
    return process->owner->now_ns >= process->next_reread_ns && read_from_proc(process);
}

/* A thread in mid-exec or mid-exit has no settled program, and any that its process has will do. */
static struct process *process_of(struct processes *processes, const struct record *header,
                                  const struct process_identity *identity, bool is_settled)
{
    struct process *process = find(processes, (pid_t)header->pid);

    if (process && !process->identity.start_ns)
        process->identity = *identity;
    if (!process || process->identity.start_ns != identity->start_ns ||
        (is_settled && process->identity.exec_count != identity->exec_count))
        process = create(processes, (pid_t)header->pid, identity);
    if (!process)
        return NULL;
    processes->now_ns = header->mono_ns;
    process->tid = (pid_t)header->tid;
    if (is_settled)
        process->identity.start_stack = identity->start_stack;
    if (process->trusted_in_era != processes->era && !process->has_exited &&
        (is_settled || !processes->wants_mappings))
        read_from_proc(process);
    return process;
}

void processes_expect(struct processes *processes, pid_t pid)
{
    create(processes, pid, &(struct process_identity){0});
}

void processes_note_fork(struct processes *processes, const struct process_record *record)
{
    struct process_identity identity = record->identity;
    struct process *parent = process_of(processes, &record->header, &identity, true);

    identity.start_ns = record->child_start_ns;
    if (record->header.detail == record->header.pid)
        return;

    struct process *child = create(processes, (pid_t)record->header.detail, &identity);
    if (!child || !parent)
        return;
    child->parent = parent->pid;
    if (parent->cmdline)
        set_cmdline(child, parent->cmdline, strlen(parent->cmdline));
    if (parent->space.count && !space_copy(&child->space, &parent->space))
        child->trusted_in_era = parent->trusted_in_era;
    child->regions_when_read = child->space.count;
}

void processes_begin_exec(struct processes *processes, pid_t pid)
{
    struct process *process = find(processes, pid);

    if (!process || process->has_exited)
        return;
    space_clear(&process->space);
    process->is_in_exec = true;
    process->trusted_in_era = processes->era;
    process->regions_when_read = 0;
}

static void open_region(struct process *process, const struct region *region)
{
    struct file_user user = {.tid = process->tid, .start = region->start, .end = region->end};
    const struct process *relative = process;

    for (size_t i = 0; i < ARRAY_LEN(user.relatives) && relative; i++) {
        user.relatives[i] = relative->parent;
        relative = find(process->owner, relative->parent);
    }
    files_open(process->owner->files, region->file, &user);
}

void processes_adopt(struct processes *processes, pid_t pid)
{
    struct process *process = create(processes, pid, &(struct process_identity){0});

    if (!process)
        return;
    read_from_proc(process);
    /* If its first thread has exited, only another can show its mappings. */
    if (!process->space.count)
        process->trusted_in_era = 0;
    for (size_t i = 0; i < process->space.count; i++)
        if (process->space.regions[i].file)
            open_region(process, &process->space.regions[i]);
}

void processes_add_mapping(struct processes *processes, pid_t pid, pid_t tid,
                           const struct mapping *mapping)
{
    struct process *process = find(processes, pid);

    if (!process || process->has_exited)
        return;

    struct region region = region_of(processes, mapping);
    process->tid = tid;
    /* Now, while the process and the file are most likely to exist. */
    if (region.file)
        open_region(process, &region);
    if (space_add(&process->space, region) ||
        process->space.count > process->regions_when_read + GROWTH_BEFORE_REREAD)
        process->trusted_in_era = 0;
}

void processes_note_exec(struct processes *processes, const struct exec_record *record)
{
    const struct process_identity *identity = &record->process.identity;
    struct process *process = find(processes, (pid_t)record->process.header.pid);

    if (process && process->is_in_exec &&
        (!process->identity.start_ns || process->identity.start_ns == identity->start_ns)) {
        end_program(process);
        process->identity = *identity;
        process->serial = ++processes->last_serial;
        process->is_in_exec = false;
    } else if (process) {
        /* It was first seen in mid-exec, and what is known of it is of neither program. */
        forget(process);
    }
    process = process_of(processes, &record->process.header, identity, true);
    if (process)
        set_cmdline(process, record->cmdline,
                    min_u64(record->process.header.detail, sizeof(record->cmdline)));
}

void processes_note_exit(struct processes *processes, const struct process_record *record)
{
    struct process *process = find(processes, (pid_t)record->header.pid);

    if (process) {
        process->has_exited = true;
        space_clear(&process->space);
    }
}

void processes_distrust(struct processes *processes)
{
    processes->era++;
}

void processes_sweep(struct processes *processes)
{
    /* For the exits whose notes were lost. */
    bool calls_roll = ++processes->sweep_count % SWEEPS_PER_ROLL_CALL == 0;

    for (struct table_cursor at = {0}; table_next(processes->by_pid, &at);) {
        struct process *process = *(struct process **)at.value;

        if (process->has_exited && ++process->sweeps_since_exit >= SWEEPS_AFTER_EXIT)
            forget(process);
        else if (calls_roll && (!process->pid || (kill(process->pid, 0) && errno == ESRCH)))
            process->has_exited = true;
    }
    files_sweep(processes->files);
}

static bool announce(struct process *process, const struct sample_record *sample, int64_t unix_ns)
{
    const char *cmdline = process->cmdline ? process->cmdline : "";
    const char *cgroup =
        cgroup_names_find(process->owner->cgroups, sample->cgroup_id, process->tid);
    struct process_message *message =
        queue_add(process->owner->queue, MESSAGE_PROCESS,
                  sizeof(*message) + strlen(cmdline) + strlen(cgroup) + 2);

    if (!message)
        return false;
    message->serial = process->serial;
    message->identity = (struct jit_process){
        .pid = process->pid,
        .own_pid = (pid_t)sample->own_pid,
        .uid = sample->uid,
        .start_stack = process->identity.start_stack,
        .start_unix_ns = unix_ns - (int64_t)(sample->header.mono_ns - process->identity.start_ns)};
    memcpy(message->comm, sample->process_name, sizeof(message->comm) - 1);
    memcpy(stpcpy(message->texts, cmdline) + 1, cgroup, strlen(cgroup) + 1);
    memcpy(process->announced_comm, sample->process_name, SAMPLE_COMM_BYTES);
    process->announced_cgroup = sample->cgroup_id;
    process->announced_uid = sample->uid;
    process->is_announced = true;
    return true;
}

struct process *processes_for_sample(struct processes *processes,
                                     const struct sample_record *sample, int64_t unix_ns)
{
    struct process *process =
        process_of(processes, &sample->header, &sample->identity, sample->user_stack != USER_NONE);

    if (!process || (process->is_announced && process->announced_cgroup == sample->cgroup_id &&
                     process->announced_uid == sample->uid &&
                     !strncmp(process->announced_comm, sample->process_name, SAMPLE_COMM_BYTES)))
        return process;
    return announce(process, sample, unix_ns) ? process : NULL;
}

uint64_t process_serial(const struct process *process)
{
    return process->serial;
}

bool process_locate(struct process *process, uint64_t pc, struct raw_frame *frame)
{
    const struct region *region = space_find(&process->space, pc);

    *frame = (struct raw_frame){.address = pc};
    if (!region || !region->file)
        return region;
    if (mapped_file_wants_opening(region->file, process->owner->now_ns))
        open_region(process, region);
    frame->binary = mapped_file_binary(region->file);
    if (frame->binary &&
        !(frame->binary->object &&
          object_offset_to_address(frame->binary->object, pc - region->start + region->offset,
                                   &frame->address)))
        frame->address = UNKNOWN_ADDRESS;
    return true;
}

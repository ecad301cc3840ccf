#include "stacks/unwinder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "stacks/pages.h"
#include "stacks/resident.h"
#include "stacks/sleepers.h"

/*
 * The kernel runs an iterator until it has this much. It is well under the kernel's own buffer, so
 * no record is thrown away for lack of room, and few threads can wake before their stacks are read.
 */
#define ITERATOR_READ_BYTES (8 * KIB)

/* What is kept for a process's serial. */
struct running_program {
    struct hosted *runtimes;
    /* As the naming thread knows it. */
    bool is_announced;
    unsigned cmdline_count;
    char comm[PROCESS_COMM_BYTES];
    uint64_t cgroup_id;
    uint32_t uid;
};

struct unwinder {
    const struct stack_pipeline_options *options;
    struct queue *output;
    struct process_tracker *tracker;
    struct hosting *hosting;
    struct stack_pages *pages;
    struct stack_walker *walker;
    struct sleepers *sleepers;
    struct table *programs; /* a serial -> struct running_program */
    struct memory_losses losses;
    int64_t origin_ns;
    uint64_t last_urgent_ns, stack_count;
    bool needs_naming;
};

static void warn(void *context, const char *text)
{
    struct unwinder *unwinder = context;

    message_warn(unwinder->output, "%s", text);
    unwinder->needs_naming = true;
}

static void on_program_end(void *context, struct process *process)
{
    struct unwinder *unwinder = context;
    struct running_program *program = table_find(unwinder->programs, &process->serial);

    if (!program)
        return;

    struct gone_message *message =
        program->is_announced ? queue_add(unwinder->output, MESSAGE_PROCESS_GONE, sizeof(*message))
                              : NULL;
    if (message)
        message->serial = process->serial;
    hosted_free(program->runtimes);
    table_remove(unwinder->programs, &process->serial);
}

/* Without the message it is never freed, since the naming thread may be using it. */
static void on_binary_unused(void *context, struct binary *binary)
{
    struct unwinder *unwinder = context;
    struct gone_message *message =
        queue_add(unwinder->output, MESSAGE_BINARY_GONE, sizeof(*message));

    if (message)
        message->binary = binary;
    hosting_forget_binary(unwinder->hosting, binary);
}

struct unwinder *unwinder_new(const struct stack_pipeline_options *options, size_t cpu_count,
                              struct queue *output)
{
    struct unwinder *unwinder = malloc(sizeof(*unwinder));
    bool wants_lines = options->wants_lines || options->wants_script_lines;

    if (!unwinder)
        return NULL;
    *unwinder =
        (struct unwinder){.options = options,
                          .output = output,
                          .tracker = process_tracker_new(&(struct process_tracker_options){
                              .wants_mappings = !options->kernel_only,
                              .context = unwinder,
                              .program_ends = on_program_end,
                              .binary_unused = on_binary_unused,
                              .warn = warn}),
                          .hosting = hosting_new(wants_lines, warn, unwinder),
                          .pages = stack_pages_new(cpu_count),
                          .walker = stack_walker_new(wants_lines),
                          .programs = table_new(sizeof(uint64_t), sizeof(struct running_program))};
    unwinder->sleepers = sleepers_new(unwinder->walker);
    if (unwinder->tracker && unwinder->hosting && unwinder->pages && unwinder->walker &&
        unwinder->programs && unwinder->sleepers)
        return unwinder;
    unwinder_free(unwinder);
    return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    sleepers_free(unwinder->sleepers);
    process_tracker_free(unwinder->tracker);
    hosting_free(unwinder->hosting);
    stack_pages_free(unwinder->pages);
    stack_walker_free(unwinder->walker);
    table_free(unwinder->programs);
    free(unwinder);
}

/* With its runtimes up to date. It lasts until the tracker is next used. */
static struct running_program *program_of(struct unwinder *unwinder, struct process *process)
{
    struct running_program *program =
        process ? table_insert(unwinder->programs, &process->serial) : NULL;

    if (program)
        hosting_update(unwinder->hosting, process, &program->runtimes);
    return program;
}

/* False when memory is short. */
static bool announce(struct unwinder *unwinder, const struct process *process,
                     struct running_program *program)
{
    const struct process_identity *identity = process_last_identity(process);

    if (program->is_announced && program->cgroup_id == process->cgroup_id &&
        program->uid == identity->uid && program->cmdline_count == process->cmdline_count &&
        !strcmp(program->comm, process->comm))
        return true;

    const char *cmdline = process->cmdline ? process->cmdline : "";
    const char *cgroup = process_cgroup(process);
    struct process_message *message = queue_add(
        unwinder->output, MESSAGE_PROCESS, sizeof(*message) + strlen(cmdline) + strlen(cgroup) + 2);
    if (!message)
        return false;
    message->serial = process->serial;
    message->identity =
        (struct jit_process){.pid = process->pid,
                             .own_pid = (pid_t)identity->own_pid,
                             .uid = identity->uid,
                             .start_stack = identity->start_stack,
                             .start_unix_ns = unwinder->origin_ns + (int64_t)process->start_ns};
    memcpy(message->comm, process->comm, sizeof(message->comm));
    memcpy(stpcpy(message->texts, cmdline) + 1, cgroup, strlen(cgroup) + 1);
    memcpy(program->comm, process->comm, sizeof(program->comm));
    program->cgroup_id = process->cgroup_id;
    program->uid = identity->uid;
    program->cmdline_count = process->cmdline_count;
    program->is_announced = true;
    return true;
}

static bool send_stack(struct unwinder *unwinder, const struct stack_record *record, bool is_asleep)
{
    struct stack_copy pages =
        is_asleep ? (struct stack_copy){0} : stack_pages_take(unwinder->pages, record);
    struct process *process =
        process_tracker_meet(unwinder->tracker, &record->header, &record->identity,
                             record->user_stack != USER_STACK_NONE);
    struct running_program *program = program_of(unwinder, process);

    if (!program || !announce(unwinder, process, program))
        return false;
    if (!is_asleep && hosted_is_urgent(program->runtimes))
        unwinder->last_urgent_ns = record->header.mono_ns;

    struct walk_input input = {
        .record = record, .pages = pages, .process = process, .runtimes = program->runtimes};
    const struct stack_message *walked = is_asleep ? sleepers_walk(unwinder->sleepers, input)
                                                   : stack_walker_run(unwinder->walker, &input);
    struct stack_message *message =
        walked ? queue_reserve(unwinder->output, MESSAGE_STACK, walked->header.size_bytes) : NULL;
    if (!message)
        return false;
    memcpy(message, walked, walked->header.size_bytes);
    message->id = record->id;
    memcpy(message->values, record->values, sizeof(message->values));
    message->serial = process->serial;
    message->mono_ns = record->header.mono_ns;
    message->origin_ns = unwinder->origin_ns;
    message->tid = record->header.tid;
    message->cpu = record->header.cpu;
    message->purpose = record->purpose;
    if (!message->thread_name[0])
        memcpy(message->thread_name, record->thread_name, sizeof(record->thread_name) - 1);
    /* A JIT's names change, and it takes names to tell that a CPU was only idle. */
    unwinder->needs_naming |= message->has_generated_code || !message->tid;
    unwinder->stack_count++;
    return true;
}

static void take_stack(struct unwinder *unwinder, const struct stack_record *record, bool is_asleep)
{
    unwinder->losses.count += !send_stack(unwinder, record, is_asleep);
    if (!record->is_repeat)
        resident_trim();
}

static void take_other_record(struct unwinder *unwinder, const struct record_message *message)
{
    const struct stack_pipeline_options *options = unwinder->options;
    bool is_taken = false;

    for (size_t i = 0; i < STACK_MAX_ADDONS; i++) {
        const struct stack_addon *addon = options->addons[i];

        if (addon && addon->take_record)
            is_taken |= addon->take_record(addon->context, &message->record, message->record_bytes);
    }
    if (!is_taken && options->sink.record)
        unwinder->losses.count += !message_copy(unwinder->output, &message->header);
}

static void take_record(struct unwinder *unwinder, const struct record_message *message)
{
    const struct record *record = &message->record;

    unwinder->origin_ns = message->origin_ns;
    if (record->type == RECORD_STACK_PAGE) {
        stack_pages_add(unwinder->pages, (const void *)record);
    } else if (record->type == RECORD_STACK) {
        take_stack(unwinder, (const void *)record, false);
    } else if (record->type >= RECORD_RUNTIME_FIRST && record->type <= RECORD_RUNTIME_LAST) {
        hosting_take_record(unwinder->hosting, record, message->record_bytes);
    } else {
        if (record->type >= RECORD_PROCESS_FORK && record->type <= RECORD_PROCESS_EXIT)
            program_of(unwinder, process_tracker_take(unwinder->tracker, record));
        /* Its program may now be overwritten. */
        unwinder->needs_naming |= record->type == RECORD_PROCESS_EXIT;
        take_other_record(unwinder, message);
    }
}

static void take_second(struct unwinder *unwinder, const struct time_message *message)
{
    unwinder->origin_ns = message->origin_ns;
    for (size_t i = 0; i < STACK_MAX_ADDONS; i++) {
        const struct stack_addon *addon = unwinder->options->addons[i];

        if (addon && addon->each_second)
            addon->each_second(addon->context, message->header.type == MESSAGE_LAST_SECOND);
    }
    sleepers_sweep(unwinder->sleepers);
    stack_pages_sweep(unwinder->pages);
    process_tracker_sweep(unwinder->tracker);
    message_report_losses(unwinder->output, &unwinder->losses, message->mono_ns,
                          message->origin_ns);
}

void unwinder_take(struct unwinder *unwinder, const struct queue_entry *message)
{
    const struct mapping_message *mapped = (const void *)message;

    switch (message->type) {
    case MESSAGE_RECORD:
        take_record(unwinder, (const void *)message);
        break;
    case MESSAGE_MAPPING:
        program_of(unwinder, process_tracker_add_mapping(unwinder->tracker, mapped->pid,
                                                         mapped->tid, &mapped->mapping));
        break;
    case MESSAGE_EXEC:
        process_tracker_begin_exec(unwinder->tracker, mapped->pid);
        break;
    case MESSAGE_GAP:
        process_tracker_distrust(unwinder->tracker);
        break;
    case MESSAGE_SECOND:
    case MESSAGE_LAST_SECOND:
        take_second(unwinder, (const void *)message);
        break;
    default:
        unwinder->needs_naming = true;
        if (!message_copy(unwinder->output, message) && message->type == MESSAGE_LOST)
            unwinder->losses.count += ((const struct time_message *)message)->lost_count;
    }
}

int unwinder_read_asleep(struct unwinder *unwinder, int fd)
{
    const size_t least_bytes = offsetof(struct stack_record, stack_top);
    _Alignas(uint64_t) char buffer[ITERATOR_READ_BYTES + sizeof(struct stack_record)];
    size_t held_bytes = 0;
    ssize_t got;

    /* EAGAIN means that many threads in a row gave no record. */
    while ((got = read(fd, buffer + held_bytes, ITERATOR_READ_BYTES))) {
        const char *at = buffer;

        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return -errno;
        held_bytes += got > 0 ? (size_t)got : 0;
        while (held_bytes >= least_bytes) {
            const struct stack_record *record = (const void *)at;

            if (record->size_bytes > held_bytes)
                break;
            take_stack(unwinder, record, true);
            held_bytes -= record->size_bytes;
            at += record->size_bytes;
        }
        memmove(buffer, at, held_bytes);
    }
    return 0;
}

int unwinder_send(struct unwinder *unwinder, const struct stack_addon *addon,
                  struct process *process, const void *data, size_t size_bytes)
{
    struct running_program *program =
        process ? table_insert(unwinder->programs, &process->serial) : NULL;

    if (process && (!program || !announce(unwinder, process, program)))
        return -ENOMEM;

    struct addon_message *message =
        queue_add(unwinder->output, MESSAGE_ADDON, sizeof(*message) + size_bytes);
    if (!message)
        return -ENOMEM;
    message->addon = addon;
    message->origin_ns = unwinder->origin_ns;
    message->serial = process ? process->serial : 0;
    message->data_bytes = size_bytes;
    memcpy(message->data, data, size_bytes);
    return 0;
}

void unwinder_adopt(struct unwinder *unwinder, pid_t pid)
{
    program_of(unwinder, process_tracker_adopt(unwinder->tracker, pid));
}

void unwinder_set_origin(struct unwinder *unwinder, int64_t origin_ns)
{
    unwinder->origin_ns = origin_ns;
}

struct hosting *unwinder_hosting(const struct unwinder *unwinder)
{
    return unwinder->hosting;
}

struct process_tracker *unwinder_tracker(const struct unwinder *unwinder)
{
    return unwinder->tracker;
}

bool unwinder_needs_naming(const struct unwinder *unwinder)
{
    return unwinder->needs_naming;
}

uint64_t unwinder_stack_count(const struct unwinder *unwinder)
{
    return unwinder->stack_count;
}

uint64_t unwinder_last_urgent_ns(const struct unwinder *unwinder)
{
    return unwinder->last_urgent_ns;
}

uint64_t unwinder_lost_for_memory(const struct unwinder *unwinder)
{
    return unwinder->losses.count;
}

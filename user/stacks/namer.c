#include "stacks/namer.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/table.h"
#include "stacks/frames.h"

/* How long a sample may wait for names that are newer than itself. */
#define JIT_PATIENCE_NS NS_PER_SEC
#define MAX_JIT_ADDRESSES 24000

struct named_process {
    struct process_message *description;
    struct jit *jit;
    bool jit_is_quiet;
    struct table *jit_frames; /* by address */
};

struct namer {
    struct queue *queue;
    const struct stack_pipeline_options *options;
    struct stacks *stacks;
    struct frames *frames;
    struct kernel_names kernel_names;
    struct table *processes; /* a serial -> struct named_process */
    struct stack_state *state;
    unsigned idle_address_count;
    /* The second are for a process whose runtime we read: it is asked nothing, and lacks nothing.
     */
    struct jit_options jit_options, quiet_jit_options;
    bool was_told[JIT_PROBLEM_COUNT];
    uint32_t *numbers;
    size_t number_capacity;
    struct namer_counts counts;
    int64_t origin_ns;
};

static void warn(void *context, const char *text)
{
    const struct stack_pipeline_options *options = ((struct namer *)context)->options;

    log_warning("%s", text);
    if (options->warning)
        options->warning(options->context, text);
}

static void on_jit_problem(void *context, enum jit_problem problem, const char *text)
{
    struct namer *namer = context;

    if (!namer->was_told[problem])
        warn(namer, text);
    namer->was_told[problem] = true;
}

static void ignore_jit_problem(void *context, enum jit_problem problem, const char *text)
{
    if (problem == JIT_UNSAFE_FILE)
        on_jit_problem(context, problem, text);
}

struct namer *namer_new(struct queue *queue, const struct stack_pipeline_options *options)
{
    struct namer *namer = malloc(sizeof(*namer));

    if (!namer)
        return NULL;
    *namer =
        (struct namer){.queue = queue,
                       .options = options,
                       .stacks = options->stacks,
                       .frames = frames_new(options->stacks, options->wants_lines, warn, namer),
                       .processes = table_new(sizeof(uint64_t), sizeof(struct named_process)),
                       .jit_options = {!options->no_jvm_attach, namer, on_jit_problem},
                       .quiet_jit_options = {false, namer, ignore_jit_problem}};
    if (namer->frames && namer->processes)
        return namer;
    namer_free(namer);
    return NULL;
}

static void release_process(struct named_process *process)
{
    free(process->description);
    jit_free(process->jit);
    table_free(process->jit_frames);
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    for (struct table_cursor at = {0}; namer->processes && table_next(namer->processes, &at);)
        release_process(at.value);
    table_free(namer->processes);
    frames_free(namer->frames);
    free(namer->numbers);
    free(namer);
}

void namer_use_kernel(struct namer *namer, int program_fd, struct stack_state *state)
{
    namer->kernel_names = (struct kernel_names){program_fd, state->symbol};
    namer->state = state;
}

static void forget_jit_frames(struct named_process *process)
{
    if (process->jit_frames)
        table_clear(process->jit_frames);
}

void namer_use_stacks(struct namer *namer, struct stacks *stacks)
{
    namer->stacks = stacks;
    frames_use_stacks(namer->frames, stacks);
    for (struct table_cursor at = {0}; table_next(namer->processes, &at);)
        forget_jit_frames(at.value);
}

/* False if the sample should wait for the next refresh, which will know the code that it ran. */
static bool prepare_jit(struct namer *namer, struct named_process *process,
                        const struct stack_message *stack)
{
    uint64_t mono_ns = stack->mono_ns;

    if (process->jit_is_quiet != stack->has_readable_runtime) {
        jit_free(process->jit);
        process->jit = NULL;
        process->jit_is_quiet = stack->has_readable_runtime;
    }
    if (!process->jit)
        process->jit =
            jit_new(&process->description->identity,
                    process->jit_is_quiet ? &namer->quiet_jit_options : &namer->jit_options);
    if (!process->jit_frames)
        process->jit_frames = table_new(sizeof(uint64_t), sizeof(uint32_t));
    if (!process->jit || mono_ns < jit_refreshed_ns(process->jit))
        return true;

    uint64_t next_ns = jit_next_refresh_ns(process->jit);
    if (clock_kernel_ns() < next_ns && !queue_is_closed(namer->queue))
        return !jit_has_source(process->jit) || next_ns > mono_ns + JIT_PATIENCE_NS ||
               queue_is_pressing(namer->queue);
    if (jit_refresh(process->jit))
        forget_jit_frames(process);
    return true;
}

static uint32_t jit_frame(struct namer *namer, struct named_process *process, uint64_t address)
{
    char name[NAME_MAX_BYTES];

    if (process->jit_frames && table_count(process->jit_frames) >= MAX_JIT_ADDRESSES)
        forget_jit_frames(process);

    uint32_t *number = process->jit_frames ? table_insert(process->jit_frames, &address) : NULL;
    if (number && !*number) {
        bool is_named = process->jit && jit_find(process->jit, address, name);

        *number =
            stacks_add_frame(namer->stacks, is_named ? name : "[unknown]", "[jit]", FRAME_JIT);
    }
    return number ? *number : 0;
}

static uint32_t marker(struct namer *namer, const char *name)
{
    return stacks_add_frame(namer->stacks, name, NULL, FRAME_MARKER);
}

/* Writes at most 1 + MAX_INLINED frames, and returns how many. One that is 0 lacked memory. */
static size_t name_frame(struct namer *namer, struct named_process *process,
                         const struct stack_message *stack, const struct raw_frame *raw,
                         uint32_t *numbers)
{
    const char *texts = (const char *)(stack->frames + stack->frame_count);

    *numbers = 0;
    if (raw->kind == RAW_BINARY)
        return max_u64(1, frames_of_binary(namer->frames, raw, numbers));
    if (raw->kind == RAW_KERNEL)
        *numbers =
            frames_of_kernel(namer->frames, &namer->kernel_names, raw->address, stack->mono_ns);
    else if (raw->kind == RAW_TEXT)
        *numbers =
            frames_of_text(namer->frames, (const void *)(texts + raw->address), raw->text_bytes);
    else
        *numbers = jit_frame(namer, process, raw->address);
    return 1;
}

/* Fills `numbers`, leaving room for one more, and returns how many; 0 when memory is short. */
static size_t name_frames(struct namer *namer, struct named_process *process,
                          const struct stack_message *stack)
{
    size_t count = 0;

    if (ARRAY_RESERVE(namer->numbers, namer->number_capacity,
                      (size_t)stack->frame_count * (1 + MAX_INLINED) + 2))
        return 0;
    if (stack->truncation)
        namer->numbers[count++] = marker(namer, "[truncated]");
    else if (!stack->frame_count)
        namer->numbers[count++] =
            marker(namer, namer->options->kernel_only ? "[user]" : "[kernel]");
    for (size_t i = stack->frame_count; i--;)
        count += name_frame(namer, process, stack, &stack->frames[i], namer->numbers + count);
    for (size_t i = 0; i < count; i++)
        if (!namer->numbers[i])
            return 0;
    return count;
}

static const char *name_at(const struct namer *namer, size_t index)
{
    return stacks_name(namer->stacks, stacks_frame(namer->stacks, namer->numbers[index])->name);
}

/* For an idle task's stack. It tells BPF where the CPU halts, so that no more of those are sent. */
static bool is_idleness(struct namer *namer, const struct stack_message *stack, size_t frame_count)
{
    for (size_t i = 0; i < frame_count; i++)
        if (kernel_name_is_interrupt(name_at(namer, i)))
            return false;
    if (!stack->frame_count || !kernel_name_is_halt(name_at(namer, frame_count - 1)))
        return true;
    for (size_t i = 0; i < STACK_IDLE_ADDRESSES; i++)
        if (namer->state->idle_addresses[i] == stack->frames[0].address)
            return true;
    namer->state->idle_addresses[namer->idle_address_count++ % STACK_IDLE_ADDRESSES] =
        stack->frames[0].address;
    return true;
}

static void count_stack(struct namer_counts *counts, const char *truncation)
{
    counts->stacks++;
    counts->truncated += truncation != NULL;
    for (size_t i = 0; truncation && i < NAMER_MAX_REASONS; i++) {
        if (!counts->reasons[i].text)
            counts->reasons[i].text = truncation;
        if (!strcmp(counts->reasons[i].text, truncation)) {
            counts->reasons[i].count++;
            return;
        }
    }
}

static struct sample_process describe(const struct process_message *description)
{
    return (struct sample_process){(uint32_t)description->identity.pid, description->serial,
                                   description->comm, description->texts,
                                   description->texts + strlen(description->texts) + 1};
}

static void deliver(struct namer *namer, const struct named_process *process,
                    const struct stack_message *message, size_t frame_count)
{
    struct sample_process described = describe(process->description);
    struct named_stack stack = {.id = message->id,
                                .purpose = message->purpose,
                                .mono_ns = message->mono_ns,
                                .unix_ns = message->origin_ns + (int64_t)message->mono_ns,
                                .tid = message->tid,
                                .cpu = message->cpu,
                                .process = &described,
                                .thread_name = message->thread_name,
                                .frames = namer->numbers,
                                .frame_count = frame_count};

    memcpy(stack.values, message->values, sizeof(stack.values));
    count_stack(&namer->counts, message->truncation);
    namer->options->stack(namer->options->context, &stack);
}

static void report_lost(const struct namer *namer, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    if (namer->options->sink.lost)
        namer->options->sink.lost(namer->options->sink.context, cpu, count, mono_ns);
}

static bool take_stack(struct namer *namer, const struct stack_message *stack)
{
    struct named_process *process = table_find(namer->processes, &stack->serial);
    size_t frame_count = 0;

    namer->origin_ns = stack->origin_ns;
    if (process && process->description) {
        if (stack->has_generated_code && !prepare_jit(namer, process, stack))
            return false;
        frame_count = name_frames(namer, process, stack);
    }
    if (!frame_count) {
        namer->counts.lost_for_memory++;
        report_lost(namer, stack->cpu, 1, stack->mono_ns);
    } else if (stack->tid || stack->purpose != STACK_FOR_TICK ||
               !is_idleness(namer, stack, frame_count)) {
        deliver(namer, process, stack, frame_count);
    }
    return true;
}

static void take_process(struct namer *namer, const struct process_message *message)
{
    struct named_process *process = table_insert(namer->processes, &message->serial);
    void *copy = process ? realloc(process->description, message->header.size_bytes) : NULL;

    if (copy)
        process->description = memcpy(copy, message, message->header.size_bytes);
}

static void take_gone(struct namer *namer, const struct gone_message *message)
{
    struct named_process *process = table_find(namer->processes, &message->serial);

    if (message->binary) {
        frames_forget_binary(namer->frames, message->binary);
        binary_free(message->binary);
    } else if (process) {
        release_process(process);
        table_remove(namer->processes, &message->serial);
    }
}

static void take_addon(struct namer *namer, const struct addon_message *message)
{
    const struct named_process *process = table_find(namer->processes, &message->serial);
    bool is_known = process && process->description;
    struct sample_process described =
        is_known ? describe(process->description) : (struct sample_process){0};

    namer->origin_ns = message->origin_ns;
    message->addon->receive(message->addon->context, message->data, message->data_bytes,
                            is_known ? &described : NULL);
}

/* False if the message must wait. */
static bool take(struct namer *namer, const struct queue_entry *message)
{
    const struct merge_sink *sink = &namer->options->sink;
    const struct record_message *record = (const void *)message;
    const struct time_message *time = (const void *)message;

    switch (message->type) {
    case MESSAGE_STACK:
        return take_stack(namer, (const void *)message);
    case MESSAGE_RECORD:
        namer->origin_ns = record->origin_ns;
        sink->record(sink->context, &record->record, record->record_bytes);
        break;
    case MESSAGE_ROUND:
        namer->origin_ns = time->origin_ns;
        sink->round(sink->context, time->mono_ns);
        break;
    case MESSAGE_LOST:
        namer->origin_ns = time->origin_ns;
        report_lost(namer, time->cpu, time->lost_count, time->mono_ns);
        break;
    case MESSAGE_PROCESS:
        take_process(namer, (const void *)message);
        break;
    case MESSAGE_ADDON:
        take_addon(namer, (const void *)message);
        break;
    case MESSAGE_WARNING:
        warn(namer, ((const struct warning_message *)message)->text);
        break;
    default:
        take_gone(namer, (const void *)message);
    }
    return true;
}

bool namer_run(struct namer *namer)
{
    bool is_open = queue_fetch(namer->queue);

    for (const struct queue_entry *message; (message = queue_peek(namer->queue));) {
        if (!take(namer, message))
            return true;
        queue_pop(namer->queue);
    }
    return is_open;
}

bool namer_discard(struct namer *namer)
{
    bool is_open = queue_fetch(namer->queue);

    for (const struct queue_entry *message; (message = queue_peek(namer->queue));) {
        if (message->type == MESSAGE_BINARY_GONE)
            take_gone(namer, (const void *)message);
        queue_pop(namer->queue);
    }
    return is_open;
}

const struct namer_counts *namer_counts(const struct namer *namer)
{
    return &namer->counts;
}

int64_t namer_origin_ns(const struct namer *namer)
{
    return namer->origin_ns;
}

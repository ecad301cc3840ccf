#include "stacksample/capture/namer.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/table.h"
#include "stacksample/capture/frames.h"

/* How long a sample may wait for names that are newer than itself. */
#define JIT_PATIENCE_NS NS_PER_SEC
#define MAX_JIT_ADDRESSES 24000

struct named_process {
    struct process_message *description;
    struct jit *jit;
    struct table *jit_frames; /* by address */
};

struct namer {
    struct queue *queue;
    const struct sampler_options *options;
    struct stacks *stacks;
    struct frames *frames;
    struct kernel_names kernel_names;
    struct table *processes; /* a serial -> struct named_process */
    struct jit_options jit_options;
    bool was_told[JIT_PROBLEM_COUNT];
    uint32_t *numbers;
    size_t number_capacity;
    uint64_t lost;
};

static void warn(void *context, const char *text)
{
    const struct sampler_options *options = ((struct namer *)context)->options;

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

struct namer *namer_new(struct queue *queue, const struct sampler_options *options)
{
    struct namer *namer = malloc(sizeof(*namer));

    if (!namer)
        return NULL;
    *namer = (struct namer){.queue = queue,
                            .options = options,
                            .stacks = options->stacks,
                            .frames = frames_new(options->stacks, warn, namer),
                            .processes = table_new(sizeof(uint64_t), sizeof(struct named_process)),
                            .jit_options = {!options->no_jvm_attach, namer, on_jit_problem}};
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

void namer_use_kernel(struct namer *namer, struct kernel_names names)
{
    namer->kernel_names = names;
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
static bool prepare_jit(struct namer *namer, struct named_process *process, uint64_t mono_ns)
{
    if (!process->jit)
        process->jit = jit_new(&process->description->identity, &namer->jit_options);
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

/* Fills `numbers`, leaving room for one more, and returns how many; 0 when memory is short. */
static size_t name_frames(struct namer *namer, struct named_process *process,
                          const struct sample_message *sample)
{
    size_t count = 0, raw_count = (size_t)sample->kernel_count + sample->user_count;

    if (ARRAY_RESERVE(namer->numbers, namer->number_capacity, raw_count * (1 + MAX_INLINED) + 2))
        return 0;
    if (sample->is_truncated)
        namer->numbers[count++] = marker(namer, "[truncated]");
    else if (!raw_count)
        namer->numbers[count++] =
            marker(namer, namer->options->kernel_only ? "[user]" : "[kernel]");
    for (size_t i = raw_count; i--;) {
        const struct raw_frame *raw = &sample->frames[i];

        namer->numbers[count] = 0;
        if (i < sample->kernel_count)
            namer->numbers[count++] = frames_of_kernel(namer->frames, &namer->kernel_names,
                                                       raw->address, sample->mono_ns);
        else if (!raw->binary)
            namer->numbers[count++] = jit_frame(namer, process, raw->address);
        else
            count += max_u64(1, frames_of_binary(namer->frames, raw, namer->numbers + count));
    }
    for (size_t i = 0; i < count; i++)
        if (!namer->numbers[i])
            return 0;
    return count;
}

/* Gives the sample to each of `modes` that was asked for. */
static bool emit(struct namer *namer, struct sample *sample, unsigned modes, size_t frame_count,
                 const char *innermost)
{
    const struct sampler_options *options = namer->options;

    if (innermost) {
        namer->numbers[frame_count] = marker(namer, innermost);
        if (!namer->numbers[frame_count++])
            return false;
    }
    sample->stack = stacks_add_stack(namer->stacks, namer->numbers, frame_count);
    for (sample->mode = 0; sample->stack && sample->mode < MODE_COUNT; sample->mode++)
        if (modes & options->modes & 1U << sample->mode)
            options->sample(options->context, sample);
    return sample->stack;
}

static bool emit_all(struct namer *namer, const struct process_message *description,
                     const struct sample_message *message, size_t frame_count)
{
    static const char *const markers[WAIT_PARTS] = {
        [WAIT_RUNNABLE] = "[runqueue]", [WAIT_THROTTLED] = "[throttled]"};
    struct sample_process process = {(uint32_t)description->identity.pid, description->serial,
                                     description->comm, description->texts,
                                     description->texts + strlen(description->texts) + 1};
    struct sample sample = {.mono_ns = message->mono_ns,
                            .unix_ns = message->unix_ns,
                            .weight_ns = NS_PER_SEC / namer->options->hertz,
                            .tid = message->tid,
                            .cpu = message->cpu,
                            .process = &process,
                            .thread_name = message->thread_name};
    bool is_wait = false, is_done = true;

    for (int part = 0; part < WAIT_PARTS; part++) {
        unsigned modes =
            1U << MODE_OFFCPU | 1U << MODE_WALL | (part == WAIT_ASLEEP ? 0 : 1U << MODE_STALL);

        if (!message->wait_ns[part])
            continue;
        is_wait = true;
        sample.weight_ns = message->wait_ns[part];
        is_done &= emit(namer, &sample, modes, frame_count, markers[part]);
    }
    return is_wait ? is_done
                   : emit(namer, &sample, 1U << MODE_CPU | 1U << MODE_WALL, frame_count, NULL);
}

static void report_lost(const struct namer *namer, uint64_t count, int64_t unix_ns)
{
    if (namer->options->lost)
        namer->options->lost(namer->options->context, count, unix_ns);
}

static bool take_sample(struct namer *namer, const struct sample_message *sample)
{
    struct named_process *process = table_find(namer->processes, &sample->serial);
    size_t frame_count = 0;

    if (process && process->description) {
        if (sample->has_generated_code && !prepare_jit(namer, process, sample->mono_ns))
            return false;
        frame_count = name_frames(namer, process, sample);
    }
    if (!frame_count || !emit_all(namer, process->description, sample, frame_count)) {
        namer->lost++;
        report_lost(namer, 1, sample->unix_ns);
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
        object_free(message->binary->object);
        free(message->binary);
    } else if (process) {
        release_process(process);
        table_remove(namer->processes, &message->serial);
    }
}

/* False if the message must wait. */
static bool take(struct namer *namer, const struct message *message)
{
    const struct lost_message *lost = (const void *)message;

    switch (message->type) {
    case MESSAGE_SAMPLE:
        return take_sample(namer, (const void *)message);
    case MESSAGE_PROCESS:
        take_process(namer, (const void *)message);
        break;
    case MESSAGE_LOST:
        report_lost(namer, lost->count, lost->unix_ns);
        break;
    case MESSAGE_WARNING:
        warn(namer, ((const struct warning_message *)message)->text);
        break;
    default:
        take_gone(namer, (const void *)message);
    }
    return true;
}

/* Twice: what an earlier run left, and what has come since. */
void namer_run(struct namer *namer)
{
    for (int round = 0; round < 2; round++) {
        queue_fetch(namer->queue);
        for (const struct message *message; (message = queue_peek(namer->queue));) {
            if (!take(namer, message))
                return;
            queue_pop(namer->queue);
        }
    }
}

void namer_discard(struct namer *namer)
{
    for (int round = 0; round < 2; round++) {
        queue_fetch(namer->queue);
        for (const struct message *message; (message = queue_peek(namer->queue));) {
            if (message->type == MESSAGE_BINARY_GONE)
                take_gone(namer, (const void *)message);
            queue_pop(namer->queue);
        }
    }
}

uint64_t namer_lost(const struct namer *namer)
{
    return namer->lost;
}

#include "stacksample/capture/trace.h"

_Static_assert(SAMPLE_REGISTERS == REGISTER_COUNT, "the two sides number registers alike");
_Static_assert(SAMPLE_PAGE_BYTES == STACK_PAGE_BYTES, "the two sides have one size of page");

size_t trace_bytes(const struct trace *trace)
{
    return offsetof(struct trace, pcs) +
           ((size_t)trace->kernel_count + trace->user_count) * sizeof(trace->pcs[0]);
}

static bool locate(void *context, uint64_t pc, struct code *code)
{
    struct raw_frame frame;

    if (!process_locate(context, pc, &frame))
        return false;
    *code = (struct code){
        .object = frame.binary && frame.address != UNKNOWN_ADDRESS ? frame.binary->object : NULL,
        .address = frame.address,
        .is_generated = !frame.binary};
    return true;
}

static bool is_wait(const struct sample_record *sample)
{
    return sample->wait_ns[WAIT_ASLEEP] || sample->wait_ns[WAIT_BLOCKED] ||
           sample->wait_ns[WAIT_RUNNABLE] || sample->wait_ns[WAIT_THROTTLED];
}

static void add_user_frames(struct trace *trace, struct process *process,
                            const struct sample_record *sample, struct stack_copy stack)
{
    struct unwind_input input = {.stack = stack, .locate = locate, .context = process};
    uint64_t *pcs = trace->pcs + trace->kernel_count;
    size_t capacity = sample->user_stack == USER_READABLE ? MAX_USER_FRAMES : 1;
    enum unwind_end end;

    memcpy(input.registers.values, sample->registers, sizeof(input.registers.values));

    size_t count = unwind(&input, pcs, capacity, &end);
    /* mremap moves code, and tells nobody. */
    if (end == UNWIND_BAD_ADDRESS && process_reread(process))
        count = unwind(&input, pcs, capacity, &end);
    /* A new thread waits for its first turn in the C library's clone(), which has no rule there. */
    if (end == UNWIND_NO_RULE && count == 1 && is_wait(sample) && !sample->switch_count)
        end = UNWIND_WHOLE;
    trace->user_count = (uint16_t)count;
    if (sample->user_stack != USER_READABLE)
        trace->end = sample->user_stack == USER_32_BIT ? TRACE_32_BIT : TRACE_UNSAFE;
    else if (end != UNWIND_WHOLE)
        trace->end = end;
}

void trace_build(struct trace *trace, struct process *process, const struct sample_record *sample,
                 struct stack_copy stack)
{
    trace->kernel_count = (uint16_t)min_u64(sample->kernel_depth, SAMPLE_KERNEL_DEPTH);
    trace->user_count = 0;
    trace->end = trace->kernel_count == SAMPLE_KERNEL_DEPTH ? UNWIND_TOO_DEEP : UNWIND_WHOLE;
    /* All are return addresses, but for the one at which the timer struck. */
    for (size_t i = 0; i < trace->kernel_count; i++)
        trace->pcs[i] = sample->kernel[i] - (i || is_wait(sample));
    if (sample->user_stack != USER_NONE)
        add_user_frames(trace, process, sample, stack);
}

bool trace_send(const struct trace *trace, struct process *process,
                const struct sample_record *sample, int64_t unix_ns, struct queue *queue)
{
    size_t count = (size_t)trace->kernel_count + trace->user_count;
    struct raw_frame frames[ARRAY_LEN(trace->pcs)];
    bool has_generated_code = false;

    /* Before the message is begun, since opening a file may add others. */
    for (size_t i = 0; i < count; i++) {
        frames[i] = (struct raw_frame){.address = trace->pcs[i]};
        if (i >= trace->kernel_count && !process_locate(process, trace->pcs[i], &frames[i]))
            frames[i].address = UNKNOWN_ADDRESS;
        has_generated_code |= i >= trace->kernel_count && !frames[i].binary;
    }

    struct sample_message *message =
        queue_add(queue, MESSAGE_SAMPLE, sizeof(*message) + count * sizeof(frames[0]));
    if (!message)
        return false;
    message->serial = process_serial(process);
    message->mono_ns = sample->header.mono_ns;
    message->unix_ns = unix_ns;
    memcpy(message->wait_ns, sample->wait_ns, sizeof(message->wait_ns));
    message->tid = sample->header.tid;
    message->cpu = sample->header.cpu;
    memcpy(message->thread_name, sample->thread_name, sizeof(message->thread_name) - 1);
    message->kernel_count = trace->kernel_count;
    message->user_count = trace->user_count;
    message->is_truncated = trace->end != UNWIND_WHOLE;
    message->has_generated_code = has_generated_code;
    memcpy(message->frames, frames, count * sizeof(frames[0]));
    return true;
}

const char *trace_end_text(unsigned end)
{
    static const char *const texts[TRACE_END_COUNT] = {
        [UNWIND_NO_RULE] = "without unwind rules",
        [UNWIND_NO_FILE] = "in unreadable files",
        [UNWIND_JIT] = "in JIT code without frame pointers",
        [UNWIND_NO_MEMORY] = "beyond the copied stack",
        [UNWIND_BAD_ADDRESS] = "at unknown addresses",
        [UNWIND_TOO_DEEP] = "too deep",
        [TRACE_32_BIT] = "in 32-bit programs",
        [TRACE_UNSAFE] = "unsafe to read on this kernel",
    };

    return texts[end];
}

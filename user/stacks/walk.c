#include "stacks/walk.h"

#include <stdio.h>
#include <stdlib.h>

#include "profile/stacks.h"

_Static_assert(STACK_REGISTERS == REGISTER_COUNT, "the two sides number registers alike");
_Static_assert(STACK_COPY_PAGE_BYTES == STACK_PAGE_BYTES, "the two sides have one size of page");

/* A runtime may step over frames that it leaves out. */
#define MAX_STEPS (4 * RUNTIME_MAX_FRAMES)
#define TEXT_MOST_BYTES 4096

static const char *const unwind_end_texts[UNWIND_END_COUNT] = {
    [UNWIND_NO_RULE] = "without unwind rules",
    [UNWIND_NO_FILE] = "in unreadable files",
    [UNWIND_JIT] = "in JIT code without frame pointers",
    [UNWIND_NO_MEMORY] = "beyond the copied stack",
    [UNWIND_BAD_ADDRESS] = "at unknown addresses",
    [UNWIND_TOO_DEEP] = "too deep",
};

struct stack_walker {
    bool wants_lines, is_in_probe;
    struct out message, texts;
    struct runtime_stack stack;
};

struct stack_walker *stack_walker_new(bool wants_lines)
{
    struct stack_walker *walker = calloc(1, sizeof(*walker));

    if (walker) {
        walker->wants_lines = wants_lines;
        walker->message = walker->texts = OUT_MEMORY;
    }
    return walker;
}

void stack_walker_free(struct stack_walker *walker)
{
    if (!walker)
        return;
    out_free(&walker->message);
    out_free(&walker->texts);
    free(walker);
}

static bool locate(void *context, uint64_t pc, struct code *code)
{
    struct code_place place;

    if (!process_locate(context, pc, &place))
        return false;
    *code = (struct code){
        .object = place.binary && place.address != UNKNOWN_ADDRESS ? place.binary->object : NULL,
        .address = place.address,
        .is_generated = !place.binary};
    return true;
}

static enum unwind_end unwind_frames(struct stack_walker *walker, const struct hosted *runtimes,
                                     struct unwind_input *input,
                                     const struct runtime_sample *sample, int most_steps)
{
    struct runtime_stack *stack = &walker->stack;
    struct unwind_walk walk;

    stack->count = 0;
    stack->truncation = stack->thread_name = NULL;
    unwind_begin(&walk, input);
    walker->is_in_probe = walk.is_in_probe;
    for (int steps = 0; unwind_locate(&walk); steps++) {
        if (steps == most_steps || stack->count == RUNTIME_MAX_FRAMES)
            return UNWIND_TOO_DEEP;
        if (hosted_step(runtimes, sample, &walk, stack))
            continue;

        struct runtime_frame *frame = runtime_stack_add(stack);
        if (!frame)
            return UNWIND_TOO_DEEP;
        frame->sp = walk.sp_is_a_guess ? 0 : walk.sp;
        unwind_step(&walk);
        frame->pc = walk.pc;
        frame->code = walk.code;
    }
    return walk.end;
}

static void walk_user_stack(struct stack_walker *walker, const struct walk_input *in)
{
    const struct stack_record *record = in->record;
    struct runtime_stack *stack = &walker->stack;
    struct unwind_input input = {.stack = in->pages,
                                 .locate = locate,
                                 .context = in->process,
                                 .is_32_bit = record->is_32_bit,
                                 .probes = record->probes};
    struct runtime_sample sample = {.tid = (pid_t)record->header.tid,
                                    .own_tid = (pid_t)record->own_tid,
                                    .mono_ns = record->header.mono_ns,
                                    .thread_pointer = record->thread_pointer,
                                    .registers = &input.registers,
                                    .stack = &input.stack,
                                    .token = record->runtime_token,
                                    .is_asleep = in->is_asleep};

    memcpy(input.registers.values, record->registers, sizeof(input.registers.values));
    if (record->user_stack == USER_STACK_UNSAFE) {
        unwind_frames(walker, NULL, &input, &sample, 1);
        stack->truncation = "unsafe to read on this kernel";
        return;
    }

    enum unwind_end end = unwind_frames(walker, in->runtimes, &input, &sample, MAX_STEPS);
    /* mremap moves code, and tells nobody. */
    if (end == UNWIND_BAD_ADDRESS && process_reread(in->process))
        end = unwind_frames(walker, in->runtimes, &input, &sample, MAX_STEPS);
    /* A new thread waits for its first turn in the C library's clone(), which has no rule there. */
    if (end == UNWIND_NO_RULE && stack->count == 1 && record->purpose == STACK_FOR_WAIT &&
        !record->switch_count)
        end = UNWIND_WHOLE;
    if (!stack->truncation)
        stack->truncation = unwind_end_texts[end];
    hosted_splice(in->runtimes, &sample, stack);
}

static void put_text(struct out *texts, const char *text)
{
    if (text)
        out_bytes(texts, text, strnlen(text, TEXT_MOST_BYTES));
    out_char(texts, '\0');
}

static struct raw_frame text_frame(struct stack_walker *walker, enum frame_kind kind,
                                   const struct runtime_frame *frame)
{
    struct out *texts = &walker->texts;
    struct raw_text head = {kind, walker->wants_lines ? frame->line : 0};
    size_t start = texts->size_bytes;

    out_bytes(texts, &head, sizeof(head));
    put_text(texts, frame->runtime);
    put_text(texts, frame->function);
    put_text(texts, frame->file);
    out_repeat(texts, '\0', -texts->size_bytes % _Alignof(struct raw_text));
    return (struct raw_frame){
        .kind = RAW_TEXT, .text_bytes = (uint32_t)(texts->size_bytes - start), .address = start};
}

static struct raw_frame user_frame(struct stack_walker *walker, struct process *process,
                                   const struct runtime_frame *frame)
{
    static const enum frame_kind kinds[] = {[RUNTIME_FRAME_SCRIPT] = FRAME_SCRIPT,
                                            [RUNTIME_FRAME_METHOD] = FRAME_JIT,
                                            [RUNTIME_FRAME_INLINED] = FRAME_INLINED};
    struct code_place place;

    if (frame->kind != RUNTIME_FRAME_NATIVE)
        return text_frame(walker, kinds[frame->kind], frame);
    if (!process_locate(process, frame->pc, &place))
        place.address = UNKNOWN_ADDRESS;
    return (struct raw_frame){.kind = place.binary ? RAW_BINARY : RAW_GENERATED,
                              .binary = place.binary,
                              .address = place.address};
}

static void put_frames(struct stack_walker *walker, const struct walk_input *in,
                       struct stack_message *head)
{
    const struct stack_record *record = in->record;
    size_t kernel_count = min_u64(record->kernel_depth, STACK_KERNEL_DEPTH);
    bool was_interrupted = record->purpose == STACK_FOR_TICK || record->purpose == STACK_FOR_FAULT;
    struct raw_frame frame;

    /* All are return addresses, but for the one at which the thread was interrupted. */
    for (size_t i = 0; i < kernel_count; i++) {
        frame = (struct raw_frame){.kind = RAW_KERNEL,
                                   .address = record->kernel[i] - (i || !was_interrupted)};
        out_bytes(&walker->message, &frame, sizeof(frame));
    }
    if (kernel_count == STACK_KERNEL_DEPTH && !head->truncation)
        head->truncation = unwind_end_texts[UNWIND_TOO_DEEP];
    if (walker->is_in_probe && record->purpose == STACK_FOR_TICK) {
        frame = text_frame(walker, FRAME_MARKER, &(struct runtime_frame){.function = "[uprobe]"});
        out_bytes(&walker->message, &frame, sizeof(frame));
    }
    for (size_t i = 0; i < walker->stack.count; i++) {
        frame = user_frame(walker, in->process, &walker->stack.frames[i]);
        head->has_generated_code |= frame.kind == RAW_GENERATED;
        out_bytes(&walker->message, &frame, sizeof(frame));
    }
}

struct stack_message *stack_walker_run(struct stack_walker *walker, const struct walk_input *input)
{
    struct runtime_stack *stack = &walker->stack;
    struct out *message = &walker->message;
    struct stack_message head = {0};

    stack->count = 0;
    stack->truncation = stack->thread_name = NULL;
    walker->is_in_probe = false;
    if (input->record->user_stack != USER_STACK_NONE)
        walk_user_stack(walker, input);
    head.truncation = stack->truncation;
    if (stack->thread_name)
        snprintf(head.thread_name, sizeof(head.thread_name), "%s", stack->thread_name);

    message->size_bytes = walker->texts.size_bytes = 0;
    message->error = walker->texts.error = 0;
    out_bytes(message, &head, sizeof(head));
    put_frames(walker, input, &head);
    head.frame_count = (uint32_t)((message->size_bytes - sizeof(head)) / sizeof(struct raw_frame));
    head.has_readable_runtime = head.has_generated_code && hosted_is_readable(input->runtimes);
    out_bytes(message, walker->texts.data, walker->texts.size_bytes);
    out_repeat(message, '\0', -message->size_bytes % sizeof(uint64_t));
    if (message->error || walker->texts.error)
        return NULL;
    head.header = (struct queue_entry){MESSAGE_STACK, (uint32_t)message->size_bytes};
    return memcpy(message->data, &head, sizeof(head));
}

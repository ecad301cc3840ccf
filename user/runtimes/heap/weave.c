#include "runtimes/heap/weave.h"

#include <stdlib.h>

/* Frames from `first` up to but not including `end`. */
struct frame_span {
    size_t first, end;
};

/* The native frames of one call of the loop, and the script's that take their place. */
struct loop_call {
    struct frame_span native, script;
};

struct weaver {
    const struct weave_input *input;
    struct runtime_frame natives[RUNTIME_MAX_FRAMES];
    size_t native_count;
    bool is_native_whole;
    size_t script_count;
    struct loop_call calls[RUNTIME_MAX_FRAMES];
    size_t call_count;
    struct frame_span runs[HEAP_MAX_FRAMES];
    size_t run_count;
    size_t placed_end; /* the script's frames from here on belong to no call */
};

struct weaver *weaver_new(void)
{
    return malloc(sizeof(struct weaver));
}

void weaver_free(struct weaver *weaver)
{
    free(weaver);
}

static bool is_interpreters(const struct weave_input *input, const struct runtime_frame *frame)
{
    return frame->kind == RUNTIME_FRAME_NATIVE && frame->code.object == input->object;
}

static bool is_loop(const struct weave_input *input, const struct runtime_frame *frame)
{
    /* heap_step() marks compiled code so. */
    if (frame->kind == RUNTIME_FRAME_NATIVE && frame->runtime == input->language->name)
        return true;
    return is_interpreters(input, frame) && heap_loops_hold(input->loops, frame->code.address);
}

bool weave_may_have_loop(const struct weave_input *input, const struct runtime_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if ((input->loops->count ? is_loop : is_interpreters)(input, &stack->frames[i]))
            return true;
    return false;
}

static bool is_runner(const struct weaver *weaver, size_t at)
{
    const struct object_extent *runner = &weaver->input->loops->runner;
    const struct runtime_frame *frame = weaver->natives + at;

    return at < weaver->native_count && is_interpreters(weaver->input, frame) &&
           frame->code.address >= runner->start && frame->code.address < runner->end;
}

static size_t count_real_frames(const struct weaver *weaver)
{
    const struct weave_input *input = weaver->input;
    size_t caller = weaver->native_count;

    if (!input->loops->runner.end || !input->count || input->truncation || !weaver->is_native_whole)
        return input->count;
    while (caller && !is_loop(input, &weaver->natives[caller - 1]))
        caller--;
    if (caller && (is_runner(weaver, caller) || is_runner(weaver, caller + 1)))
        return input->count;
    return input->count - 1;
}

static void find_runs(struct weaver *weaver)
{
    const struct weave_input *input = weaver->input;
    struct frame_span rest = {0};

    weaver->run_count = 0;
    /* A mark that follows an entry at the bottom of a thread stands for no call. */
    if (weaver->script_count && !input->frames[weaver->script_count - 1].function &&
        (weaver->script_count == 1 || input->frames[weaver->script_count - 2].is_entry))
        weaver->script_count--;
    while (rest.end < weaver->script_count) {
        if (input->frames[rest.end++].is_entry) {
            weaver->runs[weaver->run_count++] = rest;
            rest.first = rest.end;
        }
    }
    /* Without an entry they are C functions that the first loop runs under, or a run that was cut.
     */
    if (rest.first < rest.end && weaver->run_count && !input->truncation)
        weaver->runs[weaver->run_count - 1].end = rest.end;
    else if (rest.first < rest.end)
        weaver->runs[weaver->run_count++] = rest;
}

static void add_call(struct weaver *weaver, size_t at, struct frame_span script)
{
    weaver->calls[weaver->call_count++] = (struct loop_call){{at, at + 1}, script};
}

static uint64_t address_of_run(const struct weaver *weaver, size_t run)
{
    return weaver->input->frames[weaver->runs[run].end - 1].stack_address;
}

static bool frame_holds(const struct weaver *weaver, size_t at, uint64_t address)
{
    const struct runtime_frame *frame = &weaver->natives[at];

    return at + 1 < weaver->native_count && is_interpreters(weaver->input, frame) && frame->sp &&
           frame->sp <= address && address < frame[1].sp;
}

/* False unless each run was found, or lies in a part that one of the two walks did not reach. */
static bool match_by_address(struct weaver *weaver)
{
    size_t run = 0;

    weaver->call_count = weaver->placed_end = 0;
    for (size_t at = 0; at < weaver->native_count && run < weaver->run_count; at++) {
        if (frame_holds(weaver, at, address_of_run(weaver, run))) {
            weaver->placed_end = weaver->runs[run].end;
            add_call(weaver, at, weaver->runs[run++]);
        } else if (is_loop(weaver->input, &weaver->natives[at])) {
            add_call(weaver, at, (struct frame_span){0});
        }
    }
    if (run == weaver->run_count)
        return true;
    return !weaver->is_native_whole && weaver->native_count &&
           address_of_run(weaver, run) >= weaver->natives[weaver->native_count - 1].sp && run;
}

/* Whether the loop at `inner` runs more of the same frames, with no entry of its own. */
static bool goes_on_in(const struct weaver *weaver, size_t outer, size_t inner)
{
    bool calls_compiled = weaver->natives[inner].runtime && !weaver->natives[outer].runtime;

    switch (outer <= inner + 2 ? weaver->input->language->nesting : HEAP_NEVER_NESTS) {
    case HEAP_NESTS_LOOPS:
        return true;
    case HEAP_NESTS_COMPILED:
        return calls_compiled;
    default:
        return false;
    }
}

static void find_calls(struct weaver *weaver)
{
    weaver->call_count = weaver->placed_end = 0;
    for (size_t at = 0; at < weaver->native_count; at++) {
        struct loop_call *last = weaver->call_count ? &weaver->calls[weaver->call_count - 1] : NULL;

        if (!is_loop(weaver->input, &weaver->natives[at]))
            continue;
        if (last && goes_on_in(weaver, at, last->native.end - 1))
            last->native.end = at + 1;
        else
            add_call(weaver, at, (struct frame_span){0});
    }
}

static void match_in_order(struct weaver *weaver, size_t call, size_t run)
{
    for (; call < weaver->call_count && run < weaver->run_count; call++, run++) {
        weaver->calls[call].script = weaver->runs[run];
        weaver->placed_end = weaver->runs[run].end;
    }
}

/*
 * A sample may strike between the push of an entry and the call of its loop, in either order, and
 * so find one more of either at the inner end. With any other difference nothing can be paired, so
 * the script's frames are shown in one piece.
 */
static void match_by_count(struct weaver *weaver)
{
    find_calls(weaver);

    size_t calls = weaver->call_count, runs = weaver->run_count;
    if (!weaver->is_native_whole || weaver->input->truncation) {
        match_in_order(weaver, 0, 0);
    } else if (calls <= runs + 1 && runs <= calls + 1) {
        match_in_order(weaver, calls > runs, runs > calls);
        weaver->placed_end = weaver->script_count;
    } else if (calls) {
        weaver->calls[0].native.end = weaver->calls[calls - 1].native.end;
        weaver->calls[0].script = (struct frame_span){0, weaver->script_count};
        weaver->call_count = 1;
        weaver->placed_end = weaver->script_count;
    }
}

static void put_natives(const struct weaver *weaver, struct frame_span span,
                        struct runtime_stack *stack)
{
    struct runtime_frame *frame;

    for (size_t i = span.first; i < span.end && (frame = runtime_stack_add(stack)); i++)
        *frame = weaver->natives[i];
}

static void put_script(const struct weave_input *input, struct frame_span span,
                       struct runtime_stack *stack)
{
    for (size_t i = span.first; i < span.end; i++) {
        const struct woven_frame *from = &input->frames[i];
        struct runtime_frame *frame = from->function ? runtime_stack_add(stack) : NULL;

        if (frame)
            *frame = weave_script_frame(input, from);
    }
}

/* Between two loops, the interpreter's frames only pass the call on. Another library's stay. */
static struct frame_span without_dispatch(const struct weaver *weaver, struct frame_span span)
{
    while (span.first < span.end && is_interpreters(weaver->input, &weaver->natives[span.first]))
        span.first++;
    while (span.first < span.end && is_interpreters(weaver->input, &weaver->natives[span.end - 1]))
        span.end--;
    return span;
}

static void put_all(const struct weaver *weaver, struct runtime_stack *stack)
{
    const struct weave_input *input = weaver->input;
    struct frame_span span = {0};

    stack->count = 0;
    for (size_t i = 0; i < weaver->call_count; i++) {
        const struct loop_call *call = &weaver->calls[i];

        span.end = call->native.first;
        put_natives(weaver, i ? without_dispatch(weaver, span) : span, stack);
        put_script(input, call->script, stack);
        span.first = call->native.end;
        /* What follows would seem to have called the last frame that we know. */
        if (input->truncation && call->script.end == weaver->script_count)
            return;
    }
    span.end = weaver->native_count;
    if (weaver->call_count && weaver->placed_end < weaver->script_count)
        span = without_dispatch(weaver, span);
    put_natives(weaver, span, stack);
    put_script(input, (struct frame_span){weaver->placed_end, weaver->script_count}, stack);
}

static bool is_in_interpreter(const struct weaver *weaver)
{
    for (size_t at = 0; at < weaver->native_count; at++)
        if (is_interpreters(weaver->input, &weaver->natives[at]))
            return true;
    return false;
}

static bool is_call_of(const struct runtime_frame *frame, uint64_t function)
{
    struct object_extent extent;

    return frame->kind == RUNTIME_FRAME_NATIVE && frame->code.object && frame->pc >= function &&
           frame->pc - function <= frame->code.address &&
           object_function_extent(frame->code.object, frame->code.address, &extent) &&
           frame->code.address - extent.start == frame->pc - function;
}

struct runtime_frame *weave_find_caller(const struct weave_input *input,
                                        struct runtime_stack *stack, uint64_t function)
{
    for (size_t at = 0; at + 1 < stack->count; at++) {
        struct runtime_frame *caller = &stack->frames[at + 1];

        if (is_interpreters(input, caller) && !is_loop(input, caller) &&
            is_call_of(&stack->frames[at], function))
            return caller;
    }
    return NULL;
}

struct runtime_frame weave_script_frame(const struct weave_input *input,
                                        const struct woven_frame *from)
{
    return (struct runtime_frame){.kind = RUNTIME_FRAME_SCRIPT,
                                  .runtime = input->language->name,
                                  .function = from->function,
                                  .file = from->file,
                                  .line = from->line};
}

void weave(struct weaver *weaver, const struct weave_input *input, struct runtime_stack *stack)
{
    weaver->input = input;
    weaver->native_count = stack->count;
    weaver->is_native_whole = !stack->truncation;
    memcpy(weaver->natives, stack->frames, stack->count * sizeof(stack->frames[0]));
    weaver->script_count = count_real_frames(weaver);
    find_runs(weaver);
    if (!weaver->run_count || !match_by_address(weaver))
        match_by_count(weaver);

    /* The thread is not running a script, whatever its state holds: it may be a vfork's child. */
    if (!weaver->call_count && weaver->is_native_whole &&
        (weaver->run_count <= 1 || !is_in_interpreter(weaver)))
        return;
    if (input->truncation && !stack->truncation)
        stack->truncation = input->truncation;
    if (!weaver->call_count && weaver->is_native_whole)
        stack->truncation = input->language->unreadable;
    else if (weaver->run_count)
        put_all(weaver, stack);
}

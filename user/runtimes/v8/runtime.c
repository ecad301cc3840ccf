/* V8, the JavaScript engine of Node.js. Its frames lie on the native stack. */
#include <stdio.h>
#include <stdlib.h>

#include "runtimes/v8/v8.h"

static const size_t value_bytes[V8_TABLE_COUNT] = {
    [V8_TYPES] = sizeof(uint32_t),
    [V8_FUNCTIONS] = sizeof(struct v8_function),
    [V8_BYTECODES] = sizeof(struct v8_bytecode),
    [V8_SITES] = sizeof(struct v8_site),
    [V8_SCRIPTS] = sizeof(struct v8_script),
};

static void *attach(void *shared, const struct runtime_host *host,
                    const struct runtime_target *target)
{
    struct v8_layout layout = {0};
    const char *why = v8_layout_read(&layout, target->object);
    struct v8 *v8 = why ? NULL : malloc(sizeof(*v8));
    char text[512];

    (void)shared;
    if (v8)
        *v8 = (struct v8){.host = host, .target = target, .layout = layout};
    if (why) {
        snprintf(text, sizeof(text),
                 "cannot read the JavaScript frames of %s: %s; Node.js 18 to 26 on x86-64 would "
                 "work, and so would node --perf-basic-prof",
                 object_path(target->object), why);
        host->warn(host->context, text);
    }
    return v8;
}

static bool is_readable(void *state)
{
    (void)state;
    return true;
}

static void detach(void *state)
{
    memo_forget(&((struct v8 *)state)->memo);
    free(state);
}

static bool step(void *state, const struct runtime_sample *sample, struct unwind_walk *walk,
                 struct runtime_stack *stack)
{
    struct v8 *v8 = state;

    if (!walk->code.is_generated && !v8_is_builtin(v8, &walk->code))
        return false;
    if (!v8->is_walking && !memo_begin(&v8->memo, value_bytes, V8_TABLE_COUNT, sample->mono_ns))
        return false;
    v8->is_walking = true;
    if (!v8_step(v8, walk, stack)) {
        unwind_finish(walk, UNWIND_JIT);
        stack->truncation = peek_has_ended(&v8->target->memory, walk->pc)
                                ? "of processes that ended before they were read"
                                : "in unreadable JavaScript frames";
    }
    return true;
}

static void splice(void *state, const struct runtime_sample *sample, struct runtime_stack *stack)
{
    (void)sample;
    (void)stack;
    ((struct v8 *)state)->is_walking = false;
}

const struct runtime v8_runtime = {
    .name = "node",
    .recognises = v8_is_in,
    .attach = attach,
    .is_readable = is_readable,
    .detach = detach,
    .step = step,
    .splice = splice,
};

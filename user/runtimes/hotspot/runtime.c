/* HotSpot, the JVM of OpenJDK. Its frames lie on the native stack, and it describes itself. */
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtimes/hotspot/hotspot.h"

#define MAX_FAILURES 8
/* r15 holds the JavaThread in all generated code. */
#define THREAD_REGISTER 15

static const size_t value_bytes[HOTSPOT_TABLE_COUNT] = {
    [HOTSPOT_SITES] = sizeof(struct hotspot_site),
    [HOTSPOT_METHODS] = sizeof(struct hotspot_method),
    [HOTSPOT_THREADS] = sizeof(struct hotspot_thread),
};

static void give_up(struct hotspot *vm, const char *why, const char *detail)
{
    char text[320];

    vm->is_unreadable = true;
    snprintf(text, sizeof(text),
             "cannot read the Java frames of %s: %s%.*s; HotSpot 8 to 25 on x86-64 would work, and "
             "so would 16 or later with -XX:+PreserveFramePointer",
             object_path(vm->target->object), why, (int)strcspn(detail, " "), detail);
    vm->host->warn(vm->host->context, text);
}

static bool read_layout(struct hotspot *vm)
{
    const struct runtime_target *target = vm->target;
    struct hotspot_layout *layout = NULL;
    const char *missing = "";

    if (object_machine(target->object) != EM_X86_64)
        give_up(vm, "it is not for x86-64", "");
    else if (!vmstructs_are_in(target->object))
        give_up(vm, "it is not HotSpot", "");
    else
        layout = malloc(sizeof(*layout));
    if (!layout)
        return false;

    int error =
        hotspot_layout_read(layout, &target->memory, target->object, target->bias, &missing);
    if (!error) {
        vm->layout = layout;
        return true;
    }
    free(layout);
    if (error == -ENOTSUP)
        give_up(vm, "it does not describe ", missing);
    else if ((error == -EFAULT || error == -EINVAL) && ++vm->failures == MAX_FAILURES)
        give_up(vm, "its description of itself makes no sense", "");
    return false;
}

/* Other JVMs too, so as to say why they are not read. */
static bool recognises(struct object *object)
{
    return vmstructs_are_in(object) || object_find_export(object, "JVM_CurrentTimeMillis");
}

static void *attach(void *shared, const struct runtime_host *host,
                    const struct runtime_target *target)
{
    struct hotspot *vm = malloc(sizeof(*vm));

    (void)shared;
    if (vm)
        *vm = (struct hotspot){.host = host, .target = target};
    return vm;
}

static bool is_readable(void *state)
{
    return !((struct hotspot *)state)->is_unreadable;
}

static void detach(void *state)
{
    struct hotspot *vm = state;

    memo_forget(&vm->memo);
    free(vm->layout);
    free(vm);
}

static bool step(void *state, const struct runtime_sample *sample, struct unwind_walk *walk,
                 struct runtime_stack *stack)
{
    struct hotspot *vm = state;

    if (walk->code.object || vm->is_unreadable || (!vm->layout && !read_layout(vm)) ||
        !hotspot_is_in_code_cache(vm->layout, walk->pc))
        return false;
    if (!vm->thread_sp) {
        if (!memo_begin(&vm->memo, value_bytes, HOTSPOT_TABLE_COUNT, sample->mono_ns))
            return false;
        vm->thread = walk->now.values[THREAD_REGISTER];
        vm->thread_sp = walk->sp;
    }
    if (!hotspot_step(vm, walk, stack)) {
        unwind_finish(walk, UNWIND_JIT);
        stack->truncation = peek_has_ended(&vm->target->memory, walk->pc)
                                ? "of processes that ended before they were read"
                                : "in unreadable Java frames";
    }
    return true;
}

static void splice(void *state, const struct runtime_sample *sample, struct runtime_stack *stack)
{
    struct hotspot *vm = state;

    if (vm->memo.kept)
        stack->thread_name = hotspot_thread_name(vm, sample->tid);
    vm->thread = vm->thread_sp = 0;
    vm->left_safepoint = false;
}

const struct runtime hotspot_runtime = {
    .name = "java",
    .recognises = recognises,
    .attach = attach,
    .is_readable = is_readable,
    .detach = detach,
    .step = step,
    .splice = splice,
};

#include "flow/requests/shown.h"

#include <stdlib.h>

#include "requests/copy.h"

static struct out names_of(const struct stacks *stacks, uint32_t stack)
{
    struct out names = OUT_MEMORY;
    size_t count = 0;
    const uint32_t *frames = stack ? stacks_stack(stacks, stack, &count) : NULL;

    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = stacks_frame(stacks, frames[i]);

        out_str(&names, stacks_name(stacks, frame->name));
        out_str(&names, frame_suffix(frame->kind));
        out_char(&names, '\0');
    }
    if (names.error)
        names.size_bytes = 0;
    return names;
}

static void name_stack(struct shown_stack *shown, const struct request_stack *stack,
                       const struct stacks *stacks)
{
    *shown = (struct shown_stack){stack->kind, stack->ns, names_of(stacks, stack->stack),
                                  .waker_count = stack->waker_count};
    for (size_t i = 0; i < stack->waker_count; i++) {
        const struct request_waker *waker = &stack->wakers[i];

        shown->wakers[i] = (struct waker){.kind = (enum waker_kind)waker->kind,
                                          .pid = waker->pid,
                                          .tid = waker->tid,
                                          .stack = names_of(stacks, waker->stack),
                                          .slept_ns = waker->slept_ns};
        memcpy(shown->wakers[i].name, waker->comm, sizeof(waker->comm));
    }
}

struct shown_request *shown_request_new(const struct request *request, const struct stacks *stacks)
{
    struct shown_request *shown =
        malloc(sizeof(*shown) + request->stack_count * sizeof(shown->stacks[0]));
    struct request bare = *request;

    if (!shown)
        return NULL;
    bare.stack_count = 0;
    *shown = (struct shown_request){request_copy(&bare), .stack_count = request->stack_count};
    for (size_t i = 0; i < request->stack_count; i++)
        name_stack(&shown->stacks[i], &request->stacks[i], stacks);
    if (shown->request)
        return shown;
    shown_request_free(shown);
    return NULL;
}

void shown_request_free(struct shown_request *shown)
{
    for (struct shown_stack *stack = shown->stacks; stack < shown->stacks + shown->stack_count;
         stack++) {
        out_free(&stack->names);
        for (size_t i = 0; i < stack->waker_count; i++)
            out_free(&stack->wakers[i].stack);
    }
    free(shown->request);
    free(shown);
}

bool request_has_parts(const struct request *request)
{
    uint64_t any_ns = 0;

    for (int part = 0; part < REQUEST_PART_COUNT; part++)
        any_ns |= request->parts_ns[part];
    return any_ns || !request->duration_ns;
}

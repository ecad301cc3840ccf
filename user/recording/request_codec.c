#include "recording/request_codec.h"

#include "recording/schema.h"

enum head_flag {
    HEAD_IS_ERROR = 1 << 0,
    HEAD_IS_TLS = 1 << 1,
    HEAD_IS_UNANSWERED = 1 << 2,
    HEAD_IS_CALL = 1 << 3,
};

static void put_text(struct out *out, const char *text, size_t most_bytes)
{
    if (text)
        out_bytes(out, text, strnlen(text, most_bytes - 1));
    out_char(out, '\0');
}

static void spoil(struct stored_bytes *bytes)
{
    bytes->is_damaged = true;
    bytes->at = bytes->end;
}

static const char *take_text(struct stored_bytes *bytes)
{
    const unsigned char *text = bytes->at;
    const unsigned char *end =
        text == bytes->end ? NULL : memchr(text, '\0', (size_t)(bytes->end - text));

    if (!end) {
        spoil(bytes);
        return "";
    }
    bytes->at = end + 1;
    return (const char *)text;
}

static unsigned take_below(struct stored_bytes *bytes, unsigned limit)
{
    uint64_t value = take_varint(bytes);

    if (value < limit)
        return (unsigned)value;
    spoil(bytes);
    return 0;
}

void request_put_head(struct out *out, const struct request *request)
{
    out_varint(out, (uint64_t)clamp_time(request->unix_ns));
    out_varint(out, request->duration_ns);
    out_varint(out, request->protocol);
    out_varint(out, request->role);
    out_varint(out, (request->is_error ? HEAD_IS_ERROR : 0) | (request->is_tls ? HEAD_IS_TLS : 0) |
                        (request->is_unanswered ? HEAD_IS_UNANSWERED : 0) |
                        (request->is_call ? HEAD_IS_CALL : 0));
    out_varint(out, request->pid);
    out_varint(out, request->tid);
    put_text(out, request->status, REQUEST_LABEL_BYTES);
    put_text(out, request->peer, REQUEST_LABEL_BYTES);
}

void request_take_head(struct stored_bytes *bytes, struct request *request)
{
    *request = (struct request){.label = ""};
    request->unix_ns = clamp_time((int64_t)take_varint(bytes));
    request->duration_ns = min_u64(take_varint(bytes), LAST_TIME_NS);
    request->protocol = take_below(bytes, REQUEST_PROTOCOL_COUNT);
    request->role = take_below(bytes, REQUEST_ROLE_COUNT);

    uint64_t flags = take_varint(bytes);
    request->is_error = flags & HEAD_IS_ERROR;
    request->is_tls = flags & HEAD_IS_TLS;
    request->is_unanswered = flags & HEAD_IS_UNANSWERED;
    request->is_call = flags & HEAD_IS_CALL;
    request->pid = (uint32_t)take_varint(bytes);
    request->tid = (uint32_t)take_varint(bytes);
    request->status = take_text(bytes);
    request->peer = take_text(bytes);
}

static uint32_t *put_stack(struct out *out, const struct request_stack *stack, uint32_t *slot)
{
    size_t waker_count = min_u64(stack->waker_count, REQUEST_MAX_WAKERS);

    *slot++ = stack->stack;
    out_varint(out, stack->kind);
    out_varint(out, stack->ns);
    out_varint(out, waker_count);
    for (const struct request_waker *waker = stack->wakers; waker_count--; waker++) {
        *slot++ = waker->stack;
        out_varint(out, waker->kind);
        out_varint(out, waker->pid);
        out_varint(out, waker->tid);
        put_text(out, waker->comm, sizeof(waker->comm));
    }
    return slot;
}

static const uint32_t *take_stack(struct stored_bytes *bytes, const uint32_t *slot,
                                  struct request_stack *stack)
{
    *stack = (struct request_stack){.stack = *slot++};
    stack->kind = take_below(bytes, REQUEST_STACK_KIND_COUNT);
    stack->ns = take_varint(bytes);
    stack->waker_count = take_below(bytes, REQUEST_MAX_WAKERS + 1);
    for (size_t i = 0; i < stack->waker_count; i++) {
        struct request_waker *waker = &stack->wakers[i];

        waker->stack = *slot++;
        waker->kind = take_below(bytes, REQUEST_WAKER_KIND_COUNT);
        waker->pid = (uint32_t)take_varint(bytes);
        waker->tid = (uint32_t)take_varint(bytes);

        const char *comm = take_text(bytes);
        memcpy(waker->comm, comm, strnlen(comm, sizeof(waker->comm) - 1));
    }
    return slot;
}

size_t request_put_explanation(struct out *out, const struct request *request,
                               uint32_t stacks[REQUEST_STACK_SLOTS])
{
    size_t call_count = min_u64(request->call_count, REQUEST_MAX_CALLS);
    size_t stack_count = min_u64(request->stack_count, REQUEST_MAX_STACKS);
    uint32_t *slot = stacks;

    out_varint(out, REQUEST_PART_COUNT);
    for (size_t i = 0; i < REQUEST_PART_COUNT; i++)
        out_varint(out, request->parts_ns[i]);
    out_varint(out, request->all_calls);
    out_varint(out, request->all_calls_ns);
    out_varint(out, call_count);
    for (size_t i = 0; i < call_count; i++) {
        request_put_head(out, &request->calls[i]);
        put_text(out, request->calls[i].label, REQUEST_LABEL_BYTES);
    }
    out_varint(out, stack_count);
    for (size_t i = 0; i < stack_count; i++)
        slot = put_stack(out, &request->stacks[i], slot);
    return (size_t)(slot - stacks);
}

void request_take_explanation(struct stored_bytes *bytes,
                              const uint32_t stacks[REQUEST_STACK_SLOTS], struct request_room *room,
                              struct request *request)
{
    size_t part_count = take_below(bytes, REQUEST_PART_COUNT + 1);

    for (size_t i = 0; i < part_count; i++)
        request->parts_ns[i] = take_varint(bytes);
    request->all_calls = take_varint(bytes);
    request->all_calls_ns = take_varint(bytes);
    request->calls = room->calls;
    request->call_count = take_below(bytes, REQUEST_MAX_CALLS + 1);
    for (size_t i = 0; i < request->call_count; i++) {
        request_take_head(bytes, &room->calls[i]);
        room->calls[i].label = take_text(bytes);
    }
    request->stacks = room->stacks;
    request->stack_count = take_below(bytes, REQUEST_MAX_STACKS + 1);
    for (size_t i = 0; i < request->stack_count; i++)
        stacks = take_stack(bytes, stacks, &room->stacks[i]);
}

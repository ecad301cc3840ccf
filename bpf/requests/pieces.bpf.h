/*
 * Sends the head and the tail of a transfer, in pieces. The functions that are not static are
 * verified once each, and not once per call.
 */
#pragma once

#include "bpf/requests/thread.bpf.h"

/* An HTTP body has a length, and need not be seen. Rows and replies must be walked one by one. */
#define HTTP_REQUEST_BUDGET_BYTES (32 * 1024)
#define HTTP_RESPONSE_BUDGET_BYTES (16 * 1024)
#define DATABASE_BUDGET_BYTES (128 * 1024)
#define VECTOR_GROUP 32 /* its square is IOV_MAX */

struct user_vector {
    u64 address, size_bytes;
};

/* Joins small iovecs. Only the hook on the return of syscalls uses it, so it is never shared. */
struct gathered {
    u8 bytes[2 * TRANSFER_PIECE_BYTES]; /* first */
    u32 offset_bytes, used_bytes;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct gathered);
} request_gathered SEC(".maps");

static __always_inline struct gathered *this_gathered(void)
{
    u32 key = 0;

    return bpf_map_lookup_elem(&request_gathered, &key);
}

static __always_inline void send_piece_in(struct request_thread *thread, u32 room_bytes,
                                          u64 address, u32 size_bytes, u32 offset_bytes)
{
    struct transfer_record *piece =
        reserve_for(thread, RECORD_TRANSFER, sizeof(*piece) + room_bytes, RING_EVENT);

    if (!piece) {
        thread->has_lost = true;
        return;
    }

    u64 copied_bytes = bounded(size_bytes, room_bytes);
    long error = address ? bpf_probe_read_user(piece->data, copied_bytes, (void *)address)
                         : bpf_probe_read_kernel(piece->data, copied_bytes, this_gathered());
    piece->header.detail = error ? 0 : size_bytes;
    piece->facts = thread->facts;
    piece->facts.offset_bytes = offset_bytes;
    piece->facts.gap_bytes = offset_bytes - thread->sent_bytes;
    thread->sent_bytes = offset_bytes + piece->header.detail;
    ring_submit(piece);
}

/* Address 0 means what was gathered. A reservation's size is a constant, so there are a few. */
__noinline int send_piece(struct request_thread *thread, u64 address, u32 size_bytes,
                          u32 offset_bytes)
{
    if (!thread || thread->has_lost)
        return 0;
    if (size_bytes <= 16)
        send_piece_in(thread, 16, address, size_bytes, offset_bytes);
    else if (size_bytes <= 64)
        send_piece_in(thread, 64, address, size_bytes, offset_bytes);
    else if (size_bytes <= 256)
        send_piece_in(thread, 256, address, size_bytes, offset_bytes);
    else if (size_bytes <= 512)
        send_piece_in(thread, 512, address, size_bytes, offset_bytes);
    else if (size_bytes <= 1024)
        send_piece_in(thread, 1024, address, size_bytes, offset_bytes);
    else
        send_piece_in(thread, TRANSFER_PIECE_BYTES, address, size_bytes, offset_bytes);
    return 0;
}

static __always_inline void send_gathered(struct request_thread *thread, struct gathered *gathered)
{
    if (gathered->used_bytes)
        send_piece(thread, 0, gathered->used_bytes, gathered->offset_bytes);
    gathered->used_bytes = 0;
}

/* At most a piece. Bytes that cannot be read become a gap. */
__noinline int add_to_piece(struct request_thread *thread, u64 address, u32 size_bytes,
                            u32 offset_bytes)
{
    if (!thread)
        return 0;
    if (!thread->vectors)
        return send_piece(thread, address, size_bytes, offset_bytes);

    struct gathered *gathered = this_gathered();
    if (!gathered)
        return 0;
    if (gathered->used_bytes + size_bytes > TRANSFER_PIECE_BYTES ||
        gathered->offset_bytes + gathered->used_bytes != offset_bytes)
        send_gathered(thread, gathered);
    if (!gathered->used_bytes)
        gathered->offset_bytes = offset_bytes;
    if (!bpf_probe_read_user(gathered->bytes + bounded(gathered->used_bytes, TRANSFER_PIECE_BYTES),
                             bounded(size_bytes, TRANSFER_PIECE_BYTES), (void *)address))
        gathered->used_bytes += size_bytes;
    return 0;
}

/* Takes what falls in the head or the tail, of the next bytes of the transfer. */
__noinline int add_span(struct request_thread *thread, u64 address, u64 size_bytes)
{
    if (!thread)
        return 0;

    u32 total_bytes = thread->facts.size_bytes, from = thread->walked_bytes;
    u32 to = from + lesser(size_bytes, total_bytes - from);
    u32 head_to = lesser(to, thread->budget_bytes), at = from;
    thread->walked_bytes = to;
    for (int i = 0; i < DATABASE_BUDGET_BYTES / TRANSFER_PIECE_BYTES && at < head_to; i++) {
        add_to_piece(thread, address + (at - from), lesser(head_to - at, TRANSFER_PIECE_BYTES), at);
        at += TRANSFER_PIECE_BYTES;
        barrier_var(at);
    }
    if (to <= thread->budget_bytes)
        return 0;
    at = from > head_to ? from : head_to;
    if (at < total_bytes - TRANSFER_TAIL_BYTES)
        at = total_bytes - TRANSFER_TAIL_BYTES;
    if (at < to)
        add_to_piece(thread, address + (at - from), to - at, at);
    return 0;
}

/* Returns whether there are more. */
__noinline int add_vector(struct request_thread *thread, u32 index)
{
    struct user_vector vector;

    if (!thread || index >= thread->vector_count ||
        bpf_probe_read_user(&vector, sizeof(vector),
                            (void *)thread->vectors + (u64)index * sizeof(vector)))
        return false;
    add_span(thread, vector.address, vector.size_bytes);
    return thread->walked_bytes < thread->facts.size_bytes;
}

__noinline int add_vector_group(struct request_thread *thread, u32 first)
{
    for (u32 i = 0; i < VECTOR_GROUP; i++)
        if (!add_vector(thread, first + i))
            return false;
    return true;
}

static __always_inline u32 budget_of(const struct transfer_facts *facts)
{
    if (facts->verdict != VERDICT_HTTP)
        return DATABASE_BUDGET_BYTES;
    return facts->is_request ? HTTP_REQUEST_BUDGET_BYTES : HTTP_RESPONSE_BUDGET_BYTES;
}

/* The last piece always ends where the transfer does. Sets `has_lost`. */
static __always_inline void send_pieces(struct request_thread *thread)
{
    u32 total_bytes = thread->facts.size_bytes;

    thread->walked_bytes = thread->sent_bytes = 0;
    thread->has_lost = false;
    thread->budget_bytes = budget_of(&thread->facts);
    if (thread->vectors) {
        for (u32 i = 0; i < VECTOR_GROUP && add_vector_group(thread, i * VECTOR_GROUP); i++)
            ;

        struct gathered *gathered = this_gathered();
        if (gathered)
            send_gathered(thread, gathered);
    } else if (thread->buffer) {
        add_span(thread, thread->buffer, total_bytes);
    }
    if (thread->sent_bytes < total_bytes || !total_bytes)
        send_piece(thread, 0, 0, total_bytes);
}

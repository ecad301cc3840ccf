/*
 * What is done with a read or a write, from a syscall or from OpenSSL. A connection is judged each
 * time the talk changes direction, until a request is recognised, so one that was open before the
 * trace is picked up at its next request. Until then none of its bytes leave the kernel.
 */
#pragma once

#include "bpf/requests/clocks.bpf.h"
#include "bpf/requests/judge.h"
#include "bpf/requests/pieces.bpf.h"
#include "bpf/requests/sockets.bpf.h"

/* Enough for any login. */
#define MAX_JUDGED_TURNS 32
#define MAX_JUDGED_VECTORS 8

static __always_inline bool is_readable(u8 verdict)
{
    return verdict <= VERDICT_REDIS;
}

static __always_inline bool is_undecided(u8 verdict)
{
    return verdict == VERDICT_NONE || verdict == VERDICT_PREAMBLE;
}

__noinline int judge_head(const struct judged *judged)
{
    return judged ? judge_bytes(judged) : VERDICT_UNKNOWN;
}

/* A session takes its peer from the socket beneath it, which then no longer counts as unread. */
static __always_inline void adopt_socket(struct connection_record *record,
                                         struct socket_state *session, u64 number)
{
    struct socket_state *socket = bpf_map_lookup_elem(&request_sockets, &number);

    if (socket && socket->counted_as == VERDICT_TLS) {
        record->socket_counted_as = VERDICT_TLS;
        record->is_fresh |= socket->is_fresh;
        record->opened_for = socket->opened_for;
        socket->counted_as = VERDICT_NONE;
        session->has_socket = true;
    }
}

static __always_inline void add_socket_facts(struct connection_record *record,
                                             const struct request_thread *thread,
                                             struct socket_state *state)
{
    struct file *file = file_at(thread->fd);
    u64 number = socket_number(file);

    if (number)
        describe_peer(record, sock_of(file));
    if (thread->is_tls)
        adopt_socket(record, state, number);
}

static __always_inline struct connection_record *reserve_verdict(struct request_thread *thread,
                                                                 u32 verdict)
{
    struct connection_record *record =
        reserve_for(thread, RECORD_CONNECTION, sizeof(*record), RING_NOTE);

    if (!record)
        return NULL;
    __builtin_memset(&record->connection, 0, sizeof(*record) - sizeof(record->header));
    record->verdict = verdict;
    record->counted_as = record->socket_counted_as = VERDICT_NONE;
    bpf_core_read(record->comm, sizeof(record->comm),
                  &bpf_get_current_task_btf()->group_leader->comm);
    return record;
}

__noinline int announce_connection(struct request_thread *thread, struct socket_state *state,
                                   u32 verdict)
{
    if (!thread || !state)
        return 0;

    struct connection_record *record = reserve_verdict(thread, verdict);
    if (!record)
        return 0;
    record->connection = thread->facts.connection;
    record->opened_for = state->opened_for;
    record->counted_as = state->counted_as;
    record->is_client = state->is_client;
    record->is_tls = thread->is_tls;
    record->is_fresh = state->is_fresh;
    record->losses = state->losses;
    if (is_readable(verdict)) {
        record->held_ns = state->held_ns;
        record->held_bytes = state->held_bytes;
        __builtin_memcpy(record->held, state->held, sizeof(record->held));
        state->is_announced = true;
    }
    add_socket_facts(record, thread, state);
    /* The process may need probes. */
    record->header.wakes_consumer |= verdict == VERDICT_TLS && !thread->has_probes;
    state->counted_as = is_readable(verdict) ? VERDICT_NONE : verdict;
    ring_submit(record);
    return 0;
}

/* Twice the size, so that the verifier sees any copy fit. */
struct head_copy {
    u8 bytes[2 * JUDGED_BYTES];
    u32 used_bytes, wanted_bytes;
};

__noinline int copy_head_part(struct head_copy *copy, u64 address, u64 size_bytes)
{
    if (!copy || copy->used_bytes >= copy->wanted_bytes)
        return 0;

    u64 part_bytes =
        bounded(lesser(size_bytes, copy->wanted_bytes - copy->used_bytes), JUDGED_BYTES);
    bpf_probe_read_user(copy->bytes + bounded(copy->used_bytes, JUDGED_BYTES), part_bytes,
                        (void *)address);
    copy->used_bytes += part_bytes;
    return 0;
}

/* The bytes that were held, and then the transfer's. */
__noinline int read_head(struct judged *judged, const struct request_thread *thread,
                         const struct socket_state *state)
{
    if (!judged || !thread || !state)
        return 0;
    judged->size_bytes = state->held_bytes + thread->facts.size_bytes;

    struct head_copy copy = {.used_bytes = state->held_bytes,
                             .wanted_bytes = lesser(judged->size_bytes, JUDGED_BYTES)};
    if (state->held_bytes)
        __builtin_memcpy(copy.bytes, state->held, JUDGED_BYTES);
    if (thread->buffer)
        copy_head_part(&copy, thread->buffer, JUDGED_BYTES);
    for (u64 i = 0; thread->vectors && i < MAX_JUDGED_VECTORS && i < thread->vector_count; i++) {
        struct user_vector vector;

        if (bpf_probe_read_user(&vector, sizeof(vector),
                                (void *)thread->vectors + i * sizeof(vector)))
            break;
        copy_head_part(&copy, vector.address, vector.size_bytes);
    }
    __builtin_memcpy(judged->head, copy.bytes, JUDGED_BYTES);
    return 0;
}

/* A Redis reply can look just like a command, so the direction must suit the socket. */
static __always_inline bool goes_the_right_way(const struct request_thread *thread, u32 verdict)
{
    return verdict != VERDICT_REDIS ||
           side_of_socket(thread->fd) != (thread->is_write ? SIDE_ACCEPTED : SIDE_CONNECTED);
}

static __always_inline void hold_head(struct socket_state *state, const struct judged *judged)
{
    if (!state->held_bytes)
        state->held_ns = bpf_ktime_get_ns();
    __builtin_memcpy(state->held, judged->head, JUDGED_BYTES);
    state->held_bytes = judged->size_bytes;
}

__noinline int judge_transfer(struct request_thread *thread, struct socket_state *state)
{
    struct judged judged = {0};

    if (!thread || !state)
        return 0;

    bool turns = !state->has_spoken || state->last_was_write != thread->is_write;
    if (!turns && !state->held_bytes)
        return 0;

    /* Bytes that were held until the turn will never be recognised. */
    bool has_failed = turns && state->held_bytes;
    if (turns) {
        state->held_bytes = 0;
        state->turns++;
    }
    state->has_spoken = true;
    state->last_was_write = thread->is_write;
    read_head(&judged, thread, state);

    u32 verdict = judge_head(&judged);
    if (!goes_the_right_way(thread, verdict))
        verdict = VERDICT_UNKNOWN;
    if (verdict < VERDICT_UNKNOWN) {
        state->verdict = verdict;
        state->is_client = thread->is_write;
        announce_connection(thread, state, verdict);
        return 0;
    }
    if (verdict == VERDICT_UNKNOWN && judged.size_bytes < JUDGED_BYTES) {
        hold_head(state, &judged);
    } else {
        state->held_bytes = 0;
        has_failed = true;
    }
    if (verdict == VERDICT_PREAMBLE)
        state->verdict = VERDICT_PREAMBLE;
    if (state->turns >= MAX_JUDGED_TURNS)
        state->verdict = VERDICT_UNKNOWN;
    if (state->counted_as == VERDICT_NONE &&
        (state->verdict == VERDICT_UNKNOWN || (has_failed && state->verdict == VERDICT_NONE)))
        announce_connection(thread, state, VERDICT_UNKNOWN);
    return 0;
}

/* The thread has fresh clocks, where the bytes are, and among its facts the connection and size. */
__noinline int take_transfer(struct request_thread *thread, struct socket_state *state)
{
    if (!thread || !state)
        return 0;

    struct transfer_facts *facts = &thread->facts;
    if (is_undecided(state->verdict) && facts->size_bytes)
        judge_transfer(thread, state);
    if (state->verdict == VERDICT_TLS && !thread->is_tls) {
        thread->tls_fd = thread->fd + 1;
        thread->tls_fd_session = thread->tls_session;
    }
    if (!is_readable(state->verdict))
        return 0;
    facts->is_request = state->is_client == thread->is_write;
    /* A client may end its stream and still wait for the answer. */
    if (facts->is_request && !facts->size_bytes)
        return 0;
    if (!state->is_announced) {
        state->held_bytes = state->is_fresh = 0;
        state->losses++;
        announce_connection(thread, state, state->verdict);
    }
    if (!state->is_client)
        thread->serving = facts->connection;
    thread->served_fd = state->is_client ? 0 : thread->fd + 1;
    facts->verdict = state->verdict;
    facts->is_client = state->is_client;
    facts->losses = state->losses;
    facts->began_ns = facts->is_request && state->is_client ? thread->write_began_ns : 0;
    facts->clocks = *(facts->began_ns ? &thread->write_began : &thread->clocks);
    send_pieces(thread);
    thread->may_be_done = !facts->is_request && !(state->is_client && thread->serving);
    watch_if_worthwhile(thread, thread->last_ns);
    if (thread->has_lost)
        state->losses++;
    return 0;
}

static __always_inline void begin_write(struct request_thread *thread)
{
    thread->write_began_ns = bpf_ktime_get_ns();
    update_clocks(thread);
    thread->write_began = thread->clocks;
}

__noinline int end_connection(u64 connection)
{
    const struct socket_state *state = bpf_map_lookup_elem(&request_sockets, &connection);

    if (!state)
        return 0;

    struct request_thread *thread =
        state->is_announced ? request_thread_of(bpf_get_current_task_btf()) : NULL;
    struct transfer_record *record =
        thread ? reserve_for(thread, RECORD_DISCONNECT, sizeof(*record), RING_NOTE) : NULL;
    if (record) {
        record->facts = thread->facts;
        record->facts.connection = connection;
        record->facts.losses = state->losses;
        record->facts.began_ns = 0;
        update_clocks(thread);
        record->facts.clocks = thread->clocks;
        ring_submit(record);
    }
    bpf_map_delete_elem(&request_sockets, &connection);
    return 0;
}

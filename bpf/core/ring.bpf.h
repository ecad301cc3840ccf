/*
 * The producer's side of the rings. The merge is right only if a record is stamped after it is
 * reserved, so ring_reserve() stamps it. A caller may move the stamp later, never earlier.
 */
#pragma once

#include "bpf/core/core.bpf.h"

struct ring_template {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

/* User space supplies this map, sizes the next, and indexes both by CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, u32);
    __array(values, struct ring_template);
} rings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct ring_state);
} ring_states SEC(".maps");

/* What the loss of a record means. */
enum ring_class {
    /* Counted as lost, and its gap is marked. */
    RING_EVENT,
    /* A fork, an exec or the like: counted apart, and may use room that is denied to the rest. */
    RING_NOTE,
    /* A piece of an event. Not counted: the event's own record must say that it is missing. */
    RING_PART,
};

static __always_inline void count_loss(struct ring_state *state, enum ring_class class)
{
    if (class == RING_EVENT) {
        state->last_lost_ns = bpf_ktime_get_ns();
        atomic_add(&state->lost, 1);
    } else if (class == RING_NOTE) {
        atomic_add(&state->lost_notes, 1);
    }
}

/* Counts a record that was given up for some reason other than a full ring. */
static __always_inline void ring_count_lost(enum ring_class class)
{
    u32 cpu = bpf_get_smp_processor_id();
    struct ring_state *state = bpf_map_lookup_elem(&ring_states, &cpu);

    if (state && !state->is_closed)
        count_loss(state, class);
}

/*
 * A record of a constant size that starts with a struct record, or NULL. The header's pid, tid,
 * sequence and detail are zero; the rest of the record is not cleared.
 */
static __always_inline void *ring_reserve(u8 type, u32 size_bytes, enum ring_class class)
{
    u32 cpu = bpf_get_smp_processor_id();
    struct ring_state *state = bpf_map_lookup_elem(&ring_states, &cpu);
    void *ring = bpf_map_lookup_elem(&rings, &cpu);

    if (!state || !ring || state->is_closed)
        return NULL;

    u64 used_bytes = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    struct record *record = NULL;
    if (class == RING_NOTE || used_bytes < core_config.ring_bytes - core_config.ring_bytes / 16)
        record = bpf_ringbuf_reserve(ring, size_bytes, 0);
    if (!record) {
        count_loss(state, class);
        return NULL;
    }
    *record = (struct record){
        .lost_before = state->lost, .mono_ns = bpf_ktime_get_ns(), .cpu = cpu, .type = type};
    /* A wake-up is dear, so the consumer polls on a timer unless the ring is filling. */
    if (used_bytes >= core_config.ring_bytes / 8 && state->consumer_sleeps) {
        state->consumer_sleeps = false;
        record->wakes_consumer = true;
    }
    return record;
}

static __always_inline void ring_submit(void *data)
{
    const struct record *record = data;

    bpf_ringbuf_submit(data, record->wakes_consumer ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void ring_discard(void *data)
{
    const struct record *record = data;

    bpf_ringbuf_discard(data, record->wakes_consumer ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

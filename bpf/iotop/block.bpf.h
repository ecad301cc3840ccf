/*
 * Block requests and their latency. A request is known by its first bio: it gets one in the
 * issuer's context on every kernel, while it may be dispatched and completed in anyone's.
 */
#pragma once

#include "bpf/iotop/threads.bpf.h"

/* A request that is merged into another never completes, so its entry is left to age out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, u64);
    __type(value, struct block_request);
} requests SEC(".maps");

static __always_inline void note_first_bio(struct bio *bio, bool is_new_request)
{
    struct task_struct *task = current_issuer();
    u32 operation = bio->bi_opf & REQ_OP_MASK;
    struct block_request request;
    u64 key = (u64)bio;

    /* The bio's last request was merged, or the kernel never showed us its completion. */
    if (bpf_map_lookup_elem(&requests, &key)) {
        bpf_map_delete_elem(&requests, &key);
        __sync_fetch_and_add(&state.unfinished_requests, 1);
    }
    if (!task || operation > REQ_OP_WRITE)
        return;

    struct thread *thread = is_new_request ? thread_of(task) : NULL;
    if (thread && operation == REQ_OP_WRITE)
        thread->counts.of[COUNT_DISK_WRITES]++;
    else if (thread)
        thread->counts.of[COUNT_DISK_READS]++;
    time_any_sync(task);
    describe(task, &request.owner);
    request.device = bio->bi_bdev->bd_dev;
    request.is_write = operation == REQ_OP_WRITE;
    if (bpf_map_update_elem(&requests, &key, &request, BPF_ANY))
        ring_count_lost(RING_EVENT);
}

SEC("tp_btf/block_getrq")
int BPF_PROG(on_request, struct bio *bio)
{
    note_first_bio(bio, true);
    return 0;
}

SEC("tp_btf/block_bio_frontmerge")
int BPF_PROG(on_front_merge, struct bio *bio)
{
    note_first_bio(bio, false);
    return 0;
}

static __always_inline void complete(struct request *completed)
{
    u64 key = (u64)completed->bio;
    const struct block_request *noted = bpf_map_lookup_elem(&requests, &key);

    if (!noted)
        return;

    struct block_request request = *noted;
    if (bpf_map_delete_elem(&requests, &key))
        return;

    struct request_record *record = ring_reserve(RECORD_REQUEST, sizeof(*record), RING_EVENT);
    if (record) {
        record->request = request;
        ring_submit(record);
    }
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_complete, struct request *request)
{
    complete(request);
    return 0;
}

/* The kernel skips a program that its own tracepoint interrupts. Then this copy runs. */
SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_complete_backup, struct request *request)
{
    complete(request);
    return 0;
}

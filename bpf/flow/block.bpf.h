/*
 * Block requests from issue to completion. Kernel threads' requests are followed too, and sent
 * while a target is in a sync call, which is usually waiting for them.
 */
#pragma once

#include "bpf/block/requests.bpf.h"
#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/flow.h"

#define MAX_REQUESTS_IN_FLIGHT 8192
#define SECTOR_BYTES 512

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_REQUESTS_IN_FLIGHT);
    __type(key, u64);
    __type(value, struct block_request);
} block_requests SEC(".maps");

static __always_inline bool block_follows(struct task_struct *task, struct bio *bio,
                                          bool is_new_request)
{
    return task->flags & PF_KTHREAD || is_target(task);
}

/* A merged request leaves its first bio behind, which is no loss here. */
static __always_inline void block_abandoned(void)
{
}

static __always_inline bool find_origin(struct request *request, struct block_origin *origin)
{
    if (request->bio)
        return block_take_origin(request, origin) && origin->sector == request->__sector;

    /* A flush has no bio, and belongs to whoever sends it. */
    struct task_struct *task = bpf_get_current_task_btf();
    if ((request->cmd_flags & REQ_OP_MASK) != REQ_OP_FLUSH || !block_follows(task, NULL, true))
        return false;
    block_describe(task, origin);
    return true;
}

static __always_inline struct gendisk *disk_of(struct request *request)
{
    struct request___with_disk *old = (void *)request;

    if (bpf_core_field_exists(old->rq_disk))
        return BPF_CORE_READ(old, rq_disk);
    return BPF_CORE_READ(request, q, disk);
}

static __always_inline struct block_record *reserve_block(u8 type,
                                                          const struct block_request *request)
{
    struct block_record *record =
        ring_reserve(type, sizeof(*record), request->is_foreign ? RING_NOTE : RING_EVENT);

    if (record) {
        record->header.pid = request->pid;
        record->header.tid = request->tid;
        record->request = *request;
    }
    return record;
}

/* False once the struct has gone to another request. A partial completion moves its sector on. */
static __always_inline bool is_still(const struct block_request *noted, u64 sector)
{
    return sector == noted->sector || sector - noted->sector < noted->size_bytes / SECTOR_BYTES;
}

static __always_inline void count_missed_completion(const struct block_request *noted)
{
    if (!noted->is_foreign)
        ring_count_lost(RING_EVENT);
}

static __always_inline void block_completes(struct request *request, int status, u32 size_bytes)
{
    u64 key = (u64)request;
    const struct block_request *noted = bpf_map_lookup_elem(&block_requests, &key);

    if (!noted || size_bytes < request->__data_len)
        return;

    /* Of the two copies of this program, the one that deletes the entry reports it. */
    struct block_request done = *noted;
    if (bpf_map_delete_elem(&block_requests, &key) || !(done.was_sent || syncing_threads))
        return;
    if (!is_still(&done, request->__sector)) {
        count_missed_completion(&done);
        return;
    }

    struct block_record *record = reserve_block(RECORD_BLOCK_DONE, &done);
    if (record) {
        record->header.detail = block_errno(status);
        ring_submit(record);
    }
}

SEC("tp_btf/block_rq_issue")
int BPF_PROG(block_issued, struct request *request)
{
    struct block_request issued = {.id = (u64)request};
    struct block_origin origin;

    if (!find_origin(request, &origin))
        return 0;

    /* A request that the driver handed back has no owner left, so it does not get here again. */
    const struct block_request *earlier = bpf_map_lookup_elem(&block_requests, &issued.id);
    if (earlier)
        count_missed_completion(earlier);

    struct gendisk *disk = disk_of(request);
    issued.made_ns = origin.owner.seen_ns;
    issued.issued_ns = bpf_ktime_get_ns();
    issued.sector = request->__sector;
    issued.size_bytes = request->__data_len;
    issued.disk = disk_number(disk);
    issued.pid = origin.owner.pid;
    issued.tid = origin.owner.tid;
    issued.operation = request->cmd_flags & REQ_OP_MASK;
    issued.is_kernels = origin.owner.is_kernel_thread;
    issued.is_foreign = origin.is_foreign;
    issued.was_sent = !origin.is_foreign || syncing_threads;
    bpf_core_read(issued.disk_name, sizeof(issued.disk_name), &disk->disk_name);
    __builtin_memcpy(issued.issuer, origin.owner.thread_comm, sizeof(issued.issuer));
    if (bpf_map_update_elem(&block_requests, &issued.id, &issued, BPF_ANY)) {
        /* Its completion could not be reported, so both ends are counted as lost. */
        for (int end = 0; end < 2 && !origin.is_foreign; end++)
            ring_count_lost(RING_EVENT);
        return 0;
    }

    struct block_record *record =
        issued.was_sent ? reserve_block(RECORD_BLOCK_ISSUE, &issued) : NULL;
    if (record)
        ring_submit(record);
    return 0;
}

static long sweep_request(void *map, u64 *key, const struct block_request *noted, void *unused)
{
    struct request *request = (struct request *)*key;
    struct block_request copy = *noted;

    if ((BPF_CORE_READ(request, state) == MQ_RQ_IDLE ||
         !is_still(&copy, BPF_CORE_READ(request, __sector))) &&
        !bpf_map_delete_elem(&block_requests, key))
        count_missed_completion(&copy);
    return 0;
}

/* Run at the end of a trace: counts the completions that the kernel never told us of. */
SEC("raw_tp")
int block_sweep(void *ctx)
{
    bpf_for_each_map_elem(&block_requests, sweep_request, NULL, 0);
    return 0;
}

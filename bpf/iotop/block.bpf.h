/* Counts block requests of every kind, and sends each one's latency. */
#pragma once

#include "bpf/block/requests.bpf.h"
#include "bpf/iotop/settings.bpf.h"

static __always_inline bool block_follows(struct task_struct *task, struct bio *bio,
                                          bool is_new_request)
{
    if (!is_target(task) || acts_for_others(task))
        return false;
    if (!is_new_request)
        return true;

    struct io_thread *thread = io_thread_of(task);
    if (thread && block_is_write(bio))
        thread->counts.of[COUNT_DISK_WRITES]++;
    else if (thread)
        thread->counts.of[COUNT_DISK_READS]++;
    time_any_sync(task);
    return true;
}

static __always_inline void block_abandoned(void)
{
    atomic_add(&state.unfinished_requests, 1);
}

static __always_inline void block_completes(struct request *request, int status, u32 size_bytes)
{
    struct block_origin origin;

    if (!block_take_origin(request, &origin))
        return;

    struct io_request_record *record = ring_reserve(RECORD_IO_REQUEST, sizeof(*record), RING_EVENT);
    if (record) {
        record->origin = origin;
        ring_submit(record);
    }
}

/*
 * Follows block requests. A request is known by its first bio: it gets one in its maker's context
 * on every kernel, while it may be issued and completed in anyone's.
 */
#pragma once

#include "bpf/block/origin.h"
#include "bpf/core/ring.bpf.h"
#include "bpf/io/owner.bpf.h"
#include "vmlinux/block.h"

/* The command that includes this defines these three. */

/* Whether to note the running task's bio, which starts a request or goes to the front of one. */
static __always_inline bool block_follows(struct task_struct *task, struct bio *bio,
                                          bool is_new_request);
/* Nobody took a bio's origin: its request was merged, or the kernel never showed us its end. */
static __always_inline void block_abandoned(void);
/* Called twice for each completion, whole or partial. For `status`, see block_errno(). */
static __always_inline void block_completes(struct request *request, int status, u32 size_bytes);

/* A request that is merged into another never completes, so its entry is left to age out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, u64);
    __type(value, struct block_origin);
} block_owners SEC(".maps");

static __always_inline void block_describe(struct task_struct *task, struct block_origin *origin)
{
    *origin = (struct block_origin){.is_foreign = !is_target(task)};
    io_describe(task, &origin->owner);
}

static __always_inline bool block_is_write(struct bio *bio)
{
    return bio->bi_opf & REQ_OP_WRITE;
}

static __always_inline void block_note(struct bio *bio, bool is_new_request)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct block_origin origin;
    u64 key = (u64)bio;

    if (bpf_map_lookup_elem(&block_owners, &key)) {
        bpf_map_delete_elem(&block_owners, &key);
        block_abandoned();
    }
    if (!block_follows(task, bio, is_new_request))
        return;
    block_describe(task, &origin);
    origin.sector = bio->bi_iter.bi_sector;
    origin.device = bio->bi_bdev->bd_dev;
    origin.is_write = block_is_write(bio);
    if (bpf_map_update_elem(&block_owners, &key, &origin, BPF_ANY) && !origin.is_foreign)
        ring_count_lost(RING_EVENT);
}

/* Of all who ask about one request, one gets it. */
static __always_inline bool block_take_origin(struct request *request, struct block_origin *origin)
{
    u64 key = (u64)request->bio;
    const struct block_origin *noted = bpf_map_lookup_elem(&block_owners, &key);

    if (!noted)
        return false;
    *origin = *noted;
    return !bpf_map_delete_elem(&block_owners, &key);
}

/*
 * By blk_status_t: EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK, EREMOTEIO, EBADE, ENODATA, EILSEQ,
 * ENOMEM, EIO, EREMCHG, EAGAIN, EBUSY, ETOOMANYREFS, EOVERFLOW, ENODEV, ETIME, EIO, EINVAL.
 */
static const u8 block_errnos[] = {0, 95, 110, 28, 67,  121, 52, 61, 84, 12,
                                  5, 78, 11,  16, 109, 75,  19, 62, 5,  22};

#define BLOCK_STATUS_IO_ERROR 10
#define BLOCK_STATUS_FIRST_ZONED 14

static __always_inline u32 block_errno(int status)
{
    struct block_device___with_mapping *newer = NULL;
    u64 index = status & 0xff;

    /* Older kernels pass the errno itself. */
    if (status < 0)
        return -status;
    /* 6.10 dropped the first status of zoned devices, and renumbered the rest. */
    if (index >= BLOCK_STATUS_FIRST_ZONED && !bpf_core_field_exists(newer->bd_mapping))
        index = index == BLOCK_STATUS_FIRST_ZONED ? BLOCK_STATUS_IO_ERROR : index - 1;
    asm volatile("" : "+r"(index));
    return index < sizeof(block_errnos) ? block_errnos[index] : block_errnos[BLOCK_STATUS_IO_ERROR];
}

SEC("tp_btf/block_getrq")
int BPF_PROG(block_made, struct bio *bio)
{
    block_note(bio, true);
    return 0;
}

SEC("tp_btf/block_bio_frontmerge")
int BPF_PROG(block_merged, struct bio *bio)
{
    block_note(bio, false);
    return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(block_done, struct request *request, int status, u32 size_bytes)
{
    block_completes(request, status, size_bytes);
    return 0;
}

/* The kernel skips a program that its own tracepoint interrupts. Then this copy runs. */
SEC("tp_btf/block_rq_complete")
int BPF_PROG(block_done_backup, struct request *request, int status, u32 size_bytes)
{
    block_completes(request, status, size_bytes);
    return 0;
}

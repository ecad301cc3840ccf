/* Logical I/O through io_uring. Completions are posted by a thread of the submitting process. */
#pragma once

#include "bpf/iotop/calls.bpf.h"

struct uring_key {
    u64 ring, user_data;
};

/* A multishot request's completions come without the request. Those not noted here are receives. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, struct uring_key);
    __type(value, u64);
} multishot_reads SEC(".maps");

static __always_inline u32 kind_of_op(u32 opcode)
{
    switch (opcode) {
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case IORING_OP_READV_FIXED:
    case IORING_OP_READ_MULTISHOT:
    case IORING_OP_RECV:
    case IORING_OP_RECVMSG:
        return CALL_READ;
    case IORING_OP_WRITE:
    case IORING_OP_WRITEV:
    case IORING_OP_WRITE_FIXED:
    case IORING_OP_WRITEV_FIXED:
    case IORING_OP_SEND:
    case IORING_OP_SENDMSG:
    case IORING_OP_SEND_ZC:
    case IORING_OP_SENDMSG_ZC:
        return CALL_WRITE;
    case IORING_OP_SPLICE:
    case IORING_OP_TEE:
        return CALL_SPLICE;
    case IORING_OP_FSYNC:
    case IORING_OP_SYNC_FILE_RANGE:
        return CALL_SYNC_FILE;
    default:
        return CALL_NONE;
    }
}

static __always_inline void count_splice_input(struct io_splice *splice, u64 size_bytes)
{
    if (!bpf_core_type_exists(struct io_splice))
        return;
    if (BPF_CORE_READ(splice, flags) & SPLICE_F_FD_IN_FIXED)
        count_transfer(0, IO_READ, size_bytes);
    else
        count_fd(BPF_CORE_READ(splice, splice_fd_in), IO_READ, size_bytes);
}

static __always_inline void count_request(struct io_kiocb *request, u64 size_bytes)
{
    u32 kind = kind_of_op(BPF_CORE_READ(request, opcode));
    u64 file = (u64)BPF_CORE_READ(request, file);

    if (kind == CALL_SYNC_FILE)
        count_sync(file, false);
    else if (kind)
        count_transfer(file, kind == CALL_READ ? IO_READ : IO_WRITE, size_bytes);
    /* An operation's own data lies at the start of the request. */
    if (kind == CALL_SPLICE)
        count_splice_input((struct io_splice *)request, size_bytes);
}

static __always_inline void count_multishot(struct task_struct *task, const struct uring_key *key,
                                            u64 size_bytes)
{
    const u64 *noted = bpf_map_lookup_elem(&multishot_reads, key);

    if (noted)
        count_request((struct io_kiocb *)*noted, size_bytes);
    else
        count_typed(task, NULL, IO_SOCKET, IO_READ, size_bytes);
}

/* The arguments are the ring, the request, and the completion or else its fields one by one. */
SEC("tp_btf/io_uring_complete")
int on_uring_complete(u64 *ctx)
{
    struct task_struct *task = current_issuer();
    struct uring_completion completion;

    if (!task)
        return 0;
    if (config.uring_passes_cqe) {
        bpf_probe_read_kernel(&completion, sizeof(completion), (void *)ctx[2]);
    } else {
        completion = (struct uring_completion){ctx[2], ctx[3], ctx[4]};
        asm volatile("" ::: "memory");
    }
    if (completion.result < 0 || completion.flags & IORING_CQE_F_NOTIF)
        return 0;

    struct uring_key key = {ctx[0], completion.user_data};
    if (ctx[1]) {
        if (BPF_CORE_READ((struct io_kiocb *)ctx[1], opcode) == IORING_OP_READ_MULTISHOT)
            bpf_map_delete_elem(&multishot_reads, &key);
        count_request((struct io_kiocb *)ctx[1], completion.result);
    } else if (completion.flags & IORING_CQE_F_BUFFER) {
        count_multishot(task, &key, completion.result);
    }
    return 0;
}

/* Before 5.19 a completion does not name its request, so all that can be told is that there was
 * one. */
SEC("tp_btf/io_uring_complete")
int on_uring_use(u64 *ctx)
{
    if (!state.has_seen_uring && current_issuer())
        state.has_seen_uring = true;
    return 0;
}

static __always_inline void note_submission(struct io_kiocb *request)
{
    u32 opcode = request->opcode;

    if (!kind_of_op(opcode) || !current_issuer())
        return;
    if (opcode == IORING_OP_READ_MULTISHOT)
        bpf_map_update_elem(&multishot_reads,
                            &(struct uring_key){(u64)request->ctx, request->cqe.user_data},
                            &(u64){(u64)request}, BPF_ANY);
    /* If it succeeds, it posts no completion. */
    if (BPF_CORE_READ_BITFIELD(request, flags) & REQ_F_CQE_SKIP)
        io_count_unknown(1);
}

SEC("tp_btf/io_uring_submit_req")
int BPF_PROG(on_uring_submit, struct io_kiocb *request)
{
    note_submission(request);
    return 0;
}

SEC("tp_btf/io_uring_submit_sqe")
int BPF_PROG(on_uring_submit_sqe, struct io_kiocb *request)
{
    note_submission(request);
    return 0;
}

/* A completion that found its queue full does not say what it completed. */
SEC("tp_btf/io_uring_cqe_overflow")
int BPF_PROG(on_uring_overflow, void *ring, u64 user_data, s32 result)
{
    if (result > 0 && current_issuer())
        io_count_unknown(1);
    return 0;
}

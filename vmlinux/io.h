/* What I/O accounting reads beyond the shared types: the page cache, io_uring and terminals. */
#pragma once

#include "vmlinux/block.h"
#include "vmlinux/fs.h"
#include "vmlinux/task.h"

#define PF_WQ_WORKER 0x00000020
#define FMODE_WRITE 0x2
#define S_ANON_INODE (1U << 19)
#define TMPFS_MAGIC 0x01021994
#define HUGETLBFS_MAGIC 0x958458f6

#ifdef __TARGET_ARCH_arm64
#define O_DIRECT 0200000
#else
#define O_DIRECT 040000
#endif

struct signal_struct___io {
    struct task_io_accounting ioac;
} KERNEL_TYPE;

struct hlist_node {
    struct hlist_node *next;
} KERNEL_TYPE;

struct hlist_head {
    struct hlist_node *first;
} KERNEL_TYPE;

struct inode___io {
    unsigned int i_flags;
    struct hlist_head i_dentry;
} KERNEL_TYPE;

struct dentry___in_union {
    union {
        struct hlist_node d_alias;
    } KERNEL_TYPE d_u;
} KERNEL_TYPE;

struct dentry___io {
    struct hlist_node d_alias;
} KERNEL_TYPE;

struct file___io {
    unsigned int f_flags, f_mode;
} KERNEL_TYPE;

struct tty_file_private {
    struct file *file;
} KERNEL_TYPE;

struct address_space___io {
    struct inode *host;
} KERNEL_TYPE;

struct page___io {
    struct address_space *mapping;
} KERNEL_TYPE;

enum pageflags___io {
    PG_head___io
};

struct folio___with_order {
    unsigned char _folio_order;
} KERNEL_TYPE;

struct folio___io {
    unsigned long _flags_1;
} KERNEL_TYPE;

struct bio_vec___io {
    struct page *bv_page;
} KERNEL_TYPE;

struct bio___io {
    struct bio_vec *bi_io_vec;
    unsigned short bi_vcnt;
} KERNEL_TYPE;

#define REQ_F_CQE_SKIP (1U << 6)

struct io_kiocb {
    struct file *file;
    u8 opcode;
    u64 flags;
    struct {
        u64 user_data;
    } KERNEL_TYPE cqe;
    void *ctx;
} KERNEL_TYPE;

struct io_splice {
    int splice_fd_in;
    unsigned int flags;
} KERNEL_TYPE;

/* The rest is user ABI. */

#define EBADF 9
#define EINVAL 22
#define MSG_PEEK 2

enum socket_call {
    SYS_SEND = 9,
    SYS_RECV = 10,
    SYS_SENDTO = 11,
    SYS_RECVFROM = 12,
    SYS_SENDMSG = 16,
    SYS_RECVMSG = 17,
    SYS_RECVMMSG = 19,
    SYS_SENDMMSG = 20,
};

enum aio_command {
    IOCB_CMD_PREAD = 0,
    IOCB_CMD_PWRITE = 1,
    IOCB_CMD_FSYNC = 2,
    IOCB_CMD_FDSYNC = 3,
    IOCB_CMD_PREADV = 7,
    IOCB_CMD_PWRITEV = 8,
};

struct iocb_head {
    u64 data;
    u32 key, rw_flags;
    u16 opcode;
    s16 priority;
    u32 fd;
};

struct aio_event {
    u64 data, iocb;
    s64 result, result2;
};

enum uring_op {
    IORING_OP_READV = 1,
    IORING_OP_WRITEV = 2,
    IORING_OP_FSYNC = 3,
    IORING_OP_READ_FIXED = 4,
    IORING_OP_WRITE_FIXED = 5,
    IORING_OP_SYNC_FILE_RANGE = 8,
    IORING_OP_SENDMSG = 9,
    IORING_OP_RECVMSG = 10,
    IORING_OP_READ = 22,
    IORING_OP_WRITE = 23,
    IORING_OP_SEND = 26,
    IORING_OP_RECV = 27,
    IORING_OP_SPLICE = 30,
    IORING_OP_TEE = 33,
    IORING_OP_SEND_ZC = 47,
    IORING_OP_SENDMSG_ZC = 48,
    IORING_OP_READ_MULTISHOT = 49,
    IORING_OP_READV_FIXED = 60,
    IORING_OP_WRITEV_FIXED = 61,
};

#define IORING_CQE_F_BUFFER (1U << 0)
#define IORING_CQE_F_NOTIF (1U << 3)
#define SPLICE_F_FD_IN_FIXED (1U << 31)

struct uring_completion {
    u64 user_data;
    s32 result;
    u32 flags;
};

/* What iotop-bpf's BPF side and its user-space side share. */
#pragma once

#include "bpf/block/origin.h"
#include "bpf/io/io.h"

#define TITLE_SHORT_BYTES 128
#define TITLE_MAX_BYTES 1024

/* A command line, of `header.detail` bytes. */
struct io_title_record {
    struct record header;
    struct io_owner owner;
    char text[];
};

/* Stamped when the request completed. */
struct io_request_record {
    struct record header;
    struct block_origin origin;
};

/* Inode 0 stands for a block device itself, and with device 0 for all the sockets or pipes. */
struct file_id {
    __u64 inode;
    __u32 device, generation;
    __u32 type;
    __u32 padding;
};

struct file_key {
    struct file_id id;
    __u32 uid;
    __u32 padding;
};

enum file_counter {
    FILE_READ_BYTES = IO_READ,
    FILE_READS,
    FILE_WRITE_BYTES = IO_WRITE,
    FILE_WRITES,
    FILE_SYNC_NS,
    FILE_SYNCS,
    FILE_DISK_READ_BYTES,
    FILE_DISK_WRITE_BYTES,
    FILE_COUNTER_COUNT,
};

enum path_kind {
    PATH_NONE,
    PATH_IN_FILESYSTEM, /* found from the inode alone, so it stops at the filesystem's root */
    PATH_FULL,
};

struct file_counts {
    __u64 of[FILE_COUNTER_COUNT];
    __u32 path_sent; /* an enum path_kind */
    __u32 pid;       /* the last process to use it */
};

#define PATH_NAME_BYTES 256
#define PATH_SHORT_BYTES 256
#define PATH_MAX_BYTES 4096
#define PATH_SHORT_DEPTH 16
#define PATH_MAX_DEPTH 64

/* `header.detail` bytes of names, the innermost first, each ending in a NUL. */
struct path_record {
    struct record header;
    struct file_id id;
    __u32 kind;
    __u8 is_cut, is_detached;
    __u8 padding[2];
    char names[];
};

enum file_detail {
    DETAIL_NONE,
    DETAIL_DEVICES,
    DETAIL_FILES,
};

enum io_call_kind {
    CALL_NONE,
    CALL_READ,
    CALL_WRITE,
    CALL_RECVFROM,
    CALL_RECVMSG,
    CALL_RECVMMSG,
    CALL_SENDMMSG,
    CALL_SOCKETCALL,
    CALL_SENDFILE,
    CALL_SPLICE,
    CALL_TEE,
    CALL_VMSPLICE,
    CALL_AIO_REAP,
    CALL_SYNC_FILE,
    CALL_SYNC,
    CALL_AIO_SUBMIT,
    CALL_EXIT_GROUP,
};

#define CALL_NUMBER_LIMIT 512

struct iotop_config {
    __u8 call_kinds[2][CALL_NUMBER_LIMIT]; /* native, then 32-bit */
    __u8 page_shift;
    __u8 has_titles, has_files, has_paths;
    __u8 uring_passes_cqe;
};

struct iotop_state {
    __u32 file_detail;
    __u32 files_pid;      /* only this process's files are counted; 0 for everyone's */
    __u32 has_seen_uring; /* on a kernel that does not say what io_uring did */
    __u64 unfinished_requests;
    struct file_counts other_files[IO_TYPE_COUNT]; /* of files that did not fit the table */
};

/* What iotop-bpf's BPF side and its user-space side share. */
#pragma once

#include "bpf/core/core.h"

enum io_type {
    IO_FILE,
    IO_SOCKET,
    IO_PIPE,
    IO_TTY,
    IO_OTHER,
    IO_TYPE_COUNT,
};

/* An offset among the counters of one type: the bytes, with the calls next to them. */
enum io_direction {
    IO_READ = 0,
    IO_WRITE = 2,
};

#define COUNT_BYTES(type, direction) ((type)*4 + (direction))
#define COUNT_CALLS(type, direction) (COUNT_BYTES(type, direction) + 1)

enum counter {
    COUNT_DISK_READ_BYTES = IO_TYPE_COUNT * 4,
    COUNT_DISK_WRITE_BYTES,
    COUNT_CANCELLED_BYTES,
    COUNT_MAJOR_FAULTS,
    COUNT_DISK_READS,
    COUNT_DISK_WRITES,
    COUNT_SYNCS,
    COUNT_TIMED_SYNCS, /* syscalls, and not AIO or io_uring requests */
    COUNT_SYNC_NS,
    COUNT_IO_WAIT_NS,
    COUNTER_COUNT,
};

struct io_counts {
    __u64 of[COUNTER_COUNT];
};

/* The lines of /proc/PID/io, in its order. */
enum proc_io_field {
    PROC_READ_BYTES,
    PROC_WRITE_BYTES,
    PROC_READS,
    PROC_WRITES,
    PROC_DISK_READ_BYTES,
    PROC_DISK_WRITE_BYTES,
    PROC_CANCELLED_BYTES,
    PROC_IO_FIELD_COUNT,
};

struct proc_io {
    __u64 of[PROC_IO_FIELD_COUNT];
};

#define COMM_BYTES 16

/* A thread as it was at `seen_ns`. */
struct io_owner {
    __u64 seen_ns;
    __u64 process_start_ns, thread_start_ns;
    __u64 cgroup_id;
    __u32 pid, tid;
    __u32 uid;
    __u8 is_io_worker, is_kernel_thread;
    __u8 padding[2];
    char process_comm[COMM_BYTES], thread_comm[COMM_BYTES];
};

/* Names one set of counters. A TID would not do: an exec from a second thread changes it. */
struct thread_serial {
    __u64 start_ns, address; /* of its task, when the counters were made */
};

enum reading_flag {
    READING_IS_LAST = 1 << 0,
    READING_ENDS_PROCESS = 1 << 1,
    READING_FOLLOWS_ANOTHER = 1 << 2,
    READING_HAS_LEFT = 1 << 3, /* the target cgroup; if it is also dying, one more may follow */
};

/* A thread's counters. They only grow. */
struct io_reading {
    struct io_owner owner;
    struct thread_serial serial;
    __u64 flags;
    struct io_counts counts;
};

/* What the iterator writes. The last two are filled in only while `wants_history` is set. */
struct io_snapshot {
    struct io_reading reading;
    struct proc_io thread_history;
    struct proc_io dead_history; /* the process's exited threads and reaped children */
};

struct exit_record {
    struct record header;
    struct io_reading reading;
};

#define TITLE_SHORT_BYTES 128
#define TITLE_MAX_BYTES 1024

/* A command line, of `header.detail` bytes. */
struct title_record {
    struct record header;
    struct io_owner owner;
    char text[];
};

struct block_request {
    struct io_owner owner; /* seen when the request was made */
    __u32 device;
    __u32 is_write;
};

/* Stamped when the request completed. */
struct request_record {
    struct record header;
    struct block_request request;
};

/* Device numbers are the kernel's: 12 bits of major above 20 of minor. */
#define DEVICE_MINOR_BITS 20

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

enum call_kind {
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

/* The number of no helper. A call of it is harmless as long as it is never reached. */
#define CAST_PLACEHOLDER 0xca57

struct iotop_config {
    __u8 call_kinds[2][CALL_NUMBER_LIMIT]; /* native, then 32-bit */
    __u64 started_ns;
    __u8 page_shift;
    __u8 has_titles, has_files, has_paths;
    __u32 kiocb_type_id; /* 0 if the kernel cannot cast pointers */
    __u8 uring_passes_cqe;
};

struct iotop_state {
    __u32 file_detail;
    __u32 files_pid; /* only this process's files are counted; 0 for everyone's */
    __u16 wants_history;
    __u16 has_ended;     /* the rings are closed, so what exits now is not lost but too late */
    __u32 exits_pending; /* threads that began to exit and have not sent their last reading */
    __u64 uncounted;     /* operations that were seen, but whose size is unknown */
    __u64 unnamed_exits, unfinished_requests;
    struct io_counts unnamed;                      /* of exits that did not fit the ring */
    struct file_counts other_files[IO_TYPE_COUNT]; /* of files that did not fit the table */
};

/* The records of stacksample.bpf.c. */
#pragma once

#include "bpf/core/core.h"

#define SAMPLE_PAGE_BYTES 4096
#define SAMPLE_MAX_PAGES 256
/* How far above the stack pointer pages are looked for. */
#define SAMPLE_SPAN_PAGES 512
/* How much is copied of a stack whose top is not known. */
#define SAMPLE_BLIND_BYTES (64 * 1024ULL)
#define SAMPLE_RED_ZONE_BYTES 128
#define SAMPLE_KERNEL_DEPTH 127
#define SAMPLE_REGISTERS 33 /* by DWARF number, and the program counter last */
#define SAMPLE_COMM_BYTES 16
#define SAMPLE_CMDLINE_BYTES 512
#define SAMPLE_SYMBOL_BYTES 512

/* A wait is asleep or blocked until its wake-up, and then runnable or throttled. */
enum wait_part {
    WAIT_ASLEEP,
    WAIT_BLOCKED,
    WAIT_RUNNABLE,
    WAIT_THROTTLED,
    WAIT_PARTS,
};

enum user_stack {
    USER_NONE, /* a kernel thread, or a process in mid-exec or mid-exit */
    USER_READABLE,
    USER_32_BIT,
    USER_UNSAFE, /* reading it now could hang this kernel */
};

struct process_identity {
    __u64 start_ns, exec_count;
    __u64 start_stack; /* also in /proc/PID/stat, so it tells whether that is the same program */
};

struct page_record {
    struct record header;
    __u64 address;
    __u8 bytes[SAMPLE_PAGE_BYTES];
};

struct sample_record {
    struct record header;
    struct process_identity identity;
    __u64 cgroup_id;
    __u64 wait_ns[WAIT_PARTS]; /* all 0 for a sample on the CPU */
    __u64 switch_count;
    __u32 own_pid, uid; /* the PID is the one that the process knows itself by */
    char thread_name[SAMPLE_COMM_BYTES], process_name[SAMPLE_COMM_BYTES];
    __u8 user_stack;
    __u8 is_repeat; /* of a wait that the last scan reported; the record ends before `stack_top` */
    __u16 kernel_depth;
    __u32 scan_bytes; /* the size of a record from the scan */
    __u64 stack_top;
    __u64 registers[SAMPLE_REGISTERS];
    __u64 kernel[SAMPLE_KERNEL_DEPTH];
};

struct process_record {
    struct record header;
    struct process_identity identity;
    __u64 child_start_ns;
};

struct exec_record {
    struct process_record process;
    char cmdline[SAMPLE_CMDLINE_BYTES]; /* `detail` bytes of it */
};

struct sample_config {
    __u64 period_ns;
    __u64 start_ns; /* a little after the programs are attached */
    __u32 max_pages;
    __u8 wait_parts; /* a bit for each part that is wanted */
    __u8 wants_user, wants_kernel;
    __u8 usercopy_can_hang;
};

struct sample_state {
    __u64 scan_least_ns; /* the scan reports the waits that are at least this long */
    __u64 skipped;
    __u64 unanswered; /* of the lost samples, those whose interrupt never came */
};

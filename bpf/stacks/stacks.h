/* The records of stacks.bpf.h. */
#pragma once

#include "bpf/core/uprobes.h"
#include "bpf/process/process.h"

#define STACK_COPY_PAGE_BYTES 4096
#define STACK_MAX_PAGES 256
#define STACK_KERNEL_DEPTH 127
#define STACK_REGISTERS 33 /* by DWARF number, and the program counter last */
#define STACK_VALUES 4
#define STACK_SYMBOL_BYTES 512
#define STACK_IDLE_ADDRESSES 8

/* Who asked, and so what the values mean. */
enum stack_purpose {
    STACK_FOR_TICK,       /* the period in nanoseconds */
    STACK_FOR_FAULT,      /* the bytes that it stands for */
    STACK_FOR_WAIT,       /* nanoseconds, by enum wait_part */
    STACK_FOR_ALLOCATION, /* by enum allocation_value */
    STACK_FOR_CALL,
    STACK_FOR_WAKER,
};

enum user_stack {
    USER_STACK_NONE, /* a kernel thread, or a process in mid-exec or mid-exit */
    USER_STACK_READABLE,
    USER_STACK_UNSAFE, /* reading it now could hang this kernel */
};

/* `detail` counts the pages of one stack from 0. */
struct stack_page_record {
    struct record header;
    __u64 stack_id, address;
    __u8 bytes[STACK_COPY_PAGE_BYTES];
};

/* It follows its pages, and `detail` says how many they are. */
struct stack_record {
    struct record header;
    __u64 id;
    __u64 values[STACK_VALUES];
    struct process_identity identity;
    __u64 switch_count;
    char thread_name[PROCESS_COMM_BYTES];
    __u32 own_tid, runtime_token;
    __u8 purpose, user_stack, is_32_bit;
    __u8 is_repeat; /* of a thread that is still asleep; the record then ends before `stack_top` */
    __u16 kernel_depth;
    __u16 size_bytes; /* of a record from an iterator */
    __u64 stack_top, thread_pointer;
    struct unwind_probes probes;
    __u64 registers[STACK_REGISTERS];
    __u64 kernel[STACK_KERNEL_DEPTH];
};

struct stack_config {
    __u64 tick_period_ns;
    __u64 start_ns; /* a little after the programs are attached */
    __u32 max_pages, page_bytes, fault_hertz;
    __u8 wants_user, wants_kernel;
    __u8 usercopy_can_hang;
};

struct stack_state {
    __u64 skipped;
    /* Where an idle CPU is found when it has nothing to do. User space learns them. */
    __u64 idle_addresses[STACK_IDLE_ADDRESSES];
    char symbol[STACK_SYMBOL_BYTES];
};

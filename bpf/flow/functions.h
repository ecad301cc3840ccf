/* The records of functions, static probes and interpreters. */
#pragma once

#include "bpf/calls/calls.h"

#define RECORD_PROBES_OFF 136 /* struct probes_off_record; `detail` is the function */

enum site_kind {
    SITE_ENTRY = 1 << 0,
    SITE_RETURN = 1 << 1,
    SITE_TAIL = 1 << 2,   /* a jump out of the function */
    SITE_REPEAT = 1 << 3, /* a jump to its own first instruction, which is no new call */
};

#define SITE_ALWAYS 0xffffffffU
#define NO_REGISTER 0xff

/* A jump whose destination is known only at run time. Registers are words of struct pt_regs. */
struct computed_jump {
    __s64 displacement;
    __s64 inside[2][2]; /* the function and its cold part, relative to the probe */
    __u8 base, index, scale, is_in_memory;
};

/* One probed instruction. Its position in the table is the probe's cookie. */
struct probe_site {
    __u32 function;
    __u32 taken_when; /* a bit for each value of arch_condition_flags() */
    __u8 kinds;
    __u8 is_computed;
    struct computed_jump jump;
};

struct function_record {
    struct record header;
    struct stack_point point;
    __u64 dead_to; /* frames at this position and below have been left; may be 0 */
    __s64 result;
    __u32 kind; /* one enum site_kind */
    __u32 unused;
};

enum script_step {
    SCRIPT_ENTRY,
    SCRIPT_RETURN,
    SCRIPT_GOTO,   /* another sub takes the place of the current one */
    SCRIPT_UNWIND, /* an exception leaves everything deeper than `position` */
};

#define SCRIPT_NAME_BYTES 256

/* A step of an interpreter; `detail` is the enum script_step. Deeper positions are lower. */
struct script_record {
    struct record header;
    __u64 position;
    char package[SCRIPT_NAME_BYTES], name[SCRIPT_NAME_BYTES], file[2 * SCRIPT_NAME_BYTES];
};

struct probes_off_record {
    struct record header;
    __u64 cpu_percent;
};

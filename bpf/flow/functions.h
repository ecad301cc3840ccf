/* The records of functions, static probes and interpreters. */
#pragma once

#include "bpf/calls/calls.h"
#include "bpf/probes/probes.h"

/* If its site has a capture, a struct captured_values follows. */
struct function_record {
    struct record header;
    struct stack_point point;
    __u64 dead_to; /* frames at this position and below have been left; may be 0 */
    __s64 result;
    __u32 kind;    /* one enum site_kind */
    __u32 cost_ns; /* of this hit */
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
    __u32 cost_ns;                         /* of this hit */
    __u8 name_unit_bytes, file_unit_bytes; /* the size of a character, or 0 for UTF-8 */
    char package[SCRIPT_NAME_BYTES], name[SCRIPT_NAME_BYTES], file[2 * SCRIPT_NAME_BYTES];
};

struct probes_off_record {
    struct record header;
    __u64 cpu_percent;
};

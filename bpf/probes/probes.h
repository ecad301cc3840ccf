/* A probed instruction: what a hit there means, what to read, and what it has cost. */
#pragma once

#include "bpf/core/core.h"

enum site_kind {
    SITE_ENTRY = 1 << 0,
    SITE_RETURN = 1 << 1,
    SITE_TAIL = 1 << 2,   /* a jump out of the function */
    SITE_REPEAT = 1 << 3, /* a jump to its own first instruction, which is no new call */
    SITE_STATIC = 1 << 4, /* a USDT probe */
};

#define SITE_ALWAYS 0xffffffffU
#define NO_REGISTER 0xff

/* A jump whose destination is known only at run time. Registers are words of struct pt_regs. */
struct computed_jump {
    __s64 displacement;
    __s64 inside[2][2]; /* the function and its cold part, relative to the probe */
    __u8 base, index, scale, is_in_memory;
};

/* Where the result is at a probe that comes before the function's last instructions. */
struct result_source {
    __s32 constant; /* if there is no register */
    __u8 word;
    __u8 is_narrow; /* only the low 32 bits are kept */
};

/* The low half of a probe's cookie is its position in the table of these. */
struct probe_site {
    __u32 function;
    __u32 taken_when; /* a bit for each value of arch_condition_flags() */
    __s32 sp_offset;  /* from the stack pointer here to what it was on entry */
    __u32 capture;    /* an index into the table of struct value_capture, or 0 */
    __u8 kinds;
    __u8 is_computed;
    __u8 is_early;       /* it is a jump that stands for a return; see `result` */
    __u8 counts_from_fp; /* `sp_offset` is added to the frame pointer */
    __u8 is_hijacked;    /* a uretprobe replaces the function's return address */
    __u8 is_off;         /* its probe is about to be removed */
    struct result_source result;
    struct computed_jump jump;

    __u32 trap_ns;    /* what the kernel takes for a hit */
    __u32 program_ns; /* what our program takes: a running mean */
    __u64 hits;
};

/*
 * A link cannot drop one probe, so a new link replaces it. For a moment both are in place, and the
 * high half of the cookie tells which is newer.
 */
#define COOKIE_GENERATION_SHIFT 32

#define CAPTURE_MAX_VALUES 12
#define CAPTURE_MAX_TEXTS 4

enum value_place {
    VALUE_NOWHERE,
    VALUE_IN_REGISTER, /* `at` is a word of struct pt_regs */
    VALUE_ON_STACK,    /* `at` is added to the stack pointer on entry */
    VALUE_IS_RESULT,
    VALUE_CONSTANT,  /* it is `at` */
    VALUE_IN_MEMORY, /* `at` is added to the registers of its struct value_operand */
};

/* More about an argument of a static probe. Registers are words of struct pt_regs. */
struct value_operand {
    __u8 base, index, scale;
    __u8 spare_bits, is_signed; /* how it is widened to 64 bits */
};

struct value_capture {
    __u8 count, text_count;
    __u8 texts[CAPTURE_MAX_TEXTS]; /* the values that point to strings */
    __u8 places[CAPTURE_MAX_VALUES];
    struct value_operand operands[CAPTURE_MAX_VALUES];
    __s64 at[CAPTURE_MAX_VALUES];
};

/* After it come the strings, `text_bytes` apart. */
struct captured_values {
    __u32 capture;
    __u16 unread; /* a bit for each value */
    __u16 text_bytes;
    __s16 text_lengths[CAPTURE_MAX_TEXTS]; /* with the NUL; negative if it could not be read */
    __u64 values[CAPTURE_MAX_VALUES];
};

struct probes_config {
    __u32 text_bytes, text_count; /* room for a string, and the most that one site has */
    __u8 has_captures, replaces_links;
};

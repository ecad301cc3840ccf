/* flow's own records, beside those of bpf/calls/calls.h. */
#pragma once

#include "bpf/calls/calls.h"

#define DISK_NAME_BYTES 32
#define ISSUER_BYTES 16

struct block_request {
    __u64 id;
    __u64 made_ns, issued_ns;
    __u64 sector;
    __u32 size_bytes;
    __u32 disk;
    __u32 pid, tid;
    __u8 operation;
    __u8 is_kernels; /* a kernel thread's, which a sync call may be waiting for */
    __u8 is_foreign; /* not a target's */
    __u8 was_sent;
    char disk_name[DISK_NAME_BYTES];
    char issuer[ISSUER_BYTES];
};

struct block_record {
    struct record header;
    struct block_request request;
};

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

struct io_wait {
    struct record header;
    __u64 waited_ns;
};

/* Offsets and constants from the headers of the Perl that we were built against. */
struct perl_layout {
    __u32 interpreter_stackinfo;
    __u32 stackinfo_contexts, stackinfo_index, stackinfo_previous;
    __u32 context_bytes, context_type, context_code;
    __u32 type_mask, type_sub, type_eval, type_multicall;
    __u32 value_body;
    __u32 code_start, code_glob, code_file, code_flags, code_stash, code_is_named;
    __u32 glob_name, glob_stash;
    __u32 stash_name, stash_name_count;
    __u32 key_text;
};

/* The cookies of the probes on Perl. */
enum perl_site {
    PERL_BEFORE_CALL, /* the entry of pp_entersub or pp_goto, which has the interpreter's address */
    PERL_AFTER_CALL,
    PERL_AFTER_GOTO,
    PERL_LEAVE,
    PERL_DIE,
};

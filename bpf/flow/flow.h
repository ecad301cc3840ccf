/* flow's own records, beside those of bpf/calls/calls.h. */
#pragma once

#include "bpf/calls/calls.h"
#include "bpf/flow/explain.h"
#include "bpf/flow/functions.h"
#include "bpf/runtimes/perl/layout.h"
#include "bpf/requests/requests.h"
#include "bpf/stacks/stacks.h"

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

struct io_wait {
    struct record header;
    __u64 waited_ns;
};

/* The cookies of the probes on Perl. */
enum perl_site {
    PERL_BEFORE_CALL, /* the entry of pp_entersub or pp_goto, which has the interpreter's address */
    PERL_AFTER_CALL,
    PERL_AFTER_GOTO,
    PERL_LEAVE,
    PERL_DIE,
};

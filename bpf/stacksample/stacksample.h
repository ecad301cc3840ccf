/* What stacksample's own programs share with user space. */
#pragma once

#include "bpf/io/io.h"
#include "bpf/requests/requests.h"
#include "bpf/stacks/stacks.h"
#include "bpf/stacksample/memory.h"
#include "bpf/waits/waits.h"

/* A wait is asleep or blocked until its wake-up, and then runnable or throttled. */
enum wait_part {
    WAIT_ASLEEP,
    WAIT_BLOCKED,
    WAIT_RUNNABLE,
    WAIT_THROTTLED,
    WAIT_PARTS,
};

struct wait_config {
    __u64 period_ns;
    __u8 parts; /* a bit for each part that is wanted */
};

struct wait_state {
    __u64 scan_least_ns; /* the scan reports the waits that are at least this long */
    __u64 end_ns;        /* set as the tracer detaches; a later scan reports waits up to then */
    __u64 skipped;
    __u64 unanswered; /* of the lost samples, those whose interrupt never came */
};

/* What the core's BPF side and its user-space side share. */
#pragma once

#ifdef __bpf__
#include "vmlinux/types.h"
#else
#include <linux/types.h>
#endif

#include "bpf/core/records.h"

/* No record is larger, so a ring is mapped once and this much more, and not twice. */
#define RECORD_MAX_BYTES 65536

/* Every ring record starts with this. */
struct record {
    __u64 mono_ns;     /* read after the record was reserved */
    __u32 pid, tid;    /* in the tool's PID namespace */
    __u32 sequence;    /* orders a thread's records that have one stamp; may stay 0 */
    __u32 lost_before; /* the low bits of this CPU's ring_state.lost */
    __u16 cpu;
    __u8 type; /* an enum record_type */
    __u8 wakes_consumer;
    __u32 detail; /* depends on the type */
};

/* One per possible CPU, a cache line each. */
struct ring_state {
    __u64 lost;       /* events that did not fit */
    __u64 lost_notes; /* other records that did not fit */
    __u64 last_lost_ns;
    __u32 consumer_sleeps;
    __u32 is_closed;
    __u64 padding[4];
};

enum target_mode {
    TARGET_NAMESPACE,
    TARGET_PROCESSES,
    TARGET_CGROUP,
};

/* One byte for each process ID that the kernel can give out. */
enum target_mark {
    MARK_NONE,
    MARK_TARGET,
    MARK_IGNORED,
};
#define MARKS_BYTES (4 * 1024 * 1024)

struct core_config {
    __u64 cgroup_id;
    __u32 ring_bytes;
    __u8 target_mode;
    __u8 follows_children;
    __u8 in_root_pid_namespace;
};

struct core_state {
    __u64 pid_namespace;
    __u32 pid_namespace_level;
    __u32 tool_tgid; /* 0 until the first scan of the tasks */
    __u32 is_seeding;
    __u32 is_launching;
    __u32 launched_tgid;
    __u32 marks_made;
    __u32 living_pid; /* some target that the last scan saw alive */
};

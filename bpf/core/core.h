/* What the core's BPF side and its user-space side share. */
#pragma once

#ifdef __bpf__
#include "vmlinux/types.h"
#else
#include <linux/types.h>
#endif

#include "bpf/core/records.h"

#define PROGRAM_LICENSE "Dual MIT/GPL"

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

#define PROCESS_NAME_BYTES 16

/* A glob as an automaton. Bit N of a state means that its first N characters have matched. */
struct name_glob {
    __u16 advances[256]; /* the states that each byte leads to from the one before */
    __u16 loops;         /* those that a star follows */
    __u16 accepts;       /* 0 if no name is wanted */
};

static inline __attribute__((always_inline)) int
name_glob_matches(const volatile struct name_glob *glob, const char name[PROCESS_NAME_BYTES])
{
    __u32 state = 1;

    for (int i = 0; i < PROCESS_NAME_BYTES - 1 && name[i]; i++)
        state = (state << 1 & glob->advances[(__u8)name[i]]) | (state & glob->loops);
    return (state & glob->accepts) != 0;
}

#define CGROUP_PATH_BYTES 512

/* The path of a cgroup that is to be followed when it is made anew. */
struct cgroup_path {
    char text[CGROUP_PATH_BYTES];
    __u32 length;
    __u32 is_whole; /* or else its end, as seen from a cgroup namespace */
};

/* The number of no helper. A call of it is harmless as long as it is never reached. */
#define CAST_PLACEHOLDER 0xca57

struct core_config {
    struct name_glob name;
    struct cgroup_path cgroup_path;
    __u32 ring_bytes;
    __u32 kiocb_type_id; /* 0 if the kernel cannot cast pointers, as before 6.2 */
    __u8 target_mode;
    __u8 follows_children;
    __u8 in_root_pid_namespace;
};

struct core_state {
    __u64 cgroup_id;
    __u64 pid_namespace;
    __u32 pid_namespace_level;
    __u32 tool_tgid; /* 0 until the first scan of the tasks */
    __u32 is_seeding;
    __u32 is_launching;
    __u32 launched_tgid;
    __u32 marks_made;
    __u32 living_pid; /* some target that the last scan saw alive */
};

/* Where the time of one step went, largest part first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MAX_CAUSES 16
#define CAUSE_TEXT_BYTES 320
#define CAUSE_COMM_BYTES 16

enum cause_kind {
    CAUSE_CPU,
    CAUSE_RUN_QUEUE, /* ready, and waiting for a CPU */
    CAUSE_CALL,      /* asleep in a syscall */
    CAUSE_DISK,      /* waiting for a block device */
    CAUSE_SLEEP,     /* asleep outside any syscall that was seen: a fault, or a stop signal */
    CAUSE_UNKNOWN,   /* before the trace began, or where records were lost */
    CAUSE_OTHER,     /* the sum of those too small to list */
};

/* What can end a wait decides whether the thread that seems to have ended it is believed. */
enum wait_kind {
    WAIT_OTHER,
    WAIT_TIMER,
    WAIT_CHILD,
    WAIT_PIPE,
    WAIT_FUTEX,
};

/* A syscall, and the file, address or the like that it acts on. Either may be empty. */
struct cause_call {
    char name[32];
    char object[CAUSE_TEXT_BYTES];
};

struct cause {
    uint64_t duration_ns;
    enum cause_kind kind;
    struct cause_call call;
    struct cause_call via; /* the wait for a pipe or a lock that this one held up */
    /* Set if the wait was followed into another process. The PID is 0 if there were several. */
    char comm[CAUSE_COMM_BYTES];
    uint32_t pid;
};

struct causes {
    size_t count;
    struct cause list[MAX_CAUSES];
};

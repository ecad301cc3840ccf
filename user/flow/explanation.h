/* What -k and --why add to a call, as plain data. Every text is untrusted. */
#pragma once

#include "bpf/waits/waits.h"
#include "core/out.h"

/* Who ended one sleep. */
struct waker {
    enum waker_kind kind;
    uint32_t pid, tid;               /* of a thread */
    char name[WAKER_NAME_BYTES + 1]; /* of a thread or a disk */
    struct out stack;
    /* The sleep: for the first waker the call's longest, and then that of the waker before. */
    uint64_t slept_ns;
    bool is_lower_bound;
    struct out slept_in; /* a call, escaped; may be empty */
};

/* A stack is frame names, outermost first, each with a NUL after it. */
struct explanation {
    struct out stack;
    bool has_times;
    struct wait_sums times;
    struct waker wakers[WAIT_HOPS];
    size_t waker_count;
};

struct explanation *explanation_new(void);
void explanation_clear(struct explanation *explanation);
void explanation_free(struct explanation *explanation);

static inline uint64_t explanation_cpu_ns(const struct explanation *explanation,
                                          uint64_t duration_ns)
{
    const struct wait_sums *times = &explanation->times;

    return duration_ns -
           min_u64(duration_ns, times->runqueue_ns + times->disk_ns + times->asleep_ns);
}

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

/* Where the stacks that records refer to are kept. */
struct stack_source {
    void *context;
    void (*write)(void *context, uint64_t stack, struct out *out);
    /* Of a thread that was found asleep in the call that began then. 0 if there is none. */
    uint64_t (*find_asleep)(void *context, uint32_t tid, uint64_t entered_ns);
};

struct explanation *explanation_new(void);
void explanation_clear(struct explanation *explanation);
void explanation_copy(struct explanation *to, const struct explanation *from, bool with_stacks);
void explanation_free(struct explanation *explanation);

static inline uint64_t explanation_cpu_ns(const struct explanation *explanation,
                                          uint64_t duration_ns)
{
    const struct wait_sums *times = &explanation->times;

    return duration_ns -
           min_u64(duration_ns, times->runqueue_ns + times->disk_ns + times->asleep_ns);
}

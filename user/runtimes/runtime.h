/*
 * What the stack pipeline knows of a language runtime. A folder user/runtimes/NAME that has a
 * runtime.c defines `const struct runtime NAME_runtime`, and the build finds it.
 *
 * A runtime whose frames lie on the native stack has step(). One whose frames lie on the heap walks
 * them in BPF, and has take_record() and splice(). All but recognises() and attach() may be NULL.
 *
 * configure() and start() run as the trace is set up, and stop() after it. All the others run on
 * the unwinding thread, which does not drain the rings. There they may read the target through
 * process/memory.h, and in no other way; of an object they may use what is not under "Names".
 */
#pragma once

#include "bpf/core/core.h"
#include "process/memory.h"
#include "symbols/unwind.h"

#define RUNTIME_MAX_FRAMES 2048

struct bpf_object;
struct target_options;

/* Lasts until stop(). */
struct runtime_host {
    struct bpf_object *bpf; /* the command's, which includes bpf/runtimes/runtimes.bpf.h */
    const struct target_options *targets;
    bool wants_lines;
    void *context;
    /* Says which runtime cannot be read, why, and what would work. Each text is printed once. */
    void (*warn)(void *context, const char *text);
};

/* One program in one process, and the binary that holds the runtime. Lasts until detach(). */
struct runtime_target {
    struct process_memory memory; /* kept up to date with the thread and the time in hand */
    uint64_t start_stack;         /* mm->start_stack: a fork keeps it, and an exec moves it */
    struct object *object;
    uint64_t bias; /* an address in the process, less the same in the object */
};

struct runtime_sample {
    pid_t tid, own_tid; /* in our namespace, and in its own */
    uint64_t mono_ns;
    uint64_t thread_pointer; /* fsbase or tpidr_el0 */
    const struct registers *registers;
    struct stack_copy *stack;
    uint32_t token; /* what runtimes_send_frames() returned in BPF */
    bool is_asleep; /* BPF could not read it, so it has no token; its memory may be read now */
};

enum runtime_frame_kind {
    RUNTIME_FRAME_NATIVE,  /* an address, which the pipeline names */
    RUNTIME_FRAME_SCRIPT,  /* Cart.total (shop.py) */
    RUNTIME_FRAME_METHOD,  /* com.shop.Cart.total_[j], and stubs */
    RUNTIME_FRAME_INLINED, /* com.shop.Cart.total_[i] */
};

struct runtime_frame {
    enum runtime_frame_kind kind;
    /* A native frame. A caller's pc lies in its call instruction; sp is 0 if it is not known. */
    uint64_t pc, sp;
    struct code code;
    /*
     * Any other. The strings are copied before the next sample is begun, and must last until then.
     * The file may be NULL. The line is dropped without --lines, so it need not be found.
     */
    const char *runtime, *function, *file;
    uint32_t line;
};

struct runtime_stack {
    size_t count;
    /*
     * NULL if the stack is whole. Otherwise a string constant that completes "3 truncated (3 ...)",
     * such as "in unreadable Python frames". Samples are counted by it.
     */
    const char *truncation;
    const char *thread_name; /* NULL, or one to use in place of the kernel's */
    struct runtime_frame frames[RUNTIME_MAX_FRAMES]; /* innermost first */
};

struct runtime {
    const char *name;

    /* Before the BPF object is loaded. It is not called under --no-runtimes. */
    void (*configure)(const struct runtime_host *host);
    /* After it is loaded. Returns what all processes share, or NULL when memory is short. */
    void *(*start)(const struct runtime_host *host);
    void (*stop)(void *shared);

    /* Whether a binary holds this runtime. Asked once for each binary, so it should be quick. */
    bool (*recognises)(struct object *object);
    /*
     * A process has such a binary: it was found running, has forked, or has just mapped it, and
     * then the runtime has not yet initialised itself. Returns its state, or NULL to leave it be.
     */
    void *(*attach)(void *shared, const struct runtime_host *host,
                    const struct runtime_target *target);
    /* Whether it names the process's generated code itself, so that nobody need ask a JVM to. */
    bool (*is_readable)(void *state);
    /* The process has ended or run another program. */
    void (*detach)(void *state);

    /*
     * Is offered each frame before the native unwinder. If it is the runtime's, appends what it
     * stands for, moves the walk to its caller or ends it, and returns true.
     */
    bool (*step)(void *state, const struct runtime_sample *sample, struct unwind_walk *walk,
                 struct runtime_stack *stack);

    /* Is offered each record of bpf/runtimes, in time order with the samples. */
    void (*take_record)(void *shared, const struct record *record, size_t size_bytes);
    /* Edits the unwound stack, as by putting a script's frames in place of the interpreter's. */
    void (*splice)(void *state, const struct runtime_sample *sample, struct runtime_stack *stack);
};

/* Every runtime, and a NULL. */
extern const struct runtime *const runtimes_all[];

/* Appends a frame of zeroes. If there is no room, marks the stack as truncated and gives NULL. */
static inline struct runtime_frame *runtime_stack_add(struct runtime_stack *stack)
{
    if (stack->count == RUNTIME_MAX_FRAMES) {
        stack->truncation = "too deep";
        return NULL;
    }
    stack->frames[stack->count] = (struct runtime_frame){0};
    return &stack->frames[stack->count++];
}

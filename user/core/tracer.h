/*
 * One trace from start to end: targets, rings, merge, wall clock and signals around a command's
 * BPF object. The object includes bpf/core/target.bpf.h and, if it sends records,
 * bpf/core/ring.bpf.h.
 *
 *     tracer = tracer_new(&options, &status);
 *     skeleton = TRACER_OPEN(name);          then set its globals, and which programs load
 *     TRACER_LOAD(tracer, skeleton);
 *     tracer_attach(tracer);                 then attach what needs arguments, such as uprobes
 *     tracer_start(tracer);
 *     while (tracer_poll(tracer, 50)) ...    the sink is called from here
 *     tracer_stop(tracer);                   and from here
 *     status = tracer_exit_status(tracer, failed);
 *     tracer_free(tracer); name_bpf__destroy(skeleton);
 *
 * Functions that return an int give 0, or explain on stderr and give a negative errno.
 */
#pragma once

#include "core/launch.h"
#include "core/merge.h"
#include "core/sections.h"
#include "core/target_options.h"
#include "core/wallclock.h"

struct tracer_options {
    struct target_options *targets; /* borrowed */
    struct merge_sink sink;
    uint64_t ring_bytes;         /* per CPU, as the user asked; or 0 */
    uint64_t default_ring_bytes; /* per CPU, less on a large machine */
    uint64_t duration_ns;        /* 0 for no limit */
    bool ignores_own_pipeline;   /* for a command that prints a line per event */
    /* Runs in CMD's process before its exec; see struct launch_options. */
    void (*after_fork)(void *context);
    void *after_fork_context;
};

struct tracer_counts {
    struct merge_counts merge;
    uint64_t skipped;
};

struct bpf_link;
struct bpf_object;
struct bpf_object_skeleton;
struct tracer;

/* Checks privileges and targets. On failure it returns NULL and sets the status to exit with. */
struct tracer *tracer_new(const struct tracer_options *options, int *exit_status);
/* Detaches everything. Call it before the skeleton is destroyed. */
void tracer_free(struct tracer *tracer);

#define TRACER_OPEN(name) name##_bpf__open_opts(sections_open_options())
#define TRACER_LOAD(tracer, opened)                                                                \
    tracer_load(tracer, (opened)->skeleton, &(opened)->rodata->core_config,                        \
                &(opened)->bss->core_state)
int tracer_load(struct tracer *tracer, struct bpf_object_skeleton *skeleton,
                struct core_config *config, struct core_state *state);

/*
 * Attaches the loaded tp_btf programs and syscall hooks, in the order of their source, and marks
 * the targets. CMD is forked, and held before its exec.
 */
int tracer_attach(struct tracer *tracer);
/*
 * Gives the tracer a link to destroy: an iterator's in tracer_free(), any other in tracer_detach().
 * A NULL link is a failure to do `action`, with errno set.
 */
int tracer_keep_link(struct tracer *tracer, struct bpf_link *link, const char *action);

enum detach_stage {
    DETACH_RINGS_OPEN,   /* for last readings */
    DETACH_RINGS_CLOSED, /* for removing probes, whose absence the trace then does not show */
};

/*
 * Before tracer_start(): has tracer_detach() call `hook`. It may do so on another thread, at any
 * time, so a hook guards what it shares and never writes or logs.
 */
int tracer_on_detach(struct tracer *tracer, enum detach_stage stage, void (*hook)(void *context),
                     void *context);
/* Lets CMD run, and starts the clock of `duration_ns`. */
int tracer_start(struct tracer *tracer);

/* Makes tracer_poll() return while `fd` is readable. Closing the descriptor undoes it. */
int tracer_watch(struct tracer *tracer, int fd);
/*
 * Waits at most `timeout_ms` and delivers what can be delivered. False once the trace is over:
 * the last target ended, the duration passed, a signal came or something failed.
 */
bool tracer_poll(struct tracer *tracer, int timeout_ms);
/*
 * Takes the cost off the targets, once: runs the hooks, closes the rings and detaches the programs.
 * Iterators still work. If the caller is blocked at a signal or at the end of the duration, another
 * thread does it. Returns the time at which the rings closed.
 */
uint64_t tracer_detach(struct tracer *tracer);
/* Detaches, and delivers the rest. */
void tracer_stop(struct tracer *tracer);

/* The status to exit with: CMD's if it has ended and nothing failed. */
int tracer_exit_status(struct tracer *tracer, bool has_failed);

/* NULL without -- CMD. */
struct launch *tracer_launch(const struct tracer *tracer);
struct wallclock *tracer_wallclock(const struct tracer *tracer);
/* Every record stamped before this has been delivered. */
uint64_t tracer_horizon_ns(const struct tracer *tracer);
/* It asks the kernel about each program, so it is not for every poll. */
struct tracer_counts tracer_counts(const struct tracer *tracer);

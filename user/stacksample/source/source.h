/*
 * What `report`, `serve` and `diff` read: a recording, or another tool's profile. Both answer the
 * queries of recording/recording.h, whose rules apply, with frames spelled as the options ask.
 */
#pragma once

#include "core/cli.h"
#include "recording/recording.h"
#include "stacksample/source/rewrite.h"

enum source_root {
    ROOT_THREAD,
    ROOT_THREAD_AND_PID,
    ROOT_PROCESS_AND_PID,
};

/* Start it as zeroes. */
struct source_options {
    enum sample_mode mode;
    bool has_mode;
    const char *event;
    struct rewrite_options frames;
    enum source_root root; /* what a stack's first name is */
    /* These two are for other tools' files. */
    bool needs_times;
    struct stacks *stacks; /* borrowed; NULL for a store of its own */
};

/* Above the ids of any command that has these. */
enum {
    OPTION_SOURCE_MODE = CLI_FIRST_ID + 100,
    OPTION_SOURCE_EVENT,
    OPTION_SOURCE_LINES,
    OPTION_SOURCE_NO_LINES,
    OPTION_SOURCE_NO_RUNTIMES,
    OPTION_SOURCE_PER_PID,
};

/* clang-format off */
#define SOURCE_CLI_OPTIONS \
    {OPTION_SOURCE_MODE, "mode", "MODE", \
     "cpu (default, if recorded), offcpu, stall, wall, memory or faults"}, \
    {OPTION_SOURCE_EVENT, "event", "NAME", "which of a perf script or pprof file's events to read"}, \
    {OPTION_SOURCE_LINES, "lines", NULL, "show the line numbers that the file has"}, \
    {OPTION_SOURCE_NO_LINES, "no-lines", NULL, "merge the lines of each function"}, \
    {OPTION_SOURCE_NO_RUNTIMES, "no-runtimes", NULL, "fold script and Java frames into [python] and so on"}, \
    {OPTION_SOURCE_PER_PID, "per-pid", NULL, "start each stack with NAME-PID"}
/* clang-format on */

bool source_has_option(int id);
int source_take_option(struct source_options *options, struct cli *cli, int id);

/* Read its fields freely. */
struct profile_source {
    const char *name;
    struct source_options options;
    struct recording *recording; /* NULL for another tool's file */
    struct imported *imported;   /* NULL for a recording */
    bool is_folded, has_threads, has_pids;
    /* Without dates, times count from the first sample. Without times, all samples are at one. */
    bool has_times, has_dates;
    struct rewriter *rewriter;
};

/* "-" is standard input. Explains on stderr if it returns NULL. */
struct profile_source *source_open(const char *path, const struct source_options *options);
/* It borrows both, and is not to be closed. `rewriter` may be NULL. */
struct profile_source source_of_recording(struct recording *recording, struct rewriter *rewriter);
void source_close(struct profile_source *source);

int source_refresh(struct profile_source *source);
void source_release(struct profile_source *source);

const struct recording_info *source_info(const struct profile_source *source);
struct stacks *source_stacks(const struct profile_source *source);
/* A profile with no entries, which says what the query's weights are. NULL if memory is short. */
struct profile *source_model(const struct profile_source *source,
                             const struct recording_query *query);

int source_lost(struct profile_source *source, const struct recording_query *query,
                uint64_t *count);
/* It need not set `covered_ns`. */
int source_heat(struct profile_source *source, const struct recording_query *query,
                uint64_t step_ns, struct recording_bucket *buckets, size_t count);
int source_profile(struct profile_source *source, const struct recording_query *query,
                   struct profile **profile);
int source_processes(struct profile_source *source, const struct recording_query *query,
                     struct recording_process **processes, size_t *count);
/* Rewriting may leave two rows of a step with one stack. */
int source_scan(struct profile_source *source, const struct recording_query *query,
                uint64_t step_ns, recording_visit *visit, void *context);

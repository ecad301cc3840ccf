/*
 * Reads a recording, which may still be growing. For one thread at a time.
 *
 * Times are Unix nanoseconds, and a range includes `from_ns` but not `to_ns`. Weights are
 * nanoseconds of a thread's time, so runs at different rates compare truly; in a mode that weighs
 * bytes, each `weight_ns` is bytes. A query is for one mode.
 * Functions that return an int give 0, or explain on stderr and give a negative errno.
 */
#pragma once

#include <sys/types.h>

#include "profile/profile.h"

/* Time during which one run recorded without a break. Time in no span was not recorded. */
struct recording_span {
    int64_t from_ns, to_ns;
    uint64_t run;   /* the same for all spans of one start of the recorder */
    unsigned modes; /* a bit for each enum sample_mode: the run's layers */
    unsigned hertz;
    bool user_only, kernel_only;
    bool has_usage, has_requests; /* see usage.h and requests.h */
    const char *host;
};

struct recording_warning {
    int64_t unix_ns;
    const char *text;
    uint64_t run;
};

/* A process that the kernel killed for want of memory. */
struct recording_kill {
    int64_t unix_ns;
    const struct recording_process *process;
    uint64_t resident_bytes;
};

struct recording_info {
    int64_t from_ns, to_ns; /* both 0 if nothing was recorded */
    /* Before this, samples have been merged into whole minutes. At most `from_ns` if none have. */
    int64_t detail_from_ns;
    unsigned modes;               /* of all the spans */
    bool has_usage, has_requests; /* in any span */
    struct recording_span *spans; /* by `from_ns`; they overlap if the clock was set back */
    size_t span_count;
    struct recording_warning *warnings; /* oldest first */
    size_t warning_count;
    struct recording_kill *kills; /* oldest first; at most the newest 10,000 */
    size_t kill_count;
};

/* Start from RECORDING_EVERYTHING. All the filters that are set must match. */
struct recording_query {
    int64_t from_ns, to_ns;
    enum sample_mode mode;
    const pid_t *pids; /* any of them */
    size_t pid_count;
    uint64_t process;   /* a recording_process's id, or 0 */
    const char *comm;   /* the name of a process or of a thread, or NULL */
    const char *cgroup; /* any part of the path, or NULL */
};

#define RECORDING_EVERYTHING ((struct recording_query){.from_ns = INT64_MIN, .to_ns = INT64_MAX})

struct recording_process {
    uint64_t id; /* tells apart the processes that had one PID */
    uint32_t pid;
    uint32_t uid; /* known only for a process whose usage was recorded */
    const char *comm, *cmdline, *cgroup;
    uint64_t weight_ns; /* set only by recording_processes() */
};

struct recording;

/* Explains on stderr if it returns NULL. */
struct recording *recording_open(const char *path);
void recording_close(struct recording *recording);
/* Whether the file starts as an SQLite database does. Says nothing. */
bool recording_is_database(const char *path);

/*
 * Queries see the file as it was when it was opened or last refreshed. Refreshing ends the life of
 * every profile, string and pointer that came from the recording.
 */
int recording_refresh(struct recording *recording);
/* Lets go of that view, which keeps a recorder from reusing space. Refresh before the next query.
 */
void recording_release(struct recording *recording);

const struct recording_info *recording_info(const struct recording *recording);
/* The names and stacks of all its profiles and rows. */
struct stacks *recording_stacks(const struct recording *recording);

/* How much of the query's range was recorded in its mode. Filters play no part. */
uint64_t recording_covered_ns(const struct recording *recording,
                              const struct recording_query *query);
/* The highest rate in the query's range and mode; never 0. `is_mixed` may be NULL. */
unsigned recording_hertz(const struct recording *recording, const struct recording_query *query,
                         bool *is_mixed);
/* Samples of any mode that were lost in the query's range. Filters play no part. */
int recording_lost(struct recording *recording, const struct recording_query *query,
                   uint64_t *count);

/*
 * The heat map: `count` buckets of `step_ns` from the query's `from_ns`; its `to_ns` is ignored.
 * Quickest when both are whole minutes. A merged minute is spread evenly over shorter buckets.
 */
struct recording_bucket {
    uint64_t weight_ns;
    uint64_t covered_ns; /* 0 means that nothing was recorded, which is not idleness */
};
int recording_heat(struct recording *recording, const struct recording_query *query,
                   uint64_t step_ns, struct recording_bucket *buckets, size_t count);

/*
 * The caller frees the profile. Where the range ends inside a merged minute it takes the whole
 * minute, and the profile's `from_ns` and `to_ns` say so.
 */
int recording_profile(struct recording *recording, const struct recording_query *query,
                      struct profile **profile);

/* The processes with samples that match, heaviest first. The caller frees the array only. */
int recording_processes(struct recording *recording, const struct recording_query *query,
                        struct recording_process **processes, size_t *count);

struct recording_row {
    int64_t unix_ns; /* the start of its step, or of the sample */
    uint64_t weight_ns;
    const struct recording_process *process;
    uint32_t thread_name, stack; /* in recording_stacks() */
    uint32_t tid, cpu;           /* only for single samples */
};

/* Returns 0 to go on; anything else ends the scan and is its result. */
typedef int recording_visit(void *context, const struct recording_row *row);

/*
 * Visits, in order of time, one row for each step, process, thread name and stack. Steps are
 * multiples of `step_ns` from 1970; a merged minute falls in the step where it starts. A `step_ns`
 * of 0 gives single samples, and leaves merged minutes out.
 */
int recording_scan(struct recording *recording, const struct recording_query *query,
                   uint64_t step_ns, recording_visit *visit, void *context);

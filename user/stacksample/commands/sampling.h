/* The options and the loop that a plain capture and `record` have in common. */
#pragma once

#include "stacksample/sampler.h"
#include "stacksample/commands/commands.h"
#include "stacksample/recorder.h"

/* clang-format off */
#define SAMPLING_CLI_OPTIONS(mode_argument, mode_help) \
    TARGET_CLI_OPTIONS, \
    {'d', "duration", "DURATION", "stop after this long"}, \
    {'F', "frequency", "HZ", "samples a second on each CPU (default 99)"}, \
    {OPTION_MODE, "mode", mode_argument, mode_help}, \
    {'U', "user-only", NULL, "leave out kernel frames"}, \
    {'K', "kernel-only", NULL, "leave out user frames"}, \
    {OPTION_LINES, "lines", NULL, "give each frame its file and line"}, \
    {OPTION_NO_RUNTIMES, "no-runtimes", NULL, "show interpreters' own frames, not the scripts'"}, \
    {OPTION_BUFFER, "buffer", "SIZE", "the ring's size on each CPU"}, \
    {OPTION_NO_JVM_ATTACH, "no-jvm-attach", NULL, "never ask a JVM for its method names"}
/* clang-format on */

/* Start it as zeroes. */
struct sampling {
    struct target_options targets;
    struct sampler_options options;
    struct sampler *sampler;
    struct recorder *recorder; /* if there is one, it takes the samples */
    struct wallclock *clock;
    bool names_pids, allows_memory;
    bool wants_requests; /* it needs a store */
    uint64_t least_request_ns;
    int exit_status; /* after a failure to start */

    uint64_t sample_count, started_ns;
    int64_t from_ns, to_ns; /* Unix time */
    void (*take)(void *context, const struct sample *sample);
    void *context;
};

/* These two return 0, or print a usage error and return a negative errno. */
int sampling_take_option(struct sampling *sampling, struct cli *cli, int id);
int sampling_finish_options(struct sampling *sampling, struct cli *cli, unsigned default_modes);
/* What a store needs to know of the options. */
struct store_options sampling_store_options(const struct sampling *sampling);

/* Sends the samples to the store, or without one to `take`. Failures are explained on stderr. */
int sampling_start(struct sampling *sampling, struct store *store);
/* Samples until the end, with progress on a terminal. The store is then free again. */
int sampling_run(struct sampling *sampling);
/* Frees everything, and returns the status to exit with. */
int sampling_end(struct sampling *sampling, bool has_failed);

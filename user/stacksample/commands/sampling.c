#include "stacksample/commands/sampling.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/log.h"
#include "stacksample/requests.h"

#define DEFAULT_HERTZ 99
#define MAX_HERTZ 10000
#define POLL_MS 100
/* Samples arrive a little late, and until they have, their time must not pass for idle. */
#define SAMPLE_LAG_NS (200 * NS_PER_MS)
/* A recorder keeps no stacks in memory, but the sampler's caches go with the old store. */
#define MAX_STACKS_BYTES (6 * MIB)

static int take_modes(struct sampling *sampling, struct cli *cli)
{
    char *copy = strdup(cli->value), *rest = copy;
    int error = 0, mode;

    if (!copy) {
        cli->exit_status = EXIT_FAILURE;
        return log_no_memory();
    }
    while (!error && (cli->value = strsep(&rest, ","))) {
        error = cli_choice(cli, sample_mode_names, &mode);
        sampling->options.modes |= 1U << mode;
    }
    free(copy);
    return error;
}

int sampling_take_option(struct sampling *sampling, struct cli *cli, int id)
{
    struct sampler_options *options = &sampling->options;
    uint64_t hertz;

    switch (id) {
    case 'd':
        return cli_duration(cli, NS_PER_MS, &options->duration_ns);
    case 'F':
        if (cli_number(cli, 1, MAX_HERTZ, &hertz))
            return -EINVAL;
        options->hertz = (unsigned)hertz;
        return 0;
    case OPTION_MODE:
        return take_modes(sampling, cli);
    case 'U':
        options->user_only = true;
        return 0;
    case 'K':
        options->kernel_only = true;
        return 0;
    case OPTION_LINES:
        options->wants_lines = true;
        return 0;
    case OPTION_NO_RUNTIMES:
        options->no_runtimes = true;
        return 0;
    case OPTION_BUFFER:
        return cli_size(cli, 16 * KIB, GIB, &options->ring_bytes);
    case OPTION_NO_JVM_ATTACH:
        options->no_jvm_attach = true;
        return 0;
    default:
        return target_options_take(&sampling->targets, cli, id);
    }
}

int sampling_finish_options(struct sampling *sampling, struct cli *cli, unsigned default_modes)
{
    struct sampler_options *options = &sampling->options;

    if (options->user_only && options->kernel_only)
        return cli_usage_error(cli, "-U and -K together would leave no frames");
    if (!options->modes)
        options->modes = default_modes;
    if (options->modes & 1U << MODE_MEMORY && !sampling->allows_memory)
        return cli_usage_error(cli, "--mode memory costs too much to record, and has its result "
                                    "only at the end; --mode faults can be recorded");
    if (!options->hertz)
        options->hertz = DEFAULT_HERTZ;
    options->targets = &sampling->targets;
    options->stacks = stacks_new();
    if (!options->stacks) {
        cli->exit_status = EXIT_FAILURE;
        return log_no_memory();
    }
    return target_options_finish(&sampling->targets, cli);
}

struct store_options sampling_store_options(const struct sampling *sampling)
{
    return (struct store_options){
        .modes = sampling->options.modes,
        .hertz = sampling->options.hertz,
        .user_only = sampling->options.user_only,
        .kernel_only = sampling->options.kernel_only,
        .has_requests = sampling->wants_requests,
    };
}

static void take_sample(void *context, const struct sample *sample)
{
    struct sampling *sampling = context;
    struct sample renamed;
    char name[96];

    if (sampling->names_pids) {
        snprintf(name, sizeof(name), "%s-%" PRIu32, sample->thread_name, sample->process->pid);
        renamed = *sample;
        renamed.thread_name = name;
        sample = &renamed;
    }
    sampling->sample_count++;
    if (sampling->recorder)
        recorder_take_sample(sampling->recorder, sample);
    else
        sampling->take(sampling->context, sample);
}

static void take_loss(void *context, uint64_t count, int64_t unix_ns)
{
    recorder_take_loss(((struct sampling *)context)->recorder, count, unix_ns);
}

static void take_warning(void *context, const char *text)
{
    recorder_take_warning(((struct sampling *)context)->recorder, text);
}

static struct recorder_time time_at(const struct sampling *sampling, uint64_t mono_ns)
{
    wallclock_refresh(sampling->clock);
    return (struct recorder_time){mono_ns,
                                  wallclock_unix_ns(sampling->clock, mono_ns) - (int64_t)mono_ns};
}

int sampling_start(struct sampling *sampling, struct store *store)
{
    struct sampler_options *options = &sampling->options;

    sampling->clock = wallclock_new();
    if (!sampling->clock) {
        log_error("cannot follow the clock: %s", strerror(errno));
        return -EIO;
    }
    options->context = sampling;
    options->sample = take_sample;
    options->defers_naming = !store;
    if (store) {
        sampling->recorder = recorder_new(store);
        if (!sampling->recorder)
            return -ENOMEM;
        recorder_use_stacks(sampling->recorder, options->stacks);
        options->lost = take_loss;
        options->warning = take_warning;
    }
    if (sampling->wants_requests) {
        options->requests =
            request_sampler_new(options->targets, sampling->recorder, sampling->least_request_ns);
        if (!options->requests)
            return log_no_memory();
        request_sampler_use_stacks(options->requests, options->stacks);
        options->addons[SAMPLER_MAX_ADDONS - 1] = request_sampler_addon(options->requests);
    }
    sampling->sampler = sampler_start(options, &sampling->exit_status);
    if (!sampling->sampler) {
        recorder_free(sampling->recorder);
        sampling->recorder = NULL;
        return -EIO;
    }

    struct recorder_time now = time_at(sampling, clock_kernel_ns());
    sampling->started_ns = now.mono_ns;
    sampling->from_ns = (int64_t)now.mono_ns + now.origin_ns;
    if (sampling->recorder)
        recorder_start(sampling->recorder, now);
    return 0;
}

static void renew_stacks(struct sampling *sampling)
{
    struct stacks *old = sampling->options.stacks;
    bool holds_stacks = sampling->options.modes & 1U << MODE_MEMORY;
    struct stacks *fresh =
        !holds_stacks && stacks_memory_bytes(old) > MAX_STACKS_BYTES ? stacks_new() : NULL;

    if (!fresh)
        return;
    sampler_use_stacks(sampling->sampler, fresh);
    recorder_use_stacks(sampling->recorder, fresh);
    request_sampler_use_stacks(sampling->options.requests, fresh);
    sampling->options.stacks = fresh;
    stacks_free(old);
}

static void show_progress(const struct sampling *sampling, uint64_t seconds)
{
    uint64_t duration_s = (sampling->options.duration_ns + NS_PER_SEC - 1) / NS_PER_SEC;
    uint64_t count = sampling->sample_count + sampler_deferred_count(sampling->sampler);

    if (sampling->options.modes == 1U << MODE_MEMORY)
        log_progress("%" PRIu64 " s of watching allocations; Ctrl-C ends it", seconds);
    else if (duration_s)
        log_progress("%" PRIu64 " of %" PRIu64 " s, %" PRIu64 " samples; Ctrl-C ends it early",
                     seconds, duration_s, count);
    else
        log_progress("%" PRIu64 " s, %" PRIu64 " samples; Ctrl-C ends it", seconds, count);
}

int sampling_run(struct sampling *sampling)
{
    uint64_t shown_s = 0;

    while (sampler_poll(sampling->sampler, POLL_MS)) {
        uint64_t now_ns = clock_kernel_ns(), seconds = (now_ns - sampling->started_ns) / NS_PER_SEC;

        if (sampling->recorder) {
            recorder_advance(sampling->recorder, time_at(sampling, now_ns - SAMPLE_LAG_NS));
            renew_stacks(sampling);
        }
        if (seconds != shown_s)
            show_progress(sampling, seconds);
        shown_s = seconds;
    }

    struct recorder_time end = time_at(sampling, clock_kernel_ns());
    log_progress_end();
    sampler_stop(sampling->sampler);
    request_sampler_finish(sampling->options.requests, end.mono_ns);
    sampling->to_ns = sampling->from_ns + (int64_t)(end.mono_ns - sampling->started_ns);
    return sampling->recorder ? recorder_finish(sampling->recorder, end) : 0;
}

int sampling_end(struct sampling *sampling, bool has_failed)
{
    int status = sampling->exit_status ? sampling->exit_status : EXIT_FAILURE;

    if (sampling->sampler) {
        status = tracer_exit_status(sampler_tracer(sampling->sampler), has_failed);
        sampler_free(sampling->sampler);
    }
    request_sampler_free(sampling->options.requests);
    recorder_free(sampling->recorder);
    if (sampling->clock)
        wallclock_free(sampling->clock);
    stacks_free(sampling->options.stacks);
    target_options_free(&sampling->targets);
    return status;
}

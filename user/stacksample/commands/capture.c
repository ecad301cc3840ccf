#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/stop.h"
#include "stacksample/commands/output.h"
#include "stacksample/commands/sampling.h"

enum {
    OPTION_PER_PID = FIRST_OWN_OPTION,
    OPTION_MAX_OVERHEAD,
};

static const struct cli_option options[] = {
    SAMPLING_CLI_OPTIONS("MODE", "cpu (default), offcpu, stall, wall, memory or faults"),
    {OPTION_MAX_OVERHEAD, "max-overhead", "PERCENT", "of one CPU, at most, for --mode memory"},
    {OPTION_PER_PID, "per-pid", NULL, "begin each stack with NAME-PID"},
    OUTPUT_CLI_OPTIONS(ALL_FORMATS),
    {0},
};

static const struct cli_command command = {
    .name = "stacksample",
    .usage = "stacksample [OPTIONS] [-p PID | --cgroup PATH | -- CMD [ARGS]]\n"
             "stacksample record FILE [OPTIONS]\n"
             "stacksample report FILE [OPTIONS]\n"
             "stacksample serve FILE [OPTIONS]\n"
             "stacksample diff BEFORE AFTER [OPTIONS]",
    .summary =
        "Samples whole, named stacks, and writes the profile when the duration is over, the\n"
        "target ends or Ctrl-C is pressed. `record` keeps samples for days, for `report`,\n"
        "`serve` and `diff` to read; each has its own --help.",
    .options = options,
    .examples = "stacksample -d 60 > folded.txt           the machine, for flamegraph.pl\n"
                "stacksample -p 812 -d 30 -o cpu.svg      one process, as a flame graph\n"
                "stacksample --format top -- make         a command's busiest functions\n"
                "stacksample --mode stall -o waits.html   where threads are held up, and when\n"
                "stacksample --mode memory -p 812 -d 60   the code whose memory is not freed\n"
                "stacksample record /var/tmp/stacks.db    the last seven days, always",
};

struct capture {
    struct sampling sampling;
    struct output output;
    enum sample_mode mode;
    struct profile *profile;
    bool is_incomplete;
};

static int take_overhead(struct sampler_options *sampler, struct cli *cli)
{
    char *end;

    sampler->max_overhead = strtod(cli->value, &end) / 100;
    if (sampler->max_overhead > 0 && sampler->max_overhead <= 1e4 && (!*end || !strcmp(end, "%")))
        return 0;
    return cli_usage_error(cli, "--max-overhead needs a percentage of one CPU, such as 5");
}

static int check_memory_options(const struct sampling *sampling, struct cli *cli)
{
    if (!(sampling->options.modes & 1U << MODE_MEMORY))
        return sampling->options.max_overhead > 0
                   ? cli_usage_error(cli, "--max-overhead limits --mode memory; for the other "
                                          "modes, lower -F")
                   : 0;
    if (sampling->options.kernel_only)
        return cli_usage_error(cli, "--mode memory has no kernel frames, so -K would leave none");
    if (!target_options_name_any(&sampling->targets))
        return cli_usage_error(cli, "--mode memory slows every allocation, so it needs a target, "
                                    "such as -p PID; --mode faults suits a whole machine");
    return 0;
}

static int take_option(struct capture *capture, struct cli *cli, int id)
{
    if (id == OPTION_MAX_OVERHEAD)
        return take_overhead(&capture->sampling.options, cli);
    if (id == OPTION_PER_PID) {
        capture->sampling.names_pids = true;
        return 0;
    }
    return output_has_option(id) ? output_take_option(&capture->output, cli, id)
                                 : sampling_take_option(&capture->sampling, cli, id);
}

static int parse_options(struct capture *capture, struct cli *cli)
{
    int id;

    while ((id = cli_next(cli)) >= 0)
        if (take_option(capture, cli, id))
            return -EINVAL;
    if (id == CLI_EXIT)
        return -EINVAL;
    if (cli->operand_count)
        return cli_usage_error(cli,
                               "unexpected '%s': record, report, serve and diff come first, "
                               "and a command to run comes after --",
                               cli->operands[0]);
    if (sampling_finish_options(&capture->sampling, cli, 1U << MODE_CPU) ||
        check_memory_options(&capture->sampling, cli) ||
        output_finish_options(&capture->output, cli))
        return -EINVAL;

    unsigned modes = capture->sampling.options.modes;
    if (modes & (modes - 1) && capture->output.format != FORMAT_HTML)
        return cli_usage_error(cli, "only html and 'stacksample record' can hold several modes");
    capture->mode = __builtin_ctz(modes);
    capture->sampling.options.command_stdout_to_stderr = output_is_stdout(&capture->output);
    return 0;
}

static void add_to_profile(void *context, const struct sample *sample)
{
    struct capture *capture = context;
    struct profile *profile = capture->profile;
    uint32_t thread_name = stacks_add_name(profile->stacks, sample->thread_name);

    if (!thread_name || profile_add(profile, thread_name, sample->stack,
                                    (double)sample->weight / (double)profile->unit_weight)) {
        if (!capture->is_incomplete)
            log_no_memory();
        capture->is_incomplete = true;
        stop_request();
    }
}

static int capture_profile(struct capture *capture)
{
    struct sampling *sampling = &capture->sampling;

    capture->profile =
        profile_new(sampling->options.stacks, capture->mode, sampling->options.hertz);
    if (!capture->profile)
        return log_no_memory();
    sampling->take = add_to_profile;
    sampling->context = capture;

    int error = sampling_start(sampling, NULL);
    if (!error) {
        sampling_run(sampling);
        capture->profile->from_ns = sampling->from_ns;
        capture->profile->to_ns = sampling->to_ns;
        error = output_write_profile(&capture->output, capture->profile);
    }
    profile_free(capture->profile);
    return error;
}

/* Through a file, so that memory does not grow with the duration. */
static int capture_recording(struct capture *capture)
{
    struct store_options store_options = sampling_store_options(&capture->sampling);
    struct store *store = store_open(&store_options);
    struct recording_query query = RECORDING_EVERYTHING;

    if (!store || sampling_start(&capture->sampling, store)) {
        store_close(store);
        return -EIO;
    }
    capture->is_incomplete = sampling_run(&capture->sampling);

    struct recording *recording = store_into_recording(store);
    query.mode = capture->mode;

    int error = recording ? output_write_recording(&capture->output, recording, &query) : -EIO;
    recording_close(recording);
    return error;
}

int capture_main(int argc, char **argv)
{
    struct capture capture = {.sampling.allows_memory = true};
    struct cli cli;

    cli_init(&cli, &command, argc, argv);
    if (parse_options(&capture, &cli)) {
        sampling_end(&capture.sampling, true);
        return cli.exit_status;
    }
    if (!capture.output.title)
        capture.output.title =
            capture.sampling.targets.command ? capture.sampling.targets.command[0] : "stacksample";

    int error = output_open(&capture.output);
    if (!error)
        error = output_needs_recording(&capture.output) ? capture_recording(&capture)
                                                        : capture_profile(&capture);
    error = output_close(&capture.output, error);
    return sampling_end(&capture.sampling, error || capture.is_incomplete);
}

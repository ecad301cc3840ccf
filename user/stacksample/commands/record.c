#include <errno.h>

#include "core/log.h"
#include "stacksample/commands/sampling.h"
#include "stacksample/push/push.h"
#include "stacksample/usage_addon.h"

#define DEFAULT_KEEP_NS (NS_PER_SEC * 86400 * 7)
#define DEFAULT_MAX_BYTES (4 * GIB)
#define DEFAULT_SLOW_NS (100 * NS_PER_MS)
#define LEAST_MAX_BYTES (128 * KIB)
#define MOST_MAX_BYTES (4096 * GIB)

enum {
    OPTION_KEEP = FIRST_OWN_OPTION,
    OPTION_MAX_SIZE,
    OPTION_REQUESTS,
    OPTION_MIN,
    OPTION_PUSH,
    OPTION_PUSH_SERVICE,
    OPTION_PUSH_TENANT,
    OPTION_PUSH_CREDENTIALS,
    OPTION_PUSH_CA,
    OPTION_PUSH_INTERVAL,
};

static const struct cli_option options[] = {
    SAMPLING_CLI_OPTIONS("MODE[,MODE...]", "of cpu, offcpu, stall and wall (default cpu,stall)"),
    {OPTION_KEEP, "keep", "DURATION", "drop what is older (default 7d)"},
    {OPTION_MAX_SIZE, "max-size", "SIZE", "drop the oldest to stay within this (default 4G)"},
    {OPTION_REQUESTS, "requests", NULL, "keep requests' latencies, and why the slow were slow"},
    {OPTION_MIN, "min", "DURATION", "a request that takes this long is slow (default 100ms)"},
    {OPTION_PUSH, "push", "URL", "also send the profiles to this Pyroscope server"},
    {OPTION_PUSH_SERVICE, "push-service", "NAME", "the service of all (default: by unit or name)"},
    {OPTION_PUSH_TENANT, "push-tenant", "ID", "the tenant, for a server that has several"},
    {OPTION_PUSH_CREDENTIALS, "push-credentials", "FILE", "holds USER:PASSWORD, or a token"},
    {OPTION_PUSH_CA, "push-ca", "FILE", "trust these certificates, not the system's"},
    {OPTION_PUSH_INTERVAL, "push-interval", "DURATION", "send this often (default 15s)"},
    {0},
};

static const struct cli_command command = {
    .name = "stacksample record",
    .usage = "stacksample record FILE [OPTIONS] [-p PID | --cgroup PATH | -- CMD [ARGS]]",
    .summary =
        "Keeps samples in FILE until it is stopped, adding to what is there. `stacksample serve`,\n"
        "`report` and `diff` read FILE, during the recording or after it.",
    .options = options,
    .examples = "stacksample record /var/tmp/stacks.db\n"
                "stacksample record stacks.db --keep 2d --max-size 500M --cgroup /system.slice\n"
                "stacksample record stacks.db --push https://pyroscope.example.com",
};

struct settings {
    struct sampling sampling; /* first, since it is the context of the sampler's callbacks */
    struct usage_addon usage;
    struct store_options store;
    struct push_options push;
    uint64_t keep_ns, max_bytes;
    const char *push_option; /* one that needs --push */
};

static int take_option(struct settings *settings, struct cli *cli, int id)
{
    if (id > OPTION_PUSH)
        settings->push_option = cli->current->name;
    switch (id) {
    case OPTION_KEEP:
        return cli_duration(cli, NS_PER_SEC, &settings->keep_ns);
    case OPTION_MAX_SIZE:
        return cli_size(cli, LEAST_MAX_BYTES, MOST_MAX_BYTES, &settings->max_bytes);
    case OPTION_REQUESTS:
        settings->sampling.wants_requests = true;
        return 0;
    case OPTION_MIN:
        return cli_duration(cli, NS_PER_US, &settings->sampling.least_request_ns);
    case OPTION_PUSH:
        settings->push.url = cli->value;
        return 0;
    case OPTION_PUSH_SERVICE:
        settings->push.service = cli->value;
        return 0;
    case OPTION_PUSH_TENANT:
        settings->push.tenant = cli->value;
        return 0;
    case OPTION_PUSH_CREDENTIALS:
        settings->push.credentials_path = cli->value;
        return 0;
    case OPTION_PUSH_CA:
        settings->push.ca_path = cli->value;
        return 0;
    case OPTION_PUSH_INTERVAL:
        return cli_duration(cli, 100 * NS_PER_MS, &settings->push.interval_ns);
    default:
        return sampling_take_option(&settings->sampling, cli, id);
    }
}

static int parse_options(struct settings *settings, struct cli *cli)
{
    int id;

    while ((id = cli_next(cli)) >= 0)
        if (take_option(settings, cli, id))
            return -EINVAL;
    if (id == CLI_EXIT)
        return -EINVAL;
    if (cli->operand_count != 1)
        return cli_usage_error(cli, cli->operand_count
                                        ? "name one file; a command to run comes after --"
                                        : "name the file to record into");
    if (settings->push_option && !settings->push.url)
        return cli_usage_error(cli, "--%s needs --push URL", settings->push_option);
    if (settings->sampling.least_request_ns && !settings->sampling.wants_requests)
        return cli_usage_error(cli, "--min needs --requests");
    if (!settings->sampling.least_request_ns)
        settings->sampling.least_request_ns = DEFAULT_SLOW_NS;

    const char *fault = settings->push.url ? push_check_options(&settings->push) : NULL;
    if (fault)
        return cli_usage_error(cli, "%s", fault);
    if (sampling_finish_options(&settings->sampling, cli, 1U << MODE_CPU | 1U << MODE_STALL))
        return -EINVAL;
    settings->store = sampling_store_options(&settings->sampling);
    settings->store.path = cli->operands[0];
    settings->store.has_usage = true;
    /* If tracing cannot start, the release that wrote the file must still be able to. */
    settings->store.defers_migration = true;
    settings->store.keep_ns = settings->keep_ns;
    settings->store.max_bytes = settings->max_bytes;
    settings->store.is_pushed = settings->push.url;
    return 0;
}

static void configure(void *context, struct stacksample_bpf *skeleton)
{
    struct settings *settings = context;

    usage_addon_configure(&settings->usage, skeleton, &settings->sampling.targets,
                          settings->sampling.recorder);
}

static int run(struct settings *settings)
{
    struct push *push = settings->push.url ? push_new(&settings->push) : NULL;
    struct store *store = settings->push.url && !push ? NULL : store_open(&settings->store);

    settings->sampling.options.addons[0] = usage_addon_init(&settings->usage);
    settings->sampling.options.configure = configure;
    if (!store || sampling_start(&settings->sampling, store) || store_start(store) ||
        (push && push_start(push, store))) {
        push_free(push);
        store_abandon(store);
        return -EIO;
    }
    log_status("recording into %s", settings->store.path);

    int error = sampling_run(&settings->sampling);
    if (push)
        push_finish(push);
    push_free(push);
    store_close(store);
    return error;
}

int record_main(int argc, char **argv)
{
    struct settings settings = {.keep_ns = DEFAULT_KEEP_NS, .max_bytes = DEFAULT_MAX_BYTES};
    struct cli cli;

    cli_init(&cli, &command, argc, argv);
    if (parse_options(&settings, &cli)) {
        sampling_end(&settings.sampling, true);
        return cli.exit_status;
    }

    int status = sampling_end(&settings.sampling, run(&settings));
    usage_addon_release(&settings.usage);
    return status;
}

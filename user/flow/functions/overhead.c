#include "flow/functions/overhead.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/thread.h"

#define PERIOD_MS 250
#define WARNING_PERCENT 10
#define MAX_WARNINGS 5
#define MAX_REMOVALS_NAMED 10

struct function_cost {
    uint32_t function;
    double percent, hits_per_second;
};

struct overhead {
    struct overhead_options options;
    pthread_t thread;
    int stop_fd;
    uint64_t *hits; /* of each site, at the last look */
    uint64_t looked_ns;
    struct function_cost *costs;

    /* Said only when stderr has room, so that a blocked reader cannot stop the watch. */
    struct function_cost *removed, hottest[MAX_WARNINGS];
    double totals[MAX_WARNINGS];
    size_t removed_count, removed_said, hottest_count, hottest_said;
    uint32_t *owners;
    int error;
};

static int dearest_first(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;

    return (a->percent < b->percent) - (a->percent > b->percent);
}

/* Lists the functions that were hit since the last look, and returns how many they are. */
static size_t measure(struct overhead *overhead, double *total_percent)
{
    uint64_t now_ns = clock_kernel_ns();
    double period_ns = (double)(now_ns - overhead->looked_ns);
    size_t count = 0;

    overhead->looked_ns = now_ns;
    for (size_t i = 0; i < overhead->options.catalog->site_count; i++) {
        const volatile struct probe_site *site = &overhead->options.sites[i];
        uint64_t hits = site->hits - overhead->hits[i];

        overhead->hits[i] += hits;
        if (!hits || site->is_off)
            continue;
        /* A function's sites are next to each other. */
        if (!count || overhead->costs[count - 1].function != site->function)
            overhead->costs[count++] = (struct function_cost){.function = site->function};

        double percent = 100.0 * (double)hits * (site->trap_ns + site->program_ns) / period_ns;
        overhead->costs[count - 1].percent += percent;
        overhead->costs[count - 1].hits_per_second += (double)hits * NS_PER_SEC / period_ns;
        *total_percent += percent;
    }
    qsort(overhead->costs, count, sizeof(*overhead->costs), dearest_first);
    return count;
}

static void switch_off(struct overhead *overhead, struct function_cost cost)
{
    const struct overhead_options *options = &overhead->options;
    uint64_t arguments[] = {cost.function, (uint64_t)(cost.percent + 0.5)};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    for (size_t i = 0; i < options->catalog->site_count; i++)
        if (options->sites[i].function == cost.function)
            options->sites[i].is_off = true;
    bpf_prog_test_run_opts(options->mark_program_fd, &run);
    overhead->removed[overhead->removed_count++] = cost;
}

static void note_hottest(struct overhead *overhead, double total_percent)
{
    for (size_t i = 0; i < overhead->hottest_count; i++)
        if (overhead->hottest[i].function == overhead->costs[0].function)
            return;
    if (overhead->hottest_count < MAX_WARNINGS) {
        overhead->totals[overhead->hottest_count] = total_percent;
        overhead->hottest[overhead->hottest_count++] = overhead->costs[0];
    }
}

static void look(struct overhead *overhead)
{
    double limit_percent = overhead->options.limit_percent, total_percent = 0;
    size_t count = measure(overhead, &total_percent), taken = 0;

    if (limit_percent <= 0) {
        if (total_percent > WARNING_PERCENT)
            note_hottest(overhead, total_percent);
        return;
    }
    for (; taken < count && total_percent > limit_percent; taken++) {
        total_percent -= overhead->costs[taken].percent;
        overhead->owners[taken] = overhead->costs[taken].function;
        switch_off(overhead, overhead->costs[taken]);
    }

    int error = taken ? probe_group_remove(overhead->options.group, overhead->owners, taken) : 0;
    if (error)
        overhead->error = error;
}

static bool say_one(struct overhead *overhead)
{
    const struct function *functions = overhead->options.catalog->functions;

    if (overhead->hottest_said < overhead->hottest_count) {
        size_t at = overhead->hottest_said++;

        log_warning("the probes cost %.0f%% of a CPU, most of all on %s (%.0f%%, %.0f hits a "
                    "second); --max-overhead PERCENT takes such probes off",
                    overhead->totals[at], functions[overhead->hottest[at].function].name,
                    overhead->hottest[at].percent, overhead->hottest[at].hits_per_second);
    } else if (overhead->removed_said < overhead->removed_count &&
               (overhead->removed_said < MAX_REMOVALS_NAMED || log_is_verbose())) {
        const struct function_cost *cost = &overhead->removed[overhead->removed_said++];

        log_warning("took the probes off %s: they cost %.1f%% of a CPU (%.0f hits a second)",
                    functions[cost->function].name, cost->percent, cost->hits_per_second);
    } else if (overhead->error) {
        log_warning("other functions lost their probes too: %s", strerror(-overhead->error));
        overhead->error = 0;
    } else {
        return false;
    }
    return true;
}

static void *watch(void *context)
{
    struct overhead *overhead = context;
    struct pollfd stop = {overhead->stop_fd, POLLIN, 0}, messages = {STDERR_FILENO, POLLOUT, 0};

    while (poll(&stop, 1, PERIOD_MS) <= 0) {
        look(overhead);
        while (poll(&messages, 1, 0) > 0 && say_one(overhead))
            continue;
    }
    return NULL;
}

static void release(struct overhead *overhead)
{
    if (overhead->stop_fd >= 0)
        close(overhead->stop_fd);
    free(overhead->hits);
    free(overhead->costs);
    free(overhead->removed);
    free(overhead->owners);
    free(overhead);
}

struct overhead *overhead_start(const struct overhead_options *options)
{
    size_t count = options->catalog->function_count;
    struct overhead *overhead = malloc(sizeof(*overhead));

    if (!overhead) {
        log_no_memory();
        return NULL;
    }
    *overhead = (struct overhead){.options = *options,
                                  .stop_fd = eventfd(0, EFD_CLOEXEC),
                                  .hits = calloc(options->catalog->site_count, sizeof(uint64_t)),
                                  .looked_ns = clock_kernel_ns(),
                                  .costs = calloc(count, sizeof(struct function_cost)),
                                  .removed = calloc(count, sizeof(struct function_cost)),
                                  .owners = calloc(count, sizeof(uint32_t))};
    if (overhead->stop_fd < 0 || !overhead->hits || !overhead->costs || !overhead->removed ||
        !overhead->owners)
        log_error("cannot watch the cost of the probes: %m");
    else if (!thread_start_worker(&overhead->thread, watch, overhead))
        return overhead;
    release(overhead);
    return NULL;
}

void overhead_stop(struct overhead *overhead)
{
    if (!overhead)
        return;
    eventfd_write(overhead->stop_fd, 1);
    pthread_join(overhead->thread, NULL);
    while (say_one(overhead))
        continue;
    if (overhead->removed_said < overhead->removed_count)
        log_warning("took the probes off %zu functions in all; --verbose names them",
                    overhead->removed_count);
    release(overhead);
}

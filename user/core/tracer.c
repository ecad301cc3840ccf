#include "core/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/kernel_types.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/ringset.h"
#include "core/stop.h"
#include "core/syscall_hooks.h"
#include "core/targets.h"
#include "core/watchdog.h"

/* How long CMD gets to die of a Ctrl-C that reached us both. */
#define COMMAND_GRACE_MS 500
/* How long the end of a trace waits for producers that are between reserve and submit. */
#define STALL_PATIENCE_NS (2 * NS_PER_SEC)
#define STALL_PAUSE_US 50

enum wake_cause {
    WAKE_OTHER,
    WAKE_TARGETS,
};

struct detach_hook {
    enum detach_stage stage;
    void (*run)(void *context);
    void *context;
};

struct tracer {
    struct tracer_options options;
    struct launch *launch;
    struct targets *targets;
    struct wallclock *wallclock;
    struct ringset rings;
    struct merge *merge;

    struct bpf_object *object;
    struct core_state *state;
    struct watchdog *watchdog;
    struct detach_hook *hooks;
    size_t hook_count, hook_capacity;

    pthread_mutex_t lock; /* of the links and `detached_ns` */
    struct bpf_link **links;
    size_t link_count, link_capacity;
    uint64_t detached_ns;

    int epoll_fd;
    uint64_t deadline_ns;
    bool has_failed, is_stopped, could_not_exec;
};

static int add_to_epoll(struct tracer *tracer, int fd, uint32_t events, enum wake_cause cause)
{
    struct epoll_event event = {.events = events, .data.u32 = cause};

    if (fd < 0 || epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, fd, &event))
        return loader_explain("wait for events", -errno);
    return 0;
}

int tracer_watch(struct tracer *tracer, int fd)
{
    return add_to_epoll(tracer, fd, EPOLLIN, WAKE_OTHER);
}

static int set_up(struct tracer *tracer, int *exit_status)
{
    struct target_options *targets = tracer->options.targets;

    if (targets->command) {
        struct launch_options command = {.argv = targets->command,
                                         .user = targets->run_as,
                                         .after_fork = tracer->options.after_fork,
                                         .context = tracer->options.after_fork_context};

        tracer->launch = launch_new(&command, exit_status);
        if (!tracer->launch)
            return -ENOENT;
    }
    tracer->targets = targets_new(targets);
    if (!tracer->targets || loader_prepare())
        return -EINVAL;
    tracer->wallclock = wallclock_new();
    if (!tracer->wallclock)
        return loader_explain("follow the clock", -errno);
    tracer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (tracer->epoll_fd < 0)
        return loader_explain("wait for events", -errno);

    int error = tracer_watch(tracer, stop_catch_signals());
    return error ? error : add_to_epoll(tracer, targets_fd(tracer->targets), EPOLLIN, WAKE_TARGETS);
}

struct tracer *tracer_new(const struct tracer_options *options, int *exit_status)
{
    struct tracer *tracer = calloc(1, sizeof(*tracer));

    *exit_status = EXIT_FAILURE;
    if (!tracer) {
        log_no_memory();
        return NULL;
    }
    tracer->options = *options;
    pthread_mutex_init(&tracer->lock, NULL);
    tracer->epoll_fd = -1;
    tracer->deadline_ns = UINT64_MAX;
    if (set_up(tracer, exit_status)) {
        tracer_free(tracer);
        return NULL;
    }
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    watchdog_free(tracer->watchdog);
    free(tracer->hooks);
    while (tracer->link_count)
        bpf_link__destroy(tracer->links[--tracer->link_count]);
    free(tracer->links);
    merge_free(tracer->merge);
    ringset_release(&tracer->rings);
    targets_free(tracer->targets);
    launch_free(tracer->launch);
    wallclock_free(tracer->wallclock);
    kernel_types_forget();
    if (tracer->epoll_fd >= 0)
        close(tracer->epoll_fd);
    free(tracer);
}

static int open_rings(struct tracer *tracer)
{
    struct ringset *rings = &tracer->rings;
    int error = ringset_map(rings, tracer->object);

    if (error)
        return loader_explain("map the ring buffers", error);
    /* Edge-triggered, because a ring polls readable whenever it is not empty. */
    for (size_t i = 0; !error && i < rings->ring_count; i++)
        error = add_to_epoll(tracer, rings->ring_fds[i], EPOLLIN | EPOLLET, WAKE_OTHER);
    tracer->merge = merge_new(rings->rings, rings->ring_count, rings->states, rings->cpu_count,
                              &tracer->options.sink);
    return error ? error : tracer->merge ? 0 : log_no_memory();
}

int tracer_load(struct tracer *tracer, struct bpf_object_skeleton *skeleton,
                struct core_config *config, struct core_state *state)
{
    tracer->object = *skeleton->obj;
    tracer->state = state;

    bool has_rings = bpf_object__find_map_by_name(tracer->object, "rings");
    int error = has_rings
                    ? ringset_create(&tracer->rings, tracer->object, tracer->options.ring_bytes,
                                     tracer->options.default_ring_bytes)
                    : 0;
    if (error)
        return loader_explain("create the ring buffers", error);
    config->ring_bytes = (__u32)tracer->rings.ring_bytes;
    if (tracer->options.ignores_own_pipeline)
        targets_ignore_readers(tracer->targets);
    targets_configure(tracer->targets, tracer->object, config);

    error = loader_load(skeleton, config);
    if (error)
        return error;
    kernel_types_forget();
    /* The kernel's types took some megabytes, which malloc would otherwise keep. */
    malloc_trim(0);
    return has_rings ? open_rings(tracer) : 0;
}

int tracer_keep_link(struct tracer *tracer, struct bpf_link *link, const char *action)
{
    if (!link)
        return loader_explain(action, -errno);
    pthread_mutex_lock(&tracer->lock);

    int error = ARRAY_RESERVE(tracer->links, tracer->link_capacity, tracer->link_count + 1);
    if (error)
        bpf_link__destroy(link);
    else
        tracer->links[tracer->link_count++] = link;
    pthread_mutex_unlock(&tracer->lock);
    return error ? log_no_memory() : 0;
}

int tracer_on_detach(struct tracer *tracer, enum detach_stage stage, void (*hook)(void *context),
                     void *context)
{
    if (ARRAY_RESERVE(tracer->hooks, tracer->hook_capacity, tracer->hook_count + 1))
        return log_no_memory();
    tracer->hooks[tracer->hook_count++] = (struct detach_hook){stage, hook, context};
    return 0;
}

static void run_hooks(const struct tracer *tracer, enum detach_stage stage)
{
    for (size_t i = 0; i < tracer->hook_count; i++)
        if (tracer->hooks[i].stage == stage)
            tracer->hooks[i].run(tracer->hooks[i].context);
}

static bool is_iterator(const struct bpf_link *link)
{
    struct bpf_link_info info = {0};
    __u32 size_bytes = sizeof(info);

    return !bpf_obj_get_info_by_fd(bpf_link__fd(link), &info, &size_bytes) &&
           info.type == BPF_LINK_TYPE_ITER;
}

uint64_t tracer_detach(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->lock);
    if (!tracer->detached_ns) {
        run_hooks(tracer, DETACH_RINGS_OPEN);
        ringset_close(&tracer->rings);
        tracer->detached_ns = clock_kernel_ns();
        run_hooks(tracer, DETACH_RINGS_CLOSED);
        for (size_t i = tracer->link_count; i--;) {
            if (!is_iterator(tracer->links[i])) {
                bpf_link__destroy(tracer->links[i]);
                tracer->links[i] = NULL;
            }
        }
        targets_detach(tracer->targets);
    }
    pthread_mutex_unlock(&tracer->lock);
    return tracer->detached_ns;
}

static void detach_for_owner(void *tracer)
{
    tracer_detach(tracer);
}

int tracer_attach(struct tracer *tracer)
{
    int error = targets_attach(tracer->targets, tracer->object, tracer->state);
    struct bpf_program *program;

    bpf_object__for_each_program (program, tracer->object) {
        if (error || !bpf_program__autoload(program) || !bpf_program__autoattach(program))
            continue;
        if (syscall_hooks_is_classic(program))
            error = tracer_keep_link(tracer, syscall_hooks_attach_classic(program),
                                     "attach to the syscall tracepoints");
        else if (bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP)
            error =
                tracer_keep_link(tracer, bpf_program__attach(program), "attach to a tracepoint");
    }
    return error ? error : targets_seed(tracer->targets, tracer->launch);
}

int tracer_start(struct tracer *tracer)
{
    int error = tracer->launch ? targets_release(tracer->targets, tracer->launch) : 0;

    tracer->could_not_exec = error && launch_wait(tracer->launch, 0);
    if (tracer->options.duration_ns)
        tracer->deadline_ns = clock_kernel_ns() + tracer->options.duration_ns;
    if (error)
        return error;
    tracer->watchdog = watchdog_new(tracer->deadline_ns, detach_for_owner, tracer);
    if (!tracer->watchdog)
        return -EAGAIN;
    log_debug("tracing");
    return 0;
}

static void run_round(struct tracer *tracer)
{
    uint64_t now_ns = clock_kernel_ns();

    /* After the reading, so that it knows of every step before the records that it will convert. */
    wallclock_refresh(tracer->wallclock);
    if (tracer->merge && merge_round(tracer->merge, now_ns)) {
        log_no_memory();
        tracer->has_failed = true;
    }
}

static bool is_over(const struct tracer *tracer)
{
    return tracer->has_failed || stop_is_requested() || targets_have_ended(tracer->targets) ||
           clock_kernel_ns() >= tracer->deadline_ns;
}

static int limit_wait_ms(struct tracer *tracer, int timeout_ms)
{
    uint64_t now_ns = clock_kernel_ns();
    uint64_t left_ms = (max_u64(tracer->deadline_ns, now_ns) - now_ns) / NS_PER_MS + 1;

    if (!ringset_prepare_to_sleep(&tracer->rings)) {
        /* The stalled producer may need our CPU to finish its record. */
        if (merge_is_stalled(tracer->merge))
            usleep(STALL_PAUSE_US);
        return 0;
    }
    return (int)min_u64(left_ms, timeout_ms < 0 ? INT32_MAX : (uint64_t)timeout_ms);
}

bool tracer_poll(struct tracer *tracer, int timeout_ms)
{
    struct epoll_event events[64];

    if (is_over(tracer))
        return false;

    int count =
        epoll_wait(tracer->epoll_fd, events, ARRAY_LEN(events), limit_wait_ms(tracer, timeout_ms));
    for (int i = 0; i < count; i++) {
        if (events[i].data.u32 != WAKE_TARGETS)
            continue;
        if (tracer->launch)
            launch_wait(tracer->launch, 0);
        if (targets_update(tracer->targets))
            tracer->has_failed = true;
    }
    if (is_over(tracer))
        return false;
    run_round(tracer);
    /* A busy ring is often caught in mid-record. Only a stall that lasts should delay output. */
    if (tracer->merge && merge_is_stalled(tracer->merge))
        run_round(tracer);
    return true;
}

void tracer_stop(struct tracer *tracer)
{
    tracer_detach(tracer);
    if (tracer->is_stopped || !tracer->merge)
        return;
    tracer->is_stopped = true;

    uint64_t give_up_ns = clock_kernel_ns() + STALL_PATIENCE_NS;
    do {
        usleep(STALL_PAUSE_US);
        run_round(tracer);
    } while (merge_is_stalled(tracer->merge) && clock_kernel_ns() < give_up_ns);
    if (merge_finish(tracer->merge))
        tracer->has_failed = log_no_memory();
    if (merge_is_stalled(tracer->merge))
        log_warning("a CPU never finished its last record; those after it are missing");
}

int tracer_exit_status(struct tracer *tracer, bool has_failed)
{
    if (tracer->could_not_exec)
        return launch_exit_status(tracer->launch);
    if (has_failed || tracer->has_failed)
        return EXIT_FAILURE;
    if (!tracer->launch)
        return EXIT_SUCCESS;
    if (launch_wait(tracer->launch, stop_is_requested() ? COMMAND_GRACE_MS : 0))
        return launch_exit_status(tracer->launch);
    if (stop_is_requested() || clock_kernel_ns() >= tracer->deadline_ns)
        log_status("%s (PID %d) runs on, no longer traced", tracer->options.targets->command[0],
                   launch_pid(tracer->launch));
    return EXIT_SUCCESS;
}

struct launch *tracer_launch(const struct tracer *tracer)
{
    return tracer->launch;
}

struct wallclock *tracer_wallclock(const struct tracer *tracer)
{
    return tracer->wallclock;
}

uint64_t tracer_horizon_ns(const struct tracer *tracer)
{
    return tracer->merge ? merge_horizon_ns(tracer->merge) : 0;
}

struct tracer_counts tracer_counts(const struct tracer *tracer)
{
    struct tracer_counts counts = {.skipped = loader_count_skipped(tracer->object)};

    if (tracer->merge)
        counts.merge = merge_counts(tracer->merge);
    return counts;
}

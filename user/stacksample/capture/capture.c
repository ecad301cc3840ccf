#include "stacksample/capture/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/ringset.h"
#include "core/thread.h"
#include "stacksample/capture/cpu_events.h"
#include "stacksample/capture/usercopy.h"

#include "stacksample.skel.h"

#define RING_DEFAULT_BYTES (4 * MIB)
#define RING_DEFAULT_LEAST_BYTES (256 * KIB)
#define RINGS_DEFAULT_BYTES (16 * MIB)
#define POLL_MS 50
/* A new program maps its libraries at once, and they are best opened while it lives. */
#define AFTER_EXEC_NS (10 * NS_PER_MS)
#define AFTER_EXEC_POLL_MS 2
#define CPU_CHECK_NS (250 * NS_PER_MS)
#define SCAN_LEAST_NS (200 * NS_PER_MS)

struct capture {
    const struct sampler_options *options;
    struct queue *queue;
    size_t cpu_count;
    struct collector *collector;
    struct tracer *tracer;
    struct stacksample_bpf *skeleton;
    struct cpu_events *events;
    struct bpf_link *scan;

    pthread_t thread;
    bool has_thread, warned_of_cpus, warned_of_scan;
    atomic_bool is_interrupted;
    uint64_t next_cpu_check_ns, next_sweep_ns;
    struct capture_counts counts;
};

static bool has_mode(const struct sampler_options *options, enum sample_mode mode)
{
    return options->modes & 1U << mode;
}

static bool wants_ticks(const struct sampler_options *options)
{
    return has_mode(options, MODE_CPU) || has_mode(options, MODE_WALL);
}

static uint8_t wanted_wait_parts(const struct sampler_options *options)
{
    const uint8_t all = (1 << WAIT_PARTS) - 1;

    if (has_mode(options, MODE_OFFCPU) || has_mode(options, MODE_WALL))
        return all;
    return has_mode(options, MODE_STALL) ? all & ~(1 << WAIT_ASLEEP) : 0;
}

static void send_stdout_to_stderr(void *context)
{
    (void)context;
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static uint64_t choose_ring_bytes(const struct sampler_options *options)
{
    uint64_t size_bytes = RING_DEFAULT_BYTES, online = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

    while (size_bytes > RING_DEFAULT_LEAST_BYTES && size_bytes * online > RINGS_DEFAULT_BYTES)
        size_bytes /= 2;
    return ringset_choose_bytes(options->ring_bytes, size_bytes, online);
}

static void configure(struct capture *capture)
{
    const struct sampler_options *options = capture->options;
    struct stacksample_bpf *skeleton = capture->skeleton;
    struct sample_config config = {
        .period_ns = NS_PER_SEC / options->hertz,
        .start_ns = clock_kernel_ns() + NS_PER_SEC,
        /* One sample may take half of a ring. */
        .max_pages = (__u32)min_u64(SAMPLE_MAX_PAGES,
                                    max_u64(1, choose_ring_bytes(options) / 2 / SAMPLE_PAGE_BYTES)),
        .wait_parts = wanted_wait_parts(options),
        .wants_user = !options->kernel_only,
        .wants_kernel = !options->user_only,
        .usercopy_can_hang = wants_ticks(options) && !options->kernel_only && usercopy_can_hang()};
    struct bpf_program *program;

    skeleton->rodata->sample_config = config;
    if (config.usercopy_can_hang)
        queue_warn(
            capture->queue,
            "this kernel can hang if user memory is read while it is interrupted, so samples "
            "in the kernel get one user frame; Linux 6.1.36, 6.3.10 and 6.4 are fixed");
    bpf_program__set_autoload(skeleton->progs.name_address, config.wants_kernel);
    bpf_program__set_autoload(skeleton->progs.cpu_tick, wants_ticks(options));
    bpf_object__for_each_program (program, skeleton->obj)
        if (!strncmp(bpf_program__name(program), "wait_", strlen("wait_")))
            bpf_program__set_autoload(program, config.wait_parts);
    bpf_map__set_max_entries(skeleton->maps.doorbells, (__u32)capture->cpu_count);
}

static int explain_perf_error(int error)
{
    char level[16] = "";

    if (error != -EACCES && error != -EPERM)
        return loader_explain("open the CPUs' perf events", error);
    /* Debian and Ubuntu add levels above 2, at which CAP_PERFMON is not enough. */
    file_read_text("/proc/sys/kernel/perf_event_paranoid", level, sizeof(level));
    if (strtol(level, NULL, 10) <= 2)
        return loader_explain("open the CPUs' perf events", -EPERM);
    log_error("cannot open the CPUs' perf events: kernel.perf_event_paranoid is above 2; add "
              "CAP_SYS_ADMIN, or run sysctl kernel.perf_event_paranoid=2");
    return error;
}

static void on_cpu_online(void *context, unsigned cpu)
{
    struct capture *capture = context;

    processes_distrust(collector_processes(capture->collector));
    queue_warn(capture->queue, "CPU %u came online, and went unsampled for up to half a second",
               cpu);
}

static int open_events(struct capture *capture)
{
    const struct sampler_options *options = capture->options;
    struct stacksample_bpf *skeleton = capture->skeleton;

    capture->events = cpu_events_new(&(struct cpu_events_options){
        .cpu_count = capture->cpu_count,
        .tracer = capture->tracer,
        .came_online = on_cpu_online,
        .context = capture,
        .sideband = collector_sideband(capture->collector),
        .wants_mappings = !options->kernel_only,
        .period_ns = NS_PER_SEC / options->hertz,
        .tick_program_fd = wants_ticks(options) ? bpf_program__fd(skeleton->progs.cpu_tick) : -1,
        .doorbells_map_fd =
            wanted_wait_parts(options) ? bpf_map__fd(skeleton->maps.doorbells) : -1});

    int error = capture->events ? cpu_events_update(capture->events) : -ENOMEM;
    return error ? explain_perf_error(error) : 0;
}

static int scan_waits(struct capture *capture, uint64_t least_ns)
{
    if (!capture->scan)
        return 0;
    capture->skeleton->bss->sample_state.scan_least_ns = least_ns;

    int fd = bpf_iter_create(bpf_link__fd(capture->scan));
    if (fd < 0)
        return fd;

    int error = collector_read_scan(capture->collector, fd);
    close(fd);
    return error;
}

static void report_long_waits(struct capture *capture, uint64_t least_ns)
{
    int error = scan_waits(capture, least_ns);

    if (error && !capture->warned_of_scan) {
        capture->warned_of_scan = true;
        queue_warn(capture->queue, "cannot list the waiting threads, so long waits are missing: %s",
                   strerror(-error));
    }
}

static int attach(struct capture *capture)
{
    capture->skeleton = TRACER_OPEN(stacksample);
    if (!capture->skeleton)
        return loader_explain("open the BPF programs", -errno);
    configure(capture);

    int error = TRACER_LOAD(capture->tracer, capture->skeleton);
    if (!error)
        error = open_events(capture);
    if (!error)
        error = tracer_attach(capture->tracer);
    if (error || !wanted_wait_parts(capture->options))
        return error;
    capture->scan = bpf_program__attach_iter(capture->skeleton->progs.wait_scan, NULL);
    error = capture->scan ? scan_waits(capture, UINT64_MAX) : -errno;
    return error ? loader_explain("list the waiting threads", error) : 0;
}

static void check_cpus(struct capture *capture)
{
    int error = cpu_events_update(capture->events);

    if (error && !capture->warned_of_cpus) {
        capture->warned_of_cpus = true;
        queue_warn(capture->queue, "CPUs that come online may go unsampled: %s", strerror(-error));
    }
}

static void do_chores(struct capture *capture, uint64_t now_ns)
{
    if (now_ns >= capture->next_cpu_check_ns) {
        capture->next_cpu_check_ns = now_ns + CPU_CHECK_NS;
        check_cpus(capture);
    }
    if (now_ns >= capture->next_sweep_ns) {
        capture->next_sweep_ns = now_ns + NS_PER_SEC;
        report_long_waits(capture, SCAN_LEAST_NS);
        processes_sweep(collector_processes(capture->collector));
    }
}

static struct capture_counts read_counts(const struct capture *capture)
{
    struct sample_state state = capture->skeleton->bss->sample_state;
    struct tracer_counts traced = tracer_counts(capture->tracer);
    uint64_t unanswered = min_u64(state.unanswered, traced.merge.lost);

    return (struct capture_counts){.collected = collector_counts(capture->collector),
                                   .skipped = traced.skipped + state.skipped,
                                   .lost_to_full_rings = traced.merge.lost - unanswered,
                                   .lost_to_interrupts = unanswered};
}

static void finish(struct capture *capture)
{
    /* First, since a wait that ended after the rings had closed would be in neither. */
    report_long_waits(capture, 0);
    tracer_stop(capture->tracer);
    capture->counts = read_counts(capture);
    cpu_events_free(capture->events);
    collector_free(capture->collector);
    capture->events = NULL;
    capture->collector = NULL;
    queue_close(capture->queue);
}

static void *run(void *context)
{
    struct capture *capture = context;
    int timeout_ms = 0;

    while (!capture->is_interrupted && tracer_poll(capture->tracer, timeout_ms)) {
        uint64_t now_ns = clock_kernel_ns();

        sideband_deliver(collector_sideband(capture->collector),
                         tracer_horizon_ns(capture->tracer));
        do_chores(capture, now_ns);
        queue_publish(capture->queue);
        timeout_ms = now_ns < collector_last_exec_ns(capture->collector) + AFTER_EXEC_NS
                         ? AFTER_EXEC_POLL_MS
                         : POLL_MS;
    }
    finish(capture);
    return NULL;
}

static int start_thread(struct capture *capture)
{
    capture->next_sweep_ns = clock_kernel_ns() + NS_PER_SEC;
    capture->next_cpu_check_ns = clock_kernel_ns() + CPU_CHECK_NS;

    int error = thread_start_worker(&capture->thread, run, capture);
    capture->has_thread = !error;
    return error;
}

static int create_tracer(struct capture *capture, int *exit_status)
{
    const struct sampler_options *options = capture->options;
    int cpu_count = libbpf_num_possible_cpus();

    if (cpu_count < 0)
        return loader_explain("count the CPUs", cpu_count);
    capture->cpu_count = (size_t)cpu_count;
    capture->collector = collector_new(capture->queue, capture->cpu_count, !options->kernel_only);
    if (!capture->collector)
        return log_no_memory();
    capture->tracer = tracer_new(
        &(struct tracer_options){
            .targets = options->targets,
            .sink = collector_sink(capture->collector),
            .ring_bytes = choose_ring_bytes(options),
            .duration_ns = options->duration_ns,
            .after_fork = options->command_stdout_to_stderr ? send_stdout_to_stderr : NULL},
        exit_status);
    if (!capture->tracer)
        return -EINVAL;
    collector_set_clock(capture->collector, tracer_wallclock(capture->tracer));
    return 0;
}

int capture_start(struct capture **started, const struct sampler_options *options,
                  struct queue *queue, int *exit_status)
{
    struct capture *capture = calloc(1, sizeof(*capture));

    *started = capture;
    if (!capture)
        return log_no_memory();
    capture->options = options;
    capture->queue = queue;

    int error = create_tracer(capture, exit_status);
    if (error)
        return error;
    error = attach(capture);
    if (!error && tracer_launch(capture->tracer))
        processes_expect(collector_processes(capture->collector),
                         launch_pid(tracer_launch(capture->tracer)));
    for (size_t i = 0; !error && i < options->targets->pid_count; i++)
        processes_adopt(collector_processes(capture->collector), options->targets->pids[i]);
    if (!error)
        error = tracer_start(capture->tracer);
    if (!error)
        error = start_thread(capture);
    if (error)
        *exit_status = tracer_exit_status(capture->tracer, true);
    return error;
}

void capture_interrupt(struct capture *capture)
{
    capture->is_interrupted = true;
}

struct capture_counts capture_counts(const struct capture *capture)
{
    return capture->counts;
}

struct kernel_names capture_kernel_names(const struct capture *capture)
{
    return (struct kernel_names){bpf_program__fd(capture->skeleton->progs.name_address),
                                 capture->skeleton->bss->symbol_text};
}

struct tracer *capture_tracer(const struct capture *capture)
{
    return capture->tracer;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    if (capture->has_thread)
        pthread_join(capture->thread, NULL);
    cpu_events_free(capture->events);
    bpf_link__destroy(capture->scan);
    tracer_free(capture->tracer);
    stacksample_bpf__destroy(capture->skeleton);
    collector_free(capture->collector);
    free(capture);
}

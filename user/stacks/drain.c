#include "stacks/drain.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/thread.h"
#include "stacks/messages.h"

#define POLL_MS 50
/* A new program maps its libraries at once, and they are best opened while it lives. */
#define AFTER_EXEC_NS (10 * NS_PER_MS)
#define AFTER_EXEC_POLL_MS 2
#define HURRY_NS (200 * NS_PER_MS)
#define HURRIED_POLL_MS 20
#define CPU_CHECK_NS (250 * NS_PER_MS)
#define LAST_SECOND_PATIENCE_NS (250 * NS_PER_MS)

struct drain {
    struct queue *queue;
    sem_t *last_second_is_done;
    struct tracer *tracer;
    struct sideband *sideband;
    struct cpu_events *events;
    struct memory_losses losses;
    uint64_t last_exec_ns, next_cpu_check_ns, next_second_ns;
    bool wants_rounds, has_gap, warned_of_cpus;

    pthread_t thread;
    bool has_thread;
    atomic_bool is_interrupted;
    _Atomic uint64_t hurried_ns;
    int interrupt_fd;
};

static int64_t origin_at(const struct drain *drain, uint64_t mono_ns)
{
    return wallclock_unix_ns(tracer_wallclock(drain->tracer), mono_ns) - (int64_t)mono_ns;
}

static bool send_time(struct drain *drain, enum message_type type, uint64_t mono_ns)
{
    return message_time(
        drain->queue, type,
        (struct time_message){.origin_ns = origin_at(drain, mono_ns), .mono_ns = mono_ns});
}

static void on_gap(void *context)
{
    struct drain *drain = context;

    drain->has_gap = !queue_add(drain->queue, MESSAGE_GAP, sizeof(struct queue_entry));
}

static void on_mapping(void *context, pid_t pid, pid_t tid, const struct mapping *mapping)
{
    struct drain *drain = context;
    size_t path_bytes = strlen(mapping->path) + 1;
    struct mapping_message *message =
        queue_add(drain->queue, MESSAGE_MAPPING, sizeof(*message) + path_bytes);

    drain->has_gap |= !message;
    if (!message)
        return;
    message->pid = pid;
    message->tid = tid;
    message->mapping = *mapping;
    message->mapping.path = memcpy(message->path, mapping->path, path_bytes);
}

static void on_exec(void *context, pid_t pid)
{
    struct drain *drain = context;
    struct mapping_message *message = queue_add(drain->queue, MESSAGE_EXEC, sizeof(*message));

    drain->has_gap |= !message;
    if (message)
        message->pid = pid;
}

static void on_record(void *context, const struct record *record, size_t size_bytes)
{
    struct drain *drain = context;

    sideband_deliver(drain->sideband, record->mono_ns);
    if (record->type == RECORD_PROCESS_EXEC)
        drain->last_exec_ns = record->mono_ns;

    struct record_message *message = queue_reserve(
        drain->queue, MESSAGE_RECORD, offsetof(struct record_message, record) + size_bytes);
    if (!message) {
        drain->losses.count += record->type != RECORD_STACK_PAGE;
        return;
    }
    message->origin_ns = origin_at(drain, record->mono_ns);
    message->record_bytes = size_bytes;
    memcpy((char *)message + offsetof(struct record_message, record), record, size_bytes);
}

static void on_lost(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    struct drain *drain = context;
    struct time_message loss = {.origin_ns = origin_at(drain, mono_ns),
                                .mono_ns = mono_ns,
                                .lost_count = count,
                                .cpu = cpu};

    if (!message_time(drain->queue, MESSAGE_LOST, loss))
        drain->losses.count += count;
}

/* After the rings were read, so that no stack is in hand without the mappings made before it. */
static void on_round(void *context, uint64_t horizon_ns)
{
    struct drain *drain = context;

    sideband_refresh(drain->sideband);
    if (drain->wants_rounds)
        send_time(drain, MESSAGE_ROUND, horizon_ns);
}

struct merge_sink drain_sink(struct drain *drain)
{
    return (struct merge_sink){
        .context = drain, .record = on_record, .lost = on_lost, .round = on_round};
}

struct drain *drain_new(struct queue *queue, size_t cpu_count, sem_t *last_second_is_done,
                        bool wants_rounds)
{
    struct drain *drain = calloc(1, sizeof(*drain));

    if (!drain)
        return NULL;
    drain->queue = queue;
    drain->last_second_is_done = last_second_is_done;
    drain->wants_rounds = wants_rounds;
    drain->interrupt_fd = -1;
    drain->sideband =
        sideband_new(cpu_count, &(struct sideband_sink){drain, on_mapping, on_exec, on_gap});
    if (drain->sideband)
        return drain;
    free(drain);
    return NULL;
}

void drain_free(struct drain *drain)
{
    if (!drain)
        return;
    if (drain->has_thread)
        pthread_join(drain->thread, NULL);
    cpu_events_free(drain->events);
    sideband_free(drain->sideband);
    if (drain->interrupt_fd >= 0)
        close(drain->interrupt_fd);
    free(drain);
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
    struct drain *drain = context;

    on_gap(drain);
    message_warn(drain->queue, "CPU %u came online, and went unsampled for up to half a second",
                 cpu);
}

int drain_open_events(struct drain *drain, struct cpu_events_options options)
{
    drain->tracer = options.tracer;
    options.sideband = drain->sideband;
    options.came_online = on_cpu_online;
    options.context = drain;
    drain->events = cpu_events_new(&options);

    int error = drain->events ? cpu_events_update(drain->events) : -ENOMEM;
    if (error)
        return explain_perf_error(error);
    drain->interrupt_fd = eventfd(0, EFD_CLOEXEC);
    return tracer_watch(drain->tracer, drain->interrupt_fd);
}

static void check_cpus(struct drain *drain)
{
    int error = cpu_events_update(drain->events);

    if (error && !drain->warned_of_cpus) {
        drain->warned_of_cpus = true;
        message_warn(drain->queue, "CPUs that come online may go unsampled: %s", strerror(-error));
    }
}

/* Of the wall clock, so that a recording has one reading of its counters in each. */
static uint64_t next_whole_second_ns(const struct drain *drain, uint64_t now_ns)
{
    return now_ns + NS_PER_SEC - (now_ns + (uint64_t)origin_at(drain, now_ns)) % NS_PER_SEC;
}

static void do_chores(struct drain *drain, uint64_t now_ns)
{
    if (drain->has_gap)
        on_gap(drain);
    message_report_losses(drain->queue, &drain->losses, now_ns, origin_at(drain, now_ns));
    if (now_ns >= drain->next_cpu_check_ns) {
        drain->next_cpu_check_ns = now_ns + CPU_CHECK_NS;
        check_cpus(drain);
    }
    if (now_ns >= drain->next_second_ns && send_time(drain, MESSAGE_SECOND, now_ns))
        drain->next_second_ns = next_whole_second_ns(drain, now_ns);
}

/* A wait that ends after the rings have closed is in no record, so the last scan comes first. */
static void await_last_second(struct drain *drain)
{
    uint64_t end_ns = (uint64_t)clock_read_ns(CLOCK_REALTIME) + LAST_SECOND_PATIENCE_NS;
    struct timespec end = {(time_t)(end_ns / NS_PER_SEC), (long)(end_ns % NS_PER_SEC)};

    if (!send_time(drain, MESSAGE_LAST_SECOND, clock_kernel_ns()))
        return;
    queue_publish(drain->queue);
    while (sem_timedwait(drain->last_second_is_done, &end) && errno == EINTR)
        continue;
}

static void *run(void *context)
{
    struct drain *drain = context;
    int timeout_ms = 0;

    while (!drain->is_interrupted && tracer_poll(drain->tracer, timeout_ms)) {
        uint64_t now_ns = clock_kernel_ns();

        sideband_deliver(drain->sideband, tracer_horizon_ns(drain->tracer));
        do_chores(drain, now_ns);
        queue_publish(drain->queue);
        timeout_ms = now_ns < drain->last_exec_ns + AFTER_EXEC_NS ? AFTER_EXEC_POLL_MS
                     : now_ns < drain->hurried_ns + HURRY_NS      ? HURRIED_POLL_MS
                                                                  : POLL_MS;
    }
    await_last_second(drain);
    tracer_stop(drain->tracer);
    cpu_events_free(drain->events);
    drain->events = NULL;
    sideband_free(drain->sideband);
    drain->sideband = NULL;
    queue_close(drain->queue);
    return NULL;
}

int drain_start(struct drain *drain)
{
    drain->next_second_ns = next_whole_second_ns(drain, clock_kernel_ns());
    drain->next_cpu_check_ns = clock_kernel_ns() + CPU_CHECK_NS;

    int error = thread_start_worker(&drain->thread, run, drain);
    drain->has_thread = !error;
    return error;
}

void drain_hurry(struct drain *drain, uint64_t mono_ns)
{
    drain->hurried_ns = mono_ns;
}

void drain_interrupt(struct drain *drain)
{
    drain->is_interrupted = true;
    eventfd_write(drain->interrupt_fd, 1);
}

uint64_t drain_lost_for_memory(const struct drain *drain)
{
    return drain->losses.count;
}

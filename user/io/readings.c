#include "io/readings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "io/gains.h"

#define EXIT_WAIT_NS (2 * NS_PER_SEC)
#define EXIT_PAUSE_US 200
#define SNAPSHOTS_PER_READ 64
#define READ_ACTION "read the threads' counters"

static struct bpf_program *program_named(const struct io_readings *readings, const char *name)
{
    return bpf_object__find_program_by_name(readings->object, name);
}

void io_readings_choose(struct io_readings *readings, const struct target_options *targets)
{
    static const char *const always[] = {"io_read_threads", "io_on_exit", "io_on_switch",
                                         "io_on_wakeup"};
    bool come_and_go = targets->cgroup || targets->name;

    for (size_t i = 0; i < ARRAY_LEN(always); i++)
        bpf_program__set_autoload(program_named(readings, always[i]), true);
    bpf_program__set_autoload(program_named(readings, "io_on_fork"), come_and_go);
    bpf_program__set_autoload(program_named(readings, "io_on_rename"), come_and_go);
    readings->config->targets_come_and_go = come_and_go;
    readings->config->started_ns = clock_kernel_ns();
    if (access("/proc/self/io", F_OK))
        log_warning("this kernel lacks CONFIG_TASK_IO_ACCOUNTING, so disk bytes will read 0");
}

/* A process is known to have ended a moment before its last thread sends its last reading. */
static void wait_for_exits(const struct io_readings *readings)
{
    uint64_t give_up_ns = clock_kernel_ns() + EXIT_WAIT_NS;

    while (readings->state->exits_pending && clock_kernel_ns() < give_up_ns)
        usleep(EXIT_PAUSE_US);
}

static void take_last_snapshots(void *context)
{
    struct io_readings *readings = context;

    readings->end_ns = clock_kernel_ns();
    pthread_mutex_lock(&readings->lock);

    int error = readings->wants_last_scan
                    ? loader_run_iterator(readings->iterator, &readings->last_snapshots)
                    : 0;
    pthread_mutex_unlock(&readings->lock);
    if (error)
        readings->last_snapshots.error = error;
    wait_for_exits(readings);
    readings->state->has_ended = true;
}

int io_readings_attach(struct io_readings *readings, struct tracer *tracer)
{
    pthread_mutex_init(&readings->lock, NULL);
    readings->last_snapshots = OUT_MEMORY;
    readings->iterator = bpf_program__attach_iter(program_named(readings, "io_read_threads"), NULL);

    int error = tracer_keep_link(tracer, readings->iterator, "attach to the list of tasks");
    return error ? error
                 : tracer_on_detach(tracer, DETACH_RINGS_OPEN, take_last_snapshots, readings);
}

void io_readings_release(struct io_readings *readings)
{
    out_free(&readings->last_snapshots);
}

static ssize_t read_locked(struct io_readings *readings, int fd, void *room, size_t room_bytes)
{
    pthread_mutex_lock(&readings->lock);

    ssize_t got = read(fd, room, room_bytes);
    pthread_mutex_unlock(&readings->lock);
    return got;
}

/* As they come: 10,000 threads would need megabytes to be read whole. */
int io_readings_scan(struct io_readings *readings, io_snapshot_visit *visit, void *context)
{
    struct io_snapshot snapshots[SNAPSHOTS_PER_READ];
    size_t held_bytes = 0;
    ssize_t got;
    int fd = bpf_iter_create(bpf_link__fd(readings->iterator));

    if (fd < 0)
        return loader_explain(READ_ACTION, -errno);
    while ((got = read_locked(readings, fd, (char *)snapshots + held_bytes,
                              sizeof(snapshots) - held_bytes))) {
        /* EAGAIN means that many tasks in a row gave nothing. */
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            break;
        held_bytes += got > 0 ? (size_t)got : 0;

        size_t count = held_bytes / sizeof(snapshots[0]);
        for (size_t i = 0; i < count; i++)
            visit(context, &snapshots[i]);
        held_bytes %= sizeof(snapshots[0]);
        memmove(snapshots, snapshots + count, held_bytes);
    }

    int error = got ? -errno : 0;
    close(fd);
    return error ? loader_explain(READ_ACTION, error) : 0;
}

int io_readings_scan_last(struct io_readings *readings, io_snapshot_visit *visit, void *context)
{
    struct out *taken = &readings->last_snapshots;
    const struct io_snapshot *snapshots = (const void *)taken->data;
    int error = taken->error;

    for (size_t i = 0; i < taken->size_bytes / sizeof(*snapshots); i++)
        visit(context, &snapshots[i]);
    out_free(taken);
    return error ? loader_explain(READ_ACTION, error) : 0;
}

struct io_counts io_readings_take_unnamed(struct io_readings *readings)
{
    struct io_counts now = readings->state->unnamed, gain;

    counters_advance(readings->unnamed.of, now.of, gain.of, COUNTER_COUNT);
    return gain;
}

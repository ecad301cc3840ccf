#include "stacks/cpu_events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/cpus.h"

enum {
    SIDEBAND,
    SELF_INTERRUPT,
    TICK,
    MINOR_FAULT,
    MAJOR_FAULT,
    EVENT_COUNT
};

struct watched_cpu {
    int fds[EVENT_COUNT];
    void *interrupt_pages;
    uint64_t enabled_ns;
    bool is_open;
};

struct cpu_events {
    struct cpu_events_options options;
    bool was_updated;
    struct watched_cpu cpus[];
};

static size_t interrupt_buffer_bytes(void)
{
    return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

static void close_cpu(struct watched_cpu *cpu)
{
    for (int i = 0; cpu->is_open && i < EVENT_COUNT; i++)
        if (cpu->fds[i] >= 0)
            close(cpu->fds[i]);
    if (cpu->interrupt_pages)
        munmap(cpu->interrupt_pages, interrupt_buffer_bytes());
    *cpu = (struct watched_cpu){.fds = {-1, -1, -1, -1, -1}};
}

struct cpu_events *cpu_events_new(const struct cpu_events_options *options)
{
    struct cpu_events *events =
        calloc(1, sizeof(*events) + options->cpu_count * sizeof(struct watched_cpu));

    if (events)
        events->options = *options;
    return events;
}

void cpu_events_free(struct cpu_events *events)
{
    for (size_t i = 0; events && i < events->options.cpu_count; i++)
        close_cpu(&events->cpus[i]);
    free(events);
}

static int open_event(struct perf_event_attr attributes, unsigned number, int *fd)
{
    attributes.size = sizeof(attributes);
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    *fd = (int)syscall(SYS_perf_event_open, &attributes, -1, number, -1, PERF_FLAG_FD_CLOEXEC);
    return *fd < 0 ? -errno : 0;
}

static int open_sideband(const struct cpu_events_options *options, unsigned number,
                         struct watched_cpu *cpu)
{
    int *fd = &cpu->fds[SIDEBAND];
    int error =
        open_event(sideband_attributes(options->sideband, options->wants_mappings), number, fd);

    if (!error)
        error = sideband_attach(options->sideband, number, *fd);
    return error ? error : tracer_watch(options->tracer, *fd);
}

/* Mapped read-only, the buffer overwrites itself and so never fills. Each write is a wake-up. */
static int open_self_interrupt(const struct cpu_events_options *options, unsigned number,
                               struct watched_cpu *cpu)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_BPF_OUTPUT,
                                         .sample_type = PERF_SAMPLE_RAW,
                                         .sample_period = 1,
                                         .wakeup_events = 1};
    int *fd = &cpu->fds[SELF_INTERRUPT], error = open_event(attributes, number, fd);

    if (error)
        return error;

    void *pages = mmap(NULL, interrupt_buffer_bytes(), PROT_READ, MAP_SHARED, *fd, 0);
    if (pages == MAP_FAILED)
        return -errno;
    cpu->interrupt_pages = pages;
    return bpf_map_update_elem(options->self_interrupts_map_fd, &number, fd, BPF_ANY);
}

static int open_sampled(uint64_t config, uint64_t period, int program_fd, unsigned number, int *fd)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .config = config, .sample_period = period, .disabled = true};
    int error = open_event(attributes, number, fd);

    if (!error &&
        (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, program_fd) || ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0)))
        error = -errno;
    return error;
}

static int open_cpu(const struct cpu_events_options *options, unsigned number,
                    struct watched_cpu *cpu)
{
    close_cpu(cpu);
    cpu->is_open = true;

    int error = open_sideband(options, number, cpu);
    if (!error && options->self_interrupts_map_fd >= 0)
        error = open_self_interrupt(options, number, cpu);
    if (!error && options->tick_program_fd >= 0)
        error = open_sampled(PERF_COUNT_SW_CPU_CLOCK, options->period_ns, options->tick_program_fd,
                             number, &cpu->fds[TICK]);
    for (int event = MINOR_FAULT; !error && options->fault_program_fd >= 0 && event <= MAJOR_FAULT;
         event++)
        error = open_sampled(event == MINOR_FAULT ? PERF_COUNT_SW_PAGE_FAULTS_MIN
                                                  : PERF_COUNT_SW_PAGE_FAULTS_MAJ,
                             1, options->fault_program_fd, number, &cpu->fds[event]);
    if (error)
        close_cpu(cpu);
    return error;
}

/* A dead event's clock stands still, which also shows a CPU that left and came back unseen. */
static bool is_alive(struct watched_cpu *cpu)
{
    uint64_t values[2], before_ns = cpu->enabled_ns;

    if (!cpu->is_open || read(cpu->fds[SIDEBAND], values, sizeof(values)) != sizeof(values))
        return false;
    cpu->enabled_ns = values[1];
    return cpu->enabled_ns != before_ns;
}

int cpu_events_update(struct cpu_events *events)
{
    size_t count;
    bool *is_online = cpus_online(&count);
    int failure = 0;

    if (!is_online)
        return -errno;
    for (unsigned number = 0; number < count && number < events->options.cpu_count; number++) {
        if (!is_online[number] || is_alive(&events->cpus[number]))
            continue;

        int error = open_cpu(&events->options, number, &events->cpus[number]);
        if (!error && events->was_updated)
            events->options.came_online(events->options.context, number);
        if (error && error != -ENODEV)
            failure = error;
    }
    free(is_online);
    events->was_updated = true;
    return failure;
}

#include "stacksample/capture/collector.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "stacksample/capture/resident.h"
#include "stacksample/capture/sleepers.h"

/*
 * The kernel runs the scan until it has this much. It is well under the kernel's own buffer, so no
 * record is thrown away for lack of room, and few threads can wake before their stacks are read.
 */
#define SCAN_READ_BYTES (8 * KIB)

/* The pages of the sample that a CPU is sending. */
struct assembly {
    struct stack_page *pages;
    size_t count, capacity;
};

struct collector {
    struct queue *queue;
    const struct wallclock *clock;
    struct processes *processes;
    struct sideband *sideband;
    struct sleepers *sleepers;
    struct collector_counts counts;
    uint64_t last_exec_ns;
    struct trace trace;
    size_t cpu_count;
    struct assembly assemblies[];
};

static void on_mapping(void *context, pid_t pid, pid_t tid, const struct mapping *mapping)
{
    processes_add_mapping(((struct collector *)context)->processes, pid, tid, mapping);
}

static void on_exec(void *context, pid_t pid)
{
    processes_begin_exec(((struct collector *)context)->processes, pid);
}

static void on_gap(void *context)
{
    processes_distrust(((struct collector *)context)->processes);
}

struct collector *collector_new(struct queue *queue, size_t cpu_count, bool wants_mappings)
{
    struct collector *collector =
        calloc(1, sizeof(*collector) + cpu_count * sizeof(struct assembly));

    if (!collector)
        return NULL;
    collector->queue = queue;
    collector->cpu_count = cpu_count;
    collector->processes = processes_new(queue, wants_mappings);
    collector->sleepers = sleepers_new();
    collector->sideband =
        sideband_new(cpu_count, &(struct sideband_sink){collector, on_mapping, on_exec, on_gap});
    if (collector->processes && collector->sleepers && collector->sideband)
        return collector;
    collector_free(collector);
    return NULL;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    for (size_t cpu = 0; cpu < collector->cpu_count; cpu++)
        free(collector->assemblies[cpu].pages);
    sideband_free(collector->sideband);
    sleepers_free(collector->sleepers);
    processes_free(collector->processes);
    free(collector);
}

static void on_lost(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    struct collector *collector = context;
    struct lost_message *message = queue_add(collector->queue, MESSAGE_LOST, sizeof(*message));

    (void)cpu;
    collector->counts.lost += count;
    if (message) {
        message->count = count;
        message->unix_ns = wallclock_unix_ns(collector->clock, mono_ns);
    }
}

/* `stack` is NULL for a record of the scan. */
static void take_sample(struct collector *collector, const struct sample_record *sample,
                        const struct stack_copy *stack)
{
    int64_t unix_ns = wallclock_unix_ns(collector->clock, sample->header.mono_ns);
    struct process *process = processes_for_sample(collector->processes, sample, unix_ns);
    const struct trace *trace = &collector->trace;

    if (process && stack)
        trace_build(&collector->trace, process, sample, *stack);
    else if (process)
        trace = sleepers_trace(collector->sleepers, process, sample);
    if (!process || !trace || !trace_send(trace, process, sample, unix_ns, collector->queue)) {
        on_lost(collector, sample->header.cpu, 1, sample->header.mono_ns);
        return;
    }
    collector->counts.by_end[trace->end]++;
    collector->counts.samples++;
    resident_trim();
}

static void take_page(struct assembly *assembly, const struct page_record *record)
{
    if (!record->header.detail)
        assembly->count = 0;
    if (record->header.detail != assembly->count ||
        ARRAY_RESERVE(assembly->pages, assembly->capacity, assembly->count + 1))
        return;

    struct stack_page *page = &assembly->pages[assembly->count++];
    page->address = record->address;
    memcpy(page->bytes, record->bytes, sizeof(page->bytes));
}

static void on_record(void *context, const struct record *record, size_t size_bytes)
{
    struct collector *collector = context;
    struct assembly *assembly = &collector->assemblies[record->cpu % collector->cpu_count];

    (void)size_bytes;
    sideband_deliver(collector->sideband, record->mono_ns);
    switch (record->type) {
    case STACK_PAGE:
        take_page(assembly, (const void *)record);
        break;
    case STACK_SAMPLE:
        take_sample(collector, (const void *)record,
                    &(struct stack_copy){.pages = assembly->pages,
                                         .page_count = min_u64(assembly->count, record->detail)});
        assembly->count = 0;
        break;
    case STACK_FORK:
        processes_note_fork(collector->processes, (const void *)record);
        break;
    case STACK_EXEC:
        processes_note_exec(collector->processes, (const void *)record);
        collector->last_exec_ns = record->mono_ns;
        break;
    default:
        processes_note_exit(collector->processes, (const void *)record);
    }
}

/* After the rings were read, so that no sample is in hand without the mappings made before it. */
static void on_round(void *context, uint64_t horizon_ns)
{
    (void)horizon_ns;
    sideband_refresh(((struct collector *)context)->sideband);
}

int collector_read_scan(struct collector *collector, int fd)
{
    const size_t least_bytes = offsetof(struct sample_record, stack_top);
    _Alignas(uint64_t) char buffer[SCAN_READ_BYTES + sizeof(struct sample_record)];
    size_t held_bytes = 0;
    ssize_t got;

    /* EAGAIN means that many threads in a row gave no record. */
    while ((got = read(fd, buffer + held_bytes, SCAN_READ_BYTES))) {
        const char *at = buffer;

        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return -errno;
        held_bytes += got > 0 ? (size_t)got : 0;
        while (held_bytes >= least_bytes) {
            const struct sample_record *sample = (const void *)at;

            if (sample->scan_bytes > held_bytes)
                break;
            take_sample(collector, sample, NULL);
            held_bytes -= sample->scan_bytes;
            at += sample->scan_bytes;
        }
        memmove(buffer, at, held_bytes);
    }
    sleepers_sweep(collector->sleepers);
    return 0;
}

void collector_set_clock(struct collector *collector, const struct wallclock *clock)
{
    collector->clock = clock;
}

struct merge_sink collector_sink(struct collector *collector)
{
    return (struct merge_sink){collector, on_record, on_lost, on_round};
}

struct sideband *collector_sideband(const struct collector *collector)
{
    return collector->sideband;
}

struct processes *collector_processes(const struct collector *collector)
{
    return collector->processes;
}

uint64_t collector_last_exec_ns(const struct collector *collector)
{
    return collector->last_exec_ns;
}

struct collector_counts collector_counts(const struct collector *collector)
{
    return collector->counts;
}

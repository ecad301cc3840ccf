#include "io/meter.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/kernel_types.h"
#include "core/log.h"
#include "io/usage_book.h"
#include "process/cgroup_names.h"
#include "process/tracker.h"

/* Most scans skip idle threads. Only a whole one shows those whose last reading was lost. */
#define SCANS_PER_WHOLE_SCAN 60
/* A scan that takes longer is made every other second. */
#define SLOW_SCAN_NS (3 * NS_PER_MS)
/* Ticks come in a bunch after the thread was held up. */
#define LEAST_INTERVAL_NS (20 * NS_PER_MS)

enum meter_fault {
    FAULT_NO_KILLS,
    FAULT_NO_SCAN,
    FAULT_NO_MEMORY,
    FAULT_LATE_EXIT,
    FAULT_UNNAMED_EXIT,
};

struct meter {
    struct meter_sink sink;
    struct io_readings readings;
    struct wallclock *clock;
    struct process_tracker *processes;
    struct cgroup_names *cgroups;
    struct usage_book *book;
    struct devices devices;
    uint64_t page_bytes;

    uint64_t scan_count, interval_from_ns, scanned_ns, unnamed_exits;
    bool skips_tick;
    char comm[COMM_BYTES];
    unsigned told_faults;
};

static void warn_once(struct meter *meter, enum meter_fault fault)
{
    static const char *const texts[] = {
        [FAULT_NO_KILLS] = "this kernel does not report out-of-memory kills, so none are marked",
        [FAULT_NO_SCAN] = "the threads' counters could not be read, so some I/O is dated too late",
        [FAULT_NO_MEMORY] = "memory ran out, so some I/O was not recorded",
        [FAULT_LATE_EXIT] = "a thread took so long to exit that its last I/O was not recorded",
        [FAULT_UNNAMED_EXIT] = "some exits' I/O is recorded under (other); raise --buffer",
    };

    if (meter->told_faults & 1U << fault)
        return;
    meter->told_faults |= 1U << fault;
    log_warning("%s", texts[fault]);
    meter->sink.warning(meter->sink.context, texts[fault]);
}

static void choose_kills(struct meter *meter)
{
    static const char *const names[] = {"io_on_kill", "io_on_victim"};

    if (!kernel_types_have("btf_trace_mark_victim", BTF_KIND_TYPEDEF)) {
        warn_once(meter, FAULT_NO_KILLS);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        bpf_program__set_autoload(
            bpf_object__find_program_by_name(meter->readings.object, names[i]), true);
}

struct meter *meter_new(const struct io_readings *readings, const struct target_options *targets,
                        const struct meter_sink *sink)
{
    struct meter *meter = calloc(1, sizeof(*meter));

    if (meter) {
        meter->sink = *sink;
        meter->readings = *readings;
        meter->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
        meter->book = usage_book_new(meter->page_bytes);
        meter->cgroups = cgroup_names_new();
        meter->clock = wallclock_new();
    }
    if (!meter || !meter->book || !meter->cgroups || !meter->clock) {
        log_no_memory();
        meter_free(meter);
        return NULL;
    }
    io_readings_choose(&meter->readings, targets);
    meter->readings.config->follows_memory = true;
    choose_kills(meter);
    return meter;
}

void meter_free(struct meter *meter)
{
    if (!meter)
        return;
    io_readings_release(&meter->readings);
    cgroup_names_free(meter->cgroups);
    usage_book_free(meter->book);
    devices_release(&meter->devices);
    if (meter->clock)
        wallclock_free(meter->clock);
    free(meter);
}

static struct sample_process name_process(void *context, const struct io_owner *owner)
{
    struct meter *meter = context;
    const struct process *process =
        process_tracker_get(meter->processes, (pid_t)owner->pid, owner->process_start_ns);

    memcpy(meter->comm, owner->process_comm, COMM_BYTES - 1);
    return (struct sample_process){
        .pid = owner->pid,
        .serial = process ? process->serial : 0,
        .comm = meter->comm,
        .cmdline = process && process->cmdline ? process->cmdline : "",
        .cgroup = cgroup_names_find(meter->cgroups, owner->cgroup_id, (pid_t)owner->tid),
    };
}

static void add_reading(struct meter *meter, const struct io_reading *reading)
{
    int error = usage_book_add(meter->book, reading, &(struct usage_namer){meter, name_process});

    if (error)
        warn_once(meter, error == -ESTALE ? FAULT_LATE_EXIT : FAULT_NO_MEMORY);
}

static int64_t origin_at(const struct meter *meter, uint64_t mono_ns)
{
    wallclock_refresh(meter->clock);
    return wallclock_unix_ns(meter->clock, mono_ns) - (int64_t)mono_ns;
}

static void close_interval(struct meter *meter, uint64_t to_ns)
{
    uint64_t unnamed_exits = meter->readings.state->unnamed_exits;
    struct io_counts unnamed = io_readings_take_unnamed(&meter->readings);
    struct usage_interval interval = {.from_ns = meter->interval_from_ns,
                                      .to_ns = max_u64(to_ns, meter->interval_from_ns + NS_PER_MS),
                                      .origin_ns = origin_at(meter, to_ns),
                                      .devices = &meter->devices};

    if (unnamed_exits)
        warn_once(meter, FAULT_UNNAMED_EXIT);
    usage_book_add_unnamed(meter->book, &unnamed, unnamed_exits - meter->unnamed_exits);
    meter->unnamed_exits = unnamed_exits;
    if (usage_book_close(meter->book, &interval, meter->sink.usage, meter->sink.context))
        warn_once(meter, FAULT_NO_MEMORY);
    else
        meter->interval_from_ns = interval.to_ns;
}

static void take_snapshot(void *meter, const struct io_snapshot *snapshot)
{
    add_reading(meter, &snapshot->reading);
}

static int scan(struct meter *meter)
{
    bool is_whole = meter->scan_count++ % SCANS_PER_WHOLE_SCAN == 0;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    meter->readings.state->skips_idle = !is_whole;
    meter->scanned_ns = clock_kernel_ns();
    if (devices_update(&meter->devices))
        warn_once(meter, FAULT_NO_MEMORY);

    int error = io_readings_scan(&meter->readings, take_snapshot, meter);
    if (is_whole && !error)
        usage_book_end_vanished(meter->book, meter->scanned_ns);
    meter->skips_tick =
        !is_whole && clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns > (int64_t)SLOW_SCAN_NS;
    return error;
}

int meter_attach(struct meter *meter, struct tracer *tracer, struct process_tracker *processes)
{
    int error = io_readings_attach(&meter->readings, tracer);

    meter->processes = processes;
    if (!error)
        error = scan(meter);
    usage_book_begin(meter->book);
    meter->interval_from_ns = clock_kernel_ns();
    return error;
}

static void take_kill(struct meter *meter, const struct oom_kill_record *record)
{
    uint64_t mono_ns = record->header.mono_ns;

    meter->sink.kill(meter->sink.context,
                     &(struct oom_kill){mono_ns, (int64_t)mono_ns + origin_at(meter, mono_ns),
                                        name_process(meter, &record->victim),
                                        record->resident_pages * meter->page_bytes});
}

bool meter_take(struct meter *meter, const struct record *record)
{
    if (record->type == RECORD_IO_LAST_READING)
        add_reading(meter, &((const struct io_last_reading *)record)->reading);
    else if (record->type == RECORD_OOM_KILL)
        take_kill(meter, (const void *)record);
    else
        return false;
    return true;
}

void meter_tick(struct meter *meter, bool is_last)
{
    if (!is_last &&
        (meter->skips_tick || clock_kernel_ns() < meter->scanned_ns + LEAST_INTERVAL_NS)) {
        meter->skips_tick = false;
        return;
    }
    if (scan(meter))
        warn_once(meter, FAULT_NO_SCAN);
    /* The last interval waits for the exits that are still on their way. */
    if (!is_last)
        close_interval(meter, meter->scanned_ns);
}

void meter_finish(struct meter *meter)
{
    if (meter->scan_count > 1)
        close_interval(meter, meter->scanned_ns);
}

#include "iotop/collector.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "io/gains.h"
#include "io/readings.h"
#include "iotop/file_tables.h"
#include "iotop/programs.h"

#include "iotop.skel.h"

/* Ring memory counts as resident, so the default is shared out among the CPUs. */
#define RINGS_BYTES (4 * MIB)
#define LEAST_RING_BYTES (128 * KIB)
#define MOST_RING_BYTES MIB

struct collector {
    const struct options *options;
    struct tracer *tracer;
    struct iotop_bpf *skeleton;
    struct io_readings readings;
    struct file_tables *file_tables;
    struct accounts accounts;
    struct out path;
    uint64_t last_tick_ns, file_calls_lost;
    /* How far the kernel's own sums had got at the last tick. */
    struct file_counts other_files[IO_TYPE_COUNT];
};

static void take_path(struct collector *collector, const struct path_record *record,
                      size_t size_bytes)
{
    collector->path.size_bytes = 0;
    if (names_path(collector->accounts.names, record, size_bytes, &collector->path))
        ledger_name_file(collector->accounts.ledger, &record->id, out_string(&collector->path),
                         record->kind);
}

static void take_record(void *context, const struct record *record, size_t size_bytes)
{
    struct collector *collector = context;
    struct ledger *ledger = collector->accounts.ledger;

    if (record->type == RECORD_IO_LAST_READING) {
        ledger_add_reading(ledger, &((const struct io_last_reading *)record)->reading);
    } else if (record->type == RECORD_IO_TITLE) {
        const struct io_title_record *title = (const void *)record;

        ledger_add_title(ledger, &title->owner, title->text,
                         min_u64(record->detail, size_bytes - sizeof(*title)));
    } else if (record->type == RECORD_IO_REQUEST) {
        const struct block_origin *request = &((const struct io_request_record *)record)->origin;

        ledger_add_request(ledger, request,
                           record->mono_ns - min_u64(request->owner.seen_ns, record->mono_ns));
    } else if (record->type == RECORD_PATH) {
        take_path(collector, (const void *)record, size_bytes);
    }
}

static void take_baseline_snapshot(void *ledger, const struct io_snapshot *snapshot)
{
    ledger_add_baseline(ledger, snapshot);
}

static void take_snapshot(void *ledger, const struct io_snapshot *snapshot)
{
    ledger_add_reading(ledger, &snapshot->reading);
}

/* `ledger` may be NULL, to throw the counts away. */
static int read_files(struct collector *collector, struct ledger *ledger)
{
    int error = file_tables_drain(collector->file_tables, ledger);

    for (int type = 0; type < IO_TYPE_COUNT; type++) {
        struct file_counts gain = {0};

        counters_advance(collector->other_files[type].of,
                         collector->skeleton->bss->state.other_files[type].of, gain.of,
                         FILE_COUNTER_COUNT);
        if (!ledger)
            continue;
        ledger_add_file(ledger, NULL, type, &gain);
        /* A mapped file has disk bytes and no calls. */
        collector->file_calls_lost +=
            max_u64(gain.of[FILE_READS] + gain.of[FILE_WRITES] + gain.of[FILE_SYNCS],
                    gain.of[FILE_DISK_READ_BYTES] || gain.of[FILE_DISK_WRITE_BYTES]);
    }
    return error ? loader_explain("read the files' counters", error) : 0;
}

static void read_losses(struct collector *collector)
{
    const struct iotop_state *state = &collector->skeleton->bss->state;
    const struct io_state *threads = &collector->skeleton->bss->io_state;
    struct accounts *accounts = &collector->accounts;
    struct tracer_counts counts = tracer_counts(collector->tracer);
    struct io_counts gain = io_readings_take_unnamed(&collector->readings);
    struct losses now = {{
        [LOSS_EXITS] = threads->unnamed_exits,
        [LOSS_LATENCIES] = counts.merge.lost,
        [LOSS_OPERATIONS] = threads->uncounted + ledger_late_exits(accounts->ledger),
        [LOSS_FILE_CALLS] = collector->file_calls_lost,
        [LOSS_SKIPPED] = counts.skipped + state->unfinished_requests,
    }};

    ledger_add_unnamed(accounts->ledger, &gain);
    for (int i = 0; i < LOSS_COUNT; i++)
        accounts->interval.losses.of[i] = now.of[i] - accounts->total.losses.of[i];
    accounts->total.losses = now;
    if (state->has_seen_uring && !accounts->notice) {
        accounts->notice = "io_uring is in use, and this kernel is too old to count its logical "
                           "I/O; disk I/O is counted";
        if (collector->options->format != FORMAT_SCREEN)
            log_warning("%s", accounts->notice);
    }
}

static int close_interval(struct collector *collector, uint64_t now_ns)
{
    struct accounts *accounts = &collector->accounts;
    struct wallclock *clock = tracer_wallclock(collector->tracer);

    wallclock_refresh(clock);
    accounts->interval.duration_ns = now_ns - collector->last_tick_ns;
    accounts->total.duration_ns += accounts->interval.duration_ns;
    accounts->interval.end_unix_ns = accounts->total.end_unix_ns = wallclock_unix_ns(clock, now_ns);
    collector->last_tick_ns = now_ns;
    ledger_close_interval(accounts->ledger, now_ns, accounts->interval.duration_ns);
    names_expire(accounts->names);
    /* Or the memory of a burst of processes would stay ours for good. */
    malloc_trim(0);
    return ledger_error(accounts->ledger) ? log_no_memory() : 0;
}

int collector_tick(struct collector *collector, bool is_last)
{
    if (is_last)
        tracer_detach(collector->tracer);

    uint64_t now_ns = is_last ? max_u64(collector->readings.end_ns, collector->last_tick_ns + 1)
                              : clock_kernel_ns();
    int error = (is_last ? io_readings_scan_last : io_readings_scan)(
        &collector->readings, take_snapshot, collector->accounts.ledger);

    if (!error && devices_update(&collector->accounts.devices))
        error = log_no_memory();
    if (!error && collector->skeleton->bss->state.file_detail)
        error = read_files(collector, collector->accounts.ledger);
    if (error)
        return error;
    if (is_last)
        tracer_stop(collector->tracer);
    else
        tracer_poll(collector->tracer, 0);
    read_losses(collector);
    return close_interval(collector, now_ns);
}

int collector_follow_files(struct collector *collector, enum view_kind kind, pid_t pid)
{
    volatile struct iotop_state *state = &collector->skeleton->bss->state;
    struct ledger *ledger = collector->accounts.ledger;

    state->file_detail = DETAIL_NONE;
    ledger_close_view(ledger, BY_FILE);
    ledger_close_view(ledger, BY_DEVICE);
    if (view_has_tasks(kind))
        return 0;
    if (collector->file_tables) {
        int error = read_files(collector, NULL);

        if (error)
            return error;
    } else {
        collector->file_tables = file_tables_new(bpf_map__fd(collector->skeleton->maps.file_tables),
                                                 collector->options->max_files);
        if (!collector->file_tables)
            return loader_explain("create the table of files", -errno);
    }
    if (ledger_open_view(ledger, kind))
        return log_no_memory();
    state->files_pid = (__u32)pid;
    state->file_detail = kind == BY_FILE ? DETAIL_FILES : DETAIL_DEVICES;
    return 0;
}

static int attach(struct collector *collector)
{
    const struct options *options = collector->options;
    struct program_needs needs = {
        .titles = accounts_need_view(options, BY_PROCESS) || accounts_need_view(options, BY_THREAD),
        .execs = accounts_need_view(options, BY_CGROUP),
        .files = accounts_need_view(options, BY_FILE) || accounts_need_view(options, BY_DEVICE),
        .paths = accounts_need_view(options, BY_FILE),
    };

    collector->skeleton = TRACER_OPEN(iotop);
    if (!collector->skeleton)
        return loader_explain("open the BPF programs", -errno);
    collector->readings = (struct io_readings){.object = collector->skeleton->obj,
                                               .config = &collector->skeleton->rodata->io_config,
                                               .state = &collector->skeleton->bss->io_state,
                                               .wants_last_scan = true};
    collector->readings.config->has_history = options->selection.has_lifetime;
    io_readings_choose(&collector->readings, &options->targets);

    int error = iotop_choose_programs(collector->skeleton, &needs);
    if (!error)
        error = TRACER_LOAD(collector->tracer, collector->skeleton);
    if (!error)
        error = tracer_attach(collector->tracer);
    if (!error)
        error = io_readings_attach(&collector->readings, collector->tracer);
    return error || !needs.files ? error : collector_follow_files(collector, options->view, 0);
}

static int take_baseline(struct collector *collector)
{
    struct io_state *state = &collector->skeleton->bss->io_state;

    collector->last_tick_ns = clock_kernel_ns();
    state->wants_history = collector->options->selection.has_lifetime;

    int error =
        io_readings_scan(&collector->readings, take_baseline_snapshot, collector->accounts.ledger);
    state->wants_history = false;
    if (!error && devices_update(&collector->accounts.devices))
        error = log_no_memory();
    return error ? error : close_interval(collector, collector->last_tick_ns);
}

static uint64_t default_ring_bytes(void)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN), size_bytes = MOST_RING_BYTES;

    while (size_bytes > LEAST_RING_BYTES && size_bytes * cpus > RINGS_BYTES)
        size_bytes /= 2;
    return size_bytes;
}

struct collector *collector_new(struct options *options, int *exit_status)
{
    struct collector *collector = calloc(1, sizeof(*collector));

    *exit_status = EXIT_FAILURE;
    if (!collector) {
        log_no_memory();
        return NULL;
    }
    collector->options = options;
    collector->path = OUT_MEMORY;
    collector->tracer =
        tracer_new(&(struct tracer_options){.targets = &options->targets,
                                            .sink = {.context = collector, .record = take_record},
                                            .ring_bytes = options->ring_bytes,
                                            .default_ring_bytes = default_ring_bytes()},
                   exit_status);
    if (!collector->tracer ||
        accounts_open(&collector->accounts, options, (struct ledger_options){0}) ||
        attach(collector) || take_baseline(collector)) {
        collector_free(collector);
        return NULL;
    }
    if (options->view == BY_CGROUP && options->format != FORMAT_SCREEN && names_cgroup_fault())
        log_warning("%s", names_cgroup_fault());
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    tracer_free(collector->tracer);
    file_tables_free(collector->file_tables);
    iotop_bpf__destroy(collector->skeleton);
    io_readings_release(&collector->readings);
    accounts_release(&collector->accounts);
    out_free(&collector->path);
    free(collector);
}

struct tracer *collector_tracer(const struct collector *collector)
{
    return collector->tracer;
}

struct accounts *collector_accounts(struct collector *collector)
{
    return &collector->accounts;
}

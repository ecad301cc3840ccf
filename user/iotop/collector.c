#include "iotop/collector.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "iotop/file_tables.h"
#include "iotop/programs.h"

#include "iotop.skel.h"

/* Ring memory counts as resident, so the default is shared out among the CPUs. */
#define RINGS_BYTES (4 * MIB)
#define LEAST_RING_BYTES (128 * KIB)
#define MOST_RING_BYTES MIB

/* The screen keeps five views at once, and lets a row that has gone stay long enough to be read. */
#define SCREEN_GONE_ROWS 2000
#define SCREEN_LINGER_TICKS 5

#define EXIT_WAIT_NS (2 * NS_PER_SEC)
#define EXIT_PAUSE_US 200
#define SNAPSHOTS_PER_READ 64

struct collector {
    const struct options *options;
    struct tracer *tracer;
    struct iotop_bpf *skeleton;
    struct bpf_link *iterator;
    struct file_tables *file_tables;
    struct accounts accounts;
    struct out path;
    struct out
        last_snapshots; /* taken as the trace ended, which a blocked reader may be long ago */
    uint64_t end_ns;
    uint64_t last_tick_ns, file_calls_lost;
    /* How far the kernel's own sums had got at the last tick. */
    struct io_counts unnamed;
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

    if (record->type == RECORD_EXIT) {
        ledger_add_reading(ledger, &((const struct exit_record *)record)->reading);
    } else if (record->type == RECORD_TITLE) {
        const struct title_record *title = (const void *)record;

        ledger_add_title(ledger, &title->owner, title->text,
                         min_u64(record->detail, size_bytes - sizeof(*title)));
    } else if (record->type == RECORD_REQUEST) {
        const struct block_request *request = &((const struct request_record *)record)->request;

        ledger_add_request(ledger, request,
                           record->mono_ns - min_u64(request->owner.seen_ns, record->mono_ns));
    } else if (record->type == RECORD_PATH) {
        take_path(collector, (const void *)record, size_bytes);
    }
}

/* As they come: 10,000 threads would need megabytes to be read whole. */
static int read_threads(struct collector *collector, bool is_baseline)
{
    struct io_snapshot snapshots[SNAPSHOTS_PER_READ];
    size_t held_bytes = 0;
    ssize_t got;
    int fd = bpf_iter_create(bpf_link__fd(collector->iterator));

    if (fd < 0)
        return loader_explain("read the threads' counters", -errno);
    while ((got = read(fd, (char *)snapshots + held_bytes, sizeof(snapshots) - held_bytes))) {
        /* EAGAIN means that many tasks in a row were not targets. */
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            break;
        held_bytes += got > 0 ? (size_t)got : 0;

        size_t count = held_bytes / sizeof(snapshots[0]);
        for (size_t i = 0; i < count; i++) {
            if (is_baseline)
                ledger_add_baseline(collector->accounts.ledger, &snapshots[i]);
            else
                ledger_add_reading(collector->accounts.ledger, &snapshots[i].reading);
        }
        held_bytes %= sizeof(snapshots[0]);
        memmove(snapshots, snapshots + count, held_bytes);
    }

    int error = got ? -errno : 0;
    close(fd);
    return error ? loader_explain("read the threads' counters", error) : 0;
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

/* A process is known to have ended a moment before its last thread sends its last reading. */
static void wait_for_exits(const struct collector *collector)
{
    const volatile struct iotop_state *state = &collector->skeleton->bss->state;
    uint64_t give_up_ns = clock_kernel_ns() + EXIT_WAIT_NS;

    while (state->exits_pending && clock_kernel_ns() < give_up_ns)
        usleep(EXIT_PAUSE_US);
}

static void take_last_snapshots(void *context)
{
    struct collector *collector = context;

    collector->end_ns = clock_kernel_ns();
    collector->last_snapshots = OUT_MEMORY;

    int error = loader_run_iterator(collector->iterator, &collector->last_snapshots);
    if (error)
        collector->last_snapshots.error = error;
    wait_for_exits(collector);
    collector->skeleton->bss->state.has_ended = true;
}

static int read_last_snapshots(struct collector *collector)
{
    struct out *taken = &collector->last_snapshots;
    const struct io_snapshot *snapshots = (const void *)taken->data;
    int error = taken->error;

    for (size_t i = 0; i < taken->size_bytes / sizeof(*snapshots); i++)
        ledger_add_reading(collector->accounts.ledger, &snapshots[i].reading);
    out_free(taken);
    return error ? loader_explain("read the threads' counters", error) : 0;
}

static void read_losses(struct collector *collector)
{
    const struct iotop_state *state = &collector->skeleton->bss->state;
    struct accounts *accounts = &collector->accounts;
    struct tracer_counts counts = tracer_counts(collector->tracer);
    struct io_counts gain;
    struct losses now = {{
        [LOSS_EXITS] = state->unnamed_exits,
        [LOSS_LATENCIES] = counts.merge.lost,
        [LOSS_OPERATIONS] = state->uncounted + ledger_late_exits(accounts->ledger),
        [LOSS_FILE_CALLS] = collector->file_calls_lost,
        [LOSS_SKIPPED] = counts.skipped + state->unfinished_requests,
    }};

    counters_advance(collector->unnamed.of, state->unnamed.of, gain.of, COUNTER_COUNT);
    ledger_add_unnamed(accounts->ledger, &gain);
    for (int i = 0; i < LOSS_COUNT; i++)
        accounts->interval.losses.of[i] = now.of[i] - accounts->total.losses.of[i];
    accounts->total.losses = now;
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

    uint64_t now_ns =
        is_last ? max_u64(collector->end_ns, collector->last_tick_ns + 1) : clock_kernel_ns();
    int error = is_last ? read_last_snapshots(collector) : read_threads(collector, false);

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

static bool needs_view(const struct options *options, enum view_kind kind)
{
    return options->format == FORMAT_SCREEN ||
           (options->format != FORMAT_NONE && kind == options->view) ||
           (options->serves_metrics && kind == options->metrics_view);
}

static int open_accounts(struct collector *collector)
{
    const struct options *options = collector->options;
    struct accounts *accounts = &collector->accounts;
    struct ledger_options ledger = {.uids = options->uids, .uid_count = options->uid_count};

    if (options->format == FORMAT_SCREEN)
        ledger.limits = (struct view_limits){SCREEN_GONE_ROWS, SCREEN_LINGER_TICKS};
    else if (options->format == FORMAT_JSON || options->selection.is_total)
        ledger.limits.gone_rows = MAX_GONE_ROWS;
    accounts->names = names_new();
    ledger.on_new_row = names_label_row;
    ledger.context = accounts->names;
    accounts->ledger = ledger_new(&ledger);
    if (!accounts->names || !accounts->ledger)
        return log_no_memory();
    for (int kind = 0; view_has_tasks(kind); kind++)
        if (needs_view(options, kind) && ledger_open_view(accounts->ledger, kind))
            return log_no_memory();
    return 0;
}

static int attach(struct collector *collector)
{
    const struct options *options = collector->options;
    struct program_needs needs = {
        .titles = needs_view(options, BY_PROCESS) || needs_view(options, BY_THREAD),
        .execs = needs_view(options, BY_CGROUP),
        .files = needs_view(options, BY_FILE) || needs_view(options, BY_DEVICE),
        .paths = needs_view(options, BY_FILE),
        .forks = options->targets.cgroup,
    };

    collector->skeleton = TRACER_OPEN(iotop);
    if (!collector->skeleton)
        return loader_explain("open the BPF programs", -errno);

    int error = programs_choose(collector->skeleton, &needs);
    if (!error)
        error = TRACER_LOAD(collector->tracer, collector->skeleton);
    if (!error)
        error = tracer_attach(collector->tracer);
    if (error)
        return error;
    collector->iterator = bpf_program__attach_iter(collector->skeleton->progs.read_threads, NULL);
    error = tracer_keep_link(collector->tracer, collector->iterator, "attach to the list of tasks");
    if (!error)
        error =
            tracer_on_detach(collector->tracer, DETACH_RINGS_OPEN, take_last_snapshots, collector);
    return error || !needs.files ? error : collector_follow_files(collector, options->view, 0);
}

static int take_baseline(struct collector *collector)
{
    struct iotop_state *state = &collector->skeleton->bss->state;

    collector->last_tick_ns = clock_kernel_ns();
    state->wants_history = collector->options->selection.has_lifetime;

    int error = read_threads(collector, true);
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
    if (!collector->tracer || open_accounts(collector) || attach(collector) ||
        take_baseline(collector)) {
        collector_free(collector);
        return NULL;
    }
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    tracer_free(collector->tracer);
    file_tables_free(collector->file_tables);
    iotop_bpf__destroy(collector->skeleton);
    ledger_free(collector->accounts.ledger);
    names_free(collector->accounts.names);
    devices_release(&collector->accounts.devices);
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

#include "stacksample/memory/watcher.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/units.h"
#include "probes/cost.h"
#include "stacksample/memory/allocators.h"
#include "stacksample/memory/budget.h"

#define TICK_MS 100
#define BUDGET_TICK_MS 10
/* A new program is looked at again and again, ever less often, while it loads its libraries. */
#define YOUNG_TICK_MS 2
#define YOUTH_NS (500 * NS_PER_MS)
#define FEW_CALLS 10
#define WARNING_SHARE 0.1
/* What the program itself takes for a hit that is not sampled. */
#define PROGRAM_NS 80

struct watched_process {
    uint64_t exec_ns, next_look_ns; /* the second is UINT64_MAX once it has settled */
    bool has_had_probes;
    uint64_t listing; /* the last one that it was in */
};

struct memory_watcher {
    struct stack_addon addon;
    const struct target_options *targets;
    struct allocators allocators;
    struct bpf_object *object;
    struct memory_state *state;
    struct bpf_link *lister;
    struct probe_costs costs;

    struct table *processes; /* a PID -> struct watched_process */
    uint64_t listing, next_listing_ns, charged_ns, started_ns;
    size_t late_count;
    struct memory_budget budget;
    struct memory_counts counts;
    bool warned_of_cost, warned_of_attach;

    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping, has_new_process;
    pthread_mutex_t lock;
    struct out execs; /* PIDs, under the lock */
    int wake_fd;
};

static int configure(void *context, struct bpf_object *object)
{
    struct memory_watcher *watcher = context;

    watcher->object = object;
    watcher->allocators.program = bpf_object__find_program_by_name(object, "memory_probe");
    bpf_program__set_autoload(watcher->allocators.program, true);
    uprobes_prepare(watcher->allocators.program);
    bpf_program__set_autoload(bpf_object__find_program_by_name(object, "memory_targets"), true);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "memory_blocks"),
                             MEMORY_MAX_BLOCKS);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "memory_classes"),
                             MEMORY_CLASSES);
    return 0;
}

/* The frees first, so that no block is seen to be allocated and then missed as it is freed. */
static int set_probes(struct memory_watcher *watcher, pid_t pid, enum memory_watch watch)
{
    const struct allocators *allocators = &watcher->allocators;
    int error = watch <= WATCH_FREES ? probe_group_attach(allocators->freeing, pid, false) : 0;

    if (!error && watch == WATCH_ALL)
        error = probe_group_attach(allocators->allocating, pid, false);
    if (error || watch != WATCH_ALL)
        probe_group_forget(allocators->allocating, pid);
    if (error || watch == WATCH_NOTHING)
        probe_group_forget(allocators->freeing, pid);
    return error == -EINTR ? 0 : error;
}

/* Returns the last error. */
static int set_all_probes(struct memory_watcher *watcher)
{
    int failure = 0;

    for (struct table_cursor at = {0}; table_next(watcher->processes, &at);) {
        struct watched_process *process = at.value;
        pid_t pid = *(const pid_t *)at.key;
        int error = set_probes(watcher, pid, watcher->budget.watch);

        if (!error && !process->has_had_probes)
            log_debug("watching process %d", pid);
        watcher->late_count += !process->has_had_probes && watcher->started_ns;
        process->has_had_probes = true;
        failure = error ? error : failure;
        if (error && !watcher->warned_of_attach)
            log_warning("process %d is not watched, and perhaps others: %s", pid, strerror(-error));
        watcher->warned_of_attach |= error != 0;
    }
    return failure;
}

static int list_targets(struct memory_watcher *watcher, uint64_t now_ns)
{
    struct out pids = OUT_MEMORY;
    int error = loader_run_iterator(watcher->lister, &pids);

    watcher->listing++;
    watcher->next_listing_ns = now_ns + NS_PER_SEC;
    for (size_t at = 0; !error && at < pids.size_bytes; at += sizeof(pid_t)) {
        struct watched_process *process = table_insert(watcher->processes, pids.data + at);

        if (process)
            process->listing = watcher->listing;
    }
    for (struct table_cursor at = {0}; !error && table_next(watcher->processes, &at);) {
        if (((struct watched_process *)at.value)->listing != watcher->listing) {
            set_probes(watcher, *(const pid_t *)at.key, WATCH_NOTHING);
            table_remove(watcher->processes, at.key);
        }
    }
    out_free(&pids);
    return error;
}

static void take_execs(struct memory_watcher *watcher, uint64_t now_ns)
{
    pthread_mutex_lock(&watcher->lock);
    for (size_t at = 0; at < watcher->execs.size_bytes; at += sizeof(pid_t)) {
        struct watched_process *process =
            table_insert(watcher->processes, watcher->execs.data + at);

        if (!process)
            continue;
        process->exec_ns = process->next_look_ns = now_ns;
        process->listing = watcher->listing;
    }
    watcher->execs.size_bytes = 0;
    watcher->execs.error = 0;
    pthread_mutex_unlock(&watcher->lock);
}

/* Returns whether some process is to be looked at again. */
static bool find_files(struct memory_watcher *watcher, uint64_t now_ns)
{
    bool has_young = false;

    for (struct table_cursor at = {0}; table_next(watcher->processes, &at);) {
        struct watched_process *process = at.value;
        uint64_t age_ns = now_ns - process->exec_ns;

        if (now_ns >= process->next_look_ns) {
            bool is_gone =
                probe_files_add_process(&watcher->allocators.files, *(const pid_t *)at.key);

            process->next_look_ns = is_gone || age_ns > YOUTH_NS ? UINT64_MAX : now_ns + 2 * age_ns;
        }
        has_young |= process->next_look_ns != UINT64_MAX;
    }
    return has_young;
}

static void read_counts(struct memory_watcher *watcher)
{
    size_t cpu_count = (size_t)libbpf_num_possible_cpus();
    struct memory_counts *cpus = calloc(cpu_count, sizeof(*cpus)), sum = {0};
    int fd = bpf_object__find_map_fd_by_name(watcher->object, "memory_counts");

    if (cpus && !bpf_map_lookup_elem(fd, &(uint32_t){0}, cpus)) {
        for (const struct memory_counts *cpu = cpus; cpu < cpus + cpu_count; cpu++) {
            for (int i = 0; i < 4; i++)
                sum.hits[i / 2][i % 2] += cpu->hits[i / 2][i % 2];
            sum.stack_ns += cpu->stack_ns;
            sum.calls += cpu->calls;
            sum.allocated_bytes += cpu->allocated_bytes;
            sum.unfinished_calls += cpu->unfinished_calls;
            sum.lost_frees += cpu->lost_frees;
            sum.lost_to_full_table += cpu->lost_to_full_table;
        }
        watcher->counts = sum;
    }
    free(cpus);
}

static void charge(struct memory_watcher *watcher, uint64_t now_ns)
{
    const struct memory_counts *counts = &watcher->counts;
    const uint32_t *trap_ns = watcher->costs.trap_ns;
    struct memory_budget *budget = &watcher->budget;

    read_counts(watcher);

    uint64_t spent_ns =
        counts->stack_ns +
        (counts->hits[0][0] + counts->hits[1][0]) * (trap_ns[TRAP_EMULATED] + PROGRAM_NS) +
        (counts->hits[0][1] + counts->hits[1][1]) * (trap_ns[TRAP_STEPPED] + PROGRAM_NS);
    uint64_t run_ns = max_u64(now_ns - watcher->started_ns, NS_PER_SEC);
    memory_budget_charge(budget, now_ns - watcher->charged_ns, spent_ns - budget->spent_ns);
    watcher->charged_ns = now_ns;
    if (!budget->share && !watcher->warned_of_cost && !watcher->is_stopping &&
        (double)spent_ns > WARNING_SHARE * (double)run_ns) {
        watcher->warned_of_cost = true;
        log_warning("watching the allocator takes over %.0f%% of a CPU from the target; "
                    "--max-overhead PERCENT bounds that",
                    100 * WARNING_SHARE);
    }
}

static void *run(void *context)
{
    struct memory_watcher *watcher = context;
    struct pollfd wake = {.fd = watcher->wake_fd, .events = POLLIN};
    bool has_young = false;
    eventfd_t count;

    while (!watcher->is_stopping) {
        poll(&wake, 1,
             has_young               ? YOUNG_TICK_MS
             : watcher->budget.share ? BUDGET_TICK_MS
                                     : TICK_MS);
        eventfd_read(watcher->wake_fd, &count);

        uint64_t now_ns = clock_kernel_ns();
        charge(watcher, now_ns);
        if (atomic_exchange(&watcher->has_new_process, false) || now_ns >= watcher->next_listing_ns)
            list_targets(watcher, now_ns);
        /* A child has its parent's allocator, so it need not wait for its files to be read. */
        set_all_probes(watcher);
        take_execs(watcher, now_ns);
        has_young = find_files(watcher, now_ns);
        allocators_examine(&watcher->allocators);
        set_all_probes(watcher);
    }
    return NULL;
}

static bool take_record(void *context, const struct record *record, size_t size_bytes)
{
    struct memory_watcher *watcher = context;

    (void)size_bytes;
    if (record->type != RECORD_PROCESS_FORK && record->type != RECORD_PROCESS_EXEC)
        return false;
    pthread_mutex_lock(&watcher->lock);
    if (record->type == RECORD_PROCESS_EXEC)
        out_bytes(&watcher->execs, &record->pid, sizeof(pid_t));
    else
        watcher->has_new_process = true;
    pthread_mutex_unlock(&watcher->lock);
    eventfd_write(watcher->wake_fd, 1);
    return false;
}

static void remove_probes(void *context)
{
    struct memory_watcher *watcher = context;

    watcher->state->is_over = true;
    watcher->is_stopping = true;
    eventfd_write(watcher->wake_fd, 1);
    probe_group_detach(watcher->allocators.allocating);
    probe_group_detach(watcher->allocators.freeing);
}

static int place_first_probes(struct memory_watcher *watcher, const struct launch *launch)
{
    struct allocators *allocators = &watcher->allocators;
    uint64_t now_ns = clock_kernel_ns();
    int error = list_targets(watcher, now_ns);

    if (error)
        return loader_explain("list the targets", error);
    if (launch) {
        /* Until its exec it has our own C library, which serves if ldd cannot say. */
        if (!table_insert(watcher->processes, &(pid_t){launch_pid(launch)}))
            return log_no_memory();
        error = probe_files_add_command(&allocators->files, launch_path(launch),
                                        watcher->targets->run_as);
        if (!error)
            allocators_add_loader(allocators);
    }
    find_files(watcher, now_ns);
    if (!error)
        error = allocators_examine(allocators);
    if (error)
        return error;
    error = set_all_probes(watcher);
    if (error != -EINVAL)
        return error ? loader_explain("probe the allocator", error) : 0;
    log_error("the kernel refused a probe on the allocator, as it does beside one of another "
              "tracer such as bcc's memleak; stop that tracer, or see dmesg");
    return error;
}

static int attach(void *context, struct tracer *tracer, struct stack_pipeline *pipeline)
{
    struct memory_watcher *watcher = context;

    (void)pipeline;
    watcher->lister = bpf_program__attach_iter(
        bpf_object__find_program_by_name(watcher->object, "memory_targets"), NULL);
    watcher->wake_fd = watcher->lister ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (watcher->wake_fd < 0)
        return loader_explain("list the targets", -errno);

    int error = probe_costs_measure(watcher->allocators.program, &watcher->costs);
    if (error)
        return loader_explain("probe the allocator", error);
    error = place_first_probes(watcher, tracer_launch(tracer));
    if (!error)
        error = tracer_on_detach(tracer, DETACH_RINGS_CLOSED, remove_probes, watcher);
    watcher->started_ns = watcher->charged_ns = clock_kernel_ns();
    if (!error)
        error = thread_start_worker(&watcher->thread, run, watcher);
    watcher->has_thread = !error;
    return error;
}

struct memory_watcher *memory_watcher_new(const struct target_options *targets, double max_overhead)
{
    struct memory_watcher *watcher = malloc(sizeof(*watcher));

    if (!watcher)
        return NULL;
    *watcher = (struct memory_watcher){
        .addon = {.context = watcher,
                  .configure = configure,
                  .attach = attach,
                  .take_record = take_record},
        .targets = targets,
        .allocators = {.allocating = probe_group_new(), .freeing = probe_group_new()},
        .processes = table_new(sizeof(pid_t), sizeof(struct watched_process)),
        .budget = memory_budget_new(max_overhead),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .execs = OUT_MEMORY,
        .wake_fd = -1};
    if (watcher->allocators.allocating && watcher->allocators.freeing && watcher->processes)
        return watcher;
    memory_watcher_free(watcher);
    return NULL;
}

void memory_watcher_stop(struct memory_watcher *watcher)
{
    if (!watcher->has_thread)
        return;
    remove_probes(watcher);
    pthread_join(watcher->thread, NULL);
    watcher->has_thread = false;
    read_counts(watcher);
}

void memory_watcher_free(struct memory_watcher *watcher)
{
    if (!watcher)
        return;
    memory_watcher_stop(watcher);
    probe_group_free(watcher->allocators.allocating);
    probe_group_free(watcher->allocators.freeing);
    probe_files_clear(&watcher->allocators.files);
    bpf_link__destroy(watcher->lister);
    table_free(watcher->processes);
    out_free(&watcher->execs);
    if (watcher->wake_fd >= 0)
        close(watcher->wake_fd);
    free(watcher);
}

const struct stack_addon *memory_watcher_addon(const struct memory_watcher *watcher)
{
    return &watcher->addon;
}

void memory_watcher_use_state(struct memory_watcher *watcher, struct memory_state *state)
{
    watcher->allocators.sites = state->sites;
    watcher->state = state;
}

void memory_watcher_report(const struct memory_watcher *watcher, uint64_t held_bytes)
{
    const struct memory_counts *counts = &watcher->counts;
    const struct memory_budget *budget = &watcher->budget;
    double percent_ns = (double)max_u64(1, watcher->charged_ns - watcher->started_ns) / 100;
    char held[UNITS_TEXT_BYTES], allocated[UNITS_TEXT_BYTES];

    format_size(held, held_bytes);
    format_size(allocated, counts->allocated_bytes);
    log_status("%s held, of %s in %llu allocations; watched %.1f%% of the time, for about "
               "%.1f%% of a CPU",
               held, allocated, counts->calls, (double)budget->watched_ns[WATCH_ALL] / percent_ns,
               (double)budget->spent_ns / percent_ns);
    if (watcher->late_count)
        log_status("%zu of the processes began later, and %s first moments went unwatched",
                   watcher->late_count, watcher->late_count == 1 ? "its" : "their");
    if (!watcher->allocators.has_malloc)
        log_warning("no malloc was found, as in a program that is static and stripped; "
                    "--mode faults needs none");
    if (budget->watched_ns[WATCH_NOTHING])
        log_warning("to stay within --max-overhead, frees went unseen for %.1f%% of the time, so "
                    "some blocks that were freed late count as held",
                    (double)budget->watched_ns[WATCH_NOTHING] / percent_ns);
    /* Some are cut short whenever the probes come off. */
    if (!budget->watched_ns[WATCH_FREES] &&
        counts->unfinished_calls > FEW_CALLS + counts->calls / 1000)
        log_warning("the results of %llu more allocations could not be read, so they are missing",
                    counts->unfinished_calls);
    if (counts->lost_frees)
        log_warning("%llu frees were lost to a full --buffer, and their blocks count as held",
                    counts->lost_frees);
    if (counts->lost_to_full_table)
        log_warning("%llu samples were lost, since at most %d blocks are followed at once",
                    counts->lost_to_full_table, MEMORY_MAX_BLOCKS);
}

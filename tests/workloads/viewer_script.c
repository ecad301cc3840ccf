/*
 * viewer_script FILE HERTZ FROM_MS TO_MS [faults] [usage] [requests]: appends one run, of cpu,
 * stall and those, to a recording. What happened in it comes from stdin, with tabs between the
 * fields:
 *
 *     cpu|stall|faults  FROM_MS  TO_MS  EVERY_MS  TASK  OUTERMOST ... INNERMOST
 *     warning  AT_MS  TEXT
 *     lost     AT_MS  COUNT
 *     usage    FROM_MS  TO_MS  TASK  READ  WRITTEN  RESIDENT_BEFORE  RESIDENT_AFTER
 *     sizes    AT_MS                  lists the sizes that the last usage lines began with
 *     kill     AT_MS  TASK  RESIDENT
 *     request  AT_MS  TASK  LABEL  STATUS  CPU_MS  ASLEEP_MS  CALL  OUTERMOST ... INNERMOST
 *
 * A TASK is a PID, a name, a cgroup and a thread's name. Each sample weighs one period, or 1 MiB. A
 * frame whose name starts with "k:" is the kernel's, and "python:" and so on a script's. A request
 * sleeps for the length of its CALL, in one frame more.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "recording/batch.h"

struct script_samples {
    struct chunk_entry *entries;
    size_t count, capacity;
};

struct script {
    struct store *store;
    struct batch *batch;
    struct stacks *stacks;
    int64_t period_ns;
    struct script_samples samples[MODE_COUNT];
    struct chunk_entry *sizes;
    size_t size_count, size_capacity;
};

struct script_task {
    struct sample_process process;
    const char *thread;
    char cmdline[256];
};

static int64_t ns_of(const char *ms)
{
    return strtoll(ms, NULL, 10) * (int64_t)NS_PER_MS;
}

static char *field(char **rest)
{
    if (!*rest)
        abort();
    return strsep(rest, "\t");
}

static uint64_t number(char **rest)
{
    return strtoull(field(rest), NULL, 10);
}

static void read_task(char **rest, struct script_task *task)
{
    task->process.serial = task->process.pid = (uint32_t)number(rest);
    task->process.comm = field(rest);
    task->process.cgroup = field(rest);
    task->thread = field(rest);
    snprintf(task->cmdline, sizeof(task->cmdline), "%s --serve", task->process.comm);
    task->process.cmdline = task->cmdline;
}

static struct frame_text frame_named(const char *name)
{
    static const char *const runtimes[] = {"java", "python", "node", "ruby", "php", "perl"};

    if (strncmp(name, "k:", 2) == 0)
        return (struct frame_text){name + 2, "[kernel]", .kind = FRAME_KERNEL};
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (strncmp(name, runtimes[i], strlen(runtimes[i])) == 0 &&
            name[strlen(runtimes[i])] == ':')
            return (struct frame_text){strchr(name, ':') + 1, .runtime = runtimes[i],
                                       .file = "/srv/shop.src", .kind = FRAME_SCRIPT, .line = 7};
    return (struct frame_text){name, "/usr/bin/shop", .kind = FRAME_USER};
}

static void read_samples(struct script *script, enum sample_mode mode, char *rest)
{
    int64_t from_ns = ns_of(field(&rest)), to_ns = ns_of(field(&rest));
    int64_t every_ns = ns_of(field(&rest));
    struct chunk_entry entry = {.weight = mode == MODE_FAULTS ? MIB : (uint64_t)script->period_ns};
    struct script_samples *samples = &script->samples[mode];
    struct script_task task;
    uint64_t frames[512];
    size_t depth = 0;

    read_task(&rest, &task);
    entry.thread =
        store_thread(script->store, store_process(script->store, &task.process), task.thread);
    while (rest && depth < ARRAY_LEN(frames)) {
        struct frame_text frame = frame_named(field(&rest));

        frames[depth++] = store_frame_text(script->store, &frame);
    }
    entry.stack = store_stack(script->store, frames, depth);
    for (; from_ns < to_ns; from_ns += every_ns) {
        /* The store is told when a wait ended, and files it under when it began. */
        entry.unix_ns = from_ns + (mode == MODE_STALL ? script->period_ns : 0);
        if (ARRAY_RESERVE(samples->entries, samples->capacity, samples->count + 1))
            abort();
        samples->entries[samples->count++] = entry;
    }
}

static void read_usage(struct script *script, char *rest)
{
    struct process_usage usage = {0};
    struct usage_interval interval = {.processes = &usage, .process_count = 1};
    struct script_task task;

    interval.from_ns = (uint64_t)ns_of(field(&rest));
    interval.to_ns = (uint64_t)ns_of(field(&rest));
    read_task(&rest, &task);
    usage.process = task.process;
    usage.counts.of[USAGE_READ_BYTES] = number(&rest);
    usage.counts.of[USAGE_WRITE_BYTES] = number(&rest);
    usage.resident_before_bytes = number(&rest);
    usage.resident_after_bytes = number(&rest);
    batch_add_usage(script->batch, &interval);
    if (ARRAY_RESERVE(script->sizes, script->size_capacity, script->size_count + 1))
        abort();
    script->sizes[script->size_count++] = (struct chunk_entry){
        .thread = store_thread(script->store, store_process(script->store, &task.process),
                               task.process.comm),
        .weight = usage.resident_before_bytes / KIB};
}

static void read_kill(struct script *script, char *rest)
{
    struct oom_kill kill = {.unix_ns = ns_of(field(&rest))};
    struct script_task task;

    read_task(&rest, &task);
    kill.process = task.process;
    kill.resident_bytes = number(&rest);
    batch_add_kill(script->batch, &kill);
}

static void read_request(struct script *script, char *rest)
{
    struct request_stack stacks[] = {{.kind = REQUEST_STACK_CPU},
                                     {.kind = REQUEST_STACK_WAIT, .waker_count = 1}};
    struct request call = {REQUEST_POSTGRES, REQUEST_CLIENT, .status = "OK",
                           .peer = "10.0.0.9:5432"};
    struct request request = {.peer = "10.0.0.7:51234", .calls = &call, .stacks = stacks};
    struct script_task task;
    uint32_t frames[64];
    size_t depth = 0;

    request.unix_ns = call.unix_ns = ns_of(field(&rest));
    read_task(&rest, &task);
    request.pid = request.tid = task.process.pid;
    request.label = field(&rest);
    request.status = field(&rest);
    request.is_error = *request.status == '5';
    request.parts_ns[REQUEST_CPU] = stacks[0].ns = number(&rest) * NS_PER_MS;
    request.parts_ns[REQUEST_ASLEEP] = stacks[1].ns = number(&rest) * NS_PER_MS;
    request.duration_ns = stacks[0].ns + stacks[1].ns;
    request.all_calls_ns = call.duration_ns = stacks[1].ns;
    request.all_calls = request.call_count = call.duration_ns > 0;
    request.stack_count = 1 + request.call_count;
    call.label = field(&rest);
    while (rest && depth + 1 < ARRAY_LEN(frames)) {
        struct frame_text frame = frame_named(field(&rest));

        frames[depth++] = stacks_add_frame_text(script->stacks, &frame);
    }
    frames[depth] = stacks_add_frame(script->stacks, "recv", "libc.so.6", FRAME_USER);
    stacks[0].stack = stacks_add_stack(script->stacks, frames, depth);
    stacks[1].stack = stacks_add_stack(script->stacks, frames, depth + 1);
    stacks[1].wakers[0].kind = REQUEST_WAKER_NETWORK;
    batch_add_request(script->batch, script->stacks, &request, &task.process);

    struct request_sum sum = {.label = request.label, .errors = request.is_error};
    if (histogram_add(&sum.durations_ns, request.duration_ns, 1))
        abort();
    batch_add_request_sum(script->batch, &sum, request.unix_ns);
    histogram_reset(&sum.durations_ns);
}

static void read_line(struct script *script, char *rest)
{
    const char *kind = field(&rest);

    for (unsigned mode = 0; mode < MODE_COUNT; mode++)
        if (strcmp(kind, sample_mode_names[mode]) == 0)
            read_samples(script, mode, rest);
    if (strcmp(kind, "usage") == 0) {
        read_usage(script, rest);
    } else if (strcmp(kind, "kill") == 0) {
        read_kill(script, rest);
    } else if (strcmp(kind, "request") == 0) {
        read_request(script, rest);
    } else if (strcmp(kind, "sizes") == 0) {
        store_add_residents(script->store, ns_of(rest), script->sizes, script->size_count);
    } else if (strcmp(kind, "warning") == 0) {
        int64_t at_ns = ns_of(field(&rest));
        store_add_warning(script->store, at_ns, field(&rest));
    } else if (strcmp(kind, "lost") == 0) {
        int64_t at_ns = ns_of(field(&rest));
        store_add_loss(script->store, at_ns, number(&rest));
    }
}

int main(int argc, char **argv)
{
    char *line = NULL;
    size_t capacity = 0;

    if (argc < 5)
        return 2;

    struct store_options options = {.path = argv[1],
                                    .modes = 1U << MODE_CPU | 1U << MODE_STALL,
                                    .hertz = (unsigned)strtoul(argv[2], NULL, 10),
                                    .host = "shop-1",
                                    .skips_sync = true};
    for (int i = 5; i < argc; i++) {
        options.modes |= strcmp(argv[i], "faults") == 0 ? 1U << MODE_FAULTS : 0;
        options.has_usage |= strcmp(argv[i], "usage") == 0;
        options.has_requests |= strcmp(argv[i], "requests") == 0;
    }

    struct script script = {store_open(&options), batch_new(), stacks_new(),
                            .period_ns = (int64_t)NS_PER_SEC / options.hertz};
    if (!script.store || !script.batch || !script.stacks)
        abort();
    store_begin(script.store);
    store_add_span(script.store, ns_of(argv[3]), ns_of(argv[4]));
    while (getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        read_line(&script, line);
    }
    for (unsigned mode = 0; mode < MODE_COUNT; mode++) {
        struct script_samples *samples = &script.samples[mode];

        if (samples->count)
            store_add_samples(script.store, mode, samples->entries, samples->count);
        free(samples->entries);
    }
    batch_write(script.batch, script.store);

    const char *failure = store_commit(script.store);
    if (!failure)
        failure = store_upkeep(script.store, ns_of(argv[4]));
    if (failure)
        fprintf(stderr, "%s\n", failure);
    store_close(script.store);
    batch_free(script.batch);
    stacks_free(script.stacks);
    free(script.sizes);
    free(line);
    return failure != NULL;
}

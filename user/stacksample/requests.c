#include "stacksample/requests.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/table.h"
#include "requests/sums.h"

#define MOST_LABELS_A_SECOND 1000
#define WARN_EVERY_NS (600 * NS_PER_SEC)

struct request_sampler {
    struct stack_addon addon;
    struct recorder *recorder;
    struct request_engine *engine;
    struct stack_pipeline *pipeline;

    struct table *processes; /* PID -> struct sample_process, which owns its texts */
    struct request_sums *sums;
    int64_t summed_ns; /* the Unix time of the last request in them */
    uint64_t now_ns, warned_ns;
    struct out warned; /* what was last said to be missing */
};

static void free_texts(const struct sample_process *process)
{
    free((char *)process->comm);
    free((char *)process->cmdline);
    free((char *)process->cgroup);
}

static void forget_process(struct request_sampler *requests, uint32_t pid)
{
    const struct sample_process *known = table_find(requests->processes, &pid);

    if (known)
        free_texts(known);
    table_remove(requests->processes, &pid);
}

/* A request that gets no answer may end long after its process's last record. */
static void note_process(struct request_sampler *requests, const struct sample_process *process)
{
    struct sample_process *known = table_insert(requests->processes, &process->pid);

    if (!known || (known->comm && known->serial == process->serial))
        return;
    free_texts(known);
    *known = (struct sample_process){process->pid, process->serial, strdup(process->comm),
                                     strdup(process->cmdline), strdup(process->cgroup)};
    if (!known->comm || !known->cmdline || !known->cgroup)
        forget_process(requests, process->pid);
}

static void store_sums(struct request_sampler *requests)
{
    size_t count = 0;
    const struct request_sum *sums =
        requests->sums ? request_sums_list(requests->sums, &count) : NULL;

    for (size_t i = 0; i < count; i++)
        recorder_take_request_sum(requests->recorder, &sums[i], requests->summed_ns);
    request_sums_free(requests->sums);
    requests->sums = NULL;
}

static void take_answered(void *context, const struct request *request)
{
    struct request_sampler *requests = context;
    int64_t unix_ns = stack_pipeline_unix_ns(requests->pipeline, request->mono_ns);

    if (unix_ns / (int64_t)NS_PER_SEC != requests->summed_ns / (int64_t)NS_PER_SEC)
        store_sums(requests);
    requests->summed_ns = unix_ns;
    if (!requests->sums)
        requests->sums = request_sums_new(MOST_LABELS_A_SECOND);
    if (!requests->sums || request_sums_add(requests->sums, request))
        recorder_take_loss(requests->recorder, 1, unix_ns);
}

static void take_slow(void *context, const struct request *slow)
{
    struct request_sampler *requests = context;
    const struct sample_process *process = table_find(requests->processes, &slow->pid);
    struct sample_process unknown = {slow->pid, UINT64_MAX - slow->pid, "?", "", ""};
    struct request request = *slow;

    request.unix_ns = stack_pipeline_unix_ns(requests->pipeline, request.mono_ns);
    recorder_take_request(requests->recorder, &request, process ? process : &unknown);
}

/* The file says what it lacks, for whoever reads it after a recorder that is never stopped. */
static void store_warnings(struct request_sampler *requests)
{
    struct request_counts counts = request_engine_counts(requests->engine);
    struct out lines = OUT_MEMORY;

    request_counts_put_warnings(&counts, &lines);
    if (lines.error || !lines.size_bytes ||
        (lines.size_bytes == requests->warned.size_bytes &&
         !memcmp(lines.data, requests->warned.data, lines.size_bytes))) {
        out_free(&lines);
        return;
    }
    for (size_t at = 0; at < lines.size_bytes; at += strlen(lines.data + at) + 1)
        recorder_take_warning(requests->recorder, lines.data + at);
    out_free(&requests->warned);
    requests->warned = lines;
    requests->warned_ns = requests->now_ns;
}

static int attach(void *context, struct tracer *tracer, struct stack_pipeline *pipeline)
{
    struct request_sampler *requests = context;

    requests->pipeline = pipeline;
    return request_engine_attach(requests->engine, tracer);
}

/* On the unwinding thread. The engine runs on the caller's, where the stacks have their names. */
static bool forward(void *context, const struct record *record, size_t size_bytes)
{
    struct request_sampler *requests = context;
    struct process *process = NULL;

    if (!record_is_of_requests(record) && record->type != RECORD_SLEEP)
        return false;
    request_engine_foresee(requests->engine, record);
    if (record->type == RECORD_TRANSFER &&
        ((const struct transfer_record *)record)->facts.is_request)
        process =
            process_tracker_get(stack_pipeline_tracker(requests->pipeline), (pid_t)record->pid, 0);
    stack_pipeline_send(requests->pipeline, &requests->addon, process, record, size_bytes);
    return true;
}

static void send_second(void *context, bool is_last)
{
    struct request_sampler *requests = context;

    if (is_last)
        request_engine_read_sleepers(requests->engine, requests->pipeline);
    stack_pipeline_send(requests->pipeline, &requests->addon, NULL, "", 0);
}

static void receive(void *context, const void *data, size_t size_bytes,
                    const struct sample_process *process)
{
    struct request_sampler *requests = context;
    const struct record *record = data;

    if (!size_bytes) {
        store_sums(requests);
        if (!requests->warned_ns || requests->now_ns > requests->warned_ns + WARN_EVERY_NS)
            store_warnings(requests);
        return;
    }
    requests->now_ns = record->mono_ns;
    if (process)
        note_process(requests, process);
    request_engine_take(requests->engine, record, size_bytes);
    if (record->type == RECORD_REQUESTS_EXIT && record->detail)
        forget_process(requests, record->pid);
}

struct request_sampler *request_sampler_new(const struct target_options *targets,
                                            struct recorder *recorder, uint64_t least_ns)
{
    struct request_sampler *requests = malloc(sizeof(*requests));

    if (!requests)
        return NULL;
    *requests = (struct request_sampler){
        .addon = {requests, .attach = attach, .take_record = forward, .each_second = send_second,
                  .receive = receive},
        .recorder = recorder,
        .engine = request_engine_new(&(struct request_engine_options){.targets = targets,
                                                                      .explains = true,
                                                                      .least_ns = least_ns,
                                                                      .context = requests,
                                                                      .answered = take_answered,
                                                                      .slow = take_slow}),
        .processes = table_new(sizeof(uint32_t), sizeof(struct sample_process)),
        .warned = OUT_MEMORY};
    if (requests->engine && requests->processes)
        return requests;
    request_sampler_free(requests);
    return NULL;
}

void request_sampler_free(struct request_sampler *requests)
{
    if (!requests)
        return;
    for (struct table_cursor at = {0}; requests->processes && table_next(requests->processes, &at);)
        free_texts(at.value);
    table_free(requests->processes);
    request_sums_free(requests->sums);
    request_engine_free(requests->engine);
    out_free(&requests->warned);
    free(requests);
}

const struct stack_addon *request_sampler_addon(const struct request_sampler *requests)
{
    return requests ? &requests->addon : NULL;
}

int request_sampler_configure(struct request_sampler *requests, struct bpf_object *object,
                              struct request_config *config, struct waits_config *waits)
{
    if (requests)
        return request_engine_configure(requests->engine, object, config, waits);
    request_programs_choose(object, NULL);
    return 0;
}

void request_sampler_take_stack(struct request_sampler *requests, const struct named_stack *stack)
{
    if (requests)
        request_engine_take_stack(requests->engine, stack);
}

void request_sampler_take_loss(struct request_sampler *requests, uint64_t mono_ns)
{
    if (requests)
        request_engine_take_loss(requests->engine, mono_ns);
}

void request_sampler_use_stacks(struct request_sampler *requests, struct stacks *stacks)
{
    if (requests)
        request_engine_use_stacks(requests->engine, stacks);
}

void request_sampler_finish(struct request_sampler *requests, uint64_t mono_ns)
{
    if (!requests)
        return;
    request_engine_finish(requests->engine, mono_ns);
    store_sums(requests);
    store_warnings(requests);

    struct request_counts counts = request_engine_counts(requests->engine);
    request_counts_log(&counts);
}

/* What a batch holds besides samples: usage, kills and requests. */
#include "core/array.h"
#include "recording/batch_internal.h"
#include "recording/request_codec.h"

#define MOST_SHARES 60

/* An interval that took long, because the recorder was held up, must not look like a burst. */
static uint64_t share_count(const struct usage_interval *interval)
{
    uint64_t seconds = (interval->to_ns - interval->from_ns + NS_PER_SEC / 2) / NS_PER_SEC;

    return max_u64(1, min_u64(seconds, MOST_SHARES));
}

static int64_t share_time_ns(const struct usage_interval *interval, uint64_t share)
{
    uint64_t length_ns = (interval->to_ns - interval->from_ns) / share_count(interval);

    return (int64_t)(interval->from_ns + share * length_ns + length_ns / 2) + interval->origin_ns;
}

int64_t batch_usage_time_ns(const struct usage_interval *interval, bool is_last)
{
    return share_time_ns(interval, is_last ? share_count(interval) - 1 : 0);
}

static void add_counter(struct batch *batch, unsigned layer, const struct chunk_entry *entry)
{
    if (entry->weight &&
        !(batch_has_room(batch) && batch_append(batch, &batch->layers[layer], entry)))
        batch_count_drop(batch, entry->unix_ns);
}

/* `entry` has the thread. Each of `values` goes under its index. */
static void share_out(struct batch *batch, unsigned layer, const struct usage_interval *interval,
                      struct chunk_entry entry, const uint64_t *values, size_t count)
{
    uint64_t shares = share_count(interval);

    for (uint64_t share = 0; share < shares; share++) {
        entry.unix_ns = share_time_ns(interval, share);
        for (entry.stack = 0; entry.stack < count; entry.stack++) {
            entry.weight = values[entry.stack] / shares + (share < values[entry.stack] % shares);
            add_counter(batch, layer, &entry);
        }
    }
}

static uint32_t copy_process(struct batch *batch, const struct process_usage *usage)
{
    return batch_copy_thread(batch, &usage->process, usage->process.comm, usage->uid);
}

static void add_process(struct batch *batch, const struct usage_interval *interval,
                        const struct process_usage *usage)
{
    uint64_t before_kib = usage->resident_before_bytes / KIB,
             after_kib = usage->resident_after_bytes / KIB;
    uint64_t values[USAGE_KEY_LIMIT] = {0}, any = before_kib != after_kib;

    for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++)
        any |= values[i] = usage->counts.of[i];
    values[RESIDENT_GROWN_KIB] = after_kib - min_u64(before_kib, after_kib);
    values[RESIDENT_SHRUNK_KIB] = before_kib - min_u64(before_kib, after_kib);
    if (any)
        share_out(
            batch, LAYER_USAGE, interval,
            (struct chunk_entry){.thread = batch_has_room(batch) ? copy_process(batch, usage) : 0},
            values, USAGE_KEY_LIMIT);
}

void batch_add_usage(struct batch *batch, const struct usage_interval *interval)
{
    for (size_t i = 0; i < interval->process_count; i++)
        add_process(batch, interval, &interval->processes[i]);
    for (size_t i = 0; interval->devices && i < interval->devices->count; i++) {
        const struct device *device = &interval->devices->list[i];

        if (!device_is_listed(device, false))
            continue;

        uint32_t name = batch_copy_name(
            batch, device->is_virtual ? NAME_VIRTUAL_DEVICE : NAME_DEVICE, device->name);
        share_out(batch, LAYER_DEVICES, interval, (struct chunk_entry){.thread = name},
                  device->interval.of, DEVICE_COUNTER_COUNT);
    }
}

void batch_add_residents(struct batch *batch, const struct usage_interval *interval,
                         int64_t unix_ns)
{
    if (!batch_has_room(batch) ||
        ARRAY_RESERVE(batch->residents, batch->residents_capacity, batch->residents_count + 1)) {
        batch_count_drop(batch, unix_ns);
        return;
    }

    struct batch_residents *list = &batch->residents[batch->residents_count++];
    list->unix_ns = round_down(clamp_time(unix_ns), NS_PER_US);
    for (size_t i = 0; i < interval->process_count; i++) {
        const struct process_usage *usage = &interval->processes[i];
        struct chunk_entry size = {.weight = usage->resident_before_bytes / KIB};

        size.thread = size.weight ? copy_process(batch, usage) : 0;
        batch->is_out_of_memory |= size.weight && !batch_append(batch, &list->sizes, &size);
    }
}

void batch_add_kill(struct batch *batch, const struct oom_kill *kill)
{
    struct chunk_entry entry = {
        .thread = batch_copy_thread(batch, &kill->process, kill->process.comm, UNKNOWN_UID),
        .weight = kill->resident_bytes,
        .unix_ns = kill->unix_ns,
    };

    if (!batch_append(batch, &batch->kills, &entry))
        batch_count_drop(batch, kill->unix_ns);
}

static uint32_t copy_label(struct batch *batch, enum request_protocol protocol,
                           enum request_role role, const char *label)
{
    return batch_copy_name(batch, NAME_FIRST_LABEL + protocol * REQUEST_ROLE_COUNT + role, label);
}

void batch_add_request(struct batch *batch, const struct stacks *source,
                       const struct request *request, const struct sample_process *process)
{
    struct out *bytes = &batch->request_bytes;
    uint32_t stacks[REQUEST_STACK_SLOTS];

    if (!batch_has_room(batch) ||
        ARRAY_RESERVE(batch->requests, batch->request_capacity, batch->request_count + 1)) {
        batch_count_drop(batch, request->unix_ns);
        return;
    }

    struct batch_request *copy = &batch->requests[batch->request_count++];
    size_t start_bytes = bytes->size_bytes;
    copy->unix_ns = request->unix_ns;
    copy->thread = batch_copy_thread(batch, process, process->comm, UNKNOWN_UID);
    copy->label = copy_label(batch, request->protocol, request->role, request->label);
    request_put_head(bytes, request);
    copy->head_bytes = bytes->size_bytes - start_bytes;
    copy->stack_count = request_put_explanation(bytes, request, stacks);
    copy->explanation_bytes = bytes->size_bytes - start_bytes - copy->head_bytes;
    for (size_t i = 0; i < copy->stack_count; i++)
        stacks[i] = stacks[i] ? batch_copy_stack(batch, source, stacks[i]) : 0;
    out_bytes(&batch->request_stacks, stacks, copy->stack_count * sizeof(stacks[0]));
    batch->is_out_of_memory |=
        !copy->thread || !copy->label || bytes->error || batch->request_stacks.error;
}

void batch_add_request_sum(struct batch *batch, const struct request_sum *sum, int64_t unix_ns)
{
    const struct histogram *durations = &sum->durations_ns;
    uint64_t label =
        batch_has_room(batch) ? copy_label(batch, sum->protocol, sum->role, sum->label) : 0;

    add_counter(batch, LAYER_REQUESTS,
                &(struct chunk_entry){label, REQUESTS_FAILED, sum->errors, .unix_ns = unix_ns});
    add_counter(
        batch, LAYER_REQUESTS,
        &(struct chunk_entry){label, REQUESTS_TOTAL_NS, durations->sum, .unix_ns = unix_ns});
    for (unsigned i = 0; i < durations->bucket_count; i++)
        add_counter(batch, LAYER_REQUESTS,
                    &(struct chunk_entry){label,
                                          REQUESTS_FIRST_BUCKET + durations->first_bucket + i,
                                          durations->buckets[i], .unix_ns = unix_ns});
}

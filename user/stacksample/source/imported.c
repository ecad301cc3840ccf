#include "stacksample/source/imported.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "core/log.h"
#include "core/target_options.h"

/* So that sums of weights stay within 63 bits. */
#define MOST_TOTAL_WEIGHT 4e18

/* Threads of no known PID are told apart by name. A process is named after its first thread. */
static int list_processes(struct imported *imported)
{
    const struct import *import = imported->import;
    struct table *numbers = table_new(2 * sizeof(uint32_t), sizeof(uint32_t));
    size_t i = 0;

    imported->processes = calloc(import->thread_count + 1, sizeof(*imported->processes));
    imported->process_of_thread = calloc(import->thread_count + 1, sizeof(uint32_t));
    if (!numbers || !imported->processes || !imported->process_of_thread) {
        table_free(numbers);
        return log_no_memory();
    }
    for (; i < import->thread_count; i++) {
        const struct import_thread *thread = &import->threads[i];
        const char *name = stacks_name(import->model->stacks, thread->name);
        uint32_t *id =
            table_insert(numbers, (uint32_t[]){thread->pid, thread->pid ? 0 : thread->name});

        if (!id)
            break;
        if (!*id) {
            *id = (uint32_t)++imported->process_count;
            imported->processes[*id - 1] = (struct recording_process){
                .id = *id, .pid = thread->pid, .comm = name, .cmdline = "", .cgroup = ""};
        }
        if (thread->tid == thread->pid)
            imported->processes[*id - 1].comm = name;
        imported->process_of_thread[i] = *id - 1;
    }
    table_free(numbers);
    return i < import->thread_count ? log_no_memory() : 0;
}

static void describe(struct imported *imported)
{
    const struct profile *model = imported->import->model;
    struct recording_span *span = &imported->span;

    *span = (struct recording_span){
        .from_ns = model->from_ns,
        .to_ns = model->from_ns + (int64_t)(model->recorded_ns ? model->recorded_ns : NS_PER_SEC),
        .modes = 1U << model->mode,
        .hertz = model->hertz,
        .host = "",
    };
    imported->info = (struct recording_info){.from_ns = span->from_ns,
                                             .to_ns = span->to_ns,
                                             .modes = span->modes,
                                             .spans = span,
                                             .span_count = 1};
}

struct imported *imported_read(int fd, const char *name, const struct import_options *options)
{
    struct imported *imported = calloc(1, sizeof(*imported));
    struct import_options with_stacks = *options;

    if (imported && !options->stacks)
        with_stacks.stacks = imported->own_stacks = stacks_new();
    if (!imported || !with_stacks.stacks) {
        close(fd);
        free(imported);
        log_no_memory();
        return NULL;
    }
    imported->import = import_read(fd, name, &with_stacks);
    if (!imported->import || list_processes(imported)) {
        imported_free(imported);
        return NULL;
    }
    describe(imported);
    return imported;
}

void imported_free(struct imported *imported)
{
    if (!imported)
        return;
    import_free(imported->import);
    free(imported->processes);
    free(imported->process_of_thread);
    stacks_free(imported->own_stacks);
    free(imported);
}

static bool keeps_times(const struct import *import)
{
    return import->has_times && import->options.keeps_times;
}

struct imported_cursor imported_start(const struct imported *imported,
                                      const struct recording_query *query)
{
    const struct import *import = imported->import;
    size_t low = 0, high = keeps_times(import) ? import->sample_count : 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (import->samples[middle].time_ns < query->from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct imported_cursor){imported, query,
                                    .next = query->mode == import->model->mode ? low : SIZE_MAX};
}

static bool matches(const struct recording_query *query, const struct stacks *stacks,
                    const struct recording_row *row)
{
    return row->unix_ns >= query->from_ns && !query->cgroup &&
           (!query->pid_count ||
            pid_is_listed(query->pids, query->pid_count, (pid_t)row->process->pid)) &&
           (!query->comm || !strcmp(query->comm, row->process->comm) ||
            !strcmp(query->comm, stacks_name(stacks, row->thread_name)));
}

bool imported_next(struct imported_cursor *cursor)
{
    const struct imported *imported = cursor->imported;
    const struct import *import = imported->import;

    while (cursor->next < import->sample_count) {
        const struct import_sample *sample = &import->samples[cursor->next++];
        double weight = sample->value * (double)import->model->unit_weight;

        cursor->value = sample->value;
        cursor->row = (struct recording_row){
            .unix_ns = keeps_times(import) ? sample->time_ns : imported->info.from_ns,
            .weight_ns = (uint64_t)llround(fmin(weight, MOST_TOTAL_WEIGHT)),
            .process = &imported->processes[imported->process_of_thread[sample->thread]],
            .thread_name = import->threads[sample->thread].name,
            .stack = sample->stack,
            .tid = import->threads[sample->thread].tid,
        };
        if (cursor->row.unix_ns >= cursor->query->to_ns)
            break;
        if (matches(cursor->query, import->model->stacks, &cursor->row))
            return true;
    }
    return false;
}

struct profile *imported_model(const struct imported *imported, const struct recording_query *query)
{
    const struct recording_info *info = &imported->info;
    const struct profile *whole = imported->import->model;
    struct profile *model = profile_new_like(whole, whole->stacks);
    int64_t from_ns = query->from_ns > info->from_ns ? query->from_ns : info->from_ns;
    int64_t to_ns = query->to_ns < info->to_ns ? query->to_ns : info->to_ns;

    if (model && keeps_times(imported->import) && from_ns < to_ns) {
        model->recorded_ns = (uint64_t)(to_ns - from_ns);
        model->from_ns = whole->to_ns ? from_ns : 0;
        model->to_ns = whole->to_ns ? to_ns : 0;
    }
    return model;
}

void imported_heat(const struct imported *imported, const struct recording_query *query,
                   uint64_t step_ns, struct recording_bucket *buckets, size_t count)
{
    memset(buckets, 0, count * sizeof(*buckets));
    for (struct imported_cursor at = imported_start(imported, query); imported_next(&at);) {
        uint64_t bucket = ((uint64_t)at.row.unix_ns - (uint64_t)query->from_ns) / step_ns;

        if (bucket < count)
            buckets[bucket].weight_ns += at.row.weight_ns;
    }
}

static int compare_process_weights(const void *left, const void *right)
{
    const struct recording_process *a = left, *b = right;

    return a->weight_ns != b->weight_ns ? compare_u64(b->weight_ns, a->weight_ns)
                                        : compare_u64(a->id, b->id);
}

int imported_processes(const struct imported *imported, const struct recording_query *query,
                       struct recording_process **processes, size_t *count)
{
    struct recording_process *all = calloc(imported->process_count + 1, sizeof(*all));

    *processes = all;
    *count = 0;
    if (!all)
        return log_no_memory();
    memcpy(all, imported->processes, imported->process_count * sizeof(*all));
    for (struct imported_cursor at = imported_start(imported, query); imported_next(&at);)
        all[at.row.process->id - 1].weight_ns += at.row.weight_ns;
    qsort(all, imported->process_count, sizeof(*all), compare_process_weights);
    while (all[*count].weight_ns)
        ++*count;
    return 0;
}

/* The rows of one step, in the order in which they came. */
struct step_rows {
    struct table *numbers;
    struct recording_row *rows;
    size_t count, capacity;
};

static int add_to_step(struct step_rows *step, const struct recording_row *row)
{
    uint32_t key[3] = {(uint32_t)row->process->id, row->thread_name, row->stack};
    size_t *number = table_insert(step->numbers, key);

    if (!number || ARRAY_RESERVE(step->rows, step->capacity, step->count + 1))
        return log_no_memory();
    if (*number) {
        step->rows[*number - 1].weight_ns += row->weight_ns;
    } else {
        step->rows[step->count++] = *row;
        *number = step->count;
    }
    return 0;
}

static int end_step(struct step_rows *step, recording_visit *visit, void *context)
{
    int result = 0;

    for (size_t i = 0; !result && i < step->count; i++)
        result = visit(context, &step->rows[i]);
    table_clear(step->numbers);
    step->count = 0;
    return result;
}

int imported_scan(const struct imported *imported, const struct recording_query *query,
                  uint64_t step_ns, recording_visit *visit, void *context)
{
    struct step_rows step = {.numbers = table_new(3 * sizeof(uint32_t), sizeof(size_t))};
    int result = 0;

    if (!step.numbers)
        return log_no_memory();
    for (struct imported_cursor at = imported_start(imported, query);
         !result && imported_next(&at);) {
        if (!step_ns) {
            result = visit(context, &at.row);
            continue;
        }
        at.row.unix_ns -= (int64_t)((uint64_t)at.row.unix_ns % step_ns);
        if (step.count && step.rows->unix_ns != at.row.unix_ns)
            result = end_step(&step, visit, context);
        if (!result)
            result = add_to_step(&step, &at.row);
    }
    if (!result)
        result = end_step(&step, visit, context);
    table_free(step.numbers);
    free(step.rows);
    return result;
}

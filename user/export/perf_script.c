/*
 * Readers count events and ignore their weights, so a wait becomes one event for each period. What
 * is not time has no such period, and each event gives its own.
 */
#include "export/perf_script.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"

const char *const perf_script_event_names[MODE_COUNT] = {
    [MODE_CPU] = "cpu-clock",   [MODE_OFFCPU] = "offcpu-time", [MODE_STALL] = "stall-time",
    [MODE_WALL] = "wall-clock", [MODE_MEMORY] = "held-bytes",  [MODE_FAULTS] = "fault-bytes",
};

static void write_thread_name(struct out *out, const char *name)
{
    size_t length = 0;

    /* Readers take these for a comment, a frame or the end of the time. */
    for (; *name == '#' || *name == ' '; name++, length++)
        out_char(out, '_');
    while (*name) {
        size_t part = strcspn(name, ":");
        bool ends_field = name[part] && (name[part + 1] == ' ' || !name[part + 1]);

        escape_text(out, name, part);
        if (name[part])
            out_char(out, ends_field ? '_' : ':');
        part += name[part] != '\0';
        name += part;
        length += part;
    }
    /* speedscope wants two characters. */
    out_str(out, !length ? "[unknown]" : length == 1 ? " " : "");
}

static void write_frame(struct out *out, const struct stacks *stacks, const struct frame *frame)
{
    const char *name = stacks_name(stacks, frame->name);
    const char *module = stacks_name(stacks, frame->module);

    if (frame->kind == FRAME_INLINED)
        module = "inlined";
    else if (frame->kind == FRAME_KERNEL)
        module = "[kernel.kallsyms]";
    else if (!*module)
        module = frame->file ? stacks_name(stacks, frame->file) : "[unknown]";
    out_str(out, "\t0 ");
    escape_text(out, name, strlen(name));
    out_str(out, " (");
    /* Readers find the object by its brackets, and some allow no space in it. */
    while (*module) {
        size_t part = strcspn(module, " ()");

        escape_text(out, module, part);
        module += part;
        if (*module) {
            out_char(out, '_');
            module++;
        }
    }
    out_str(out, ")\n");
}

/* The length of time that one event stands for, or 0 if each has its own period. */
static int64_t period_ns_of(const struct profile *model)
{
    if (model->unit == PROFILE_SAMPLES)
        return (int64_t)model->unit_ns;
    return model->hertz ? (int64_t)(NS_PER_SEC / model->hertz) : 0;
}

static void write_event(const struct perf_script_writer *writer,
                        const struct perf_script_sample *sample)
{
    const struct profile *model = writer->model;
    const char *event = model->measure ? model->measure : perf_script_event_names[model->mode];
    uint64_t time_us = (uint64_t)sample->time_ns / NS_PER_US;
    struct out *out = writer->out;
    size_t depth;
    const uint32_t *frames = stacks_stack(model->stacks, sample->stack, &depth);

    write_thread_name(out, stacks_name(model->stacks, sample->thread_name));
    out_printf(out, " %u/%u [%03u] %" PRIu64 ".%06" PRIu64 ": ", sample->pid, sample->tid,
               sample->cpu, time_us / 1000000, time_us % 1000000);
    if (!period_ns_of(model))
        out_printf(out, "%10" PRIu64 " ",
                   sample->weight / (model->unit == PROFILE_COUNTS ? model->unit_weight : 1));
    escape_text(out, event, strcspn(event, " "));
    out_str(out, ":\n");
    while (depth--)
        write_frame(out, model->stacks, stacks_frame(model->stacks, frames[depth]));
    out_char(out, '\n');
}

static int compare_times(const void *left, const void *right)
{
    const struct perf_script_sample *a = left, *b = right;

    return a->time_ns == b->time_ns  ? compare_u64(a->tid, b->tid)
           : a->time_ns < b->time_ns ? -1
                                     : 1;
}

static void release(struct perf_script_writer *writer, int64_t before_ns)
{
    size_t count = 0;

    if (!writer->held_count)
        return;
    qsort(writer->held, writer->held_count, sizeof(*writer->held), compare_times);
    while (count < writer->held_count && writer->held[count].time_ns < before_ns)
        write_event(writer, &writer->held[count++]);
    writer->held_count -= count;
    memmove(writer->held, writer->held + count, writer->held_count * sizeof(*writer->held));
}

int perf_script_add(struct perf_script_writer *writer, const struct perf_script_sample *sample)
{
    struct perf_script_sample event = *sample;
    int64_t period_ns = period_ns_of(writer->model);

    if (!period_ns) {
        write_event(writer, sample);
        return 0;
    }
    if (sample->time_ns >= writer->next_release_ns) {
        release(writer, sample->time_ns);
        writer->next_release_ns = sample->time_ns + (int64_t)NS_PER_SEC;
    }
    writer->owed_ns += (int64_t)sample->weight;
    for (; 2 * writer->owed_ns >= period_ns; writer->owed_ns -= period_ns) {
        if (ARRAY_RESERVE(writer->held, writer->held_capacity, writer->held_count + 1))
            return -ENOMEM;
        writer->held[writer->held_count++] = event;
        event.time_ns += period_ns;
    }
    return 0;
}

void perf_script_finish(struct perf_script_writer *writer)
{
    release(writer, INT64_MAX);
    free(writer->held);
}

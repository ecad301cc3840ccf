/* Readers count events and ignore their weights, so a wait becomes one event for each period. */
#include "export/perf_script.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/log.h"

#define OUTPUT_FAILED 1

struct writer {
    struct out *out;
    const struct stacks *stacks;
    const char *event_name;
    int64_t period_ns, owed_ns;
    /* A wait's events lie among those of later rows, so they are held until their turn. */
    struct recording_row *held;
    size_t held_count, held_capacity;
    int64_t next_release_ns;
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
        module = "[unknown]";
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

static void write_event(const struct writer *writer, const struct recording_row *row)
{
    uint64_t unix_us = (uint64_t)row->unix_ns / NS_PER_US;
    size_t depth;
    const uint32_t *frames = stacks_stack(writer->stacks, row->stack, &depth);

    write_thread_name(writer->out, stacks_name(writer->stacks, row->thread_name));
    out_printf(writer->out, " %u/%u [%03u] %" PRIu64 ".%06" PRIu64 ": %s:\n", row->process->pid,
               row->tid, row->cpu, unix_us / 1000000, unix_us % 1000000, writer->event_name);
    while (depth--)
        write_frame(writer->out, writer->stacks, stacks_frame(writer->stacks, frames[depth]));
    out_char(writer->out, '\n');
}

static int compare_times(const void *left, const void *right)
{
    const struct recording_row *a = left, *b = right;

    return a->unix_ns == b->unix_ns  ? compare_u64(a->tid, b->tid)
           : a->unix_ns < b->unix_ns ? -1
                                     : 1;
}

static void release(struct writer *writer, int64_t before_ns)
{
    size_t count = 0;

    if (!writer->held_count)
        return;
    qsort(writer->held, writer->held_count, sizeof(*writer->held), compare_times);
    while (count < writer->held_count && writer->held[count].unix_ns < before_ns)
        write_event(writer, &writer->held[count++]);
    writer->held_count -= count;
    memmove(writer->held, writer->held + count, writer->held_count * sizeof(*writer->held));
}

static int take_row(void *context, const struct recording_row *row)
{
    struct writer *writer = context;
    struct recording_row event = *row;

    if (row->unix_ns >= writer->next_release_ns) {
        release(writer, row->unix_ns);
        writer->next_release_ns = row->unix_ns + (int64_t)NS_PER_SEC;
    }
    writer->owed_ns += (int64_t)row->weight_ns;
    for (; 2 * writer->owed_ns >= writer->period_ns; writer->owed_ns -= writer->period_ns) {
        if (ARRAY_RESERVE(writer->held, writer->held_capacity, writer->held_count + 1))
            return log_no_memory();
        writer->held[writer->held_count++] = event;
        event.unix_ns += writer->period_ns;
    }
    return writer->out->error ? OUTPUT_FAILED : 0;
}

int perf_script_write(struct out *out, struct recording *recording,
                      const struct recording_query *query)
{
    static const char *const event_names[MODE_COUNT] = {"cpu-clock", "offcpu-time", "stall-time",
                                                        "wall-clock"};
    struct writer writer = {
        .out = out,
        .stacks = recording_stacks(recording),
        .event_name = event_names[query->mode],
        .period_ns = (int64_t)(NS_PER_SEC / recording_hertz(recording, query, NULL)),
    };
    int error = recording_scan(recording, query, 0, take_row, &writer);

    if (!error)
        release(&writer, INT64_MAX);
    free(writer.held);
    return error < 0 ? error : 0;
}

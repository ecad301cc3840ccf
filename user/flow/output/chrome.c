/*
 * The Trace Event format, for Perfetto and speedscope. A call is one complete event, written when
 * it ends, so a lost entry or exit cannot unbalance a thread.
 */
#include <inttypes.h>

#include "calls/constants.h"
#include "calls/structs.h"
#include "core/escape.h"
#include "flow/output/writer.h"

struct chrome_writer {
    struct writer base;
    uint64_t count;
    struct out name;
};

static void write_microseconds(struct out *out, const char *field, uint64_t value_ns)
{
    out_str(out, field);
    out_u64(out, value_ns / NS_PER_US);
    out_char(out, '.');
    out_u64_padded(out, value_ns % NS_PER_US, 3, '0');
}

/* A goroutine moves between threads, so it gets a track of its own, numbered above every TID. */
static uint32_t track_of(const struct event *event)
{
    uint64_t goroutine = event->call ? event->call->point.goroutine : 0;

    return goroutine ? 1U << 30 | (uint32_t)(goroutine / 32 % (1U << 30)) : event->tid;
}

/* Leaves the object open. The name is the one in `writer->name`. */
static void begin_event(struct chrome_writer *writer, char phase, const struct event *event,
                        uint64_t mono_ns)
{
    struct out *out = writer->base.options.out;

    out_str(out, writer->count++ ? ",\n{\"ph\":\"" : "{\"traceEvents\":[\n{\"ph\":\"");
    out_char(out, phase);
    out_str(out, "\",\"name\":");
    escape_json(out, writer->name.data, writer->name.size_bytes);
    out_printf(out, ",\"cat\":\"%s\",\"pid\":%u,\"tid\":%u",
               event->call ? call_kind_name(event->call->kind) : "process", event->pid,
               track_of(event));
    write_microseconds(out, ",\"ts\":", mono_ns);
}

static void write_call(struct chrome_writer *writer, const struct event *end)
{
    struct out *out = writer->base.options.out;
    const struct call *call = end->call;
    uint64_t start_ns = end->mono_ns - end->duration_ns, id = writer->count;
    /* Complete events must nest. Requests that do not are asynchronous events. */
    bool is_async =
        call->kind == KIND_BLOCK &&
        (end->type == EVENT_ABANDON || (end->flags & (OUTLIVED_CALLER | OVERLAPS_SIBLING)));

    out_str(&writer->name, call->kind == KIND_BLOCK ? "block " : "");
    out_str(&writer->name, call->name);
    if (is_async) {
        begin_event(writer, 'b', end, start_ns);
        out_printf(out, ",\"id\":%" PRIu64 "}", id);
        begin_event(writer, 'e', end, end->mono_ns);
        out_printf(out, ",\"id\":%" PRIu64, id);
    } else {
        begin_event(writer, 'X', end, start_ns);
        write_microseconds(out, ",\"dur\":", end->duration_ns);
    }
    out_printf(out, ",\"args\":{\"cpu\":%u", end->cpu);
    write_json_call_fields(out, call);
    if (end->flags & HAS_RESULT)
        out_printf(out, ",\"ret\":%" PRId64, end->value);
    out_str(out, end->type == EVENT_ABANDON ? ",\"unfinished\":true" : "");
    out_str(out, end->flags & BEGAN_EARLIER ? ",\"began_earlier\":true" : "");
    out_str(out, end->flags & WAS_UNWOUND ? ",\"unwound\":true}}" : "}}");
}

static void write_raw(struct out *out, const char *text, size_t size_bytes)
{
    out_bytes(out, text, size_bytes);
}

static void name_process(struct chrome_writer *writer, const struct event *exec)
{
    struct out *out = writer->base.options.out;

    out_str(&writer->name, "process_name");
    begin_event(writer, 'M', exec, 0);
    writer->name.size_bytes = 0;
    write_words(&writer->name, exec->text, exec->text_bytes, " ", write_raw);
    out_str(out, ",\"args\":{\"name\":");
    escape_json(out, writer->name.data, writer->name.size_bytes);
    out_str(out, "}}");
    writer->name.size_bytes = 0;
}

static void write_note(struct chrome_writer *writer, const struct event *event)
{
    struct out *name = &writer->name;

    if (event->type == EVENT_FORK) {
        out_printf(name, "fork %" PRId64, event->value);
    } else if (event->type == EVENT_EXEC) {
        name_process(writer, event);
        out_str(name, "exec");
    } else if (event->type == EVENT_PROCESS_EXIT) {
        write_wait_status(name, (int)event->value);
    } else if (event->type == EVENT_SIGNAL) {
        write_signal(name, (uint64_t)event->value);
    } else {
        out_printf(name, "lost %" PRId64 " events on CPU %u", event->value, event->cpu);
    }
    begin_event(writer, 'i', event, event->mono_ns);
    out_str(writer->base.options.out,
            event->type == EVENT_LOST ? ",\"s\":\"g\"}" : ",\"s\":\"t\"}");
}

static void take(void *context, const struct event *event)
{
    struct chrome_writer *writer = context;

    writer->name.size_bytes = 0;
    if (event->type == EVENT_EXIT || event->type == EVENT_ABANDON)
        write_call(writer, event);
    else if (event->type != EVENT_ENTER && event->type < EVENT_ABANDON)
        write_note(writer, event);
}

static void finish(void *context, const struct closing_counts *counts)
{
    struct chrome_writer *writer = context;
    struct out *out = writer->base.options.out;
    char origin[DATETIME_TEXT_BYTES];

    *put_rfc3339(origin, &writer->base.datetime,
                 wallclock_unix_ns(writer->base.options.wallclock, 0)) = '\0';
    out_str(out, writer->count ? "\n" : "{\"traceEvents\":[\n");
    out_printf(out, "],\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin\":\"%s\",", origin);
    write_json_counts(out, counts);
    out_str(out, "}}\n");
}

static void release(void *context)
{
    out_free(&((struct chrome_writer *)context)->name);
}

struct writer *chrome_writer_new(const struct writer_options *options)
{
    struct chrome_writer *writer = writer_allocate(sizeof(*writer), options);

    if (!writer)
        return NULL;
    writer->base.take = take;
    writer->base.finish = finish;
    writer->base.release = release;
    writer->name = OUT_MEMORY;
    return &writer->base;
}

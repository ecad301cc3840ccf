/*
 * The Trace Event format, for Perfetto and speedscope. A call is one complete event, written when
 * it ends, so a lost entry or exit cannot unbalance a thread.
 */
#include <inttypes.h>

#include "calls/structs.h"
#include "flow/output/thread_names.h"
#include "flow/output/why.h"
#include "flow/output/writer.h"

struct chrome_writer {
    struct writer base;
    struct json json;
    uint64_t count;
    struct out name;
    struct thread_names names;
};

static void write_microseconds(struct json *json, const char *key, uint64_t value_ns)
{
    json_u64(json, key, value_ns / NS_PER_US);
    out_char(json->out, '.');
    out_u64_padded(json->out, value_ns % NS_PER_US, 3, '0');
}

/* A goroutine moves between threads, so it gets a track of its own, numbered above every TID. */
static uint32_t track_of(const struct event *event)
{
    uint64_t goroutine = event->call ? event->call->point.goroutine : 0;

    return goroutine ? 1U << 30 | (uint32_t)(goroutine / 32 % (1U << 30)) : event->tid;
}

/* Leaves the object open. The name is the one in `writer->name`. */
static void begin_event(struct chrome_writer *writer, const char *phase, const struct event *event,
                        uint64_t mono_ns)
{
    struct json *json = &writer->json;

    writer->count++;
    json_raw(json, NULL, "\n", 1);
    json->needs_comma = false;
    json_open(json, NULL);
    json_string(json, "ph", phase);
    json_text(json, "name", writer->name.data, writer->name.size_bytes);
    json_string(json, "cat", event->call ? call_kind_name(event->call->kind) : "process");
    json_u64(json, "pid", event->pid);
    json_u64(json, "tid", track_of(event));
    write_microseconds(json, "ts", mono_ns);
}

static void write_details(struct json *json, const struct event *end)
{
    json_open(json, "args");
    json_u64(json, "cpu", end->cpu);
    write_json_call_fields(json, end->call);
    if (end->flags & HAS_RESULT)
        json_i64(json, "ret", end->value);
    if (end->text)
        json_text(json, "result", end->text, end->text_bytes);
    if (end->type != EVENT_EXIT)
        json_bool(json, "unfinished", true);
    if (end->flags & BEGAN_EARLIER)
        json_bool(json, "began_earlier", true);
    if (end->flags & WAS_UNWOUND)
        json_bool(json, "unwound", true);
    if (end->call->has_explanation)
        write_explanation_json(json, end);
    json_close(json);
}

static void write_call(struct chrome_writer *writer, const struct event *end)
{
    struct json *json = &writer->json;
    const struct call *call = end->call;
    uint64_t start_ns = end->mono_ns - end->duration_ns, id = writer->count;
    /* Complete events must nest. Requests that do not are asynchronous events. */
    bool is_async =
        call->kind == KIND_BLOCK &&
        (end->type != EVENT_EXIT || (end->flags & (OUTLIVED_CALLER | OVERLAPS_SIBLING)));

    out_str(&writer->name, call->kind == KIND_BLOCK ? "block " : "");
    out_str(&writer->name, call->name);
    if (is_async) {
        begin_event(writer, "b", end, start_ns);
        json_u64(json, "id", id);
        json_close(json);
        begin_event(writer, "e", end, end->mono_ns);
        json_u64(json, "id", id);
    } else {
        begin_event(writer, "X", end, start_ns);
        write_microseconds(json, "dur", end->duration_ns);
    }
    write_details(json, end);
    json_close(json);
}

static void write_raw(struct out *out, const char *text, size_t size_bytes)
{
    out_bytes(out, text, size_bytes);
}

/* Names a process or a thread, by words with NULs between them. */
static void write_metadata(struct chrome_writer *writer, const char *what,
                           const struct event *event, const char *words, size_t size_bytes)
{
    struct event of_thread = {.pid = event->pid, .tid = event->tid};

    out_str(&writer->name, what);
    begin_event(writer, "M", &of_thread, 0);
    writer->name.size_bytes = 0;
    write_words(&writer->name, words, size_bytes, " ", write_raw);
    json_open(&writer->json, "args");
    json_text(&writer->json, "name", writer->name.data, writer->name.size_bytes);
    json_close(&writer->json);
    json_close(&writer->json);
    writer->name.size_bytes = 0;
}

static void write_note(struct chrome_writer *writer, const struct event *event)
{
    struct out *name = &writer->name;
    bool is_global = event->type == EVENT_LOST || event->type == EVENT_PROBES_OFF;

    if (event->type == EVENT_FORK) {
        out_printf(name, "fork %" PRId64, event->value);
    } else if (event->type == EVENT_EXEC) {
        write_metadata(writer, "process_name", event, event->text, event->text_bytes);
        out_str(name, "exec");
    } else if (event->type == EVENT_PROCESS_EXIT) {
        write_wait_status(name, (int)event->value);
    } else if (event->type == EVENT_SIGNAL) {
        write_signal(name, (uint64_t)event->value);
    } else if (event->type == EVENT_USDT) {
        out_str(name, event->name);
    } else if (event->type == EVENT_PROBES_OFF) {
        out_printf(name, "probes taken off %s", event->name);
    } else {
        out_printf(name, "lost %" PRId64 " events on CPU %u", event->value, event->cpu);
    }
    begin_event(writer, "i", event, event->mono_ns);
    json_string(&writer->json, "s", is_global ? "g" : "t");
    if (event->type == EVENT_USDT) {
        json_open(&writer->json, "args");
        json_text(&writer->json, "args", event->text, event->text_bytes);
        json_close(&writer->json);
    }
    json_close(&writer->json);
}

static void begin_file(struct chrome_writer *writer)
{
    if (writer->json.out)
        return;
    writer->json.out = writer->base.options.out;
    json_open(&writer->json, NULL);
    json_open_array(&writer->json, "traceEvents");
}

static void take(void *context, const struct event *event)
{
    struct chrome_writer *writer = context;

    begin_file(writer);
    writer->name.size_bytes = 0;
    if (thread_name_is_news(&writer->names, event))
        write_metadata(writer, "thread_name", event, event->comm, strlen(event->comm));
    if (event_ends_call(event))
        write_call(writer, event);
    else if (event->type == EVENT_PLUGIN)
        event->plugin->write_chrome(&writer->base, &writer->json, event);
    else if (!event->call && event->type < EVENT_PLUGIN)
        write_note(writer, event);
}

static void finish(void *context, const struct closing_counts *counts)
{
    struct chrome_writer *writer = context;
    struct json *json = &writer->json;

    begin_file(writer);
    out_char(json->out, '\n');
    json_close_array(json);
    json_string(json, "displayTimeUnit", "ns");
    json_open(json, "otherData");
    json_time(json, "origin", &writer->base.datetime,
              wallclock_unix_ns(writer->base.options.wallclock, 0));
    write_json_counts(json, counts);
    json_close(json);
    json_close_line(json);
}

static void release(void *context)
{
    struct chrome_writer *writer = context;

    out_free(&writer->name);
    thread_names_clear(&writer->names);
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

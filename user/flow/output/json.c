/* JSON Lines. */
#include <inttypes.h>
#include <sys/wait.h>

#include "core/escape.h"
#include "core/launch.h"
#include "flow/output/why.h"
#include "flow/output/writer.h"

static void write_request_fields(struct json *json, const struct call *call)
{
    const struct block_request *request = &call->request;

    json_string(json, "device", request->disk_name);
    json_string(json, "op", call->name);
    json_u64(json, "size_bytes", request->size_bytes);
    json_u64(json, "request", request->issued_ns);
    if (request->size_bytes)
        json_u64(json, "sector", request->sector);
    if (request->is_kernels)
        json_string(json, "issuer", request->issuer);
}

void write_json_call_fields(struct json *json, const struct call *call)
{
    const struct call_text *text = &call->text;

    if (call->kind == KIND_BLOCK)
        write_request_fields(json, call);
    else if (call->kind == KIND_SYSCALL || text->args.size_bytes)
        json_text(json, "args", text->args.data, text->args.size_bytes);
    if (text->fd >= 0)
        json_u64(json, "fd", (uint64_t)text->fd);
    if (text->path.size_bytes)
        json_text(json, "path", text->path.data, text->path.size_bytes);
    if (text->other_path.size_bytes)
        json_text(json, "other_path", text->other_path.data, text->other_path.size_bytes);
    if (call->file)
        json_string(json, "file", call->file);
    if (call->point.goroutine) {
        json_key(json, "goroutine");
        out_printf(json->out, "\"%#" PRIx64 "\"", (uint64_t)call->point.goroutine);
    }
}

static void write_call(struct json *json, struct call *call)
{
    if (!call->json.size_bytes) {
        struct json shared = {.out = &call->json};

        json_string(&shared, "kind", call_kind_name(call->kind));
        json_string(&shared, "name", call->name);
        write_json_call_fields(&shared, call);
    }
    json_raw(json, NULL, call->json.data, call->json.size_bytes);
}

static void write_when_and_where(struct json *json, struct writer *writer,
                                 const struct event *event)
{
    json_u64(json, "mono_ns", event->mono_ns);
    json_time(json, "time", &writer->datetime,
              wallclock_unix_ns(writer->options.wallclock, event->mono_ns));
    json_u64(json, "cpu", event->cpu);
    if (event->type == EVENT_LOST || event->type == EVENT_PROBES_OFF)
        return;
    json_u64(json, "pid", event->pid);
    json_u64(json, "tid", event->tid);
    if (event->comm[0] || event->type == EVENT_IN_CALL)
        json_string(json, "comm", event->comm);
}

static void write_outcome(struct json *json, const struct event *event)
{
    if (event->flags & IS_LOWER_BOUND)
        json_u64(json, "at_least_ns", event->duration_ns);
    else if (event->flags & HAS_DURATION)
        json_u64(json, "duration_ns", event->duration_ns);
    if (event->flags & HAS_RESULT)
        json_i64(json, "ret", event->value);
    if (event->text)
        json_text(json, "result", event->text, event->text_bytes);
    if (event_has_failed(event) && errno_name((int)-event->value))
        json_string(json, "errno", errno_name((int)-event->value));
    for (const struct event_remark *remark = event_remarks; remark->name; remark++)
        if (event->flags & remark->flag)
            json_bool(json, remark->name, true);
    if (event->probe_ns)
        json_u64(json, "probe_ns", event->probe_ns);
    if (event->call->has_explanation)
        write_explanation_json(json, event);
}

static void write_json_signal(struct json *json, int number)
{
    json_i64(json, "signal", number);
    json_raw(json, "signal_name", "\"", 1);
    write_signal(json->out, (uint64_t)number);
    out_char(json->out, '"');
}

static void write_note_details(struct json *json, const struct event *event)
{
    int status = (int)event->value;

    switch (event->type) {
    case EVENT_FORK:
        json_i64(json, "child", event->value);
        break;
    case EVENT_EXEC:
        json_open_array(json, "argv");
        write_words(json->out, event->text, event->text_bytes, ",", escape_json);
        json_close_array(json);
        if (event->flags & IS_CUT)
            json_bool(json, "truncated", true);
        break;
    case EVENT_PROCESS_EXIT:
        json_i64(json, "status", shell_status(status));
        if (!WIFEXITED(status))
            write_json_signal(json, WTERMSIG(status));
        if (event->duration_ns)
            json_u64(json, "wall_ns", event->duration_ns);
        break;
    case EVENT_SIGNAL:
        write_json_signal(json, (int)event->value);
        break;
    case EVENT_USDT:
        json_string(json, "name", event->name);
        json_text(json, "args", event->text, event->text_bytes);
        break;
    case EVENT_PROBES_OFF:
        json_string(json, "name", event->name);
        json_i64(json, "cpu_percent", event->value);
        break;
    default:
        json_i64(json, "count", event->value);
    }
    if (event->depth)
        json_u64(json, "depth", event->depth);
}

static void take(void *context, const struct event *event)
{
    struct writer *writer = context;
    struct json json = {.out = writer->options.out};

    if (event->type == EVENT_PLUGIN)
        event->plugin->write_json(writer, &json, event);
    if (event->type >= EVENT_PLUGIN)
        return;
    json_open(&json, NULL);
    json_string(&json, "type", event_type_names[event->type]);
    if (event->call)
        write_call(&json, event->call);
    write_when_and_where(&json, writer, event);
    if (!event->call) {
        write_note_details(&json, event);
    } else {
        json_u64(&json, "depth", event->depth);
        if (event->type != EVENT_ENTER)
            write_outcome(&json, event);
    }
    json_close_line(&json);
}

void write_json_counts(struct json *json, const struct closing_counts *counts)
{
    json_u64(json, "events", counts->events);
    json_u64(json, "lost", counts->lost);
    json_u64(json, "late", counts->late);
    json_u64(json, "skipped", counts->skipped);
    json_u64(json, "lost_other", counts->lost_other);
    json_u64(json, "hidden", counts->hidden);
}

void write_json_summary(void *context, const struct closing_counts *counts)
{
    struct json json = {.out = ((struct writer *)context)->options.out};

    json_open(&json, NULL);
    json_string(&json, "type", "summary");
    write_json_counts(&json, counts);
    json_close_line(&json);
}

struct writer *json_writer_new(const struct writer_options *options)
{
    struct writer *writer = writer_allocate(sizeof(*writer), options);

    if (writer) {
        writer->take = writer->format = take;
        writer->finish = write_json_summary;
    }
    return writer;
}

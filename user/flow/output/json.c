/* JSON Lines. */
#include <inttypes.h>
#include <sys/wait.h>

#include "calls/constants.h"
#include "core/digits.h"
#include "core/escape.h"
#include "core/launch.h"
#include "flow/output/writer.h"

#define NUMBERS_BYTES 320

static void write_string_field(struct out *out, const char *start, const char *text,
                               size_t size_bytes)
{
    out_str(out, start);
    escape_json(out, text, size_bytes);
}

static void write_request_fields(struct out *out, const struct call *call)
{
    const struct block_request *request = &call->request;

    write_string_field(out, ",\"device\":", request->disk_name, strlen(request->disk_name));
    out_printf(out, ",\"op\":\"%s\",\"size_bytes\":%u,\"request\":%" PRIu64, call->name,
               request->size_bytes, (uint64_t)request->issued_ns);
    if (request->size_bytes)
        out_printf(out, ",\"sector\":%" PRIu64, (uint64_t)request->sector);
    if (request->is_kernels)
        write_string_field(out, ",\"issuer\":", request->issuer, strlen(request->issuer));
}

void write_json_call_fields(struct out *out, const struct call *call)
{
    const struct call_text *text = &call->text;

    if (call->kind == KIND_SYSCALL)
        write_string_field(out, ",\"args\":", text->args.data, text->args.size_bytes);
    else if (call->kind == KIND_BLOCK)
        write_request_fields(out, call);
    if (text->fd >= 0) {
        out_str(out, ",\"fd\":");
        out_u64(out, (uint64_t)text->fd);
    }
    if (text->path.size_bytes)
        write_string_field(out, ",\"path\":", text->path.data, text->path.size_bytes);
    if (call->file)
        write_string_field(out, ",\"file\":", call->file, strlen(call->file));
    if (call->point.goroutine)
        out_printf(out, ",\"goroutine\":\"%#" PRIx64 "\"", (uint64_t)call->point.goroutine);
}

static void write_call(struct out *out, struct call *call)
{
    struct out *fields = &call->json;

    if (!fields->size_bytes) {
        out_str(fields, "\"kind\":\"");
        out_str(fields, call_kind_name(call->kind));
        write_string_field(fields, "\",\"name\":", call->name, strlen(call->name));
        write_json_call_fields(fields, call);
        out_char(fields, ',');
    }
    out_bytes(out, fields->data, fields->size_bytes);
}

static char *put_when_and_where(char *at, struct writer *writer, const struct event *event)
{
    at = put_u64(put_str(at, "\"mono_ns\":"), event->mono_ns);
    at = put_rfc3339(put_str(at, ",\"time\":\""), &writer->datetime,
                     wallclock_unix_ns(writer->options.wallclock, event->mono_ns));
    at = put_u64(put_str(at, "\",\"cpu\":"), event->cpu);
    if (event->type == EVENT_LOST)
        return at;
    at = put_u64(put_str(at, ",\"pid\":"), event->pid);
    return put_u64(put_str(at, ",\"tid\":"), event->tid);
}

static char *put_outcome(char *at, const struct event *event)
{
    at = put_u64(put_str(at, ",\"depth\":"), event->depth);
    if (event->flags & HAS_DURATION)
        at = put_u64(put_str(at, ",\"duration_ns\":"), event->duration_ns);
    if (event->flags & HAS_RESULT)
        at = put_i64(put_str(at, ",\"ret\":"), event->value);
    return at;
}

static void write_exit_details(struct out *out, const struct event *exit)
{
    if (exit->text)
        write_string_field(out, ",\"result\":", exit->text, exit->text_bytes);
    if (exit->call->kind != KIND_FUNCTION && is_error_result(exit->value) &&
        errno_name((int)-exit->value))
        out_printf(out, ",\"errno\":\"%s\"", errno_name((int)-exit->value));
    if (exit->flags & WAS_UNWOUND)
        out_str(out, ",\"unwound\":true");
    if (exit->flags & IS_TAIL_CALL)
        out_str(out, ",\"tail_call\":true");
    if (exit->flags & OUTLIVED_CALLER)
        out_str(out, ",\"outlived_call\":true");
    if (exit->flags & BEGAN_EARLIER)
        out_str(out, ",\"began_earlier\":true");
}

static void write_json_signal(struct out *out, int number)
{
    out_printf(out, ",\"signal\":%d,\"signal_name\":\"", number);
    write_signal(out, (uint64_t)number);
    out_char(out, '"');
}

static void write_note_details(struct out *out, const struct event *event)
{
    int status = (int)event->value;

    switch (event->type) {
    case EVENT_FORK:
        out_printf(out, ",\"child\":%" PRId64, event->value);
        break;
    case EVENT_EXEC:
        out_str(out, ",\"argv\":[");
        write_words(out, event->text, event->text_bytes, ",", escape_json);
        out_str(out, event->flags & IS_CUT ? "],\"truncated\":true" : "]");
        break;
    case EVENT_PROCESS_EXIT:
        out_printf(out, ",\"status\":%d", shell_status(status));
        if (!WIFEXITED(status))
            write_json_signal(out, WTERMSIG(status));
        break;
    case EVENT_SIGNAL:
        write_json_signal(out, (int)event->value);
        break;
    default:
        out_printf(out, ",\"count\":%" PRId64, event->value);
    }
}

static void take(void *context, const struct event *event)
{
    static const char *const notes[] = {
        [EVENT_FORK] = "fork",     [EVENT_EXEC] = "exec", [EVENT_PROCESS_EXIT] = "process_exit",
        [EVENT_SIGNAL] = "signal", [EVENT_LOST] = "lost",
    };
    struct writer *writer = context;
    struct out *out = writer->options.out;

    if (event->type >= EVENT_ABANDON)
        return;
    if (event->type == EVENT_ENTER)
        out_str(out, "{\"type\":\"enter\",");
    else if (event->type == EVENT_EXIT)
        out_str(out, "{\"type\":\"exit\",");
    else
        out_printf(out, "{\"type\":\"%s\",", notes[event->type]);
    if (event->call)
        write_call(out, event->call);

    char *at = out_reserve(out, NUMBERS_BYTES);
    if (!at)
        return;
    at = put_when_and_where(at, writer, event);
    out_commit(out, event->call ? put_outcome(at, event) : at);
    if (!event->call)
        write_note_details(out, event);
    else if (event->type == EVENT_EXIT)
        write_exit_details(out, event);
    out_bytes(out, "}\n", 2);
}

void write_json_counts(struct out *out, const struct closing_counts *counts)
{
    out_printf(out,
               "\"events\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"late\":%" PRIu64
               ",\"skipped\":%" PRIu64 ",\"lost_other\":%" PRIu64 ",\"hidden\":%" PRIu64,
               counts->events, counts->lost, counts->late, counts->skipped, counts->lost_other,
               counts->hidden);
}

void write_json_summary(void *context, const struct closing_counts *counts)
{
    struct out *out = ((struct writer *)context)->options.out;

    out_str(out, "{\"type\":\"summary\",");
    write_json_counts(out, counts);
    out_str(out, "}\n");
}

struct writer *json_writer_new(const struct writer_options *options)
{
    struct writer *writer = writer_allocate(sizeof(*writer), options);

    if (writer) {
        writer->take = take;
        writer->finish = write_json_summary;
    }
    return writer;
}

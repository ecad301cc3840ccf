/* Requests in JSON Lines, and in the Trace Event format. */
#include <inttypes.h>

#include "core/units.h"
#include "flow/output/why.h"
#include "flow/requests/formats.h"

static void write_outcome(struct json *json, const struct request *request)
{
    uint64_t code;

    if (request->is_unanswered)
        json_null(json, "status");
    else if (request->protocol == REQUEST_HTTP && !parse_u64(request->status, &code))
        json_u64(json, "status", code);
    else
        json_string(json, "status", request->status);
    json_bool(json, "error", request->is_error);
    if (request->is_unanswered)
        json_bool(json, "unanswered", true);
}

static void write_facts(struct json *json, const struct request *request)
{
    json_string(json, "protocol", request_protocol_names[request->protocol]);
    json_string(json, "role", request_role_names[request->role]);
    json_string(json, "label", request->label);
    write_outcome(json, request);
    json_string(json, "peer", request->peer);
    if (request->is_tls)
        json_bool(json, "tls", true);
    if (request->text_bytes)
        json_text(json, "text", request->text, request->text_bytes);
}

static void write_when_and_where(struct json *json, struct writer *writer,
                                 const struct request *request)
{
    json_u64(json, "pid", request->pid);
    json_u64(json, "tid", request->tid);
    json_u64(json, "mono_ns", request->mono_ns);
    json_time(json, "time", &writer->datetime,
              wallclock_unix_ns(writer->options.wallclock, request->mono_ns));
    json_u64(json, "duration_ns", request->duration_ns);
}

static void write_stack(struct json *json, const struct shown_stack *stack)
{
    json_open(json, NULL);
    if (stack->names.size_bytes)
        write_stack_json(json, &stack->names);
    else
        json_raw(json, "stack", "[]", 2);
    json_string(json, "kind", request_stack_kind_names[stack->kind]);
    json_u64(json, "ns", stack->ns);
    write_wakers_json(json, stack->wakers, stack->waker_count);
    json_close(json);
}

static void write_explanation(struct json *json, struct writer *writer,
                              const struct shown_request *shown)
{
    const struct request *request = shown->request;

    if (request_has_parts(request)) {
        json_open(json, "why");
        for (int part = 0; part < REQUEST_PART_COUNT; part++)
            json_u64(json, request_part_names[part], request->parts_ns[part]);
        json_close(json);
    }
    json_open_array(json, "stacks");
    for (size_t i = 0; i < shown->stack_count; i++)
        write_stack(json, &shown->stacks[i]);
    json_close_array(json);
    json_open_array(json, "calls");
    for (size_t i = 0; i < request->call_count; i++) {
        json_open(json, NULL);
        write_facts(json, &request->calls[i]);
        write_when_and_where(json, writer, &request->calls[i]);
        json_close(json);
    }
    json_close_array(json);
    json_u64(json, "call_count", request->all_calls);
    json_u64(json, "calls_ns", request->all_calls_ns);
}

void write_request_json(struct writer *writer, struct json *json, const struct event *event)
{
    const struct shown_request *shown = event->data;

    json_open(json, NULL);
    json_string(json, "type", "request");
    write_facts(json, shown->request);
    write_when_and_where(json, writer, shown->request);
    write_explanation(json, writer, shown);
    json_close_line(json);
}

/* Requests overlap on an event loop, so they are asynchronous events. Leaves the object open. */
static void begin_edge(struct json *json, const struct request *request, bool is_end, uint64_t id)
{
    uint64_t mono_ns = request->mono_ns - (is_end ? 0 : request->duration_ns);

    json_raw(json, NULL, "\n", 1);
    json->needs_comma = false;
    json_open(json, NULL);
    json_string(json, "ph", is_end ? "e" : "b");
    json_string(json, "name", request->label);
    json_string(json, "cat", "request");
    json_u64(json, "pid", request->pid);
    json_u64(json, "tid", request->tid);
    json_key(json, "ts");
    out_printf(json->out, "%" PRIu64 ".%03" PRIu64, mono_ns / NS_PER_US, mono_ns % NS_PER_US);
    json_u64(json, "id", id);
}

static void write_edges(struct writer *writer, struct json *json, const struct request *request,
                        const struct shown_request *shown, uint64_t id)
{
    begin_edge(json, request, false, id);
    json_close(json);
    begin_edge(json, request, true, id);
    json_open(json, "args");
    write_facts(json, request);
    if (shown)
        write_explanation(json, writer, shown);
    json_close(json);
    json_close(json);
}

void write_request_chrome(struct writer *writer, struct json *json, const struct event *event)
{
    const struct shown_request *shown = event->data;
    const struct request *request = shown->request;

    write_edges(writer, json, request, shown, ++shown->listing->last_id);
    for (size_t i = 0; i < request->call_count; i++)
        write_edges(writer, json, &request->calls[i], NULL, ++shown->listing->last_id);
}

static void write_unread(struct json *json, const char *key, const struct unread_count *unread)
{
    json_open(json, key);
    json_u64(json, "connections", unread->connections);
    json_open_array(json, "processes");
    for (size_t i = 0; i < UNREAD_MAX_NAMES; i++) {
        if (!unread->names[i].connections)
            continue;
        json_open(json, NULL);
        json_string(json, "comm", unread->names[i].comm);
        json_u64(json, "connections", unread->names[i].connections);
        json_close(json);
    }
    json_close_array(json);
    json_close(json);
}

void write_request_counts_json(struct out *out, const struct request_counts *counts)
{
    struct json json = {.out = out};

    json_open(&json, NULL);
    json_string(&json, "type", "request_summary");
    json_u64(&json, "requests", counts->answered);
    json_u64(&json, "unanswered", counts->unanswered);
    json_u64(&json, "unpaired", counts->unpaired);
    json_u64(&json, "late_tls", counts->late_probes);
    json_open(&json, "drops");
    for (int cause = 0; cause < DROP_CAUSE_COUNT; cause++)
        json_u64(&json, drop_cause_names[cause], counts->drops[cause]);
    json_close(&json);
    json_open(&json, "unread");
    for (int kind = 0; kind < UNREAD_KIND_COUNT; kind++)
        write_unread(&json, unread_kind_names[kind], &counts->unread[kind]);
    json_close(&json);
    json_open(&json, "unseen");
    for (int kind = 0; kind < UNSEEN_KIND_COUNT; kind++) {
        json_open_array(&json, unseen_kind_names[kind]);
        for (size_t i = 0; i < UNREAD_MAX_NAMES && counts->unseen[kind][i][0]; i++) {
            json_open(&json, NULL);
            json_string(&json, "comm", counts->unseen[kind][i]);
            json_close(&json);
        }
        json_close_array(&json);
    }
    json_close(&json);
    json_close_line(&json);
}

#include "flow/requests/saved.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/digits.h"
#include "core/log.h"

/* What a request points to, beside the line's own texts. */
struct request_texts {
    char status[DIGITS_MAX + 1];
    struct out text;
};

static int choice_of(const struct json_object *object, const char *key, const char *const *names)
{
    const char *name = field_string(object, key);

    for (int i = 0; name && names[i]; i++)
        if (!strcmp(name, names[i]))
            return i;
    return -1;
}

static bool has_type(const struct json_object *line, const char *name)
{
    return !choice_of(line, "type", (const char *const[]){name, NULL});
}

static bool is_request(const struct json_object *object)
{
    return choice_of(object, "protocol", request_protocol_names) >= 0 &&
           choice_of(object, "role", request_role_names) >= 0 && field_string(object, "label") &&
           field_u64(object, "duration_ns") <= field_u64(object, "mono_ns") &&
           field_has_number(object, "mono_ns");
}

bool saved_requests_know(const struct json_object *line)
{
    return has_type(line, "request_summary") || (has_type(line, "request") && is_request(line));
}

static struct request read_facts(const struct json_object *object, struct request_texts *texts)
{
    const char *status = field_string(object, "status"), *peer = field_string(object, "peer");

    *texts = (struct request_texts){.text = OUT_MEMORY};
    if (field_has_number(object, "status"))
        put_u64(texts->status, field_u64(object, "status"));
    field_text(object, "text", &texts->text);
    return (struct request){.protocol = choice_of(object, "protocol", request_protocol_names),
                            .role = choice_of(object, "role", request_role_names),
                            .label = field_string(object, "label"),
                            .status = status ? status : texts->status,
                            .peer = peer ? peer : "",
                            .text = texts->text.data,
                            .text_bytes = texts->text.size_bytes,
                            .is_error = field_bool(object, "error"),
                            .is_tls = field_bool(object, "tls"),
                            .is_unanswered = field_bool(object, "unanswered"),
                            .pid = field_u32(object, "pid"),
                            .tid = field_u32(object, "tid"),
                            .mono_ns = field_u64(object, "mono_ns"),
                            .duration_ns = field_u64(object, "duration_ns"),
                            .all_calls = field_u64(object, "call_count"),
                            .all_calls_ns = field_u64(object, "calls_ns")};
}

static int read_stack(const struct json_object *object, struct shown_stack *stack)
{
    struct explanation *explanation = explanation_new();

    if (!explanation)
        return -ENOMEM;
    fields_read_explanation(object, explanation);
    stack->kind = choice_of(object, "kind", request_stack_kind_names) == REQUEST_STACK_WAIT
                      ? REQUEST_STACK_WAIT
                      : REQUEST_STACK_CPU;
    stack->ns = field_u64(object, "ns");
    stack->names = explanation->stack;
    explanation->stack = OUT_MEMORY;
    for (size_t i = 0; i < min_u64(explanation->waker_count, REQUEST_MAX_WAKERS); i++) {
        stack->wakers[stack->waker_count++] = explanation->wakers[i];
        stack->wakers[i].slept_in = explanation->wakers[i].stack = OUT_MEMORY;
    }
    explanation_free(explanation);
    return stack->names.error;
}

static int show(struct saved_requests *saved, const struct json_object *line,
                struct request *request)
{
    static const struct request_stack blanks[REQUEST_MAX_STACKS];
    int error = 0;

    for (int part = 0; part < REQUEST_PART_COUNT; part++)
        request->parts_ns[part] = field_u64(field_object(line, "why"), request_part_names[part]);
    request->stacks = blanks;
    request->stack_count = min_u64(field_count(line, "stacks"), REQUEST_MAX_STACKS);

    struct shown_request *shown = shown_request_new(request, NULL);
    if (!shown)
        return -ENOMEM;
    for (size_t i = 0; !error && i < shown->stack_count; i++)
        error = read_stack(field_element(line, "stacks", i), &shown->stacks[i]);
    if (error)
        shown_request_free(shown);
    else
        request_report_show(&saved->report, shown);
    return error;
}

static int take_request(struct saved_requests *saved, const struct json_object *line)
{
    struct request_texts texts[1 + REQUEST_MAX_CALLS];
    struct request all[1 + REQUEST_MAX_CALLS] = {read_facts(line, &texts[0])};
    bool is_table = saved->report.output->options->report != REPORT_EVENTS;
    size_t count = 1;
    int error = 0;

    for (size_t i = 0; i < min_u64(field_count(line, "calls"), REQUEST_MAX_CALLS); i++) {
        const struct json_object *call = field_element(line, "calls", i);

        if (is_request(call)) {
            all[count] = read_facts(call, &texts[count]);
            count++;
        }
    }
    all->calls = all + 1;
    all->call_count = count - 1;
    if (!is_table && request_report_wants(&saved->report, all))
        error = show(saved, line, all);
    for (size_t i = 0; i < count; i++) {
        saved->listed_count += !all[i].is_unanswered;
        if (is_table && !all[i].is_unanswered)
            request_report_count(&saved->report, &all[i]);
        out_free(&texts[i].text);
    }
    return error;
}

static void add_unread(struct request_counts *counts, enum unread_kind kind,
                       const struct json_object *object)
{
    uint64_t connections = counts->unread[kind].connections + field_u64(object, "connections");

    for (size_t i = 0; i < field_count(object, "processes"); i++) {
        const struct json_object *process = field_element(object, "processes", i);
        char comm[16];

        field_copy(process, "comm", comm, sizeof(comm));
        request_counts_note_unread(counts, kind, comm,
                                   (int)min_u64(field_u64(process, "connections"), INT32_MAX));
    }
    counts->unread[kind].connections = connections;
}

static void add_unseen(struct request_counts *counts, enum unseen_kind kind,
                       const struct json_object *object)
{
    for (size_t i = 0; i < field_count(object, unseen_kind_names[kind]); i++) {
        char comm[16];

        field_copy(field_element(object, unseen_kind_names[kind], i), "comm", comm, sizeof(comm));
        request_counts_note_unseen(counts, kind, comm);
    }
}

/* Traces may have been joined. */
static void add_counts(struct request_counts *counts, const struct json_object *line)
{
    counts->answered += field_u64(line, "requests");
    counts->unanswered += field_u64(line, "unanswered");
    counts->unpaired += field_u64(line, "unpaired");
    counts->late_probes += field_u64(line, "late_tls");
    for (int cause = 0; cause < DROP_CAUSE_COUNT; cause++)
        counts->drops[cause] += field_u64(field_object(line, "drops"), drop_cause_names[cause]);
    for (int kind = 0; kind < UNREAD_KIND_COUNT; kind++)
        add_unread(counts, kind,
                   field_object(field_object(line, "unread"), unread_kind_names[kind]));
    for (int kind = 0; kind < UNSEEN_KIND_COUNT; kind++)
        add_unseen(counts, kind, field_object(line, "unseen"));
}

int saved_requests_take(struct saved_requests *saved, const struct json_object *line)
{
    struct flow_output *output = saved->report.output;

    if (output->options->selection.is_narrowed && !output->options->wants_requests)
        return 0;
    if (output->options->report == REPORT_BY_PROCESS)
        return 0;
    saved->has_any = output->writer->options.has_requests = true;
    if (has_type(line, "request"))
        return take_request(saved, line);
    add_counts(&saved->counts, line);
    saved->has_counts = true;
    return 0;
}

void saved_requests_finish(struct saved_requests *saved)
{
    if (saved->has_any || saved->report.output->options->wants_requests)
        request_report_finish(&saved->report, saved->has_counts ? &saved->counts : NULL);
}

void saved_requests_log(const struct saved_requests *saved)
{
    const struct flow_options *options = saved->report.output->options;

    if (saved->has_counts)
        request_counts_log(&saved->counts);
    if (options->wants_requests && !saved->has_any)
        log_warning("the trace was saved without --requests, so it has none");
    if (options->report == REPORT_BY_CALL && !options->targets.pid_count &&
        saved->counts.answered > saved->listed_count)
        log_warning("the table lacks the %" PRIu64 " requests that the saved trace does not list",
                    saved->counts.answered - saved->listed_count);
}

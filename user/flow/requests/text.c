/* A line for each request, and a few more that explain it. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/escape.h"
#include "flow/output/why.h"
#include "flow/requests/formats.h"
#include "flow/requests/paths.h"

#define INDENT "       "
#define TIME_WIDTH 15
#define WIDEST_TID 7
#define DURATION_WIDTH 8
#define MOST_CALLS 5
#define MOST_PATHS 3
/* Without --min, a request that took less and made no others has one line. */
#define LEAST_EXPLAINED_NS NS_PER_MS
/* A path with less of the request's duration gets no line. */
#define LEAST_PATH_PERCENT 2

/* One line of an explanation: a call, a wait, or else a path on the CPU. */
struct listed_cause {
    uint64_t ns;
    const struct request *call;
    const struct shown_stack *wait;
    struct call_path path;
};

static int tid_width(const struct writer *writer)
{
    return writer->options.tid_width ? (int)writer->options.tid_width : WIDEST_TID;
}

void write_request_heading(const struct writer *writer)
{
    out_printf(writer->options.out, "%-*s  %*s  DURATION  REQUEST\n", TIME_WIDTH, "TIME",
               tid_width(writer), "TID");
}

static void write_time(struct writer *writer, struct listing_state *listing, uint64_t mono_ns)
{
    struct out *out = writer->options.out;
    enum time_style style = writer->options.time_style;
    uint64_t zero_ns = style == TIME_RELATIVE ? listing->first_ns
                       : style == TIME_DELTA  ? listing->previous_ns
                                              : 0;
    uint64_t since_ns = mono_ns - min_u64(mono_ns, zero_ns);
    char text[DATETIME_TEXT_BYTES];

    listing->previous_ns = mono_ns;
    if (style != TIME_WALL) {
        out_printf(out, "%8" PRIu64 ".%06" PRIu64, since_ns / NS_PER_SEC,
                   since_ns % NS_PER_SEC / NS_PER_US);
        return;
    }

    char *end = put_time_of_day(text, &writer->datetime,
                                wallclock_unix_ns(writer->options.wallclock, mono_ns), 6);
    out_bytes(out, text, (size_t)(end - text));
}

static void write_escaped(struct out *out, const char *text)
{
    escape_text(out, text, strlen(text));
}

static void write_outcome(const struct writer *writer, const struct request *request)
{
    struct out *out = writer->options.out;
    bool is_red = writer->options.uses_colour && request->is_error;

    out_str(out, is_red ? " -> \033[31m" : " -> ");
    write_escaped(out, request->is_unanswered ? "(no answer)" : request->status);
    out_str(out, is_red ? "\033[0m" : "");
}

static void write_own_text(struct out *out, const struct request *request)
{
    if (!request->text_bytes)
        return;
    out_str(out, "   ");
    escape_quoted(out, request->text, request->text_bytes);
}

static void write_label(struct out *out, const struct request *request, bool is_call)
{
    if (is_call || request->protocol != REQUEST_HTTP) {
        out_str(out, request_protocol_names[request->protocol]);
        out_char(out, ' ');
    }
    write_escaped(out, request->label);
}

static void write_parts(struct out *out, const struct request *request)
{
    static const char *const names[REQUEST_PART_COUNT] = {
        [REQUEST_CPU] = "cpu ",
        [REQUEST_RUNQUEUE] = "run queue ",
        [REQUEST_DISK] = "disk ",
        [REQUEST_ASLEEP] = "asleep ",
        [REQUEST_SHARED] = "shared with other connections ",
        [REQUEST_HANDED_OFF] = "between threads ",
    };
    static const enum request_part order[] = {REQUEST_ASLEEP, REQUEST_DISK, REQUEST_RUNQUEUE,
                                              REQUEST_SHARED, REQUEST_HANDED_OFF};

    out_str(out, INDENT);
    out_str(out, names[REQUEST_CPU]);
    write_duration_column(out, request->parts_ns[REQUEST_CPU], 0);
    for (size_t i = 0; i < ARRAY_LEN(order); i++) {
        if (!request->parts_ns[order[i]])
            continue;
        out_str(out, ", ");
        out_str(out, names[order[i]]);
        write_duration_column(out, request->parts_ns[order[i]], 0);
    }
    out_char(out, '\n');
}

static int longest_first(const void *left, const void *right)
{
    return compare_u64(((const struct listed_cause *)right)->ns,
                       ((const struct listed_cause *)left)->ns);
}

static size_t list_causes(const struct shown_request *shown, struct listed_cause *causes)
{
    const struct request *request = shown->request;
    uint64_t least_ns = request->duration_ns / 100 * LEAST_PATH_PERCENT;
    struct call_path paths[MOST_PATHS];

    for (size_t i = 0; i < request->call_count; i++)
        causes[i] =
            (struct listed_cause){request->calls[i].duration_ns, .call = &request->calls[i]};
    qsort(causes, request->call_count, sizeof(*causes), longest_first);

    size_t count = min_u64(request->call_count, MOST_CALLS), wait_count = 0;
    for (size_t i = 0, path_count = paths_find_on_cpu(shown, paths, MOST_PATHS); i < path_count;
         i++)
        if (paths[i].ns >= least_ns)
            causes[count++] = (struct listed_cause){paths[i].ns, .path = paths[i]};
    for (size_t i = 0; i < shown->stack_count && wait_count < MOST_PATHS; i++) {
        const struct shown_stack *stack = &shown->stacks[i];

        if (stack->kind != REQUEST_STACK_WAIT || stack->ns < least_ns)
            continue;
        causes[count++] = (struct listed_cause){
            stack->ns, .wait = stack, .path = {stack->names.data, stack->names.size_bytes, 0}};
        wait_count++;
    }
    qsort(causes, count, sizeof(*causes), longest_first);
    return count;
}

/* A waker's stack is shortened as the request's own are. */
static void write_wakers(struct out *out, const struct shown_stack *wait)
{
    for (size_t i = 0; i < wait->waker_count; i++) {
        const struct waker *waker = &wait->wakers[i];

        out_repeat(out, ' ', strlen(INDENT) + DURATION_WIDTH + 2 * (i + 2));
        out_str(out, i ? "which waited " : "woken by ");
        if (i) {
            write_duration_column(out, waker->slept_ns, 0);
            out_str(out, " for ");
        }
        if (waker->kind == WAKER_THREAD)
            out_u64(out, waker->tid);
        else
            out_str(out, request_waker_kind_names[waker->kind]);
        out_str(out, waker->name[0] ? " " : "");
        write_escaped(out, waker->name);
        if (waker->stack.size_bytes) {
            out_str(out, ": ");
            path_write(out, &(struct call_path){waker->stack.data, waker->stack.size_bytes, 0});
        }
        out_char(out, '\n');
    }
}

static void write_cause(const struct writer *writer, const struct listed_cause *cause)
{
    struct out *out = writer->options.out;

    out_str(out, INDENT);
    write_duration_column(out, cause->ns, DURATION_WIDTH);
    out_str(out, "  ");
    if (cause->call) {
        write_label(out, cause->call, true);
        if (cause->call->is_error || cause->call->protocol == REQUEST_HTTP)
            write_outcome(writer, cause->call);
        write_own_text(out, cause->call);
    } else {
        out_str(out, cause->wait ? "wait" : "cpu");
        if (cause->path.size_bytes) {
            out_str(out, " in ");
            path_write(out, &cause->path);
        }
    }
    out_char(out, '\n');
    if (cause->wait)
        write_wakers(out, cause->wait);
}

static void write_explanation(const struct writer *writer, const struct shown_request *shown)
{
    struct out *out = writer->options.out;
    const struct request *request = shown->request;
    struct listed_cause causes[REQUEST_MAX_CALLS + 2 * MOST_PATHS];
    uint64_t other_calls = request->all_calls, other_calls_ns = request->all_calls_ns;

    if (request_has_parts(request))
        write_parts(out, request);
    for (size_t i = 0, count = list_causes(shown, causes); i < count; i++) {
        write_cause(writer, &causes[i]);
        if (causes[i].call && other_calls) {
            other_calls--;
            other_calls_ns -= min_u64(other_calls_ns, causes[i].ns);
        }
    }
    if (other_calls) {
        out_str(out, INDENT);
        write_duration_column(out, other_calls_ns, DURATION_WIDTH);
        out_printf(out, "  in %" PRIu64 " more request%s to others\n", other_calls,
                   other_calls == 1 ? "" : "s");
    }
}

void write_request_text(struct writer *writer, const struct event *event)
{
    const struct shown_request *shown = event->data;
    const struct request *request = shown->request;
    struct out *out = writer->options.out;

    if (!shown->listing->first_ns) {
        shown->listing->first_ns = shown->listing->previous_ns = event->mono_ns;
        write_request_heading(writer);
    }
    write_time(writer, shown->listing, event->mono_ns);
    out_u64_padded(out, request->tid, (unsigned)tid_width(writer) + 2, ' ');
    write_bound_column(out, request->duration_ns, request->is_unanswered, DURATION_WIDTH + 2);
    out_str(out, "  ");
    write_label(out, request, false);
    write_outcome(writer, request);
    if (request->peer[0] || request->role == REQUEST_CLIENT) {
        out_str(out, request->role == REQUEST_CLIENT ? "   to " : "   from ");
        write_escaped(out, request->peer[0] ? request->peer : "?");
    }
    write_own_text(out, request);
    out_char(out, '\n');
    if (request->all_calls || writer->options.least_ns ||
        request->duration_ns >= LEAST_EXPLAINED_NS)
        write_explanation(writer, shown);
}

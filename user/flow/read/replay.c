#include "flow/read/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "core/date.h"
#include "core/log.h"
#include "flow/read/choice.h"
#include "flow/read/pairing.h"
#include "flow/requests/saved.h"

#define STATUS_SIGNAL_MASK 0x7f
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

struct replay {
    const struct flow_options *options;
    struct flow_output output;
    struct wallclock *clock;
    int64_t origin_ns;
    struct saved_choice *choice;
    struct saved_calls *calls;
    struct saved_requests requests;
    struct out text;

    struct closing_counts counts;
    uint64_t first_ns, saved_hidden;
    bool has_time, has_summary, has_stacks, has_why, has_process, is_out_of_memory;
};

struct replay *replay_new(const struct flow_options *options)
{
    struct replay *replay = malloc(sizeof(*replay));

    if (!replay) {
        log_no_memory();
        return NULL;
    }
    *replay =
        (struct replay){.options = options, .clock = wallclock_new_fixed(0), .text = OUT_MEMORY};
    replay->requests.report.output = &replay->output;
    if (!replay->clock) {
        log_no_memory();
    } else if ((replay->choice = saved_choice_new(options)) &&
               !flow_output_open(
                   &replay->output, options,
                   (struct writer_options){.wallclock = replay->clock, .is_saved = true})) {
        replay->calls = saved_calls_new(&replay->output.pool, replay->output.sink);
        if (replay->calls)
            return replay;
        log_no_memory();
    }
    replay_free(replay);
    return NULL;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    flow_output_free(&replay->output);
    request_report_free(&replay->requests.report);
    saved_calls_free(replay->calls);
    saved_choice_free(replay->choice);
    wallclock_free(replay->clock);
    out_free(&replay->text);
    free(replay);
}

static bool has_type(const struct json_object *line, const char *name)
{
    const char *type = field_string(line, "type");

    return type && !strcmp(type, name);
}

/* EVENT_PLUGIN for any other. */
static enum event_type type_of(const struct json_object *line)
{
    const char *name = field_string(line, "type");
    enum event_type type = 0;

    while (type < EVENT_PLUGIN && (!name || strcmp(name, event_type_names[type]) != 0))
        type++;
    return type;
}

static bool find_kind(const struct json_object *line, enum call_kind *kind)
{
    const char *name = field_string(line, "kind");

    for (*kind = KIND_SYSCALL; name && *kind <= KIND_BLOCK; ++*kind)
        if (!strcmp(name, call_kind_name(*kind)))
            return true;
    return false;
}

static bool is_call(enum event_type type)
{
    return type == EVENT_ENTER || type == EVENT_EXIT || type == EVENT_IN_CALL;
}

bool replay_knows(const struct json_object *line, const char **why)
{
    enum event_type type = type_of(line);
    enum call_kind kind;

    *why = has_type(line, "call") || has_type(line, "process") || has_type(line, "request_label")
               ? "a table that -c made"
               : NULL;
    if (has_type(line, "summary"))
        return field_has_number(line, "events");
    if (saved_requests_know(line))
        return true;
    if (type == EVENT_PLUGIN || !field_has_number(line, "mono_ns"))
        return false;
    if (type == EVENT_USDT || type == EVENT_PROBES_OFF)
        return field_string(line, "name");
    if (!is_call(type))
        return true;

    /* The writers take the name of a syscall or a disk request to be a plain word. */
    const char *name = field_string(line, "name");
    return name && find_kind(line, &kind) &&
           (kind == KIND_FUNCTION || !name[strspn(name, WORD_CHARACTERS)]);
}

/* Times are shown as the traced machine showed them, so that they match its logs. */
static void use_time_zone(int offset_s)
{
    char zone[32];

    snprintf(zone, sizeof(zone), "FLOW%c%d:%02d", offset_s < 0 ? '+' : '-', abs(offset_s) / 3600,
             abs(offset_s) / 60 % 60);
    setenv("TZ", zone, true);
    tzset();
}

static void follow_clock(struct replay *replay, const struct json_object *line, uint64_t mono_ns)
{
    const char *text = field_string(line, "time");
    int64_t unix_ns[2];
    struct date date;

    if (!text || date_take(&(struct cursor){text, text + strlen(text)}, &date) ||
        !date.has_offset || date_moments(&date, unix_ns) < 1)
        return;

    int64_t origin_ns = (int64_t)((uint64_t)unix_ns[0] - mono_ns);
    if (!replay->has_time)
        use_time_zone(date.offset_s);
    if (origin_ns != replay->origin_ns)
        wallclock_add_origin(replay->clock, replay->has_time ? mono_ns : 0, origin_ns);
    replay->origin_ns = origin_ns;
    replay->has_time = true;
}

static int read_note(struct replay *replay, const struct json_object *line, struct event *event)
{
    switch (event->type) {
    case EVENT_FORK:
        event->value = field_u32(line, "child");
        return 0;
    case EVENT_SIGNAL:
        event->value = field_u32(line, "signal");
        return 0;
    case EVENT_LOST:
        event->value = (int64_t)field_u64(line, "count");
        replay->counts.lost += (uint64_t)event->value;
        return 0;
    case EVENT_PROCESS_EXIT:
        event->value = field_has_number(line, "signal")
                           ? field_u32(line, "signal") & STATUS_SIGNAL_MASK
                           : W_EXITCODE(field_u32(line, "status") & UINT8_MAX, 0);
        event->duration_ns = field_u64(line, "wall_ns");
        saved_calls_end(replay->calls, event);
        return 0;
    case EVENT_EXEC:
        field_words(line, "argv", &replay->text);
        event->flags = field_bool(line, "truncated") ? IS_CUT : 0;
        break;
    default:
        field_escaped(line, "args", &replay->text);
        event->value = field_i64(line, "cpu_percent");
        if (!(event->name = saved_calls_keep_name(replay->calls, field_string(line, "name"))))
            return -ENOMEM;
    }
    event->text = out_string(&replay->text);
    event->text_bytes = replay->text.size_bytes;
    return replay->text.error;
}

static int take_event(struct replay *replay, const struct json_object *line, struct event *event)
{
    enum call_kind kind;

    if (event->type == EVENT_PLUGIN)
        return saved_requests_take(&replay->requests, line);
    if (!is_call(event->type)) {
        int error = read_note(replay, line, event);

        if (!error)
            replay->output.sink.take(replay->output.sink.context, event);
        return error ? error : saved_choice_follow(replay->choice, event);
    }
    if (!find_kind(line, &kind) ||
        !saved_choice_has_call(replay->choice, kind, field_string(line, "name")))
        return 0;
    replay->counts.events += event->type != EVENT_IN_CALL;
    replay->counts.saw_syscall |= kind == KIND_SYSCALL;
    replay->has_stacks |= field_count(line, "stack") > 0;
    replay->has_why |= field_object(line, "why") != NULL;
    return saved_calls_take(replay->calls, kind, line, event);
}

/* Traces may have been joined. Their losses are counted from the lines that mark them. */
static void take_summary(struct replay *replay, const struct json_object *line)
{
    replay->counts.late += field_u64(line, "late");
    replay->counts.skipped += field_u64(line, "skipped");
    replay->counts.lost_other += field_u64(line, "lost_other");
    replay->saved_hidden += field_u64(line, "hidden");
    replay->has_summary = true;
    saved_calls_end(replay->calls, &(struct event){.mono_ns = replay->counts.mono_ns});
}

bool replay_take(struct replay *replay, const struct json_object *line)
{
    if (has_type(line, "summary")) {
        take_summary(replay, line);
        return true;
    }
    if (has_type(line, "request_summary"))
        return !saved_requests_take(&replay->requests, line);

    struct event event = {.type = type_of(line),
                          .cpu = field_u32(line, "cpu"),
                          .pid = field_u32(line, "pid"),
                          .tid = field_u32(line, "tid"),
                          .depth = field_u32(line, "depth"),
                          .mono_ns = field_u64(line, "mono_ns")};
    if (!replay->first_ns)
        replay->first_ns = event.mono_ns;
    if (replay->options->duration_ns && event.mono_ns > replay->first_ns &&
        event.mono_ns - replay->first_ns > replay->options->duration_ns) {
        replay->has_summary = true;
        return false;
    }
    replay->has_summary = false;
    replay->counts.mono_ns = event.mono_ns;
    follow_clock(replay, line, event.mono_ns);
    field_copy(line, "comm", event.comm, sizeof(event.comm));
    if (event.type == EVENT_LOST || event.type == EVENT_PROBES_OFF ||
        saved_choice_has_process(replay->choice, event.pid)) {
        replay->has_process |= event.pid != 0;
        replay->is_out_of_memory = take_event(replay, line, &event);
    }
    flow_output_flush_if_full(&replay->output);
    return !replay->is_out_of_memory && !replay->output.out.error;
}

bool replay_has_summary(const struct replay *replay)
{
    return replay->has_summary;
}

static void warn_of_gaps(const struct replay *replay)
{
    const struct flow_options *options = replay->options;

    saved_requests_log(&replay->requests);
    if (options->targets.pid_count && !replay->has_process)
        log_warning("the trace has no process with that PID");
    if (replay->counts.events && options->wants_why && !replay->has_why)
        log_warning("the trace was saved without --why, so it does not say why");
    else if (replay->counts.events && options->wants_stacks && !replay->has_stacks)
        log_warning("the trace was saved without -k, so it has no stacks");
    if (options->report == REPORT_BY_CALL && replay->saved_hidden)
        log_warning("the table lacks the %" PRIu64 " events that were hidden from the saved trace",
                    replay->saved_hidden);
}

int replay_finish(struct replay *replay)
{
    struct closing_counts counts = replay->counts;

    saved_calls_end(replay->calls, &(struct event){.mono_ns = counts.mono_ns});
    if (replay->options->report == REPORT_EVENTS) {
        counts.events += replay->saved_hidden;
        counts.hidden = replay->saved_hidden;
    }
    saved_requests_finish(&replay->requests);

    int error = flow_output_finish(&replay->output, counts);
    if (!replay->output.out.error)
        warn_of_gaps(replay);
    return replay->is_out_of_memory ? log_no_memory() : error;
}

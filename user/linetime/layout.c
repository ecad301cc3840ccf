#include "linetime/layout.h"

#include <inttypes.h>

#include "core/digits.h"
#include "core/escape.h"
#include "core/json.h"
#include "core/units.h"

#define SLOW_COLOUR "\033[1;33m"
#define VERY_SLOW_COLOUR "\033[1;31m"
#define CAUSES_COLOUR "\033[36m"
#define PLAIN "\033[m"
#define VERY_SLOW_FACTOR 10
#define PIECE_BYTES (64 * KIB)
/* Text lists the causes that took a twentieth of the step, and few of those. */
#define LISTED_SHARE 20
#define MOST_LISTED 4

static char *put_seconds(char *at, uint64_t duration_ns)
{
    uint64_t duration_us = (duration_ns + NS_PER_US / 2) / NS_PER_US;

    at = put_u64(at, duration_us / 1000000);
    *at++ = '.';
    return put_digits(at, duration_us % 1000000, 6);
}

char *layout_prefix(struct line_layout *layout, char *at, uint64_t begin_ns, uint64_t duration_ns)
{
    bool is_marked = layout->has_colour && duration_ns >= layout->slow_ns;

    if (layout->shows_wallclock) {
        at = put_date_time(at, &layout->calendar, wallclock_unix_ns(layout->clock, begin_ns), 0);
        *at++ = ' ';
    }
    if (is_marked)
        at = put_str(at, duration_ns / VERY_SLOW_FACTOR >= layout->slow_ns ? VERY_SLOW_COLOUR
                                                                           : SLOW_COLOUR);
    at = put_seconds(at, duration_ns);
    return put_str(at, is_marked ? PLAIN " " : " ");
}

/* On a terminal a progress bar's carriage returns would write over the time, so it is repeated. */
static void write_text(const struct line_layout *layout, struct out *out, const char *text,
                       size_t size_bytes)
{
    const char *end = text + size_bytes, *cr;

    while (layout->is_terminal && (cr = memchr(text, '\r', (size_t)(end - text))) && cr + 1 < end) {
        out_bytes(out, text, (size_t)(cr + 1 - text));
        out_bytes(out, layout->prefix, layout->prefix_bytes);
        text = cr + 1;
    }
    out_bytes(out, text, (size_t)(end - text));
}

static void write_overflow(const struct line_layout *layout, struct out *out,
                           const struct spool *spool)
{
    char piece[PIECE_BYTES];
    long count = 0;

    for (uint64_t at = 0; !out->error && (count = spool_read(spool, at, piece, sizeof(piece))) > 0;
         at += (uint64_t)count)
        write_text(layout, out, piece, (size_t)count);
    if (count < 0)
        out->error = (int)count;
}

static void describe_call(struct out *out, const struct cause_call *call)
{
    out_printf(out, "%s%s", call->name, *call->object ? " " : "");
    escape_text(out, call->object, strlen(call->object));
}

static const char *disk_activity(const struct cause *cause)
{
    const char *name = cause->call.name;

    if (strstr(name, "write") || strstr(name, "sync"))
        return "disk write";
    return !*name || strstr(name, "read") || strstr(name, "exec") ? "disk read" : "disk I/O";
}

static void describe_cause(struct out *out, const struct cause *cause)
{
    static const char *const plain[] = {
        [CAUSE_CPU] = "on CPU",
        [CAUSE_RUN_QUEUE] = "waiting for a CPU",
        [CAUSE_SLEEP] = "stopped or in a page fault",
        [CAUSE_UNKNOWN] = "not seen",
        [CAUSE_OTHER] = "other",
    };
    char duration[UNITS_TEXT_BYTES];

    format_duration(duration, cause->duration_ns);
    out_printf(out, "%s ", duration);
    if (*cause->via.name) {
        out_str(out, "in ");
        describe_call(out, &cause->via);
        out_str(out, " <- ");
    }
    if (cause->kind == CAUSE_DISK)
        out_printf(out, "%s in %s", disk_activity(cause), *cause->call.name ? "" : "a page fault");
    else
        out_str(out, cause->kind == CAUSE_CALL ? "in " : plain[cause->kind]);
    describe_call(out, &cause->call);
    if (!*cause->comm)
        return;
    out_str(out, " (");
    escape_text(out, cause->comm, strlen(cause->comm));
    if (cause->pid)
        out_printf(out, ", PID %" PRIu32, cause->pid);
    out_char(out, ')');
}

/* On the step's own line, so that they stay with it through sort and tail. */
static void write_causes(const struct line_layout *layout, struct out *out, const struct step *step,
                         const struct causes *causes)
{
    struct cause rest = {.kind = CAUSE_OTHER};

    out_str(out, layout->has_colour ? "  " CAUSES_COLOUR "[" : "  [");
    for (size_t i = 0; i < causes->count; i++) {
        const struct cause *cause = &causes->list[i];

        if (i && (i >= MOST_LISTED || cause->kind == CAUSE_OTHER ||
                  cause->duration_ns < step->duration_ns / LISTED_SHARE)) {
            rest.duration_ns += cause->duration_ns;
            continue;
        }
        out_str(out, i ? "; " : "");
        describe_cause(out, cause);
    }
    if (rest.duration_ns > step->duration_ns / LISTED_SHARE) {
        out_str(out, "; ");
        describe_cause(out, &rest);
    }
    out_str(out, layout->has_colour ? "]" PLAIN : "]");
}

void layout_text(struct line_layout *layout, struct out *out, const struct step *step,
                 const struct causes *causes)
{
    bool moves_cr =
        causes && !step->overflow && step->size_bytes && step->text[step->size_bytes - 1] == '\r';

    if (!layout->prefix_bytes || step->begin_ns != layout->prefix_begin_ns ||
        step->duration_ns != layout->prefix_duration_ns) {
        char *end = layout_prefix(layout, layout->prefix, step->begin_ns, step->duration_ns);

        layout->prefix_bytes = (size_t)(end - layout->prefix);
        layout->prefix_begin_ns = step->begin_ns;
        layout->prefix_duration_ns = step->duration_ns;
    }
    if (!step->is_remainder)
        out_bytes(out, layout->prefix, layout->prefix_bytes);
    write_text(layout, out, step->text, step->size_bytes - moves_cr);
    if (step->overflow)
        write_overflow(layout, out, step->overflow);
    if (causes)
        write_causes(layout, out, step, causes);
    if (moves_cr)
        out_char(out, '\r');
    if (step->has_newline)
        out_char(out, '\n');
}

static void json_unless_empty(struct json *json, const char *key, const char *text)
{
    if (*text)
        json_string(json, key, text);
}

static void json_causes(struct json *json, const struct causes *causes)
{
    static const char *const kinds[] = {"cpu",     "run_queue", "call", "disk",
                                        "stopped", "unknown",   "other"};
    struct out text = OUT_MEMORY;

    json_open_array(json, "explain");
    for (size_t i = 0; i < causes->count; i++) {
        const struct cause *cause = &causes->list[i];

        json_open(json, NULL);
        json_string(json, "type", kinds[cause->kind]);
        json_u64(json, "duration_ns", cause->duration_ns);
        json_unless_empty(json, "call", cause->call.name);
        json_unless_empty(json, "path", cause->call.object);
        json_unless_empty(json, "via_call", cause->via.name);
        json_unless_empty(json, "via_path", cause->via.object);
        json_unless_empty(json, "comm", cause->comm);
        if (cause->pid)
            json_u64(json, "pid", cause->pid);
        text.size_bytes = 0;
        describe_cause(&text, cause);
        json_unless_empty(json, "text", out_string(&text));
        json_close(json);
    }
    json_close_array(json);
    out_free(&text);
}

/* The length without the start of a character whose end is still to come. */
static size_t whole_characters(const char *text, size_t size_bytes)
{
    for (size_t back = 1; back <= 3 && back <= size_bytes; back++)
        if ((unsigned char)text[size_bytes - back] >= 0xc0)
            return size_bytes - back;
    return size_bytes;
}

static long read_long_line(const struct step *step, uint64_t offset, char *data, size_t size_bytes)
{
    if (offset >= step->size_bytes)
        return spool_read(step->overflow, offset - step->size_bytes, data, size_bytes);
    size_bytes = min_u64(size_bytes, step->size_bytes - offset);
    memcpy(data, step->text + offset, size_bytes);
    return (long)size_bytes;
}

static void json_long_line(struct out *out, const struct step *step)
{
    struct out quoted = OUT_MEMORY;
    char piece[PIECE_BYTES];
    size_t kept = 0;
    long count = 1;

    out_char(out, '"');
    for (uint64_t at = 0; count > 0 && !out->error; at += (uint64_t)count) {
        count = read_long_line(step, at, piece + kept, sizeof(piece) - kept);

        size_t size_bytes = kept + (count > 0 ? (size_t)count : 0);
        size_t whole = count > 0 ? whole_characters(piece, size_bytes) : size_bytes;
        quoted.size_bytes = 0;
        escape_json(&quoted, piece, whole);
        if (count < 0 || quoted.error)
            out->error = count < 0 ? (int)count : quoted.error;
        else
            out_bytes(out, quoted.data + 1, quoted.size_bytes - 2);
        kept = size_bytes - whole;
        memmove(piece, piece + whole, kept);
    }
    out_char(out, '"');
    out_free(&quoted);
}

static void json_wall_time(struct line_layout *layout, struct json *json, const char *key,
                           uint64_t mono_ns)
{
    json_time(json, key, &layout->calendar, wallclock_unix_ns(layout->clock, mono_ns));
}

void layout_json(struct line_layout *layout, struct out *out, const char *type,
                 const struct step *step, const struct causes *causes)
{
    struct json json = {.out = out};
    char seconds[2 * DIGITS_MAX];

    json_open(&json, NULL);
    json_string(&json, "type", type);
    json_u64(&json, "line", step->number);
    json_wall_time(layout, &json, "time", step->begin_ns);
    json_u64(&json, "duration_ns", step->duration_ns);
    json_raw(&json, "seconds", seconds,
             (size_t)(put_seconds(seconds, step->duration_ns) - seconds));
    if (step->writer.pid) {
        json_u64(&json, "pid", step->writer.pid);
        json_i64(&json, "fd", step->writer.fd);
    }
    if (!step->has_newline)
        json_bool(&json, "newline", false);
    json_key(&json, "text");
    if (step->overflow)
        json_long_line(out, step);
    else
        escape_json(out, step->text, step->size_bytes);
    if (causes)
        json_causes(&json, causes);
    json_close_line(&json);
}

void layout_totals(struct line_layout *layout, struct out *out, uint64_t start_ns, uint64_t end_ns,
                   uint64_t lines)
{
    const struct wallclock *clock = layout->clock;
    struct json json = {.out = out};
    char text[320], *at = text;

    if (layout->is_json) {
        json_open(&json, NULL);
        json_string(&json, "type", "totals");
        json_wall_time(layout, &json, "start_time", start_ns);
        json_wall_time(layout, &json, "end_time", end_ns);
        json_u64(&json, "elapsed_ns", end_ns - start_ns);
        json_u64(&json, "lines", lines);
        json_close_line(&json);
        return;
    }
    at = put_str(at, "Start Time: ");
    at = put_date_time(at, &layout->calendar, wallclock_unix_ns(clock, start_ns), 0);
    at = put_str(at, "\nEnd Time: ");
    at = put_date_time(at, &layout->calendar, wallclock_unix_ns(clock, end_ns), 0);
    at = put_str(put_seconds(put_str(at, "\nElapsed: "), end_ns - start_ns), "\n");
    out_bytes(out, text, (size_t)(at - text));
}

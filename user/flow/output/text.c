/* The indented listing. The columns are built in place, since this runs millions of times a second.
 */
#include <inttypes.h>

#include "calls/constants.h"
#include "calls/structs.h"
#include "core/digits.h"
#include "core/escape.h"
#include "core/units.h"
#include "flow/output/thread_names.h"
#include "flow/output/why.h"
#include "flow/output/writer.h"

#define DURATION_WIDTH 8
#define FILE_WIDTH 20
#define NAME_WIDTH 15
#define WIDEST_TID 7
#define COLUMNS_BYTES 256
/* Deeper calls show their depth as a number. */
#define MAX_INDENT 200
#define SLOW_NS (10 * NS_PER_MS)

#define COLOUR_OFF "\033[0m"
#define COLOUR_SLOW "\033[1m"
#define COLOUR_BAD "\033[31m"

struct text_writer {
    struct writer base;
    unsigned cpu_width, time_width, tid_width;
    uint64_t previous_ns;
    bool has_plugin_lines;
    struct out cell;
    struct thread_names names;
};

static void write_heading(struct text_writer *writer)
{
    const struct writer_options *options = &writer->base.options;

    out_printf(options->out, "%-*s  %-*s  %*s %-*s DURATION  %-*sCALL\n", writer->cpu_width, "C",
               writer->time_width, "TIME", writer->tid_width, "TID",
               options->shows_names ? NAME_WIDTH + 1 : 0, options->shows_names ? "THREAD" : "",
               options->shows_files ? FILE_WIDTH + 2 : 0, options->shows_files ? "FILE" : "");
}

static char *put_seconds(char *at, uint64_t value_ns, unsigned width)
{
    at = put_u64_padded(at, value_ns / NS_PER_SEC, width - (unsigned)strlen(".123456"), ' ');
    *at++ = '.';
    return put_digits(at, value_ns % NS_PER_SEC / NS_PER_US, 6);
}

static char *put_time(char *at, struct text_writer *writer, uint64_t mono_ns)
{
    const struct writer_options *options = &writer->base.options;

    if (options->time_style == TIME_WALL)
        return put_time_of_day(at, &writer->base.datetime,
                               wallclock_unix_ns(options->wallclock, mono_ns), 6);

    uint64_t zero_ns = options->time_style == TIME_MONO       ? 0
                       : options->time_style == TIME_RELATIVE ? writer->base.first_ns
                                                              : writer->previous_ns;
    writer->previous_ns = mono_ns;
    return put_seconds(at, mono_ns - min_u64(mono_ns, zero_ns), writer->time_width);
}

static char *put_spaces(char *at, size_t count)
{
    memset(at, ' ', count);
    return at + count;
}

static char *put_tid(char *at, const struct text_writer *writer, const struct event *event)
{
    if (event->type == EVENT_LOST || event->type == EVENT_PROBES_OFF)
        return put_spaces(at, writer->tid_width);
    if (!writer->base.options.uses_colour)
        return put_u64_padded(at, event->tid, writer->tid_width, ' ');
    /* Green to cyan, so that neighbouring threads differ. */
    at = put_str(put_u64(put_str(at, "\033["), 32 + event->tid % 5), "m");
    return put_str(put_u64_padded(at, event->tid, writer->tid_width, ' '), COLOUR_OFF);
}

static char *put_duration(char *at, const struct text_writer *writer, const struct event *event)
{
    char text[UNITS_TEXT_BYTES + 1] = ">";

    if (!(event->flags & (HAS_DURATION | IS_LOWER_BOUND)))
        return put_spaces(at, DURATION_WIDTH);

    size_t length = event->flags & IS_LOWER_BOUND ? 1 : 0;
    length += format_duration(text + length, event->duration_ns);
    /* The mark of a lower bound may take the place of the space before the column. */
    at -= length > DURATION_WIDTH;
    bool stands_out = writer->base.options.uses_colour && event->duration_ns >= SLOW_NS;
    if (stands_out)
        at = put_str(at, COLOUR_SLOW);
    put_spaces(at, DURATION_WIDTH);
    at += DURATION_WIDTH - min_u64(length, DURATION_WIDTH);
    memcpy(at, text, sizeof(text));
    return stands_out ? put_str(at + length, COLOUR_OFF) : at + length;
}

/* Takes `width` columns and one more, which has a '+' if the text was cut. */
static void write_cell(struct text_writer *writer, const char *name, size_t width)
{
    struct out *text = &writer->cell;
    size_t columns = 0, end = 0;

    text->size_bytes = 0;
    escape_text(text, name, strlen(name));
    for (uint32_t code; end < text->size_bytes && columns < width; columns++)
        end += max_u64(1, utf8_decode(text->data + end, text->size_bytes - end, &code));
    out_bytes(writer->base.options.out, text->data, end);
    out_char(writer->base.options.out, end < text->size_bytes ? '+' : ' ');
    out_repeat(writer->base.options.out, ' ', width - columns);
}

static void write_columns(struct text_writer *writer, const struct event *event)
{
    struct out *out = writer->base.options.out;
    char *at = out_reserve(out, COLUMNS_BYTES);

    if (!at)
        return;
    at = put_spaces(put_u64_padded(at, event->cpu, writer->cpu_width, ' '), 2);
    at = put_spaces(put_time(at, writer, event->mono_ns), 2);
    at = put_spaces(put_tid(at, writer, event), 1);
    if (writer->base.options.shows_names) {
        out_commit(out, at);
        write_cell(writer, event->comm, NAME_WIDTH);
        if (!(at = out_reserve(out, COLUMNS_BYTES)))
            return;
    }
    out_commit(out, put_spaces(put_duration(put_spaces(at, 1), writer, event), 2));
    if (writer->base.options.shows_files) {
        write_cell(writer, event->call && event->call->file ? basename(event->call->file) : "",
                   FILE_WIDTH);
        out_char(out, ' ');
    }
    if (event->depth)
        out_repeat(out, ' ', 2 * min_u64(event->depth, MAX_INDENT));
    if (event->depth > MAX_INDENT)
        out_printf(out, "[%u] ", event->depth);
}

static void write_name(struct out *out, const struct call *call)
{
    if (call->kind == KIND_BLOCK)
        out_str(out, "block ");
    if (call->kind == KIND_FUNCTION)
        escape_text(out, call->name, strlen(call->name));
    else
        out_str(out, call->name);
}

static void write_request(struct out *out, const struct block_request *request)
{
    char size[UNITS_TEXT_BYTES];

    out_char(out, ' ');
    escape_text(out, request->disk_name, strlen(request->disk_name));
    format_size(size, request->size_bytes);
    if (request->size_bytes)
        out_printf(out, " sector %" PRIu64 ", %s", (uint64_t)request->sector, size);
    if (request->is_kernels) {
        out_str(out, " [by ");
        escape_text(out, request->issuer, strlen(request->issuer));
        out_char(out, ']');
    }
}

static void write_arguments(struct out *out, const struct call *call)
{
    if (call->kind == KIND_BLOCK) {
        write_request(out, &call->request);
    } else if (call->kind == KIND_SYSCALL || call->text.args.size_bytes) {
        out_char(out, '(');
        out_bytes(out, call->text.args.data, call->text.args.size_bytes);
        out_char(out, ')');
    }
}

static void write_result(const struct text_writer *writer, const struct event *exit)
{
    struct out *out = writer->base.options.out;
    bool is_red = writer->base.options.uses_colour && event_has_failed(exit);

    out_bytes(out, " = ", 3);
    if (is_red)
        out_str(out, COLOUR_BAD);
    if (exit->text)
        out_bytes(out, exit->text, exit->text_bytes);
    else
        out_i64(out, exit->value);
    if (is_red)
        out_str(out, COLOUR_OFF);
}

/* An exit repeats the arguments if its entry is missing, went without them, or is hard to find;
 * and if it failed, so that the line is enough by itself. A descriptor of -1 names nothing. */
static bool repeats_arguments(const struct event *exit)
{
    const struct call *call = exit->call;

    if (call->kind == KIND_BLOCK)
        return call->request.is_kernels || event_has_failed(exit) ||
               (exit->flags &
                (BEGAN_EARLIER | ENTRY_IS_HIDDEN | OUTLIVED_CALLER | OVERLAPS_SIBLING));
    return call->text.args.size_bytes &&
           ((exit->flags & (BEGAN_EARLIER | ENTRY_IS_HIDDEN)) || call->was_shown_incomplete ||
            (event_has_failed(exit) && call->text.args.data[0] != '-'));
}

static void write_exit(const struct text_writer *writer, const struct event *exit)
{
    struct out *out = writer->base.options.out;
    const struct call *call = exit->call;

    out_bytes(out, "<- ", 3);
    write_name(out, call);
    if (repeats_arguments(exit))
        write_arguments(out, call);
    if (call->kind == KIND_BLOCK && exit->value)
        out_printf(out, " failed: %s", errno_description((int)-exit->value));
    else if (call->kind == KIND_SYSCALL || exit->text)
        write_result(writer, exit);
    if (exit->flags & WAS_UNWOUND)
        out_str(out, " (unwound)");
    if (exit->flags & IS_TAIL_CALL)
        out_str(out, " (tail call)");
    if (exit->flags & OUTLIVED_CALLER)
        out_str(out, " (outlived its call)");
    if (exit->flags & BEGAN_EARLIER)
        out_str(out, " (began earlier)");
}

static void write_note(struct out *out, const struct event *event)
{
    switch (event->type) {
    case EVENT_FORK:
        out_printf(out, "** fork: child %" PRId64, event->value);
        break;
    case EVENT_EXEC:
        out_str(out, "** exec: ");
        write_words(out, event->text, event->text_bytes, " ", escape_text);
        out_str(out, event->flags & IS_CUT ? "..." : "");
        break;
    case EVENT_PROCESS_EXIT:
        out_printf(out, "** process %u ", event->pid);
        write_wait_status(out, (int)event->value);
        break;
    case EVENT_SIGNAL:
        out_str(out, "** signal ");
        write_signal(out, (uint64_t)event->value);
        break;
    case EVENT_USDT:
        out_str(out, "** usdt ");
        escape_text(out, event->name, strlen(event->name));
        out_char(out, '(');
        out_bytes(out, event->text, event->text_bytes);
        out_char(out, ')');
        break;
    case EVENT_PROBES_OFF:
        out_str(out, "!! probes taken off ");
        escape_text(out, event->name, strlen(event->name));
        out_printf(out, ": they cost %" PRId64 "%% of a CPU", event->value);
        break;
    default:
        out_printf(out, "!! lost %" PRId64 " event%s on CPU %u", event->value,
                   event->value == 1 ? "" : "s", event->cpu);
    }
}

static void write_thread_name(struct text_writer *writer, const struct event *event)
{
    struct out *out = writer->base.options.out;
    struct event line = {.cpu = event->cpu, .tid = event->tid, .mono_ns = event->mono_ns};

    write_columns(writer, &line);
    out_str(out, "** thread ");
    escape_quoted(out, event->comm, strlen(event->comm));
    out_char(out, '\n');
}

static void write_event(void *context, const struct event *event)
{
    struct text_writer *writer = context;
    struct out *out = writer->base.options.out;

    write_columns(writer, event);
    if (event->type == EVENT_EXIT) {
        write_exit(writer, event);
    } else if (event->call) {
        out_bytes(out, event->type == EVENT_ENTER ? "-> " : ".. ", 3);
        write_name(out, event->call);
        write_arguments(out, event->call);
    } else {
        write_note(out, event);
    }
    if (event->type == EVENT_IN_CALL)
        out_str(out, event->flags & IS_AT_END ? " (still in progress)" : " (already in progress)");
    out_char(out, '\n');
    if (event->call && event->call->has_explanation && event->type != EVENT_ENTER)
        write_explanation_text(out, event);
}

static void prepare(void *context, const struct event *event)
{
    struct text_writer *writer = context;
    struct writer_options *options = &writer->base.options;
    bool names_thread = !options->shows_names && thread_name_is_news(&writer->names, event);

    if (event->type == EVENT_PLUGIN) {
        writer->has_plugin_lines = true;
        event->plugin->write_text(&writer->base, event);
    }
    if (event->type >= EVENT_PLUGIN)
        return;

    /* A saved trace does not say at its start that it has functions. */
    bool adds_column = !options->shows_files && event->call && event->call->file;
    options->shows_files |= adds_column;
    if (!writer->base.first_ns || adds_column)
        write_heading(writer);
    if (!writer->base.first_ns)
        writer->base.first_ns = writer->previous_ns = event->mono_ns;
    if (names_thread)
        write_thread_name(writer, event);
    if (event->call && event->type != EVENT_EXIT)
        event->call->was_shown_incomplete = event->call->text.is_incomplete;
}

static void take(void *context, const struct event *event)
{
    prepare(context, event);
    if (event->type < EVENT_PLUGIN)
        write_event(context, event);
}

static void finish(void *context, const struct closing_counts *counts)
{
    struct text_writer *writer = context;

    (void)counts;
    if (!writer->base.first_ns && !writer->has_plugin_lines && !writer->base.options.has_requests)
        write_heading(writer);
}

static void release(void *context)
{
    struct text_writer *writer = context;

    out_free(&writer->cell);
    thread_names_clear(&writer->names);
}

struct writer *text_writer_new(const struct writer_options *options)
{
    struct text_writer *writer = writer_allocate(sizeof(*writer), options);

    if (!writer)
        return NULL;
    writer->base.take = take;
    writer->base.prepare = prepare;
    writer->base.format = options->time_style == TIME_DELTA ? NULL : write_event;
    writer->base.finish = finish;
    writer->base.release = release;
    writer->cell = OUT_MEMORY;
    writer->cpu_width = options->cpu_width ? options->cpu_width : 1;
    writer->time_width =
        options->time_style == TIME_WALL || options->time_style == TIME_MONO ? 15 : 11;
    writer->tid_width = options->tid_width ? options->tid_width : WIDEST_TID;
    return &writer->base;
}

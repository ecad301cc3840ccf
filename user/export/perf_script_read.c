/* A sample is a header line, then its frames from the innermost, each on an indented line. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"
#include "core/log.h"
#include "export/perf_line.h"
#include "export/perf_script.h"
#include "export/readers.h"

/* No machine has been up this long, so a later time is a Unix time. */
#define FIRST_DATE_NS (INT64_C(1000000000) * (int64_t)NS_PER_SEC)
#define MOST_EVENTS_NAMED 8

struct perf_reader {
    struct import *import;
    struct export_input *input;
    struct out scratch;
    struct intern *frame_texts; /* each spelling is worked out once */
    uint32_t *frame_of_text;
    size_t text_capacity;
    struct intern *events;
    uint32_t event; /* the one that is read; 0 until it has been seen */
    size_t others, unknown_lines;
    int64_t first_ns, last_ns;
    bool is_unsorted, is_in_command;

    /* The sample so far. */
    bool is_open, is_sure, is_wanted, has_header, has_frame_in_header, follows_blank;
    struct import_thread thread;
    int64_t time_ns;
    double value;
    uint32_t *frames;
    size_t depth, frame_capacity;
};

/* With or without the modifiers, as in "cycles:ppp". */
static bool is_event_named(const char *event, const char *name)
{
    return !strncmp(event, name, strlen(name)) &&
           (!event[strlen(name)] || event[strlen(name)] == ':');
}

static int choose_unit(struct perf_reader *reader, const char *event, uint64_t period)
{
    struct import *import = reader->import;
    enum sample_mode mode = 0;

    while (mode < MODE_COUNT && !is_event_named(event, perf_script_event_names[mode]))
        mode++;
    if (is_event_named(event, "task-clock"))
        mode = MODE_CPU;
    if (period && mode < MODE_COUNT && sample_mode_is_bytes(mode)) {
        import->model->mode = mode;
        import->model->unit = PROFILE_BYTES;
        import->model->unit_weight = 1;
        return 0;
    }
    if (period && mode < MODE_COUNT) {
        import_set_time_unit(import, mode, period);
        return 0;
    }

    /* With no period, each sample counts as one, and may stand for many events. */
    reader->scratch.size_bytes = 0;
    out_printf(&reader->scratch, "%s%s", event, period ? "" : *event ? " samples" : "samples");

    uint32_t name = stacks_add_name(import->options.stacks, out_string(&reader->scratch));
    if (!name || reader->scratch.error)
        return log_no_memory();
    import->model->measure = *event || !period ? stacks_name(import->options.stacks, name) : NULL;
    return 0;
}

static uint32_t make_frame(struct perf_reader *reader, const char *symbol, const char *module,
                           bool has_kernel_address)
{
    struct frame_text text = {.function = symbol, .module = module};
    struct out name = OUT_MEMORY;

    if (!strcmp(module, "[unknown]") || !strcmp(module, "unknown") || !strcmp(module, "inlined"))
        text.module = "";
    if (has_kernel_address || import_is_kernel_module(module))
        text.kind = FRAME_KERNEL;
    else if (!strcmp(module, "inlined"))
        text.kind = FRAME_INLINED;
    else if (!strcmp(module, "[jit]") || !fnmatch("*/perf-*.map", module, 0) ||
             !fnmatch("*/jitted-*.so", module, 0))
        text.kind = FRAME_JIT;
    text.runtime = import_runtime_of_name(symbol);

    if (!*symbol || !strcmp(symbol, "[unknown]")) {
        if (*text.module == '/' && text.kind == FRAME_USER)
            out_printf(&name, "[%s]", strrchr(module, '/') + 1);
        else
            out_str(&name, *text.module == '[' && text.kind == FRAME_USER ? module : "[unknown]");
        text.function = out_string(&name);
    }

    uint32_t frame = name.error ? 0 : stacks_add_frame_text(reader->import->options.stacks, &text);
    out_free(&name);
    return frame;
}

static int add_frame(struct perf_reader *reader, const struct perf_frame *frame)
{
    struct out *key = &reader->scratch;

    if (reader->has_frame_in_header)
        reader->depth = reader->has_frame_in_header = false;
    key->size_bytes = 0;
    out_char(key, frame->has_kernel_address ? 'k' : 'u');
    out_bytes(key, frame->symbol.start, frame->symbol.length);
    out_char(key, '\0');
    out_bytes(key, frame->module.start, frame->module.length);

    uint32_t text = key->error ? 0 : intern_bytes(reader->frame_texts, key->data, key->size_bytes);
    if (!text ||
        (text >= reader->text_capacity &&
         ARRAY_RESERVE(reader->frame_of_text, reader->text_capacity, (size_t)text + 1)) ||
        (reader->depth == reader->frame_capacity &&
         ARRAY_RESERVE(reader->frames, reader->frame_capacity, reader->depth + 1)))
        return log_no_memory();
    if (!reader->frame_of_text[text]) {
        const char *symbol = out_string(key) + 1;

        reader->frame_of_text[text] =
            make_frame(reader, symbol, strchr(symbol, '\0') + 1, frame->has_kernel_address);
    }
    reader->frames[reader->depth++] = reader->frame_of_text[text];
    return reader->frame_of_text[text] ? 0 : log_no_memory();
}

static int place_frame(struct perf_reader *reader, struct perf_text file, uint32_t line,
                       bool is_inlined)
{
    struct stacks *stacks = reader->import->options.stacks;
    uint32_t *frame = &reader->frames[reader->depth - 1];
    struct frame_text text = stacks_frame_text(stacks, *frame);

    reader->scratch.size_bytes = 0;
    out_bytes(&reader->scratch, file.start, line ? file.length : 0);
    text.file = out_string(&reader->scratch);
    text.line = line;
    if (is_inlined && text.kind == FRAME_USER)
        text.kind = FRAME_INLINED;
    *frame = reader->scratch.error ? 0 : stacks_add_frame_text(stacks, &text);
    return *frame ? 0 : log_no_memory();
}

static int end_sample(struct perf_reader *reader)
{
    bool counts = reader->is_open && reader->is_wanted;

    reader->unknown_lines += reader->is_open && !reader->is_sure;
    reader->is_open = false;
    if (!counts || !reader->is_sure)
        return 0;
    for (size_t i = 0; i < reader->depth / 2; i++) {
        uint32_t *other = &reader->frames[reader->depth - 1 - i], frame = *other;

        *other = reader->frames[i];
        reader->frames[i] = frame;
    }
    reader->is_unsorted |= reader->time_ns < reader->last_ns;
    reader->first_ns = reader->time_ns < reader->first_ns ? reader->time_ns : reader->first_ns;
    reader->last_ns = reader->time_ns > reader->last_ns ? reader->time_ns : reader->last_ns;
    return import_add(
        reader->import, &reader->thread,
        stacks_add_stack(reader->import->options.stacks, reader->frames, reader->depth),
        reader->time_ns, reader->value);
}

/* Events of different kinds do not add up, so only one is read: the first, or the one asked for. */
static int take_event(struct perf_reader *reader, const struct perf_header *header)
{
    const char *wanted = reader->import->options.event;
    uint32_t event = intern_bytes(reader->events, header->event.start, header->event.length);

    if (!event)
        return log_no_memory();

    const char *name = intern_get(reader->events, event, NULL);
    if (!reader->event && (!wanted || is_event_named(name, wanted))) {
        reader->event = event;
        reader->import->has_times = header->has_time;
        if (choose_unit(reader, name, header->period))
            return -ENOMEM;
    }
    reader->is_wanted = event == reader->event;
    reader->others += !reader->is_wanted;
    return 0;
}

static void take_record(struct perf_reader *reader, struct perf_text record)
{
    static const char lost[] = "PERF_RECORD_LOST lost ";

    if (perf_text_starts(record, lost))
        reader->import->lost += strtoull(record.start + strlen(lost), NULL, 10);
}

static int begin_sample(struct perf_reader *reader, const struct perf_header *header, bool is_sure)
{
    const struct profile *model = reader->import->model;
    struct perf_frame frame;
    int error = end_sample(reader);

    if (error)
        return error;
    if (perf_text_starts(header->rest, "PERF_RECORD_")) {
        take_record(reader, header->rest);
        return 0;
    }
    reader->is_open = reader->is_wanted = true;
    reader->is_sure = is_sure;
    reader->depth = 0;
    reader->has_frame_in_header = false;
    error = is_sure ? take_event(reader, header) : 0;
    if (error || !reader->is_wanted)
        return error;

    reader->scratch.size_bytes = 0;
    out_bytes(&reader->scratch, header->thread.start, header->thread.length);
    reader->thread = (struct import_thread){header->pid, header->tid, 0};
    if (header->thread.length &&
        !(reader->thread.name =
              stacks_add_name(reader->import->options.stacks, out_string(&reader->scratch))))
        return log_no_memory();
    reader->time_ns = header->has_time ? header->time_ns : reader->time_ns;
    reader->value = !header->period
                        ? 1
                        : (double)header->period /
                              (model->unit == PROFILE_COUNTS ? 1 : (double)model->unit_weight);

    /* With no call graph, the one frame is on the header's line. A tracepoint has its text there.
     */
    if (!perf_parse_frame(header->rest, &frame) ||
        (!frame.module.length && header->event.length && header->rest.start[-2] == ':'))
        return 0;
    error = add_frame(reader, &frame);
    reader->has_frame_in_header = true;
    return error;
}

static int take_frame(struct perf_reader *reader, const struct perf_frame *frame)
{
    const struct perf_header none = {.thread = {"", 0}, .event = {"", 0}, .rest = {"", 0}};
    int error = 0;

    if (!reader->is_open || (reader->follows_blank && !reader->has_header))
        error = begin_sample(reader, &none, false);
    /* A line that had nothing but a thread's name is known for a header by the frames after it. */
    if (!error && !reader->is_sure) {
        struct perf_header header = none;

        header.period = reader->value > 1 ? (uint64_t)reader->value : 0;
        reader->is_sure = true;
        error = take_event(reader, &header);
    }
    return error || !reader->is_wanted ? error : add_frame(reader, frame);
}

static int take_line(struct perf_reader *reader, struct perf_text line)
{
    struct perf_header header;
    struct perf_frame frame;
    struct perf_text file;
    uint32_t number;
    bool is_inlined;

    if (*line.start == '\t' && !reader->is_in_command && perf_parse_frame(line, &frame))
        return take_frame(reader, &frame);

    bool is_sure = perf_parse_header(line, &header);
    bool is_whole_header = header.has_time && header.tid && header.event.length;
    if (!is_whole_header && (*line.start == '#' || reader->is_in_command)) {
        if (*line.start == '#')
            reader->is_in_command = perf_text_starts(line, PERF_COMMAND_COMMENT);
        return 0;
    }
    reader->is_in_command = false;
    if (is_sure) {
        reader->has_header = true;
        return begin_sample(reader, &header, true);
    }
    /* Copying from a terminal turns the tab into spaces, or drops it. */
    if (perf_parse_frame(line, &frame) &&
        (frame.module.length || (reader->is_open && !reader->follows_blank)))
        return take_frame(reader, &frame);
    if (reader->is_open && perf_parse_place(line, &file, &number, &is_inlined))
        return reader->is_wanted && reader->depth ? place_frame(reader, file, number, is_inlined)
                                                  : 0;
    if (reader->is_open && reader->is_sure && !reader->follows_blank) {
        reader->unknown_lines++;
        return 0;
    }
    reader->has_header = true;
    return begin_sample(reader, &header, false);
}

static int compare_sample_times(const void *left, const void *right)
{
    const struct import_sample *a = left, *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void settle_times(const struct perf_reader *reader)
{
    struct import *import = reader->import;
    struct profile *model = import->model;

    if (!import->has_times || !import->sample_count)
        return;
    model->recorded_ns = (uint64_t)(reader->last_ns - reader->first_ns) +
                         (model->unit == PROFILE_SAMPLES ? model->unit_ns : 1);
    if (reader->first_ns >= FIRST_DATE_NS) {
        model->from_ns = reader->first_ns;
        model->to_ns = reader->first_ns + (int64_t)model->recorded_ns;
    }
    if (!import->options.keeps_times)
        return;
    for (size_t i = 0; !model->to_ns && i < import->sample_count; i++)
        import->samples[i].time_ns -= reader->first_ns;
    if (reader->is_unsorted)
        qsort(import->samples, import->sample_count, sizeof(*import->samples),
              compare_sample_times);
}

static int explain_rest(struct perf_reader *reader)
{
    const char *name = export_input_name(reader->input), *wanted = reader->import->options.event;
    struct out *list = &reader->scratch;

    list->size_bytes = 0;
    for (uint32_t i = 1; i <= intern_count(reader->events) && i <= MOST_EVENTS_NAMED; i++) {
        const char *event = intern_get(reader->events, i, NULL);

        if (i != reader->event)
            out_printf(list, "%s%s", list->size_bytes ? ", " : "", *event ? event : "no name");
    }
    if (wanted && !reader->event) {
        log_error("%s has no event named %s; it has %s", name, wanted,
                  list->size_bytes ? out_string(list) : "none");
        return -ENODATA;
    }
    if (!wanted && reader->others)
        log_warning("only the %s events of %s were read, and %zu others left out; for those, give "
                    "--event with one of: %s",
                    (const char *)intern_get(reader->events, reader->event, NULL), name,
                    reader->others, out_string(list));
    if (reader->unknown_lines)
        log_warning("%zu of the lines of %s %s neither a sample nor a frame, and left out",
                    reader->unknown_lines, name, reader->unknown_lines == 1 ? "was" : "were");
    return 0;
}

int perf_script_read(struct import *import, struct export_input *input)
{
    struct perf_reader reader = {
        .import = import,
        .input = input,
        .scratch = OUT_MEMORY,
        .frame_texts = intern_new(),
        .events = intern_new(),
        .first_ns = INT64_MAX,
    };
    int result = reader.frame_texts && reader.events ? 0 : log_no_memory();
    char *text;
    size_t length;

    while (!result && (result = export_input_line(input, &text, &length)) > 0) {
        struct perf_text line = {text, length};
        bool is_blank =
            !length || ((unsigned char)text[length - 1] <= ' ' && !perf_trim(line).length);

        result = is_blank ? 0 : take_line(&reader, line);
        reader.follows_blank = is_blank;
    }
    if (!result)
        result = end_sample(&reader);
    if (!result) {
        settle_times(&reader);
        result = explain_rest(&reader);
    }
    out_free(&reader.scratch);
    intern_free(reader.frame_texts);
    intern_free(reader.events);
    free(reader.frame_of_text);
    free(reader.frames);
    return result;
}

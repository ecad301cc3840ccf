#include "flow/read/read.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "export/input.h"
#include "flow/read/replay.h"

/* A file with no event among this many lines is not a trace. */
#define MAX_LEADING_LINES 100000

struct saved_trace {
    const struct flow_options *options;
    const char *name;
    struct export_input *input;
    struct json_tokener *parser;
    struct replay *replay; /* from the first event, so that a mistake empties no output file */
    size_t line_number, skipped_count, first_skipped, last_skipped;
    bool has_ended_early;
};

/* CMD may have written to the same file, and left a line unfinished just before one of ours. */
static struct json_object *parse_line(struct saved_trace *trace, const char *line, size_t length)
{
    struct json_object *object = fields_parse(trace->parser, line, length);
    const char *start = object ? NULL : strstr(line + 1, "{\"type\":\"");

    return start ? fields_parse(trace->parser, start, length - (size_t)(start - line)) : object;
}

static int refuse(const struct saved_trace *trace, const char *what)
{
    if (what)
        log_error("%s is %s; --read takes the events that flow --json prints", trace->name, what);
    else
        log_error("%s has no events; --read takes what flow --json prints", trace->name);
    return -EINVAL;
}

static int take_line(struct saved_trace *trace, const char *line, size_t length)
{
    struct json_object *object = parse_line(trace, line, length);
    const char *what = NULL;
    int error = 0;

    if (object && replay_knows(object, &what)) {
        if (!trace->replay && !(trace->replay = replay_new(trace->options)))
            error = -EINVAL;
        else
            trace->has_ended_early = !replay_take(trace->replay, object);
    } else if (!trace->replay && (what || trace->line_number > MAX_LEADING_LINES)) {
        error = refuse(trace, what);
    } else {
        trace->last_skipped = trace->line_number;
        if (!trace->skipped_count++)
            trace->first_skipped = trace->line_number;
    }
    fields_free(object);
    return error;
}

static int read_lines(struct saved_trace *trace)
{
    int error = 0;
    size_t length;
    char *line;

    if (export_input_is_binary(trace->input))
        return refuse(trace, "not text");
    while (!error && !trace->has_ended_early) {
        int outcome = export_input_line(trace->input, &line, &length);

        if (outcome <= 0)
            return outcome || trace->replay ? outcome : refuse(trace, NULL);
        trace->line_number++;
        if (line[strspn(line, " \t")])
            error = take_line(trace, line, length);
    }
    return error;
}

static void warn_of_damage(const struct saved_trace *trace)
{
    bool is_cut = !trace->has_ended_early && !replay_has_summary(trace->replay);
    bool ends_in_part = is_cut && trace->last_skipped == trace->line_number;
    size_t count = trace->skipped_count - ends_in_part;

    if (count)
        log_warning("%s: skipped %zu line%s that flow did not write whole, first line %zu",
                    trace->name, count, count == 1 ? "" : "s", trace->first_skipped);
    if (ends_in_part)
        log_warning("%s is cut off in line %zu; what comes before is shown", trace->name,
                    trace->line_number);
    else if (is_cut)
        log_warning("%s has no closing summary, so it may be cut off", trace->name);
}

static bool is_output(int fd, const char *path)
{
    struct stat input, output;

    return !fstat(fd, &input) && S_ISREG(input.st_mode) &&
           !(path && strcmp(path, "-") != 0 ? stat(path, &output)
                                            : fstat(STDOUT_FILENO, &output)) &&
           input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static int open_input(struct saved_trace *trace)
{
    const char *path = trace->options->input_path;
    bool is_standard = !strcmp(path, "-");
    int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    trace->name = is_standard ? "standard input" : path;
    if (fd < 0) {
        log_error("cannot read %s: %s", trace->name, strerror(errno));
        return -EIO;
    }
    if (is_output(fd, trace->options->output_path)) {
        log_error("%s is both read and written; give the output another name", trace->name);
        close(fd);
        return -EINVAL;
    }
    trace->input = export_input_open(fd, trace->name);
    return trace->input ? 0 : -EIO;
}

int flow_read_saved(const struct flow_options *options)
{
    struct saved_trace trace = {.options = options, .parser = fields_new_parser()};

    if (!trace.parser) {
        log_no_memory();
        return EXIT_FAILURE;
    }

    int error = open_input(&trace) || read_lines(&trace);
    if (trace.replay) {
        error |= replay_finish(trace.replay);
        warn_of_damage(&trace);
    }
    replay_free(trace.replay);
    export_input_close(trace.input);
    fields_free_parser(trace.parser);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

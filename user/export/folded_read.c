/* The first name of a line is a frame like the others, since a file need not have thread names. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"
#include "core/log.h"
#include "export/readers.h"

#define MAX_COUNT 1e30
#define NO_BREAK_SPACE "\xc2\xa0"
#define END_OF_FILE_MARK '\x1a'

struct folded_reader {
    struct import *import;
    struct export_input *input;
    struct intern *names; /* each spelling is worked out once */
    uint32_t *frame_of_name, *frames;
    size_t name_capacity, frame_capacity;
    size_t stack_lines, two_count_lines;
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == END_OF_FILE_MARK;
}

/* The length of the blank that ends at `end`, or 0. */
static size_t blank_before(const char *start, const char *end)
{
    if (end > start && is_blank(end[-1]))
        return 1;
    return end - start >= 2 && !memcmp(end - 2, NO_BREAK_SPACE, 2) ? 2 : 0;
}

static void trim_end(char *text, char *end)
{
    for (size_t length; (length = blank_before(text, end));)
        end -= length;
    *end = '\0';
}

static char *last_word(char *text)
{
    char *word = strchr(text, '\0');

    while (word > text && !blank_before(text, word))
        word--;
    return word;
}

static bool parse_count(const char *word, double *count)
{
    char *end;

    /* strtod() alone would take hexadecimal, "inf" and "nan". */
    if (!*word || *word == '-' || word[strspn(word, "0123456789.eE+-")])
        return false;
    *count = strtod(word, &end);
    return !*end && *count <= MAX_COUNT;
}

static enum frame_kind take_suffix(char *name)
{
    size_t length = strlen(name);

    for (enum frame_kind kind = FRAME_KERNEL; kind <= FRAME_INLINED; kind++) {
        size_t suffix_length = strlen(frame_suffix(kind));

        if (length > suffix_length && !strcmp(name + length - suffix_length, frame_suffix(kind))) {
            name[length - suffix_length] = '\0';
            return kind;
        }
    }
    return FRAME_USER;
}

static uint32_t frame_named(struct folded_reader *reader, char *name)
{
    uint32_t number = intern_string(reader->names, name);

    if (!number || ARRAY_RESERVE(reader->frame_of_name, reader->name_capacity, (size_t)number + 1))
        return 0;
    if (!reader->frame_of_name[number]) {
        struct frame_text text = {.function = name, .kind = take_suffix(name)};

        text.runtime = import_runtime_of_name(name);
        reader->frame_of_name[number] =
            stacks_add_frame_text(reader->import->options.stacks, &text);
    }
    return reader->frame_of_name[number];
}

static int add_stack(struct folded_reader *reader, char *text, double count)
{
    size_t depth = 0;

    for (char *name; (name = strsep(&text, ";"));) {
        if (!*name)
            continue;
        if (ARRAY_RESERVE(reader->frames, reader->frame_capacity, depth + 1) ||
            !(reader->frames[depth++] = frame_named(reader, name)))
            return log_no_memory();
    }
    return import_add(reader->import, &(struct import_thread){0},
                      stacks_add_stack(reader->import->options.stacks, reader->frames, depth), 0,
                      count);
}

static int reject_count(const struct folded_reader *reader, const char *word)
{
    if (isdigit((unsigned char)*word) && !word[strspn(word, "0123456789.,")] && strchr(word, ','))
        return export_input_reject(
            reader->input, "the comma in '%.40s' could mean two things; write counts as 1234.5",
            word);
    return export_input_reject(
        reader->input, "'%.40s' is not a count; a folded line is 'outer;inner COUNT'%s", word,
        reader->stack_lines ? "" : "; it is not a recording, pprof or perf script's output either");
}

/* Blanks before the count are not part of the last name, unless they are all that it has. */
static void cut_count(char *text, char *count)
{
    char *end = count;

    for (size_t length; (length = blank_before(text, end));)
        end -= length;
    *(end[-1] == ';' ? count - blank_before(text, count) : end) = '\0';
}

static int parse_line(struct folded_reader *reader, char *text)
{
    double count, other_count;

    while (is_blank(*text) || !strncmp(text, NO_BREAK_SPACE, 2))
        text += is_blank(*text) ? 1 : 2;
    trim_end(text, strchr(text, '\0'));
    if (!*text || (text[0] == '#' && is_blank(text[1]) && !strchr(text, ';')))
        return 0;

    char *word = last_word(text);
    if (!parse_count(word, &count))
        return *text == '#' ? 0 : reject_count(reader, word);
    if (word == text)
        return export_input_reject(reader->input, "the count has no stack before it");
    cut_count(text, word);
    word = last_word(text);
    reader->stack_lines++;
    reader->two_count_lines += word > text && parse_count(word, &other_count);
    return count > 0 ? add_stack(reader, text, count) : 0;
}

int folded_read(struct import *import, struct export_input *input)
{
    const struct import_options *options = &import->options;
    struct folded_reader reader = {import, input, .names = intern_new()};
    int result = reader.names ? 0 : log_no_memory();
    char *line;
    size_t length;

    if (!result && options->event) {
        log_error("%s is a folded file, which has no events for --event to choose from",
                  export_input_name(input));
        result = -EINVAL;
    }
    /* The file does not say what it counts, but the user may. */
    if (options->has_mode && sample_mode_is_bytes(options->mode)) {
        import->model->mode = options->mode;
        import->model->unit = PROFILE_BYTES;
        import->model->unit_weight = 1;
    }
    while (!result && (result = export_input_line(input, &line, &length)) > 0)
        result = parse_line(&reader, line);
    if (!result && reader.stack_lines > 1 && reader.two_count_lines == reader.stack_lines)
        log_warning("every line of %s ends in two numbers; the second was taken as its count",
                    export_input_name(input));
    intern_free(reader.names);
    free(reader.frame_of_name);
    free(reader.frames);
    return result;
}

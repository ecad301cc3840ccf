/* The first name of a line is a frame like the others, since a file need not have thread names. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "export/readers.h"

#define MAX_COUNT 1e30
#define FIELDS_AT_ONCE 32
#define NO_BREAK_SPACE "\xc2\xa0"
#define END_OF_FILE_MARK '\x1a'

/* A name's text is the stacks' own. */
struct known_name {
    const char *text;
    uint32_t frame, kind;
};

struct folded_field {
    const char *text;
    enum frame_kind kind;
    uint64_t hash;
    struct known_name known;
};

struct folded_reader {
    struct import *import;
    struct export_input *input;
    struct table *names; /* by hash, so that each spelling is worked out once */
    uint32_t *frames;
    size_t frame_capacity;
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

static enum frame_kind take_suffix(char *name, size_t length)
{
    for (enum frame_kind kind = FRAME_KERNEL; name[length - 1] == ']' && kind <= FRAME_INLINED;
         kind++) {
        size_t suffix_length = strlen(frame_suffix(kind));

        if (length > suffix_length && !strcmp(name + length - suffix_length, frame_suffix(kind))) {
            name[length - suffix_length] = '\0';
            return kind;
        }
    }
    return FRAME_USER;
}

static uint32_t frame_of_field(struct folded_reader *reader, const struct folded_field *field)
{
    struct stacks *stacks = reader->import->options.stacks;

    if (field->known.frame && field->known.kind == field->kind &&
        !strcmp(field->known.text, field->text))
        return field->known.frame;

    uint32_t frame = stacks_add_frame_text(
        stacks, &(struct frame_text){.function = field->text,
                                     .kind = field->kind,
                                     .runtime = import_runtime_of_name(field->text)});
    struct known_name *known = frame ? table_insert(reader->names, &field->hash) : NULL;
    if (known)
        *known = (struct known_name){stacks_name(stacks, stacks_frame(stacks, frame)->function),
                                     frame, field->kind};
    return frame;
}

/*
 * With many names each lookup misses the cache, so several are begun before any is finished.
 * Returns how many fields it took from `text`.
 */
static size_t look_up_fields(const struct folded_reader *reader, char **text,
                             struct folded_field fields[FIELDS_AT_ONCE])
{
    size_t count = 0;

    for (char *name; count < FIELDS_AT_ONCE && (name = strsep(text, ";"));) {
        size_t length = strlen(name);

        if (!length)
            continue;
        fields[count] = (struct folded_field){.text = name, .hash = hash_bytes(name, length)};
        fields[count++].kind = take_suffix(name, length);
    }
    for (size_t i = 0; i < count; i++) {
        const struct known_name *known = table_find(reader->names, &fields[i].hash);

        if (known) {
            fields[i].known = *known;
            __builtin_prefetch(known->text);
        }
    }
    return count;
}

static int add_stack(struct folded_reader *reader, char *text, double count)
{
    struct folded_field fields[FIELDS_AT_ONCE];
    size_t depth = 0;

    for (size_t taken; (taken = look_up_fields(reader, &text, fields));) {
        if (ARRAY_RESERVE(reader->frames, reader->frame_capacity, depth + taken))
            return log_no_memory();
        for (size_t i = 0; i < taken; i++)
            if (!(reader->frames[depth++] = frame_of_field(reader, &fields[i])))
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
    struct folded_reader reader = {import, input,
                                   .names = table_new(sizeof(uint64_t), sizeof(struct known_name))};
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
    table_free(reader.names);
    free(reader.frames);
    return result;
}

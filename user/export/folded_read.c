#include "export/folded.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "core/array.h"
#include "core/log.h"

#define BLOCK_BYTES 65536
#define MAX_LINE_BYTES (16 * MIB)
#define MAX_COUNT 1e30
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define END_OF_FILE_MARK '\x1a'

struct reader {
    const char *name;
    struct profile *profile;
    struct out line;
    size_t line_number;
    bool follows_cr;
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

static int add_stack(struct reader *reader, char *text, double count)
{
    struct stacks *stacks = reader->profile->stacks;
    size_t depth = 0;

    for (char *name; (name = strsep(&text, ";"));) {
        if (!*name)
            continue;
        if (ARRAY_RESERVE(reader->frames, reader->frame_capacity, depth + 1))
            return log_no_memory();

        enum frame_kind kind = take_suffix(name);
        reader->frames[depth] = stacks_add_frame(stacks, name, NULL, kind);
        if (!reader->frames[depth++])
            return log_no_memory();
    }

    uint32_t stack = stacks_add_stack(stacks, reader->frames, depth);
    return !stack || profile_add(reader->profile, 0, stack, count) ? log_no_memory() : 0;
}

static int reject_count(const struct reader *reader, const char *word)
{
    if (isdigit((unsigned char)*word) && !word[strspn(word, "0123456789.,")] && strchr(word, ','))
        log_error(
            "%s, line %zu: the comma in '%.40s' could mean two things; write counts as 1234.5",
            reader->name, reader->line_number, word);
    else
        log_error("%s, line %zu: '%.40s' is not a count; a folded line is 'outer;inner COUNT'",
                  reader->name, reader->line_number, word);
    return -EINVAL;
}

static int parse_line(struct reader *reader, char *text)
{
    double count, other_count;

    /* On any line, because files get joined with cat. */
    while (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    while (is_blank(*text))
        text++;
    trim_end(text, strchr(text, '\0'));
    if (!*text || (text[0] == '#' && is_blank(text[1]) && !strchr(text, ';')))
        return 0;

    char *word = last_word(text);
    if (!parse_count(word, &count))
        return *text == '#' ? 0 : reject_count(reader, word);
    if (word == text) {
        log_error("%s, line %zu: the count has no stack before it", reader->name,
                  reader->line_number);
        return -EINVAL;
    }
    trim_end(text, word);
    word = last_word(text);
    reader->stack_lines++;
    reader->two_count_lines += word > text && parse_count(word, &other_count);
    return count > 0 ? add_stack(reader, text, count) : 0;
}

static int end_line(struct reader *reader)
{
    out_string(&reader->line);

    int error = reader->line.error ? log_no_memory() : parse_line(reader, reader->line.data);
    reader->line.size_bytes = 0;
    reader->line_number++;
    return error;
}

static int take_text(struct reader *reader, const char *text, size_t size_bytes)
{
    if (memchr(text, '\0', size_bytes)) {
        log_error("%s is not text; give a folded file or a recording", reader->name);
        return -EINVAL;
    }
    for (const char *end = text + size_bytes; text < end;) {
        const char *stop = text;

        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        out_bytes(&reader->line, text, (size_t)(stop - text));
        if (reader->line.size_bytes > MAX_LINE_BYTES) {
            log_error("%s, line %zu: longer than the limit of 16 MiB", reader->name,
                      reader->line_number);
            return -E2BIG;
        }

        bool completes_crlf = reader->follows_cr && stop == text && *stop == '\n';
        reader->follows_cr = stop < end && *stop == '\r';
        if (stop == end)
            break;

        int error = completes_crlf ? 0 : end_line(reader);
        if (error)
            return error;
        text = stop + 1;
    }
    return 0;
}

/* PowerShell saves redirected output as UTF-16. NULL means that the bytes are used as they are. */
static const char *wide_encoding(const char *start, size_t size_bytes)
{
    if (size_bytes < 4)
        return size_bytes == 2 && !memcmp(start, "\xff\xfe", 2) ? "UTF-16LE" : NULL;
    if (!memcmp(start, "\xff\xfe\0\0", 4))
        return "UTF-32LE";
    if (!memcmp(start, "\0\0\xfe\xff", 4))
        return "UTF-32BE";
    if (!memcmp(start, "\xff\xfe", 2) || (start[0] && !start[1] && start[2] && !start[3]))
        return "UTF-16LE";
    if (!memcmp(start, "\xfe\xff", 2) || (!start[0] && start[1] && !start[2] && start[3]))
        return "UTF-16BE";
    return NULL;
}

/* Leaves at the start of `block` the bytes of a character that has not ended. */
static int take_wide_text(struct reader *reader, iconv_t converter, char *block, size_t *size_bytes)
{
    char *from = block;

    for (bool has_more = true; has_more;) {
        char text[4096], *to = text;
        size_t room = sizeof(text);
        int why = iconv(converter, &from, size_bytes, &to, &room) == (size_t)-1 ? errno : 0;
        int error = take_text(reader, text, (size_t)(to - text));

        if (error)
            return error;
        if (why == EILSEQ) {
            log_error("%s, line %zu: not valid Unicode", reader->name, reader->line_number);
            return -EINVAL;
        }
        has_more = why == E2BIG;
    }
    memmove(block, from, *size_bytes);
    return 0;
}

static int check_end(const struct reader *reader, gzFile file, size_t unread_bytes)
{
    int saved_errno = errno, code;

    gzerror(file, &code);
    if (code == Z_ERRNO)
        log_error("cannot read %s: %s", reader->name, strerror(saved_errno));
    else if (code != Z_OK || unread_bytes)
        log_error("%s is cut short or damaged; copy it again", reader->name);
    return code == Z_OK && !unread_bytes ? 0 : -EIO;
}

static int read_blocks(struct reader *reader, gzFile file)
{
    char block[BLOCK_BYTES];
    int got = gzread(file, block, sizeof(block)), error = 0;
    const char *encoding = got > 0 ? wide_encoding(block, (size_t)got) : NULL;
    iconv_t converter = encoding ? iconv_open("UTF-8", encoding) : NULL;
    size_t kept = 0;

    if ((intptr_t)converter == -1) {
        log_error("cannot convert %s from %s; save it as UTF-8", reader->name, encoding);
        return -EINVAL;
    }
    while (got > 0 && !error) {
        if (encoding) {
            kept += (size_t)got;
            error = take_wide_text(reader, converter, block, &kept);
        } else {
            error = take_text(reader, block, (size_t)got);
        }
        if (!error)
            got = gzread(file, block + kept, (unsigned)(sizeof(block) - kept));
    }
    if (!error)
        error = check_end(reader, file, kept);
    if (encoding)
        iconv_close(converter);
    return error ? error : end_line(reader);
}

int folded_read(int fd, const char *name, struct profile *profile)
{
    struct reader reader = {name, profile, OUT_MEMORY, .line_number = 1};
    gzFile file = gzdopen(fd, "rb");

    if (!file) {
        close(fd);
        return log_no_memory();
    }

    int error = read_blocks(&reader, file);
    if (!error && reader.stack_lines > 1 && reader.two_count_lines == reader.stack_lines)
        log_warning("every line of %s ends in two numbers; the second was taken as its count",
                    name);
    gzclose(file);
    out_free(&reader.line);
    free(reader.frames);
    return error;
}

#include "export/input.h"

#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "core/log.h"
#include "core/out.h"

#define BLOCK_BYTES (128 * KIB)
#define MAX_LINE_BYTES (16 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* The tag of a protocol buffer's first field, which pprof's has within a few bytes. */
#define PROTOBUF_TAG '\x08'
#define PROTOBUF_TAG_WITHIN 32

struct export_input {
    const char *name;
    gzFile file;
    bool is_binary, has_ended, follows_cr;
    iconv_t converter; /* NULL for UTF-8 */
    struct out wide;   /* what is still to be converted */
    struct out data;
    size_t at, searched; /* in `data`: the next line, and how far it is known to go on */
    size_t line_number;
};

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

static int say_cut_short(const struct export_input *input)
{
    log_error("%s is cut short or damaged; copy it again", input->name);
    return -EIO;
}

static int read_block(struct export_input *input, struct out *to)
{
    char *room = out_reserve(to, BLOCK_BYTES);

    if (!room)
        return log_no_memory();

    int got = gzread(input->file, room, BLOCK_BYTES), saved_errno = errno, code;
    gzerror(input->file, &code);
    if (code == Z_ERRNO) {
        log_error("cannot read %s: %s", input->name, strerror(saved_errno));
        return -EIO;
    }
    if (code != Z_OK || got < 0)
        return code == Z_MEM_ERROR ? log_no_memory() : say_cut_short(input);
    out_commit(to, room + got);
    input->has_ended = !got;
    return 0;
}

/* Leaves in `wide` the bytes of a character that has not ended. */
static int convert(struct export_input *input)
{
    struct out *wide = &input->wide;
    size_t room = 2 * wide->size_bytes;
    char *from = wide->data, *to = out_reserve(&input->data, room);

    if (!to)
        return log_no_memory();
    if (iconv(input->converter, &from, &wide->size_bytes, &to, &room) == (size_t)-1 &&
        errno == EILSEQ) {
        log_error("%s is not valid Unicode", input->name);
        return -EINVAL;
    }
    out_commit(&input->data, to);
    memmove(wide->data, from, wide->size_bytes);
    return input->has_ended && wide->size_bytes ? say_cut_short(input) : 0;
}

/* Makes every line from `start` on end in a newline alone. */
static int tidy_text(struct export_input *input, size_t start)
{
    char *from = input->data.data + start, *end = input->data.data + input->data.size_bytes;
    char *to = from;

    if (memchr(from, '\0', (size_t)(end - from))) {
        log_error("%s is not text throughout, so it is not a folded file or perf script's output",
                  input->name);
        return -EINVAL;
    }
    if (!input->follows_cr && !memchr(from, '\r', (size_t)(end - from)))
        return 0;
    while (from < end) {
        from += input->follows_cr && *from == '\n';

        char *stop = memchr(from, '\r', (size_t)(end - from));
        size_t length = (size_t)((stop ? stop + 1 : end) - from);

        if (stop)
            *stop = '\n';
        input->follows_cr = stop != NULL;
        memmove(to, from, length);
        from += length;
        to += length;
    }
    out_commit(&input->data, to);
    return 0;
}

static int read_text(struct export_input *input)
{
    struct out *data = &input->data;

    if (input->at) {
        data->size_bytes -= input->at;
        memmove(data->data, data->data + input->at, data->size_bytes);
        input->at = 0;
    }
    input->searched = data->size_bytes;

    int error = read_block(input, input->converter ? &input->wide : data);
    if (!error && input->converter)
        error = convert(input);
    return error ? error : tidy_text(input, input->searched);
}

static int read_start(struct export_input *input)
{
    struct out *data = &input->data;
    int error = read_block(input, data);

    if (error)
        return error;

    const char *encoding = wide_encoding(data->data, data->size_bytes);
    if (!encoding) {
        input->is_binary =
            memchr(data->data, '\0', data->size_bytes) ||
            memchr(data->data, PROTOBUF_TAG, min_u64(data->size_bytes, PROTOBUF_TAG_WITHIN));
        return input->is_binary ? 0 : tidy_text(input, 0);
    }

    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        log_error("cannot convert %s from %s; save it as UTF-8", input->name, encoding);
        return -EINVAL;
    }
    input->converter = converter;
    input->wide = *data;
    *data = OUT_MEMORY;
    error = convert(input);
    return error ? error : tidy_text(input, 0);
}

struct export_input *export_input_open(int fd, const char *name)
{
    struct export_input *input = malloc(sizeof(*input));
    gzFile file = input ? gzdopen(fd, "rb") : NULL;

    if (!file) {
        close(fd);
        free(input);
        log_no_memory();
        return NULL;
    }
    *input = (struct export_input){name, file, .wide = OUT_MEMORY, .data = OUT_MEMORY};
    gzbuffer(file, BLOCK_BYTES / 2);
    if (!read_start(input))
        return input;
    export_input_close(input);
    return NULL;
}

void export_input_close(struct export_input *input)
{
    if (!input)
        return;
    if (input->converter)
        iconv_close(input->converter);
    gzclose(input->file);
    out_free(&input->wide);
    out_free(&input->data);
    free(input);
}

const char *export_input_name(const struct export_input *input)
{
    return input->name;
}

bool export_input_is_binary(const struct export_input *input)
{
    return input->is_binary;
}

const char *export_input_peek(const struct export_input *input, size_t *size_bytes)
{
    const size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    const char *start = input->data.data;

    *size_bytes = input->data.size_bytes;
    for (; *size_bytes >= mark_bytes && !memcmp(start, BYTE_ORDER_MARK, mark_bytes);
         start += mark_bytes)
        *size_bytes -= mark_bytes;
    return start;
}

int export_input_line(struct export_input *input, char **line, size_t *length)
{
    struct out *data = &input->data;
    char *end;

    input->line_number++;
    for (;;) {
        end = memchr(data->data + input->searched, '\n', data->size_bytes - input->searched);
        if ((end ? (size_t)(end - data->data) : data->size_bytes) - input->at > MAX_LINE_BYTES)
            return export_input_reject(input, "longer than the limit of 16 MiB");
        if (end)
            break;
        if (input->has_ended && input->at == data->size_bytes)
            return 0;
        if (input->has_ended)
            out_char(data, '\n');

        int error = data->error ? log_no_memory() : input->has_ended ? 0 : read_text(input);
        if (error)
            return error;
    }
    *end = '\0';
    *line = data->data + input->at;
    /* On any line, because files get joined with cat. */
    while (**line == *BYTE_ORDER_MARK && !strncmp(*line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        *line += strlen(BYTE_ORDER_MARK);
    *length = (size_t)(end - *line);
    input->at = input->searched = (size_t)(end + 1 - data->data);
    return 1;
}

int export_input_reject(const struct export_input *input, const char *format, ...)
{
    char why[256];
    va_list values;

    va_start(values, format);
    vsnprintf(why, sizeof(why), format, values);
    va_end(values);
    log_error("%s, line %zu: %s", input->name, input->line_number, why);
    return -EINVAL;
}

int export_input_all(struct export_input *input, size_t most_bytes, const void **data,
                     size_t *size_bytes)
{
    int error = 0;

    while (!error && !input->has_ended)
        error = input->data.size_bytes > most_bytes ? -E2BIG : read_block(input, &input->data);
    *data = input->data.data;
    *size_bytes = input->data.size_bytes;
    return error;
}

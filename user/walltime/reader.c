#include "walltime/reader.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"

#define READ_BYTES (64 * KIB)
/* What one read can become, as UTF-16 grows when it is narrowed. */
#define ROOM_BYTES (2 * READ_BYTES)
#define BUFFER_BYTES (READER_BYTES + ROOM_BYTES)
#define LONGEST_WORD_BYTES 256
#define READ_AHEAD_MS 250

int reader_init(struct line_reader *reader, int fd)
{
    struct stat status;
    /* Files of /proc and tracefs claim to be regular and empty, and may be readable only once. */
    bool is_file = !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size;

    *reader = (struct line_reader){.fd = fd, .offset = is_file ? lseek(fd, 0, SEEK_CUR) : -1};
    /* The second half is for scouts. */
    reader->data = reader->memory = malloc(2 * BUFFER_BYTES);
    return reader->memory ? 0 : -ENOMEM;
}

void reader_release(struct line_reader *reader)
{
    free(reader->memory);
    reader->data = reader->memory = NULL;
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static size_t read_some(struct line_reader *reader, char *into)
{
    for (;;) {
        ssize_t count = reader->is_scout ? pread(reader->fd, into, READ_BYTES, reader->offset)
                                         : read(reader->fd, into, READ_BYTES);

        if (count > 0) {
            reader->offset += reader->offset < 0 ? 0 : count;
            return (size_t)count;
        }
        if (count < 0 && errno == EAGAIN) {
            is_readable(reader->fd, -1);
        } else if (!count || errno != EINTR) {
            reader->error = count ? -errno : 0;
            reader->has_ended = true;
            return 0;
        }
    }
}

static void narrow(struct line_reader *reader, char *fresh, size_t count)
{
    char wide[READ_BYTES + 1];

    memcpy(wide, fresh, count);
    reader->end += utf16_narrow(fresh, wide, count, reader->order);
}

static void fill(struct line_reader *reader)
{
    char *fresh = reader->data + reader->end;
    size_t count = reader->has_half_unit;

    *fresh = reader->half_unit;
    count += read_some(reader, fresh + count);
    if (!reader->has_begun)
        reader->order = utf16_detect(fresh, count);

    bool may_be_mark = !reader->has_begun && count == 1 && (unsigned char)*fresh >= 0xfe;
    reader->has_begun = !may_be_mark;
    reader->has_half_unit = !reader->has_ended && (may_be_mark || (reader->order && count % 2));
    if (reader->has_half_unit)
        reader->half_unit = fresh[--count];
    if (reader->order)
        narrow(reader, fresh, count);
    else
        reader->end += count;
    reader->data[reader->end] = '\0';
}

/* Moves what lies from `keep` onwards to the front. A scout moves it to a buffer of its own. */
static void compact(struct line_reader *reader, size_t keep)
{
    char *data = reader->memory + (reader->is_scout ? BUFFER_BYTES : 0);

    if (data != reader->data + keep)
        memmove(data, reader->data + keep, reader->end - keep);
    data[reader->end - keep] = '\0';
    reader->data = data;
    reader->start -= keep;
    reader->end -= keep;
    reader->next_lf -= min_u64(reader->next_lf, keep);
    reader->next_cr -= min_u64(reader->next_cr, keep);
}

/* Remembers how far it has looked, so that a file with no such byte is searched only once. */
static inline size_t find(const struct line_reader *reader, size_t *next, char byte)
{
    size_t from = max_u64(*next, reader->start);

    if (from < reader->end && reader->data[from] != byte) {
        const char *found = memchr(reader->data + from, byte, reader->end - from);

        from = found ? (size_t)(found - reader->data) : reader->end;
    }
    return *next = from;
}

static size_t piece_end(const struct line_reader *reader)
{
    for (size_t at = reader->end; at > reader->end - LONGEST_WORD_BYTES; at--)
        if (reader->data[at - 1] == ' ' || reader->data[at - 1] == ',')
            return at;
    return reader->end;
}

static bool take(struct line_reader *reader, struct text_line *line, size_t text_end, size_t end)
{
    /* A read may end between a CR and its LF. */
    bool is_late_lf = reader->follows_cr && reader->data[reader->start] == '\n';

    line->is_continued = reader->is_in_line || is_late_lf;
    line->number = reader->number += !line->is_continued;
    line->text = reader->data + reader->start;
    line->length = text_end - reader->start;
    line->size_bytes = end - reader->start;
    reader->is_in_line = text_end == end;
    reader->follows_cr = reader->data[end - 1] == '\r';
    reader->start = end;
    return true;
}

bool reader_next(struct line_reader *reader, struct text_line *line)
{
    for (;;) {
        size_t lf = find(reader, &reader->next_lf, '\n');
        size_t cr = find(reader, &reader->next_cr, '\r');

        if (cr < lf)
            return take(reader, line, cr, cr + 1 + (lf == cr + 1 && lf < reader->end));
        if (lf < reader->end)
            return take(reader, line, lf, lf + 1);
        if (reader->has_ended)
            return reader->start < reader->end && take(reader, line, reader->end, reader->end);
        if (reader->end - reader->start >= READER_BYTES)
            return take(reader, line, piece_end(reader), piece_end(reader));
        if (reader->is_scout && reader->offset < 0)
            return false;
        if (reader->flushes && reader->offset < 0 && out_flush(reader->flushes))
            return false;
        compact(reader, reader->start);
        fill(reader);
    }
}

struct line_reader reader_scout(const struct line_reader *reader)
{
    struct line_reader scout = *reader;

    scout.is_scout = true;
    return scout;
}

bool reader_read_ahead(struct line_reader *reader, struct text_line *line)
{
    if (reader->offset >= 0 || reader->has_ended)
        return false;
    if (reader->flushes)
        out_flush(reader->flushes);
    compact(reader, (size_t)(line->text - reader->data));
    line->text = reader->data;

    size_t old_end = reader->end;
    int64_t give_up_ms = clock_read_ns(CLOCK_MONOTONIC) / (int64_t)NS_PER_MS + READ_AHEAD_MS;
    while (!reader->has_ended && reader->end < READER_BYTES) {
        int64_t left_ms = give_up_ms - clock_read_ns(CLOCK_MONOTONIC) / (int64_t)NS_PER_MS;

        if (!is_readable(reader->fd, left_ms > 0 ? (int)left_ms : 0))
            break;
        fill(reader);
    }
    return reader->end > old_end || reader->has_ended;
}

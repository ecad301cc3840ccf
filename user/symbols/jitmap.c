#include "symbols/jitmap.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/array.h"
#include "core/table.h"
#include "core/util.h"

#define CHUNK_BYTES (64 * KIB)
#define NUMBERS_MAX_BYTES 48
#define TAIL_BYTES 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct entry {
    uint64_t start;
    uint32_t size_bytes;
    uint64_t line_offset;
} __attribute__((packed));

struct jitmap {
    int fd;
    struct entry *entries;
    size_t count, capacity;
    uint64_t file_bytes, tail_hash;
    uint64_t resume_offset; /* of the last line, if it had no end yet */
};

struct jitmap *jitmap_new(int fd)
{
    struct jitmap *map = calloc(1, sizeof(*map));

    if (map)
        map->fd = fd;
    else
        close(fd);
    return map;
}

void jitmap_free(struct jitmap *map)
{
    if (!map)
        return;
    close(map->fd);
    free(map->entries);
    free(map);
}

static bool take_hex(const char **at, uint64_t *value)
{
    char *end;

    if (!isxdigit((unsigned char)**at))
        return false;
    *value = strtoull(*at, &end, 16);
    *at = end + strspn(end, " \t");
    return *at > end;
}

/* Returns where the name starts, or NULL. The text ends in a NUL. */
static const char *parse_line(const char *line, struct entry *entry)
{
    uint64_t start, size_bytes;

    if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        line += strlen(BYTE_ORDER_MARK);
    if (!take_hex(&line, &start) || !take_hex(&line, &size_bytes) || !size_bytes ||
        size_bytes > UINT32_MAX || start + size_bytes < start || strchr("\r\n", *line))
        return NULL;
    entry->start = start;
    entry->size_bytes = (uint32_t)size_bytes;
    return line;
}

static int compare_starts(const void *left, const void *right)
{
    return compare_u64(((const struct entry *)left)->start, ((const struct entry *)right)->start);
}

static void drop_replaced(struct jitmap *map)
{
    size_t kept = 0;

    if (map->count)
        qsort(map->entries, map->count, sizeof(*map->entries), compare_starts);
    for (size_t i = 0; i < map->count; i++) {
        struct entry *last = kept ? &map->entries[kept - 1] : NULL, next = map->entries[i];

        if (!last || last->start + last->size_bytes <= next.start)
            map->entries[kept++] = next;
        else if (last->line_offset <= next.line_offset)
            *last = next;
    }
    map->count = kept;
}

/* Leaves a quarter free, so that sorting stays rare. The oldest lines go first. */
static void make_room(struct jitmap *map, uint64_t newest_offset)
{
    drop_replaced(map);
    for (uint64_t age_bytes = newest_offset; map->count > JITMAP_MAX_ENTRIES / 4 * 3;) {
        size_t kept = 0;

        age_bytes = age_bytes / 4 * 3;
        for (size_t i = 0; i < map->count; i++)
            if (map->entries[i].line_offset + age_bytes > newest_offset)
                map->entries[kept++] = map->entries[i];
        map->count = kept;
    }
}

static void add_line(struct jitmap *map, const char *line, uint64_t offset)
{
    struct entry entry = {.line_offset = offset};

    if (!parse_line(line, &entry))
        return;
    if (map->count == JITMAP_MAX_ENTRIES)
        make_room(map, offset);
    if (!ARRAY_RESERVE(map->entries, map->capacity, map->count + 1))
        map->entries[map->count++] = entry;
}

static void read_lines(struct jitmap *map, uint64_t offset, bool is_in_a_line)
{
    char chunk[CHUNK_BYTES + 1];

    while (offset < map->file_bytes) {
        ssize_t got =
            pread(map->fd, chunk, min_u64(CHUNK_BYTES, map->file_bytes - offset), (off_t)offset);
        if (got <= 0)
            return;

        const char *line = chunk, *end = chunk + got;
        chunk[got] = '\0';
        for (const char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));) {
            if (!is_in_a_line)
                add_line(map, line, offset + (uint64_t)(line - chunk));
            is_in_a_line = false;
            line = newline + 1;
            map->resume_offset = offset + (uint64_t)(line - chunk);
        }
        if (line == chunk) {
            if (!is_in_a_line)
                add_line(map, line, offset);
            is_in_a_line = true;
            line = end;
        }
        offset += (uint64_t)(line - chunk);
    }
}

static uint64_t hash_tail(const struct jitmap *map)
{
    char tail[TAIL_BYTES];
    size_t size_bytes = min_u64(sizeof(tail), map->file_bytes);
    ssize_t got = pread(map->fd, tail, size_bytes, (off_t)(map->file_bytes - size_bytes));

    return hash_bytes(tail, got > 0 ? (size_t)got : 0);
}

bool jitmap_update(struct jitmap *map)
{
    struct stat status;

    if (fstat(map->fd, &status))
        return false;

    uint64_t file_bytes = (uint64_t)status.st_size;
    if (file_bytes < map->file_bytes || hash_tail(map) != map->tail_hash)
        map->count = map->resume_offset = 0;
    else if (file_bytes == map->file_bytes)
        return false;
    map->file_bytes = file_bytes;
    map->tail_hash = hash_tail(map);

    bool skips = file_bytes - map->resume_offset > JITMAP_READ_MAX_BYTES;
    read_lines(map, skips ? file_bytes - JITMAP_READ_MAX_BYTES : map->resume_offset, skips);
    drop_replaced(map);
    return true;
}

bool jitmap_find(const struct jitmap *map, uint64_t address, char name[NAME_MAX_BYTES])
{
    char line[NUMBERS_MAX_BYTES + NAME_MAX_BYTES];
    size_t low = ARRAY_FIRST_ABOVE(map->entries, map->count, start, address);

    if (!low || address - map->entries[low - 1].start >= map->entries[low - 1].size_bytes)
        return false;

    /* The line is checked again, since the file may have been rewritten. */
    ssize_t got = pread(map->fd, line, sizeof(line) - 1, (off_t)map->entries[low - 1].line_offset);
    line[got > 0 ? got : 0] = '\0';

    struct entry entry;
    const char *text = parse_line(line, &entry);
    if (!text || entry.start != map->entries[low - 1].start)
        return false;

    size_t length = min_u64(strcspn(text, "\r\n"), NAME_MAX_BYTES - 1);
    memcpy(name, text, length);
    name[length] = '\0';
    return true;
}

#include "export/perf_line.h"

#include <string.h>

#include "core/util.h"

/* perf prints a period as " %10llu", and a TID in fewer columns. */
#define PERIOD_COLUMNS 11
#define TID_COLUMNS 6
#define ADDRESS_COLUMNS 17
/* A thread's name has at most 15 bytes, so the fields end well before this. */
#define MOST_WORDS 24
#define LATEST_SECOND UINT64_C(4000000000)
#define INLINED " (inlined)"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == '\x1a';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_hex_digit(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'f');
}

static const char *end_of(struct perf_text text)
{
    return text.start + text.length;
}

static struct perf_text between(const char *start, const char *end)
{
    return (struct perf_text){start, (size_t)(end - start)};
}

struct perf_text perf_trim(struct perf_text text)
{
    const char *start = text.start, *end = end_of(text);

    while (start < end && is_blank(*start))
        start++;
    while (end > start && is_blank(end[-1]))
        end--;
    return between(start, end);
}

bool perf_text_starts(struct perf_text text, const char *start)
{
    return text.length >= strlen(start) && !memcmp(text.start, start, strlen(start));
}

static struct perf_text next_word(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;

    const char *stop = at;
    while (stop < end && !is_blank(*stop))
        stop++;
    return between(at, stop);
}

static bool parse_number(struct perf_text word, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (!is_digit(word.start[i]))
            return false;
        *number = *number * 10 + (uint64_t)(word.start[i] - '0');
    }
    return word.length && word.length < 20;
}

static bool parse_time(struct perf_text word, int64_t *time_ns)
{
    const char *point = end_of(word)[-1] == ':' ? memchr(word.start, '.', word.length) : NULL;
    uint64_t seconds, fraction;

    if (!point || !parse_number(between(word.start, point), &seconds) || seconds > LATEST_SECOND)
        return false;

    struct perf_text decimals = between(point + 1, end_of(word) - 1);
    if (decimals.length < 3 || decimals.length > 9 || !parse_number(decimals, &fraction))
        return false;
    for (size_t i = decimals.length; i < 9; i++)
        fraction *= 10;
    *time_ns = (int64_t)(seconds * NS_PER_SEC + fraction);
    return true;
}

/* A task that perf does not know is -1. */
static bool parse_id(struct perf_text word, uint32_t *id)
{
    uint64_t number = 0;

    if (!(word.length == 2 && perf_text_starts(word, "-1")) &&
        (!parse_number(word, &number) || number > INT32_MAX))
        return false;
    *id = (uint32_t)number;
    return true;
}

static bool parse_ids(struct perf_text word, struct perf_header *header)
{
    const char *slash = memchr(word.start, '/', word.length);
    uint32_t pid, tid;

    if (!parse_id(slash ? between(word.start, slash) : word, &pid) ||
        !parse_id(slash ? between(slash + 1, end_of(word)) : word, &tid))
        return false;
    header->pid = pid;
    header->tid = tid;
    return true;
}

static bool is_cpu(struct perf_text word)
{
    uint32_t cpu;

    return word.length > 2 && *word.start == '[' && end_of(word)[-1] == ']' &&
           parse_id(between(word.start + 1, end_of(word) - 1), &cpu);
}

/* What -F +misc prints: K for the kernel, U for user space and so on. */
static bool is_flags(struct perf_text word)
{
    for (size_t i = 0; i < word.length; i++)
        if (!strchr("KUHGgMESp", word.start[i]))
            return false;
    return word.length <= 2;
}

/* Takes the words before the time or the event, from the last. Returns whether one was a TID. */
static bool parse_task(const struct perf_text *words, size_t count, struct perf_header *header)
{
    size_t at = count;

    at -= at > 1 && is_flags(words[at - 1]);
    at -= at && is_cpu(words[at - 1]);

    bool has_ids = at && parse_ids(words[at - 1], header);
    at = has_ids ? at - 1 : count - (count && is_cpu(words[count - 1]));
    if (at)
        header->thread = between(words[0].start, end_of(words[at - 1]));
    return has_ids;
}

static bool is_event(struct perf_text word)
{
    return word.length > 1 && end_of(word)[-1] == ':';
}

static void parse_after_time(const char *at, const char *end, struct perf_header *header)
{
    struct perf_text word = next_word(at, end), next = next_word(end_of(word), end);
    uint64_t period;

    /* With no event after it, a number may be the sample's address, which has a wider field. */
    if (parse_number(word, &period) &&
        (is_event(next) || end_of(word) - at <= PERIOD_COLUMNS + 1)) {
        header->period = period;
        word = next;
    }
    if (is_event(word) && !perf_text_starts(word, "PERF_RECORD_")) {
        header->event = between(word.start, end_of(word) - 1);
        word.start = end_of(word);
    }
    header->rest = perf_trim(between(word.start, end));
}

static bool is_address_field(struct perf_text before, struct perf_text word)
{
    size_t columns = (size_t)(end_of(word) - end_of(before));

    for (size_t i = 0; i < word.length; i++)
        if (!is_hex_digit(word.start[i]))
            return false;
    return columns == ADDRESS_COLUMNS || columns == ADDRESS_COLUMNS + 1;
}

/* With no time to go by, the fields are known by their widths. */
static bool parse_timeless(const struct perf_text *words, size_t count, const char *end,
                           struct perf_header *header)
{
    size_t at = 1;
    uint64_t number;

    for (; at < count && !is_address_field(words[at - 1], words[at]); at++)
        if (is_event(words[at]) && (is_digit(end_of(words[at - 1])[-1]) || is_cpu(words[at - 1])))
            break;

    bool has_event = at < count && is_event(words[at]), has_rest = at < count;
    if (has_event)
        header->event = between(words[at].start, end_of(words[at]) - 1);
    if (has_rest) {
        header->rest = perf_trim(between(has_event ? end_of(words[at]) : words[at].start, end));
        count = at;
    }

    size_t columns = count > 1 ? (size_t)(end_of(words[count - 1]) - end_of(words[count - 2])) : 0;
    bool is_number = count > 1 && parse_number(words[count - 1], &number);
    if (is_number && columns >= PERIOD_COLUMNS) {
        header->period = number;
        count--;
    } else if (is_number && columns < TID_COLUMNS && !has_event) {
        header->thread = between(words[0].start, end_of(words[count - 1]));
        return has_rest;
    }
    return (parse_task(words, count, header) || header->period || !has_event) && has_rest;
}

bool perf_parse_header(struct perf_text line, struct perf_header *header)
{
    struct perf_text words[MOST_WORDS];
    const char *at = line.start, *end = end_of(line);
    size_t count = 0;

    *header = (struct perf_header){.thread = {at, 0}, .event = {at, 0}, .rest = {end, 0}};
    for (; count < MOST_WORDS && (words[count] = next_word(at, end)).length; count++) {
        at = end_of(words[count]);
        if (parse_time(words[count], &header->time_ns)) {
            header->has_time = true;
            parse_task(words, count, header);
            parse_after_time(at, end, header);
            return true;
        }
    }
    return parse_timeless(words, count, end, header);
}

/* A module's own name may have brackets in it: "(/usr/bin/app (deleted))". */
static const char *find_module(const char *start, const char *end)
{
    size_t depth = 1;

    if (end == start || *--end != ')')
        return NULL;
    while (depth) {
        const char *open = memrchr(start, '(', (size_t)(end - start));

        if (!open)
            return NULL;
        for (const char *at = open; (at = memchr(at + 1, ')', (size_t)(end - at - 1)));)
            depth++;
        depth--;
        end = open;
    }
    return end == start || is_blank(end[-1]) ? end : NULL;
}

bool perf_parse_frame(struct perf_text line, struct perf_frame *frame)
{
    line = perf_trim(line);

    const char *at = line.start, *end = end_of(line);
    while (at < end && is_hex_digit(*at))
        at++;
    if (at == line.start || at - line.start > 16 || (at < end && !is_blank(*at)))
        return false;
    frame->has_kernel_address = at - line.start == 16 && perf_text_starts(line, "ff");

    const char *module = find_module(at, end);
    frame->module = module ? between(module + 1, end - 1) : between(end, end);
    frame->symbol = perf_trim(between(at, module ? module : end));

    const char *offset = end_of(frame->symbol);
    while (offset > frame->symbol.start && is_hex_digit(offset[-1]))
        offset--;
    if (offset - frame->symbol.start > 3 && !memcmp(offset - 3, "+0x", 3))
        frame->symbol = between(frame->symbol.start, offset - 3);
    return true;
}

bool perf_parse_place(struct perf_text line, struct perf_text *file, uint32_t *number,
                      bool *is_inlined)
{
    if (!perf_text_starts(line, "  ") || !(line = perf_trim(line)).length)
        return false;
    *is_inlined = line.length > strlen(INLINED) &&
                  !memcmp(end_of(line) - strlen(INLINED), INLINED, strlen(INLINED));
    line.length -= *is_inlined ? strlen(INLINED) : 0;

    const char *colon = memrchr(line.start, ':', line.length);
    *number = 0;
    *file = between(line.start, colon ? colon : line.start);
    /* Where the line is not known, perf prints "libc.so.6[4a2b0]" or "??:0". */
    return (colon && parse_id(between(colon + 1, end_of(line)), number)) || end_of(line)[-1] == ']';
}

bool perf_script_recognises(const char *text, size_t size_bytes)
{
    const char *end = text + size_bytes;

    /* A few lines, since what perf said on stderr may have been saved with the rest. */
    for (size_t tried = 0; text < end && tried < 8;) {
        const char *stop = memchr(text, '\n', (size_t)(end - text));
        struct perf_text line = between(text, stop ? stop : end), bare = perf_trim(line);
        struct perf_header header;
        struct perf_frame frame;

        text = stop ? stop + 1 : end;
        if (perf_text_starts(line, PERF_COMMAND_COMMENT))
            return true;
        if (!bare.length || *bare.start == '#')
            continue;
        tried++;

        /* A folded line ends in its count. */
        bool has_count = is_digit(end_of(bare)[-1]);
        if (perf_parse_header(line, &header) && (header.has_time || !has_count))
            return true;
        if (is_blank(*line.start) && perf_parse_frame(line, &frame) &&
            (!has_count || perf_text_starts(line, "\t   ") || frame.has_kernel_address))
            return true;
    }
    return false;
}

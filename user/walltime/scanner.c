#include "walltime/scanner.h"

#include <errno.h>

#include "walltime/pattern.h"

/* How far into a line the kernel's formats put their timestamp, at most. */
#define HEAD_BYTES 160

struct scanner scanner_start(const struct walltime_settings *settings)
{
    return (struct scanner){
        .format = settings->format, .unit = settings->unit, .pattern = settings->pattern};
}

static bool starts_with(struct cursor text, const char *word)
{
    return cursor_take(&text, word);
}

static struct cursor head_of(struct cursor text)
{
    return (struct cursor){text.at, text.at + min_u64(cursor_left(&text), HEAD_BYTES)};
}

static struct anchor unix_anchor(const struct scanner *scanner, int64_t unix_ns, int64_t clock_ns)
{
    return (struct anchor){.date = {.civil_ns = unix_ns, .has_offset = true},
                           .clock_ns = clock_ns,
                           .line_number = scanner->line_number};
}

/* Looks for a Unix time after `word`, which the line's timestamp then stands for. */
static bool find_anchor(const struct scanner *scanner, struct cursor text, const char *word,
                        enum reading_unit unit, struct stamp *stamp)
{
    struct clock_reading unix_time;

    if (stamp->error || !cursor_find(&text, word) || reading_take(&text, unit, &unix_time))
        return false;
    stamp->anchor = unix_anchor(scanner, unix_time.ns, stamp->reading.ns);
    return stamp->has_anchor = true;
}

/* Seconds as the kernel prints them, with six decimals or nine. */
static bool take_seconds(struct cursor *text, struct stamp *stamp)
{
    struct cursor rest = *text;

    stamp->error = reading_take(&rest, UNIT_S, &stamp->reading);
    if (stamp->error == -EINVAL || !stamp->reading.has_fraction)
        return false;

    const char *point = memchr(text->at, '.', (size_t)(rest.at - text->at));
    if (rest.at - point != 7 && rest.at - point != 10)
        return false;
    *text = rest;
    return true;
}

/* Oracle */

/* "*** DATE", or "*** SESSION ID:(1.2) DATE". Names in brackets are the client's own text. */
static void note_oracle_date(struct scanner *scanner, struct cursor text)
{
    struct date date;

    do {
        cursor_skip_blanks(&text);
        if (!date_take(&text, &date)) {
            scanner->waiting = (struct anchor){.date = date, .line_number = scanner->line_number};
            scanner->is_waiting = true;
        }
    } while (cursor_find(&text, ") "));
}

/* "WAIT #1", "PARSE ERROR #1", "XCTEND rlbk=0" and the like. */
static bool is_oracle_call(struct cursor text)
{
    const char *start = text.at;

    while ((cursor_peek(&text) >= 'A' && *text.at <= 'Z') || cursor_peek(&text) == ' ')
        text.at++;
    return (text.at > start && cursor_take(&text, "#") && is_digit(cursor_peek(&text))) ||
           starts_with(text, "rlbk=");
}

/* SQL text and bind values are the application's, and may well hold a "tim=" of their own. */
static void begin_oracle_line(struct scanner *scanner)
{
    struct cursor text = scanner->rest;

    cursor_skip_blanks(&text);
    if (scanner->is_in_statement)
        scanner->is_in_statement = !starts_with(text, "END OF STMT") && !is_oracle_call(text);
    if (scanner->is_in_statement || starts_with(text, "value=")) {
        scanner->rest.at = scanner->rest.end;
    } else if (cursor_take(&text, "***")) {
        note_oracle_date(scanner, text);
        scanner->rest.at = scanner->rest.end;
    } else {
        scanner->is_in_statement = starts_with(text, "PARSING IN CURSOR #");
    }
}

static bool find_oracle(struct scanner *scanner, struct stamp *stamp)
{
    struct cursor *rest = &scanner->rest;

    while (cursor_find(rest, "tim=")) {
        const char *word = rest->at - strlen("tim=");

        if (word > scanner->line && (is_letter(word[-1]) || is_digit(word[-1]) || word[-1] == '_'))
            continue;
        stamp->error = reading_take(rest, scanner->unit, &stamp->reading);
        /* Zero means that timed statistics are off. */
        if (stamp->error == -EINVAL || (!stamp->error && !stamp->reading.ns))
            continue;
        stamp->end = (size_t)(rest->at - scanner->line);
        /* Oracle writes a date line just before the line that it belongs to. */
        if (scanner->is_waiting && !stamp->error) {
            stamp->anchor = scanner->waiting;
            stamp->anchor.clock_ns = stamp->reading.ns;
            stamp->has_anchor = true;
            scanner->is_waiting = false;
        }
        return true;
    }
    return false;
}

/* dmesg */

/* "[   12.345678]" after any prefix of syslog's or dmesg's, or "[   12.345678 <    0.000100>]". */
static bool take_bracketed(struct cursor *text, struct stamp *stamp)
{
    for (struct cursor head = head_of(*text); cursor_find(&head, "[");) {
        cursor_skip_blanks(&head);
        if (take_seconds(&head, stamp) &&
            (cursor_take(&head, "]") || (cursor_take(&head, " <") && cursor_find(&head, ">]")))) {
            text->at = head.at;
            return true;
        }
    }
    return false;
}

/* A record of /dev/kmsg: "6,339,5140900,-;". */
static bool take_kmsg(struct cursor *text, struct stamp *stamp)
{
    struct cursor head = head_of(*text);

    for (int field = 0; field < 2; field++)
        if (!cursor_skip_digits(&head) || !cursor_take(&head, ","))
            return false;
    stamp->error = reading_take(&head, UNIT_US, &stamp->reading);
    if (stamp->error == -EINVAL || !cursor_take(&head, ",") || !cursor_take_any(&head, "-c+") ||
        !cursor_find(&head, ";"))
        return false;
    text->at = head.at;
    return true;
}

static void find_dmesg_anchor(const struct scanner *scanner, struct cursor text,
                              struct stamp *stamp)
{
    struct cursor rest = text;

    /* Both kinds have a bracket, and most lines have none. */
    if (!memchr(text.at, '(', cursor_left(&text)))
        return;
    if (cursor_find(&rest, ": setting system clock to "))
        find_anchor(scanner, rest, " UTC (", UNIT_S, stamp);
    /* Type 2000 is audit's own start, which is dated long before it is printed. */
    else if (cursor_find(&rest, " type=") && !starts_with(rest, "2000 "))
        find_anchor(scanner, head_of(rest), " audit(", UNIT_S, stamp);
    stamp->anchor.is_coarse = true;
}

static bool holds(struct cursor text, const char *word)
{
    return cursor_find(&text, word);
}

/* In the order in which a kernel that wakes prints them. Each may be missing. */
static bool tells_of_waking(struct cursor text)
{
    static const char *const signs[] = {
        "Low-level resume complete",   "Timekeeping suspended for",   "Enabling non-boot CPUs",
        "Waking up from system sleep", "resume from suspend-to-idle", "Restarting tasks",
    };

    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (holds(text, signs[i]))
            return true;
    return false;
}

static void take_date_as_anchor(const struct scanner *scanner, struct cursor text,
                                struct stamp *stamp)
{
    struct date date;

    cursor_skip_blanks(&text);
    if (stamp->has_anchor || date_take(&text, &date))
        return;
    stamp->anchor = (struct anchor){date, stamp->reading.ns, scanner->line_number, true};
    stamp->has_anchor = true;
}

static void follow_suspend(struct scanner *scanner, struct cursor text, struct stamp *stamp)
{
    struct cursor rest = head_of(text);
    struct clock_reading slept;
    bool is_of_sleep = cursor_find(&rest, "PM: ") &&
                       (cursor_find(&rest, "suspend e") || cursor_find(&rest, "hibernation e"));
    bool enters = is_of_sleep && cursor_take(&rest, "ntry");
    bool exits = is_of_sleep && cursor_take(&rest, "xit");

    if (scanner->is_suspending ? exits || tells_of_waking(text) : exits && !scanner->is_waking) {
        stamp->wakes = scanner->latest_ns && !stamp->starts_boot;
        scanner->waking_gap_ns = stamp->reading.ns - scanner->latest_ns;
        scanner->is_suspending = false;
        scanner->is_waking = true;
    }
    if (scanner->is_waking && cursor_find(&text, "Timekeeping suspended for ") &&
        !reading_take(&text, UNIT_S, &slept))
        stamp->slept_ns = scanner->waking_gap_ns < slept.ns ? slept.ns : 0;
    if (!enters && !exits)
        return;
    scanner->is_suspending = enters;
    scanner->is_waking = false;
    /* Android adds the date. syslog's is no use on entry, which it may read only after waking. */
    take_date_as_anchor(scanner, rest, stamp);
    if (exits)
        take_date_as_anchor(scanner, scanner->rest, stamp);
}

static bool find_dmesg(struct scanner *scanner, struct stamp *stamp)
{
    struct cursor text = scanner->rest;

    if (!take_kmsg(&text, stamp) && !take_bracketed(&text, stamp))
        return false;
    stamp->end = (size_t)(text.at - scanner->line);
    stamp->starts_boot = !stamp->error && !stamp->reading.ns && scanner->latest_ns;
    find_dmesg_anchor(scanner, text, stamp);
    if (stamp->starts_boot)
        scanner->is_suspending = scanner->is_waking = false;
    if (!stamp->error)
        follow_suspend(scanner, text, stamp);
    return true;
}

/* perf script and ftrace */

/* "# reference time: DATE = 1571234641.118348 (TOD) = 13218904.558749000 (monotonic)" */
static void note_perf_reference(struct scanner *scanner)
{
    struct cursor text = scanner->rest;
    struct clock_reading unix_time, clock;

    if (cursor_take(&text, "# reference time: ") && cursor_find(&text, " = ") &&
        !reading_take(&text, UNIT_S, &unix_time) && cursor_take(&text, " (TOD) = ") &&
        !reading_take(&text, UNIT_S, &clock)) {
        scanner->waiting = unix_anchor(scanner, unix_time.ns, clock.ns);
        scanner->is_waiting = true;
        scanner->format = STAMPS_PERF;
    }
}

static bool ends_blank(char c)
{
    return is_blank(c) || c == '\xa0';
}

/* What stands before the time: "bash-1977 [000] d..2." in ftrace, "bash 1977 [000]" in perf. */
static enum stamp_format format_of_event(struct cursor before)
{
    for (struct cursor rest = before; cursor_find(&rest, "-");) {
        if (!cursor_skip_digits(&rest))
            continue;
        cursor_skip_blanks(&rest);
        if (cursor_take(&rest, "(") && cursor_find(&rest, ")"))
            cursor_skip_blanks(&rest);
        if (cursor_take(&rest, "[") && cursor_skip_digits(&rest) && cursor_take(&rest, "]"))
            return STAMPS_FTRACE;
    }
    while (cursor_left(&before) && (ends_blank(before.end[-1]) || before.end[-1] == '\xc2'))
        before.end--;
    if (!cursor_left(&before) || is_digit(before.end[-1]) || before.end[-1] == ']')
        return STAMPS_PERF;
    return STAMPS_UNKNOWN;
}

/* The first word that is "SECONDS:", or function_graph's "SECONDS |". */
static enum stamp_format take_event_time(enum stamp_format known, struct cursor *text,
                                         struct stamp *stamp)
{
    for (struct cursor head = head_of(*text); cursor_find(&head, ".");) {
        struct cursor word = {head.at - 1, text->end};

        while (word.at > text->at && is_digit(word.at[-1]))
            word.at--;

        struct cursor before = {text->at, word.at};
        if ((word.at > text->at && !ends_blank(word.at[-1])) || !take_seconds(&word, stamp))
            continue;

        enum stamp_format format = STAMPS_UNKNOWN;
        if (cursor_take(&word, ":"))
            format = known == STAMPS_UNKNOWN ? format_of_event(before) : known;
        else if (known != STAMPS_PERF && starts_with(word, " |"))
            format = STAMPS_FTRACE;
        if (format != STAMPS_UNKNOWN) {
            *text = word;
            return format;
        }
    }
    return STAMPS_UNKNOWN;
}

static bool find_event(struct scanner *scanner, struct stamp *stamp)
{
    struct cursor text = scanner->rest;

    /* A header, or a frame of a stack. */
    if (starts_with(text, "# ") || starts_with(text, "\t"))
        return false;

    enum stamp_format format = take_event_time(scanner->format, &text, stamp);
    if (format == STAMPS_UNKNOWN)
        return false;
    scanner->format = format;
    stamp->end = (size_t)(text.at - scanner->line);
    if (format == STAMPS_FTRACE) {
        if (starts_with(text, " tracing_mark_write: "))
            find_anchor(scanner, text, "trace_event_clock_sync: realtime_ts=", UNIT_MS, stamp);
    } else if (scanner->is_waiting && scanner->waiting.clock_ns) {
        stamp->anchor = scanner->waiting;
        stamp->has_anchor = true;
    }
    scanner->is_waiting = false;
    return true;
}

static bool find_match(struct scanner *scanner, struct stamp *stamp)
{
    struct cursor value;

    if (!pattern_search(scanner->pattern, scanner->line, &scanner->rest, &value))
        return false;
    cursor_skip_blanks(&value);
    stamp->end = (size_t)(scanner->rest.at - scanner->line);
    stamp->error = reading_take(&value, scanner->unit, &stamp->reading);
    /* The full stop of a sentence. */
    cursor_take(&value, ".");
    if (!stamp->error && (is_digit(cursor_peek(&value)) || cursor_take_any(&value, ".,:")))
        stamp->error = -EINVAL;
    return true;
}

static bool may_be(const struct scanner *scanner, enum stamp_format format)
{
    return scanner->format == format || scanner->format == STAMPS_UNKNOWN;
}

void scanner_feed(struct scanner *scanner, const struct text_line *line)
{
    scanner->rest = (struct cursor){line->text, line->text + line->length};
    scanner->line = line->text;
    scanner->line_number = line->number;
    scanner->is_at_start = !line->is_continued;
    if (!scanner->is_at_start)
        return;
    cursor_take(&scanner->rest, "\xef\xbb\xbf");
    if (may_be(scanner, STAMPS_PERF))
        note_perf_reference(scanner);
    if (may_be(scanner, STAMPS_ORACLE))
        begin_oracle_line(scanner);
}

void scanner_move_line(struct scanner *scanner, const char *text)
{
    scanner->rest.at = text + (scanner->rest.at - scanner->line);
    scanner->rest.end = text + (scanner->rest.end - scanner->line);
    scanner->line = text;
}

static bool find_stamp(struct scanner *scanner, struct stamp *stamp)
{
    bool is_at_start = scanner->is_at_start;

    scanner->is_at_start = false;
    if (scanner->format == STAMPS_MATCH)
        return find_match(scanner, stamp);
    if (is_at_start && scanner->format != STAMPS_ORACLE) {
        if (may_be(scanner, STAMPS_DMESG) && find_dmesg(scanner, stamp)) {
            scanner->format = STAMPS_DMESG;
            return true;
        }
        if (scanner->format != STAMPS_DMESG && find_event(scanner, stamp))
            return true;
    }
    if (!may_be(scanner, STAMPS_ORACLE) || !find_oracle(scanner, stamp))
        return false;
    scanner->format = STAMPS_ORACLE;
    return true;
}

bool scanner_next(struct scanner *scanner, struct stamp *stamp)
{
    stamp->has_anchor = stamp->starts_boot = stamp->wakes = false;
    stamp->slept_ns = -1;
    if (!cursor_left(&scanner->rest) || !find_stamp(scanner, stamp))
        return false;
    if (!stamp->error)
        scanner->latest_ns = stamp->reading.ns;
    return true;
}

#include "recording/when.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "core/date.h"
#include "core/units.h"

#define MAX_TEXT_BYTES 80
#define SECOND_NS ((int64_t)NS_PER_SEC)
/* Nanoseconds in 63 bits end in 2262. */
#define LAST_YEAR 2200
#define LAST_SECOND INT64_C(7289654400)

struct spelling {
    bool is_instant; /* then only `unix_ns` is set */
    int64_t unix_ns;
    bool has_date, has_time;
    struct tm fields;
    int64_t fraction_ns;
    struct date zone; /* only its offset */
};

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t");
}

static bool take_word(const char **at, const char *word)
{
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_day_word(struct cursor *text, int64_t now_ns, struct tm *fields)
{
    bool is_yesterday = cursor_take(text, "YESTERDAY");
    time_t now = now_ns / SECOND_NS;
    struct tm today;

    if ((!is_yesterday && !cursor_take(text, "TODAY")) || !localtime_r(&now, &today))
        return false;
    fields->tm_year = today.tm_year;
    fields->tm_mon = today.tm_mon;
    fields->tm_mday = today.tm_mday - is_yesterday;
    return true;
}

/* Year first only: 01/02/2026 is two different days. */
static bool take_date(struct cursor *text, struct tm *fields)
{
    struct cursor rest = *text;
    struct tm date = {0};

    if (!date_take_day(&rest, &date) || date.tm_year < 1970 || date.tm_year > LAST_YEAR)
        return false;
    date.tm_year -= 1900;

    int month = --date.tm_mon;
    timegm(&date);
    if (date.tm_mon != month)
        return false;
    *fields = date;
    *text = rest;
    return true;
}

static bool take_time(struct cursor *text, struct spelling *spelling)
{
    struct tm *fields = &spelling->fields;
    const char *start = text->at;
    bool has_minutes = date_take_time(text, fields, &spelling->fraction_ns);

    if ((!has_minutes &&
         (text->at == start || strspn(start, "0123456789") != (size_t)(text->at - start))) ||
        fields->tm_min > 59 || fields->tm_sec > 60)
        return false;
    /* Decimals beyond a nanosecond. */
    if (strpbrk(start, ".,"))
        cursor_skip_digits(text);
    cursor_skip_blanks(text);

    bool is_pm = cursor_take(text, "PM");
    if (is_pm || cursor_take(text, "AM")) {
        bool is_valid = fields->tm_hour >= 1 && fields->tm_hour <= 12;

        fields->tm_hour = fields->tm_hour % 12 + (is_pm ? 12 : 0);
        return is_valid;
    }
    return has_minutes &&
           fields->tm_hour + (fields->tm_min || fields->tm_sec || spelling->fraction_ns) <= 24;
}

/* "2h", "1h30m" or "2 hours". Each part needs its unit. */
static bool parse_length(const char *text, int64_t *length_ns)
{
    static const char *const units[][2] = {
        {"milliseconds", "ms"}, {"ms", "ms"},   {"seconds", "s"}, {"secs", "s"}, {"minutes", "m"},
        {"mins", "m"},          {"hours", "h"}, {"hrs", "h"},     {"days", "d"}, {"weeks", "w"},
    };

    for (*length_ns = 0; *text; skip_spaces(&text)) {
        const char *number = text, *unit = NULL;
        int digits = (int)strspn(text, "0123456789.");
        size_t letters = 0;
        char part[MAX_TEXT_BYTES + 4];
        uint64_t part_ns;

        text += digits;
        skip_spaces(&text);
        while (isalpha((unsigned char)text[letters]))
            letters++;
        /* The last match wins, so that "m" is minutes. */
        for (size_t i = 0; letters && i < ARRAY_LEN(units); i++)
            if (!strncasecmp(text, units[i][0], letters))
                unit = units[i][1];
        if (!unit)
            return false;
        text += letters;
        snprintf(part, sizeof(part), "%.*s%s", digits, number, unit);
        if (parse_duration(part, &part_ns) ||
            part_ns > (uint64_t)(LAST_SECOND * SECOND_NS - *length_ns))
            return false;
        *length_ns += (int64_t)part_ns;
    }
    return true;
}

static bool parse_instant(char *text, int64_t now_ns, int64_t *unix_ns)
{
    size_t length = strlen(text);
    const char *at = text;
    uint64_t value_ns;
    int64_t ago_ns = 0;

    /* Unix time, with enough digits not to be a slip for something else. */
    at += *at == '@';
    if (strspn(at, "0123456789") >= (*text == '@' ? 1U : 9U) && !at[strspn(at, "0123456789.")]) {
        if (parse_duration(at, &value_ns) || value_ns > (uint64_t)(LAST_SECOND * SECOND_NS))
            return false;
        *unix_ns = (int64_t)value_ns;
        return true;
    }

    at = text;
    if (length > 4 && !strcasecmp(text + length - 4, " ago")) {
        text[length - 4] = '\0';
    } else {
        bool says_now = take_word(&at, "now");

        skip_spaces(&at);
        if (!(says_now && !*at) && (!take_word(&at, "-") || !*at))
            return false;
    }
    skip_spaces(&at);
    if (!parse_length(at, &ago_ns))
        return false;
    *unix_ns = now_ns > ago_ns ? now_ns - ago_ns : 0;
    return true;
}

static bool parse_spelling(const char *original, int64_t now_ns, struct spelling *spelling)
{
    char text[MAX_TEXT_BYTES], copy[MAX_TEXT_BYTES];

    skip_spaces(&original);

    size_t length = strlen(original);
    while (length && isspace((unsigned char)original[length - 1]))
        length--;
    if (!length || length >= sizeof(text))
        return false;
    *(char *)mempcpy(text, original, length) = '\0';
    memcpy(copy, text, length + 1);
    spelling->is_instant = parse_instant(copy, now_ns, &spelling->unix_ns);
    if (spelling->is_instant)
        return true;

    for (size_t i = 0; i < length; i++)
        text[i] = (char)toupper((unsigned char)text[i]);

    struct cursor rest = {text, text + length};
    spelling->has_date =
        take_day_word(&rest, now_ns, &spelling->fields) || take_date(&rest, &spelling->fields);
    if (spelling->has_date) {
        if (!cursor_left(&rest))
            return true;
        if (!cursor_take_any(&rest, "T_, "))
            return false;
        cursor_skip_blanks(&rest);
    }
    spelling->has_time = true;
    return take_time(&rest, spelling) && !date_take_offset(&rest, &spelling->zone) &&
           !cursor_left(&rest);
}

/*
 * The spelling's time, some days after the date in `day`. In the hour that the end of summer time
 * repeats, it gives both; otherwise the two are the same.
 */
static void resolve(const struct spelling *spelling, const struct tm *day, int days_later,
                    int64_t times_ns[2])
{
    struct tm fields = spelling->fields, copy;

    fields.tm_year = day->tm_year;
    fields.tm_mon = day->tm_mon;
    fields.tm_mday = day->tm_mday + days_later;
    fields.tm_isdst = -1;
    copy = fields;

    time_t second =
        spelling->zone.has_offset ? timegm(&copy) - spelling->zone.offset_s : mktime(&copy);
    times_ns[0] = times_ns[1] = second * SECOND_NS + spelling->fraction_ns;
    if (spelling->zone.has_offset)
        return;
    fields.tm_isdst = !copy.tm_isdst;

    time_t other = mktime(&fields);
    if (other != second && fields.tm_hour == copy.tm_hour && fields.tm_min == copy.tm_min)
        times_ns[other > second] = other * SECOND_NS + spelling->fraction_ns;
}

static struct tm date_of(int64_t unix_ns)
{
    time_t second = unix_ns / SECOND_NS;
    struct tm date = {0};

    localtime_r(&second, &date);
    return date;
}

/* The time of day's last occurrence up to `limit_ns`, or with a `direction` of 1 its first after.
 */
static int64_t nearest(const struct spelling *spelling, int64_t limit_ns, int direction)
{
    struct tm day = date_of(limit_ns);

    for (int days = -2;; days++) {
        int64_t times_ns[2];

        resolve(spelling, &day, days * direction, times_ns);
        for (int i = 0; i < 2; i++) {
            int64_t time_ns = times_ns[direction > 0 ? i : 1 - i];

            if ((time_ns > limit_ns) == (direction > 0) || days > 2)
                return time_ns;
        }
    }
}

/* The last occurrence up to `limit_ns` at which something of the next `length_ns` was recorded. */
static int64_t latest_recorded(const struct spelling *spelling, const struct when_context *context,
                               int64_t limit_ns, int64_t length_ns)
{
    int64_t best_ns = INT64_MIN, end_ns = INT64_MIN;

    for (size_t i = 0; i < context->span_count; i++) {
        const struct recording_span *span = &context->spans[i];
        int64_t last_ns = span->to_ns < limit_ns ? span->to_ns : limit_ns;
        int64_t time_ns = nearest(spelling, last_ns, -1);

        if (last_ns > end_ns)
            end_ns = last_ns;
        if (time_ns + length_ns > span->from_ns && time_ns > best_ns)
            best_ns = time_ns;
    }
    if (best_ns != INT64_MIN)
        return best_ns;
    return nearest(spelling, end_ns != INT64_MIN ? end_ns : context->now_ns, -1);
}

static bool is_bare(const struct spelling *spelling)
{
    return spelling->has_time && !spelling->has_date;
}

static int64_t fixed_time(const struct spelling *spelling, bool ends_range)
{
    int64_t times_ns[2];

    if (spelling->is_instant)
        return spelling->unix_ns;
    resolve(spelling, &spelling->fields, ends_range && !spelling->has_time, times_ns);
    return times_ns[ends_range];
}

/* The first occurrence after the recording starts, for an end that it has not reached yet. */
static int64_t lone_end(const struct spelling *end, const struct when_context *context)
{
    int64_t time_ns = latest_recorded(end, context, INT64_MAX, 0);

    if (context->span_count && time_ns <= context->spans[0].from_ns)
        return nearest(end, context->spans[0].from_ns, 1);
    return time_ns;
}

static int64_t bare_start(const struct spelling *start, const struct spelling *end, int64_t to_ns,
                          const struct when_context *context)
{
    int64_t length_ns = 60 * SECOND_NS;

    if (is_bare(end)) {
        int64_t time_ns = nearest(start, context->now_ns, -1);

        length_ns = nearest(end, time_ns, 1) - time_ns;
    }
    return latest_recorded(start, context, to_ns - 1, length_ns);
}

int when_parse_range(const char *from, const char *to, const struct when_context *context,
                     int64_t *from_ns, int64_t *to_ns, const char **bad)
{
    struct spelling start = {.unix_ns = INT64_MIN, .is_instant = true};
    struct spelling end = {.unix_ns = INT64_MAX, .is_instant = true};

    *bad = from && *from && !parse_spelling(from, context->now_ns, &start) ? from
           : to && *to && !parse_spelling(to, context->now_ns, &end)       ? to
                                                                           : NULL;
    if (*bad)
        return -EINVAL;

    *to_ns = is_bare(&end) ? INT64_MAX : fixed_time(&end, true);
    *from_ns =
        is_bare(&start) ? bare_start(&start, &end, *to_ns, context) : fixed_time(&start, false);
    if (is_bare(&end))
        *to_ns = *from_ns == INT64_MIN ? lone_end(&end, context) : nearest(&end, *from_ns, 1);
    return 0;
}

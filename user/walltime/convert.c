#include "walltime/convert.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/clock.h"
#include "core/log.h"
#include "walltime/origin.h"

#define QUOTED_BYTES 80

static const char too_large[] = "is too large: the date would overflow, past 2262; check --unit";
static const char not_a_number[] =
    "is not a number; give digits such as 13218904558749, or tim=...";

struct conversion {
    const struct walltime_settings *settings;
    struct out *out;
    struct datetime calendar;
    uint64_t line_number; /* 0 for the command line */
    bool has_announced, has_warned;
    int error;
};

static struct cursor trim(struct cursor text)
{
    cursor_take(&text, "\xef\xbb\xbf");
    cursor_skip_blanks(&text);
    while (cursor_left(&text) && (is_blank(text.end[-1]) || text.end[-1] == '\r'))
        text.end--;
    return text;
}

/* The functions that return a string give NULL, or the end of a sentence about the text. */
static const char *parse_value(const struct walltime_settings *settings, struct cursor text,
                               struct clock_reading *reading)
{
    bool is_negative = cursor_take(&text, "-");
    int error = reading_take(&text, settings->unit, reading);

    if (error == -EINVAL || cursor_left(&text))
        return not_a_number;
    if (is_negative)
        return "is negative, and a clock's value never is";
    if (error == -ERANGE)
        return too_large;
    if (reading->has_fraction && !settings->has_unit)
        return "has a fraction, so give its --unit (s for dmesg, perf and ftrace)";
    return error ? "has a fraction of a nanosecond; check --unit" : NULL;
}

static const char *explain_ambiguity(const int64_t moments[2])
{
    static char problem[96];
    struct datetime calendar = {0};
    char offsets[2][DATETIME_TEXT_BYTES];

    for (int i = 0; i < 2; i++)
        *put_utc_offset(offsets[i], &calendar, moments[i]) = '\0';
    snprintf(problem, sizeof(problem),
             "is ambiguous, as the clocks went back; add its offset, %.6s or %.6s", offsets[0],
             offsets[1]);
    return problem;
}

static const char *parse_date(const struct walltime_settings *settings, struct cursor text,
                              int64_t *unix_ns)
{
    struct date date;
    int64_t moments[2];
    bool is_oracle_line = cursor_take(&text, "*** ");
    int error = date_take(&text, &date);

    if (error == -EDOM)
        return "is not a date that the calendar has";
    if (error == -ERANGE)
        return "is outside the years 1678 to 2261, and would overflow";
    if (error || (cursor_left(&text) && !(is_oracle_line && cursor_take(&text, " ("))))
        return "is not a date such as '2019-10-16 16:04:01.118348 +02:00'";
    date.has_offset |= settings->is_utc;

    int count = date_moments(&date, moments);
    if (count != 1)
        return count
                   ? explain_ambiguity(moments)
                   : "does not exist in this time zone, as the clocks went forward; add an offset";
    *unix_ns = moments[0];
    return NULL;
}

static bool looks_like_date(struct cursor text)
{
    return cursor_skip_digits(&text) == 4 && cursor_take_any(&text, "-/");
}

const char *convert_origin(const struct walltime_settings *settings, const char *text,
                           int64_t *unix_ns)
{
    struct cursor all = trim((struct cursor){text, text + strlen(text)});
    struct clock_reading reading = {0};

    if (looks_like_date(all))
        return parse_date(settings, all, unix_ns);

    const char *problem = parse_value(settings, all, &reading);
    *unix_ns = reading.ns;
    return problem == not_a_number ? "is not a number or a date" : problem;
}

static void comment_on(struct conversion *job, int64_t unix_ns)
{
    const struct walltime_settings *settings = job->settings;
    char text[ORIGIN_TEXT_BYTES];

    if (!job->has_announced && !settings->has_origin)
        log_status("using this machine's %s origin, %s", settings->clock_name,
                   origin_describe(text, settings, settings->origin_ns));
    job->has_announced = true;
    if (job->has_warned || unix_ns <= clock_read_ns(CLOCK_REALTIME) + (int64_t)NS_PER_SEC)
        return;
    job->has_warned = true;
    date_put(text, &job->calendar, unix_ns, false);
    log_warning("%s is in the future%s", text,
                settings->is_reverse ? ""
                                     : "; check --unit, and give --origin for a value from another "
                                       "boot or machine (0 if it is Unix time)");
}

static const char *print_date(struct conversion *job, struct cursor text)
{
    struct clock_reading reading;
    char date[DATE_TEXT_BYTES];
    int64_t unix_ns;
    const char *problem = parse_value(job->settings, text, &reading);

    if (problem)
        return problem == not_a_number && looks_like_date(text)
                   ? "is not a number; to turn a date into a clock value, add --reverse"
                   : problem;
    if (__builtin_add_overflow(job->settings->origin_ns, reading.ns, &unix_ns))
        return too_large;
    comment_on(job, unix_ns);
    date_put(date, &job->calendar, unix_ns, reading.is_fine || unix_ns % 1000);
    out_str(job->out, date);
    out_char(job->out, '\n');
    return NULL;
}

static const char *print_value(struct conversion *job, struct cursor text)
{
    char value[READING_TEXT_BYTES];
    int64_t unix_ns = 0, clock_ns;
    const char *problem = parse_date(job->settings, text, &unix_ns);

    if (problem)
        return problem;
    if (unix_ns < job->settings->origin_ns)
        return "is before the clock's origin, so its value would be negative; check --origin";
    if (__builtin_sub_overflow(unix_ns, job->settings->origin_ns, &clock_ns))
        return "is too long after the origin, and would overflow";
    comment_on(job, unix_ns);
    out_str(job->out, reading_format(value, clock_ns, job->settings->unit));
    out_char(job->out, '\n');
    return NULL;
}

static void check(struct conversion *job, struct cursor text, const char *problem)
{
    char place[48] = "";

    if (!problem)
        return;
    if (job->line_number)
        snprintf(place, sizeof(place), "line %" PRIu64 ": ", job->line_number);
    out_flush(job->out);
    log_error("%s'%.*s%s' %s", place, (int)min_u64(cursor_left(&text), QUOTED_BYTES), text.at,
              cursor_left(&text) > QUOTED_BYTES ? "..." : "", problem);
    job->error = -EINVAL;
}

static struct cursor take_word(struct cursor *text, const char *separators)
{
    struct cursor word = *text;

    while (cursor_left(text) && !(*text->at && strchr(separators, *text->at)))
        text->at++;
    word.end = text->at;
    cursor_skip_blanks(text);
    return word;
}

/* A date; or numbers between blanks; or anything with a "tim=" in it. */
static void convert_text(struct conversion *job, struct cursor text)
{
    struct cursor rest = text = trim(text);

    if (job->settings->is_reverse) {
        check(job, text, print_value(job, text));
    } else if (cursor_find(&rest, "tim=")) {
        do {
            struct cursor word = take_word(&rest, " \t,");

            check(job, word, print_date(job, word));
        } while (cursor_find(&rest, "tim="));
    } else if (looks_like_date(text) || !is_digit(cursor_peek(&text))) {
        check(job, text, print_date(job, text));
    } else {
        while (cursor_left(&rest)) {
            struct cursor word = take_word(&rest, " \t");

            check(job, word, print_date(job, word));
        }
    }
}

static struct cursor whole(const char *word)
{
    return (struct cursor){word, word + strlen(word)};
}

int convert_words(const struct walltime_settings *settings, char **words, struct out *out)
{
    struct conversion job = {.settings = settings, .out = out, .calendar.utc = settings->is_utc};
    struct out joined = OUT_MEMORY;

    while (*words) {
        bool is_date = looks_like_date(whole(*words));

        joined.size_bytes = 0;
        out_str(&joined, *words++);
        /* A date that was not quoted comes as several words. */
        while (is_date && *words && !looks_like_date(whole(*words)))
            out_printf(&joined, " %s", *words++);
        convert_text(&job, whole(out_string(&joined)));
    }
    out_free(&joined);
    return job.error;
}

int convert_stream(const struct walltime_settings *settings, int fd, struct out *out)
{
    struct conversion job = {.settings = settings, .out = out, .calendar.utc = settings->is_utc};
    struct line_reader reader;
    struct text_line line;

    if (reader_init(&reader, fd))
        return log_no_memory();
    reader.flushes = out;
    while (!out->error && reader_next(&reader, &line)) {
        struct cursor text = trim((struct cursor){line.text, line.text + line.length});

        job.line_number = line.number;
        if (cursor_left(&text))
            convert_text(&job, text);
    }
    if (reader.error)
        log_error("cannot read standard input: %s", strerror(-reader.error));
    reader_release(&reader);
    return reader.error ? reader.error : job.error;
}

#include "walltime/annotate.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/log.h"
#include "walltime/origin.h"

/* The kernel's trace clock and the system's differ a little. */
#define FUTURE_MARGIN_NS ((int64_t)NS_PER_SEC)

struct annotation {
    struct reader reader;
    struct scanner scanner;
    struct origin origin;
    struct datetime calendar;
    struct out *out;
    int64_t future_ns; /* a later date calls for another look at the clock */
    uint64_t stamps, bad_stamps;
};

enum outlook {
    OUTLOOK_FOUND,
    OUTLOOK_NEXT_BOOT,
    OUTLOOK_NOTHING,
};

static enum outlook scout_for_anchor(const struct annotation *job, struct scanner *scanner,
                                     struct anchor *anchor)
{
    struct reader scout = reader_scout(&job->reader);
    struct text_line line;
    struct stamp stamp;

    *scanner = job->scanner;
    while (reader_next(&scout, &line)) {
        scanner_feed(scanner, &line);
        while (scanner_next(scanner, &stamp)) {
            if (stamp.starts_boot)
                return OUTLOOK_NEXT_BOOT;
            if (stamp.has_anchor) {
                *anchor = stamp.anchor;
                return OUTLOOK_FOUND;
            }
        }
    }
    return OUTLOOK_NOTHING;
}

/* The first timestamps often come before the first date line. */
static void look_ahead(struct annotation *job, struct text_line *line)
{
    struct scanner ahead;
    struct anchor anchor;
    enum outlook outlook = scout_for_anchor(job, &ahead, &anchor);

    if (outlook == OUTLOOK_NOTHING) {
        bool has_more = reader_read_ahead(&job->reader, line);

        scanner_move_line(&job->scanner, line->text);
        if (has_more)
            outlook = scout_for_anchor(job, &ahead, &anchor);
    }
    if (outlook == OUTLOOK_FOUND) {
        origin_take_anchor(&job->origin, &anchor);
    } else if (ahead.is_waiting) {
        log_warning("%s: no timestamp follows the date on line %" PRIu64 ", so the dates are late "
                    "by any pause before that line",
                    job->origin.file_name, ahead.waiting.line_number);
        ahead.waiting.clock_ns = ahead.latest_ns;
        origin_take_anchor(&job->origin, &ahead.waiting);
    }
}

static void settle_origin(struct annotation *job, struct text_line *line, const struct stamp *stamp)
{
    struct origin *origin = &job->origin;
    enum stamp_format format = job->scanner.format;

    if (origin->settings->has_origin && !origin->source)
        origin_assume(origin, format, stamp->reading.ns);
    if (stamp->starts_boot && !origin->settings->has_origin)
        origin->source = ORIGIN_NONE;
    if (stamp->has_anchor)
        origin_take_anchor(origin, &stamp->anchor);
    /* perf's reference time is in its header, or nowhere. */
    if (!origin->source && format != STAMPS_MATCH && format != STAMPS_PERF)
        look_ahead(job, line);
    if (!origin->source)
        origin_assume(origin, format, stamp->reading.ns);
}

static void check_future(struct annotation *job, const struct text_line *line, int64_t unix_ns)
{
    char date[DATE_TEXT_BYTES];

    job->future_ns = clock_read_ns(CLOCK_REALTIME) + FUTURE_MARGIN_NS;
    if (unix_ns <= job->future_ns)
        return;
    job->future_ns = INT64_MAX;
    date_put(date, &job->calendar, unix_ns, false);
    log_warning("%s: line %" PRIu64 ": %s is in the future; check the origin and --unit",
                job->origin.file_name, line->number, date);
}

static void reject(struct annotation *job, const struct text_line *line, int error)
{
    if (!job->bad_stamps++)
        log_error("%s: line %" PRIu64 ": %s", job->origin.file_name, line->number,
                  error == -EINVAL ? "what --match found is not a number of 0 or more"
                  : error == -EDOM ? "the timestamp has a fraction of a nanosecond; check --unit"
                                   : "the timestamp is too large, and overflows; check --unit");
}

static inline void emit(struct annotation *job, const char *text, size_t size_bytes)
{
    if (job->reader.order)
        utf16_widen(job->out, text, size_bytes, job->reader.order);
    else
        out_bytes(job->out, text, size_bytes);
}

static void emit_date(struct annotation *job, int64_t unix_ns, bool is_fine)
{
    char text[DATE_TEXT_BYTES + 2] = " [";
    char *end = date_put(text + 2, &job->calendar, unix_ns, is_fine);

    *end++ = ']';
    emit(job, text, (size_t)(end - text));
}

static void annotate_line(struct annotation *job, struct text_line *line)
{
    size_t copied = 0;
    struct stamp stamp;
    int64_t unix_ns;

    scanner_feed(&job->scanner, line);
    while (scanner_next(&job->scanner, &stamp)) {
        if (!stamp.error && (!job->origin.source || stamp.has_anchor || stamp.starts_boot))
            settle_origin(job, line, &stamp);
        if (stamp.error || !origin_convert(&job->origin, stamp.reading.ns, &unix_ns)) {
            reject(job, line, stamp.error);
            continue;
        }
        if (unix_ns > job->future_ns)
            check_future(job, line, unix_ns);
        emit(job, line->text + copied, stamp.end - copied);
        emit_date(job, unix_ns, stamp.reading.is_fine);
        copied = stamp.end;
        job->stamps++;
    }
    emit(job, line->text + copied, line->size_bytes - copied);
}

static int conclude(const struct annotation *job)
{
    const char *name = job->origin.file_name;

    origin_finish(&job->origin);
    if (job->reader.error) {
        log_error("cannot read %s: %s", name, strerror(-job->reader.error));
        return job->reader.error;
    }
    if (job->bad_stamps > 1)
        log_error("%s: %" PRIu64 " timestamps in all were left without a date", name,
                  job->bad_stamps);
    if (!job->stamps && !job->bad_stamps && !job->out->error)
        log_warning("%s: %s", name,
                    job->reader.number ? "no timestamps found; see --format and --match, and "
                                         "unpack a compressed file first"
                                       : "the input is empty");
    return job->bad_stamps ? -ERANGE : 0;
}

static bool is_same_file(int fd, int other_fd)
{
    struct stat one, other;

    return !fstat(fd, &one) && !fstat(other_fd, &other) && S_ISREG(one.st_mode) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

int annotate_stream(const struct walltime_settings *settings, int fd, const char *name,
                    struct out *out)
{
    struct annotation job = {.scanner = scanner_start(settings),
                             .origin = {.settings = settings, .file_name = name},
                             .calendar = {.utc = settings->is_utc},
                             .out = out};
    struct text_line line;
    struct stat status;

    if (is_same_file(fd, out->fd)) {
        log_error("%s is also the output, and would grow without end; write elsewhere", name);
        return -EINVAL;
    }
    if (reader_init(&job.reader, fd))
        return log_no_memory();
    job.reader.flushes = out;
    if (job.reader.offset >= 0 && !fstat(fd, &status) &&
        __builtin_mul_overflow(status.st_mtime, NS_PER_SEC, &job.origin.changed_unix_ns))
        job.origin.changed_unix_ns = 0;
    while (!out->error && reader_next(&job.reader, &line))
        annotate_line(&job, &line);
    out_flush(out);

    int error = conclude(&job);
    reader_release(&job.reader);
    return error;
}

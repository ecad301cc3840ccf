#include "walltime/annotate.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/log.h"
#include "walltime/origin.h"
#include "walltime/suspends.h"

/* The kernel's trace clock and the system's differ a little. */
#define FUTURE_MARGIN_NS ((int64_t)NS_PER_SEC)

struct annotation {
    struct line_reader reader;
    struct scanner scanner;
    struct origin origin;
    struct datetime calendar;
    struct out *out;
    int64_t future_ns; /* a later date calls for another look at the clock */
    uint64_t stamps, bad_stamps;
    struct suspends suspends;
};

/* What the rest of this boot's lines say of the date. */
struct outlook {
    struct scanner scanner;
    bool has_anchor, is_whole;
    struct anchor anchor;
    uint64_t wakes, sleeps_told; /* on the way to the anchor */
    int64_t slept_ns;
};

static struct outlook scout(const struct annotation *job, bool stops_at_waking)
{
    struct line_reader reader = reader_scout(&job->reader);
    struct outlook outlook = {.scanner = job->scanner};
    struct text_line line;
    struct stamp stamp;

    while (reader_next(&reader, &line)) {
        scanner_feed(&outlook.scanner, &line);
        while (scanner_next(&outlook.scanner, &stamp)) {
            outlook.is_whole = stamp.starts_boot || (stamp.wakes && stops_at_waking);
            if (outlook.is_whole)
                return outlook;
            outlook.wakes += stamp.wakes;
            if (stamp.slept_ns >= 0 && (outlook.wakes || stops_at_waking) &&
                !__builtin_add_overflow(outlook.slept_ns, stamp.slept_ns, &outlook.slept_ns))
                outlook.sleeps_told++;
            if (stamp.has_anchor) {
                outlook.anchor = stamp.anchor;
                outlook.has_anchor = outlook.is_whole = true;
                return outlook;
            }
        }
    }
    return outlook;
}

static struct outlook look_ahead(struct annotation *job, struct text_line *line,
                                 bool stops_at_waking)
{
    struct outlook outlook = scout(job, stops_at_waking);

    if (outlook.is_whole)
        return outlook;

    bool has_more = reader_read_ahead(&job->reader, line);
    scanner_move_line(&job->scanner, line->text);
    return has_more ? scout(job, stops_at_waking) : outlook;
}

/* The first timestamps often come before the first date line. */
static void find_first_origin(struct annotation *job, struct text_line *line)
{
    struct outlook ahead = look_ahead(job, line, false);
    struct anchor *waiting = &ahead.scanner.waiting;

    if (ahead.has_anchor) {
        origin_take_anchor(&job->origin, &ahead.anchor);
        if (ahead.wakes)
            origin_move_by(&job->origin, -ahead.slept_ns);
        if (ahead.sleeps_told < ahead.wakes)
            suspends_doubt(&job->suspends, line->number, DOUBT_LATE);
    } else if (ahead.scanner.is_waiting) {
        log_warning("%s: no timestamp follows the date on line %" PRIu64 ", so the dates are late "
                    "by any pause before that line",
                    job->origin.file_name, waiting->line_number);
        waiting->clock_ns = ahead.scanner.latest_ns;
        origin_take_anchor(&job->origin, waiting);
    }
}

/* Only a date line on this side of the suspend, or its length, says where the origin went. */
static void wake(struct annotation *job, struct text_line *line, const struct stamp *stamp)
{
    struct origin *origin = &job->origin;
    struct outlook ahead = {.has_anchor = stamp->has_anchor, .anchor = stamp->anchor};

    if (!origin->settings->has_origin && !ahead.has_anchor)
        ahead = look_ahead(job, line, true);
    if (origin->settings->has_origin || !origin->has_had_anchor) {
        suspends_note_assumed(&job->suspends, line->number);
    } else if (ahead.has_anchor) {
        suspends_settle(&job->suspends, line->number - 1);
        origin_take_anchor(origin, &ahead.anchor);
    } else if (stamp->slept_ns >= 0 || ahead.sleeps_told) {
        origin_move_by(origin, stamp->slept_ns >= 0 ? stamp->slept_ns : ahead.slept_ns);
    } else {
        suspends_doubt(&job->suspends, line->number, DOUBT_EARLY);
    }
}

static void settle_origin(struct annotation *job, struct text_line *line, const struct stamp *stamp)
{
    struct origin *origin = &job->origin;
    enum stamp_format format = job->scanner.format;

    if (origin->settings->has_origin && !origin->source)
        origin_assume(origin, format, stamp->reading.ns);
    if (stamp->starts_boot || !job->stamps)
        suspends_begin_boot(&job->suspends, line->number);
    if (stamp->starts_boot && !origin->settings->has_origin) {
        origin->source = ORIGIN_NONE;
        origin->has_had_anchor = false;
    }
    if (stamp->wakes)
        wake(job, line, stamp);
    if (stamp->has_anchor) {
        suspends_settle(&job->suspends, line->number - 1);
        origin_take_anchor(origin, &stamp->anchor);
    }
    /* perf's reference time is in its header, or nowhere. */
    if (!origin->source && format != STAMPS_MATCH && format != STAMPS_PERF)
        find_first_origin(job, line);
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
        if (!stamp.error &&
            (!job->origin.source || stamp.has_anchor || stamp.starts_boot || stamp.wakes))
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
                             .suspends = {.file_name = name, .has_origin = settings->has_origin},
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
    suspends_begin_boot(&job.suspends, job.scanner.line_number + 1);

    int error = conclude(&job);
    reader_release(&job.reader);
    return error;
}

#include "walltime/origin.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/units.h"

/* Anchors this close together tell of the same boot, with no step of the clock between them. */
#define AGREEMENT_NS (2 * NS_PER_SEC)
/* Oracle 10 writes a date line only after ten quiet seconds. */
#define EPOCH_AGREEMENT_NS (11 * NS_PER_SEC)
#define ZONE_STEP_NS (900 * NS_PER_SEC)
#define WIDEST_ZONE_NS (56 * ZONE_STEP_NS)
/* September 2001. No machine has been up for 31 years. */
#define LEAST_UNIX_NS INT64_C(1000000000000000000)
#define MOST_ANNOUNCEMENTS 20

static uint64_t distance_ns(int64_t a, int64_t b)
{
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

char *origin_describe(char text[ORIGIN_TEXT_BYTES], const struct walltime_settings *settings,
                      int64_t unix_ns)
{
    struct datetime calendar = {.utc = settings->is_utc};
    char number[READING_TEXT_BYTES], date[DATE_TEXT_BYTES];

    date_put(date, &calendar, unix_ns, unix_ns % 1000);
    snprintf(text, ORIGIN_TEXT_BYTES, "%s %s (%s)", reading_format(number, unix_ns, settings->unit),
             reading_unit_name(settings->unit), date);
    return text;
}

/* Returns whether the change is worth a message, and one may still be given. */
static bool move_to(struct origin *origin, enum origin_source source, int64_t unix_ns)
{
    uint64_t moved_ns = distance_ns(unix_ns, origin->announced_ns);
    bool is_news = source != origin->source || moved_ns > AGREEMENT_NS;

    origin->source = source;
    origin->unix_ns = unix_ns;
    if (!is_news) {
        origin->adjustments += moved_ns > 0;
        origin->largest_adjustment_ns = max_u64(origin->largest_adjustment_ns, moved_ns);
        return false;
    }
    origin->announced_ns = unix_ns;
    return ++origin->announcements <= MOST_ANNOUNCEMENTS || log_is_verbose();
}

/* Whether the clock value is the date itself, in a time zone that the date may not name. */
static bool is_same_moment(const struct date *date, int64_t clock_ns)
{
    uint64_t apart_ns =
        distance_ns(date->civil_ns - date->offset_s * (int64_t)NS_PER_SEC, clock_ns);

    if (date->has_offset)
        return apart_ns < NS_PER_MS;
    return apart_ns <= WIDEST_ZONE_NS + EPOCH_AGREEMENT_NS &&
           (apart_ns + EPOCH_AGREEMENT_NS) % ZONE_STEP_NS <= 2 * EPOCH_AGREEMENT_NS;
}

static bool take_epoch(struct origin *origin, const struct anchor *anchor)
{
    enum origin_source source = ORIGIN_EPOCH;
    int64_t scaled_ns;

    if (anchor->clock_ns < LEAST_UNIX_NS / 2)
        return false;
    if (!is_same_moment(&anchor->date, anchor->clock_ns)) {
        if (__builtin_mul_overflow(anchor->clock_ns / 1000, 1024, &scaled_ns) ||
            !is_same_moment(&anchor->date, scaled_ns))
            return false;
        source = ORIGIN_EPOCH_1024;
    }
    if (move_to(origin, source, 0))
        log_status("%s: origin 0: by the date on line %" PRIu64 ", the timestamps are Unix time%s",
                   origin->file_name, anchor->line_number,
                   source == ORIGIN_EPOCH ? "" : " in units of 1024 ns");
    return true;
}

/* In the hour that local time goes through twice, the origin so far tells which is meant. */
static bool origin_of(const struct origin *origin, const struct anchor *anchor, int64_t *unix_ns)
{
    int64_t moments[2];
    int count = date_moments(&anchor->date, moments);
    bool has_origin = origin->source == ORIGIN_FILE;

    if (count != 1 && !has_origin && origin->announcements < MOST_ANNOUNCEMENTS)
        log_warning("%s: the local time on line %" PRIu64 " %s; set TZ to the writer's zone or "
                    "offset",
                    origin->file_name, anchor->line_number,
                    count ? "came twice, and the first is assumed" : "was skipped in this zone");
    for (int i = 0; i < count; i++)
        if (__builtin_sub_overflow(moments[i], anchor->clock_ns, &moments[i]))
            return false;
    if (!count)
        return false;
    *unix_ns = moments[count == 2 && has_origin &&
                       distance_ns(moments[1], origin->unix_ns) <
                           distance_ns(moments[0], origin->unix_ns)];
    return true;
}

static void check_option(struct origin *origin, const struct anchor *anchor, int64_t unix_ns)
{
    char text[ORIGIN_TEXT_BYTES];

    if (anchor->date.has_offset && distance_ns(unix_ns, origin->unix_ns) > AGREEMENT_NS &&
        !origin->adjustments++)
        log_warning("%s: the date on line %" PRIu64 " disagrees with --origin, and gives %s",
                    origin->file_name, anchor->line_number,
                    origin_describe(text, origin->settings, unix_ns));
}

void origin_take_anchor(struct origin *origin, const struct anchor *anchor)
{
    const struct walltime_settings *settings = origin->settings;
    char text[ORIGIN_TEXT_BYTES];
    int64_t unix_ns;

    /* It was found by looking ahead, and now its line has come. */
    if (origin->anchor_line == anchor->line_number)
        return;
    origin->anchor_line = anchor->line_number;
    origin->has_had_anchor = true;
    if (settings->has_origin) {
        if (anchor->date.has_offset && origin_of(origin, anchor, &unix_ns))
            check_option(origin, anchor, unix_ns);
        return;
    }
    if (take_epoch(origin, anchor) || !origin_of(origin, anchor, &unix_ns))
        return;
    if (anchor->is_coarse && distance_ns(unix_ns, settings->origin_ns) <= AGREEMENT_NS) {
        if (move_to(origin, ORIGIN_MACHINE, settings->origin_ns))
            log_status("%s: origin %s, this machine's, which the date on line %" PRIu64 " confirms",
                       origin->file_name, origin_describe(text, settings, origin->unix_ns),
                       anchor->line_number);
    } else if (move_to(origin, ORIGIN_FILE, unix_ns)) {
        log_status("%s: origin %s, from the date on line %" PRIu64 "%s", origin->file_name,
                   origin_describe(text, settings, unix_ns), anchor->line_number,
                   anchor->date.has_offset ? "" : ", read as local time (see TZ)");
    }
}

void origin_move_by(struct origin *origin, int64_t slept_ns)
{
    char text[ORIGIN_TEXT_BYTES];
    int64_t unix_ns;

    origin->anchor_line = 0;
    if (slept_ns && !__builtin_add_overflow(origin->unix_ns, slept_ns, &unix_ns) &&
        move_to(origin, ORIGIN_FILE, unix_ns))
        log_status("%s: origin %s %s a suspend, from its length", origin->file_name,
                   origin_describe(text, origin->settings, unix_ns),
                   slept_ns < 0 ? "before" : "after");
}

static void assume_machine(struct origin *origin, enum stamp_format format)
{
    const struct walltime_settings *settings = origin->settings;
    char text[ORIGIN_TEXT_BYTES];

    if (!move_to(origin, ORIGIN_MACHINE, settings->origin_ns))
        return;
    log_warning("%s: no date line found, so using this machine's %s origin, %s; for a file from "
                "another boot or machine, give --origin",
                origin->file_name, settings->clock_name,
                origin_describe(text, settings, origin->unix_ns));
    if (format != STAMPS_ORACLE && format != STAMPS_MATCH && settings->clock == CLOCK_MONOTONIC)
        log_status("%s: unless it was made with the monotonic clock, expect a drift of up to "
                   "seconds for each day of uptime",
                   origin->file_name);
    if (origin->changed_unix_ns &&
        origin->changed_unix_ns < clock_measure_origin(CLOCK_BOOTTIME).unix_ns)
        log_warning("%s was last written before this machine booted, so these dates are wrong",
                    origin->file_name);
}

void origin_assume(struct origin *origin, enum stamp_format format, int64_t clock_ns)
{
    char text[ORIGIN_TEXT_BYTES];

    if (origin->settings->has_origin) {
        move_to(origin, ORIGIN_OPTION, origin->settings->origin_ns);
        log_status("%s: origin %s, from --origin", origin->file_name,
                   origin_describe(text, origin->settings, origin->unix_ns));
    } else if (format == STAMPS_MATCH || clock_ns < LEAST_UNIX_NS) {
        assume_machine(origin, format);
    } else if (move_to(origin, ORIGIN_EPOCH, 0)) {
        log_status("%s: origin 0: the timestamps are too large for an uptime, and are taken for "
                   "Unix time",
                   origin->file_name);
    }
}

void origin_finish(const struct origin *origin)
{
    char moved[UNITS_TEXT_BYTES];

    format_duration(moved, origin->largest_adjustment_ns);
    if (origin->largest_adjustment_ns)
        log_status("%s: later date lines moved the origin by up to %s", origin->file_name, moved);
    if (origin->announcements > MOST_ANNOUNCEMENTS && !log_is_verbose())
        log_warning("%s: the origin changed %" PRIu64 " more times; --verbose lists them",
                    origin->file_name, origin->announcements - MOST_ANNOUNCEMENTS);
}

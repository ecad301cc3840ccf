/* Chooses the origin for the timestamps of one file, and says on stderr which it chose. */
#pragma once

#include "walltime/scanner.h"

enum origin_source {
    ORIGIN_NONE,
    ORIGIN_OPTION,
    ORIGIN_MACHINE,
    ORIGIN_FILE,
    ORIGIN_EPOCH,      /* the timestamps are Unix time already */
    ORIGIN_EPOCH_1024, /* the same in Oracle 9 and 10, whose "microsecond" has 1024 ns */
};

/* Start it as zeroes, with the first three fields set. */
struct origin {
    const struct walltime_settings *settings;
    const char *file_name;
    int64_t changed_unix_ns; /* when the file was last written; 0 if unknown */

    enum origin_source source;
    bool has_had_anchor; /* in this boot */
    int64_t unix_ns, announced_ns;
    uint64_t anchor_line, announcements, adjustments, largest_adjustment_ns;
};

/* Takes what the file says, unless --origin overrules it. */
void origin_take_anchor(struct origin *origin, const struct anchor *anchor);
/* For the other side of a suspend, until a date line says better. */
void origin_move_by(struct origin *origin, int64_t slept_ns);
/* For when the file says nothing: --origin, or this machine's with a warning. */
void origin_assume(struct origin *origin, enum stamp_format format, int64_t clock_ns);
/* At the end of the file: says how far its later date lines moved the origin. */
void origin_finish(const struct origin *origin);

/* Returns false if the date is too late for 64 bits. */
static inline bool origin_convert(const struct origin *origin, int64_t clock_ns, int64_t *unix_ns)
{
    if (origin->source == ORIGIN_EPOCH_1024)
        return !__builtin_mul_overflow(clock_ns / 1000, 1024, unix_ns);
    return !__builtin_add_overflow(origin->unix_ns, clock_ns, unix_ns);
}

#define ORIGIN_TEXT_BYTES 96

/* "1558015736559599 us (2019-05-16 16:08:56.559599 +02:00)" */
char *origin_describe(char text[ORIGIN_TEXT_BYTES], const struct walltime_settings *settings,
                      int64_t unix_ns);

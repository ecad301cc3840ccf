/* Warns of the lines of a kernel log that a suspend of unknown length cuts off from their origin.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum doubt {
    DOUBT_NONE,
    DOUBT_LATE,  /* the origin is from after the suspend */
    DOUBT_EARLY, /* or from before it */
};

/* Start it as zeroes, with the first two fields set. */
struct suspends {
    const char *file_name;
    bool has_origin; /* from --origin */

    enum doubt doubt;
    uint64_t doubt_line, boot_line, assumed_wake_line, warnings;
};

/* The dates from this line on are in doubt, until suspends_settle(). */
void suspends_doubt(struct suspends *suspends, uint64_t line, enum doubt doubt);
void suspends_settle(struct suspends *suspends, uint64_t last_line);
/* The machine woke on this line, in a boot whose origin is not from the file. */
void suspends_note_assumed(struct suspends *suspends, uint64_t line);
/* Also for the line after the last. */
void suspends_begin_boot(struct suspends *suspends, uint64_t line);

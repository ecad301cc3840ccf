/* How a step is written, as text or as JSON. */
#pragma once

#include "core/datetime.h"
#include "core/wallclock.h"
#include "linetime/causes.h"
#include "linetime/steps.h"

#define PREFIX_BYTES 80

/* Start it as zeroes, with the first group of fields set. */
struct line_layout {
    const struct wallclock *clock;
    uint64_t slow_ns;
    bool is_json, shows_wallclock, is_terminal, has_colour;

    struct datetime calendar;
    /* Lines that came together share a prefix. */
    uint64_t prefix_begin_ns, prefix_duration_ns;
    size_t prefix_bytes;
    char prefix[PREFIX_BYTES];
};

/* "0.051990 ", after the date if that was asked for. Returns the end. */
char *layout_prefix(struct line_layout *layout, char *at, uint64_t begin_ns, uint64_t duration_ns);
/* `causes` may be NULL. A line that has no newline is left open, unless causes follow it. */
void layout_text(struct line_layout *layout, struct out *out, const struct step *step,
                 const struct causes *causes);
void layout_json(struct line_layout *layout, struct out *out, const char *type,
                 const struct step *step, const struct causes *causes);
void layout_totals(struct line_layout *layout, struct out *out, uint64_t start_ns, uint64_t end_ns,
                   uint64_t lines);

/* Shows the pending line on a terminal, on one row that is erased when its step ends. */
#pragma once

#include "linetime/layout.h"

enum live_mode {
    LIVE_OFF,
    LIVE_TIMER,   /* every line, with a running timer, among the output */
    LIVE_PROMPTS, /* the output goes elsewhere: only what seems to want an answer, on stderr */
};

#define LIVE_TEXT_BYTES 1024

/* Start it as zeroes, with the first two fields set. */
struct live_line {
    enum live_mode mode;
    struct out *out;

    char text[LIVE_TEXT_BYTES]; /* the end of the pending line */
    size_t size_bytes, prefix_columns, columns;
    bool is_shown, is_stale;
};

/* Takes note of input, before the steps are given it. */
void live_note(struct live_line *live, const struct steps *steps, const char *data,
               size_t size_bytes);
/* Call it before printing a step. */
void live_erase(struct live_line *live);
/* Draws what is due. Returns the milliseconds until more is, or -1. */
int live_refresh(struct live_line *live, struct line_layout *layout, const struct steps *steps,
                 uint64_t now_ns);

/*
 * Cuts a stream of bytes into lines, and gives each the time of its step. It reads no clock.
 *
 * A program that announces its steps starts each with the line's first byte, and it runs until the
 * next line's first. One that reports afterwards ends each with the line's last byte, and it ran
 * from the previous line's last. So "Copying... done" gets the copy's time in either order.
 */
#pragma once

#include "linetime/spool.h"

enum step_order {
    ORDER_COMMAND_FIRST,
    ORDER_REPORT_AFTER,
};

/* Known only from the kernel; otherwise zeroes. */
struct line_writer {
    uint32_t pid;
    int fd;
};

struct step {
    uint64_t number; /* from 1 */
    uint64_t begin_ns, duration_ns;
    const char *text; /* without the newline */
    size_t size_bytes;
    const struct spool *overflow; /* its file has the rest of a long line; usually NULL */
    struct line_writer writer;
    bool has_newline;
    bool is_remainder; /* more of a line that could not be held, and was sent on early */
};

struct steps {
    enum step_order order;
    void (*take)(void *context, const struct step *step); /* the step lasts until it returns */
    void *context;

    /* The step in progress. */
    uint64_t number, begin_ns, last_byte_ns;
    struct spool held;
    struct line_writer writer;
    bool has_text;    /* some of its line has come */
    bool has_newline; /* all of it has */
    bool was_sent_early, has_warned;
};

void steps_init(struct steps *steps, enum step_order order, uint64_t now_ns,
                void (*take)(void *context, const struct step *step), void *context);
void steps_release(struct steps *steps);

/* `now_ns` must never fall. */
void steps_feed(struct steps *steps, const char *data, size_t size_bytes, uint64_t now_ns,
                struct line_writer writer);
/* The end of the input. */
void steps_finish(struct steps *steps, uint64_t now_ns);

static inline bool steps_line_is_open(const struct steps *steps)
{
    return steps->has_text && !steps->has_newline;
}

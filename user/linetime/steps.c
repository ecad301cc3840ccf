#include "linetime/steps.h"

#include "core/log.h"

void steps_init(struct steps *steps, enum step_order order, uint64_t now_ns,
                void (*take)(void *context, const struct step *step), void *context)
{
    *steps = (struct steps){
        .order = order, .take = take, .context = context, .begin_ns = now_ns, .held = SPOOL_EMPTY};
}

void steps_release(struct steps *steps)
{
    spool_release(&steps->held);
}

static inline struct step step_until(const struct steps *steps, uint64_t end_ns)
{
    return (struct step){.number = steps->number,
                         .begin_ns = steps->begin_ns,
                         .duration_ns = end_ns - steps->begin_ns,
                         .text = "",
                         .writer = steps->writer};
}

static void send_held(struct steps *steps, uint64_t end_ns)
{
    struct step step = step_until(steps, end_ns);

    step.size_bytes = steps->held.head.size_bytes;
    if (step.size_bytes)
        step.text = steps->held.head.data;
    step.overflow = steps->held.file_bytes ? &steps->held : NULL;
    step.has_newline = steps->has_newline;
    steps->take(steps->context, &step);
    spool_clear(&steps->held);
}

static void end_step(struct steps *steps, uint64_t end_ns)
{
    if (!steps->was_sent_early)
        send_held(steps, end_ns);
    steps->has_text = steps->has_newline = steps->was_sent_early = false;
    steps->begin_ns = end_ns;
}

/* With nowhere to keep a line, its bytes matter more than its time. */
static void hold(struct steps *steps, const char *data, size_t size_bytes, bool has_newline)
{
    int error = steps->was_sent_early ? 0 : spool_append(&steps->held, data, size_bytes);

    if (error) {
        if (!steps->has_warned)
            log_warning("cannot keep a long line in a temporary file: %s; it is printed with its "
                        "time so far; set TMPDIR",
                        strerror(-error));
        send_held(steps, steps->last_byte_ns);
        steps->was_sent_early = steps->has_warned = true;
    }
    if (steps->was_sent_early) {
        struct step step = step_until(steps, steps->last_byte_ns);

        step.text = data;
        step.size_bytes = size_bytes;
        step.has_newline = has_newline;
        step.is_remainder = true;
        steps->take(steps->context, &step);
    }
    steps->has_text = true;
    steps->has_newline = has_newline;
}

void steps_feed(struct steps *steps, const char *data, size_t size_bytes, uint64_t now_ns,
                struct line_writer writer)
{
    bool is_command_first = steps->order == ORDER_COMMAND_FIRST;

    if (size_bytes)
        steps->last_byte_ns = now_ns;
    for (const char *end = data + size_bytes; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *next = newline ? newline + 1 : end;
        size_t length = (size_t)((newline ? newline : end) - data);

        if (steps->has_newline)
            end_step(steps, now_ns);
        if (!steps->has_text) {
            steps->number++;
            steps->writer = writer;
            if (is_command_first)
                steps->begin_ns = now_ns;
        }
        if (!steps->has_text && newline && (next < end || !is_command_first)) {
            /* The whole step lies in this data, and nothing need be copied. */
            struct step step = step_until(steps, now_ns);

            step.text = data;
            step.size_bytes = length;
            step.has_newline = true;
            steps->take(steps->context, &step);
            steps->begin_ns = now_ns;
        } else {
            hold(steps, data, length, newline);
            if (newline && !is_command_first)
                end_step(steps, now_ns);
        }
        data = next;
    }
}

void steps_finish(struct steps *steps, uint64_t now_ns)
{
    if (steps->has_text)
        end_step(steps, steps->order == ORDER_COMMAND_FIRST ? now_ns : steps->last_byte_ns);
}

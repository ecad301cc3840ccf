/* However the input is cut, the lines hold all of it. The first byte picks the order and the cuts.
 */
#include <assert.h>

#include "linetime/live.h"

struct sinks {
    struct out joined, shown;
    struct line_layout layout;
};

static void take(void *context, const struct step *step)
{
    struct sinks *sinks = context;

    assert(!memchr(step->text, '\n', step->size_bytes));
    out_bytes(&sinks->joined, step->text, step->size_bytes);
    out_str(&sinks->joined, step->has_newline ? "\n" : "");
    layout_text(&sinks->layout, &sinks->shown, step, NULL);
    layout_json(&sinks->layout, &sinks->shown, "line", step, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || size >= SPOOL_MEMORY_BYTES)
        return 0;

    struct wallclock *clock = wallclock_new_fixed(0);
    struct sinks sinks = {OUT_MEMORY, OUT_MEMORY, {.clock = clock, .is_terminal = true}};
    struct live_line live = {.mode = LIVE_TIMER, .out = &sinks.shown};
    struct steps steps;
    size_t piece_bytes = (data[0] & 0x7f) + 1;

    steps_init(&steps, data[0] >> 7, 0, take, &sinks);
    for (size_t at = 1; at < size; at += piece_bytes) {
        const char *piece = (const char *)data + at;

        live_note(&live, &steps, piece, min_u64(piece_bytes, size - at));
        steps_feed(&steps, piece, min_u64(piece_bytes, size - at), at, (struct line_writer){0});
        live_refresh(&live, &sinks.layout, &steps, at);
    }
    steps_finish(&steps, size);
    assert(sinks.joined.size_bytes == size - 1);
    assert(!memcmp(out_string(&sinks.joined), data + 1, size - 1));
    steps_release(&steps);
    out_free(&sinks.joined);
    out_free(&sinks.shown);
    wallclock_free(clock);
    return 0;
}

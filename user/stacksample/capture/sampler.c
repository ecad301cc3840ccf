/* kernel -> rings -> collector (unwinds, on its own thread) -> queue -> namer -> the callbacks */
#include "stacksample/sampler.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/out.h"
#include "stacksample/capture/capture.h"
#include "stacksample/capture/namer.h"

/* JIT map files and sockets are looked for from here, and a short-lived process will not wait. */
#define LONGEST_WAIT_MS 100
#define LARGE_BLOCK_BYTES (256 * 1024)

struct sampler {
    struct sampler_options options;
    struct queue *queue;
    struct namer *namer;
    struct capture *capture;
    bool is_running;
};

struct sampler *sampler_start(const struct sampler_options *options, int *exit_status)
{
    struct sampler *sampler = calloc(1, sizeof(*sampler));

    /* Left to itself, malloc learns to keep large blocks, and symbol tables would stay resident. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    *exit_status = EXIT_FAILURE;
    if (sampler) {
        sampler->options = *options;
        sampler->queue = queue_new();
        sampler->namer = sampler->queue ? namer_new(sampler->queue, &sampler->options) : NULL;
    }
    if (!sampler || !sampler->namer) {
        log_no_memory();
    } else if (!capture_start(&sampler->capture, &sampler->options, sampler->queue, exit_status)) {
        namer_use_kernel(sampler->namer, capture_kernel_names(sampler->capture));
        sampler->is_running = true;
        return sampler;
    }
    sampler_free(sampler);
    return NULL;
}

bool sampler_poll(struct sampler *sampler, int timeout_ms)
{
    queue_wait(sampler->queue,
               timeout_ms < 0 || timeout_ms > LONGEST_WAIT_MS ? LONGEST_WAIT_MS : timeout_ms);
    namer_run(sampler->namer);
    return !queue_is_closed(sampler->queue);
}

static void drain(struct sampler *sampler, void (*read_queue)(struct namer *namer))
{
    capture_interrupt(sampler->capture);
    for (bool is_closed = false; !is_closed;) {
        queue_wait(sampler->queue, LONGEST_WAIT_MS);
        is_closed = queue_is_closed(sampler->queue);
        read_queue(sampler->namer);
    }
    sampler->is_running = false;
}

struct reason {
    uint64_t count;
    const char *text;
};

/* ", 3 lost (2 for this, 1 for that)" */
static void put_count(struct out *line, const char *noun, const struct reason *reasons,
                      size_t count)
{
    const char *separator = " (";
    uint64_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += reasons[i].count;
    out_printf(line, ", %" PRIu64 " %s", total, noun);
    for (size_t i = 0; i < count; i++) {
        if (!reasons[i].count)
            continue;
        out_printf(line, "%s%" PRIu64 " %s", separator, reasons[i].count, reasons[i].text);
        separator = ", ";
    }
    if (total)
        out_char(line, ')');
}

static void print_counts(const struct sampler *sampler)
{
    struct capture_counts counts = capture_counts(sampler->capture);
    uint64_t unnamed = namer_lost(sampler->namer), samples = counts.collected.samples - unnamed;
    struct reason truncations[TRACE_END_COUNT] = {0};
    const struct reason losses[] = {
        {counts.lost_to_full_rings, "to a full --buffer"},
        {counts.lost_to_interrupts, "to missed interrupts"},
        {counts.collected.lost + unnamed - counts.lost_to_full_rings - counts.lost_to_interrupts,
         "for lack of memory"}};
    struct out line = OUT_MEMORY;

    for (unsigned end = UNWIND_WHOLE + 1; end < TRACE_END_COUNT; end++)
        truncations[end] = (struct reason){counts.collected.by_end[end], trace_end_text(end)};
    out_printf(&line, "%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
    put_count(&line, "lost", losses, ARRAY_LEN(losses));
    put_count(&line, "truncated", truncations, ARRAY_LEN(truncations));
    if (counts.skipped)
        out_printf(&line, ", at most %" PRIu64 " skipped by the kernel", counts.skipped);
    log_status("%s", out_string(&line));
    out_free(&line);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->is_running)
        return;
    drain(sampler, namer_run);
    print_counts(sampler);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->is_running)
        drain(sampler, namer_discard);
    capture_free(sampler->capture);
    namer_free(sampler->namer);
    queue_free(sampler->queue);
    free(sampler);
}

void sampler_use_stacks(struct sampler *sampler, struct stacks *stacks)
{
    namer_use_stacks(sampler->namer, stacks);
}

struct tracer *sampler_tracer(const struct sampler *sampler)
{
    return capture_tracer(sampler->capture);
}

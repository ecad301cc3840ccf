/*
 * The kernel's side of sampling, and the thread that keeps the rings empty. That thread unwinds and
 * never names, so a large symbol table, a slow JVM or a slow disk costs no samples.
 */
#pragma once

#include "stacksample/capture/collector.h"
#include "stacksample/capture/kernel_names.h"
#include "stacksample/sampler.h"

struct capture_counts {
    struct collector_counts collected;
    uint64_t skipped;
    uint64_t lost_to_full_rings, lost_to_interrupts; /* other losses are for lack of memory */
};

struct capture;

/* Attaches, lets CMD run and starts the thread, which closes the queue when the trace is over. */
int capture_start(struct capture **capture, const struct sampler_options *options,
                  struct queue *queue, int *exit_status);
/* Asks the thread to end. The queue must be read until it is closed. */
void capture_interrupt(struct capture *capture);
/* Once the queue is closed. */
struct capture_counts capture_counts(const struct capture *capture);
/* For the naming thread, until capture_free(). */
struct kernel_names capture_kernel_names(const struct capture *capture);
struct tracer *capture_tracer(const struct capture *capture);
/* Once the queue is closed, or after a failed start. */
void capture_free(struct capture *capture);

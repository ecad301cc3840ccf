/* Ends a trace on time even though the thread that runs it is blocked, as in a write. */
#pragma once

#include <stdint.h>

struct watchdog;

/*
 * Calls `expire` once, on a thread of its own, shortly after a stop request or `deadline_ns`.
 * Explains on stderr if it returns NULL.
 */
struct watchdog *watchdog_new(uint64_t deadline_ns, void (*expire)(void *context), void *context);
/* Cancels the call, or waits for it. */
void watchdog_free(struct watchdog *watchdog);

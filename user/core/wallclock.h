/*
 * Converts records' stamps to Unix time. The clock's origin changes when the clock is set and
 * after a suspend, so each stamp is converted with the origin that was in force at the time.
 * All functions are for one thread.
 */
#pragma once

#include <stdint.h>

struct wallclock;

/* Measures the origin, and follows its changes. NULL sets errno. */
struct wallclock *wallclock_new(void);
/* Knows only the origins that it is given. */
struct wallclock *wallclock_new_fixed(int64_t origin_ns);
void wallclock_free(struct wallclock *clock);

/* Takes in the changes up to now. Call it before converting stamps that are new. */
void wallclock_refresh(struct wallclock *clock);
void wallclock_add_origin(struct wallclock *clock, uint64_t from_ns, int64_t origin_ns);
/* Tells it that the clock had been set by `mono_ns`, which may be before it noticed. */
void wallclock_was_set_by(struct wallclock *clock, uint64_t mono_ns);

int64_t wallclock_unix_ns(const struct wallclock *clock, uint64_t mono_ns);

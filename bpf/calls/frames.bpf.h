/*
 * Finds the traced frames that an exception or a longjmp has left. The stack pointer alone does not
 * show them once later calls have gone as deep again, but by then a return address is overwritten.
 */
#pragma once

#include "bpf/core/arch.bpf.h"

#define WATCHED_FRAMES 16

/* The innermost few, in a ring. */
struct watched_frames {
    u32 top, count;
    struct {
        u64 slot, return_address;
    } frames[WATCHED_FRAMES];
};

#define WATCHED(watched, inward) ((watched)->frames[((watched)->top - (inward)) % WATCHED_FRAMES])

static __always_inline void forget_frames(struct watched_frames *watched, u32 count)
{
    watched->top -= count;
    watched->count -= count;
}

/* Forgets the frames at or below `sp`, and the dead. Returns the highest dead position, or 0. */
__noinline long drop_dead_frames(struct watched_frames *watched, u64 sp)
{
    u64 dead_to = 0;

    if (!ARCH_PUSHES_RETURN_ADDRESS || !watched)
        return 0;
    for (u32 i = WATCHED_FRAMES; i--;) {
        if (i >= watched->count)
            continue;

        u64 slot = WATCHED(watched, i).slot;
        if (slot <= sp || read_user_u64(slot) != WATCHED(watched, i).return_address) {
            dead_to = slot > sp ? slot : 0;
            forget_frames(watched, i + 1);
            break;
        }
    }
    return dead_to;
}

static __always_inline void watch_frame(struct watched_frames *watched, u64 sp)
{
    watched->top++;
    watched->count += watched->count < WATCHED_FRAMES;
    WATCHED(watched, 0).slot = sp;
    WATCHED(watched, 0).return_address = read_user_u64(sp);
}

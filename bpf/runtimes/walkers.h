/*
 * Every walker, behind the two calls that drive a walk. The build lists each folder here that has a
 * walk.h: it includes them, and defines HEAP_WALKERS(X).
 */
#pragma once

#include "walker_list.h"

#define HEAP_NUMBER(name) HEAP_WALKER_##name,
enum heap_walker {
    HEAP_WALKERS(HEAP_NUMBER)
};

#define HEAP_CALL_SEARCH(name)                                                                     \
    case HEAP_WALKER_##name:                                                                       \
        name##_search(walk);                                                                       \
        break;
#define HEAP_CALL_STEP(name)                                                                       \
    case HEAP_WALKER_##name:                                                                       \
        name##_step(walk);                                                                         \
        break;
#define HEAP_CALL_DESCRIBE(name)                                                                   \
    case HEAP_WALKER_##name:                                                                       \
        name##_describe(walk);                                                                     \
        break;

/* Returns whether it found a frame. */
HEAP_INLINE int heap_advance(struct heap_walk *walk)
{
    walk->has_failed = 0;
    if (walk->phase == HEAP_SEARCHING) {
        switch (walk->program.walker) {
            HEAP_WALKERS(HEAP_CALL_SEARCH)
        }
        return 0;
    }
    walk->frame = (struct heap_frame){0};
    walk->code = (struct heap_code){0};
    switch (walk->program.walker) {
        HEAP_WALKERS(HEAP_CALL_STEP)
    }
    if (walk->has_failed)
        walk->phase = HEAP_UNREADABLE;
    else if (walk->frame_count >= HEAP_MAX_FRAMES)
        walk->phase = HEAP_TOO_DEEP;
    else
        return walk->code.address || walk->frame.is_entry;
    return 0;
}

HEAP_INLINE void heap_describe(struct heap_walk *walk)
{
    switch (walk->program.walker) {
        HEAP_WALKERS(HEAP_CALL_DESCRIBE)
    }
}

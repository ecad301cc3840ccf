/* Tells a format when a thread's name is news. */
#pragma once

#include "core/table.h"
#include "flow/event.h"

#define RECENT_NAMES 1024

struct shown_name {
    uint32_t tid;
    char name[THREAD_NAME_BYTES];
};

/* Start it as zeroes. */
struct thread_names {
    struct table *shown;                    /* tid -> name */
    struct shown_name recent[RECENT_NAMES]; /* by tid modulo the count */
};

bool thread_names_look_up(struct thread_names *names, const struct event *event);
void thread_names_clear(struct thread_names *names);

/* Takes every event. True at the first that has a line, and after a rename other than by exec. */
static inline bool thread_name_is_news(struct thread_names *names, const struct event *event)
{
    const struct shown_name *recent = &names->recent[event->tid % RECENT_NAMES];

    return !(event->call && event->tid == recent->tid &&
             !memcmp(event->comm, recent->name, sizeof(recent->name))) &&
           thread_names_look_up(names, event);
}

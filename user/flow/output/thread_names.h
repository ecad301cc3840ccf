/* Tells a format when a thread's name is news. */
#pragma once

#include "core/table.h"
#include "flow/event.h"

/* Start it as zeroes. */
struct thread_names {
    struct table *shown; /* tid -> name */
    uint32_t latest_tid;
    char latest[THREAD_NAME_BYTES];
};

bool thread_names_look_up(struct thread_names *names, const struct event *event);
void thread_names_clear(struct thread_names *names);

/* Takes every event. True at the first that has a line, and after a rename other than by exec. */
static inline bool thread_name_is_news(struct thread_names *names, const struct event *event)
{
    return !(event->call && event->tid == names->latest_tid &&
             !memcmp(event->comm, names->latest, sizeof(names->latest))) &&
           thread_names_look_up(names, event);
}

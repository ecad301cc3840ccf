#include "flow/output/thread_names.h"

/* The exec line says more than the name before or after it. */
static bool is_about_exec(const struct event *event)
{
    return event->type == EVENT_EXEC || (event->call && event->call->kind == KIND_SYSCALL &&
                                         !strncmp(event->call->name, "execve", strlen("execve")));
}

bool thread_names_look_up(struct thread_names *names, const struct event *event)
{
    struct shown_name *recent = &names->recent[event->tid % RECENT_NAMES];

    if (!names->shown && !(names->shown = table_new(sizeof(event->tid), sizeof(event->comm))))
        return false;
    if (event->type == EVENT_THREAD_EXIT || event->type == EVENT_PROCESS_EXIT) {
        table_remove(names->shown, &event->tid);
        recent->tid = 0;
        return false;
    }

    char *shown = event->comm[0] && event->type < EVENT_PLUGIN
                      ? table_insert(names->shown, &event->tid)
                      : NULL;
    if (!shown)
        return false;

    bool is_news = memcmp(shown, event->comm, sizeof(event->comm)) != 0;
    memcpy(shown, event->comm, sizeof(event->comm));
    memcpy(recent->name, event->comm, sizeof(event->comm));
    recent->tid = event->tid;
    return is_news && !is_about_exec(event);
}

void thread_names_clear(struct thread_names *names)
{
    table_free(names->shown);
}

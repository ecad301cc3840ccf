#include "flow/filter.h"

#include <fnmatch.h>

static bool matches(struct call_filter *filter, const char *text, size_t size_bytes)
{
    if (!size_bytes)
        return false;
    filter->text.size_bytes = 0;
    out_bytes(&filter->text, text, size_bytes);

    const char *path = out_string(&filter->text), *slash = strrchr(path, '/');
    for (size_t i = 0; i < filter->glob_count; i++) {
        const char *glob = filter->globs[i];

        if (!fnmatch(glob, path, 0) ||
            (slash && !strchr(glob, '/') && !fnmatch(glob, slash + 1, 0)))
            return true;
    }
    return false;
}

/* Only the result, as in 3</etc/hosts>, has the whole path of a relative name or of a link. */
static bool opened_match(struct call_filter *filter, const struct event *event)
{
    size_t digits = 0;

    while (digits < event->text_bytes && event->text[digits] >= '0' && event->text[digits] <= '9')
        digits++;
    if (digits == event->text_bytes || event->text[digits] != '<')
        return false;

    const char *start = event->text + digits + 1;
    const char *end = memrchr(start, '>', event->text_bytes - digits - 1);
    return end && matches(filter, start, (size_t)(end - start));
}

static bool is_on_path(struct call_filter *filter, const struct event *event)
{
    const struct call *call = event->call->kind == KIND_BLOCK ? event->call->caller : event->call;

    return call && call->kind == KIND_SYSCALL &&
           (matches(filter, call->text.path.data, call->text.path.size_bytes) ||
            matches(filter, call->text.other_path.data, call->text.other_path.size_bytes) ||
            opened_match(filter, event));
}

static bool passes(struct call_filter *filter, const struct event *event)
{
    if (filter->wants_failures_only && !(event->type == EVENT_EXIT && event_has_failed(event)))
        return false;
    return !filter->glob_count || is_on_path(filter, event);
}

void call_filter_take(void *context, const struct event *event)
{
    struct call_filter *filter = context;
    struct call *call = event->call;

    if (!call || call->kind == KIND_FUNCTION ||
        (event_ends_call(event) && !call->is_entry_hidden &&
         !(event->flags & (BEGAN_EARLIER | ENTRY_IS_HIDDEN)))) {
        filter->sink.take(filter->sink.context, event);
    } else if (passes(filter, event)) {
        struct event shown = *event;

        shown.flags |= call->is_entry_hidden ? ENTRY_IS_HIDDEN : 0;
        filter->sink.take(filter->sink.context, &shown);
    } else {
        call->is_entry_hidden = true;
        filter->hidden_count += event->type == EVENT_ENTER || event->type == EVENT_EXIT;
    }
}

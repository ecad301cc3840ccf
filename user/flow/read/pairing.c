/* A filter may have left out any entry, so an exit pairs only with one that agrees in every way. */
#include "flow/read/pairing.h"

#include <errno.h>
#include <stdlib.h>

#include "core/intern.h"
#include "core/table.h"

/* No listing indents so far, and no stack is this deep. */
#define MAX_DEPTH 10000000

struct saved_calls {
    struct call_pool *pool;
    struct event_sink sink;
    struct intern *names;
    /* pid -> struct table *: a thread or goroutine -> its innermost call, a reference. */
    struct table *processes;
    struct table *requests; /* the stamp of its issue -> struct call *, a reference */
    struct out text;
};

struct saved_calls *saved_calls_new(struct call_pool *pool, struct event_sink sink)
{
    struct saved_calls *calls = malloc(sizeof(*calls));

    if (!calls)
        return NULL;
    *calls = (struct saved_calls){pool,
                                  sink,
                                  intern_new(),
                                  table_new(sizeof(uint32_t), sizeof(struct table *)),
                                  table_new(sizeof(uint64_t), sizeof(struct call *)),
                                  OUT_MEMORY};
    if (calls->names && calls->processes && calls->requests)
        return calls;
    saved_calls_free(calls);
    return NULL;
}

void saved_calls_free(struct saved_calls *calls)
{
    if (!calls)
        return;
    intern_free(calls->names);
    table_free(calls->processes);
    table_free(calls->requests);
    out_free(&calls->text);
    free(calls);
}

const char *saved_calls_keep_name(struct saved_calls *calls, const char *name)
{
    uint32_t id = intern_string(calls->names, name);

    return id ? intern_get(calls->names, id, NULL) : NULL;
}

static void send_end(struct saved_calls *calls, struct call *call, struct event *end)
{
    if (call->kind == KIND_BLOCK && end->type == EVENT_EXIT)
        end->flags |= call_charge_request(call, end->mono_ns) & OVERLAPS_SIBLING;
    else if (call->kind != KIND_BLOCK && call->caller)
        call->caller->inner_ns += end->duration_ns;
    call->is_open = false;
    end->call = call;
    calls->sink.take(calls->sink.context, end);
}

static void abandon(struct saved_calls *calls, struct call *call, const struct event *at)
{
    struct event end = {EVENT_ABANDON,
                        call->start_ns ? HAS_DURATION : 0,
                        at->cpu,
                        call->pid,
                        call->tid,
                        call->depth,
                        .mono_ns = at->mono_ns};

    if (call->start_ns)
        end.duration_ns = at->mono_ns - min_u64(at->mono_ns, call->start_ns);
    send_end(calls, call, &end);
}

static void pop(struct saved_calls *calls, struct call **top)
{
    struct call *call = *top;

    *top = call_retain(call->caller);
    call_release(calls->pool, call);
}

static void abandon_to(struct saved_calls *calls, struct call **top, uint32_t depth,
                       const struct event *at)
{
    for (; *top && (*top)->depth >= depth; pop(calls, top))
        abandon(calls, *top, at);
}

static void end_process(struct saved_calls *calls, struct table *tracks, const struct event *at)
{
    for (struct table_cursor track = {0}; tracks && table_next(tracks, &track);)
        abandon_to(calls, track.value, 0, at);
    table_free(tracks);
}

void saved_calls_end(struct saved_calls *calls, const struct event *at)
{
    struct table **tracks = table_find(calls->processes, &at->pid);

    if (tracks) {
        end_process(calls, *tracks, at);
        table_remove(calls->processes, &at->pid);
    }
    if (at->pid)
        return;
    for (struct table_cursor process = {0}; table_next(calls->processes, &process);)
        end_process(calls, *(struct table **)process.value, at);
    for (struct table_cursor request = {0}; table_next(calls->requests, &request);)
        if (*(struct call **)request.value) {
            abandon(calls, *(struct call **)request.value, at);
            call_release(calls->pool, *(struct call **)request.value);
        }
    table_clear(calls->processes);
    table_clear(calls->requests);
}

/* What a line says of which call it is. */
struct saved_identity {
    enum call_kind kind;
    const char *name;
    uint64_t goroutine, start_ns;
};

static void read_request(const struct json_object *line, struct block_request *request)
{
    *request = (struct block_request){.issued_ns = field_u64(line, "request"),
                                      .sector = field_u64(line, "sector"),
                                      .size_bytes = field_u32(line, "size_bytes"),
                                      .is_kernels = field_string(line, "issuer") != NULL};
    field_copy(line, "device", request->disk_name, sizeof(request->disk_name));
    field_copy(line, "issuer", request->issuer, sizeof(request->issuer));
}

static int read_details(struct saved_calls *calls, const struct json_object *line,
                        struct call *call)
{
    struct call_text *text = &call->text;
    const char *file = field_string(line, "file");

    field_escaped(line, "args", &text->args);
    field_text(line, "path", &text->path);
    field_text(line, "other_path", &text->other_path);
    text->fd = field_has_number(line, "fd") ? (int)field_u32(line, "fd") : -1;
    call->json.size_bytes = 0;
    if (call->kind == KIND_BLOCK)
        read_request(line, &call->request);
    if (file && !(call->file = saved_calls_keep_name(calls, file)))
        return -ENOMEM;
    if (fields_have_explanation(line)) {
        if (!call_explain(call))
            return -ENOMEM;
        fields_read_explanation(line, call->explanation);
    }
    return text->args.error | text->path.error | text->other_path.error ? -ENOMEM : 0;
}

static void read_outcome(struct saved_calls *calls, const struct json_object *line,
                         struct event *event)
{
    for (const struct event_remark *remark = event_remarks; remark->name; remark++)
        event->flags |= field_bool(line, remark->name) ? remark->flag : 0;
    if (field_has_number(line, "duration_ns")) {
        event->flags |= HAS_DURATION;
        event->duration_ns = field_u64(line, "duration_ns");
    } else if (field_has_number(line, "at_least_ns")) {
        event->flags |= IS_LOWER_BOUND | (event->flags & BEGAN_EARLIER ? 0 : HAS_DURATION);
        event->duration_ns = field_u64(line, "at_least_ns");
    }
    event->duration_ns = min_u64(event->duration_ns, event->mono_ns);
    event->flags |= field_has_number(line, "ret") ? HAS_RESULT : 0;
    event->value = field_i64(line, "ret");
    event->probe_ns = field_u64(line, "probe_ns");
    if (field_string(line, "result")) {
        field_escaped(line, "result", &calls->text);
        event->text = out_string(&calls->text);
        event->text_bytes = calls->text.size_bytes;
    }
}

static struct call *new_call(struct saved_calls *calls, const struct saved_identity *identity,
                             struct call *caller, const struct event *event)
{
    struct call *call = call_new(calls->pool, identity->kind, caller);

    if (call) {
        call->name = identity->name;
        call->pid = event->pid;
        call->tid = event->tid;
        call->depth = event->depth;
        call->point.goroutine = identity->goroutine;
        call->start_ns = identity->start_ns;
    }
    return call;
}

static bool is_same(const struct call *call, const struct saved_identity *identity,
                    const struct event *end)
{
    return call && call->kind == identity->kind && call->name == identity->name &&
           call->depth == end->depth &&
           (call->kind == KIND_BLOCK || call->start_ns == identity->start_ns);
}

/* Arguments that could be read only at the exit are shown again there. */
static bool arguments_differ(const struct call *call, const struct json_object *line)
{
    const char *args = field_string(line, "args");

    return args && *args &&
           (strlen(args) != call->text.args.size_bytes ||
            memcmp(args, call->text.args.data, call->text.args.size_bytes) != 0);
}

/* Gives `*slot` the call that begins here; or ends the one that it has. */
static int take_in_slot(struct saved_calls *calls, const struct saved_identity *identity,
                        const struct json_object *line, struct event *event, struct call **slot,
                        struct call *caller)
{
    bool ends = event_ends_call(event);
    struct call *call = *slot;

    if (call) {
        call->was_shown_incomplete = arguments_differ(call, line);
    } else if ((call = *slot = new_call(calls, identity, caller, event))) {
        event->flags |= ends && !(event->flags & BEGAN_EARLIER) ? ENTRY_IS_HIDDEN : 0;
    } else {
        return -ENOMEM;
    }

    int error = read_details(calls, line, call);
    event->call = call;
    if (ends)
        send_end(calls, call, event);
    else
        calls->sink.take(calls->sink.context, event);
    return error;
}

static int take_request(struct saved_calls *calls, const struct saved_identity *identity,
                        const struct json_object *line, struct event *event, struct call *caller)
{
    uint64_t id = field_u64(line, "request");
    struct call **slot = table_insert(calls->requests, &id);

    if (!slot)
        return -ENOMEM;
    if (*slot && !(event_ends_call(event) && is_same(*slot, identity, event))) {
        abandon(calls, *slot, event);
        call_release(calls->pool, *slot);
        *slot = NULL;
    }
    if (caller && caller->depth >= event->depth)
        caller = NULL;

    int error = take_in_slot(calls, identity, line, event, slot, caller);
    if (event_ends_call(event)) {
        call_release(calls->pool, *slot);
        table_remove(calls->requests, &id);
    }
    return error;
}

static int take_nested(struct saved_calls *calls, const struct saved_identity *identity,
                       const struct json_object *line, struct event *event, struct call **top)
{
    abandon_to(calls, top, event->depth + 1, event);
    if (!event_ends_call(event) || !is_same(*top, identity, event))
        abandon_to(calls, top, event->depth, event);

    struct call *call = *top && (*top)->depth == event->depth ? *top : NULL;
    int error = take_in_slot(calls, identity, line, event, &call, *top);
    if (call && call != *top) {
        call_release(calls->pool, *top);
        *top = call;
    }
    if (call && event_ends_call(event))
        pop(calls, top);
    /* No line says that a thread has ended. */
    else if (call && call->kind == KIND_SYSCALL && !strcmp(call->name, "exit"))
        abandon_to(calls, top, event->depth, event);
    return error;
}

int saved_calls_take(struct saved_calls *calls, enum call_kind kind, const struct json_object *line,
                     struct event *event)
{
    const char *goroutine = field_string(line, "goroutine");
    struct saved_identity identity = {kind,
                                      saved_calls_keep_name(calls, field_string(line, "name")),
                                      goroutine ? strtoull(goroutine, NULL, 16) : 0, 0};

    event->depth = (uint32_t)min_u64(event->depth, MAX_DEPTH);
    if (event->type != EVENT_ENTER)
        read_outcome(calls, line, event);
    if (event->type == EVENT_ENTER || (event->flags & HAS_DURATION))
        identity.start_ns = event->mono_ns - event->duration_ns;

    uint64_t track = identity.goroutine ? identity.goroutine : event->tid;
    struct table **tracks = table_insert(calls->processes, &event->pid);
    if (tracks && !*tracks)
        *tracks = table_new(sizeof(track), sizeof(struct call *));

    struct call **top = tracks && *tracks ? table_insert(*tracks, &track) : NULL;
    if (!top || !identity.name)
        return -ENOMEM;

    int error = kind == KIND_BLOCK ? take_request(calls, &identity, line, event, *top)
                                   : take_nested(calls, &identity, line, event, top);
    if (!*top)
        table_remove(*tracks, &track);
    return error;
}

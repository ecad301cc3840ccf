#include "flow/tree_model.h"

struct thread_waits *tree_waits_of(struct tree *tree, struct thread *thread)
{
    if (!thread->waits && !(thread->waits = thread_waits_new()))
        tree->is_out_of_memory = true;
    return thread->waits;
}

struct call *tree_new_call(struct tree *tree, enum call_kind kind, struct call *caller,
                           const struct thread *thread)
{
    struct call *call = call_new(tree->pool, kind, caller);

    if (!call) {
        tree->is_out_of_memory = true;
    } else if (thread) {
        call->pid = thread->pid;
        call->tid = thread->tid;
        call->gaps_before = thread->gaps;
        call->point.goroutine = thread->goroutine;
    }
    return call;
}

void tree_emit(struct tree *tree, struct call *call, const struct record *at, struct event *event)
{
    struct thread *thread = tree_find_thread(tree, call->tid);

    if (thread)
        memcpy(event->comm, thread->comm, sizeof(event->comm));
    event->mono_ns = at->mono_ns;
    event->cpu = at->cpu;
    event->pid = call->pid;
    event->tid = call->tid;
    event->depth = call->depth;
    event->call = call;
    if (tree->explainer.stacks.write && thread && tree_waits_of(tree, thread) &&
        !explain_event(&tree->explainer, thread->waits, thread->sequence, event))
        tree->is_out_of_memory = true;
    tree->sink.take(tree->sink.context, event);
}

void tree_enter(struct tree *tree, struct call *call, const struct record *at)
{
    if (!call->start_ns)
        call->start_ns = at->mono_ns;
    tree->event_count++;
    tree_emit(tree, call, at, &(struct event){.type = EVENT_ENTER});
}

static void end_call(struct tree *tree, struct call *call, const struct record *at,
                     struct event *end)
{
    if (call->start_ns) {
        end->flags |= HAS_DURATION;
        end->duration_ns = max_u64(at->mono_ns, call->start_ns) - call->start_ns;
    } else if (call->found_ns) {
        end->flags |= IS_LOWER_BOUND | BEGAN_EARLIER;
        end->duration_ns = max_u64(at->mono_ns, call->found_ns) - call->found_ns;
    }
    if (call->caller && call->kind != KIND_BLOCK)
        call->caller->inner_ns += end->duration_ns;
    call->is_open = false;
    tree_emit(tree, call, at, end);
}

void tree_exit(struct tree *tree, struct call *call, const struct record *at, struct event *exit)
{
    exit->type = EVENT_EXIT;
    tree->event_count++;
    end_call(tree, call, at, exit);
}

/* After a gap its exit may just have been lost, unless a scan has seen the call since. */
static bool is_surely_open(const struct tree *tree, const struct call *call)
{
    return max_u64(call->start_ns, call->seen_open_ns) > tree->last_gap_ns;
}

void tree_abandon(struct tree *tree, struct call *call, const struct record *at)
{
    struct event end = {.type = EVENT_ABANDON};

    if (tree->has_ended && is_surely_open(tree, call))
        end = (struct event){.type = EVENT_IN_CALL, .flags = IS_AT_END | IS_LOWER_BOUND};
    end_call(tree, call, at, &end);
}

struct thread *tree_find_thread(struct tree *tree, uint32_t tid)
{
    struct thread **recent = &tree->recent[tid % RECENT_THREADS];

    if (!*recent || (*recent)->tid != tid) {
        struct thread **found = table_find(tree->threads, &tid);

        *recent = found ? *found : NULL;
    }
    return *recent;
}

void tree_forget_syscall(struct tree *tree, struct thread *thread)
{
    if (thread->is_syncing) {
        struct thread **link = &tree->syncing;

        while (*link != thread)
            link = &(*link)->next_syncing;
        *link = thread->next_syncing;
        thread->is_syncing = false;
    }
    call_release(tree->pool, thread->syscall);
    thread->syscall = NULL;
}

void abandon_syscall(struct tree *tree, struct thread *thread, const struct record *at)
{
    if (!thread->syscall)
        return;
    if (thread->syscall->start_ns || thread->syscall->found_ns)
        tree_abandon(tree, thread->syscall, at);
    tree_forget_syscall(tree, thread);
}

struct call *tree_top_function(const struct tree *tree, const struct thread *thread)
{
    if (!thread->goroutine)
        return thread->top;

    struct call **top =
        table_find(tree->goroutines, &(struct goroutine_key){thread->pid, thread->goroutine});
    return top ? *top : NULL;
}

struct call *tree_top_call(const struct tree *tree, const struct thread *thread)
{
    return !thread ? NULL : thread->syscall ? thread->syscall : tree_top_function(tree, thread);
}

void tree_note(struct tree *tree, const struct thread *thread, const struct record *at,
               struct event note)
{
    const struct call *inner = tree_top_call(tree, thread);

    note.mono_ns = at->mono_ns;
    note.cpu = at->cpu;
    note.pid = at->pid;
    note.tid = at->tid;
    note.depth = inner ? inner->depth + 1 : 0;
    if (thread)
        memcpy(note.comm, thread->comm, sizeof(note.comm));
    tree->sink.take(tree->sink.context, &note);
}

/* A thread is in at most one syscall, and an exit names its entry's time, so pairing is exact. */
#include "flow/tree_syscalls.h"

#include "flow/tree_functions.h"

static struct call *begin_syscall(struct tree *tree, struct thread *thread, const struct record *at)
{
    thread->syscall = tree_new_call(tree, KIND_SYSCALL, tree_top_function(tree, thread), thread);
    if (thread->syscall)
        thread->syscall->name = syscall_at(at->detail)->name;
    return thread->syscall;
}

static void note_syncing(struct tree *tree, struct thread *thread, const struct call_entry *entry)
{
    if (syscall_at(entry->header.detail)->traits & CALL_SYNCS) {
        thread->is_syncing = true;
        thread->next_syncing = tree->syncing;
        tree->syncing = thread;
    }
}

/* An exit and a scan may both report one call. */
static bool is_known(const struct thread *thread, const struct call_entry *entry)
{
    return thread->syscall && entry->entered_ns && thread->syscall->start_ns == entry->entered_ns;
}

static struct call *open_syscall(struct tree *tree, struct thread *thread,
                                 struct descriptors *descriptors, const struct call_entry *entry,
                                 size_t size_bytes)
{
    abandon_syscall(tree, thread, &entry->header);
    if (tree->function_count)
        move_to(tree, thread, entry->point, &entry->header);

    struct call *call = begin_syscall(tree, thread, &entry->header);
    if (call)
        decode_entry(&call->text, descriptors, entry, size_bytes);
    return call;
}

void take_syscall_entry(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes)
{
    bool is_late = entry->header.type == RECORD_CALL_LATE;

    if (is_late && is_known(thread, entry)) {
        take_syscall_again(tree, thread, entry, size_bytes);
        return;
    }

    struct call *call = open_syscall(tree, thread, &thread->descriptors, entry, size_bytes);
    if (!call)
        return;
    if (is_late) {
        call->start_ns = entry->entered_ns;
        call->text.is_incomplete = false;
    }
    note_syncing(tree, thread, entry);
    tree_enter(tree, call, &entry->header);
}

void take_syscall_found(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes)
{
    const struct record *at = &entry->header;
    struct call *call = thread->syscall;

    if (!at->sequence || is_known(thread, entry)) {
        if (call && call->start_ns == entry->entered_ns &&
            call->name == syscall_at(at->detail)->name)
            call->seen_open_ns = at->mono_ns;
        return;
    }

    /* The thread does not know that these names were sent, so they stay out of its cache. */
    struct descriptors descriptors = {0};
    call = open_syscall(tree, thread, &descriptors, entry, size_bytes);
    descriptors_clear(&descriptors);
    if (!call)
        return;
    call->seen_open_ns = at->mono_ns;
    call->start_ns = entry->entered_ns;
    if (call->start_ns) {
        tree_enter(tree, call, at);
    } else {
        call->found_ns = at->mono_ns;
        tree_emit(tree, call, at, &(struct event){.type = EVENT_IN_CALL, .flags = BEGAN_EARLIER});
    }
}

/* Comes just before the exit: of a call whose memory was absent, or that began before the trace. */
void take_syscall_again(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes)
{
    const struct call *open = thread->syscall;

    if (open && !is_known(thread, entry) &&
        (open->gaps_before != thread->gaps || open->name != syscall_at(entry->header.detail)->name))
        abandon_syscall(tree, thread, &entry->header);

    struct call *call =
        thread->syscall ? thread->syscall : begin_syscall(tree, thread, &entry->header);
    if (!call)
        return;
    decode_entry(&call->text, &thread->descriptors, entry, size_bytes);
    call->text.is_incomplete = false;
    call->json.size_bytes = 0;
}

static bool belongs_to(const struct call_exit *exit, const struct call *call,
                       const struct thread *thread)
{
    return call->start_ns
               ? call->start_ns == exit->entered_ns
               : call->gaps_before == thread->gaps && !(call->found_ns && exit->entered_ns);
}

void take_syscall_exit(struct tree *tree, struct thread *thread, const struct call_exit *exit,
                       size_t size_bytes)
{
    const struct record *at = &exit->header;
    struct event event = {.flags = HAS_RESULT, .value = exit->result};

    if (thread->syscall && !belongs_to(exit, thread->syscall, thread))
        abandon_syscall(tree, thread, at);

    struct call *call = thread->syscall ? thread->syscall : begin_syscall(tree, thread, at);
    if (!call)
        return;
    if (!call->start_ns)
        event.flags |= BEGAN_EARLIER;
    call->start_ns = exit->entered_ns;
    tree->result.size_bytes = 0;
    if (decode_exit(&tree->result, &thread->descriptors, exit, size_bytes)) {
        event.text = tree->result.data;
        event.text_bytes = tree->result.size_bytes;
    }
    tree_exit(tree, call, at, &event);
    tree_forget_syscall(tree, thread);
    if (thread->has_new_program) {
        thread->has_new_program = false;
        close_functions(tree, thread, at, true);
    }
}

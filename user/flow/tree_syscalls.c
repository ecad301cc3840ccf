/* A thread is in at most one syscall, and an exit names its entry's time, so pairing is exact. */
#include "flow/tree_internal.h"

static void forget_syscall(struct tree *tree, struct thread *thread)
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
    if (thread->syscall->start_ns)
        tree_abandon(tree, thread->syscall, at);
    forget_syscall(tree, thread);
}

static struct call *begin_syscall(struct tree *tree, struct thread *thread, const struct record *at)
{
    thread->syscall = tree_new_call(tree, KIND_SYSCALL, innermost_function(tree, thread), thread);
    if (thread->syscall)
        thread->syscall->name = syscall_at(at->detail)->name;
    return thread->syscall;
}

void take_syscall_entry(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes)
{
    abandon_syscall(tree, thread, &entry->header);
    if (tree->function_count)
        move_to(tree, thread, entry->point, &entry->header);

    struct call *call = begin_syscall(tree, thread, &entry->header);
    if (!call)
        return;
    decode_entry(&call->text, &thread->descriptors, entry, size_bytes);
    if (syscall_at(entry->header.detail)->traits & CALL_SYNCS) {
        thread->is_syncing = true;
        thread->next_syncing = tree->syncing;
        tree->syncing = thread;
    }
    tree_enter(tree, call, &entry->header);
}

/* Comes just before the exit: of a call whose memory was absent, or that began before the trace. */
void take_syscall_again(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes)
{
    if (thread->syscall && thread->syscall->gaps_before != thread->gaps)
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
    return call->start_ns ? call->start_ns == exit->entered_ns : call->gaps_before == thread->gaps;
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
    forget_syscall(tree, thread);
    if (thread->has_new_program) {
        thread->has_new_program = false;
        close_functions(tree, thread, at, true);
    }
}

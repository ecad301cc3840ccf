/*
 * A block request hangs under the call that was open when it was made, but is not on the stack:
 * several may be in flight at once, and any may outlive that call.
 */
#include "flow/tree_blocks.h"

static const char *operation_name(unsigned operation)
{
    static const char *const names[] = {"read", "write",        "flush", "discard",
                                        NULL,   "secure_erase", NULL,    NULL,
                                        NULL,   "write_zeroes"};

    return operation < ARRAY_LEN(names) && names[operation] ? names[operation] : "other";
}

/* Of the threads that are syncing this disk, the one that has waited longest. */
static struct thread *waiter_for(const struct tree *tree, uint32_t disk)
{
    struct thread *found = NULL;

    for (struct thread *thread = tree->syncing; thread; thread = thread->next_syncing)
        if (!thread->syscall->text.disk || thread->syscall->text.disk == disk)
            found = thread;
    return found;
}

static struct call *cause_of(const struct tree *tree, const struct thread *thread, uint64_t made_ns)
{
    struct call *call = tree_top_call(tree, thread);

    while (call && call->start_ns > made_ns)
        call = call->caller;
    return call;
}

static struct call *new_request(struct tree *tree, const struct block_request *request)
{
    struct thread *waiter = request->is_kernels ? waiter_for(tree, request->disk) : NULL;

    if (request->is_foreign && !waiter)
        return NULL;

    struct thread *thread = waiter ? waiter : tree_find_thread(tree, request->tid);
    struct call *call =
        tree_new_call(tree, KIND_BLOCK,
                      waiter ? waiter->syscall : cause_of(tree, thread, request->made_ns), thread);
    if (!call)
        return NULL;
    if (!thread) {
        call->pid = request->pid;
        call->tid = request->tid;
    }
    call->name = operation_name(request->operation);
    call->request = *request;
    call->request.disk_name[DISK_NAME_BYTES - 1] = call->request.issuer[ISSUER_BYTES - 1] = '\0';
    return call;
}

/* Takes the request with this id out of the table. An id is an address, and is soon reused. */
static struct call *claim(struct tree *tree, const struct block_record *record)
{
    struct call **slot = table_find(tree->requests, &record->request.id);
    struct call *call = slot ? *slot : NULL;

    if (!call)
        return NULL;
    table_remove(tree->requests, &record->request.id);
    if (call->request.issued_ns == record->request.issued_ns &&
        record->header.type == RECORD_BLOCK_DONE)
        return call;
    tree_abandon(tree, call, &record->header);
    call_release(tree->pool, call);
    return NULL;
}

void take_block_issue(struct tree *tree, const struct block_record *record)
{
    claim(tree, record);

    struct call *call = new_request(tree, &record->request);
    if (!call)
        return;

    struct call **slot = table_insert(tree->requests, &record->request.id);
    if (!slot) {
        tree->is_out_of_memory = true;
        call_release(tree->pool, call);
        return;
    }
    *slot = call;
    tree_enter(tree, call, &record->header);
}

void take_block_done(struct tree *tree, const struct block_record *record)
{
    struct event exit = {.flags = HAS_RESULT, .value = -(int64_t)record->header.detail};
    struct call *call = claim(tree, record);

    if (!call) {
        call = new_request(tree, &record->request);
        if (!call)
            return;
        call->start_ns = record->request.issued_ns;
        exit.flags |= BEGAN_EARLIER;
    }
    exit.flags |= call_charge_request(call, record->header.mono_ns);
    tree_exit(tree, call, &record->header, &exit);
    call_release(tree->pool, call);
}

void abandon_requests(struct tree *tree, const struct record *at)
{
    for (struct table_cursor cursor = {0}; table_next(tree->requests, &cursor);) {
        struct call *call = *(struct call **)cursor.value;

        tree_abandon(tree, call, at);
        call_release(tree->pool, call);
    }
    table_clear(tree->requests);
}

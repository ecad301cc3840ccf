/* Threads and their lives, and the way from a record to the file that handles its kind. */
#include "flow/tree.h"

#include <stdlib.h>

#include "flow/tree_blocks.h"
#include "flow/tree_functions.h"
#include "flow/tree_syscalls.h"

struct tree *tree_new(struct call_pool *pool, const struct function *functions,
                      size_t function_count, struct event_sink sink)
{
    struct tree *tree = malloc(sizeof(*tree));

    if (!tree)
        return NULL;
    *tree = (struct tree){
        .pool = pool,
        .sink = sink,
        .functions = functions,
        .function_count = function_count,
        .threads = table_new(sizeof(uint32_t), sizeof(struct thread *)),
        .goroutines = table_new(sizeof(struct goroutine_key), sizeof(struct call *)),
        .requests = table_new(sizeof(uint64_t), sizeof(struct call *)),
        .script_names = intern_new(),
        .result = OUT_MEMORY,
    };
    if (!tree->threads || !tree->goroutines || !tree->requests || !tree->script_names) {
        tree_free(tree);
        return NULL;
    }
    return tree;
}

void tree_use_catalog(struct tree *tree, struct catalog *catalog)
{
    tree->catalog = catalog;
}

void tree_explain_calls(struct tree *tree, struct stack_source stacks, bool wants_times)
{
    tree->explainer = (struct explainer){stacks, wants_times};
}

static void discard(void *context, const struct event *event)
{
    (void)context;
    (void)event;
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    tree->sink.take = discard;
    tree->explainer = (struct explainer){0};
    if (tree->threads && tree->goroutines && tree->requests)
        tree_finish(tree, 0);
    table_free(tree->threads);
    table_free(tree->goroutines);
    table_free(tree->requests);
    intern_free(tree->script_names);
    out_free(&tree->result);
    free(tree);
}

static void unlist_thread(struct tree *tree, const struct thread *thread)
{
    table_remove(tree->threads, &thread->tid);
    tree->recent[thread->tid % RECENT_THREADS] = NULL;
}

static void drop_thread(struct tree *tree, struct thread *thread, const struct record *at,
                        bool is_unwound)
{
    abandon_syscall(tree, thread, at);
    close_functions(tree, thread, at, is_unwound);
    descriptors_clear(&thread->descriptors);
    thread_waits_free(thread->waits);
    unlist_thread(tree, thread);
    free(thread);
}

static bool list_thread(struct tree *tree, struct thread *thread)
{
    struct thread **slot = table_insert(tree->threads, &thread->tid);

    if (slot)
        *slot = thread;
    return slot;
}

static struct thread *thread_of(struct tree *tree, const struct record *record)
{
    struct thread *thread = tree_find_thread(tree, record->tid);

    /* The ID has a new owner, and the old one's exit was lost. */
    if (thread && thread->pid != record->pid) {
        drop_thread(tree, thread, record, false);
        thread = NULL;
    }
    if (!thread) {
        thread = calloc(1, sizeof(*thread));
        if (thread)
            *thread = (struct thread){.pid = record->pid, .tid = record->tid};
        if (!thread || !list_thread(tree, thread)) {
            free(thread);
            tree->is_out_of_memory = true;
            return NULL;
        }
    }

    /* A scan or a waker makes these, and knows nothing of the sequence. */
    if (record->type == RECORD_CALL_FOUND || record->type == RECORD_THREAD_NAME ||
        record->type == RECORD_SLEEP || record->type == RECORD_SLEPT_IN)
        return thread;

    bool is_counted = record->type == RECORD_CALL_ENTRY || record->type == RECORD_CALL_EXIT ||
                      record->type == RECORD_FUNCTION || record->type == RECORD_SCRIPT;
    thread->gaps += record->sequence != thread->sequence + is_counted;
    thread->sequence = record->sequence;
    return thread;
}

/* A thread that execs takes the ID of its process, whose other threads have all ended. */
static void rename_thread(struct tree *tree, const struct record *exec)
{
    struct thread *leader = tree_find_thread(tree, exec->tid);

    if (leader)
        drop_thread(tree, leader, exec, false);

    struct thread *thread = tree_find_thread(tree, exec->detail);
    if (!thread)
        return;
    unlist_thread(tree, thread);
    thread->tid = exec->tid;
    if (thread->syscall)
        thread->syscall->tid = exec->tid;
    if (!list_thread(tree, thread)) {
        tree->is_out_of_memory = true;
        drop_thread(tree, thread, exec, false);
    }
}

static void take_exec(struct tree *tree, struct thread *thread, const struct exec_record *record,
                      size_t size_bytes)
{
    struct exec_text exec = decode_exec(record, size_bytes);
    struct call *execve = thread->syscall;

    if (execve && execve->text.is_incomplete) {
        complete_exec(&execve->text, &exec);
        execve->json.size_bytes = 0;
    }
    tree_note(tree, thread, &record->header,
              (struct event){.type = EVENT_EXEC,
                             .flags = exec.is_cut ? IS_CUT : 0,
                             .text = exec.words,
                             .text_bytes = exec.words_bytes});
    descriptors_clear(&thread->descriptors);
    close_goroutines(tree, &record->header, true);
    /* If execve is being shown, the old program's functions close after it. */
    thread->has_new_program = execve != NULL;
    if (!execve)
        close_functions(tree, thread, &record->header, true);
}

/* Threads that exit together may report after the one that was last, or both be the last. */
static bool process_has_ended(const struct tree *tree, const struct thread_exit *exit)
{
    for (size_t i = 0; i < RECENT_EXITS; i++)
        if (tree->recent_exits[i].pid == exit->header.pid &&
            tree->recent_exits[i].start_ns == exit->process_start_ns)
            return true;
    return false;
}

static void take_thread_exit(struct tree *tree, struct thread *thread,
                             const struct thread_exit *exit)
{
    const struct record *at = &exit->header;

    drop_thread(tree, thread, at, true);
    if (process_has_ended(tree, exit))
        return;
    tree_note(tree, NULL, at,
              (struct event){.type = EVENT_THREAD_EXIT, .duration_ns = exit->cpu_ns});
    if (!exit->is_last)
        return;
    tree->recent_exits[tree->exit_count++ % RECENT_EXITS] =
        (struct ended_process){at->pid, exit->process_start_ns};
    close_goroutines(tree, at, true);
    tree_note(tree, NULL, at,
              (struct event){.type = EVENT_PROCESS_EXIT,
                             .value = at->detail,
                             .duration_ns = at->mono_ns - exit->process_start_ns});
}

static void take_name(struct thread *thread, const struct thread_name *name)
{
    memset(thread->comm, 0, sizeof(thread->comm));
    memcpy(thread->comm, name->words, strnlen((const char *)name->words, sizeof(thread->comm) - 1));
}

static void take_thread_record(struct tree *tree, const struct record *record, size_t size_bytes)
{
    if (record->type == RECORD_EXEC && record->detail != record->tid)
        rename_thread(tree, record);

    struct thread *thread = thread_of(tree, record);
    const void *data = record;
    if (!thread)
        return;
    switch (record->type) {
    case RECORD_CALL_ENTRY:
    case RECORD_CALL_LATE:
        take_syscall_entry(tree, thread, data, size_bytes);
        break;
    case RECORD_CALL_FOUND:
        take_syscall_found(tree, thread, data, size_bytes);
        break;
    case RECORD_THREAD_NAME:
        take_name(thread, data);
        break;
    case RECORD_CALL_AGAIN:
        take_syscall_again(tree, thread, data, size_bytes);
        break;
    case RECORD_CALL_EXIT:
        take_syscall_exit(tree, thread, data, size_bytes);
        break;
    case RECORD_EXPLANATION:
    case RECORD_SLEEP:
    case RECORD_SLEPT_IN:
        if (tree->explainer.stacks.write && tree_waits_of(tree, thread))
            tree->is_out_of_memory |= !thread_waits_take(thread->waits, record, size_bytes);
        break;
    case RECORD_FUNCTION:
        take_function(tree, thread, data);
        break;
    case RECORD_SCRIPT:
        take_script(tree, thread, data);
        break;
    case RECORD_EXEC:
        take_exec(tree, thread, data, size_bytes);
        break;
    case RECORD_THREAD_EXIT:
        take_thread_exit(tree, thread, data);
        break;
    default:
        tree_note(tree, thread, record,
                  (struct event){.type = record->type == RECORD_FORK ? EVENT_FORK : EVENT_SIGNAL,
                                 .value = record->detail});
    }
}

void tree_take(struct tree *tree, const struct record *record, size_t size_bytes)
{
    static const size_t least_bytes[] = {
        [RECORD_CALL_ENTRY] = sizeof(struct call_entry),
        [RECORD_CALL_AGAIN] = sizeof(struct call_entry),
        [RECORD_CALL_EXIT] = sizeof(struct call_exit),
        [RECORD_CALL_LATE] = sizeof(struct call_entry),
        [RECORD_CALL_FOUND] = sizeof(struct call_entry),
        [RECORD_THREAD_NAME] = sizeof(struct thread_name),
        [RECORD_FORK] = sizeof(struct record),
        [RECORD_EXEC] = sizeof(struct exec_record),
        [RECORD_THREAD_EXIT] = sizeof(struct thread_exit),
        [RECORD_SIGNAL] = sizeof(struct record),
        [RECORD_BLOCK_ISSUE] = sizeof(struct block_record),
        [RECORD_BLOCK_DONE] = sizeof(struct block_record),
        [RECORD_FUNCTION] = sizeof(struct function_record),
        [RECORD_SCRIPT] = sizeof(struct script_record),
        [RECORD_EXPLANATION] = sizeof(struct explanation_record),
        [RECORD_SLEEP] = sizeof(struct sleep_record),
        [RECORD_SLEPT_IN] = sizeof(struct call_entry),
        [RECORD_IO_WAIT] = sizeof(struct io_wait),
        [RECORD_PROBES_OFF] = sizeof(struct probes_off_record),
    };
    const void *data = record;

    if (record->type >= ARRAY_LEN(least_bytes) || !least_bytes[record->type] ||
        size_bytes < least_bytes[record->type])
        return;
    tree->record_bytes = size_bytes;
    if (record->type == RECORD_BLOCK_ISSUE)
        take_block_issue(tree, data);
    else if (record->type == RECORD_BLOCK_DONE)
        take_block_done(tree, data);
    else if (record->type == RECORD_PROBES_OFF)
        take_probes_off(tree, data);
    else if (record->type == RECORD_IO_WAIT)
        tree_note(tree, NULL, record,
                  (struct event){.type = EVENT_IO_WAIT,
                                 .duration_ns = ((const struct io_wait *)data)->waited_ns});
    else
        take_thread_record(tree, record, size_bytes);
}

void tree_take_gap(struct tree *tree, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    tree->last_gap_ns = mono_ns;
    tree_note(tree, NULL, &(struct record){.mono_ns = mono_ns, .cpu = (uint16_t)cpu},
              (struct event){.type = EVENT_LOST, .value = (int64_t)count});
}

void tree_finish(struct tree *tree, uint64_t mono_ns)
{
    struct record end = {.mono_ns = mono_ns};

    tree->has_ended = true;
    abandon_requests(tree, &end);
    for (struct table_cursor at = {0}; table_next(tree->threads, &at);)
        drop_thread(tree, *(struct thread **)at.value, &end, false);
    close_goroutines(tree, &end, false);
}

uint64_t tree_event_count(const struct tree *tree)
{
    return tree->event_count;
}

bool tree_ran_out_of_memory(const struct tree *tree)
{
    return tree->is_out_of_memory;
}

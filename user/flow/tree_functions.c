/*
 * Functions pair by their position in the stack, which also shows the frames that an exception or
 * a longjmp skipped. A goroutine has a stack of its own, and takes it from thread to thread.
 */
#include "flow/tree_functions.h"

#include <stdio.h>

#include "core/utf8.h"
#include "flow/functions/catalog.h"

/* Positions further apart than this are taken to be on different stacks. */
#define SAME_STACK_BYTES MIB

/* Passes the caller's reference to the stack. */
static bool set_innermost(struct tree *tree, struct thread *thread, struct call *call)
{
    struct goroutine_key key = {thread->pid, thread->goroutine};
    struct call **top = thread->goroutine ? table_insert(tree->goroutines, &key) : &thread->top;

    if (!top) {
        tree->is_out_of_memory = true;
        call_release(tree->pool, call);
        return false;
    }

    struct call *old = *top;
    *top = call;
    call_release(tree->pool, old);
    if (!call && thread->goroutine)
        table_remove(tree->goroutines, &key);
    return true;
}

/* With no `exit`, the call is abandoned. */
static void pop(struct tree *tree, struct thread *thread, const struct record *at,
                struct event *exit)
{
    struct call *call = tree_top_function(tree, thread);

    if (call->point.goroutine && at->tid)
        call->tid = thread->tid;
    if (call->caller)
        call->caller->probe_ns += call->probe_ns;
    if (exit)
        exit->probe_ns =
            min_u64(call->probe_ns, max_u64(at->mono_ns, call->start_ns) - call->start_ns);
    /* It was closed before if its probes were taken off. */
    if (call->is_open && exit)
        tree_exit(tree, call, at, exit);
    else if (call->is_open)
        tree_abandon(tree, call, at);
    set_innermost(tree, thread, call_retain(call->caller));
}

/* After a gap the exit was more likely lost than skipped, and it has been counted as lost. */
static void unwind_to(struct tree *tree, struct thread *thread, const struct call *survivor,
                      const struct record *at)
{
    for (const struct call *call; (call = tree_top_function(tree, thread)) != survivor;) {
        bool is_unwound = call->tid != thread->tid || call->gaps_before == thread->gaps;

        pop(tree, thread, at, is_unwound ? &(struct event){.flags = WAS_UNWOUND} : NULL);
    }
}

static bool on_one_stack(enum call_space space, uint64_t lower, uint64_t higher)
{
    return space == SPACE_SCRIPT || higher - lower < SAME_STACK_BYTES;
}

/* Closes the calls that lie below `position`, unless the thread has only moved to another stack. */
static void unwind_below(struct tree *tree, struct thread *thread, enum call_space space,
                         uint64_t position, const struct record *at)
{
    const struct call *call = tree_top_function(tree, thread), *outermost = NULL;

    for (; call && (call->space != space || call->point.position < position); call = call->caller)
        if (call->space == space)
            outermost = call;
    if (outermost && (on_one_stack(space, outermost->point.position, position) ||
                      (call && on_one_stack(space, position - 1, call->point.position))))
        unwind_to(tree, thread, outermost->caller, at);
}

void move_to(struct tree *tree, struct thread *thread, struct stack_point point,
             const struct record *at)
{
    thread->goroutine = point.goroutine;
    unwind_below(tree, thread, SPACE_NATIVE, point.position, at);
}

/* Where and what a function is. */
struct function_place {
    enum call_space space;
    uint64_t position;
    struct function function;
};

static struct call *new_function(struct tree *tree, struct thread *thread,
                                 const struct function_place *place)
{
    struct call *call = tree_new_call(tree, KIND_FUNCTION, tree_top_function(tree, thread), thread);

    if (call) {
        call->space = place->space;
        call->point.position = place->position;
        call->name = place->function.name;
        call->file = place->function.file;
    }
    return call;
}

static struct call *find_open(const struct tree *tree, const struct thread *thread,
                              const struct function_place *place)
{
    struct call *call = tree_top_function(tree, thread);

    while (call && (call->point.position != place->position || call->space != place->space ||
                    (place->function.name && call->name != place->function.name)))
        call = call->caller;
    return call;
}

/*
 * A hit's cost goes to the call that is innermost after it. So a call has one whole trap: the
 * second half of its entry's, and the first half of its exit's.
 */
static void charge(struct tree *tree, struct thread *thread, uint64_t cost_ns)
{
    struct call *call = tree_top_function(tree, thread);

    if (call)
        call->probe_ns += cost_ns;
}

/* A hit that was under way may be stamped after the mark. */
static bool was_taken_off(const struct tree *tree, uint32_t function)
{
    return tree->catalog && table_count(tree->catalog->removed) &&
           table_find(tree->catalog->removed, &function);
}

/* Gives an event the values that follow a function's record. They last until the next record. */
static struct event with_values(struct tree *tree, const struct function_record *record,
                                struct event event)
{
    tree->result.size_bytes = 0;
    if (tree->catalog &&
        catalog_write_values(tree->catalog, (const void *)(record + 1),
                             tree->record_bytes - sizeof(*record), &tree->result, &event.value)) {
        event.text = tree->result.data;
        event.text_bytes = tree->result.size_bytes;
    }
    return event;
}

static void enter(struct tree *tree, struct thread *thread, const struct function_place *place,
                  const struct record *at, const struct event *arguments)
{
    struct call *call = tree_top_function(tree, thread);

    if (call && call->will_repeat && call->name == place->function.name) {
        call->will_repeat = false;
        return;
    }
    unwind_below(tree, thread, place->space, place->position + 1, at);
    call = new_function(tree, thread, place);
    if (call && arguments && arguments->text)
        out_bytes(&call->text.args, arguments->text, arguments->text_bytes);
    if (call && set_innermost(tree, thread, call))
        tree_enter(tree, call, at);
}

static void leave(struct tree *tree, struct thread *thread, const struct function_place *place,
                  const struct record *at, struct event *exit)
{
    struct call *call = find_open(tree, thread, place);

    if (call) {
        unwind_to(tree, thread, call, at);
        pop(tree, thread, at, exit);
        return;
    }
    /* With its frame still in place, a jump is to a cold part that has no symbol. */
    if (exit->flags & IS_TAIL_CALL)
        return;
    unwind_below(tree, thread, place->space, place->position + 1, at);
    call = new_function(tree, thread, place);
    exit->flags |= BEGAN_EARLIER;
    if (call)
        tree_exit(tree, call, at, exit);
    call_release(tree->pool, call);
}

void take_function(struct tree *tree, struct thread *thread, const struct function_record *record)
{
    const struct record *at = &record->header;

    if (at->detail >= tree->function_count || was_taken_off(tree, at->detail))
        return;
    abandon_syscall(tree, thread, at);
    thread->goroutine = record->point.goroutine;
    if (record->dead_to)
        unwind_below(tree, thread, SPACE_NATIVE, record->dead_to + 1, at);

    struct function_place place = {SPACE_NATIVE, record->point.position,
                                   tree->functions[at->detail]};
    struct event event;
    if (record->kind == SITE_ENTRY) {
        event = with_values(tree, record, (struct event){0});
        enter(tree, thread, &place, at, &event);
    } else if (record->kind == SITE_RETURN) {
        event =
            with_values(tree, record, (struct event){.flags = HAS_RESULT, .value = record->result});
        leave(tree, thread, &place, at, &event);
    } else if (record->kind == SITE_STATIC) {
        unwind_below(tree, thread, SPACE_NATIVE, place.position, at);
        event = (struct event){.type = EVENT_USDT, .name = place.function.name, .text = ""};
        tree_note(tree, thread, at, with_values(tree, record, event));
    } else if (record->kind == SITE_TAIL) {
        leave(tree, thread, &place, at, &(struct event){.flags = IS_TAIL_CALL});
    } else {
        struct call *call = find_open(tree, thread, &place);

        if (call) {
            unwind_to(tree, thread, call, at);
            call->will_repeat = true;
        }
    }
    charge(tree, thread, record->cost_ns);
}

static const char *keep_name(struct tree *tree, const char *text, size_t most_bytes)
{
    uint32_t id = intern_bytes(tree->script_names, text, strnlen(text, most_bytes));

    tree->is_out_of_memory |= !id;
    return intern_get(tree->script_names, id, NULL);
}

/* Python keeps a text that is not ASCII as an array of code points. */
static const char *as_utf8(char *to, const char *text, size_t size_bytes, size_t unit_bytes)
{
    size_t length = 0;

    if (!unit_bytes || unit_bytes > sizeof(uint32_t))
        return text;
    for (size_t at = 0; at + unit_bytes <= size_bytes && length + UTF8_MAX_BYTES < size_bytes;
         at += unit_bytes) {
        uint32_t code = 0;

        memcpy(&code, text + at, unit_bytes);
        if (!code)
            break;
        length += utf8_encode(to + length, code);
    }
    to[length] = '\0';
    return to;
}

static struct function script_function(struct tree *tree, const struct script_record *record)
{
    char joined[2 * SCRIPT_NAME_BYTES + sizeof("::")], text[sizeof(record->file)];
    const char *name = as_utf8(text, record->name, sizeof(record->name), record->name_unit_bytes);

    if (record->package[0] && strncmp(record->package, "main", sizeof("main")) != 0) {
        snprintf(joined, sizeof(joined), "%.*s::%.*s", SCRIPT_NAME_BYTES, record->package,
                 SCRIPT_NAME_BYTES, name[0] ? name : "?");
        name = keep_name(tree, joined, sizeof(joined));
    } else {
        name = keep_name(tree, name[0] ? name : "?", SCRIPT_NAME_BYTES);
    }

    const char *file = as_utf8(text, record->file, sizeof(record->file), record->file_unit_bytes);
    return (struct function){name, keep_name(tree, file, sizeof(record->file))};
}

void take_script(struct tree *tree, struct thread *thread, const struct script_record *record)
{
    const struct record *at = &record->header;
    struct function_place place = {.space = SPACE_SCRIPT, .position = record->position};

    if (was_taken_off(tree, 0))
        return;
    abandon_syscall(tree, thread, at);
    if (at->detail == SCRIPT_UNWIND) {
        unwind_below(tree, thread, SPACE_SCRIPT, place.position, at);
        return;
    }
    if (at->detail == SCRIPT_GOTO)
        leave(tree, thread, &place, at, &(struct event){.flags = IS_TAIL_CALL});
    place.function = script_function(tree, record);
    if (at->detail == SCRIPT_RETURN)
        leave(tree, thread, &place, at, &(struct event){0});
    else
        enter(tree, thread, &place, at, NULL);
    charge(tree, thread, record->cost_ns);
}

/* Their exits will not be seen. With no `function`, those of the interpreter. */
static void abandon_calls_of(struct tree *tree, struct thread *thread,
                             const struct function *function, const struct record *at)
{
    struct call *call;

    for (call = tree_top_function(tree, thread); call; call = call->caller)
        if (call->is_open &&
            (function ? call->name == function->name && call->file == function->file
                      : call->space == SPACE_SCRIPT))
            tree_abandon(tree, call, at);
    while ((call = tree_top_function(tree, thread)) && !call->is_open)
        pop(tree, thread, at, NULL);
}

void take_probes_off(struct tree *tree, const struct probes_off_record *record)
{
    const struct record *at = &record->header;

    if (at->detail >= tree->function_count || !tree->catalog)
        return;

    const struct function *function = &tree->functions[at->detail];
    bool is_interpreter = tree->catalog->has_interpreter && !at->detail;
    tree->is_out_of_memory |= !table_insert(tree->catalog->removed, &at->detail);
    for (struct table_cursor cursor = {0}; table_next(tree->threads, &cursor);)
        abandon_calls_of(tree, *(struct thread **)cursor.value, is_interpreter ? NULL : function,
                         at);
    tree_note(tree, NULL, at,
              (struct event){.type = EVENT_PROBES_OFF,
                             .name = function->name,
                             .value = (int64_t)record->cpu_percent});
}

void close_functions(struct tree *tree, struct thread *thread, const struct record *at,
                     bool is_unwound)
{
    thread->goroutine = 0;
    if (is_unwound)
        unwind_to(tree, thread, NULL, at);
    while (thread->top)
        pop(tree, thread, at, NULL);
}

void close_goroutines(struct tree *tree, const struct record *at, bool is_unwound)
{
    for (struct table_cursor cursor = {0}; table_next(tree->goroutines, &cursor);) {
        const struct goroutine_key *key = cursor.key;
        struct call *top = *(struct call **)cursor.value;

        if (at->pid && key->pid != at->pid)
            continue;
        for (struct call *call = top; call; call = call->caller) {
            if (call->is_open && is_unwound)
                tree_exit(tree, call, at, &(struct event){.flags = WAS_UNWOUND});
            else if (call->is_open)
                tree_abandon(tree, call, at);
        }
        call_release(tree->pool, top);
        table_remove(tree->goroutines, key);
    }
}

/*
 * Steps from a frame of V8's to its caller. All keep a frame pointer, but a thread may be found
 * in code that has made no frame, and then rbp is still its caller's.
 */
#include "runtimes/v8/v8.h"

/* How far above sp code without a frame may have its return address. */
#define LOOSE_WORDS 12
#define RBP 6

struct v8_step {
    struct v8 *v8;
    struct unwind_walk *walk;
    struct runtime_stack *stack;
    uint64_t sp, fp;
    struct v8_slots slots; /* 0 where they have yet to be pushed */
    bool is_half_built;
};

bool v8_is_builtin(struct v8 *v8, const struct code *code)
{
    if (code->object != v8->target->object)
        return false;
    if (!v8->builtins.end)
        return v8_find_builtins(code->object, code->address, &v8->builtins);
    return code->address >= v8->builtins.start && code->address < v8->builtins.end;
}

static uint64_t word_at(const struct v8_step *step, uint64_t address)
{
    uint64_t word;

    return address >= step->sp && stack_copy_read(&step->walk->input->stack, address, &word) ? word
                                                                                             : 0;
}

static void add_frame(const struct v8_step *step, const char *name, const char *file, uint32_t line)
{
    struct runtime_frame *frame = runtime_stack_add(step->stack);

    if (frame)
        *frame = (struct runtime_frame){.kind = RUNTIME_FRAME_SCRIPT,
                                        .runtime = "node",
                                        .function = name,
                                        .file = file,
                                        .line = line};
}

static void add_scope(const struct v8_step *step, struct v8_scope scope)
{
    const struct memo *memo = &step->v8->memo;

    add_frame(step, memo_text(memo, scope.name), memo_text(memo, scope.file), scope.line);
}

static bool add_site(const struct v8_step *step, const struct v8_site *site)
{
    size_t size_bytes;
    const struct v8_scope *scopes = intern_get(step->v8->memo.kept, site->scopes, &size_bytes);

    for (size_t i = 0; i < size_bytes / sizeof(*scopes); i++)
        add_scope(step, scopes[i]);
    return size_bytes;
}

static bool leave_frame(const struct v8_step *step)
{
    uint64_t pc = word_at(step, step->fp + V8_WORD);
    struct code code;

    /* Only a thread that is found in V8's code may have something else in rbp. */
    if (!pc || step->fp % V8_WORD ||
        !step->walk->input->locate(step->walk->input->context, pc - 1, &code) ||
        (code.object && !unwind_is_return_address(step->walk, pc) &&
         !v8_is_builtin(step->v8, &code)))
        return false;
    unwind_move(step->walk, pc, step->fp + 2 * V8_WORD, word_at(step, step->fp));
    return true;
}

/* Where JavaScript has its context, other frames have twice their type. */
static bool is_typed(const struct v8_step *step)
{
    return step->slots.context && !v8_is_object(step->slots.context);
}

static bool step_typed(const struct v8_step *step)
{
    uint64_t type = step->slots.context / 2;

    if (type == step->v8->layout.wasm_frame)
        add_frame(step, "[WebAssembly]", NULL, 0);
    else if (type == step->v8->layout.regexp_frame)
        add_frame(step, "[RegExp]", NULL, 0);
    return leave_frame(step);
}

static bool add_interpreted(const struct v8_step *step)
{
    struct v8 *v8 = step->v8;
    struct v8_bytecode *known = v8_bytecode_find(v8, &step->slots);

    if (!known)
        return false;

    /* It counts from the array's tagged address. A baseline frame has something else there. */
    uint32_t offset =
        v8_is_object(step->slots.offset) ? 0 : (uint32_t)v8_integer(step->slots.offset);
    if (offset != known->last_offset) {
        known->last_offset = offset;
        known->last_line = offset
                               ? v8_bytecode_line(v8, known->function.script, step->slots.bytecode,
                                                  offset + UINT64_C(1) - v8->layout.bytecode_data)
                               : 0;
    }
    add_scope(step,
              (struct v8_scope){known->function.name, known->function.file, known->last_line});
    return true;
}

/* A built-in function, or one whose pc is lost. A closure that has not moved has its context. */
static bool add_closure(const struct v8_step *step)
{
    struct peek peek = {.memory = &step->v8->target->memory};
    struct v8_function function;

    if (!v8_function_find(step->v8, v8_shared_of(step->v8, step->slots.closure), &function) ||
        v8_field(&peek, step->slots.closure, step->v8->layout.function_context) !=
            step->slots.context)
        return false;
    add_scope(step, (struct v8_scope){function.name, function.file, 0});
    return true;
}

/* A closure of a built-in, as promises make, that has moved. It runs no bytecode. */
static bool add_lost_builtin(const struct v8_step *step)
{
    struct peek peek = {.memory = &step->v8->target->memory};
    uint64_t bytecode = step->slots.bytecode;

    if (v8_is_object(bytecode))
        v8_field(&peek, bytecode, 0);
    /* An interpreter's frame has a small integer next. */
    if (peek.error || !v8_is_object(step->slots.closure) ||
        (v8_is_object(bytecode) && !(uint32_t)step->slots.offset) ||
        v8_type_of(step->v8, bytecode) == step->v8->layout.bytecode_type)
        return false;
    add_frame(step, V8_BUILTIN, NULL, 0);
    return true;
}

static bool is_sites_frame(const struct v8_step *step, const struct v8_site *site)
{
    if (site->bytecode)
        return site->bytecode == step->slots.bytecode;
    return site->shared && site->shared == v8_shared_of(step->v8, step->slots.closure);
}

static bool follows_call(const struct v8_step *step, uint64_t pc)
{
    struct peek peek = {.memory = &step->v8->target->memory};
    uint8_t code[ARCH_CALL_BYTES];

    return peek_bytes(&peek, pc - sizeof(code), code, sizeof(code)) &&
           arch_x86_64.ends_in_call(code);
}

/* The frame at rbp is JavaScript's, and has called code that made none. False unless compiled. */
static bool add_compiled_caller(const struct v8_step *step)
{
    const struct unwind_input *input = step->walk->input;
    struct v8_site site;
    struct code code;

    for (uint64_t i = 0; i < LOOSE_WORDS && step->sp + i * V8_WORD < step->fp; i++) {
        uint64_t pc = word_at(step, step->sp + i * V8_WORD);

        if (!input->locate(input->context, pc - 1, &code))
            continue;
        if (code.object && unwind_is_return_address(step->walk, pc))
            return false;
        if (code.is_generated && follows_call(step, pc) &&
            v8_site_find(step->v8, pc - 1, false, &step->slots, &site) &&
            (is_sites_frame(step, &site) || (!i && site.shared)))
            return add_site(step, &site);
    }
    return false;
}

static bool step_builtin(const struct v8_step *step)
{
    bool was_interrupted = step->walk->was_interrupted;

    if (is_typed(step))
        return step_typed(step);
    /* The time that it takes to build a frame goes to the caller. */
    return ((was_interrupted && add_compiled_caller(step)) || add_interpreted(step) ||
            add_closure(step) ||
            (was_interrupted ? step->is_half_built : add_lost_builtin(step))) &&
           leave_frame(step);
}

static bool step_generated(const struct v8_step *step)
{
    struct unwind_walk *walk = step->walk;
    struct v8_slots slots = step->slots;
    struct v8_site site;

    /* WebAssembly's code has no header to find. */
    if (is_typed(step) &&
        (!walk->was_interrupted || slots.context / 2 == step->v8->layout.wasm_frame))
        return step_typed(step);
    if (!v8_site_find(step->v8, walk->pc, walk->was_interrupted, &slots, &site))
        return (is_typed(step) && step_typed(step)) ||
               (add_interpreted(step) && leave_frame(step)) ||
               (add_closure(step) && leave_frame(step));
    if (site.kind == V8_REGEXP)
        add_frame(step, "[RegExp]", NULL, 0);
    if (walk->was_interrupted &&
        (!site.has_frame || (site.bytecode && !is_sites_frame(step, &site)))) {
        add_site(step, &site);
        return step_builtin(step);
    }
    return (site.kind != V8_JAVASCRIPT || add_site(step, &site)) && leave_frame(step);
}

bool v8_step(struct v8 *v8, struct unwind_walk *walk, struct runtime_stack *stack)
{
    struct v8_step step = {
        .v8 = v8, .walk = walk, .stack = stack, .sp = walk->sp, .fp = walk->now.values[RBP]};

    if (step.fp < step.sp)
        return false;
    /* The word between the closure and the bytecode counts the arguments. */
    step.slots = (struct v8_slots){.context = word_at(&step, step.fp - V8_WORD),
                                   .closure = word_at(&step, step.fp - 2 * V8_WORD),
                                   .bytecode = word_at(&step, step.fp - 4 * V8_WORD),
                                   .offset = word_at(&step, step.fp - 5 * V8_WORD),
                                   .vector = word_at(&step, step.fp - 6 * V8_WORD)};
    step.is_half_built = step.fp - step.sp < 6 * V8_WORD;
    return walk->code.object ? step_builtin(&step) : step_generated(&step);
}

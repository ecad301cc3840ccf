/* Steps from a frame of the JVM's generated code to its caller. */
#include "runtimes/hotspot/hotspot.h"

#define WORD UINT64_C(8)
/* How far from sp a stub's return address is looked for. */
#define STUB_FRAME_WORDS 512

enum {
    RAX = 0,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R13 = 13
};

/* An interpreter's frame, in words below the frame pointer. 8 has one slot fewer. */
enum {
    CALLER_SP_SLOT = 1,
    METHOD_SLOT = 3,
    BYTECODE_SLOT = 8
};

struct hotspot_place {
    uint64_t pc, sp, fp;
};

struct hotspot_step {
    struct hotspot *vm;
    struct unwind_walk *walk;
    struct runtime_stack *stack;
    const uint64_t *registers;
    struct hotspot_place now;
};

static uint64_t word_at(const struct hotspot_step *step, uint64_t address)
{
    uint64_t word;

    return stack_copy_read(&step->walk->input->stack, address, &word) ? word : 0;
}

/* Of a frame that ends at `top` in a return address, and perhaps the caller's rbp below it. */
static struct hotspot_place caller_at(const struct hotspot_step *step, uint64_t top, bool has_fp)
{
    return (struct hotspot_place){word_at(step, top - WORD), top,
                                  has_fp ? word_at(step, top - 2 * WORD) : step->now.fp};
}

/* The interpreter and the adapters move the return address, so the caller's sp is kept apart. */
static struct hotspot_place interpreter_caller(const struct hotspot_step *step, uint64_t fp)
{
    return (struct hotspot_place){word_at(step, fp + WORD),
                                  word_at(step, fp - CALLER_SP_SLOT * WORD), word_at(step, fp)};
}

static bool is_interpreter(const struct hotspot_step *step, uint64_t pc)
{
    return hotspot_range_holds(step->vm->layout->interpreter_code, pc);
}

static bool can_call_java(const struct hotspot_step *step, uint64_t pc)
{
    struct hotspot_site site;

    return is_interpreter(step, pc) || (hotspot_site_find(step->vm, pc, false, &site) &&
                                        (site.follows_call || site.kind == HOTSPOT_DEOPTIMISED ||
                                         site.kind == HOTSPOT_BARRIER));
}

/* A word on the stack may be left over from an older call, so its own caller must be there too. */
static bool is_believable(const struct hotspot_step *step, struct hotspot_place caller)
{
    struct hotspot_site site;

    if (caller.sp < step->now.sp || !can_call_java(step, caller.pc))
        return false;
    if (is_interpreter(step, caller.pc))
        return caller.fp > caller.sp && can_call_java(step, word_at(step, caller.fp + WORD));
    if (!hotspot_site_find(step->vm, caller.pc, false, &site) || site.kind > HOTSPOT_DEOPTIMISED)
        return true;
    return can_call_java(step, word_at(step, caller.sp + site.frame_bytes - WORD));
}

static bool go_to(const struct hotspot_step *step, struct hotspot_place caller)
{
    unwind_move(step->walk, caller.pc, caller.sp, caller.fp);
    return true;
}

static bool return_to(const struct hotspot_step *step, struct hotspot_place caller)
{
    return caller.sp > step->now.sp && can_call_java(step, caller.pc) && go_to(step, caller);
}

static bool try_caller(const struct hotspot_step *step, struct hotspot_place caller)
{
    return is_believable(step, caller) && go_to(step, caller);
}

static void add_frame(const struct hotspot_step *step, const char *name, struct hotspot_scope scope,
                      enum runtime_frame_kind kind)
{
    struct runtime_frame *frame = runtime_stack_add(step->stack);

    if (frame)
        *frame = (struct runtime_frame){
            .kind = kind,
            .runtime = "java",
            .function = name ? name : intern_get(step->vm->memo.kept, scope.name, NULL),
            .file = scope.line ? intern_get(step->vm->memo.kept, scope.file, NULL) : NULL,
            .line = scope.line};
}

static void add_scopes(const struct hotspot_step *step, const struct hotspot_site *site)
{
    size_t size_bytes;
    const struct hotspot_scope *scopes = intern_get(step->vm->memo.kept, site->scopes, &size_bytes);

    for (size_t i = 0, count = size_bytes / sizeof(*scopes); i < count; i++)
        add_frame(step, NULL, scopes[i],
                  i + 1 < count ? RUNTIME_FRAME_INLINED : RUNTIME_FRAME_METHOD);
}

/* The method that a call is entering is in rbx. */
static void add_callee(const struct hotspot_step *step)
{
    struct hotspot_method method;

    if (hotspot_method_find(step->vm, step->registers[RBX], &method))
        add_frame(step, NULL, hotspot_method_scope(step->vm, &method, -1), RUNTIME_FRAME_METHOD);
}

/* The caller's sp is in r13, and the return address is on top of the stack or in rax. */
static bool leave_adapted_call(const struct hotspot_step *step, uint64_t top)
{
    uint64_t sp = step->registers[R13];

    return sp - step->now.sp < STUB_FRAME_WORDS * WORD &&
           (try_caller(step, (struct hotspot_place){word_at(step, top), sp, step->now.fp}) ||
            try_caller(step, (struct hotspot_place){step->registers[RAX], sp, step->now.fp}));
}

static bool step_whole_interpreted(const struct hotspot_step *step, uint64_t bytecode_slot)
{
    uint64_t fp = step->now.fp, saved = word_at(step, bytecode_slot);
    struct hotspot_method method;

    if (bytecode_slot < step->now.sp ||
        !hotspot_method_find(step->vm, word_at(step, fp - METHOD_SLOT * WORD), &method))
        return false;

    /* The frame's copy is brought up to date for a call. During a collection, 8 has an index. */
    uint64_t index = step->registers[R13] - method.bytecodes;
    if (!step->walk->was_interrupted || index >= method.bytecode_bytes)
        index = saved <= method.bytecode_bytes ? saved : saved - method.bytecodes;
    if (index > method.bytecode_bytes)
        return false;
    add_frame(step, NULL, hotspot_method_scope(step->vm, &method, (int32_t)index),
              RUNTIME_FRAME_METHOD);
    return return_to(step, interpreter_caller(step, fp));
}

static bool step_interpreted(const struct hotspot_step *step)
{
    struct hotspot_place now = step->now, caller = now;
    uint64_t bytecode_slot = now.fp - (BYTECODE_SLOT - (step->vm->layout->version == 8)) * WORD;
    struct hotspot_interruption state = {.phase = HOTSPOT_RUNNING};

    if (step->walk->was_interrupted)
        state = hotspot_read_interruption(step->vm, now.pc);
    if (state.phase == HOTSPOT_RUNNING ||
        (state.phase == HOTSPOT_BUILDING && now.sp <= bytecode_slot))
        return step_whole_interpreted(step, bytecode_slot);
    if (state.phase <= HOTSPOT_BUILDING)
        add_callee(step);
    if (state.phase == HOTSPOT_BUILDING && now.sp < now.fp)
        return try_caller(step, interpreter_caller(step, now.fp));
    if (state.phase == HOTSPOT_BUILDING)
        return try_caller(step,
                          (struct hotspot_place){word_at(step, now.fp + WORD), step->registers[R13],
                                                 word_at(step, now.fp)});
    if (state.phase <= HOTSPOT_PUSHED_FP)
        return leave_adapted_call(step, now.sp + (state.phase == HOTSPOT_PUSHED_FP) * WORD);
    caller.pc =
        state.phase == HOTSPOT_LEFT ? word_at(step, now.sp) : step->registers[state.pc_register];
    if (state.phase != HOTSPOT_RESTORED_SP)
        caller.sp = step->registers[state.sp_register];
    return try_caller(step, caller);
}

/* The routine that the caller called, if that lies in the blob; else 0. */
static uint64_t callee_in(const struct hotspot_step *step, struct hotspot_place caller,
                          struct hotspot_range blob)
{
    struct peek peek = {.memory = &step->vm->target->memory};
    struct hotspot_site site = {0};

    if (hotspot_is_in_code_cache(step->vm->layout, caller.pc))
        hotspot_read_call(&peek, caller.pc, &site);
    return hotspot_range_holds(blob, site.callee) ? site.callee : 0;
}

/* For a frame of unknown size. Only a direct call into this very blob is believed. */
static uint64_t find_direct_caller(const struct hotspot_step *step, struct hotspot_range blob)
{
    struct hotspot_place now = step->now;

    for (uint64_t top = now.sp + WORD; top < now.sp + STUB_FRAME_WORDS * WORD; top += WORD) {
        struct hotspot_place caller = caller_at(step, top, now.fp == top - 2 * WORD);
        uint64_t callee = callee_in(step, caller, blob);

        if (callee && try_caller(step, caller))
            return callee;
        /* C1 pushes two arguments for a check of a subtype. */
        caller.sp += 2 * WORD;
        if (callee && try_caller(step, caller))
            return callee;
    }
    return 0;
}

static bool step_compiled(const struct hotspot_step *step, struct hotspot_site *site, bool is_exact)
{
    uint64_t sp = step->now.sp;

    if (site->kind == HOTSPOT_DEOPTIMISED) {
        uint64_t pc = word_at(step, sp + (uint64_t)(int64_t)site->original_pc_offset);

        if (!hotspot_range_holds(site->blob, pc) || !hotspot_site_find(step->vm, pc, false, site))
            return false;
    }
    add_scopes(step, site);

    struct hotspot_place caller = caller_at(step, sp + site->frame_bytes, site->has_saved_fp);
    if (is_exact ? return_to(step, caller) : try_caller(step, caller))
        return true;
    /* Compiled code pushes a word or two now and then, to move a value or to save a register. */
    for (uint64_t extra = WORD; !is_exact && extra <= 2 * WORD; extra += WORD)
        if (try_caller(step, caller_at(step, caller.sp + extra, site->has_saved_fp)))
            return true;
    return false;
}

static const char *routine_name(const struct hotspot_step *step, uint64_t address)
{
    const struct hotspot_layout *layout = step->vm->layout;
    struct peek peek = {.memory = &step->vm->target->memory};

    for (size_t i = 0; address && i < layout->routine_count; i++)
        if (peek_word(&peek, layout->routines[i].variable) == address)
            return layout->routines[i].name;
    return NULL;
}

static bool leave_dispatch(const struct hotspot_step *step)
{
    struct hotspot_place now = step->now;

    return try_caller(step, caller_at(step, now.sp + WORD, false)) ||
           leave_adapted_call(step, now.sp) ||
           /* Before calling the JVM, an adapter keeps sp in r13, and others align it. */
           (!step->walk->was_interrupted &&
            (try_caller(step, caller_at(step, step->registers[R13] + WORD, false)) ||
             try_caller(step, caller_at(step, now.sp + 2 * WORD, false)))) ||
           try_caller(step, (struct hotspot_place){step->registers[RAX], now.sp, now.fp});
}

/* The JVM's own code calls stubs too, and the interpreter calls some through a register. */
static bool leave_indirect_call(const struct hotspot_step *step)
{
    struct hotspot_place framed = caller_at(step, step->now.fp + 2 * WORD, true);
    struct hotspot_place bare = caller_at(step, step->now.sp + WORD, false);
    bool has_frame = step->now.fp - step->now.sp < STUB_FRAME_WORDS * WORD;

    if (step->walk->was_interrupted &&
        (unwind_is_return_address(step->walk, bare.pc) ||
         (is_interpreter(step, bare.pc) && is_believable(step, bare))))
        return go_to(step, bare);
    return has_frame && unwind_is_return_address(step->walk, framed.pc) && go_to(step, framed);
}

static bool step_stub(const struct hotspot_step *step, const struct hotspot_site *site)
{
    const struct hotspot_scope *scope = intern_get(step->vm->memo.kept, site->scopes, NULL);
    struct hotspot_place sized = caller_at(step, step->now.sp + site->frame_bytes, true);
    uint64_t routine = 0;
    bool has_left;

    step->vm->left_safepoint = site->kind == HOTSPOT_SAFEPOINT;
    if (site->frame_bytes && site->kind == HOTSPOT_SAFEPOINT)
        has_left = hotspot_is_in_code_cache(step->vm->layout, sized.pc) && go_to(step, sized);
    else
        has_left = (site->frame_bytes && return_to(step, sized)) ||
                   (site->kind == HOTSPOT_DISPATCH && leave_dispatch(step)) ||
                   leave_indirect_call(step) || (routine = find_direct_caller(step, site->blob));
    if (site->scopes)
        add_frame(step, routine_name(step, routine), *scope, RUNTIME_FRAME_METHOD);
    return has_left;
}

bool hotspot_step(struct hotspot *vm, struct unwind_walk *walk, struct runtime_stack *stack)
{
    const uint64_t *values = walk->now.values;
    struct hotspot_step step = {
        vm, walk, stack, values, {values[REGISTER_PC], values[RSP], values[RBP]}};
    /* A poll for a safepoint is no call, and may come after the epilogue. */
    bool was_interrupted = walk->was_interrupted || vm->left_safepoint;
    struct hotspot_site site;

    vm->left_safepoint = false;
    if (is_interpreter(&step, step.now.pc))
        return step_interpreted(&step);
    if (step.now.pc == vm->layout->call_stub_return_pc) {
        struct hotspot_place caller = caller_at(&step, step.now.fp + 2 * WORD, true);

        return caller.sp > step.now.sp && unwind_is_return_address(walk, caller.pc) &&
               go_to(&step, caller);
    }
    if (!hotspot_site_find(vm, step.now.pc, was_interrupted, &site))
        return false;
    if (site.kind == HOTSPOT_BARRIER) {
        stack->truncation = "in virtual threads whose callers were on the heap";
        unwind_finish(walk, UNWIND_JIT);
        return true;
    }
    return site.kind <= HOTSPOT_DEOPTIMISED ? step_compiled(&step, &site, !was_interrupted)
                                            : step_stub(&step, &site);
}

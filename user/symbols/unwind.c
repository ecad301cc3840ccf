#include "symbols/unwind.h"

#include <string.h>

#include "symbols/cfi.h"

#define WORD_BYTES UINT64_C(8)

static const struct arch *const arch = ARCH_NATIVE;

struct walk {
    struct unwind_input *input;
    struct registers now, caller;
    struct code code;
    bool was_interrupted; /* the pc is the next instruction to run, and not a return address */
    bool sp_is_a_guess;   /* it is only known not to lie above the true one */
    bool has_ended;
    enum unwind_end end;
};

static bool is_code(const struct walk *walk, uint64_t pc)
{
    struct code code;

    return walk->input->locate(walk->input->context, pc, &code);
}

static void finish(struct walk *walk, enum unwind_end end)
{
    walk->has_ended = true;
    walk->end = end;
}

static void advance(struct walk *walk, bool was_interrupted, bool sp_is_a_guess)
{
    walk->now = walk->caller;
    walk->was_interrupted = was_interrupted;
    walk->sp_is_a_guess = sp_is_a_guess;
}

/* musl, Go and arm64's vDSO give this code no rules. */
static bool is_at_sigreturn(const struct walk *walk)
{
    const uint8_t *code = object_code(
        walk->code.object, walk->code.address + !walk->was_interrupted, arch->sigreturn_bytes);

    return code && !memcmp(code, arch->sigreturn_code, arch->sigreturn_bytes);
}

/* A thread that has yet to run is still in its parent's code, but on a stack that is empty. */
static bool is_new_thread(const struct walk *walk)
{
    const uint64_t *values = walk->now.values;

    if (!walk->was_interrupted || values[REGISTER_RESULT])
        return false;

    const uint8_t *code =
        object_code(walk->code.object, walk->code.address - arch->clone_bytes, arch->clone_bytes);
    return code && (!memcmp(code, arch->clone3_code, arch->clone_bytes) ||
                    (!memcmp(code, arch->clone_code, arch->clone_bytes) &&
                     values[arch->clone_stack] == values[arch->sp]));
}

static void step_out_of_signal(struct walk *walk)
{
    uint64_t sp = walk->now.values[arch->sp];

    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number >= arch->register_count && number != REGISTER_PC)
            continue;
        if (!stack_copy_read(&walk->input->stack, sp + arch->signal_context_offset(number),
                             &walk->caller.values[number]))
            finish(walk, UNWIND_NO_MEMORY);
    }
    advance(walk, true, false);
}

/* The rule says how far below the CFA the frame record lies, and the frame pointer where it is. */
static void correct_sp(struct walk *walk, const struct rule *rule)
{
    if (rule->op_count < 2 || rule->ops[0].code != RULE_PUSH_REGISTER ||
        rule->ops[0].number != arch->sp)
        return;
    for (const struct rule_op *op = rule->ops; op < rule->ops + rule->op_count; op++) {
        uint64_t sp =
            walk->now.values[arch->fp] - (uint64_t)op->operand - (uint64_t)rule->ops[0].operand;

        if (op->code == RULE_LOAD_SAVED && op->number == arch->fp &&
            sp >= walk->now.values[arch->sp])
            walk->now.values[arch->sp] = sp;
    }
}

static void step_by_rule(struct walk *walk, const struct rule *rule)
{
    if (walk->sp_is_a_guess)
        correct_sp(walk, rule);

    enum rule_outcome outcome =
        rule_apply(rule, arch, &walk->input->stack, &walk->now, &walk->caller);
    bool stays = walk->caller.values[arch->sp] == walk->now.values[arch->sp] &&
                 walk->caller.values[REGISTER_PC] == walk->now.values[REGISTER_PC];

    if (outcome != RULE_DONE)
        finish(walk, outcome == RULE_NEEDS_MEMORY ? UNWIND_NO_MEMORY : UNWIND_NO_RULE);
    else if (stays)
        finish(walk, UNWIND_BAD_ADDRESS);
    else if (!walk->caller.values[REGISTER_PC] && rule->kind == RULE_CALL)
        finish(walk, UNWIND_WHOLE);
    advance(walk, rule->kind == RULE_SIGNAL, false);
}

/* The link register keeps its value after a prologue has saved it, as in arm64's vDSO. */
static bool has_saved_link_register(struct walk *walk)
{
    uint64_t saved;

    return !arch->call_pushes_bytes &&
           stack_copy_read(&walk->input->stack, walk->now.values[arch->fp] + WORD_BYTES, &saved) &&
           !((saved ^ walk->now.values[arch->link_register]) & arch->code_address_mask);
}

/* A PLT stub, a system call wrapper or a prologue has made no frame yet. */
static bool step_out_of_leaf(struct walk *walk)
{
    uint64_t *pc = &walk->caller.values[REGISTER_PC];

    if (has_saved_link_register(walk))
        return false;
    walk->caller = walk->now;
    walk->caller.values[arch->sp] += arch->call_pushes_bytes;
    if (!arch->call_pushes_bytes)
        *pc = walk->now.values[arch->link_register] & arch->code_address_mask;
    else if (!stack_copy_read(&walk->input->stack, walk->now.values[arch->sp], pc))
        return false;

    /* A link register may be left over from a call that this code itself made. */
    struct code caller;
    if (!walk->input->locate(walk->input->context, *pc - 1, &caller) || !caller.object ||
        cfi_rule(object_cfi(caller.object), caller.address)->kind == RULE_UNKNOWN)
        return false;
    /* With a link register, the code may have moved sp without our being able to tell. */
    advance(walk, false, !arch->call_pushes_bytes);
    return true;
}

static bool step_by_frame_pointer(struct walk *walk, bool may_change_stack)
{
    uint64_t fp = walk->now.values[arch->fp], *pc = &walk->caller.values[REGISTER_PC];

    walk->caller = walk->now;
    walk->caller.values[arch->sp] = fp + 2 * WORD_BYTES;
    if ((fp < walk->now.values[arch->sp] && !may_change_stack) || fp % WORD_BYTES ||
        !stack_copy_read(&walk->input->stack, fp, &walk->caller.values[arch->fp]) ||
        !stack_copy_read(&walk->input->stack, fp + WORD_BYTES, pc))
        return false;
    *pc &= arch->code_address_mask;
    if (!is_code(walk, *pc - 1))
        return false;
    advance(walk, false, !arch->frame_record_is_at_top);
    return true;
}

/* Returns whether the code is a signal's return trampoline. */
static bool step_in_object(struct walk *walk)
{
    const struct rule *rule = cfi_rule(object_cfi(walk->code.object), walk->code.address);
    enum rule_kind kind = rule->kind;

    if (kind != RULE_SIGNAL && (kind != RULE_CALL || object_is_go(walk->code.object)) &&
        is_at_sigreturn(walk)) {
        step_out_of_signal(walk);
        return true;
    }
    if (kind == RULE_OUTERMOST || is_new_thread(walk))
        finish(walk, UNWIND_WHOLE);
    else if (kind == RULE_CALL || kind == RULE_SIGNAL)
        step_by_rule(walk, rule);
    else if (!(walk->was_interrupted && step_out_of_leaf(walk)) &&
             !step_by_frame_pointer(walk, kind == RULE_STACK_SWITCH))
        finish(walk, kind == RULE_STACK_SWITCH ? UNWIND_NO_MEMORY : UNWIND_NO_RULE);
    return kind == RULE_SIGNAL;
}

size_t unwind(struct unwind_input *input, uint64_t *pcs, size_t capacity, enum unwind_end *end)
{
    struct walk walk = {.input = input, .now = input->registers, .was_interrupted = true};
    size_t count = 0;

    while (!walk.has_ended) {
        uint64_t pc = walk.now.values[REGISTER_PC] - !walk.was_interrupted;

        if (count == capacity) {
            finish(&walk, UNWIND_TOO_DEEP);
        } else if (!input->locate(input->context, pc, &walk.code)) {
            finish(&walk, UNWIND_BAD_ADDRESS);
        } else {
            uint64_t exact_pc = walk.now.values[REGISTER_PC];

            /* No call precedes a trampoline. */
            if (walk.code.object)
                pc = step_in_object(&walk) ? exact_pc : pc;
            else if (!step_by_frame_pointer(&walk, false))
                finish(&walk, walk.code.is_generated ? UNWIND_JIT : UNWIND_NO_FILE);
            pcs[count++] = pc;
        }
    }
    *end = walk.end;
    return count;
}

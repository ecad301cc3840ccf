#include "symbols/unwind.h"

#include <string.h>

#include "core/util.h"
#include "symbols/cfi.h"
#include "symbols/unwind_probes.h"

/* A frame of a function that never returns is looked through for this many words. */
#define LAST_FRAME_WORDS 48
#define MOST_PUSHED_WORDS 5

static void advance(struct unwind_walk *walk, bool was_interrupted, bool sp_is_a_guess)
{
    walk->now = walk->caller;
    walk->was_interrupted = was_interrupted;
    walk->sp_is_a_guess = sp_is_a_guess;
}

static bool code_is(const struct code *code, int64_t offset, const uint8_t *bytes,
                    size_t size_bytes)
{
    const uint8_t *found = object_code(code->object, code->address + (uint64_t)offset, size_bytes);

    return found && !memcmp(found, bytes, size_bytes);
}

static enum rule_kind kind_at(const struct code *code)
{
    return cfi_rule(object_cfi(code->object), code->address)->kind;
}

/* musl, Go and arm64's vDSO give this code no rules. */
static bool is_sigreturn(const struct unwind_walk *walk, const struct code *code, int64_t offset)
{
    return code_is(code, offset, walk->arch->sigreturn_code, walk->arch->sigreturn_bytes);
}

/* makecontext() makes up a return address, which no call precedes. */
static bool is_fiber_exit(const struct unwind_walk *walk, const struct code *code)
{
    const struct arch *arch = walk->arch;

    /* It may begin with a mark for branch protection. */
    return (code_is(code, 1, arch->fiber_exit_code, arch->fiber_exit_bytes) ||
            code_is(code, 5, arch->fiber_exit_code, arch->fiber_exit_bytes)) &&
           !unwind_follows_call(walk, code);
}

/* musl starts a thread with xor %ebp, %ebp; pop %rdi; call *%r9. */
static bool is_thread_start(const struct code *call_end)
{
    static const uint8_t code[] = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1};

    return code_is(call_end, 1 - (int64_t)sizeof(code), code, sizeof(code));
}

/* For an address that no rule vouches for. Generated code cannot be looked at. */
static bool may_return_to(const struct unwind_walk *walk, uint64_t pc)
{
    struct code code;

    if (!walk->input->locate(walk->input->context, pc - 1, &code))
        return unwind_probes_is_kernels(&walk->input->probes, pc);
    return !code.object || unwind_follows_call(walk, &code) || is_sigreturn(walk, &code, 1) ||
           is_fiber_exit(walk, &code) || kind_at(&code) == RULE_SIGNAL || object_is_go(code.object);
}

/* A thread that has yet to run is still in its parent's code, but on a stack that is empty. */
static bool is_new_thread(const struct unwind_walk *walk)
{
    const uint64_t *values = walk->now.values;
    const struct arch *arch = walk->arch;
    int64_t back = -(int64_t)arch->clone_bytes;

    return walk->was_interrupted && !values[REGISTER_RESULT] &&
           (code_is(&walk->code, back, arch->clone3_code, arch->clone_bytes) ||
            (code_is(&walk->code, back, arch->clone_code, arch->clone_bytes) &&
             values[arch->clone_stack] == values[arch->sp]));
}

static void step_out_of_signal(struct unwind_walk *walk, uint64_t skipped_bytes)
{
    uint64_t sp = walk->now.values[walk->arch->sp] + skipped_bytes;

    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number >= walk->arch->register_count && number != REGISTER_PC)
            continue;
        if (!stack_copy_read(&walk->input->stack, sp + walk->arch->signal_context_offset(number),
                             &walk->caller.values[number]))
            unwind_finish(walk, UNWIND_NO_MEMORY);
    }
    advance(walk, true, false);
}

/* The rule says how far below the CFA the frame record lies, and the frame pointer where it is. */
static void correct_sp(struct unwind_walk *walk, const struct rule *rule)
{
    if (rule->op_count < 2 || rule->ops[0].code != RULE_PUSH_REGISTER ||
        rule->ops[0].number != walk->arch->sp)
        return;
    for (const struct rule_op *op = rule->ops; op < rule->ops + rule->op_count; op++) {
        uint64_t sp = walk->now.values[walk->arch->fp] - (uint64_t)op->operand -
                      (uint64_t)rule->ops[0].operand;

        if (op->code == RULE_LOAD_SAVED && op->number == walk->arch->fp &&
            sp >= walk->now.values[walk->arch->sp])
            walk->now.values[walk->arch->sp] = sp;
    }
}

/* Some of glibc's 32-bit assembly has rules that lose count of the registers that it pushes. */
static void find_lost_return(struct unwind_walk *walk)
{
    uint64_t sp = walk->now.values[walk->arch->sp], pc;

    if (may_return_to(walk, walk->caller.values[REGISTER_PC]))
        return;
    for (int i = 0; i < MOST_PUSHED_WORDS && stack_copy_read(&walk->input->stack, sp, &pc); i++) {
        sp += walk->arch->word_bytes;
        if (unwind_is_return_address(walk, pc)) {
            walk->caller = walk->now;
            walk->caller.values[REGISTER_PC] = pc;
            walk->caller.values[walk->arch->sp] = sp;
            return;
        }
    }
}

static void step_by_rule(struct unwind_walk *walk, const struct rule *rule)
{
    if (walk->sp_is_a_guess)
        correct_sp(walk, rule);

    enum rule_outcome outcome =
        rule_apply(rule, walk->arch, &walk->input->stack, &walk->now, &walk->caller);
    if (walk->input->is_32_bit && walk->was_interrupted && outcome == RULE_DONE &&
        rule->kind == RULE_CALL)
        find_lost_return(walk);

    bool stays = walk->caller.values[walk->arch->sp] == walk->now.values[walk->arch->sp] &&
                 walk->caller.values[REGISTER_PC] == walk->now.values[REGISTER_PC];

    if (outcome != RULE_DONE)
        unwind_finish(walk, outcome == RULE_NEEDS_MEMORY ? UNWIND_NO_MEMORY : UNWIND_NO_RULE);
    else if (stays)
        unwind_finish(walk, UNWIND_BAD_ADDRESS);
    else if (!walk->caller.values[REGISTER_PC] && rule->kind == RULE_CALL)
        unwind_finish(walk, UNWIND_WHOLE);
    advance(walk, rule->kind == RULE_SIGNAL, false);
}

/* The link register keeps its value after a prologue has saved it, as in arm64's vDSO. */
static bool has_saved_link_register(struct unwind_walk *walk)
{
    uint64_t saved;

    return !walk->arch->call_pushes_bytes &&
           stack_copy_read(&walk->input->stack,
                           walk->now.values[walk->arch->fp] + walk->arch->word_bytes, &saved) &&
           !((saved ^ walk->now.values[walk->arch->link_register]) & walk->arch->code_address_mask);
}

/* A PLT stub, a system call wrapper or a prologue has made no frame yet. */
static bool step_out_of_leaf(struct unwind_walk *walk)
{
    uint64_t *pc = &walk->caller.values[REGISTER_PC];

    if (has_saved_link_register(walk))
        return false;
    walk->caller = walk->now;
    walk->caller.values[walk->arch->sp] += walk->arch->call_pushes_bytes;
    if (!walk->arch->call_pushes_bytes)
        *pc = walk->now.values[walk->arch->link_register] & walk->arch->code_address_mask;
    else if (!stack_copy_read(&walk->input->stack, walk->now.values[walk->arch->sp], pc))
        return false;

    /* A link register may be left over from a call that this code itself made. */
    struct code caller;
    if (!walk->input->locate(walk->input->context, *pc - 1, &caller) || !caller.object ||
        kind_at(&caller) == RULE_UNKNOWN || !unwind_follows_call(walk, &caller))
        return false;
    /* With a link register, the code may have moved sp without our being able to tell. */
    advance(walk, false, !walk->arch->call_pushes_bytes);
    return true;
}

static bool step_by_frame_pointer(struct unwind_walk *walk, bool may_change_stack)
{
    uint64_t fp = walk->now.values[walk->arch->fp], *pc = &walk->caller.values[REGISTER_PC];

    walk->caller = walk->now;
    walk->caller.values[walk->arch->sp] = fp + 2 * (uint64_t)walk->arch->word_bytes;
    if ((fp < walk->now.values[walk->arch->sp] && !may_change_stack) ||
        fp % walk->arch->word_bytes ||
        !stack_copy_read(&walk->input->stack, fp, &walk->caller.values[walk->arch->fp]) ||
        !stack_copy_read(&walk->input->stack, fp + walk->arch->word_bytes, pc))
        return false;
    *pc &= walk->arch->code_address_mask;
    if (!may_return_to(walk, *pc))
        return false;
    advance(walk, false, !walk->arch->frame_record_is_at_top);
    return true;
}

static bool step_by_inferred_rule(struct unwind_walk *walk)
{
    const struct rule *rule =
        cfi_infer(object_cfi(walk->code.object), walk->code.address + !walk->was_interrupted,
                  !walk->was_interrupted);

    if (rule->kind != RULE_INFERRED ||
        rule_apply(rule, walk->arch, &walk->input->stack, &walk->now, &walk->caller) != RULE_DONE ||
        walk->caller.values[walk->arch->sp] <= walk->sp ||
        !may_return_to(walk, walk->caller.values[REGISTER_PC]))
        return false;
    advance(walk, false, false);
    return true;
}

/*
 * The functions that call main() and a thread's routine never return, so nothing can be inferred of
 * them. If the first return address above is the outermost, then no frame lies in between.
 */
static bool step_to_outermost(struct unwind_walk *walk)
{
    uint64_t *pc = &walk->caller.values[REGISTER_PC], *sp = &walk->caller.values[walk->arch->sp];
    struct code code;

    walk->caller = walk->now;
    for (int i = 0; i < LAST_FRAME_WORDS && stack_copy_read(&walk->input->stack, *sp, pc); i++) {
        *sp += walk->arch->word_bytes;
        if (!walk->input->locate(walk->input->context, *pc - 1, &code))
            continue;
        if (!code.object)
            return false;
        if (!unwind_follows_call(walk, &code))
            continue;
        if (kind_at(&code) != RULE_OUTERMOST && !is_thread_start(&code))
            return false;
        advance(walk, false, false);
        return true;
    }
    return false;
}

static bool step_without_rule(struct unwind_walk *walk, enum rule_kind kind)
{
    return (walk->was_interrupted && step_out_of_leaf(walk)) ||
           step_by_frame_pointer(walk, kind == RULE_STACK_SWITCH) ||
           (kind != RULE_STACK_SWITCH && walk->arch->call_pushes_bytes && step_to_outermost(walk));
}

/* Returns whether the code is a trampoline, which no call precedes. */
static bool step_in_object(struct unwind_walk *walk)
{
    const struct code *code = &walk->code;
    const struct rule *rule = cfi_rule(object_cfi(code->object), code->address);
    enum rule_kind kind = rule->kind;
    bool has_rule = kind == RULE_CALL || kind == RULE_SIGNAL || kind == RULE_CALLBACK;

    if (kind != RULE_SIGNAL && (!has_rule || object_is_go(code->object)) &&
        is_sigreturn(walk, code, !walk->was_interrupted)) {
        step_out_of_signal(walk, 0);
        return true;
    }
    if (!walk->was_interrupted && is_fiber_exit(walk, code)) {
        unwind_finish(walk, UNWIND_WHOLE);
        return true;
    }
    if (kind == RULE_CALLBACK && !walk->was_interrupted && step_by_frame_pointer(walk, true))
        return false;
    if (kind == RULE_OUTERMOST || is_new_thread(walk) || (!has_rule && is_thread_start(code)))
        unwind_finish(walk, UNWIND_WHOLE);
    else if (has_rule)
        step_by_rule(walk, rule);
    else if (!(kind == RULE_UNKNOWN && step_by_inferred_rule(walk)) &&
             !step_without_rule(walk, kind))
        unwind_finish(walk, kind == RULE_STACK_SWITCH ? UNWIND_NO_MEMORY : UNWIND_NO_RULE);
    return kind == RULE_SIGNAL;
}

/*
 * We have no copy of the 32-bit vDSO. Its functions keep frame pointers, except for the one that
 * makes all system calls, which pushes three registers and is reached by call *%gs:16 or call
 * *slot.
 */
static bool step_out_of_32_bit_syscall(struct unwind_walk *walk)
{
    static const uint8_t call[] = {0xff, 0x15};
    uint64_t sp = walk->now.values[walk->arch->sp], fp = walk->now.values[walk->arch->fp], pc;
    struct code code;

    for (uint64_t pushed = 4; pushed--;) {
        if (!stack_copy_read(&walk->input->stack, sp + 4 * pushed, &pc) ||
            !walk->input->locate(walk->input->context, pc - 1, &code) || !code.object ||
            !code_is(&code, -5, call, sizeof(call)))
            continue;
        if (pushed == 3)
            stack_copy_read(&walk->input->stack, sp, &fp);
        unwind_move(walk, pc, sp + 4 * pushed + 4, fp);
        return true;
    }
    return false;
}

/* A handler returns to the vDSO too. Its frame is known by the segments and the two copies of sp.
 */
static bool step_out_of_32_bit_signal(struct unwind_walk *walk)
{
    enum {
        SP = 28,
        CS = 60,
        SP_AGAIN = 68,
        SS = 72,
        USER_CS = 0x23,
        USER_SS = 0x2b
    };
    /* To the struct sigcontext, without SA_SIGINFO and with it. */
    static const uint8_t distances[] = {4, 160};
    struct stack_copy *stack = &walk->input->stack;

    for (size_t i = 0; i < ARRAY_LEN(distances); i++) {
        uint64_t at = walk->now.values[walk->arch->sp] + distances[i], sp, again, cs, ss;

        if (stack_copy_read(stack, at + SP, &sp) && stack_copy_read(stack, at + SP_AGAIN, &again) &&
            stack_copy_read(stack, at + CS, &cs) && stack_copy_read(stack, at + SS, &ss) &&
            sp == again && (uint16_t)cs == USER_CS && (uint16_t)ss == USER_SS) {
            step_out_of_signal(walk, distances[i]);
            return true;
        }
    }
    return false;
}

/* The kernel keeps a 32-bit program's registers in the low halves of x86-64's. */
static void narrow_registers(struct registers *registers)
{
    static const uint8_t wide_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    struct registers wide = *registers;

    for (size_t i = 0; i < ARRAY_LEN(wide_numbers); i++)
        registers->values[i] = wide.values[wide_numbers[i]] & UINT32_MAX;
}

void unwind_begin(struct unwind_walk *walk, struct unwind_input *input)
{
    *walk = (struct unwind_walk){.input = input,
                                 .arch = input->is_32_bit ? ARCH_COMPAT : ARCH_NATIVE,
                                 .now = input->registers,
                                 .was_interrupted = true};
    input->stack.has_short_words = input->is_32_bit;
    if (!walk->arch) {
        walk->arch = ARCH_NATIVE;
        unwind_finish(walk, UNWIND_NO_RULE);
    } else if (input->is_32_bit) {
        narrow_registers(&walk->now);
    } else {
        unwind_probes_leave(walk);
    }
}

bool unwind_locate(struct unwind_walk *walk)
{
    uint64_t *pc = &walk->now.values[REGISTER_PC];
    struct code next;

    if (walk->has_ended)
        return false;
    walk->sp = walk->now.values[walk->arch->sp];
    *pc = unwind_probes_true_pc(walk, *pc);
    walk->pc = *pc - !walk->was_interrupted;
    if (!walk->input->locate(walk->input->context, walk->pc, &walk->code)) {
        unwind_finish(walk, UNWIND_BAD_ADDRESS);
        return false;
    }
    /* Go makes up return addresses, to preempt a goroutine and to enter it from C. */
    if (!walk->was_interrupted && walk->code.object && object_is_go(walk->code.object) &&
        !unwind_follows_call(walk, &walk->code) &&
        walk->input->locate(walk->input->context, *pc, &next)) {
        walk->was_interrupted = true;
        walk->pc = *pc;
        walk->code = next;
    }
    /* A 32-bit process has a vDSO of its own. */
    if (walk->code.object && object_machine(walk->code.object) != walk->arch->machine)
        walk->code.object = NULL;
    return true;
}

void unwind_step(struct unwind_walk *walk)
{
    bool was_interrupted = walk->was_interrupted;

    if (!walk->code.object) {
        if (walk->input->is_32_bit &&
            (was_interrupted ? step_out_of_32_bit_syscall(walk) : step_out_of_32_bit_signal(walk)))
            return;
        if (!step_by_frame_pointer(walk, false))
            unwind_finish(walk, walk->code.is_generated ? UNWIND_JIT : UNWIND_NO_FILE);
    } else if (step_in_object(walk) && !was_interrupted) {
        walk->pc++;
        walk->code.address++;
    }
}

size_t unwind(struct unwind_input *input, uint64_t *pcs, size_t capacity, enum unwind_end *end)
{
    struct unwind_walk walk;
    size_t count = 0;

    for (unwind_begin(&walk, input); !walk.has_ended;) {
        if (count == capacity) {
            unwind_finish(&walk, UNWIND_TOO_DEEP);
        } else if (unwind_locate(&walk)) {
            unwind_step(&walk);
            pcs[count++] = walk.pc;
        }
    }
    *end = walk.end;
    return count;
}

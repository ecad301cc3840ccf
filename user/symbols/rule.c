#include "symbols/rule.h"

#include <dwarf.h>
#include <string.h>

#define MAX_DEPTH 16

struct machine {
    uint64_t values[MAX_DEPTH];
    unsigned depth;
    uint64_t cfa;
    bool lacks_memory;
    struct stack_copy *stack;
};

static const uint8_t *byte_at(struct stack_copy *stack, uint64_t address)
{
    /* Unwinding climbs, so the page is nearly always the last one used or the next. */
    for (size_t tried = 0, at = stack->last_used; tried < stack->page_count; tried++, at++) {
        if (at >= stack->page_count)
            at = 0;
        if (address - stack->pages[at].address < STACK_PAGE_BYTES) {
            stack->last_used = at;
            return &stack->pages[at].bytes[address - stack->pages[at].address];
        }
    }
    return NULL;
}

bool stack_copy_read(struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    size_t word_bytes = stack->has_short_words ? sizeof(uint32_t) : sizeof(uint64_t);

    if (stack->has_short_words)
        address &= UINT32_MAX;

    const uint8_t *first = byte_at(stack, address);
    if (!first || address - stack->pages[stack->last_used].address > STACK_PAGE_BYTES - word_bytes)
        return false;
    *value = 0;
    memcpy(value, first, word_bytes);
    return true;
}

bool rule_add(struct rule *rule, uint32_t code, uint32_t number, int64_t operand)
{
    if (rule->op_count == RULE_MAX_OPS)
        return false;
    rule->ops[rule->op_count++] = (struct rule_op){code, number, operand};
    return true;
}

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_DEPTH)
        return false;
    machine->values[machine->depth++] = value;
    return true;
}

static bool combine(uint32_t code, uint64_t *a, uint64_t b)
{
    switch (code) {
    /* clang-format off */
    case DW_OP_plus:  *a += b; break;
    case DW_OP_minus: *a -= b; break;
    case DW_OP_mul:   *a *= b; break;
    case DW_OP_and:   *a &= b; break;
    case DW_OP_or:    *a |= b; break;
    case DW_OP_xor:   *a ^= b; break;
    case DW_OP_shl:   *a = b < 64 ? *a << b : 0; break;
    case DW_OP_shr:   *a = b < 64 ? *a >> b : 0; break;
    case DW_OP_eq:    *a = *a == b; break;
    case DW_OP_ne:    *a = *a != b; break;
    case DW_OP_ge:    *a = (int64_t)*a >= (int64_t)b; break;
    case DW_OP_gt:    *a = (int64_t)*a > (int64_t)b; break;
    case DW_OP_le:    *a = (int64_t)*a <= (int64_t)b; break;
    case DW_OP_lt:    *a = (int64_t)*a < (int64_t)b; break;
    case DW_OP_drop:  break;
    /* clang-format on */
    default:
        return false;
    }
    return true;
}

static bool compute(struct machine *machine, const struct rule_op *op)
{
    if (!machine->depth)
        return false;

    uint64_t *top = &machine->values[machine->depth - 1];
    switch (op->code) {
    case DW_OP_plus_uconst:
        *top += (uint64_t)op->operand;
        return true;
    case DW_OP_deref:
        machine->lacks_memory |= !stack_copy_read(machine->stack, *top, top);
        return true;
    case DW_OP_dup:
        return push(machine, *top);
    default:
        return --machine->depth && combine(op->code, top - 1, *top);
    }
}

static bool take_result(struct machine *machine, uint64_t *result)
{
    bool has_one = machine->depth;

    if (has_one && !machine->lacks_memory)
        *result = machine->values[machine->depth - 1];
    machine->depth = 0;
    return has_one;
}

static bool execute(struct machine *machine, const struct rule_op *op,
                    const struct registers *callee, struct registers *caller)
{
    switch (op->code) {
    case RULE_PUSH_CONSTANT:
        return push(machine, (uint64_t)op->operand);
    case RULE_PUSH_REGISTER:
        return push(machine, callee->values[op->number] + (uint64_t)op->operand);
    case RULE_PUSH_CFA:
        return push(machine, machine->cfa);
    case RULE_SET_CFA:
        return take_result(machine, &machine->cfa);
    case RULE_SET_REGISTER:
        return take_result(machine, &caller->values[op->number]);
    case RULE_LOAD_SAVED:
        machine->lacks_memory = !stack_copy_read(
            machine->stack, machine->cfa + (uint64_t)op->operand, &caller->values[op->number]);
        return true;
    default:
        return compute(machine, op);
    }
}

enum rule_outcome rule_apply(const struct rule *rule, const struct arch *arch,
                             struct stack_copy *stack, const struct registers *callee,
                             struct registers *caller)
{
    struct machine machine = {.stack = stack};

    *caller = *callee;
    for (const struct rule_op *op = rule->ops; op < rule->ops + rule->op_count; op++) {
        if (op->number >= REGISTER_COUNT || !execute(&machine, op, callee, caller))
            return RULE_IS_BAD;
        if (op->code < RULE_SET_CFA)
            continue;
        /* In an epilogue, a register that was already restored may be said to lie below sp. */
        if (machine.lacks_memory && (op->code == RULE_SET_CFA || op->number == REGISTER_PC))
            return RULE_NEEDS_MEMORY;
        machine.lacks_memory = false;
        if (op->code == RULE_SET_CFA)
            caller->values[arch->sp] = machine.cfa;
    }
    caller->values[REGISTER_PC] &= arch->code_address_mask;
    return RULE_DONE;
}

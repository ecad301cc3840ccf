#include "symbols/unwind_probes.h"

#define SLOT_BYTES 16
#define TRAMPOLINE_BYTES 32
/* From Linux 6.11, x86-64's trampoline pushes three registers and makes a system call. */
#define TRAMPOLINE_WORDS 3
#define X86_BREAKPOINT 0xcc
#define X86_PUSH 0x50

static bool is_in_slot(const struct unwind_probes *probes, uint64_t pc)
{
    return probes->slot && pc - probes->slot < SLOT_BYTES;
}

bool unwind_probes_is_kernels(const struct unwind_probes *probes, uint64_t pc)
{
    return is_in_slot(probes, pc) || (probes->trampoline && pc == probes->trampoline);
}

uint64_t unwind_probes_true_pc(const struct unwind_walk *walk, uint64_t pc)
{
    const struct unwind_probes *probes = &walk->input->probes;

    if (is_in_slot(probes, pc))
        return probes->stepped_pc + (pc - probes->slot);
    for (int i = 0; probes->trampoline && pc == probes->trampoline && i < UNWIND_PROBE_RETURNS; i++)
        if (probes->returns[i].sp + walk->arch->call_pushes_bytes == walk->sp)
            return probes->returns[i].pc;
    return pc;
}

/* The function has returned. Its caller's address is still the kernel's, or on the stack again. */
static void leave_trampoline(struct unwind_walk *walk)
{
    const struct unwind_probes *probes = &walk->input->probes;
    const struct arch *arch = walk->arch;
    uint64_t sp = walk->now.values[arch->sp], fp = walk->now.values[arch->fp], pc;
    uint64_t caller_sp = probes->returns[0].sp + arch->call_pushes_bytes;

    if (probes->returns[0].pc && caller_sp - sp <= TRAMPOLINE_WORDS * sizeof(pc)) {
        unwind_move(walk, probes->returns[0].pc, caller_sp, fp);
        return;
    }
    /* The registers that it pushed may hold return addresses too, so go by what is left to run. */
    uint64_t offset = walk->now.values[REGISTER_PC] - probes->trampoline;
    sp += sizeof(pc) * (offset < 15 ? 2 : offset < 16);
    if (arch->call_pushes_bytes && offset >= 13 && stack_copy_read(&walk->input->stack, sp, &pc) &&
        unwind_is_return_address(walk, pc))
        unwind_move(walk, pc, sp + sizeof(pc), fp);
    else
        unwind_finish(walk, UNWIND_BAD_ADDRESS);
}

/*
 * x86 traps with the pc after the breakpoint, which may be in the next function. It is there too
 * once the kernel has emulated a push of one byte, whose register is then on top of the stack.
 */
static bool has_yet_to_run(struct unwind_walk *walk, uint8_t opcode)
{
    static const uint8_t pushed[] = {0, 2, 1, 3, 7, 6, 4, 5};
    uint64_t top;

    return (opcode & ~7) != X86_PUSH ||
           !stack_copy_read(&walk->input->stack, walk->now.values[walk->arch->sp], &top) ||
           top != walk->now.values[pushed[opcode & 7]];
}

static void leave_breakpoint(struct unwind_walk *walk)
{
    uint64_t *pc = &walk->now.values[REGISTER_PC];
    struct code code;

    if (!walk->input->locate(walk->input->context, *pc - 1, &code) || !code.object)
        return;

    /* The same byte in the file is padding, or the end of a longer instruction. */
    const uint8_t *opcode = object_code(code.object, code.address, 1);
    if (opcode && *opcode != X86_BREAKPOINT) {
        walk->is_in_probe = true;
        *pc -= has_yet_to_run(walk, *opcode);
    }
}

void unwind_probes_leave(struct unwind_walk *walk)
{
    const struct unwind_probes *probes = &walk->input->probes;
    uint64_t pc = walk->now.values[REGISTER_PC];

    walk->is_in_probe = probes->slot || probes->is_at_breakpoint;
    if (probes->trampoline && pc - probes->trampoline < TRAMPOLINE_BYTES) {
        walk->is_in_probe = true;
        leave_trampoline(walk);
    } else if (probes->follows_breakpoint && !probes->slot) {
        leave_breakpoint(walk);
    }
}

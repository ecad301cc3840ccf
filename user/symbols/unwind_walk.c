#include "symbols/unwind_walk.h"

void unwind_finish(struct unwind_walk *walk, enum unwind_end end)
{
    walk->has_ended = true;
    walk->end = end;
}

bool unwind_follows_call(const struct unwind_walk *walk, const struct code *call_end)
{
    const uint8_t *code =
        object_code(call_end->object, call_end->address + 1 - ARCH_CALL_BYTES, ARCH_CALL_BYTES);

    return code && walk->arch->ends_in_call(code);
}

bool unwind_is_return_address(const struct unwind_walk *walk, uint64_t pc)
{
    struct code code;

    return walk->input->locate(walk->input->context, pc - 1, &code) && code.object &&
           unwind_follows_call(walk, &code);
}

void unwind_move(struct unwind_walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
    walk->now.values[REGISTER_PC] = pc;
    walk->now.values[walk->arch->sp] = sp;
    walk->now.values[walk->arch->fp] = fp;
    walk->was_interrupted = walk->sp_is_a_guess = false;
}

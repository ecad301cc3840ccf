/*
 * A probe in the middle of an instruction would corrupt the program. So the code must decode from
 * its first byte to exactly its last, and every jump within it must land on a boundary found so.
 */
#include "probes/code.h"

#include "core/array.h"
#include "symbols/cfi.h"
#include "symbols/contents.h"

#define PREFIX_LOCK 0xf0

struct frame_state frame_state_at(struct object *object, uint64_t address)
{
    const struct rule *rule = cfi_rule(object_cfi(object), address);
    const struct rule_op *first = &rule->ops[0];

    if (rule->op_count < 2)
        return (struct frame_state){FRAME_BASE_UNKNOWN, 0};
    if (first->code != RULE_PUSH_REGISTER || rule->ops[1].code != RULE_SET_CFA)
        return (struct frame_state){FRAME_BASE_OTHER, 0};
    return (struct frame_state){first->number == ARCH_NATIVE->sp   ? FRAME_BASE_SP
                                : first->number == ARCH_NATIVE->fp ? FRAME_BASE_FP
                                                                   : FRAME_BASE_OTHER,
                                first->operand - ARCH_NATIVE->call_pushes_bytes};
}

bool frame_is_live(struct object *object, uint64_t address)
{
    struct frame_state state = frame_state_at(object, address);

    return state.base != FRAME_BASE_UNKNOWN && (state.base != FRAME_BASE_SP || state.offset);
}

size_t cold_owner_length(const char *name)
{
    const char *suffix = strstr(name, ".cold");

    if (!suffix)
        return 0;

    const char *rest = suffix + strlen(".cold");
    return rest[strspn(rest, ".0123456789")] ? 0 : (size_t)(suffix - name);
}

size_t code_index_of(const struct function_code *code, uint64_t address)
{
    if (address - code->parts[0].address < code->parts[0].size_bytes)
        return ARRAY_FIRST_ABOVE(code->instructions, code->body_count, address, address) - 1;
    if (address - code->parts[1].address >= code->parts[1].size_bytes)
        return NOT_IN_CODE;

    const struct instruction *cold = code->instructions + code->body_count;
    return code->body_count +
           ARRAY_FIRST_ABOVE(cold, code->count - code->body_count, address, address) - 1;
}

static const char *sweep(struct function_code *code, struct instruction_decoder *decoder,
                         struct code_range part)
{
    const uint8_t *bytes = object_code(code->object, part.address, part.size_bytes);

    if (!bytes)
        return "its code is not in the file";
    for (uint64_t at = 0; at < part.size_bytes;
         at += code->instructions[code->count++].size_bytes) {
        if (ARRAY_RESERVE(code->instructions, code->capacity, code->count + 1))
            return "out of memory";
        if (!instruction_decode(decoder, bytes + at, part.size_bytes - at, part.address + at,
                                &code->instructions[code->count]))
            return "it holds data, or an instruction that cannot be decoded";
    }
    return NULL;
}

/* In a stripped file it has no name, but nothing else is jumped to with the frame in place. */
static struct code_range find_cold_part(const struct function_code *code)
{
    struct object_extent cold;
    struct symbol symbol;

    for (const struct instruction *at = code->instructions; at < code->instructions + code->count;
         at++) {
        if (at->kind != INSTRUCTION_JUMP || code_index_of(code, at->destination) != NOT_IN_CODE)
            continue;
        if (object_find_function(code->object, at->destination, &symbol)) {
            if (cold_owner_length(symbol.name))
                return (struct code_range){symbol.address, symbol.size_bytes};
        } else if (frame_is_live(code->object, at->address) &&
                   object_function_extent(code->object, at->destination, &cold) &&
                   code_index_of(code, cold.start) == NOT_IN_CODE) {
            return (struct code_range){cold.start, cold.end - cold.start};
        }
    }
    return (struct code_range){0};
}

static bool lands_on_a_boundary(const struct function_code *code, uint64_t destination)
{
    size_t index = code_index_of(code, destination);

    if (index == NOT_IN_CODE || code->instructions[index].address == destination)
        return true;
    /* glibc jumps over a lock prefix when it has one thread, which is no sign of a mistake. */
    return code->instructions[index].address + 1 == destination &&
           *object_code(code->object, destination - 1, 1) == PREFIX_LOCK;
}

const char *code_decode(struct function_code *code, struct instruction_decoder *decoder,
                        struct object *object, struct code_range body, struct code_range cold)
{
    *code = (struct function_code){.object = object,
                                   .parts = {body},
                                   .instructions = code->instructions,
                                   .capacity = code->capacity};
    if (!body.size_bytes)
        return "its symbol has no size";

    const char *problem = sweep(code, decoder, body);
    if (problem)
        return problem;
    code->body_count = code->count;
    code->parts[1] = cold.size_bytes ? cold : find_cold_part(code);
    if (code->parts[1].size_bytes)
        problem = sweep(code, decoder, code->parts[1]);
    for (size_t i = 0; !problem && i < code->count; i++)
        if (code->instructions[i].kind == INSTRUCTION_JUMP &&
            !lands_on_a_boundary(code, code->instructions[i].destination))
            problem = "it jumps into the middle of an instruction";
    return problem;
}

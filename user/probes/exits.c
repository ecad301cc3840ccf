/*
 * A probe on a jump inside a hot loop slows it a thousandfold, while an exit with no probe is only
 * noticed late, by the stack pointer. So a jump gets a probe only if it cannot run twice in a call.
 */
#include "probes/exits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/contents.h"

/* Each costs a walk over the function; any more are taken to be in loops. */
#define MAX_LOOP_TESTS 256

struct code_walk {
    const struct function_code *code;
    bool *is_reached;
    bool *is_case; /* no direct path leads to it, so a computed jump or an exception does */
    size_t *pending, pending_count;
};

static bool is_computed(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_COMPUTED_JUMP ||
           instruction->kind == INSTRUCTION_SWITCH;
}

bool exits_falls_through(const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_JUMP)
        return instruction->is_conditional;
    return instruction->kind != INSTRUCTION_RETURN && !is_computed(instruction);
}

static void reach(struct code_walk *walk, size_t index)
{
    if (index < walk->code->count && !walk->is_reached[index]) {
        walk->is_reached[index] = true;
        walk->pending[walk->pending_count++] = index;
    }
}

static void walk_from(struct code_walk *walk, size_t start, bool follows_cases)
{
    const struct function_code *code = walk->code;

    for (reach(walk, start); walk->pending_count;) {
        size_t index = walk->pending[--walk->pending_count];
        const struct instruction *at = &code->instructions[index];

        if (exits_falls_through(at) && index + 1 != code->body_count)
            reach(walk, index + 1);
        if (at->kind == INSTRUCTION_JUMP)
            reach(walk, code_index_of(code, at->destination));
        if (!is_computed(at) || !follows_cases)
            continue;
        follows_cases = false;
        for (size_t i = 0; i < code->count; i++)
            if (walk->is_case[i])
                reach(walk, i);
    }
}

/* Returns whether a case can be reached with no frame in place. */
static bool find_cases(struct code_walk *walk)
{
    const struct function_code *code = walk->code;
    bool has_frameless = false;

    walk_from(walk, 0, false);
    for (size_t i = 0; i < code->count; i++) {
        if (walk->is_reached[i] || code->instructions[i].kind == INSTRUCTION_PADDING)
            continue;
        walk->is_case[i] = true;
        has_frameless =
            has_frameless || !frame_is_live(code->object, code->instructions[i].address);
        walk_from(walk, i, false);
    }
    return has_frameless;
}

static bool is_in_a_loop(struct code_walk *walk, size_t index)
{
    memset(walk->is_reached, 0, walk->code->count * sizeof(*walk->is_reached));
    reach(walk, code_index_of(walk->code, walk->code->instructions[index].destination));
    walk_from(walk, index + 1, true);
    return walk->is_reached[index];
}

static bool uses_jump_table(const struct function_code *code, size_t index)
{
    const struct instruction *at = &code->instructions[index];
    uint64_t first_case;

    if (!at->jump.is_in_memory)
        return index && at[-1].adds_registers;
    return at->jump.base == NO_REGISTER && at->jump.index != NO_REGISTER &&
           object_copy_data(code->object, (uint64_t)at->jump.displacement, &first_case,
                            sizeof(first_case)) &&
           code_index_of(code, first_case) != NOT_IN_CODE;
}

static bool follows_epilogue(const struct function_code *code, size_t index)
{
    while (index-- && code->instructions[index].kind == INSTRUCTION_OTHER)
        if (frame_is_live(code->object, code->instructions[index].address))
            return true;
    return false;
}

static int classify(struct code_walk *walk, uint8_t *kinds)
{
    const struct function_code *code = walk->code;
    bool has_frameless_cases = find_cases(walk);
    int unseen_count = 0, loop_tests = 0;

    for (size_t i = 0; i < code->count; i++) {
        const struct instruction *at = &code->instructions[i];
        size_t destination =
            at->kind == INSTRUCTION_JUMP ? code_index_of(code, at->destination) : NOT_IN_CODE;

        kinds[i] = at->kind == INSTRUCTION_RETURN ? SITE_RETURN : !destination ? SITE_REPEAT : 0;
        if ((at->kind != INSTRUCTION_JUMP && at->kind != INSTRUCTION_COMPUTED_JUMP) ||
            destination != NOT_IN_CODE)
            continue;
        if (at->kind == INSTRUCTION_JUMP) {
            if (!frame_is_live(code->object, at->address) &&
                !(at->is_conditional && (loop_tests++ >= MAX_LOOP_TESTS || is_in_a_loop(walk, i))))
                kinds[i] = SITE_TAIL;
        } else if (frame_is_live(code->object, at->address)) {
            continue;
        } else if (at->jumps_through_slot || follows_epilogue(code, i) ||
                   (!has_frameless_cases && !uses_jump_table(code, i))) {
            kinds[i] = SITE_TAIL;
        }
        unseen_count += !kinds[i];
    }
    return unseen_count;
}

static bool start_walk(struct code_walk *walk, const struct function_code *code)
{
    *walk = (struct code_walk){.code = code,
                               .is_reached = calloc(code->count, sizeof(bool)),
                               .is_case = calloc(code->count, sizeof(bool)),
                               .pending = calloc(code->count, sizeof(size_t))};
    return walk->is_reached && walk->is_case && walk->pending;
}

static void end_walk(struct code_walk *walk)
{
    free(walk->is_reached);
    free(walk->is_case);
    free(walk->pending);
}

int exits_find(const struct function_code *code, uint8_t *kinds)
{
    struct code_walk walk;
    int result = start_walk(&walk, code) ? classify(&walk, kinds) : -ENOMEM;

    end_walk(&walk);
    return result;
}

bool exits_may_repeat(const struct function_code *code, size_t index)
{
    struct code_walk walk;
    bool may_repeat = !start_walk(&walk, code) || is_in_a_loop(&walk, index);

    end_walk(&walk);
    return may_repeat;
}

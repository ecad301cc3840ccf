#include "probes/ways.h"

#include "probes/exits.h"

/* What runs after the probe is missing from the call's duration. */
#define MAX_BEFORE_RETURN 12

struct way_search {
    const struct function_code *code;
    struct way *ways;
    size_t count;
    struct result_source result; /* where it is before the instruction in hand */
};

static bool add_way(struct way_search *search, size_t index, uint32_t taken_when)
{
    const struct instruction *jump = &search->code->instructions[index];
    struct frame_state frame = frame_state_at(search->code->object, jump->address);

    if (search->count == MAX_WAYS || !jump->is_emulated || !jump->can_be_probed ||
        (frame.base != FRAME_BASE_SP && frame.base != FRAME_BASE_FP) ||
        frame.offset != (int32_t)frame.offset ||
        (jump->is_conditional && exits_may_repeat(search->code, index)))
        return false;
    for (size_t i = 0; i < search->count; i++)
        if (search->ways[i].index == index)
            return false;
    search->ways[search->count++] = (struct way){index, taken_when, search->result, frame};
    return true;
}

static bool add_jumps_to(struct way_search *search, uint64_t address)
{
    for (size_t i = 0; i < search->code->count; i++) {
        const struct instruction *at = &search->code->instructions[i];

        if (at->kind == INSTRUCTION_JUMP && at->destination == address &&
            !add_way(search, i, at->taken_when))
            return false;
    }
    return true;
}

static bool trace_result_back(struct result_source *result, const struct instruction *at)
{
    if (!at->is_plain || result->word == NO_REGISTER || at->written_word != result->word)
        return at->is_plain;
    if (!at->has_source)
        return false;

    bool was_narrow = result->is_narrow;
    *result = at->source;
    result->is_narrow |= was_narrow;
    return true;
}

size_t ways_find(const struct function_code *code, size_t index, struct way ways[MAX_WAYS])
{
    struct way_search search = {code, ways, 0, {.word = instruction_register_word(0)}};

    for (size_t left = MAX_BEFORE_RETURN; left-- && index && index != code->body_count; index--) {
        const struct instruction *before = &code->instructions[index - 1];
        size_t count_before = search.count;

        if (!add_jumps_to(&search, code->instructions[index].address))
            return 0;
        if (before->kind == INSTRUCTION_JUMP && before->is_conditional)
            return add_way(&search, index - 1, ~before->taken_when) ? search.count : 0;
        if (!exits_falls_through(before))
            /* Code that no jump leads to is padding, or is entered in some way that we cannot see.
             */
            return search.count > count_before ||
                           code->instructions[index].kind == INSTRUCTION_PADDING
                       ? search.count
                       : 0;
        if (!trace_result_back(&search.result, before))
            return 0;
    }
    return 0;
}

#include "stacksample/memory/results.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"
#include "core/util.h"
#include "probes/exits.h"
#include "symbols/arch.h"
#include "symbols/contents.h"

#define MAX_FUNCTIONS 256
#define MAX_FOLLOWED 8192
#define LONGEST_INSTRUCTION_BYTES 15
#define RESULT_REGISTER 0

struct result_search {
    struct result_sites *list;
    struct instruction_decoder *decoder;
    struct object *object;
    bool needs_returns;
    int error;
};

static void append(struct result_search *search, const struct instruction *at, uint32_t taken_when,
                   uint8_t result_word, struct frame_state frame)
{
    struct result_sites *list = search->list;
    unsigned base = frame.base == FRAME_BASE_FP ? ARCH_NATIVE->fp : ARCH_NATIVE->sp;
    struct placed_site added = {at->address,
                                {.taken_when = taken_when,
                                 .sp_offset = (int32_t)frame.offset,
                                 .role = MEMORY_RESULT,
                                 .base = instruction_register_word(base),
                                 .address = result_word,
                                 .is_stepped = !at->is_emulated}};

    for (size_t i = 0; i < list->count; i++) {
        if (list->sites[i].address == at->address && list->sites[i].site.taken_when == taken_when)
            return;
        added.site.shares_trap |= list->sites[i].address == at->address;
    }
    if (ARRAY_RESERVE(list->sites, list->capacity, list->count + 1))
        search->error = -ENOMEM;
    else
        list->sites[list->count++] = added;
}

static void add_return(struct result_search *search, const struct instruction *at)
{
    if (at->can_be_probed)
        append(search, at, SITE_ALWAYS, instruction_register_word(RESULT_REGISTER),
               (struct frame_state){FRAME_BASE_SP, 0});
}

static bool add_inner(struct result_search *search, const struct instruction *at,
                      uint32_t taken_when, uint8_t word)
{
    struct frame_state frame = frame_state_at(search->object, at->address);

    if (!at->can_be_probed || !at->taken_when || frame.offset != (int32_t)frame.offset ||
        (frame.base != FRAME_BASE_SP && frame.base != FRAME_BASE_FP))
        return false;
    append(search, at, taken_when, word, frame);
    return true;
}

static bool falls_through(const struct instruction *at)
{
    return at->kind != INSTRUCTION_RETURN && at->kind != INSTRUCTION_COMPUTED_JUMP &&
           at->kind != INSTRUCTION_SWITCH && (at->kind != INSTRUCTION_JUMP || at->is_conditional);
}

/* Goes back from a return, and probes each way in to the straight code that ends with it. */
static bool add_ways_to(struct result_search *search, const struct function_code *code,
                        size_t index)
{
    uint8_t word = instruction_register_word(RESULT_REGISTER);

    for (;; index--) {
        const struct instruction *at = &code->instructions[index];

        if (!index || index == code->body_count)
            return add_inner(search, at, SITE_ALWAYS, word);

        const struct instruction *before = at - 1;
        bool is_jump = before->kind == INSTRUCTION_JUMP;
        if (falls_through(before) && !is_jump &&
            (!before->is_plain ||
             (before->written_word == word && before->copied_word == NO_REGISTER)))
            return add_inner(search, at, SITE_ALWAYS, word);
        for (const struct instruction *jump = code->instructions;
             jump < code->instructions + code->count; jump++)
            if (jump->kind == INSTRUCTION_JUMP && jump->destination == at->address &&
                !add_inner(search, jump, jump->taken_when, word))
                return false;
        if (!falls_through(before))
            return true;
        if (is_jump)
            return add_inner(search, before, ~before->taken_when, word);
        if (before->written_word == word)
            word = before->copied_word;
    }
}

static void note_function(struct result_search *search, uint64_t address)
{
    struct result_sites *list = search->list;

    for (size_t i = 0; i < list->function_count; i++)
        if (list->functions[i] == address)
            return;
    if (ARRAY_RESERVE(list->functions, list->function_capacity, list->function_count + 1))
        search->error = -ENOMEM;
    else if (list->function_count < MAX_FUNCTIONS)
        list->functions[list->function_count++] = address;
}

static bool decode_at(const struct result_search *search, uint64_t address, struct instruction *at)
{
    for (size_t size_bytes = LONGEST_INSTRUCTION_BYTES; size_bytes; size_bytes--) {
        const uint8_t *bytes = object_code(search->object, address, size_bytes);

        if (bytes)
            return instruction_decode(search->decoder, bytes, size_bytes, address, at);
    }
    return false;
}

static bool is_stub(const struct result_search *search, uint64_t address)
{
    struct instruction at;

    if (!decode_at(search, address, &at) ||
        (at.keeps_registers && !decode_at(search, address + at.size_bytes, &at)))
        return false;
    return at.jumps_through_slot;
}

/*
 * calloc and realloc may end by jumping to memset or memcpy, which return their first argument and
 * are too hot to probe. A C library reaches its own through stubs that have no name.
 */
static bool add_if_filling(struct result_search *search, const struct instruction *jump)
{
    static const char *const names[] = {"memset", "memcpy", "memmove"};
    const char *target = object_plt_target(search->object, jump->destination);
    bool is_filling = !target && is_stub(search, jump->destination);

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        is_filling |= (target && strstr(target, names[i])) ||
                      object_find_export(search->object, names[i]) == jump->destination;
    if (is_filling && jump->can_be_probed)
        append(search, jump, jump->taken_when, argument_word(1),
               (struct frame_state){FRAME_BASE_SP, 0});
    return is_filling;
}

static void add_decoded(struct result_search *search, const struct function_code *code,
                        const uint8_t *kinds)
{
    bool uses_returns = search->needs_returns || !instruction_return_is_stepped;

    /* The ways in to an instruction are not known then. */
    for (size_t i = 0; i < code->count; i++)
        uses_returns |= code->instructions[i].kind == INSTRUCTION_SWITCH ||
                        (code->instructions[i].kind == INSTRUCTION_COMPUTED_JUMP && !kinds[i]);
    for (size_t i = 0; i < code->count; i++) {
        const struct instruction *at = &code->instructions[i];
        size_t count_before = search->list->count;

        if (at->kind == INSTRUCTION_JUMP && kinds[i] & SITE_TAIL && !add_if_filling(search, at))
            note_function(search, at->destination);
        if (at->kind == INSTRUCTION_RETURN && (uses_returns || !add_ways_to(search, code, i))) {
            search->list->count = count_before;
            add_return(search, at);
        }
    }
}

/* For code of no known extent, as in a stripped musl: the returns that its jumps lead to. */
static void add_by_following(struct result_search *search, uint64_t start)
{
    struct table *seen = table_new(sizeof(uint64_t), sizeof(bool));
    uint64_t *ways = malloc(MAX_FOLLOWED * sizeof(*ways));
    size_t way_count = 0;
    struct instruction at;

    if (seen && ways)
        ways[way_count++] = start;
    else
        search->error = -ENOMEM;
    while (way_count && table_count(seen) < MAX_FOLLOWED - 2) {
        uint64_t address = ways[--way_count];
        bool *was_seen = table_insert(seen, &address);

        if (!was_seen || *was_seen || !decode_at(search, address, &at))
            continue;
        *was_seen = true;
        if (at.kind == INSTRUCTION_RETURN)
            add_return(search, &at);
        if (at.kind == INSTRUCTION_JUMP && !add_if_filling(search, &at))
            ways[way_count++] = at.destination;
        /* An instruction that traps need not be followed by code. */
        if (falls_through(&at) && (at.can_be_probed || at.size_bytes > 2))
            ways[way_count++] = address + at.size_bytes;
    }
    table_free(seen);
    free(ways);
}

static struct code_range extent_of(struct object *object, uint64_t address)
{
    struct object_extent extent;
    struct symbol symbol;

    if (object_find_function(object, address, &symbol) && symbol.address == address)
        return (struct code_range){address, symbol.size_bytes};
    if (object_function_extent(object, address, &extent) && extent.start == address)
        return (struct code_range){address, extent.end - address};
    return (struct code_range){0};
}

/* What it leads to in another file is probed in its own right, if it allocates. */
static void add_stub(struct result_search *search, uint64_t address)
{
    const char *target = object_plt_target(search->object, address);
    uint64_t own = target ? object_find_export(search->object, target) : 0;

    if (own)
        note_function(search, own);
}

static void add_function(struct result_search *search, uint64_t address)
{
    struct code_range body = extent_of(search->object, address);
    struct function_code code = {0};

    if (!body.size_bytes ||
        code_decode(&code, search->decoder, search->object, body, (struct code_range){0})) {
        if (is_stub(search, address))
            add_stub(search, address);
        else
            add_by_following(search, address);
        free(code.instructions);
        return;
    }

    uint8_t *kinds = malloc(code.count);
    if (kinds && exits_find(&code, kinds) >= 0)
        add_decoded(search, &code, kinds);
    else
        search->error = -ENOMEM;
    free(kinds);
    free(code.instructions);
}

int result_sites_add(struct result_sites *list, struct instruction_decoder *decoder,
                     struct object *object, uint64_t address, bool needs_returns)
{
    struct result_search search = {list, decoder, object, needs_returns, 0};
    size_t next = list->function_count;

    note_function(&search, address);
    while (!search.error && next < list->function_count)
        add_function(&search, list->functions[next++]);
    return search.error;
}

#include "probes/sites.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/util.h"
#include "probes/exits.h"
#include "probes/returns.h"
#include "probes/ways.h"
#include "symbols/arch.h"
#include "symbols/contents.h"

#define NO_MEMORY "out of memory"
/* What runs before the entry probe is missing from the call's duration. */
#define MAX_BEFORE_ENTRY 12
/* Each way to a return costs a walk over the function, and beside a long one a step is cheap. */
#define MAX_SEARCHED_INSTRUCTIONS 1024

static struct site *append(struct site_list *list, struct site site)
{
    if (ARRAY_RESERVE(list->sites, list->capacity, list->count + 1))
        return NULL;
    list->sites[list->count] = site;
    return &list->sites[list->count++];
}

static const char *add_site(struct site_list *list, const struct function_code *code,
                            const struct instruction *at, unsigned kinds)
{
    if (!at->can_be_probed)
        return kinds & SITE_ENTRY ? "the kernel cannot probe its first instruction"
                                  : "the kernel cannot probe one of its exits";
    if ((kinds & ~SITE_ENTRY) && !at->taken_when)
        return "a probe cannot tell whether one of its exits is taken";

    struct site *site =
        append(list, (struct site){at->address,
                                   at->is_emulated ? TRAP_EMULATED : TRAP_STEPPED,
                                   {.kinds = (uint8_t)kinds,
                                    .taken_when = at->taken_when,
                                    .is_computed = at->kind == INSTRUCTION_COMPUTED_JUMP,
                                    .jump = at->jump}});
    for (size_t i = 0; site && i < ARRAY_LEN(code->parts); i++) {
        uint64_t distance = code->parts[i].address - at->address;

        site->probe.jump.inside[i][0] = (int64_t)distance;
        site->probe.jump.inside[i][1] = (int64_t)(distance + code->parts[i].size_bytes);
    }
    return site ? NULL : NO_MEMORY;
}

/* How many of the first instructions every call runs exactly once, as far as jumps can tell. */
static size_t straight_count(const struct function_code *code, const uint8_t *kinds)
{
    size_t count = code->body_count;

    for (size_t i = 0; i < code->count; i++) {
        const struct instruction *at = &code->instructions[i];
        size_t destination =
            at->kind == INSTRUCTION_JUMP ? code_index_of(code, at->destination) : NOT_IN_CODE;

        if (at->kind == INSTRUCTION_SWITCH || (at->kind == INSTRUCTION_COMPUTED_JUMP && !kinds[i]))
            return 1;
        if (destination && destination < count)
            count = destination;
    }
    return count;
}

/* The instruction for the entry probe. One that is emulated saves a single step. */
static size_t choose_entry(const struct function_code *code, const uint8_t *kinds, unsigned freedom,
                           int32_t *sp_offset)
{
    size_t limit = freedom & SITES_MOVE_ENTRY ? straight_count(code, kinds) : 0;
    bool keeps_registers = true;

    for (size_t i = 0; i < limit && i <= MAX_BEFORE_ENTRY; i++) {
        const struct instruction *at = &code->instructions[i];

        if (at->is_emulated && at->can_be_probed) {
            if (keeps_registers)
                return i;

            struct frame_state frame = frame_state_at(code->object, at->address);
            if (frame.base != FRAME_BASE_SP || frame.offset != (int32_t)frame.offset)
                break;
            *sp_offset = (int32_t)frame.offset;
            return i;
        }
        keeps_registers &= at->keeps_registers;
        if (!at->is_brief || (!keeps_registers && (freedom & SITES_KEEP_ARGUMENTS)))
            break;
    }
    return 0;
}

/* After a tail call a uretprobe would fire for a function that has already been shown to end. */
static bool may_use_uretprobe(const struct function_code *code, const uint8_t *kinds,
                              struct instruction_decoder *decoder, unsigned freedom)
{
    unsigned all_kinds = 0;

    for (size_t i = 0; i < code->count; i++)
        all_kinds |= kinds[i];
    if (all_kinds != SITE_RETURN || !instruction_return_is_stepped || object_is_go(code->object) ||
        !code->instructions[0].can_be_probed)
        return false;
    return (freedom & SITES_UNSAFE_URETPROBE) ||
           ((freedom & SITES_SAFE_URETPROBE) && returns_are_private(code, decoder));
}

static const char *add_uretprobe(struct site_list *list, const struct function_code *code)
{
    const char *problem = add_site(list, code, &code->instructions[0], SITE_ENTRY);
    struct site end = {code->parts[0].address,
                       TRAP_URETPROBE,
                       {.kinds = SITE_RETURN,
                        .taken_when = SITE_ALWAYS,
                        .sp_offset = -ARCH_NATIVE->call_pushes_bytes}};

    if (problem)
        return problem;
    list->sites[0].probe.is_hijacked = true;
    return append(list, end) ? NULL : NO_MEMORY;
}

static bool may_move_returns(const struct function_code *code, const uint8_t *kinds,
                             unsigned freedom)
{
    for (size_t i = 0; i < code->count; i++)
        if (code->instructions[i].kind == INSTRUCTION_SWITCH ||
            (code->instructions[i].kind == INSTRUCTION_COMPUTED_JUMP &&
             (!kinds[i] || !code->instructions[i].jumps_through_slot)) ||
            kinds[i] == SITE_REPEAT)
            return false;
    return (freedom & SITES_MOVE_RETURNS) && instruction_return_is_stepped &&
           code->count <= MAX_SEARCHED_INSTRUCTIONS;
}

/* A jump has one probe, which may be the entry's too unless that has values to capture. */
static bool are_free(const struct way *ways, size_t count, const uint8_t *kinds, unsigned freedom)
{
    for (size_t i = 0; i < count; i++)
        if (kinds[ways[i].index] & ~(freedom & SITES_KEEP_ARGUMENTS ? 0 : SITE_ENTRY))
            return false;
    return count;
}

/* Marks the jumps in `kinds`, and keeps each one's way under its index. */
static void move_returns(const struct function_code *code, uint8_t *kinds, unsigned freedom,
                         struct way *chosen)
{
    for (size_t i = 0; i < code->count; i++) {
        struct way ways[MAX_WAYS];
        size_t count = kinds[i] == SITE_RETURN && code->instructions[i].kind == INSTRUCTION_RETURN
                           ? ways_find(code, i, ways)
                           : 0;

        if (!are_free(ways, count, kinds, freedom))
            continue;
        kinds[i] = 0;
        while (count--) {
            kinds[ways[count].index] |= SITE_RETURN;
            chosen[ways[count].index] = ways[count];
        }
    }
}

static void make_early(struct probe_site *probe, const struct way *way)
{
    probe->is_early = true;
    probe->taken_when = way->taken_when;
    probe->result = way->result;
    probe->sp_offset = (int32_t)way->frame.offset;
    probe->counts_from_fp = way->frame.base == FRAME_BASE_FP;
}

static const char *choose_sites(struct site_list *list, const struct function_code *code,
                                uint8_t *kinds, struct instruction_decoder *decoder,
                                unsigned freedom)
{
    int unseen_count = exits_find(code, kinds);
    const char *problem = NULL;
    int32_t sp_offset = 0;

    if (unseen_count < 0)
        return NO_MEMORY;

    size_t entry = choose_entry(code, kinds, freedom, &sp_offset);
    /* A uretprobe must be on the first instruction, where it may cost the step that it saves. */
    if (!entry && !kinds[0] && !unseen_count && may_use_uretprobe(code, kinds, decoder, freedom))
        return add_uretprobe(list, code);

    struct way *ways = !unseen_count && may_move_returns(code, kinds, freedom)
                           ? calloc(code->count, sizeof(*ways))
                           : NULL;
    kinds[entry] |= SITE_ENTRY;
    if (ways)
        move_returns(code, kinds, freedom, ways);
    for (size_t i = entry; !problem && i < code->count; i++) {
        problem = kinds[i] ? add_site(list, code, &code->instructions[i], kinds[i]) : NULL;
        if (!problem && i == entry)
            list->sites[0].probe.sp_offset = sp_offset;
        if (!problem && ways && ways[i].taken_when)
            make_early(&list->sites[list->count - 1].probe, &ways[i]);
    }
    free(ways);
    return problem;
}

static struct code_range range_of(const struct symbol *symbol)
{
    return symbol ? (struct code_range){symbol->address, symbol->size_bytes}
                  : (struct code_range){0};
}

const char *sites_find(struct instruction_decoder *decoder, struct object *object,
                       const struct symbol *symbol, const struct symbol *cold, unsigned freedom,
                       struct site_list *list)
{
    struct function_code code = {0};

    list->count = 0;
    if (object_machine(object) != instruction_machine)
        return "only this machine's 64-bit code can be probed";
    if (symbol->is_indirect)
        return "it only chooses among versions for different CPUs; name those";

    struct code_range body = range_of(symbol);
    struct object_extent extent;
    if (!body.size_bytes && object_function_extent(object, body.address, &extent) &&
        extent.start == body.address)
        body.size_bytes = extent.end - extent.start;

    const char *problem = code_decode(&code, decoder, object, body, range_of(cold));
    uint8_t *kinds = problem ? NULL : malloc(code.count);
    if (!problem)
        problem = kinds ? choose_sites(list, &code, kinds, decoder, freedom) : NO_MEMORY;
    free(kinds);
    free(code.instructions);
    return problem;
}

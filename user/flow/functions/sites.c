/*
 * A probe in the middle of an instruction would corrupt the program. So the code must decode from
 * its first byte to exactly its last, and every jump within it must land on a boundary found so.
 */
#include "flow/functions/sites.h"

#include <stdlib.h>

#include "core/array.h"

#define NO_MEMORY "out of memory"

enum byte_mark {
    STARTS_INSTRUCTION = 1,
    IS_JUMPED_TO = 2,
};

struct search {
    struct instruction_decoder *decoder;
    struct code_range parts[2];
    uint8_t *marks; /* for each byte of both parts */
    struct site_list *list;
};

static uint8_t *mark_at(const struct search *search, uint64_t address)
{
    const struct code_range *body = &search->parts[0], *cold = &search->parts[1];

    if (address - body->address < body->size_bytes)
        return &search->marks[address - body->address];
    if (address - cold->address < cold->size_bytes)
        return &search->marks[body->size_bytes + address - cold->address];
    return NULL;
}

static unsigned kinds_of(const struct search *search, const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_RETURN)
        return SITE_RETURN;
    if (instruction->kind == INSTRUCTION_COMPUTED_JUMP)
        return SITE_TAIL;
    if (instruction->kind != INSTRUCTION_JUMP)
        return 0;

    uint8_t *mark = mark_at(search, instruction->destination);
    if (!mark)
        return SITE_TAIL;
    *mark |= IS_JUMPED_TO;
    return mark == search->marks ? SITE_REPEAT : 0;
}

static const char *add_site(struct search *search, uint64_t address, unsigned kinds,
                            const struct instruction *instruction)
{
    struct site_list *list = search->list;

    if (!instruction->can_be_probed)
        return kinds & SITE_ENTRY ? "the kernel cannot probe its first instruction"
                                  : "the kernel cannot probe one of its exits";
    if ((kinds & ~SITE_ENTRY) && !instruction->taken_when)
        return "a probe cannot tell whether one of its exits is taken";
    if (ARRAY_RESERVE(list->sites, list->capacity, list->count + 1))
        return NO_MEMORY;

    struct site *site = &list->sites[list->count++];
    *site = (struct site){address,
                          instruction->destination,
                          {.kinds = (uint8_t)kinds,
                           .taken_when = instruction->taken_when,
                           .is_computed = instruction->kind == INSTRUCTION_COMPUTED_JUMP,
                           .jump = instruction->jump}};
    for (size_t i = 0; i < 2; i++) {
        uint64_t distance = search->parts[i].address - address;

        site->probe.jump.inside[i][0] = (int64_t)distance;
        site->probe.jump.inside[i][1] = (int64_t)(distance + search->parts[i].size_bytes);
    }
    return NULL;
}

static const char *sweep(struct search *search, const struct code_range *part)
{
    struct instruction instruction;

    for (uint64_t at = 0; at < part->size_bytes; at += instruction.size_bytes) {
        uint64_t address = part->address + at;

        if (!instruction_decode(search->decoder, part->code + at, part->size_bytes - at, address,
                                &instruction))
            return "it holds data, or an instruction that cannot be decoded";
        *mark_at(search, address) |= STARTS_INSTRUCTION;

        unsigned kinds =
            kinds_of(search, &instruction) | (address == search->parts[0].address ? SITE_ENTRY : 0);
        const char *problem = kinds ? add_site(search, address, kinds, &instruction) : NULL;
        if (problem)
            return problem;
    }
    return NULL;
}

/* glibc jumps over a lock prefix when it has one thread, which is no sign of a wrong decoding. */
static bool skips_a_prefix(const struct search *search, uint64_t at)
{
    return at && at < search->parts[0].size_bytes && (search->marks[at - 1] & STARTS_INSTRUCTION) &&
           search->parts[0].code[at - 1] == 0xf0;
}

const char *sites_find(struct instruction_decoder *decoder, struct code_range body,
                       struct code_range cold, struct site_list *list)
{
    uint64_t size_bytes = body.size_bytes + cold.size_bytes;

    list->count = 0;
    if (!body.size_bytes)
        return "its symbol has no size";
    if (!body.code || (cold.size_bytes && !cold.code))
        return "its code is not in the file";

    struct search search = {decoder, {body, cold}, calloc(size_bytes, 1), list};
    const char *problem = search.marks ? sweep(&search, &body) : NO_MEMORY;
    if (!problem)
        problem = sweep(&search, &cold);
    for (uint64_t at = 0; !problem && at < size_bytes; at++)
        if (search.marks[at] == IS_JUMPED_TO && !skips_a_prefix(&search, at))
            problem = "it jumps into the middle of an instruction";
    free(search.marks);
    return problem;
}

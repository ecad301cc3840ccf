#include "runtimes/heap/loops.h"

#include <string.h>

#include "core/util.h"

#define MAX_LOOP_BYTES MIB
#define MAX_CANDIDATES 32
#define BRANCH_BYTES 6

struct part_candidate {
    struct object_extent extent;
    unsigned branches;
};

static bool holds(struct object_extent extent, uint64_t address)
{
    return address >= extent.start && address < extent.end;
}

/* Where the x86 conditional branch with a 32-bit offset at `code` leads, or 0 if it is none. */
static uint64_t branch_target(const uint8_t *code, uint64_t address)
{
    int32_t offset;

    if (code[0] != 0x0f || (code[1] & 0xf0) != 0x80)
        return 0;
    memcpy(&offset, code + 2, sizeof(offset));
    return address + BRANCH_BYTES + (uint64_t)(int64_t)offset;
}

static void count_branch(struct part_candidate *candidates, struct object_extent extent)
{
    for (size_t i = 0; i < MAX_CANDIDATES; i++) {
        if (!candidates[i].branches || candidates[i].extent.start == extent.start) {
            candidates[i].extent = extent;
            candidates[i].branches++;
            return;
        }
    }
}

/*
 * Only its own other part has a function branch into its middle. Bytes can look like a branch by
 * chance, so it takes two, and the most win.
 */
static bool find_other_part(const struct object *object, struct object_extent part,
                            struct object_extent *other)
{
    struct part_candidate candidates[MAX_CANDIDATES] = {0}, best = {0};
    uint64_t size_bytes = min_u64(part.end - part.start, MAX_LOOP_BYTES);
    const uint8_t *code = object_code(object, part.start, size_bytes);

    if (!code || object_machine(object) != EM_X86_64)
        return false;
    for (uint64_t at = 0; at + BRANCH_BYTES <= size_bytes; at++) {
        uint64_t target = branch_target(code + at, part.start + at);
        struct object_extent extent;

        if (target && !holds(part, target) && object_function_extent(object, target, &extent) &&
            target != extent.start)
            count_branch(candidates, extent);
    }
    for (size_t i = 0; i < MAX_CANDIDATES; i++)
        best = candidates[i].branches > best.branches ? candidates[i] : best;
    *other = best.extent;
    return best.branches >= 2;
}

void heap_loops_add(struct heap_loops *loops, const struct object *object, uint64_t address)
{
    struct object_extent part;

    if (loops->count + 2 > HEAP_MAX_LOOP_PARTS || heap_loops_hold(loops, address) ||
        !object_function_extent(object, address, &part))
        return;
    loops->parts[loops->count++] = part;
    loops->count += find_other_part(object, part, &loops->parts[loops->count]);
}

bool heap_loops_add_export(struct heap_loops *loops, struct object *object, const char *name)
{
    uint64_t address = object_find_export(object, name);

    if (address)
        heap_loops_add(loops, object, address);
    return address && heap_loops_hold(loops, address);
}

bool heap_loops_hold(const struct heap_loops *loops, uint64_t address)
{
    for (size_t i = 0; i < loops->count; i++)
        if (holds(loops->parts[i], address))
            return true;
    return false;
}

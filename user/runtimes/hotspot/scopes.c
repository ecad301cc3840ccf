/*
 * The methods that are inlined at an address. Unless it has -XX:+DebugNonSafepoints, the JVM
 * describes only calls and safepoints. Between two of them we give the frames that both have.
 */
#include "runtimes/hotspot/hotspot.h"

#define MAX_SCOPES 128
#define MAX_BRANCHES 48
#define NO_POINT UINT64_MAX

struct hotspot_debug_data {
    struct hotspot_range pcs;
    uint64_t scopes, metadata;
};

static struct hotspot_debug_data find_debug_data(const struct hotspot_layout *layout,
                                                 struct peek *peek, uint64_t blob)
{
    bool is_apart = layout->code_immutable_data.size_bytes;
    uint64_t origin = is_apart ? hotspot_get(peek, blob, layout->code_immutable_data) : blob;
    struct hotspot_debug_data data = {.scopes =
                                          hotspot_address(peek, blob, layout->code_scopes, origin)};

    data.pcs.start = hotspot_address(peek, blob, layout->code_pcs, origin);
    data.pcs.end =
        is_apart ? data.scopes : hotspot_address(peek, blob, layout->code_dependencies, origin);
    if (layout->blob_mutable_data.size_bytes)
        data.metadata = hotspot_get(peek, blob, layout->blob_mutable_data) +
                        hotspot_get(peek, blob, layout->blob_relocation_size);
    else
        data.metadata =
            hotspot_address(peek, blob, layout->code_metadata,
                            is_apart ? hotspot_address(peek, blob, layout->blob_data, blob) : blob);
    return data;
}

/* One method's described points, which are numbered in the order of their addresses. */
struct hotspot_points {
    struct hotspot *vm;
    struct peek *peek;
    struct hotspot_debug_data data;
    uint64_t code, own_method, stride, count;
};

/* Innermost first. */
struct hotspot_chain {
    size_t count;
    struct {
        uint64_t method;
        int32_t index;
    } calls[MAX_SCOPES];
};

static uint64_t field_of(const struct hotspot_points *points, uint64_t point,
                         struct hotspot_field field)
{
    return hotspot_get(points->peek, points->data.pcs.start + point * points->stride, field);
}

static uint64_t address_of(const struct hotspot_points *points, uint64_t point)
{
    return points->code + field_of(points, point, points->vm->layout->pc_offset);
}

/* The first at or after an address. The list begins and ends with one that describes nothing. */
static uint64_t point_from(const struct hotspot_points *points, uint64_t address)
{
    uint64_t low = 0;

    for (uint64_t high = points->count; low < high && !points->peek->error;) {
        uint64_t middle = low + (high - low) / 2;

        if (address_of(points, middle) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Just the method itself, with no line, if nothing is described. */
static void read_chain(const struct hotspot_points *points, uint64_t point,
                       struct hotspot_chain *chain)
{
    const struct hotspot_layout *layout = points->vm->layout;
    uint32_t next = point < points->count ? (uint32_t)field_of(points, point, layout->pc_scope) : 0;

    chain->calls[0].method = points->own_method;
    chain->calls[0].index = HOTSPOT_NO_INDEX;
    for (chain->count = 0; next && peek_expect(points->peek, chain->count < MAX_SCOPES);) {
        struct hotspot_stream stream = {points->peek, points->data.scopes + next, layout->version};

        next = hotspot_stream_next(&stream);
        chain->calls[chain->count].method = peek_word(
            points->peek, points->data.metadata +
                              (hotspot_stream_next(&stream) - UINT64_C(1)) * sizeof(uint64_t));
        chain->calls[chain->count++].index = (int32_t)(hotspot_stream_next(&stream) - 1);
    }
    chain->count += !chain->count;
    peek_expect(points->peek, chain->calls[chain->count - 1].method == points->own_method);
}

/* The points that a thread passes before and after `pc`. It goes round loops, and takes no other
 * branch. */
static void find_neighbours(const struct hotspot_points *points, struct hotspot_range blob,
                            uint64_t pc, uint64_t *before, uint64_t *after)
{
    struct branch branch;
    uint64_t at = pc;

    *before = point_from(points, pc) - 1;
    *after = NO_POINT;
    for (int i = 0;
         i < MAX_BRANCHES && hotspot_range_holds(blob, at) &&
         hotspot_find_branch(points->peek->memory, (struct hotspot_range){at, blob.end}, &branch);
         i++, at = branch.may_fall_through ? branch.end : branch.target) {
        uint64_t first = point_from(points, at), end = point_from(points, branch.end);

        if (*after == NO_POINT && first < end)
            *after = first;
        if (branch.target > pc || branch.end <= pc || !hotspot_range_holds(blob, branch.target))
            continue;
        first = point_from(points, branch.target);
        if (first == end)
            continue;
        if (*after == NO_POINT)
            *after = first;
        if (*before < first)
            *before = end - 1;
        return;
    }
}

/* How many of the outer frames are the same calls. */
static size_t count_common(const struct hotspot_chain *a, const struct hotspot_chain *b)
{
    size_t count = 1;

    while (count < min_u64(a->count, b->count) &&
           a->calls[a->count - count].index == b->calls[b->count - count].index &&
           a->calls[a->count - count - 1].method == b->calls[b->count - count - 1].method)
        count++;
    return count;
}

uint32_t hotspot_read_scopes(struct hotspot *vm, struct peek *peek, struct hotspot_range blob,
                             uint64_t pc)
{
    const struct hotspot_layout *layout = vm->layout;
    struct hotspot_points points = {
        .vm = vm,
        .peek = peek,
        .data = find_debug_data(layout, peek, blob.start),
        .code = hotspot_address(peek, blob.start, layout->blob_code, blob.start),
        .own_method = hotspot_get(peek, blob.start, layout->code_method),
        .stride = max_u64(layout->pc_bytes.at, 1)};
    struct hotspot_scope scopes[MAX_SCOPES];
    struct hotspot_chain chain, other;
    struct hotspot_method method;

    points.count = (points.data.pcs.end - points.data.pcs.start) / points.stride;

    uint64_t after = pc ? point_from(&points, pc) : NO_POINT, before = after;
    if (after < points.count && address_of(&points, after) != pc && !layout->describes_all_code)
        find_neighbours(&points, blob, pc, &before, &after);
    read_chain(&points, after, &chain);
    read_chain(&points, before, &other);

    size_t count = count_common(&chain, &other);
    for (size_t i = 0, at = chain.count - count; i < count; i++, at++)
        if (peek_expect(peek, hotspot_method_find(vm, chain.calls[at].method, &method)))
            scopes[i] = hotspot_method_scope(vm, &method, chain.calls[at].index);
    return peek->error ? 0 : intern_bytes(vm->memo.kept, scopes, count * sizeof(scopes[0]));
}

/* From an address in the code cache to its blob, its frame's size and the methods inlined there. */
#include <errno.h>

#include "runtimes/hotspot/hotspot.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 4096
#define MAX_FRAME_WORDS (1 << 20)
#define MAX_SCOPES 128
#define MAX_SKIPPED_PCS 16
#define BLOB_NAME_BYTES 96

static const struct hotspot_heap *heap_of(const struct hotspot_layout *layout, uint64_t pc)
{
    for (size_t i = 0; i < layout->heap_count; i++)
        if (hotspot_range_holds(layout->heaps[i].range, pc))
            return &layout->heaps[i];
    return NULL;
}

bool hotspot_is_in_code_cache(const struct hotspot_layout *layout, uint64_t pc)
{
    return heap_of(layout, pc);
}

/* Each byte of the segment map says how far back to look for the start of the block. */
static struct hotspot_range find_blob(const struct hotspot_layout *layout, struct peek *peek,
                                      uint64_t pc)
{
    const struct hotspot_heap *heap = heap_of(layout, pc);
    uint64_t back = FREE_SEGMENT;

    if (!peek_expect(peek, heap))
        return (struct hotspot_range){0};

    uint64_t segment = (pc - heap->range.start) >> heap->segment_shift;
    for (int i = 0; i < MAX_SEGMENT_HOPS && back; i++, segment -= back) {
        back = peek_number(peek, heap->segment_map + segment, 1);
        if (back == FREE_SEGMENT || back > segment)
            break;
    }

    uint64_t block = heap->range.start + (segment << heap->segment_shift);
    uint64_t start = block + layout->block_bytes.at;
    struct hotspot_range blob = {start, start + hotspot_get(peek, start, layout->blob_size)};
    peek_expect(peek, !back && hotspot_get(peek, block, layout->block_is_used) &&
                          hotspot_range_holds(blob, pc));
    return blob;
}

/* Versions differ in which places they keep as addresses, and which as offsets from `origin`. */
static uint64_t place(struct peek *peek, uint64_t blob, struct hotspot_field field, uint64_t origin)
{
    return hotspot_get(peek, blob, field) + (field.size_bytes < sizeof(uint64_t) ? origin : 0);
}

struct hotspot_debug_data {
    struct hotspot_range pcs;
    uint64_t scopes, metadata;
};

static struct hotspot_debug_data find_debug_data(const struct hotspot_layout *layout,
                                                 struct peek *peek, uint64_t blob)
{
    bool is_apart = layout->code_immutable_data.size_bytes;
    uint64_t origin = is_apart ? hotspot_get(peek, blob, layout->code_immutable_data) : blob;
    struct hotspot_debug_data data = {.scopes = place(peek, blob, layout->code_scopes, origin)};

    data.pcs.start = place(peek, blob, layout->code_pcs, origin);
    data.pcs.end = is_apart ? data.scopes : place(peek, blob, layout->code_dependencies, origin);
    if (layout->blob_mutable_data.size_bytes)
        data.metadata = hotspot_get(peek, blob, layout->blob_mutable_data) +
                        hotspot_get(peek, blob, layout->blob_relocation_size);
    else
        data.metadata = place(peek, blob, layout->code_metadata,
                              is_apart ? place(peek, blob, layout->blob_data, blob) : blob);
    return data;
}

/*
 * The scope of the first described instruction that ends at or after `offset`, or 0. Unless the JVM
 * runs with -XX:+DebugNonSafepoints, only calls and safepoints are described.
 */
static uint32_t find_scope(const struct hotspot_layout *layout, struct peek *peek,
                           struct hotspot_range pcs, int64_t offset)
{
    uint64_t stride = max_u64(layout->pc_bytes.at, 1), count = (pcs.end - pcs.start) / stride;
    uint64_t low = 0, scope = 0;

    for (uint64_t high = count; low < high && !peek->error;) {
        uint64_t middle = low + (high - low) / 2;

        if ((int64_t)hotspot_get(peek, pcs.start + middle * stride, layout->pc_offset) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    for (uint64_t at = low; at < min_u64(count, low + MAX_SKIPPED_PCS) && !scope; at++)
        scope = hotspot_get(peek, pcs.start + at * stride, layout->pc_scope);
    return (uint32_t)scope;
}

static void add_scope(struct hotspot *vm, struct peek *peek, uint64_t address, int32_t index,
                      struct hotspot_scope *scope)
{
    struct hotspot_method method;

    if (peek_expect(peek, hotspot_method_find(vm, address, &method)))
        *scope = hotspot_method_scope(vm, &method, index);
}

/* `offset` is negative where the method itself is all that can be running. */
static uint32_t read_scopes(struct hotspot *vm, struct peek *peek, uint64_t blob, int64_t offset)
{
    const struct hotspot_layout *layout = vm->layout;
    struct hotspot_debug_data data = find_debug_data(layout, peek, blob);
    uint64_t own_method = hotspot_get(peek, blob, layout->code_method), method = own_method;
    uint32_t next = offset < 0 ? 0 : find_scope(layout, peek, data.pcs, offset);
    struct hotspot_scope scopes[MAX_SCOPES] = {0};
    size_t count = 0;

    if (!next) {
        add_scope(vm, peek, own_method, 0, &scopes[count++]);
        scopes[0].line = 0;
    }
    while (next && peek_expect(peek, count < MAX_SCOPES)) {
        struct hotspot_stream stream = {peek, data.scopes + next, layout->version};

        next = hotspot_stream_next(&stream);
        method = peek_word(peek, data.metadata +
                                     (hotspot_stream_next(&stream) - UINT64_C(1)) * sizeof(method));
        add_scope(vm, peek, method, (int32_t)(hotspot_stream_next(&stream) - 1), &scopes[count++]);
    }
    return peek_expect(peek, method == own_method)
               ? intern_bytes(vm->memo.kept, scopes, count * sizeof(scopes[0]))
               : 0;
}

static void read_compiled(struct hotspot *vm, struct peek *peek, uint64_t pc, bool was_interrupted,
                          struct hotspot_site *site)
{
    const struct hotspot_layout *layout = vm->layout;
    uint64_t blob = site->blob.start, code = place(peek, blob, layout->blob_code, blob);
    uint32_t whole_bytes = site->frame_bytes;

    site->compile_id = (uint32_t)hotspot_get(peek, blob, layout->code_id);
    if (!was_interrupted && (pc == place(peek, blob, layout->code_deopt, blob) ||
                             pc == place(peek, blob, layout->code_handle_deopt, blob))) {
        site->kind = HOTSPOT_DEOPTIMISED;
        site->original_pc_offset = (int32_t)hotspot_get(peek, blob, layout->code_original_pc);
        return;
    }
    site->kind = HOTSPOT_COMPILED;
    if (was_interrupted)
        hotspot_read_frame_state(
            peek, pc,
            &(struct hotspot_body){place(peek, blob, layout->code_entry, code),
                                   place(peek, blob, layout->blob_frame_complete, code),
                                   place(peek, blob, layout->code_stubs, blob)},
            site);
    site->scopes =
        read_scopes(vm, peek, blob, site->frame_bytes == whole_bytes ? (int64_t)(pc - code) : -1);
    peek_expect(peek, site->scopes);
}

static void read_stub(struct hotspot *vm, const char *name, bool was_interrupted,
                      struct hotspot_site *site)
{
    static const char *const dispatchers[] = {"vtable chunks", "adapters", "InlineCacheBuffer"};
    struct hotspot_scope scope = {.name = intern_string(vm->memo.kept, name)};

    site->kind = strcmp(name, "SafepointBlob") != 0 ? HOTSPOT_STUB : HOTSPOT_SAFEPOINT;
    for (size_t i = 0; i < ARRAY_LEN(dispatchers); i++)
        if (strstr(name, dispatchers[i]))
            site->kind = HOTSPOT_DISPATCH;
    /* A stub's size of frame holds only where it calls the JVM. */
    if (was_interrupted)
        site->frame_bytes = 0;
    site->scopes = intern_bytes(vm->memo.kept, &scope, sizeof(scope));
}

static void read_site(struct hotspot *vm, struct peek *peek, uint64_t pc, bool was_interrupted,
                      struct hotspot_site *site)
{
    const struct hotspot_layout *layout = vm->layout;
    char name[BLOB_NAME_BYTES];

    *site = (struct hotspot_site){.blob = find_blob(layout, peek, pc), .has_saved_fp = true};

    uint64_t words = hotspot_get(peek, site->blob.start, layout->blob_frame_words);
    site->frame_bytes = words < MAX_FRAME_WORDS ? (uint32_t)(words * sizeof(uint64_t)) : 0;
    peek_string(peek, hotspot_get(peek, site->blob.start, layout->blob_name), name, sizeof(name));
    if (!was_interrupted)
        hotspot_read_call(peek, pc, site);
    if (peek->error)
        return;
    if (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"))
        read_compiled(vm, peek, pc, was_interrupted, site);
    else
        read_stub(vm, name, was_interrupted, site);
}

/* Any address may be interrupted in whatever took the code's place, so that is always checked. */
static bool is_still_true(struct hotspot *vm, struct hotspot_site *site, bool was_interrupted)
{
    struct peek peek = {.memory = &vm->target->memory};

    if (memo_is_fresh(&vm->memo, site->checked_ns) && !(was_interrupted && site->compile_id))
        return true;

    uint32_t id = (uint32_t)hotspot_get(&peek, site->blob.start, vm->layout->code_id);
    site->checked_ns = vm->memo.now_ns;
    return peek.error == -ESRCH || (id && id == site->compile_id);
}

bool hotspot_site_find(struct hotspot *vm, uint64_t pc, bool was_interrupted,
                       struct hotspot_site *site)
{
    uint64_t key = pc << 1 | was_interrupted;
    struct hotspot_site *known = table_find(vm->memo.tables[HOTSPOT_SITES], &key);
    struct peek peek = {.memory = &vm->target->memory};

    if (known && is_still_true(vm, known, was_interrupted)) {
        *site = *known;
        return true;
    }
    read_site(vm, &peek, pc, was_interrupted, site);
    site->checked_ns = vm->memo.now_ns;
    if (peek.error) {
        table_remove(vm->memo.tables[HOTSPOT_SITES], &key);
        return false;
    }
    known = table_insert(vm->memo.tables[HOTSPOT_SITES], &key);
    if (known)
        *known = *site;
    return true;
}

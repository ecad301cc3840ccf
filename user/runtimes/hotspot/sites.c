/* From an address in the code cache to its blob and the size of its frame. */
#include <errno.h>

#include "runtimes/hotspot/hotspot.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 4096
#define MAX_FRAME_WORDS (1 << 20)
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

static void read_compiled(struct hotspot *vm, struct peek *peek, uint64_t pc, bool was_interrupted,
                          struct hotspot_site *site)
{
    const struct hotspot_layout *layout = vm->layout;
    uint64_t blob = site->blob.start, code = hotspot_address(peek, blob, layout->blob_code, blob);
    uint32_t whole_bytes = site->frame_bytes;

    site->compile_id = (uint32_t)hotspot_get(peek, blob, layout->code_id);
    if (!was_interrupted && (pc == hotspot_address(peek, blob, layout->code_deopt, blob) ||
                             pc == hotspot_address(peek, blob, layout->code_handle_deopt, blob))) {
        site->kind = HOTSPOT_DEOPTIMISED;
        site->original_pc_offset = (int32_t)hotspot_get(peek, blob, layout->code_original_pc);
        return;
    }
    site->kind = HOTSPOT_COMPILED;
    if (was_interrupted)
        hotspot_read_frame_state(
            peek, pc,
            &(struct hotspot_body){hotspot_address(peek, blob, layout->code_entry, code),
                                   hotspot_address(peek, blob, layout->blob_frame_complete, code),
                                   hotspot_address(peek, blob, layout->code_stubs, blob)},
            site);
    site->scopes =
        hotspot_read_scopes(vm, peek, site->blob, site->frame_bytes == whole_bytes ? pc : 0);
    peek_expect(peek, site->scopes);
}

static void read_stub(struct hotspot *vm, const char *name, bool was_interrupted,
                      struct hotspot_site *site)
{
    static const char *const dispatchers[] = {"vtable chunks", "adapters", "InlineCacheBuffer",
                                              "unwind_exception"};
    struct hotspot_scope scope = {.name = intern_string(vm->memo.kept, name)};

    site->kind = strcmp(name, "SafepointBlob") != 0 ? HOTSPOT_STUB : HOTSPOT_SAFEPOINT;
    for (size_t i = 0; i < ARRAY_LEN(dispatchers); i++)
        if (strstr(name, dispatchers[i]))
            site->kind = HOTSPOT_DISPATCH;
    if (!was_interrupted && !site->follows_call && strstr(name, "continuation"))
        site->kind = HOTSPOT_BARRIER;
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

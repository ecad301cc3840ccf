#include "runtimes/hotspot/layout.h"

#include <errno.h>
#include <stdio.h>

#define MAX_CODELETS 1024
#define ENTRY_DESCRIPTION "method entry point"
#define ROUTINE_PREFIX "StubRoutines::_"

/* Returns the first that is needed and missing, or NULL. */
static const char *find_fields(struct hotspot_layout *layout, const struct vmstructs *structs)
{
#define NEED(member, names) {&layout->member, names, true},
#define OTHER(member, names) {&layout->member, names, false},
    const struct {
        struct hotspot_field *field;
        const char *names;
        bool is_needed;
    } rows[] = {HOTSPOT_FIELDS(NEED, OTHER)};

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        *rows[i].field = vmstructs_find(structs, rows[i].names);
        if (rows[i].is_needed && !rows[i].field->size_bytes)
            return rows[i].names;
    }
    if (!layout->code_metadata.size_bytes && !layout->blob_mutable_data.size_bytes)
        return "nmethod::_metadata_offset";
    if (!layout->code_dependencies.size_bytes && !layout->code_immutable_data.size_bytes)
        return "nmethod::_immutable_data";
    return layout->heaps_list.size_bytes || layout->only_heap.size_bytes ? NULL
                                                                         : "CodeCache::_heaps";
}

static void find_routines(struct hotspot_layout *layout, const struct vmstructs *structs)
{
    const char *name;

    for (uint32_t i = 1; (name = vmstructs_name(structs, i)); i++) {
        if (strncmp(name, ROUTINE_PREFIX, strlen(ROUTINE_PREFIX)) != 0 ||
            layout->routine_count == HOTSPOT_MAX_ROUTINES)
            continue;

        struct hotspot_routine *routine = &layout->routines[layout->routine_count++];
        routine->variable = vmstructs_find(structs, name).at;
        snprintf(routine->name, sizeof(routine->name), "%s", name + strlen(ROUTINE_PREFIX));
    }
}

static void add_heap(struct hotspot_layout *layout, struct peek *peek, uint64_t heap)
{
    uint64_t memory = heap + layout->heap_memory.at;
    uint64_t shift = hotspot_get(peek, heap, layout->heap_segment_shift);

    peek_expect(peek, shift < 16);
    layout->heaps[layout->heap_count++] = (struct hotspot_heap){
        {hotspot_get(peek, memory, layout->space_low),
         hotspot_get(peek, memory, layout->space_high)},
        hotspot_get(peek, heap + layout->heap_segment_map.at, layout->space_low),
        (unsigned)shift};
}

static void read_heaps(struct hotspot_layout *layout, struct peek *peek)
{
    if (layout->only_heap.size_bytes) {
        add_heap(layout, peek, hotspot_get(peek, 0, layout->only_heap));
        return;
    }

    uint64_t list = hotspot_get(peek, 0, layout->heaps_list);
    uint64_t count = hotspot_get(peek, list, layout->list_length);
    uint64_t data = hotspot_get(peek, list, layout->list_data);
    for (uint64_t i = 0; i < min_u64(count, HOTSPOT_MAX_HEAPS); i++)
        add_heap(layout, peek, peek_word(peek, data + i * sizeof(uint64_t)));
}

static void read_interpreter(struct hotspot_layout *layout, struct peek *peek)
{
    uint64_t queue = hotspot_get(peek, 0, layout->interpreter);
    uint64_t buffer = hotspot_get(peek, queue, layout->queue_buffer);
    uint64_t codelet = buffer + hotspot_get(peek, queue, layout->queue_begin);
    char text[sizeof(ENTRY_DESCRIPTION)];

    layout->interpreter_code =
        (struct hotspot_range){codelet, buffer + hotspot_get(peek, queue, layout->queue_end)};
    for (int i = 0; i < MAX_CODELETS && codelet < layout->interpreter_code.end; i++) {
        uint64_t end = codelet + hotspot_get(peek, codelet, layout->codelet_size);
        uint64_t description = hotspot_get(peek, codelet, layout->codelet_description);

        if (description && layout->entry_count < HOTSPOT_MAX_ENTRIES &&
            !strcmp(peek_string(peek, description, text, sizeof(text)), ENTRY_DESCRIPTION))
            layout->entries[layout->entry_count++] = (struct hotspot_range){codelet, end};
        codelet = end;
    }
}

static int read_with(struct hotspot_layout *layout, struct peek *peek,
                     const struct vmstructs *structs, const char **missing)
{
    *missing = find_fields(layout, structs);
    if (*missing)
        return -ENOTSUP;
    /* The JVM loads its first classes once the interpreter is complete. */
    if (!hotspot_get(peek, 0, layout->interpreter) ||
        (layout->thread_class.size_bytes && !hotspot_get(peek, 0, layout->thread_class)))
        return peek->error ? peek->error : -EAGAIN;

    /* Until 9 it had a version of its own, 25. */
    layout->version =
        layout->only_heap.size_bytes ? 8 : (unsigned)hotspot_get(peek, 0, layout->major_version);
    layout->call_stub_return_pc = hotspot_get(peek, 0, layout->call_stub_return);
    layout->compresses_pointers = vmstructs_flag_is_set(structs, peek, "UseCompressedOops");
    layout->describes_all_code = vmstructs_flag_is_set(structs, peek, "DebugNonSafepoints");
    find_routines(layout, structs);
    read_heaps(layout, peek);
    read_interpreter(layout, peek);
    return peek->error;
}

int hotspot_layout_read(struct hotspot_layout *layout, const struct process_memory *memory,
                        struct object *object, uint64_t bias, const char **missing)
{
    struct peek peek = {.memory = memory};
    struct vmstructs *structs = vmstructs_read(&peek, object, bias);
    int error = peek.error ? peek.error : -ENOMEM;

    *layout = (struct hotspot_layout){0};
    if (structs)
        error = read_with(layout, &peek, structs, missing);
    vmstructs_free(structs);
    return error;
}

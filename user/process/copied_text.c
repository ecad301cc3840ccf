/*
 * To get huge pages, some programs put an anonymous copy of their code where the file was mapped.
 * What is left of the file lies beside the copy and says where it would be, and the bytes prove it.
 */
#include "process/tracked.h"
#include "process/tracker.h"

#define FIRST_PAUSE_NS NS_PER_SEC
#define LONGEST_PAUSE_NS (60 * NS_PER_SEC)
#define PAGE_BYTES (4 * KIB)
#define HUGE_PAGE_BYTES (2 * MIB)
#define COMPARED_BYTES 64

struct copy_search {
    struct process *process;
    struct mapping before; /* the last mapping of a file; it ends at 0 if there is none */
    struct mapping copy;   /* code after it that may be a copy; the same */
};

static bool is_copy_at(struct process *process, const struct object *object, uint64_t pc,
                       uint64_t bias)
{
    struct process_memory memory = process_memory_of(process);
    const uint8_t *code = object_code(object, pc - bias, COMPARED_BYTES);
    uint8_t found[COMPARED_BYTES];

    /* Padding proves nothing. */
    return code && memcmp(code, code + 1, COMPARED_BYTES - 1) != 0 &&
           !process_memory_read(&memory, pc, found, sizeof(found)) &&
           !memcmp(code, found, sizeof(found));
}

static bool adopt_if_copy(struct process *process, const struct mapping *copy,
                          struct mapped_file *file, uint64_t bias)
{
    const struct object *object = mapped_file_binary(file)->object;
    uint64_t offset;

    for (uint64_t at = 0; at < copy->end - copy->start; at = at ? 2 * at : PAGE_BYTES) {
        if (!is_copy_at(process, object, copy->start + at, bias) ||
            !object_address_to_offset(object, copy->start + at - bias, &offset))
            continue;
        mapped_file_hold(file);
        tracked_of(process)->has_new_files = true;
        return !space_add(&tracked_of(process)->space,
                          (struct code_region){copy->start, copy->end, offset - at, file, true});
    }
    return false;
}

static bool try_neighbour(struct process *process, const struct mapping *copy,
                          const struct mapping *neighbour)
{
    struct code_region region = {neighbour->start, neighbour->end, neighbour->offset,
                                 mapped_files_get(tracked_of(process)->tracker->files, neighbour),
                                 false};
    uint64_t base = neighbour->start - neighbour->offset;
    /* A linker leaves a page, small or huge, between segments. A fixed program has no bias. */
    uint64_t biases[] = {base, base - PAGE_BYTES, base - 2 * PAGE_BYTES, base - HUGE_PAGE_BYTES, 0};
    bool is_found = false;

    if (!region.file)
        return false;
    tracked_open_region(process, &region);

    const struct binary *binary = mapped_file_binary(region.file);
    if (binary && binary->object && !neighbour->is_data)
        code_region_bias(&region, binary->object, &biases[0]);
    for (size_t i = 0; binary && binary->object && !is_found && i < ARRAY_LEN(biases); i++)
        is_found = adopt_if_copy(process, copy, region.file, biases[i]);
    mapped_file_release(region.file);
    return is_found;
}

static bool lacks_object(const struct process *process, const struct mapping *mapping)
{
    const struct code_region *region = space_find(&tracked_of(process)->space, mapping->start);

    if (mapping->is_data || !region || region->is_no_copy)
        return false;

    const struct binary *binary = region->file ? mapped_file_binary(region->file) : NULL;
    return !binary || !binary->object;
}

static int look_at(void *context, const struct mapping *mapping)
{
    struct copy_search *search = context;

    if (mapping_has_file(mapping) && search->copy.end &&
        mapping->start - search->copy.end <= HUGE_PAGE_BYTES)
        try_neighbour(search->process, &search->copy, mapping);
    search->copy.end = 0;
    if (lacks_object(search->process, mapping) &&
        !(search->before.end && mapping->start - search->before.end <= HUGE_PAGE_BYTES &&
          try_neighbour(search->process, mapping, &search->before)))
        search->copy = *mapping;
    if (mapping_has_file(mapping))
        search->before = *mapping;
    return 0;
}

void tracked_find_copied_text(struct process *process)
{
    struct tracked *tracked = tracked_of(process);
    struct process_memory memory = process_memory_of(process);
    struct out maps = OUT_MEMORY;

    /* A JIT makes new regions all the time, and none of them is a copy. */
    tracked->comparison_pause_ns =
        min_u64(LONGEST_PAUSE_NS, max_u64(FIRST_PAUSE_NS, 2 * tracked->comparison_pause_ns));
    tracked->next_comparison_ns = tracked->tracker->now_ns + tracked->comparison_pause_ns;
    if (!process_memory_read_proc(&memory, "maps", MAPS_MOST_BYTES, &maps) && maps.size_bytes) {
        maps_parse_all((char *)out_string(&maps), look_at,
                       &(struct copy_search){.process = process});
        for (size_t i = 0; i < tracked->space.count; i++)
            tracked->space.regions[i].is_no_copy = true;
    }
    out_free(&maps);
}

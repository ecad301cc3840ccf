#include "symbols/frame_index.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/array.h"
#include "symbols/image.h"

#define MAX_SEGMENTS 64

/* .eh_frame_hdr, in the one encoding that linkers write. Offsets are from its own start. */
struct frame_index {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
};

struct frame_index_entry {
    int32_t function, description;
};

struct frame_description {
    uint32_t size_bytes, common_part;
    int32_t function; /* from this field */
    uint32_t function_bytes;
};

static bool copy(const struct image *image, uint64_t address, void *data, size_t size_bytes)
{
    const uint8_t *bytes = address ? image_data(image, address, size_bytes) : NULL;

    return bytes && memcpy(data, bytes, size_bytes);
}

static uint64_t find_frame_index(const struct image *image)
{
    Elf64_Phdr header;

    for (size_t i = 0; image_segment(image, i, &header); i++)
        if (header.p_type == PT_GNU_EH_FRAME)
            return header.p_vaddr;
    return 0;
}

static int compare_starts(const void *a, const void *b)
{
    const struct object_extent *left = a, *right = b;

    return (left->start > right->start) - (left->start < right->start);
}

void frame_index_make(struct image *image)
{
    /* Each description costs a search of the segments. */
    if (image->header.e_phnum > MAX_SEGMENTS)
        return;

    GElf_Shdr header = {0};
    struct bytes frames =
        find_frame_index(image) ? (struct bytes){0} : image_section(image, ".eh_frame", &header);
    struct frame_description description;
    size_t capacity = 0;

    for (uint64_t at = 0; at + sizeof(description) <= frames.size_bytes;
         at += sizeof(description.size_bytes) + description.size_bytes) {
        memcpy(&description, frames.data + at, sizeof(description));

        uint64_t start = header.sh_addr + at + offsetof(struct frame_description, function) +
                         description.function;
        if (!description.size_bytes)
            break;
        /* With addresses in any other encoding, the function would lie outside the file. */
        if (description.size_bytes < sizeof(description) - sizeof(description.size_bytes) ||
            !description.common_part || !description.function_bytes ||
            !image_data(image, start, description.function_bytes))
            continue;
        if (ARRAY_RESERVE(image->extents, capacity, image->extent_count + 1))
            break;
        image->extents[image->extent_count++] =
            (struct object_extent){start, start + description.function_bytes};
    }
    if (image->extent_count)
        qsort(image->extents, image->extent_count, sizeof(*image->extents), compare_starts);
}

static bool find_in_own_index(const struct image *image, uint64_t address,
                              struct object_extent *extent)
{
    size_t above = ARRAY_FIRST_ABOVE(image->extents, image->extent_count, start, address);

    if (!above || address >= image->extents[above - 1].end)
        return false;
    *extent = image->extents[above - 1];
    return true;
}

bool frame_index_find(const struct image *image, uint64_t address, struct object_extent *extent)
{
    if (image->extent_count)
        return find_in_own_index(image, address, extent);

    uint64_t base = find_frame_index(image);
    struct frame_index index;
    struct frame_index_entry entry, found = {0};
    struct frame_description description;

    if (!copy(image, base, &index, sizeof(index)) || index.count_encoding != DW_EH_PE_udata4 ||
        index.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;

    const uint8_t *entries = image_data(image, base + sizeof(index), index.count * sizeof(entry));
    for (size_t low = 0, high = entries ? index.count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;

        memcpy(&entry, entries + middle * sizeof(entry), sizeof(entry));
        if (base + entry.function <= address) {
            found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }

    uint64_t start = base + found.function, at = base + found.description;
    if (!found.description || !copy(image, at, &description, sizeof(description)) ||
        at + offsetof(struct frame_description, function) + description.function != start ||
        address - start >= description.function_bytes)
        return false;
    *extent = (struct object_extent){start, start + description.function_bytes};
    return true;
}

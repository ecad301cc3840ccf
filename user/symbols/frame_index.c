#include "symbols/frame_index.h"

#include <dwarf.h>

#include "symbols/image.h"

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

bool frame_index_find(const struct image *image, uint64_t address, struct object_extent *extent)
{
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

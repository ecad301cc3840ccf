#include "symbols/contents.h"

#include <dwarf.h>
#include <string.h>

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

bool object_segment(const struct object *object, size_t index, Elf64_Phdr *header)
{
    const struct image *image = object_image(object);
    struct bytes bytes =
        image_range(image, image->header.e_phoff + index * sizeof(*header), sizeof(*header));

    if (image->header.e_ident[EI_CLASS] != ELFCLASS64 || index >= image->header.e_phnum ||
        !bytes.data)
        return false;
    memcpy(header, bytes.data, sizeof(*header));
    return true;
}

const uint8_t *object_data(const struct object *object, uint64_t address, uint64_t size_bytes)
{
    Elf64_Phdr header;

    for (size_t i = 0; object_segment(object, i, &header); i++) {
        uint64_t offset = address - header.p_vaddr;

        if (header.p_type == PT_LOAD && offset < header.p_filesz &&
            size_bytes <= header.p_filesz - offset)
            return image_range(object_image(object), header.p_offset + offset, size_bytes).data;
    }
    return NULL;
}

bool object_copy_data(const struct object *object, uint64_t address, void *data, size_t size_bytes)
{
    const uint8_t *bytes = address ? object_data(object, address, size_bytes) : NULL;

    if (bytes)
        memcpy(data, bytes, size_bytes);
    return bytes;
}

bool object_data_offset(const struct object *object, uint64_t address, uint64_t *offset)
{
    const uint8_t *bytes = address ? object_data(object, address, 1) : NULL;

    if (bytes)
        *offset = (uint64_t)(bytes - object_image(object)->file.data);
    return bytes;
}

bool object_read_export(struct object *object, const char *name, void *data, size_t size_bytes)
{
    return object_copy_data(object, object_find_export(object, name), data, size_bytes);
}

static uint64_t find_frame_index(const struct object *object)
{
    Elf64_Phdr header;

    for (size_t i = 0; object_segment(object, i, &header); i++)
        if (header.p_type == PT_GNU_EH_FRAME)
            return header.p_vaddr;
    return 0;
}

bool object_function_extent(const struct object *object, uint64_t address,
                            struct object_extent *extent)
{
    uint64_t base = find_frame_index(object);
    struct frame_index index;
    struct frame_index_entry entry, found = {0};
    struct frame_description description;

    if (!object_copy_data(object, base, &index, sizeof(index)) ||
        index.count_encoding != DW_EH_PE_udata4 ||
        index.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;

    const uint8_t *entries = object_data(object, base + sizeof(index), index.count * sizeof(entry));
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
    if (!found.description || !object_copy_data(object, at, &description, sizeof(description)) ||
        at + offsetof(struct frame_description, function) + description.function != start ||
        address - start >= description.function_bytes)
        return false;
    *extent = (struct object_extent){start, start + description.function_bytes};
    return true;
}

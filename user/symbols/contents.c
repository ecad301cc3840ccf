#include "symbols/contents.h"

#include <string.h>

#include "symbols/image.h"

/* Callers know the layouts of 64-bit programs only. */
static bool is_wide(const struct object *object)
{
    return object_image(object)->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool object_segment(const struct object *object, size_t index, Elf64_Phdr *header)
{
    return is_wide(object) && image_segment(object_image(object), index, header);
}

const uint8_t *object_data(const struct object *object, uint64_t address, uint64_t size_bytes)
{
    return is_wide(object) ? image_data(object_image(object), address, size_bytes) : NULL;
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

bool object_function_extent(const struct object *object, uint64_t address,
                            struct object_extent *extent)
{
    return frame_index_find(object_image(object), address, extent);
}

#include "symbols/split_dwarf.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"
#include "symbols/debuginfo.h"

#define MAX_FILE_BYTES (64 * MIB)
#define FD_PATH_BYTES 32

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

static const char *file_name_of(Dwarf_Die *skeleton)
{
    const char *name = string_of(skeleton, DW_AT_dwo_name);

    return name ? name : string_of(skeleton, DW_AT_GNU_dwo_name);
}

/* Where the compiler wrote it, or beside the object. libdw checks that it belongs to the unit. */
static struct image *find_file(const struct debug_search *search, const char *folder,
                               const char *name)
{
    const char *slash = strrchr(search->path, '/');
    int own_length = slash ? (int)(slash - search->path) : 0;
    char path[PATH_MAX];
    struct image *image = NULL;

    for (int i = 0; !image && i < 3; i++) {
        if (!i)
            snprintf(path, sizeof(path), "%s/%s", name[0] == '/' || !folder ? "" : folder, name);
        else
            snprintf(path, sizeof(path), "%.*s/%s", own_length, search->path,
                     i == 1 ? name : basename(name));
        image = debugfile_open_split(path, search);
    }
    return image;
}

/* libdw maps the file, so it gets a copy that nobody can truncate. */
static int copy_file(const struct image *image, size_t *memory_bytes)
{
    size_t size_bytes = image->file.size_bytes + debuginfo_inflated_bytes(image);
    int fd = size_bytes > MAX_FILE_BYTES ? -1 : memfd_create("dwo", MFD_CLOEXEC);

    if (fd < 0)
        return -1;
    if (write(fd, image->file.data, image->file.size_bytes) != (ssize_t)image->file.size_bytes) {
        close(fd);
        return -1;
    }
    *memory_bytes += size_bytes;
    return fd;
}

static Elf_Data *section_that_holds(const struct image *view, const char *string)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(view->elf, section));) {
        Elf_Data *data = gelf_getshdr(section, &header) && (header.sh_flags & SHF_STRINGS)
                             ? elf_getdata(section, NULL)
                             : NULL;

        if (data && data->d_buf && (uintptr_t)string - (uintptr_t)data->d_buf < data->d_size)
            return data;
    }
    return NULL;
}

/*
 * libdw cannot be handed the file: it opens the name that the skeleton gives, which may be a FIFO,
 * a device or in another root. So for this one call the strings are replaced, to name our copy.
 */
static bool link_unit(const struct image *view, Dwarf_Die *skeleton, int fd, Dwarf_Die *unit)
{
    const char *name = file_name_of(skeleton);
    Elf_Data *strings = section_that_holds(view, name);
    char *stand_in = strings ? calloc(1, strings->d_size + FD_PATH_BYTES) : NULL;

    if (!stand_in)
        return false;

    char *real = strings->d_buf, *path = stand_in + (name - real);
    snprintf(path, FD_PATH_BYTES, "/proc/self/fd/%d", fd);
    strings->d_buf = stand_in;

    bool is_linked = file_name_of(skeleton) == path &&
                     !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, unit, NULL, NULL, NULL) &&
                     unit->addr;
    strings->d_buf = real;
    free(stand_in);
    return is_linked;
}

bool split_dwarf_unit(const struct image *view, const struct debug_search *search,
                      Dwarf_Die *skeleton, Dwarf_Die *unit, size_t *memory_bytes)
{
    const char *name = file_name_of(skeleton);
    struct image *image =
        name ? find_file(search, string_of(skeleton, DW_AT_comp_dir), name) : NULL;
    int fd = image ? copy_file(image, memory_bytes) : -1;

    image_free(image);
    if (fd < 0)
        return false;

    bool is_linked = link_unit(view, skeleton, fd, unit);
    close(fd);
    return is_linked;
}

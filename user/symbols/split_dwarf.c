#include "symbols/split_dwarf.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"
#include "symbols/dwarf_package.h"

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

static bool copy_from_package(const struct debug_search *search, Dwarf_Die *skeleton, int fd)
{
    char path[PATH_MAX];
    uint64_t unit_id;

    snprintf(path, sizeof(path), "%s.dwp", search->path);

    struct image *package = debugfile_open_split(path, search);
    bool is_copied = package &&
                     !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &unit_id, NULL, NULL) &&
                     dwarf_package_extract(package, unit_id, MAX_FILE_BYTES, fd);
    image_free(package);
    return is_copied;
}

static bool copy_own_file(const struct debug_search *search, Dwarf_Die *skeleton, int fd,
                          size_t *memory_bytes)
{
    struct image *image =
        find_file(search, string_of(skeleton, DW_AT_comp_dir), file_name_of(skeleton));
    uint64_t inflated_bytes = image_inflated_bytes(image);
    bool is_copied =
        image && image->file.size_bytes + inflated_bytes <= MAX_FILE_BYTES &&
        pwrite(fd, image->file.data, image->file.size_bytes, 0) == (ssize_t)image->file.size_bytes;

    *memory_bytes += is_copied ? inflated_bytes : 0;
    image_free(image);
    return is_copied;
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
    /* libdw maps the file, so it gets a copy that nobody can truncate. */
    int fd = file_name_of(skeleton) ? memfd_create("dwo", MFD_CLOEXEC) : -1;

    if (fd < 0)
        return false;

    bool is_linked = (copy_from_package(search, skeleton, fd) ||
                      copy_own_file(search, skeleton, fd, memory_bytes)) &&
                     link_unit(view, skeleton, fd, unit);
    *memory_bytes += is_linked ? (size_t)lseek(fd, 0, SEEK_END) : 0;
    close(fd);
    return is_linked;
}

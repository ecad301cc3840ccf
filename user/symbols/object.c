#include "symbols/object.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util.h"
#include "symbols/cfi.h"
#include "symbols/debug_server.h"
#include "symbols/debugfile.h"
#include "symbols/debuginfo.h"
#include "symbols/frame_index.h"
#include "symbols/gotable.h"
#include "symbols/plt.h"
#include "symbols/symtab.h"
#include "symbols/unsized.h"

#define MAX_SEGMENTS 16

struct segment {
    uint64_t address, offset, size_bytes;
};

struct object {
    char *path;
    struct image *image, *shared;
    struct debug_file debug;
    struct segment segments[MAX_SEGMENTS];
    size_t segment_count;
    struct gotable go;
    struct cfi *cfi;

    struct debug_search search; /* it owns the descriptor */
    struct image *mini, *fetched;
    struct symtab *symtab;
    struct debuginfo *debuginfo;
    struct debuginfo_request dwarf;
    bool checked_debug_file, debug_file_is_right, tried_dwarf;
    bool has_asked_server, is_fetch_over;
};

static void read_segments(struct object *object)
{
    GElf_Phdr header;

    for (int i = 0; i < object->image->header.e_phnum && object->segment_count < MAX_SEGMENTS; i++)
        if (gelf_getphdr(object->image->elf, i, &header) && header.p_type == PT_LOAD &&
            header.p_flags & PF_X)
            object->segments[object->segment_count++] =
                (struct segment){header.p_vaddr, header.p_offset, header.p_filesz};
}

static struct object *wrap(struct image *image, const char *path)
{
    struct object *object = image ? calloc(1, sizeof(*object)) : NULL;

    if (!object) {
        image_free(image);
        return NULL;
    }
    object->image = image;
    object->path = strdup(path);
    object->search.root_fd = -1;
    object->dwarf = (struct debuginfo_request){.most_bytes = GIB, .search = &object->search};
    read_segments(object);
    frame_index_make(image);
    gotable_find_in(&object->go, image);
    return object;
}

static struct object *finish(struct object *object, const struct debug_search *search)
{
    bool has_own_dwarf = image_has_dwarf(object->image);

    if (!has_own_dwarf)
        object->debug = debugfile_find(object->image, search);
    object->shared =
        debugfile_find_shared(has_own_dwarf ? object->image : object->debug.image, search);
    object->search = (struct debug_search){object->path, -1, search->owner};
    /* Only split DWARF is looked for later, and an open root keeps a container's mounts. */
    if (search->root_fd >= 0 &&
        image_section(has_own_dwarf ? object->image : object->debug.image, ".debug_addr", NULL)
            .data)
        object->search.root_fd = fcntl(search->root_fd, F_DUPFD_CLOEXEC, 0);
    object->cfi = cfi_new(object->image, &object->debug, &object->go);
    image_drop_pages(object->image);
    image_drop_pages(object->debug.image);
    if (object->path && object->cfi)
        return object;
    object_free(object);
    return NULL;
}

struct object *object_open(int fd, const char *path, int root_fd)
{
    struct stat status;
    struct object *object = fstat(fd, &status) ? NULL : wrap(image_open(fd), path);

    if (!object)
        return NULL;
    return finish(object, &(struct debug_search){path, root_fd, status.st_uid});
}

struct object *object_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size_bytes = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
    void *copy = size_bytes ? malloc(size_bytes) : NULL;

    if (!copy)
        return NULL;
    memcpy(copy, header, size_bytes);

    struct object *object = wrap(image_adopt(copy, size_bytes), "[vdso]");
    return object ? finish(object, &(struct debug_search){"[vdso]", -1, 0}) : NULL;
}

void object_free(struct object *object)
{
    if (!object)
        return;
    object_forget_names(object);
    cfi_free(object->cfi);
    if (object->search.root_fd >= 0)
        close(object->search.root_fd);
    image_free(object->fetched);
    image_free(object->shared);
    image_free(object->debug.image);
    image_free(object->image);
    free(object->path);
    free(object);
}

const char *object_path(const struct object *object)
{
    return object->path;
}

const struct build_id *object_build_id(const struct object *object)
{
    return &object->image->build_id;
}

unsigned object_machine(const struct object *object)
{
    return object->image->header.e_machine;
}

bool object_is_go(const struct object *object)
{
    return object->go.count;
}

bool object_has_changed(const struct object *object)
{
    return image_has_changed(object->image);
}

bool object_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const struct segment *segment = &object->segments[i];

        if (address - segment->address < segment->size_bytes) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const struct segment *segment = &object->segments[i];

        if (offset - segment->offset < segment->size_bytes) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

const uint8_t *object_code(const struct object *object, uint64_t address, uint64_t size_bytes)
{
    uint64_t first, last;

    if (!size_bytes || !object_address_to_offset(object, address, &first) ||
        !object_address_to_offset(object, address + size_bytes - 1, &last) ||
        last - first != size_bytes - 1)
        return NULL;
    return image_range(object->image, first, size_bytes).data;
}

const struct image *object_image(const struct object *object)
{
    return object->image;
}

struct cfi *object_cfi(const struct object *object)
{
    return object->cfi;
}

static const struct image *debug_image(struct object *object)
{
    if (object->fetched)
        return object->fetched;
    if (!object->checked_debug_file)
        object->debug_file_is_right = debugfile_verify(&object->debug);
    object->checked_debug_file = true;
    return object->debug_file_is_right ? object->debug.image : NULL;
}

static const struct symtab *symtab_of(struct object *object)
{
    if (object->symtab)
        return object->symtab;

    const struct image *debug = debug_image(object);
    if (!debug && !object->mini)
        object->mini = debugfile_unpack_mini(object->image);

    const struct image *images[] = {object->image, debug, object->mini};
    object->symtab = symtab_new(images, ARRAY_LEN(images));
    return object->symtab;
}

static struct symbol symbol_of_go(const struct go_function *function)
{
    return (struct symbol){function->address, function->size_bytes, function->name, false};
}

int object_each_function(struct object *object, symbol_visitor *visit, void *context)
{
    const struct symtab *symtab = symtab_of(object);
    int result = symtab ? symtab_each(symtab, visit, context) : -ENOMEM;

    for (size_t i = 0; !result && i < object->go.count; i++) {
        struct go_function function;
        struct symbol symbol;

        if (!gotable_function(&object->go, i, &function) ||
            symtab_lookup(symtab, function.address, &symbol))
            continue;
        symbol = symbol_of_go(&function);
        result = visit(context, &symbol);
    }
    return result;
}

/* Where only exported functions have symbols, the room after one may hold others. */
static bool find_unsized(const struct object *object, uint64_t address, struct symbol *symbol)
{
    struct object_extent extent;

    if (!symtab_lookup_unsized(object->symtab, address, symbol))
        return false;
    if (frame_index_find(object->image, symbol->address, &extent)) {
        symbol->size_bytes = min_u64(symbol->size_bytes, extent.end - symbol->address);
    } else if (frame_index_find(object->image, address, &extent)) {
        return false;
    } else if (!symtab_is_complete(object->symtab)) {
        struct bytes code = {object_code(object, symbol->address, symbol->size_bytes),
                             symbol->size_bytes};

        symbol->size_bytes = code.data ? unsized_function_bytes(object->image, code) : 0;
    }
    return address - symbol->address < symbol->size_bytes;
}

bool object_find_function(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct go_function function;

    /* Go's own names come first, so that stripping a program does not change its profile. */
    if (gotable_lookup(&object->go, address, &function)) {
        *symbol = symbol_of_go(&function);
        return true;
    }

    const struct symtab *symtab = symtab_of(object);
    return symtab &&
           (symtab_lookup(symtab, address, symbol) || find_unsized(object, address, symbol));
}

const char *object_plt_target(struct object *object, uint64_t address)
{
    return plt_target(object->image, address);
}

uint64_t object_find_export(struct object *object, const char *name)
{
    return symtab_find_export(object->image, name);
}

uint64_t object_find_variable(struct object *object, const char *name)
{
    const struct image *image =
        image_section(object->image, ".symtab", NULL).data ? object->image : debug_image(object);

    return image_section(image, ".symtab", NULL).data ? symtab_find_variable(image, name)
                                                      : object_find_export(object, name);
}

bool object_has_import(struct object *object, const char *name)
{
    return symtab_has_import(object->image, name);
}

struct debuginfo *object_debuginfo(struct object *object, unsigned parts)
{
    if (parts & ~object->dwarf.parts) {
        object->dwarf.parts |= parts;
        object->tried_dwarf = false;
        debuginfo_free(object->debuginfo);
        object->debuginfo = NULL;
    }
    if (object->tried_dwarf)
        return object->debuginfo;
    object->tried_dwarf = true;

    const struct image *image =
        image_has_dwarf(object->image) ? object->image : debug_image(object);
    if (image_has_dwarf(image))
        object->debuginfo = debuginfo_new(image, object->shared, &object->dwarf);
    return object->debuginfo;
}

size_t object_inlined(struct object *object, uint64_t address, const char **names, size_t capacity)
{
    struct debuginfo *info = object_debuginfo(object, 0);

    return info ? debuginfo_inlined(info, address, names, NULL, capacity) : 0;
}

size_t object_inlined_at(struct object *object, uint64_t address, const char **names,
                         struct source_line *lines, size_t capacity)
{
    struct debuginfo *info = object_debuginfo(object, DEBUGINFO_LINES);

    lines[0] = (struct source_line){0};
    return info ? debuginfo_inlined(info, address, names, lines, capacity) : 0;
}

const char *object_source_file(struct object *object, uint64_t address)
{
    struct debuginfo *info = object_debuginfo(object, DEBUGINFO_LINES);

    return info ? debuginfo_source_file(info, address) : NULL;
}

/* Returns whether it has just come. */
static bool fetch(struct object *object, const struct build_id *id, uint64_t patience_ns,
                  struct image **image)
{
    int error = debug_server_fetch(id, object->path, patience_ns, image);

    object->is_fetch_over = error != -EAGAIN;
    return !error;
}

bool object_fetch_debug_file(struct object *object, uint64_t patience_ns)
{
    struct build_id shared_id;
    bool is_new = false;

    if (object->is_fetch_over || image_has_dwarf(object->image) ||
        (!object->fetched && image_has_dwarf(debug_image(object))))
        return false;
    patience_ns = object->has_asked_server ? 0 : patience_ns;
    object->has_asked_server = true;
    if (!object->fetched)
        is_new = fetch(object, &object->image->build_id, patience_ns, &object->fetched);
    if (!object->shared && debugfile_shared_id(object->fetched, &shared_id))
        is_new |= fetch(object, &shared_id, patience_ns, &object->shared);
    if (is_new)
        object_forget_names(object);
    return is_new;
}

void object_limit_dwarf(struct object *object, uint64_t most_bytes)
{
    object->dwarf.most_bytes = most_bytes;
}

bool object_dwarf_is_too_large(const struct object *object)
{
    return object->dwarf.is_too_large;
}

size_t object_names_bytes(const struct object *object)
{
    return symtab_memory_bytes(object->symtab) + debuginfo_memory_bytes(object->debuginfo) +
           (object->mini ? object->mini->file.size_bytes : 0);
}

void object_forget_names(struct object *object)
{
    symtab_free(object->symtab);
    debuginfo_free(object->debuginfo);
    image_free(object->mini);
    object->symtab = NULL;
    object->debuginfo = NULL;
    object->mini = NULL;
    object->tried_dwarf = false;
}

void objects_drop_pages(void)
{
    images_drop_pages();
}

#include "symbols/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "core/table.h"
#include "core/util.h"

/* The headers and the build ID lie here. */
#define FINGERPRINT_BYTES 4096
/* libelf allocates some hundred bytes for each section that the header claims. */
#define MAX_SECTIONS 65000
#define MAX_SEGMENTS 256
/* ELFCOMPRESS_ZSTD, which older headers lack. */
#define COMPRESSED_WITH_ZSTD 2

struct inflated_section {
    struct inflated_section *next;
    uint8_t bytes[];
};

/* No mapped byte is read while this is held, so the signal handler may take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct image *mapped_images;
static __thread volatile bool is_opening;
static struct sigaction earlier_action;
static size_t page_bytes;

static bool is_in_an_image(const void *address)
{
    bool is_found = false;

    pthread_mutex_lock(&lock);
    for (const struct image *image = mapped_images; image && !is_found; image = image->next)
        is_found = (uintptr_t)address - (uintptr_t)image->file.data < image->file.size_bytes;
    pthread_mutex_unlock(&lock);
    return is_found;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_bytes;

    (void)context;
    if (info->si_code == BUS_ADRERR && (is_opening || is_in_an_image(info->si_addr)) &&
        mmap(page, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
        return;
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

/* Checked at each opening, since a library may have put its own handler in place. */
static void prepare(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, before;

    pthread_mutex_lock(&lock);
    if (!page_bytes) {
        page_bytes = (size_t)sysconf(_SC_PAGESIZE);
        elf_version(EV_CURRENT);
    }
    if (!sigaction(SIGBUS, &action, &before) && before.sa_sigaction != on_bus_error)
        earlier_action = before;
    pthread_mutex_unlock(&lock);
}

static uint64_t fingerprint_of(const struct image *image)
{
    return hash_bytes(image->file.data, min_u64(image->file.size_bytes, FINGERPRINT_BYTES));
}

static bool is_plausible(const void *start, size_t size_bytes)
{
    Elf64_Ehdr wide;
    Elf32_Ehdr narrow;

    if (size_bytes < sizeof(wide))
        return false;
    memcpy(&wide, start, sizeof(wide));
    memcpy(&narrow, start, sizeof(narrow));

    bool is_wide = wide.e_ident[EI_CLASS] == ELFCLASS64;
    unsigned sections = is_wide ? wide.e_shnum : narrow.e_shnum;
    return !memcmp(wide.e_ident, ELFMAG, SELFMAG) && wide.e_ident[EI_DATA] == ELFDATA2LSB &&
           sections <= MAX_SECTIONS && (sections || !(is_wide ? wide.e_shoff : narrow.e_shoff));
}

static void set_build_id(struct image *image, const void *id, ssize_t size_bytes)
{
    if (size_bytes > 0 && size_bytes <= BUILD_ID_MAX_BYTES) {
        image->build_id.size_bytes = (uint8_t)size_bytes;
        memcpy(image->build_id.bytes, id, (size_t)size_bytes);
    }
}

/* Where the kernel reads it. A program runs whatever state its section headers are in. */
static void read_build_id_from_segments(struct image *image)
{
    GElf_Phdr segment;
    GElf_Nhdr note;

    for (int i = 0; i < image->header.e_phnum && i < MAX_SEGMENTS; i++) {
        if (!gelf_getphdr(image->elf, i, &segment) || segment.p_type != PT_NOTE ||
            segment.p_filesz > FINGERPRINT_BYTES)
            continue;

        Elf_Data *notes =
            elf_getdata_rawchunk(image->elf, (int64_t)segment.p_offset, segment.p_filesz,
                                 segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
        for (size_t at = 0, name, id; notes && (at = gelf_getnote(notes, at, &note, &name, &id));)
            if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
                !memcmp((char *)notes->d_buf + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
                set_build_id(image, (char *)notes->d_buf + id, note.n_descsz);
    }
}

static bool describe(struct image *image)
{
    const void *id = NULL;

    if (!image->elf || !gelf_getehdr(image->elf, &image->header))
        return false;
    image->file.data = (const uint8_t *)elf_rawfile(image->elf, &image->file.size_bytes);
    if (!image->file.data)
        return false;
    image->fingerprint = fingerprint_of(image);

    ssize_t id_bytes = dwelf_elf_gnu_build_id(image->elf, &id);
    set_build_id(image, id, id_bytes);
    if (!image->build_id.size_bytes)
        read_build_id_from_segments(image);
    return true;
}

static void enlist(struct image *image)
{
    pthread_mutex_lock(&lock);
    image->next = mapped_images;
    if (mapped_images)
        mapped_images->previous = image;
    mapped_images = image;
    pthread_mutex_unlock(&lock);
}

static void delist(struct image *image)
{
    pthread_mutex_lock(&lock);
    if (image->next)
        image->next->previous = image->previous;
    if (image->previous)
        image->previous->next = image->next;
    else if (mapped_images == image)
        mapped_images = image->next;
    pthread_mutex_unlock(&lock);
}

/* Where libelf cannot map a file it reads all of it to the heap, whatever its size. */
static bool can_be_mapped(int fd)
{
    size_t size_bytes = (size_t)lseek(fd, 0, SEEK_END);
    void *address = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);

    return address != MAP_FAILED && !munmap(address, size_bytes);
}

static struct image *map_file(int fd)
{
    Elf64_Ehdr start;

    if (pread(fd, &start, sizeof(start), 0) != sizeof(start) ||
        !is_plausible(&start, sizeof(start)) || !can_be_mapped(fd))
        return NULL;

    struct image *image = calloc(1, sizeof(*image));
    if (!image)
        return NULL;
    prepare();
    image->fd = -1;
    is_opening = true;
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

    bool is_good = describe(image);
    is_opening = false;
    if (!is_good) {
        image_free(image);
        return NULL;
    }
    elf_cntl(image->elf, ELF_C_FDDONE);
    enlist(image);
    return image;
}

struct image *image_open(int fd)
{
    struct image *image = map_file(fd);

    if (image_section(image, ".debug_str", NULL).data || image_has_dwarf(image) ||
        image_section(image, ".debug_frame", NULL).data)
        image->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return image;
}

static bool is_unwanted(const char *name, const char *const *sections)
{
    const char *part = name ? strstr(name, "debug_") : NULL;

    while (part && *sections && strcmp(*sections, part + strlen("debug_")) != 0)
        sections++;
    return part && !*sections;
}

struct image *image_view(const struct image *image, const char *const *sections)
{
    struct image *view = image && image->fd >= 0 ? map_file(image->fd) : NULL;
    GElf_Shdr header;
    size_t names;

    if (!view || elf_getshdrstrndx(view->elf, &names))
        return view;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(view->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            !is_unwanted(elf_strptr(view->elf, names, header.sh_name), sections))
            continue;
        /* libelf has copied the headers, so the file is not touched. */
        header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section, &header);
    }
    return view;
}

uint64_t image_inflated_bytes(const struct image *image)
{
    uint64_t total = 0;
    size_t names;

    if (!image || elf_getshdrstrndx(image->elf, &names))
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr packing;

        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;

        const char *name = elf_strptr(image->elf, names, header.sh_name);
        struct bytes start = image_range(image, header.sh_offset, 12);
        uint64_t size_bytes = 0;
        if (header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &packing)) {
            size_bytes = packing.ch_size;
        } else if (name && !strncmp(name, ".zdebug", 7) && start.data) {
            memcpy(&size_bytes, start.data + 4, sizeof(size_bytes));
            size_bytes = __builtin_bswap64(size_bytes);
        }
        total += min_u64(size_bytes, 1024 * GIB);
    }
    return total;
}

static void inflate_section(struct image *view, Elf_Scn *section, GElf_Shdr *header,
                            uint64_t size_bytes)
{
    size_t skipped = gelf_fsize(view->elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct bytes packed = image_range(view, header->sh_offset + skipped, header->sh_size - skipped);
    Elf_Data *data = packed.data && size_bytes < 1024 * GIB ? elf_getdata(section, NULL) : NULL;
    struct inflated_section *inflated = data ? malloc(sizeof(*inflated) + size_bytes) : NULL;

    if (!inflated || ZSTD_decompress(inflated->bytes, size_bytes, packed.data, packed.size_bytes) !=
                         size_bytes) {
        free(inflated);
        return;
    }
    inflated->next = view->inflated;
    view->inflated = inflated;
    data->d_buf = inflated->bytes;
    data->d_size = size_bytes;
    data->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    gelf_update_shdr(section, header);
}

void image_inflate(struct image *view)
{
    GElf_Shdr header;
    GElf_Chdr packing;

    for (Elf_Scn *section = NULL; view && (section = elf_nextscn(view->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            (header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &packing) &&
            packing.ch_type == COMPRESSED_WITH_ZSTD)
            inflate_section(view, section, &header, packing.ch_size);
}

struct image *image_adopt(void *data, size_t size_bytes)
{
    struct image *image = is_plausible(data, size_bytes) ? calloc(1, sizeof(*image)) : NULL;

    if (!image) {
        free(data);
        return NULL;
    }
    prepare();
    image->fd = -1;
    image->heap_copy = data;
    image->elf = elf_memory(data, size_bytes);
    if (describe(image))
        return image;
    image_free(image);
    return NULL;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    delist(image);
    elf_end(image->elf);
    if (image->fd >= 0)
        close(image->fd);
    for (struct inflated_section *next; image->inflated; image->inflated = next) {
        next = image->inflated->next;
        free(image->inflated);
    }
    free(image->extents);
    free(image->heap_copy);
    free(image);
}

struct bytes image_range(const struct image *image, uint64_t offset, uint64_t size_bytes)
{
    if (offset > image->file.size_bytes || size_bytes > image->file.size_bytes - offset)
        return (struct bytes){0};
    return (struct bytes){image->file.data + offset, size_bytes};
}

struct bytes image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    GElf_Shdr found;
    size_t names;

    if (!image || elf_getshdrstrndx(image->elf, &names))
        return (struct bytes){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *its_name =
            gelf_getshdr(section, &found) ? elf_strptr(image->elf, names, found.sh_name) : NULL;

        if (!its_name || strcmp(its_name, name) != 0 || found.sh_type == SHT_NOBITS)
            continue;
        if (header)
            *header = found;
        return image_range(image, found.sh_offset, found.sh_size);
    }
    return (struct bytes){0};
}

bool image_segment(const struct image *image, size_t index, Elf64_Phdr *header)
{
    Elf32_Phdr narrow;
    bool is_wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
    size_t size_bytes = is_wide ? sizeof(*header) : sizeof(narrow);
    struct bytes bytes = image_range(image, image->header.e_phoff + index * size_bytes, size_bytes);

    if (index >= image->header.e_phnum || !bytes.data)
        return false;
    memcpy(is_wide ? (void *)header : &narrow, bytes.data, size_bytes);
    if (!is_wide)
        *header = (Elf64_Phdr){narrow.p_type,  narrow.p_flags,  narrow.p_offset, narrow.p_vaddr,
                               narrow.p_paddr, narrow.p_filesz, narrow.p_memsz,  narrow.p_align};
    return true;
}

const uint8_t *image_data(const struct image *image, uint64_t address, uint64_t size_bytes)
{
    Elf64_Phdr header;

    for (size_t i = 0; image_segment(image, i, &header); i++) {
        uint64_t offset = address - header.p_vaddr;

        if (header.p_type == PT_LOAD && offset < header.p_filesz &&
            size_bytes <= header.p_filesz - offset)
            return image_range(image, header.p_offset + offset, size_bytes).data;
    }
    return NULL;
}

bool image_has_dwarf(const struct image *image)
{
    return image_section(image, ".debug_info", NULL).data ||
           image_section(image, ".zdebug_info", NULL).data;
}

bool image_has_changed(const struct image *image)
{
    return !image->heap_copy && fingerprint_of(image) != image->fingerprint;
}

void image_drop_pages(const struct image *image)
{
    if (image && !image->heap_copy)
        madvise((void *)image->file.data, image->file.size_bytes, MADV_DONTNEED);
}

void images_drop_pages(void)
{
    pthread_mutex_lock(&lock);
    for (const struct image *image = mapped_images; image; image = image->next)
        image_drop_pages(image);
    pthread_mutex_unlock(&lock);
}

const char *bytes_string(struct bytes bytes, uint64_t offset)
{
    if (offset >= bytes.size_bytes || !memchr(bytes.data + offset, 0, bytes.size_bytes - offset))
        return NULL;
    return (const char *)bytes.data + offset;
}

#include "symbols/dwarf_package.h"

#include "core/out.h"

#define COLUMN_KINDS 9
#define COLUMN_STRING_OFFSETS 6
/* No column has this number. */
#define COLUMN_STRINGS 0

/* After it: each slot's unit ID, each slot's row, each column's kind, then offsets and sizes. */
struct package_index {
    uint16_t version, padding;
    uint32_t column_count, unit_count, slot_count;
};

static const char *section_name(unsigned version, uint32_t kind)
{
    static const char *const names[COLUMN_KINDS][2] = {
        [COLUMN_STRINGS] = {".debug_str.dwo", ".debug_str.dwo"},
        [1] = {".debug_info.dwo", ".debug_info.dwo"},
        [3] = {".debug_abbrev.dwo", ".debug_abbrev.dwo"},
        [5] = {".debug_loc.dwo", ".debug_loclists.dwo"},
        [COLUMN_STRING_OFFSETS] = {".debug_str_offsets.dwo", ".debug_str_offsets.dwo"},
        [8] = {NULL, ".debug_rnglists.dwo"},
    };

    return kind < COLUMN_KINDS ? names[kind][version >= 5] : NULL;
}

/* 0 outside the bytes. */
static uint32_t word_at(struct bytes bytes, uint64_t offset)
{
    uint32_t word = 0;

    if (offset + sizeof(word) <= bytes.size_bytes)
        memcpy(&word, bytes.data + offset, sizeof(word));
    return word;
}

/* From 1; or 0. */
static uint32_t find_row(struct bytes index, uint64_t slot_count, uint64_t unit_id)
{
    uint64_t ids = sizeof(struct package_index), rows = ids + 8 * slot_count;

    for (uint64_t slot = 0; rows <= index.size_bytes && slot < slot_count; slot++)
        if (!memcmp(index.data + ids + 8 * slot, &unit_id, sizeof(unit_id)))
            return word_at(index, rows + 4 * slot);
    return 0;
}

/* Returns the version of the index, or 0 if it lacks the unit. */
static unsigned find_parts(const struct image *package, uint64_t unit_id,
                           struct bytes parts[COLUMN_KINDS])
{
    struct bytes index = image_section(package, ".debug_cu_index", NULL);
    struct package_index head;

    if (index.size_bytes < sizeof(head))
        return 0;
    memcpy(&head, index.data, sizeof(head));

    uint64_t row = find_row(index, head.slot_count, unit_id), row_bytes = 4ULL * head.column_count;
    for (uint64_t i = 0; row && i < head.column_count && i < COLUMN_KINDS; i++) {
        uint64_t column = sizeof(head) + 12ULL * head.slot_count + 4 * i;
        uint64_t offset = word_at(index, column + row * row_bytes);
        uint64_t size_bytes = word_at(index, column + (row + head.unit_count) * row_bytes);
        uint32_t kind = word_at(index, column);
        const char *name = section_name(head.version, kind);
        struct bytes whole = name ? image_section(package, name, NULL) : (struct bytes){0};

        if (whole.data && offset + size_bytes <= whole.size_bytes)
            parts[kind] = (struct bytes){whole.data + offset, size_bytes};
    }
    return row ? head.version : 0;
}

/* All units share the strings, so only those of this one are taken. */
static void take_strings(const struct image *package, struct bytes old_offsets, size_t header_bytes,
                         size_t most_bytes, struct out *offsets, struct out *strings)
{
    struct bytes all = image_section(package, ".debug_str.dwo", NULL);

    for (size_t at = 0; at + 4 <= old_offsets.size_bytes && strings->size_bytes <= most_bytes;
         at += 4) {
        uint32_t word = word_at(old_offsets, at);

        if (at >= header_bytes) {
            const char *string = bytes_string(all, word);

            word = (uint32_t)strings->size_bytes;
            out_str(strings, string ? string : "");
            out_char(strings, '\0');
        }
        out_bytes(offsets, &word, sizeof(word));
    }
}

static bool add_section(Elf *elf, size_t name, unsigned type, struct bytes bytes)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;

    if (!data)
        return false;
    *data = (Elf_Data){(void *)bytes.data, ELF_T_BYTE, EV_CURRENT, bytes.size_bytes, 0, 1};
    return gelf_update_shdr(section, &(GElf_Shdr){.sh_name = (GElf_Word)name, .sh_type = type});
}

static struct bytes bytes_of(const struct out *out)
{
    return (struct bytes){(const uint8_t *)out->data, out->size_bytes};
}

static bool write_file(GElf_Ehdr header, unsigned version, const struct bytes *parts, int fd)
{
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    struct out names = OUT_MEMORY;
    bool is_good = gelf_newehdr(elf, header.e_ident[EI_CLASS]);

    header.e_shstrndx = 1;
    header.e_phnum = 0;
    out_char(&names, '\0');
    for (uint32_t kind = 0; is_good && kind < COLUMN_KINDS; kind++) {
        if (!parts[kind].size_bytes)
            continue;
        is_good = add_section(elf, names.size_bytes, SHT_PROGBITS, parts[kind]);
        out_str(&names, section_name(version, kind));
        out_char(&names, '\0');
        header.e_shstrndx++;
    }
    is_good = is_good && !names.error && add_section(elf, 0, SHT_STRTAB, bytes_of(&names)) &&
              gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) > 0;
    elf_end(elf);
    out_free(&names);
    return is_good;
}

bool dwarf_package_extract(const struct image *package, uint64_t unit_id, size_t most_bytes, int fd)
{
    struct bytes parts[COLUMN_KINDS] = {0};
    struct out offsets = OUT_MEMORY, strings = OUT_MEMORY;
    unsigned version = find_parts(package, unit_id, parts);
    size_t size_bytes = 0;

    for (size_t kind = 0; kind < COLUMN_KINDS; kind++)
        size_bytes += parts[kind].size_bytes;
    if (!version || size_bytes > most_bytes)
        return false;
    take_strings(package, parts[COLUMN_STRING_OFFSETS], version >= 5 ? 8 : 0,
                 most_bytes - size_bytes, &offsets, &strings);
    parts[COLUMN_STRING_OFFSETS] = bytes_of(&offsets);
    parts[COLUMN_STRINGS] = bytes_of(&strings);

    bool is_written = size_bytes + strings.size_bytes <= most_bytes && !offsets.error &&
                      !strings.error && write_file(package->header, version, parts, fd);
    out_free(&offsets);
    out_free(&strings);
    return is_written;
}

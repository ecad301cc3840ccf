#include "symbols/symtab.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/util.h"

#define MAX_SOURCES 8
#define MAX_FUNCTIONS (4U << 20)
#define MAX_SYMBOLS (16U << 20)
#define SYMBOLS_PER_DROP (1U << 17)
/* How many symbols back a function may start that encloses later ones. */
#define MAX_NESTED 16
#define MAX_ALIASES 64

struct symtab_source {
    const struct image *image;
    struct bytes symbols, names;
    bool is_wide;
};

struct symtab_entry {
    uint64_t address;
    uint32_t size_bytes;
    uint32_t source : 3, index : 29;
};

struct symtab {
    struct symtab_source sources[MAX_SOURCES];
    size_t source_count;
    struct symtab_entry *entries;
    size_t count, capacity;
    bool is_complete;
};

static bool find_source(const struct image *image, unsigned type, struct symtab_source *source)
{
    GElf_Shdr header, names;

    for (Elf_Scn *section = NULL; image && (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type ||
            !gelf_getshdr(elf_getscn(image->elf, header.sh_link), &names))
            continue;
        *source =
            (struct symtab_source){image, image_range(image, header.sh_offset, header.sh_size),
                                   image_range(image, names.sh_offset, names.sh_size),
                                   image->header.e_ident[EI_CLASS] == ELFCLASS64};
        return source->symbols.data && source->names.data;
    }
    return false;
}

/* Straight from the mapping: libelf would copy a table that is not aligned. */
static bool read_symbol(const struct symtab_source *source, size_t index, Elf64_Sym *symbol)
{
    size_t size_bytes = source->is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    Elf32_Sym narrow;

    if (index >= MAX_SYMBOLS || (index + 1) * size_bytes > source->symbols.size_bytes)
        return false;
    if (source->is_wide) {
        memcpy(symbol, source->symbols.data + index * size_bytes, sizeof(*symbol));
        return true;
    }
    memcpy(&narrow, source->symbols.data + index * size_bytes, sizeof(narrow));
    *symbol = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                          narrow.st_shndx, narrow.st_value, narrow.st_size};
    return true;
}

static void add_source(struct symtab *symtab, const struct image *image, unsigned type)
{
    struct symtab_source *source = &symtab->sources[symtab->source_count];
    Elf64_Sym symbol;

    if (symtab->source_count == MAX_SOURCES || !find_source(image, type, source))
        return;
    for (size_t i = 1; symtab->count < MAX_FUNCTIONS && read_symbol(source, i, &symbol); i++) {
        unsigned kind = ELF64_ST_TYPE(symbol.st_info);

        if (i % SYMBOLS_PER_DROP == 0)
            image_drop_pages(image);
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_size > UINT32_MAX)
            continue;
        symtab->is_complete |= ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
        if (symtab->count == symtab->capacity) {
            /* Sized once and not cleared, so that the unused part never becomes resident. */
            size_t capacity = symtab->count + source->symbols.size_bytes / sizeof(Elf32_Sym);
            capacity = min_u64(capacity, MAX_FUNCTIONS);

            struct symtab_entry *entries =
                reallocarray(symtab->entries, capacity, sizeof(*entries));
            if (!entries)
                break;
            symtab->entries = entries;
            symtab->capacity = capacity;
        }
        symtab->entries[symtab->count++] = (struct symtab_entry){
            symbol.st_value, (uint32_t)symbol.st_size, symtab->source_count, i};
    }
    symtab->source_count++;
    image_drop_pages(image);
}

static int compare_entries(const void *left, const void *right)
{
    const struct symtab_entry *a = left, *b = right;

    return compare_u64(a->address, b->address);
}

struct symtab *symtab_new(const struct image *const *images, size_t image_count)
{
    struct symtab *symtab = calloc(1, sizeof(*symtab));

    if (!symtab)
        return NULL;
    for (size_t i = 0; i < image_count; i++) {
        add_source(symtab, images[i], SHT_DYNSYM);
        add_source(symtab, images[i], SHT_SYMTAB);
    }
    if (symtab->count)
        qsort(symtab->entries, symtab->count, sizeof(*symtab->entries), compare_entries);
    return symtab;
}

void symtab_free(struct symtab *symtab)
{
    if (symtab)
        free(symtab->entries);
    free(symtab);
}

/* Returns how good a name it is among aliases, or -1 if it has none. */
static int64_t describe(const struct symtab *symtab, const struct symtab_entry *entry,
                        struct symbol *symbol)
{
    const struct symtab_source *source = &symtab->sources[entry->source];
    Elf64_Sym raw;

    if (!read_symbol(source, entry->index, &raw))
        return -1;
    *symbol = (struct symbol){.address = entry->address,
                              .size_bytes = entry->size_bytes,
                              .name = bytes_string(source->names, raw.st_name),
                              .is_indirect = ELF64_ST_TYPE(raw.st_info) == STT_GNU_IFUNC};
    if (!symbol->name || !symbol->name[0])
        return -1;

    /* What a programmer wrote: exported, with the fewest underscores, and then the shortest. */
    int64_t is_exported = ELF64_ST_BIND(raw.st_info) != STB_LOCAL;
    int64_t underscores = (int64_t)min_u64(strspn(symbol->name, "_"), 3);
    return is_exported << 20 | (3 - underscores) << 16 |
           (0xffff - (int64_t)strnlen(symbol->name, 0xffff));
}

bool symtab_lookup(const struct symtab *symtab, uint64_t address, struct symbol *symbol)
{
    size_t low = ARRAY_FIRST_ABOVE(symtab->entries, symtab->count, address, address);
    int64_t best = -1;

    for (size_t back = 1; back <= low && back <= (best < 0 ? MAX_NESTED : MAX_ALIASES); back++) {
        const struct symtab_entry *entry = &symtab->entries[low - back];
        struct symbol candidate;

        if (best >= 0 && entry->address != symbol->address)
            break;
        if (address - entry->address >= max_u64(entry->size_bytes, 1))
            continue;

        int64_t rank = describe(symtab, entry, &candidate);
        if (rank >= 0 && rank >= best) {
            best = rank;
            *symbol = candidate;
        }
    }
    return best >= 0;
}

bool symtab_lookup_unsized(const struct symtab *symtab, uint64_t address, struct symbol *symbol)
{
    size_t next = ARRAY_FIRST_ABOVE(symtab->entries, symtab->count, address, address);
    const struct symtab_entry *entry = next ? &symtab->entries[next - 1] : NULL;
    GElf_Shdr section;
    Elf64_Sym raw;

    for (size_t i = next;
         i && next - i < MAX_ALIASES && symtab->entries[i - 1].address == entry->address; i--)
        if (symtab->entries[i - 1].size_bytes)
            return false;
    if (!entry || !symtab_lookup(symtab, entry->address, symbol) || symbol->size_bytes)
        return false;

    const struct symtab_source *source = &symtab->sources[entry->source];
    if (!read_symbol(source, entry->index, &raw) ||
        !gelf_getshdr(elf_getscn(source->image->elf, raw.st_shndx), &section))
        return false;

    uint64_t end = min_u64(section.sh_addr + section.sh_size,
                           next < symtab->count ? symtab->entries[next].address : UINT64_MAX);
    symbol->size_bytes = end - symbol->address;
    return address < end;
}

bool symtab_is_complete(const struct symtab *symtab)
{
    return symtab->is_complete;
}

static bool repeats_earlier(const struct symtab *symtab, size_t index, const struct symbol *symbol)
{
    struct symbol earlier;

    for (size_t back = 1; back <= index && back <= MAX_ALIASES; back++) {
        const struct symtab_entry *entry = &symtab->entries[index - back];

        if (entry->address != symbol->address)
            break;
        if (describe(symtab, entry, &earlier) >= 0 && !strcmp(earlier.name, symbol->name))
            return true;
    }
    return false;
}

int symtab_each(const struct symtab *symtab, symbol_visitor *visit, void *context)
{
    struct symbol symbol;
    int result = 0;

    for (size_t i = 0; !result && i < symtab->count; i++)
        if (describe(symtab, &symtab->entries[i], &symbol) >= 0 &&
            !repeats_earlier(symtab, i, &symbol))
            result = visit(context, &symbol);
    return result;
}

size_t symtab_memory_bytes(const struct symtab *symtab)
{
    return symtab ? symtab->count * sizeof(*symtab->entries) : 0;
}

static bool read_word(struct bytes words, uint64_t index, uint32_t *word)
{
    return index < words.size_bytes / sizeof(*word) &&
           memcpy(word, words.data + index * sizeof(*word), sizeof(*word));
}

/* Narrows a search for a defined symbol to its chain in .gnu.hash, if the file has one. */
static void narrow_by_hash(const struct symtab_source *source, const char *name, size_t *first,
                           size_t *end)
{
    struct bytes words = image_section(source->image, ".gnu.hash", NULL);
    uint32_t bucket_count, unhashed_count, filter_count, start, link;
    uint64_t hash = elf_gnu_hash(name);

    if (!read_word(words, 0, &bucket_count) || !read_word(words, 1, &unhashed_count) ||
        !read_word(words, 2, &filter_count) || !bucket_count)
        return;

    uint64_t buckets = 4 + (uint64_t)filter_count * (source->is_wide ? 2 : 1);
    if (!read_word(words, buckets + hash % bucket_count, &start))
        return;
    *first = *end = start;
    if (!start || start < unhashed_count)
        return;
    /* The lowest bit marks a chain's last symbol. */
    while (read_word(words, buckets + bucket_count + (*end)++ - unhashed_count, &link) &&
           !(link & 1))
        continue;
}

static bool find_dynamic(const struct image *image, const char *name, bool is_defined,
                         Elf64_Sym *symbol)
{
    struct symtab_source source;
    size_t first = 1, end = SIZE_MAX;

    if (!find_source(image, SHT_DYNSYM, &source))
        return false;
    if (is_defined)
        narrow_by_hash(&source, name, &first, &end);
    for (size_t i = first; i < end && read_symbol(&source, i, symbol); i++) {
        const char *its_name = (symbol->st_shndx != SHN_UNDEF) == is_defined
                                   ? bytes_string(source.names, symbol->st_name)
                                   : NULL;

        if (its_name && !strcmp(its_name, name))
            return true;
    }
    return false;
}

uint64_t symtab_find_export(const struct image *image, const char *name)
{
    Elf64_Sym symbol;

    return find_dynamic(image, name, true, &symbol) ? symbol.st_value : 0;
}

bool symtab_has_import(const struct image *image, const char *name)
{
    Elf64_Sym symbol;

    return find_dynamic(image, name, false, &symbol);
}

uint64_t symtab_find_variable(const struct image *image, const char *name)
{
    struct symtab_source source;
    Elf64_Sym symbol;
    uint64_t address = 0;

    if (!find_source(image, SHT_SYMTAB, &source))
        return 0;
    for (size_t i = 1; read_symbol(&source, i, &symbol); i++) {
        const char *its_name = bytes_string(source.names, symbol.st_name);

        if (!its_name || symbol.st_shndx == SHN_UNDEF || strcmp(its_name, name) != 0)
            continue;
        if (address && address != symbol.st_value)
            return 0;
        address = symbol.st_value;
    }
    return address;
}

#include "symbols/debuginfo.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"
#include "core/util.h"
#include "symbols/split_dwarf.h"

#define MAX_DEPTH 64
#define MAX_RANGES (1U << 20)
#define UNITS_PER_DROP 64
/* What libdw keeps for a unit that was opened, and for one whose entries were read. */
#define UNIT_BYTES (2 * KIB)
#define READ_UNIT_BYTES (16 * KIB)

struct range {
    uint64_t start, end;
    Dwarf_Off entry;
};

struct ranges {
    Dwarf *dwarf; /* which holds the entries */
    struct range *items;
    size_t count, capacity;
};

struct debuginfo {
    struct image *view, *shared_view;
    Dwarf *dwarf, *shared;
    const struct debug_search *search;
    struct ranges units;
    struct table *functions; /* a unit's offset -> struct ranges */
    size_t memory_bytes;
};

static void add_ranges(struct ranges *ranges, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;

    /* The linker gives the code that it discarded a start of 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        if (start && start < end && ranges->count < MAX_RANGES &&
            !ARRAY_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
            ranges->items[ranges->count++] = (struct range){start, end, dwarf_dieoffset(entry)};
}

static int compare_starts(const void *left, const void *right)
{
    return compare_u64(((const struct range *)left)->start, ((const struct range *)right)->start);
}

static void sort_ranges(struct debuginfo *info, struct ranges *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_starts);
    info->memory_bytes += ranges->capacity * sizeof(*ranges->items);
}

static bool find_entry(const struct ranges *ranges, uint64_t address, Dwarf_Die *entry)
{
    size_t low = ARRAY_FIRST_ABOVE(ranges->items, ranges->count, start, address);

    return low && address < ranges->items[low - 1].end &&
           dwarf_offdie(ranges->dwarf, ranges->items[low - 1].entry, entry);
}

/* Clang writes no .debug_aranges. */
static void index_units(struct debuginfo *info, const struct image *image)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    uint8_t type;

    info->units.dwarf = info->dwarf;
    for (size_t i = 1; !dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &entry, NULL); i++) {
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_ranges(&info->units, &entry);
        info->memory_bytes += UNIT_BYTES;
        if (i % UNITS_PER_DROP == 0)
            image_drop_pages(image);
    }
    sort_ranges(info, &info->units);
    image_drop_pages(image);
}

/* Unless it is given the shared file, libdw opens the link's path itself, whatever that is. */
static bool links_to_shared(Dwarf *dwarf)
{
    const char *path;
    const void *build_id;

    return dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &build_id) > 0;
}

static Dwarf *begin(struct image *view)
{
    image_inflate(view);
    return view ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
}

struct debuginfo *debuginfo_new(const struct image *image, const struct image *shared,
                                struct debuginfo_request *request)
{
    const char *wanted[16] = {"line_str",    "info", "abbrev", "str",
                              "str_offsets", "addr", "ranges", "rnglists"};
    size_t count = 8;
    struct debuginfo *info = calloc(1, sizeof(*info));

    if (!info)
        return NULL;
    if (request->parts & DEBUGINFO_LINES)
        wanted[count++] = "line";
    if (request->parts & DEBUGINFO_LOCATIONS) {
        wanted[count++] = "loc";
        wanted[count++] = "loclists";
    }
    info->search = request->search;
    info->view = image_view(image, wanted);
    info->shared_view = image_view(shared, wanted);
    info->memory_bytes = image_inflated_bytes(info->view) + image_inflated_bytes(info->shared_view);
    request->is_too_large = info->memory_bytes > request->most_bytes;
    if (!request->is_too_large) {
        info->functions = table_new(sizeof(Dwarf_Off), sizeof(struct ranges));
        info->dwarf = begin(info->view);
        info->shared = begin(info->shared_view);
    }
    if (!info->functions || !info->dwarf ||
        links_to_shared(info->shared ? info->shared : info->dwarf)) {
        debuginfo_free(info);
        return NULL;
    }
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    index_units(info, info->view);
    return info;
}

void debuginfo_free(struct debuginfo *info)
{
    if (!info)
        return;
    for (struct table_cursor at = {0}; info->functions && table_next(info->functions, &at);)
        free(((struct ranges *)at.value)->items);
    table_free(info->functions);
    free(info->units.items);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    image_free(info->view);
    image_free(info->shared_view);
    free(info);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_lexical_block;
}

static void index_functions(struct ranges *functions, Dwarf_Die *unit)
{
    Dwarf_Die path[MAX_DEPTH];
    int depth = dwarf_child(unit, &path[0]) ? -1 : 0;
    Dwarf_Off reached = 0;

    functions->dwarf = dwarf_cu_getdwarf(unit->cu);
    /* Offsets only rise in a sound file; sibling links that overlap could take for ever. */
    while (depth >= 0 && dwarf_dieoffset(&path[depth]) > reached) {
        int tag = dwarf_tag(&path[depth]);

        reached = dwarf_dieoffset(&path[depth]);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &path[depth]);
        if (may_hold_functions(tag) && depth + 1 < MAX_DEPTH &&
            !dwarf_child(&path[depth], &path[depth + 1])) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
            depth--;
    }
}

bool debuginfo_function(struct debuginfo *info, uint64_t address, Dwarf_Die *function)
{
    Dwarf_Die unit, split;

    if (!find_entry(&info->units, address, &unit))
        return false;

    Dwarf_Off offset = dwarf_dieoffset(&unit);
    struct ranges *functions = table_find(info->functions, &offset);
    if (!functions) {
        functions = table_insert(info->functions, &offset);
        if (!functions)
            return false;
        bool is_split =
            split_dwarf_unit(info->view, info->search, &unit, &split, &info->memory_bytes);
        index_functions(functions, is_split ? &split : &unit);
        sort_ranges(info, functions);
        info->memory_bytes += READ_UNIT_BYTES;
    }
    return find_entry(functions, address, function);
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;

    for (int ended = dwarf_child(scope, &child); !ended; ended = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

static const char *name_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    const char *linked =
        dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));

    /* In C the linkage name is an internal alias, such as __GI_memchr. */
    if (linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R'))
        return linked;
    return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_name, &attribute));
}

static Dwarf_Word number_in(Dwarf_Attribute *attribute)
{
    Dwarf_Word value = 0;

    dwarf_formudata(attribute, &value);
    return value;
}

/* The file that an attribute gives by number. A split unit uses its skeleton's table. */
static const char *file_of(Dwarf_Die *unit, Dwarf_Attribute *attribute)
{
    Dwarf_Files *files;
    Dwarf_Die own;
    uint8_t type;
    size_t count;

    if (!attribute || dwarf_cu_info(attribute->cu, NULL, &type, &own, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(type == DW_UT_split_compile ? unit : &own, &files, &count))
        return NULL;
    return dwarf_filesrc(files, number_in(attribute), NULL, NULL);
}

static struct source_line line_at(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int number = 0;

    dwarf_lineno(row, &number);
    return (struct source_line){dwarf_linesrc(row, NULL, NULL), (unsigned)number};
}

static struct source_line line_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute file, line;

    return (struct source_line){file_of(unit, dwarf_attr(call, DW_AT_call_file, &file)),
                                (unsigned)number_in(dwarf_attr(call, DW_AT_call_line, &line))};
}

size_t debuginfo_inlined(struct debuginfo *info, uint64_t address, const char **names,
                         struct source_line *lines, size_t capacity)
{
    Dwarf_Die unit, scope;
    size_t count = 0;

    if (!find_entry(&info->units, address, &unit))
        return 0;

    bool has_function = debuginfo_function(info, address, &scope);
    for (int depth = 0; has_function && depth < 4 * MAX_DEPTH && enter_scope(&scope, address);
         depth++) {
        const char *name = dwarf_tag(&scope) == DW_TAG_inlined_subroutine ? name_of(&scope) : NULL;

        if (!name)
            continue;
        if (lines)
            lines[count] = line_of_call(&unit, &scope);
        if (count == capacity)
            return count;
        names[count++] = name;
    }
    if (lines)
        lines[count] = line_at(&unit, address);
    return count;
}

const char *debuginfo_source_file(struct debuginfo *info, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Die unit, function;

    if (!find_entry(&info->units, address, &unit))
        return NULL;

    const char *file =
        debuginfo_function(info, address, &function)
            ? file_of(&unit, dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute))
            : NULL;
    return file ? file : line_at(&unit, address).file;
}

size_t debuginfo_memory_bytes(const struct debuginfo *info)
{
    return info ? info->memory_bytes : 0;
}

#include "flow/functions/catalog.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "core/table.h"
#include "symbols/demangle.h"

#define MAX_SKIPS_NAMED 20

struct selection {
    struct pattern *patterns;
    size_t pattern_count;
    const struct binary *binary;
    struct symbol *symbols;
    size_t count, capacity;
    struct table *cold_parts; /* the hash of a function's name -> struct cold_part */
};

struct cold_part {
    struct symbol symbol;
    bool is_ambiguous; /* static functions in several files have this name */
};

static struct code_range range_of(const struct object *object, const struct symbol *symbol)
{
    return (struct code_range){symbol->address, symbol->size_bytes,
                               object_code(object, symbol->address, symbol->size_bytes)};
}

/* The length of the name of the function that a cold part belongs to, or 0 for any other symbol. */
static size_t cold_owner_length(const char *name)
{
    const char *suffix = strstr(name, ".cold");

    if (!suffix)
        return 0;

    const char *rest = suffix + strlen(".cold");
    return rest[strspn(rest, ".0123456789")] ? 0 : (size_t)(suffix - name);
}

static bool find_cold_by_jump(struct object *object, const struct site_list *list,
                              struct symbol *cold)
{
    for (size_t i = 0; i < list->count; i++)
        if ((list->sites[i].probe.kinds & SITE_TAIL) &&
            object_find_function(object, list->sites[i].destination, cold) &&
            cold_owner_length(cold->name))
            return true;
    return false;
}

static const char *sites_with_cold(struct instruction_decoder *decoder, struct object *object,
                                   const struct symbol *symbol, const struct symbol *known_cold,
                                   struct site_list *list)
{
    struct code_range body = range_of(object, symbol);
    struct symbol cold;

    if (known_cold)
        return sites_find(decoder, body, range_of(object, known_cold), list);

    const char *problem = sites_find(decoder, body, (struct code_range){0}, list);
    if (problem || !find_cold_by_jump(object, list, &cold))
        return problem;
    return sites_find(decoder, body, range_of(object, &cold), list);
}

const char *function_sites(struct instruction_decoder *decoder, struct object *object,
                           const struct symbol *symbol, struct site_list *list)
{
    return sites_with_cold(decoder, object, symbol, NULL, list);
}

static int note_cold_part(struct selection *selection, const struct symbol *symbol,
                          size_t owner_length)
{
    uint64_t hash = hash_bytes(symbol->name, owner_length);
    struct cold_part *part = table_insert(selection->cold_parts, &hash);

    if (!part)
        return -ENOMEM;
    part->is_ambiguous |= part->symbol.name && part->symbol.address != symbol->address;
    part->symbol = *symbol;
    return 0;
}

/* The toolchain puts these in every file with no size. Naming them as skipped would only be noise.
 */
static bool is_startup_stub(const struct symbol *symbol)
{
    static const char *const names[] = {"_init",
                                        "_fini",
                                        "frame_dummy",
                                        "register_tm_clones",
                                        "deregister_tm_clones",
                                        "__do_global_dtors_aux"};

    for (size_t i = 0; !symbol->size_bytes && i < ARRAY_LEN(names); i++)
        if (!strcmp(symbol->name, names[i]))
            return true;
    return false;
}

static int select_symbol(void *context, const struct symbol *symbol)
{
    struct selection *selection = context;
    size_t owner_length = cold_owner_length(symbol->name);
    char text[NAME_MAX_BYTES];
    bool is_wanted = false;

    if (owner_length)
        return note_cold_part(selection, symbol, owner_length);
    if (is_startup_stub(symbol))
        return 0;

    const char *name = demangle(symbol->name, text);
    for (struct pattern *at = selection->patterns;
         at < selection->patterns + selection->pattern_count; at++)
        if (pattern_covers(at, selection->binary) && pattern_matches(at, name, symbol->name))
            at->has_matched = is_wanted = true;
    if (!is_wanted)
        return 0;

    /* Of several names for one function, the shortest is usually the public one. */
    struct symbol *last = selection->count ? &selection->symbols[selection->count - 1] : NULL;
    if (last && last->address == symbol->address) {
        if (symbol->size_bytes && (!last->size_bytes || strlen(symbol->name) < strlen(last->name)))
            *last = *symbol;
        return 0;
    }
    if (ARRAY_RESERVE(selection->symbols, selection->capacity, selection->count + 1))
        return -ENOMEM;
    selection->symbols[selection->count++] = *symbol;
    return 0;
}

static const char *keep(struct catalog *catalog, const char *text)
{
    uint32_t id = intern_string(catalog->names, text);

    return id ? intern_get(catalog->names, id, NULL) : NULL;
}

static int add_function(struct catalog *catalog, struct probe_set *set, const char *name,
                        const struct site_list *list)
{
    const char *source = object_source_file(set->binary->object, list->sites[0].address);
    struct function function = {keep(catalog, name),
                                keep(catalog, source ? source : binary_path(set->binary))};

    if (!function.name || !function.file ||
        ARRAY_RESERVE(catalog->functions, catalog->function_capacity,
                      catalog->function_count + 1) ||
        ARRAY_RESERVE(catalog->sites, catalog->site_capacity, catalog->site_count + list->count))
        return -ENOMEM;
    for (size_t i = 0; i < list->count; i++) {
        int error = probe_set_add(set, list->sites[i].address, catalog->site_count);

        if (error)
            return error;
        catalog->sites[catalog->site_count] = list->sites[i].probe;
        catalog->sites[catalog->site_count++].function = (uint32_t)catalog->function_count;
    }
    catalog->functions[catalog->function_count++] = function;
    return 0;
}

static void report_skip(struct catalog *catalog, const char *name, const char *problem)
{
    if (++catalog->skipped_count <= MAX_SKIPS_NAMED || log_is_verbose())
        log_warning("skipping %s: %s", name, problem);
    else if (catalog->skipped_count == MAX_SKIPS_NAMED + 1)
        log_warning("skipping more functions; --verbose names them all");
}

static const char *examine(const struct selection *selection, struct instruction_decoder *decoder,
                           const struct symbol *symbol, struct site_list *list)
{
    struct object *object = selection->binary->object;
    uint64_t hash = hash_bytes(symbol->name, strlen(symbol->name));
    const struct cold_part *cold = table_find(selection->cold_parts, &hash);

    if (object_machine(object) != instruction_machine)
        return "only this machine's 64-bit code can be probed";
    if (symbol->is_indirect)
        return "it only chooses among versions for different CPUs; name those";
    return sites_with_cold(decoder, object, symbol,
                           cold && !cold->is_ambiguous ? &cold->symbol : NULL, list);
}

static int add_selected(struct catalog *catalog, const struct selection *selection,
                        struct instruction_decoder *decoder, struct probe_set *set)
{
    struct site_list list = {0};
    struct table *probed = table_new(sizeof(uint64_t), 0);
    int error = probed ? 0 : -ENOMEM;

    for (size_t i = 0; !error && i < selection->count; i++) {
        char text[NAME_MAX_BYTES];
        const char *name = demangle(selection->symbols[i].name, text);
        const char *problem = examine(selection, decoder, &selection->symbols[i], &list);

        for (size_t site = 0; !problem && site < list.count; site++)
            if (table_find(probed, &list.sites[site].address))
                problem = "it shares code with another function";
        for (size_t site = 0; !problem && site < list.count; site++)
            if (!table_insert(probed, &list.sites[site].address))
                error = -ENOMEM;
        if (problem)
            report_skip(catalog, name, problem);
        else if (!error)
            error = add_function(catalog, set, name, &list);
    }
    table_free(probed);
    free(list.sites);
    return error;
}

int catalog_add(struct catalog *catalog, struct instruction_decoder *decoder,
                struct pattern *patterns, size_t pattern_count, struct probe_set *set)
{
    struct object *object = set->binary->object;
    struct selection selection = {.patterns = patterns,
                                  .pattern_count = pattern_count,
                                  .binary = set->binary,
                                  .cold_parts =
                                      table_new(sizeof(uint64_t), sizeof(struct cold_part))};

    if (!catalog->names)
        catalog->names = intern_new();

    int error = catalog->names && selection.cold_parts
                    ? object_each_function(object, select_symbol, &selection)
                    : -ENOMEM;
    if (!error && catalog->function_count + selection.count > CATALOG_MAX_FUNCTIONS)
        error = -E2BIG;
    if (!error)
        error = add_selected(catalog, &selection, decoder, set);
    catalog->has_go |= set->count && object_is_go(object);
    table_free(selection.cold_parts);
    free(selection.symbols);
    object_forget_names(object);
    if (error == -E2BIG)
        log_error("-f matches more than %d functions; use a narrower pattern",
                  CATALOG_MAX_FUNCTIONS);
    else if (error)
        log_error("cannot read the functions of %s: %s", binary_path(set->binary),
                  strerror(-error));
    return error;
}

void catalog_clear(struct catalog *catalog)
{
    free(catalog->functions);
    free(catalog->sites);
    intern_free(catalog->names);
}

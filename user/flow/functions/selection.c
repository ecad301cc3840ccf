#include "flow/functions/selection.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/table.h"
#include "symbols/demangle.h"

#define MAX_SKIPS_NAMED 20

struct match {
    struct symbol symbol;
    const struct signature *given; /* by a pattern, or NULL */
};

struct symbol_matches {
    struct function_search *search;
    const struct probe_file *file;
    struct match *list;
    size_t count, capacity;
    struct table *cold_parts; /* the hash of a function's name -> struct cold_part */
};

struct cold_part {
    struct symbol symbol;
    bool is_ambiguous; /* static functions in several files have this name */
};

static int note_cold_part(struct symbol_matches *matches, const struct symbol *symbol,
                          size_t owner_length)
{
    uint64_t hash = hash_bytes(symbol->name, owner_length);
    struct cold_part *part = table_insert(matches->cold_parts, &hash);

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
    struct symbol_matches *matches = context;
    const struct function_search *search = matches->search;
    size_t owner_length = cold_owner_length(symbol->name);
    struct match match = {*symbol, NULL};
    char text[NAME_MAX_BYTES];
    bool is_wanted = false;

    if (owner_length)
        return note_cold_part(matches, symbol, owner_length);
    if (is_startup_stub(symbol))
        return 0;

    const char *name = demangle(symbol->name, text);
    for (struct pattern *at = search->patterns; at < search->patterns + search->pattern_count;
         at++) {
        if (!pattern_covers(at, matches->file) || !pattern_matches(at, name, symbol->name))
            continue;
        at->has_matched = is_wanted = true;
        match.given = at->has_types ? &at->types : match.given;
    }
    if (!is_wanted)
        return 0;

    /* Of several names for one function, the shortest is usually the public one. */
    struct match *last = matches->count ? &matches->list[matches->count - 1] : NULL;
    if (last && last->symbol.address == symbol->address) {
        if (symbol->size_bytes &&
            (!last->symbol.size_bytes || strlen(symbol->name) < strlen(last->symbol.name)))
            last->symbol = *symbol;
        last->given = match.given ? match.given : last->given;
        return 0;
    }
    if (ARRAY_RESERVE(matches->list, matches->capacity, matches->count + 1))
        return -ENOMEM;
    matches->list[matches->count++] = match;
    return 0;
}

/* Sets the captures of the entry and of the returns. */
static int plan_values(struct function_search *search, struct object *object,
                       const struct match *match, uint32_t *on_entry, uint32_t *on_return)
{
    struct signature found;
    const struct signature *types = match->given;

    if (!types && search->wants_args) {
        types = object_signature(object, &match->symbol, search->catalog->names, &found) ? &found
                                                                                         : NULL;
        search->untyped_count += !types;
    }
    if (!types)
        return 0;

    bool wants_texts = search->wants_texts || match->given;
    struct value_format arguments = {.parameters = types->parameters,
                                     .count = (uint8_t)types->count,
                                     .has_more = types->has_more};
    struct value_format result = {.parameters = &types->result,
                                  .count = types->result.kind != TYPE_VOID};
    int error = catalog_add_capture(search->catalog, arguments, wants_texts, on_entry);
    return error ? error : catalog_add_capture(search->catalog, result, wants_texts, on_return);
}

static int add_function(struct function_search *search, struct probe_set *set, const char *name,
                        const struct match *match, const struct site_list *list)
{
    struct catalog *catalog = search->catalog;
    struct object *object = set->file->object;
    uint32_t on_entry = 0, on_return = 0;
    size_t stepped_count = 0;
    int error = plan_values(search, object, match, &on_entry, &on_return);
    const char *source = object_source_file(object, match->symbol.address);

    if (!error)
        error =
            catalog_add_function(catalog, name, source ? source : probe_file_path(set->file), set);
    for (size_t i = 0; !error && i < list->count; i++) {
        struct site site = list->sites[i];

        stepped_count += site.trap == TRAP_STEPPED;
        if (site.probe.kinds & (SITE_ENTRY | SITE_RETURN))
            site.probe.capture = site.probe.kinds & SITE_ENTRY ? on_entry : on_return;
        error = site.trap == TRAP_URETPROBE
                    ? probe_set_add_uretprobe(set, site.address, catalog->site_count)
                    : probe_set_add(set, site.address, catalog->site_count);
        if (!error)
            error = catalog_add_site(catalog, site);
    }
    log_debug("%s: %zu probes, %zu single-stepped%s", name, list->count, stepped_count,
              list->sites[0].probe.is_hijacked ? ", one a uretprobe" : "");
    return error;
}

static void report_skip(struct function_search *search, const char *name, const char *problem)
{
    if (++search->skipped_count <= MAX_SKIPS_NAMED || log_is_verbose())
        log_warning("skipping %s: %s", name, problem);
    else if (search->skipped_count == MAX_SKIPS_NAMED + 1)
        log_warning("skipping more functions; --verbose names them all");
}

static const char *examine(const struct symbol_matches *matches, const struct match *match,
                           struct site_list *list)
{
    const struct function_search *search = matches->search;
    uint64_t hash = hash_bytes(match->symbol.name, strlen(match->symbol.name));
    const struct cold_part *cold = table_find(matches->cold_parts, &hash);

    return sites_find(
        search->decoder, matches->file->object, &match->symbol,
        cold && !cold->is_ambiguous ? &cold->symbol : NULL,
        search->freedom | (search->wants_args || match->given ? SITES_KEEP_ARGUMENTS : 0), list);
}

static int add_matches(const struct symbol_matches *matches, struct probe_set *set)
{
    struct site_list list = {0};
    struct table *probed = table_new(sizeof(uint64_t), 0);
    int error = probed ? 0 : -ENOMEM;

    for (size_t i = 0; !error && i < matches->count; i++) {
        char text[NAME_MAX_BYTES];
        const char *name = demangle(matches->list[i].symbol.name, text);
        const char *problem = examine(matches, &matches->list[i], &list);

        for (size_t site = 0; !problem && site < list.count; site++)
            if (table_find(probed, &list.sites[site].address))
                problem = "it shares code with another function";
        for (size_t site = 0; !problem && site < list.count; site++)
            if (!table_insert(probed, &list.sites[site].address))
                error = -ENOMEM;
        if (problem)
            report_skip(matches->search, name, problem);
        else if (!error)
            error = add_function(matches->search, set, name, &matches->list[i], &list);
    }
    table_free(probed);
    free(list.sites);
    return error;
}

static bool fetch_debug_file(const struct function_search *search, struct object *object)
{
    uint64_t now_ns = clock_kernel_ns();

    return object_fetch_debug_file(object, max_u64(search->fetch_end_ns, now_ns) - now_ns);
}

static bool is_named(const struct function_search *search, const struct probe_file *file)
{
    for (size_t i = 0; i < search->pattern_count; i++)
        if (search->patterns[i].object[0] && pattern_covers(&search->patterns[i], file))
            return true;
    return false;
}

/* A library that is merely loaded is not worth a download, unless --args needs its types. */
static int find_matches(struct symbol_matches *matches)
{
    const struct function_search *search = matches->search;
    struct object *object = matches->file->object;

    if (matches->file->is_executable || is_named(search, matches->file))
        fetch_debug_file(search, object);

    int error = object_each_function(object, select_symbol, matches);
    if (error || !matches->count || !search->wants_args || !fetch_debug_file(search, object))
        return error;
    matches->count = 0;
    table_clear(matches->cold_parts);
    return object_each_function(object, select_symbol, matches);
}

int select_functions(struct function_search *search, struct probe_set *set)
{
    struct object *object = set->file->object;
    struct symbol_matches matches = {.search = search,
                                     .file = set->file,
                                     .cold_parts =
                                         table_new(sizeof(uint64_t), sizeof(struct cold_part))};
    int error = matches.cold_parts ? find_matches(&matches) : -ENOMEM;

    if (!error && search->catalog->function_count + matches.count > SELECTION_MAX_FUNCTIONS)
        error = -E2BIG;
    if (!error)
        error = add_matches(&matches, set);
    search->has_go |= set->count && object_is_go(object);
    table_free(matches.cold_parts);
    free(matches.list);
    object_forget_names(object);
    if (error == -E2BIG)
        log_error("-f matches more than %d functions; use a narrower pattern",
                  SELECTION_MAX_FUNCTIONS);
    else if (error)
        log_error("cannot read the functions of %s: %s", probe_file_path(set->file),
                  strerror(-error));
    return error;
}

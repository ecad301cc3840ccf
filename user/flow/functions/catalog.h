/* The functions that -f selects, and the table of probe sites that the kernel side indexes. */
#pragma once

#include "core/intern.h"
#include "flow/call.h"
#include "flow/functions/pattern.h"
#include "flow/functions/sites.h"
#include "flow/functions/uprobes.h"

#define CATALOG_MAX_FUNCTIONS 50000

/* Start it as zeroes. */
struct catalog {
    struct function *functions;
    size_t function_count, function_capacity;
    struct probe_site *sites;
    size_t site_count, site_capacity;
    size_t skipped_count;
    bool has_go;
    struct intern *names;
};

/* Adds the functions of `set->binary` that match, and their probes to `set`. Explains a failure. */
int catalog_add(struct catalog *catalog, struct instruction_decoder *decoder,
                struct pattern *patterns, size_t pattern_count, struct probe_set *set);
void catalog_clear(struct catalog *catalog);

/* The sites of one function, with those of its cold part. Returns as sites_find() does. */
const char *function_sites(struct instruction_decoder *decoder, struct object *object,
                           const struct symbol *symbol, struct site_list *list);

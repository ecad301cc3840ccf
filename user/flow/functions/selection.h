/* Chooses what -f and --usdt name among the targets' files. Each function explains a failure. */
#pragma once

#include "flow/functions/catalog.h"
#include "flow/functions/pattern.h"

#define SELECTION_MAX_FUNCTIONS 50000

struct function_search {
    struct catalog *catalog;
    struct instruction_decoder *decoder;
    struct pattern *patterns;
    size_t pattern_count;
    unsigned freedom; /* enum site_freedom */
    bool wants_args, wants_texts;

    uint64_t fetch_end_ns; /* debuginfod is waited for until then */

    size_t skipped_count, untyped_count;
    bool has_go;
};

/* Adds the functions of `set->file` that match to the catalog, and their probes to `set`. */
int select_functions(struct function_search *search, struct probe_set *set);

struct static_search {
    struct catalog *catalog;
    struct probe_files *files;
    bool wants_texts;
    /* Gives a set for static probes of a file, or explains and gives NULL. */
    struct probe_set *(*new_set)(void *context, const struct probe_file *file);
    void *context;
};

/* `text` is [PATH:]PROVIDER:NAME, with globs, and perhaps types. */
int select_static_probes(const struct static_search *search, const char *text);

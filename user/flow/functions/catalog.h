/* What is probed: the tables that records and the kernel side index. */
#pragma once

#include "flow/call.h"
#include "flow/functions/values.h"
#include "probes/sites.h"
#include "probes/uprobes.h"

/* Start it with catalog_init(). Static probes and an interpreter count as functions. */
struct catalog {
    struct function *functions;
    size_t function_count, function_capacity;
    struct site *sites;
    size_t site_count, site_capacity;
    /* Side by side. The first of each is not used. */
    struct value_capture *captures;
    struct value_format *formats;
    size_t capture_count, capture_capacity, format_capacity;
    uint32_t most_texts;
    struct intern *names;

    bool has_interpreter;  /* it is the first function */
    struct table *removed; /* the indexes of the functions whose probes were taken off */
};

int catalog_init(struct catalog *catalog);
void catalog_clear(struct catalog *catalog);

/* These return 0 or a negative errno. The first makes the function the owner of `set`'s probes. */
int catalog_add_function(struct catalog *catalog, const char *name, const char *file,
                         struct probe_set *set);
/* To the function that was added last. The site's cookie is `site_count` before the call. */
int catalog_add_site(struct catalog *catalog, struct site site);
/* Copies `format`'s parameters, and sets `capture` for a struct probe_site. */
int catalog_add_capture(struct catalog *catalog, struct value_format format, bool wants_texts,
                        uint32_t *capture);

/* Appends the values that follow a record, if any do, and sets `first` if that was read. */
bool catalog_write_values(const struct catalog *catalog, const struct captured_values *values,
                          size_t size_bytes, struct out *out, int64_t *first);

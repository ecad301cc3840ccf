#include "runtimes/perl/build.h"

#include "runtimes/heap/language.h"

#define MAX_OPTIONS_BYTES 1024

static const HEAP_ROW(perl_layout) rows[] = {
#include "runtimes/perl/layouts.inc"
};

bool perl_is_in(struct object *object)
{
    return object_find_export(object, "Perl_runops_standard");
}

/* One of the options that it was built with and that change its structs, or NULL. */
static const char *find_unknown_option(struct object *object)
{
    static const char *const unknown[] = {"USE_LONG_DOUBLE", "USE_QUADMATH",
                                          "DEBUG_LEAKING_SCALARS"};
    uint64_t address = object_find_export(object, "PL_bincompat_options");
    char options[MAX_OPTIONS_BYTES] = "";
    const uint8_t *byte;

    for (size_t i = 0; address && i + 1 < sizeof(options) &&
                       (byte = object_data(object, address + i, 1)) && *byte;
         i++)
        options[i] = (char)*byte;
    for (size_t i = 0; i < ARRAY_LEN(unknown); i++)
        if (strstr(options, unknown[i]))
            return unknown[i];
    return NULL;
}

const struct perl_layout *perl_find_layout(struct object *object, struct out *why_not)
{
    uint8_t major = 0, minor = 0;
    /* With threads each interpreter has its own variables. */
    bool is_threaded = !object_find_export(object, "PL_curstackinfo");
    const char *option = find_unknown_option(object);

    object_read_export(object, "PL_revision", &major, sizeof(major));
    object_read_export(object, "PL_version", &minor, sizeof(minor));
    if (is_threaded && !object_find_export(object, "PL_thr_key"))
        option = "MULTIPLICITY and no threads";
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (rows[i].version != major * 100U + minor || rows[i].variant != is_threaded)
            continue;
        if (!option)
            return &rows[i].layout;
        out_printf(why_not, "it was built with %s", option);
        return NULL;
    }
    out_printf(why_not, "it is Perl %u.%u", major, minor);
    return NULL;
}

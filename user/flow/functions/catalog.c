#include "flow/functions/catalog.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"

int catalog_init(struct catalog *catalog)
{
    *catalog = (struct catalog){
        .capture_count = 1, .names = intern_new(), .removed = table_new(sizeof(uint32_t), 0)};
    return catalog->names && catalog->removed ? 0 : -ENOMEM;
}

void catalog_clear(struct catalog *catalog)
{
    free(catalog->functions);
    free(catalog->sites);
    free(catalog->captures);
    free(catalog->formats);
    intern_free(catalog->names);
    table_free(catalog->removed);
}

static const void *keep(struct catalog *catalog, const void *data, size_t size_bytes)
{
    uint32_t id = intern_bytes(catalog->names, data, size_bytes);

    return id ? intern_get(catalog->names, id, NULL) : NULL;
}

int catalog_add_function(struct catalog *catalog, const char *name, const char *file,
                         struct probe_set *set)
{
    struct function function = {keep(catalog, name, strlen(name)),
                                keep(catalog, file, strlen(file))};

    if (!function.name || !function.file ||
        ARRAY_RESERVE(catalog->functions, catalog->function_capacity, catalog->function_count + 1))
        return -ENOMEM;
    set->owner = (uint32_t)catalog->function_count;
    catalog->functions[catalog->function_count++] = function;
    return 0;
}

int catalog_add_site(struct catalog *catalog, struct site site)
{
    if (ARRAY_RESERVE(catalog->sites, catalog->site_capacity, catalog->site_count + 1))
        return -ENOMEM;
    site.probe.function = (uint32_t)catalog->function_count - 1;
    catalog->sites[catalog->site_count++] = site;
    return 0;
}

int catalog_add_capture(struct catalog *catalog, struct value_format format, bool wants_texts,
                        uint32_t *capture)
{
    size_t index = catalog->capture_count;

    *capture = 0;
    if (!format.count)
        return 0;
    format.parameters = keep(catalog, format.parameters, format.count * sizeof(*format.parameters));
    if (!format.parameters ||
        ARRAY_RESERVE(catalog->captures, catalog->capture_capacity, index + 1) ||
        ARRAY_RESERVE(catalog->formats, catalog->format_capacity, index + 1))
        return -ENOMEM;
    values_plan(&format, wants_texts, &catalog->captures[index]);
    catalog->formats[index] = format;
    catalog->most_texts = (uint32_t)max_u64(catalog->most_texts, format.text_count);
    *capture = (uint32_t)catalog->capture_count++;
    return 0;
}

bool catalog_write_values(const struct catalog *catalog, const struct captured_values *values,
                          size_t size_bytes, struct out *out, int64_t *first)
{
    if (size_bytes < sizeof(*values) || !values->capture ||
        values->capture >= catalog->capture_count)
        return false;

    const struct value_format *format = &catalog->formats[values->capture];
    values_write(out, format, values, size_bytes);
    if (!(values->unread & 1))
        *first = values_number(format->parameters, values->values[0]);
    return true;
}

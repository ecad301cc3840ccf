#include "flow/functions/pattern.h"

#include <fnmatch.h>
#include <stdio.h>

#include "core/log.h"
#include "core/near.h"
#include "symbols/demangle.h"

#define MAX_OBJECTS_LISTED 8

int pattern_parse(struct pattern *pattern, const char *text, struct intern *strings)
{
    size_t length;

    *pattern = (struct pattern){.text = text};

    int has_types = values_parse_types(text, &length, strings, &pattern->types);
    if (has_types < 0)
        return has_types;
    pattern->has_types = has_types;
    pattern->glob = text = intern_get(strings, intern_bytes(strings, text, length), NULL);
    /* Not the colons of "std::sort", nor those of "[[:digit:]]". */
    for (const char *at = text; *at && *at != '['; at++) {
        if (at[0] == ':' && at[1] == ':') {
            at++;
        } else if (*at == ':') {
            snprintf(pattern->object, sizeof(pattern->object), "%.*s", (int)(at - text), text);
            pattern->glob = at + 1;
            break;
        }
    }
    return 0;
}

/* "libc" and "c" both name libc.so.6, and neither names libcurl. */
static bool names_object(const char *wanted, const char *name)
{
    size_t length = strlen(wanted);

    if (!strncmp(name, wanted, length) && strchr(".-", name[length]))
        return true;
    return !fnmatch(wanted, name, 0);
}

bool pattern_covers(const struct pattern *pattern, const struct probe_file *binary)
{
    const char *name = probe_file_name(binary);

    if (pattern->binary)
        return pattern->binary == binary;
    /* Every function of libc and the loader is never what a lone star is meant to ask for. */
    if (!pattern->object[0])
        return binary->is_executable || strcmp(pattern->glob, "*") != 0;
    return names_object(pattern->object, name) ||
           (!strncmp(name, "lib", strlen("lib")) &&
            names_object(pattern->object, name + strlen("lib")));
}

/* gcc's specialised copies of a function stand for it. */
static bool matches_original(const char *glob, const char *name)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    char original[NAME_MAX_BYTES];

    for (size_t i = 0; strchr(name, '.') && i < ARRAY_LEN(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);

        if (!suffix)
            continue;
        snprintf(original, sizeof(original), "%.*s", (int)(suffix - name), name);
        if (!fnmatch(glob, original, 0))
            return true;
    }
    return false;
}

/* The first test lets a name such as main.(*T).Run or operator[] be given as it stands. */
bool pattern_matches(const struct pattern *pattern, const char *name, const char *raw_name)
{
    return !strcmp(pattern->glob, name) || !strcmp(pattern->glob, raw_name) ||
           !fnmatch(pattern->glob, name, 0) || matches_original(pattern->glob, name);
}

struct suggestions {
    struct near_names near;
    bool is_in_library, has_entry_symbol;
};

static int consider(void *context, const struct symbol *symbol)
{
    struct suggestions *found = context;
    char text[NAME_MAX_BYTES];
    const char *name = demangle(symbol->name, text);

    found->has_entry_symbol |=
        !strcmp(name, "frame_dummy") || !strcmp(name, "main") || !strcmp(name, "main.main");
    if (!strstr(symbol->name, ".cold"))
        near_consider(&found->near, name, found->is_in_library);
    return 0;
}

static void explain_missing_object(const struct pattern *pattern,
                                   const struct probe_files *binaries)
{
    struct out names = OUT_MEMORY;
    size_t count = 0;

    for (const struct probe_file *binary = binaries->first; binary && count < MAX_OBJECTS_LISTED;
         binary = binary->next)
        out_printf(&names, "%s%s", count++ ? ", " : "", probe_file_name(binary));
    if (count)
        log_error("-f %s: the target has no object '%s' (it has %s%s); give the path of one that "
                  "it loads later",
                  pattern->text, pattern->object, out_string(&names),
                  count == MAX_OBJECTS_LISTED ? ", ..." : "");
    else
        log_error("-f %s: without -p or -- CMD, say which file: -f /PATH/TO/FILE:%s", pattern->text,
                  pattern->glob);
    out_free(&names);
}

void pattern_explain_failure(const struct pattern *pattern, const struct probe_files *binaries)
{
    struct suggestions found = {0};
    const struct probe_file *stripped = NULL;
    struct out advice = OUT_MEMORY;
    size_t covered = 0;

    near_start(&found.near, pattern->glob);
    for (const struct probe_file *binary = binaries->first; binary; binary = binary->next) {
        if (!pattern_covers(pattern, binary))
            continue;
        found.has_entry_symbol = false;
        found.is_in_library = !binary->is_executable;
        object_each_function(binary->object, consider, &found);
        if (!covered++ && !found.has_entry_symbol)
            stripped = binary;
    }
    if (!covered) {
        explain_missing_object(pattern, binaries);
        return;
    }
    near_write(&found.near, &advice);
    if (stripped)
        out_printf(&advice,
                   "; %s is stripped, so install its debug symbols (on Debian, its package's "
                   "-dbgsym), set DEBUGINFOD_URLS, or "
                   "build it with symbols",
                   probe_file_path(stripped));
    else if (!found.near.count)
        out_str(&advice, "; it may have been inlined: nm lists the functions that exist");
    log_error("-f: no function matches '%s'%s", pattern->text, out_string(&advice));
    out_free(&advice);
}

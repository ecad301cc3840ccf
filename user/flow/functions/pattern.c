#include "flow/functions/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "core/log.h"
#include "core/out.h"
#include "symbols/demangle.h"

#define MAX_SUGGESTIONS 4
#define MAX_COMPARED_BYTES 64
#define MAX_OBJECTS_LISTED 8

void pattern_parse(struct pattern *pattern, const char *text)
{
    *pattern = (struct pattern){.text = text, .glob = text};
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
}

/* "libc" and "c" both name libc.so.6, and neither names libcurl. */
static bool names_object(const char *wanted, const char *name)
{
    size_t length = strlen(wanted);

    if (!strncmp(name, wanted, length) && strchr(".-", name[length]))
        return true;
    return !fnmatch(wanted, name, 0);
}

bool pattern_covers(const struct pattern *pattern, const struct binary *binary)
{
    const char *name = binary_name(binary);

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
    char wanted[MAX_COMPARED_BYTES];
    struct suggestion {
        char name[2 * MAX_COMPARED_BYTES];
        size_t cost;
    } best[MAX_SUGGESTIONS];
    size_t count, penalty;
    bool has_entry_symbol;
};

/* The fewest edits that make `wanted` a part of `name`. */
static size_t edits_between(const char *wanted, const char *name)
{
    size_t length = strlen(wanted), edits[MAX_COMPARED_BYTES], least = length;

    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (; *name; name++) {
        size_t diagonal = 0;

        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (wanted[i - 1] != tolower((unsigned char)*name));

            diagonal = edits[i];
            edits[i] = min_u64(replaced, min_u64(edits[i], edits[i - 1]) + 1);
        }
        least = min_u64(least, edits[length]);
    }
    return least;
}

static int consider(void *context, const struct symbol *symbol)
{
    struct suggestions *found = context;
    struct suggestion candidate;
    char text[NAME_MAX_BYTES];
    const char *name = demangle(symbol->name, text);
    size_t length = strlen(name), edits = edits_between(found->wanted, name), at = 0;

    found->has_entry_symbol |=
        !strcmp(name, "frame_dummy") || !strcmp(name, "main") || !strcmp(name, "main.main");
    if (length >= sizeof(candidate.name) || edits > strlen(found->wanted) / 3 ||
        strstr(symbol->name, ".cold"))
        return 0;
    memcpy(candidate.name, name, length + 1);
    candidate.cost = (2 * edits + found->penalty) * sizeof(candidate.name) + length;
    for (; at < found->count && found->best[at].cost <= candidate.cost; at++)
        if (!strcmp(found->best[at].name, name))
            return 0;
    if (at < MAX_SUGGESTIONS) {
        found->count += found->count < MAX_SUGGESTIONS;
        memmove(&found->best[at + 1], &found->best[at],
                (found->count - at - 1) * sizeof(candidate));
        found->best[at] = candidate;
    }
    return 0;
}

static void explain_missing_object(const struct pattern *pattern, const struct binaries *binaries)
{
    struct out names = OUT_MEMORY;
    size_t count = 0;

    for (const struct binary *binary = binaries->first; binary && count < MAX_OBJECTS_LISTED;
         binary = binary->next)
        out_printf(&names, "%s%s", count++ ? ", " : "", binary_name(binary));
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

void pattern_explain_failure(const struct pattern *pattern, const struct binaries *binaries)
{
    struct suggestions found = {0};
    const struct binary *stripped = NULL;
    struct out advice = OUT_MEMORY;
    size_t length = 0, covered = 0;

    for (const char *at = pattern->glob; *at && length + 1 < sizeof(found.wanted); at++)
        if (!strchr("*?", *at))
            found.wanted[length++] = (char)tolower((unsigned char)*at);
    for (const struct binary *binary = binaries->first; binary; binary = binary->next) {
        if (!pattern_covers(pattern, binary))
            continue;
        found.has_entry_symbol = false;
        found.penalty = !binary->is_executable;
        object_each_function(binary->object, consider, &found);
        if (!covered++ && !found.has_entry_symbol)
            stripped = binary;
    }
    if (!covered) {
        explain_missing_object(pattern, binaries);
        return;
    }
    for (size_t i = 0; i < found.count; i++)
        out_printf(&advice, "%s%s", i ? ", " : "; near names: ", found.best[i].name);
    if (stripped)
        out_printf(
            &advice,
            "; %s is stripped, so install its debug symbols (on Debian, its package's -dbgsym) or "
            "build it with symbols",
            binary_path(stripped));
    else if (!found.count)
        out_str(&advice, "; it may have been inlined: nm lists the functions that exist");
    log_error("-f: no function matches '%s'%s", pattern->text, out_string(&advice));
    out_free(&advice);
}

/* --usdt. A static probe counts as a function, and each of its notes as a site. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "flow/functions/selection.h"
#include "probes/operands.h"

#define MAX_LISTED 40
#define LABEL_BYTES 512

struct static_choice {
    const struct static_search *search;
    const struct probe_file *file;
    struct probe_set *set; /* for that file, or NULL */
    const struct usdt_note *adding;
    const char *glob;
    const struct signature *given; /* or NULL */
    size_t match_count, listed_count;
    struct intern *seen;
    struct out others;
};

static bool is_chosen_already(const struct catalog *catalog, const char *label, const char *path)
{
    for (size_t i = 0; i < catalog->function_count; i++)
        if (!strcmp(catalog->functions[i].name, label) && !strcmp(catalog->functions[i].file, path))
            return true;
    return false;
}

static int add_site(void *context, const struct usdt_note *note)
{
    struct static_choice *choice = context;
    struct catalog *catalog = choice->search->catalog;
    struct site site = {note->address, TRAP_EMULATED, {.kinds = SITE_STATIC}};
    struct signature own;

    if (strcmp(note->name, choice->adding->name) != 0 ||
        strcmp(note->provider, choice->adding->provider) != 0)
        return 0;
    values_of_usdt(note->arguments, &own);

    const struct signature *types = choice->given ? choice->given : &own;
    struct value_format format = {.parameters = types->parameters,
                                  .count = (uint8_t)min_u64(types->count, own.count),
                                  .has_more = types->count < own.count,
                                  .guesses = !choice->given};
    int error =
        probe_set_add_raising(choice->set, note->address, note->semaphore, catalog->site_count);
    /* The linker leaves the note of code that it drops. */
    if (error == -EINVAL) {
        log_warning("skipping one place of %s:%s: it is not in the file", note->provider,
                    note->name);
        return 0;
    }
    if (error ||
        catalog_add_capture(catalog, format, choice->search->wants_texts || choice->given,
                            &site.probe.capture) ||
        catalog_add_site(catalog, site))
        return log_no_memory();
    if (site.probe.capture)
        operands_place(choice->file->object, note, &catalog->captures[site.probe.capture]);
    return 0;
}

static int add_static(struct static_choice *choice, const struct usdt_note *note, const char *label)
{
    const struct static_search *search = choice->search;

    if (object_machine(choice->file->object) != instruction_machine) {
        log_error("--usdt: only this machine's 64-bit code can be probed");
        return -ENOTSUP;
    }
    if (!choice->set || choice->set->file != choice->file)
        choice->set = search->new_set(search->context, choice->file);
    if (!choice->set)
        return -ENOMEM;
    if (catalog_add_function(search->catalog, label, probe_file_path(choice->file), choice->set))
        return log_no_memory();
    choice->adding = note;
    return object_each_usdt(choice->file->object, add_site, choice);
}

static int consider_note(void *context, const struct usdt_note *note)
{
    struct static_choice *choice = context;
    char label[LABEL_BYTES];

    snprintf(label, sizeof(label), "%s:%s", note->provider, note->name);
    if (!fnmatch(choice->glob, label, 0)) {
        choice->match_count++;
        return is_chosen_already(choice->search->catalog, label, probe_file_path(choice->file))
                   ? 0
                   : add_static(choice, note, label);
    }
    if (intern_find(choice->seen, label, strlen(label)) || !intern_string(choice->seen, label))
        return 0;
    if (choice->listed_count++ < MAX_LISTED || log_is_verbose())
        out_printf(&choice->others, "%s%s", choice->others.size_bytes ? ", " : "", label);
    return 0;
}

static void explain_no_match(struct static_choice *choice)
{
    if (!choice->search->files->first)
        log_error("--usdt: without -p or -- CMD, say which file: --usdt /PATH/TO/FILE:%s",
                  choice->glob);
    else if (!choice->listed_count)
        log_error("--usdt: the target has no static probes; for a library that it loads later, "
                  "use --usdt /PATH/TO/FILE:%s",
                  choice->glob);
    else
        log_error("--usdt: no static probe matches '%s'; the target has %s%s", choice->glob,
                  out_string(&choice->others),
                  choice->listed_count > MAX_LISTED && !log_is_verbose()
                      ? ", and more that --verbose lists"
                      : "");
}

static int search_files(struct static_choice *choice, char *text)
{
    char *colon = strchr(text, ':');
    const struct probe_file *only = NULL;
    int error = 0;

    choice->glob = text;
    if (colon && memchr(text, '/', (size_t)(colon - text))) {
        *colon = '\0';
        choice->glob = colon + 1;
        only = probe_files_add_path(choice->search->files, text);
        if (!only)
            return -ENOENT;
    }
    for (choice->file = choice->search->files->first; !error && choice->file;
         choice->file = choice->file->next)
        if (!only || choice->file == only)
            error = object_each_usdt(choice->file->object, consider_note, choice);
    if (error || choice->match_count)
        return error;
    explain_no_match(choice);
    return -ENOENT;
}

int select_static_probes(const struct static_search *search, const char *text)
{
    struct signature given;
    size_t length;
    int has_types = values_parse_types(text, &length, search->catalog->names, &given);

    if (has_types < 0)
        return has_types;

    struct static_choice choice = {.search = search,
                                   .given = has_types ? &given : NULL,
                                   .seen = intern_new(),
                                   .others = OUT_MEMORY};
    char *name = strndup(text, length);
    int error = name && choice.seen ? search_files(&choice, name) : log_no_memory();
    free(name);
    intern_free(choice.seen);
    out_free(&choice.others);
    return error;
}

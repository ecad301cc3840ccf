#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "flow/functions/catalog.h"
#include "flow/functions/interpreters.h"

static bool is_known_perl(const struct binary *perl, const struct perl_build *known)
{
    struct perl_build found = {0};

    if (!known) {
        log_error("this flow was built without the headers of a threaded Perl 5.36 or later; "
                  "install libperl-dev and build it again");
        return false;
    }
    binary_read_constant(perl, "PL_revision", &found.revision, sizeof(found.revision));
    binary_read_constant(perl, "PL_version", &found.version, sizeof(found.version));
    binary_read_constant(perl, "PL_interp_size", &found.interpreter_bytes,
                         sizeof(found.interpreter_bytes));
    if (found.revision == known->revision && found.version == known->version &&
        found.interpreter_bytes == known->interpreter_bytes)
        return true;
    log_error(
        "%s is Perl %u.%u with a %u-byte interpreter, and this flow knows only Perl %u.%u with a "
        "%u-byte one; build flow against that Perl's headers (make PERL_CORE=DIR), or use -f "
        "'Perl_pp_*'",
        binary_path(perl), found.revision, found.version, found.interpreter_bytes, known->revision,
        known->version, known->interpreter_bytes);
    return false;
}

static const struct perl_hook {
    const char *function;
    enum perl_site on_entry;
    int on_return; /* an enum perl_site, or -1 */
} perl_hooks[] = {
    {"Perl_pp_leavesub", PERL_LEAVE, -1},
    {"Perl_pp_leavesublv", PERL_LEAVE, -1},
    {"Perl_die_unwind", PERL_DIE, -1},
    {"Perl_pp_entersub", PERL_BEFORE_CALL, PERL_AFTER_CALL},
    {"Perl_pp_goto", PERL_BEFORE_CALL, PERL_AFTER_GOTO},
};

static const char *add_perl_hook(const struct perl_hook *hook, struct instruction_decoder *decoder,
                                 struct probe_set *set, struct site_list *list)
{
    struct object *object = set->binary->object;
    struct symbol symbol;

    if (!object_find_function(object, object_find_export(object, hook->function), &symbol))
        return "it is not exported";

    const char *problem = function_sites(decoder, object, &symbol, list);
    int error = problem ? 0 : probe_set_add(set, symbol.address, hook->on_entry);
    for (size_t i = 0; !problem && !error && hook->on_return >= 0 && i < list->count; i++)
        if (list->sites[i].probe.kinds == SITE_RETURN)
            error = probe_set_add(set, list->sites[i].address, (uint64_t)hook->on_return);
    return error ? strerror(-error) : problem;
}

int perl_find(const struct binaries *binaries, struct instruction_decoder *decoder,
              struct probe_set *set, struct perl_layout *layout)
{
    const struct perl_build *known = perl_known_build();
    struct site_list list = {0};
    const char *problem = NULL;

    set->binary = binaries_find_interpreter(binaries, "perl_run", "Perl");
    if (!set->binary || !is_known_perl(set->binary, known))
        return -ENOTSUP;
    *layout = known->layout;
    for (size_t i = 0; !problem && i < ARRAY_LEN(perl_hooks); i++) {
        problem = add_perl_hook(&perl_hooks[i], decoder, set, &list);
        if (problem)
            log_error("cannot follow %s through %s: %s; -f 'Perl_*' shows the interpreter's own "
                      "functions",
                      binary_path(set->binary), perl_hooks[i].function, problem);
    }
    free(list.sites);
    return problem ? -ENOTSUP : 0;
}

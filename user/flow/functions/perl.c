#include <errno.h>

#include "core/log.h"
#include "flow/functions/interpreters.h"
#include "runtimes/perl/build.h"

static bool find_layout(const struct probe_file *perl, struct perl_layout *layout)
{
    struct out why_not = OUT_MEMORY;
    const struct perl_layout *found = perl_find_layout(perl->object, &why_not);
    /* The probes take the interpreter from the first argument. */
    bool is_usable = found && found->is_threaded;

    if (is_usable)
        *layout = *found;
    else
        log_error("cannot follow the subs of %s: %s; a threaded Perl 5.32 to 5.36 would work, and "
                  "-f 'Perl_*' shows the interpreter's own functions",
                  probe_file_path(perl),
                  found ? "it was built without threads" : out_string(&why_not));
    out_free(&why_not);
    return is_usable;
}

static const struct perl_hook {
    const char *function;
    enum perl_site on_entry;
    uint64_t on_return; /* an enum perl_site, or NO_PROBE */
} perl_hooks[] = {
    {"Perl_pp_leavesub", PERL_LEAVE, NO_PROBE},
    {"Perl_pp_leavesublv", PERL_LEAVE, NO_PROBE},
    {"Perl_die_unwind", PERL_DIE, NO_PROBE},
    {"Perl_pp_entersub", PERL_BEFORE_CALL, PERL_AFTER_CALL},
    {"Perl_pp_goto", PERL_BEFORE_CALL, PERL_AFTER_GOTO},
};

int perl_find(const struct probe_files *binaries, struct probe_set *set, struct perl_layout *layout)
{
    const char *problem = NULL;

    set->file = probe_files_find_interpreter(binaries, "perl_run", "Perl");
    if (!set->file || !find_layout(set->file, layout))
        return -ENOTSUP;
    for (size_t i = 0; !problem && i < ARRAY_LEN(perl_hooks); i++) {
        problem = probe_set_add_export(set, perl_hooks[i].function, perl_hooks[i].on_entry,
                                       perl_hooks[i].on_return);
        if (problem)
            log_error("cannot follow %s through %s: %s; -f 'Perl_*' shows the interpreter's own "
                      "functions",
                      probe_file_path(set->file), perl_hooks[i].function, problem);
    }
    return problem ? -ENOTSUP : 0;
}
